"""A few long lines, which the threads must share by stretches rather than line by line."""

import h5py
import numpy as np
import pytest
from scipy import integrate, signal

from support import ROLES, assert_close, random_array, run_stages

LENGTH = 600_010
LAYOUTS = [pytest.param(1, ROLES, id="one row"), pytest.param(3, ROLES, id="rows")]
LAYOUTS += [pytest.param(9, ("frame", "sample", "vector"), id="columns")]


def lag_product_angle(x):
    return np.angle(np.sum(x[..., 1:] * x[..., :-1].conj(), -1, keepdims=True))


def correlations(x):
    return signal.fftconvolve(x, x[:, :1, ::-1], axes=2)[..., LENGTH - 9 : LENGTH + 8]


def interpolated(line):
    present = np.flatnonzero(~np.isnan(line))
    return np.interp(np.arange(len(line)), present, line[present])


def with_gaps(x):
    x[..., :70_000] = x[..., 130_000:280_000] = x[..., 400_000::7] = x[..., -5:] = np.nan
    return x


# The stage, how its input is made from noise, and its reference.
CASES = {
    "integrate": ("integrate", lambda x: x + 1, lambda x: integrate.cumulative_trapezoid(x, initial=0)),
    "unwrap": ("unwrap", lambda x: np.angle(np.exp(1j * np.cumsum(x + 1, -1))), np.unwrap),
    "fill": ({"fill": {"method": "linear"}}, with_gaps, lambda x: np.apply_along_axis(interpolated, -1, x)),
    "mean_frequency": (
        "mean_frequency",
        lambda x: np.exp(1j * np.cumsum(x + 1, -1)),
        lambda x: lag_product_angle(x) / (2 * np.pi),
    ),
    "stack": ("stack", lambda x: with_gaps(x + 1), lambda x: np.nanmean(x, -1, keepdims=True)),
    "stack groups": ({"stack": {"size": 60_001}}, lambda x: x + 1, lambda x: x.reshape(1, -1, 10, 60_001).mean(-1)),
    "taper": ("taper", lambda x: x, lambda x: x * signal.windows.tukey(LENGTH, 0.1)),
    "envelope": ("envelope", lambda x: x, lambda x: abs(signal.hilbert(x))),
    "psd": ("psd", lambda x: x, lambda x: signal.welch(x, nperseg=256)[1]),
    "correlate": ({"correlate": {"reference": 0, "max_lag": 8}}, lambda x: x, correlations),
}


@pytest.mark.parametrize(("lines", "axes"), LAYOUTS)
@pytest.mark.parametrize("name", CASES)
def test_any_number_of_threads(tmp_path, name, lines, axes):
    stage, make, reference = CASES[name]
    x = make(random_array(1, lines, LENGTH, dtype="f8"))
    want = reference(x)
    for flags in (["--threads", 1], ["--threads", 5], ["--threads", 5, "--memory", "96M"]):
        assert_close(run_stages(tmp_path, x, [stage], *flags, axes=axes, sample_rate=1), want, 1e-9)


@pytest.mark.parametrize("name", ["integrate", "mean_frequency", "envelope"])
def test_shared_lines_give_the_bytes_of_one_thread(tmp_path, name):
    stage, make, _ = CASES[name]
    x = make(random_array(1, 1, LENGTH, dtype="f8"))
    alone, shared = (run_stages(tmp_path, x, [stage], "--threads", threads, sample_rate=1) for threads in (1, 5))
    assert np.array_equal(alone, shared)


@pytest.mark.parametrize(("lines", "axes"), LAYOUTS)
def test_tables(tmp_path, lines, axes):
    x = random_array(1, lines, LENGTH)
    x[..., 60_000:140_000] += 10
    run_stages(tmp_path, x, ["stats", {"detect": {"threshold": 3}}], "--threads", 5, axes=axes)
    edges = np.diff(x[0] > 3, prepend=False, append=False)
    vectors, points = np.nonzero(edges)
    with h5py.File(tmp_path / "out.h5") as file:
        assert np.array_equal(file["events/vector"], vectors[::2])
        assert np.array_equal(file["events/start"], points[::2])
        assert np.array_equal(file["events/stop"], points[1::2])
        assert_close(file["stats/mean"][()], x.mean(-1, dtype=float), 1e-9)
        assert np.array_equal(file["stats/min"], x.min(-1))
