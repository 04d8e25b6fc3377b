"""Indices and phases beyond 32 bits. The inputs are mostly unwritten chunks, so they take no room."""

import h5py
import numpy as np
import pytest
import scipy.signal

from support import assert_close, framepipe, read_output, settings

TAIL = np.random.default_rng(0).integers(-100, 100, 4000).astype("i1")


def ones_with_tail(path, shape, chunks):
    """Ones, but for the end of the last vector."""
    with h5py.File(path, "w") as file:
        file.create_dataset("x", shape, "i1", chunks=chunks, fillvalue=1)[-1, -len(TAIL) :] = TAIL
    return path


def test_phase_and_resampling_at_the_end_of_a_line_of_five_billion(tmp_path):
    points, cycles_per_million = 5_000_000_000, 333_370
    recording = ones_with_tail(tmp_path / "in.h5", (1, points), (1, 2**20))
    stages = ["demodulate", f"frequency={cycles_per_million}", "decimate", "factor=8", "select", "start=-400"]
    framepipe("apply", recording, tmp_path / "out.h5", *stages, *settings("input", sample_rate=1e6))
    cycles = np.arange(points - len(TAIL), points) * cycles_per_million % 1_000_000 / 1e6
    want = scipy.signal.resample_poly(TAIL * np.exp(-2j * np.pi * cycles), 1, 8, padtype="edge")
    assert_close(read_output(tmp_path / "out.h5")[0, 0], want[-400:])


def test_a_frame_of_over_two_billion_values(tmp_path):
    vectors, samples = 33_000, 66_000
    recording = ones_with_tail(tmp_path / "in.h5", (vectors, samples), (16, samples))
    stages = ["demean", "demean", "along=vector", "select", "along=vector", "start=-2"]
    framepipe("apply", recording, tmp_path / "out.h5", *stages, timeout=600)
    last = np.concatenate([np.ones(samples - len(TAIL)), TAIL])
    last -= last.mean()
    got = read_output(tmp_path / "out.h5")[0]
    assert_close(got[0], -last / vectors)
    assert_close(got[1], last - last / vectors)


@pytest.mark.parametrize("flags", [[], ["--dry-run"]])
def test_scratch_files_that_cannot_fit_their_disk_are_refused(tmp_path, flags):
    recording = ones_with_tail(tmp_path / "in.h5", (2**24, 2**24), (1, 2**20))
    stages = ["envelope", "envelope", "along=vector", "stack"]
    done = framepipe("apply", recording, tmp_path / "new/out.h5", *stages, "--memory", "2G", *flags, status=1)
    assert "of scratch files" in done.stderr
    assert "--scratch" in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["in.h5"]
