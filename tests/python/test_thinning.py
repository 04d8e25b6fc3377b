"""A filter and the decimation after it, which the CPU runs as one kernel on arrays of many lines."""

import h5py
import numpy as np
import pytest
from scipy import signal

from support import assert_close, framepipe, random_array, read_output, write_config, write_recording

TIME_MAJOR, VECTOR_MAJOR = ("frame", "sample", "vector"), ("frame", "vector", "sample")
FILTERS = [
    ("bandpass", {"low": 1, "high": 40}, 10),
    ("bandpass", {"low": 2, "high": 60, "order": 3, "zero_phase": False}, 7),
    ("lowpass", {"cutoff": 90, "order": 5}, 4),
    ("highpass", {"cutoff": 1, "order": 2}, 50),
]


def by_scipy(x, kind, options, factor):
    edges = options.get("cutoff") or [options["low"], options["high"]]
    sections = signal.butter(options.get("order", 4), edges, kind, fs=1000, output="sos")
    filtered = (signal.sosfiltfilt if options.get("zero_phase", True) else signal.sosfilt)(sections, x.astype("f8"))
    return signal.resample_poly(filtered, 1, factor, axis=-1, padtype="edge")


def thinned(folder, x, kind, options, factor, *flags, axes=TIME_MAJOR, **attributes):
    with h5py.File(write_recording(folder / "in.h5", x, axes), "a") as file:
        file["x"].attrs.update(attributes)
    stages = [{kind: options}, {"decimate": {"factor": factor}}]
    sections = {"input": {"axes": axes, "sample_rate": 1000}, "output": {"sync": False}, "precision": "float32"}
    config = write_config(folder / "config.yaml", stages, **sections)
    words = ["run", config, folder / "in.h5", "-o", folder / "out.h5", "--overwrite", "--backend", "cpu", *flags]
    plan = framepipe(*words, "--dry-run").stdout
    assert "thin-in-chunks" in plan and ("convert-in-chunks" in plan) == (x.dtype.kind == "i")
    framepipe(*words)
    return read_output(folder / "out.h5")


def counts(*shape):
    return (300 * random_array(*shape) + 20000).astype("i2")


@pytest.mark.parametrize(("kind", "options", "factor"), FILTERS)
@pytest.mark.parametrize(
    ("axes", "dtype", "shape"),
    [(TIME_MAJOR, "i2", (1, 129, 8003)), (VECTOR_MAJOR, "i2", (3, 11, 8400)), (TIME_MAJOR, "f4", (5, 9, 8161))],
)
def test_it_agrees_with_scipy_up_to_both_ends(tmp_path, kind, options, factor, axes, dtype, shape):
    x = counts(*shape).astype(dtype)
    got, want = thinned(tmp_path, x, kind, options, factor, axes=axes), by_scipy(x, kind, options, factor)
    for part in (slice(None), slice(12), slice(-12, None)):
        assert_close(got[..., part], want[..., part])


@pytest.mark.parametrize("zero_phase", [True, False])
def test_blocks_that_cut_the_lines_agree(tmp_path, zero_phase):
    x, options = counts(1, 33, 100003), {"low": 10, "high": 40, "zero_phase": zero_phase}
    assert_close(thinned(tmp_path, x, "bandpass", options, 10, "--memory", "2M"), by_scipy(x, "bandpass", options, 10))


def test_the_threads_that_share_the_lines_change_no_bit(tmp_path):
    x = counts(1, 300, 3000)
    assert np.array_equal(*(thinned(tmp_path, x, *FILTERS[0], "--threads", threads) for threads in (1, 3)))


@pytest.mark.parametrize("scale", [0.01, 1e-38])
def test_counts_are_calibrated_on_the_way(tmp_path, scale):
    x = counts(1, 32, 3000) - np.int16(20000)
    got = thinned(tmp_path, x, *FILTERS[0], scale_factor=scale)
    assert_close(got.astype("f8") / scale, by_scipy(x, *FILTERS[0]))


def test_two_pairs_in_a_row_each_take_their_own_input(tmp_path):
    x = counts(1, 64, 9000)
    stages = "lowpass cutoff=40 decimate factor=5 highpass cutoff=2 decimate factor=4".split()
    source = write_recording(tmp_path / "in.h5", x, VECTOR_MAJOR)
    framepipe("apply", source, tmp_path / "out.h5", *stages, "--set", "input.sample_rate=1000")
    halfway = by_scipy(x, "lowpass", {"cutoff": 40}, 5)
    want = by_scipy(halfway, "highpass", {"cutoff": 10}, 4)  # The rate is a fifth of what by_scipy takes it for.
    assert np.linalg.norm(read_output(tmp_path / "out.h5") - want) < 2e-5 * np.linalg.norm(halfway)


@pytest.mark.parametrize("axes", [TIME_MAJOR, VECTOR_MAJOR])
def test_a_stuck_channel_stays_constant(tmp_path, axes):
    x = counts(1, 40, 3000)
    x[0, 3:6] = 12345
    x[0, 4, -1] = x[0, 5, 1500] = 0
    got = thinned(tmp_path, x, "lowpass", {"cutoff": 40}, 10, axes=axes)
    assert (got[0, 3] == 12345).all()
    assert_close(got, by_scipy(x, "lowpass", {"cutoff": 40}, 10))


def test_a_tone_above_the_band_does_not_leak_through_the_anchors(tmp_path):
    x = (random_array(1, 32, 60000) + 30 * np.sin(1.3 * np.arange(60000))).astype("f4")
    case = ("bandpass", {"low": 0.05, "high": 0.5, "zero_phase": False}, 100)
    assert_close(thinned(tmp_path, x, *case), by_scipy(x, *case))
