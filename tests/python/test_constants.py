"""A stuck channel leaves exactly 0, so that no later gain can turn its rounding errors into a signal."""

import numpy as np
import pytest

from support import BACKEND, assert_close, random_array, run_stages

RATES = {"sample_rate": 1000, "vector_step": 2}
LEVELS = [1234.567, -0.1, 3e-7, 101325.3, 1 / 3, 7e12, -29999.7, 0.7]
BAND = {"bandpass": {"low": 5, "high": 40}}
WHITEN = {"whiten": {"low": 5, "high": 200}}

ON_ANY = [
    ["demean"],
    [{"demean": {"window": 7}}],
    [{"demean": {"window": 300}}],
    ["detrend"],
    [{"normalize": {"method": "zscore"}}],
    [{"highpass": {"cutoff": 20, "order": 3}}],
    [{"highpass": {"cutoff": 0.01}}],
    [BAND],
    ["differentiate"],
    ["psd"],
    [{"gain": {"factor": 0.3, "offset": 0.1}}, "abs", BAND],
]
ON_REAL = [
    [{"demean": {"method": "median"}}],
    [{"demean": {"method": "median", "window": 10}}],
    [WHITEN],
    ["sign", WHITEN],
    [{"fk_filter": {"velocities": [300, 500, 4000, 6000]}}],
    [{"stack": {"size": 7}}, "demean"],
    ["demean", "envelope"],
]
SMOOTHED = [
    [{"smooth": {"window": 7}}, "differentiate"],
    [{"smooth": {"window": 300}}, "detrend"],
]
# The GPU sums each output of these in an order of its own.
ON_CPU = [[{"decimate": {"factor": 5}}, "detrend"], [{"lowpass": {"cutoff": 40}}, "demean"]]
CASES = [
    *[(stages, dtype) for stages in SMOOTHED for dtype in ("f8", "c16", "f4", "c8")[: 4 if BACKEND == "cpu" else 2]],
    *[(stages, dtype) for stages in ON_ANY for dtype in ("f4", "f8", "c8", "c16")],
    *[(stages, dtype) for stages in ON_REAL + ON_CPU * (BACKEND == "cpu") for dtype in ("f4", "f8")],
]


def stuck(dtype, length):
    levels = np.array(LEVELS) * (1 - 0.3j if np.dtype(dtype).kind == "c" else 1)
    return np.repeat(levels.astype(dtype)[None, :, None], length, 2)


@pytest.mark.parametrize("stages,dtype", CASES, ids=str)
def test_nothing_is_left_of_a_constant(tmp_path, stages, dtype):
    x = stuck(dtype, 3001)
    x[0, 1, 1000:1010] = np.nan
    assert np.nanmax(abs(run_stages(tmp_path, x, stages, **RATES))) == 0
    cut = run_stages(tmp_path, stuck(dtype, 90000), stages, "--memory", "8M", axes=("sample", "vector"), **RATES)
    assert not cut.any()


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("along", ["frame", "vector"])
@pytest.mark.parametrize("stage", ["demean", "detrend"])
def test_constant_along_another_role(tmp_path, stage, along, dtype):
    x = np.moveaxis(stuck(dtype, 777), 2, ["frame", "vector"].index(along))
    assert not run_stages(tmp_path, x, [{stage: {"along": along}}]).any()


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_trend_of_a_long_constant(tmp_path, dtype):
    assert not run_stages(tmp_path, stuck(dtype, 3_000_001)[:, :2], ["detrend"]).any()


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("stage", ["demean", "detrend", {"demean": {"window": 5}}], ids=str)
def test_the_smallest_step_is_no_constant(tmp_path, stage, dtype):
    x = np.ones((1, 1, 64), dtype)
    x[0, 0, 30] += 64 * np.finfo(dtype).eps
    result = run_stages(tmp_path, x, [stage])
    assert result[0, 0, 30] == pytest.approx(64 * np.finfo(dtype).eps, rel=0.25, abs=0)


@pytest.mark.parametrize("axes", [("vector", "sample"), ("sample", "vector")])
def test_whiten_from_zero_on_an_offset(tmp_path, axes):
    x = stuck("f4", 1500).repeat(5, 1)
    x[0, 0] += random_array(1500)
    result = run_stages(tmp_path, x, [{"whiten": {"low": 0, "high": 500}}], axes=axes, **RATES)
    spectrum = np.fft.rfft(x[0, 0].astype("f8"))
    assert_close(result[0, 0], np.fft.irfft(spectrum / abs(spectrum)))
    np.testing.assert_array_equal(result[:, 1:], np.sign(x[:, 1:]) / np.float32(1500))
