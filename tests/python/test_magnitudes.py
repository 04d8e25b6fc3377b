"""Data far from 1 in size: results are right while they fit the type, and the run stops where they do not."""

import h5py
import numpy as np
import pytest

from support import (
    assert_close,
    framepipe,
    random_array,
    read_output,
    run_stages,
    write_config,
    write_dataset,
    write_recording,
)

RATES = {"sample_rate": 1000, "vector_step": 2}
SIZES = {4: [1, 1e-21, 1e-30, 1e20, 1e30], 8: [1, 1e-170, 1e170, 1e-290, 1e290]}
LAYOUTS = [("frame", "vector", "sample"), ("frame", "sample", "vector")]

# Each stage, and the power of the input's size that its result has.
ON_ANY = [
    ({"agc": {"window": 21}}, 0),
    ({"agc": {"window": 300}}, 0),
    ({"smooth": {"window": 21, "method": "rms"}}, 1),
    ({"smooth": {"window": 300, "method": "rms"}}, 1),
    ({"sta_lta": {"short": 5, "long": 40}}, 0),
    ({"sta_lta": {"short": 100, "long": 400}}, 0),
    ({"sta_lta": {"short": 5, "long": 40, "method": "recursive"}}, 0),
    ("normalize", 0),
    ({"normalize": {"method": "zscore"}}, 0),
    ("detrend", 1),
    ("abs", 1),
    ("sign", 0),
    ("envelope", 1),
    ({"bandpass": {"low": 5, "high": 80}}, 1),
]
ON_REAL = [
    ({"whiten": {"low": 20, "high": 300}}, 0),
    ({"whiten": {"low": 20, "high": 300, "smooth": 30}}, 0),
    ({"despike": {"window": 9, "threshold": 2}}, 1),
]
ON_COMPLEX = [("mean_frequency", 0), ("phase", 0)]
CASES = [
    *[(*case, dtype) for case in ON_ANY for dtype in ("f4", "f8", "c8", "c16")],
    *[(*case, dtype) for case in ON_REAL for dtype in ("f4", "f8")],
    *[(*case, dtype) for case in ON_COMPLEX for dtype in ("c8", "c16")],
]


def side_by_side(dtype, length=1200):
    """Two lines at each size, and those sizes. They are powers of two, so the lines differ in nothing else."""
    lines = random_array(1, 2, length, dtype=dtype)
    sizes = 2.0 ** np.round(np.log2(SIZES[lines.real.itemsize])).repeat(2)[:, None]
    return (np.tile(lines, (1, len(sizes) // 2, 1)) * sizes).astype(dtype), sizes


def assert_alike(result, dtype):
    for vector in range(2, result.shape[1]):
        assert_close(result[0, vector], result[0, vector % 2], 1e-5 if dtype in ("f4", "c8") else 1e-12)


def stops(folder, x, stages, *flags, **sections):
    config = write_config(folder / "config.yaml", stages, input=RATES, **sections)
    said = framepipe(
        "run", config, write_recording(folder / "in.h5", x), "-o", folder / "no.h5", *flags, status=1
    ).stderr
    return "precision" in said and not (folder / "no.h5").exists()


@pytest.mark.parametrize("number", range(len(CASES)), ids=[f"{stage}-{dtype}" for stage, _, dtype in CASES])
def test_size_does_not_matter(tmp_path, number):
    stage, degree, dtype = CASES[number]
    x, sizes = side_by_side(dtype)
    if number % 3 == 0:
        x[0, 1::2, 500:530] = np.nan
    result = run_stages(tmp_path, x, [stage], axes=LAYOUTS[number // 4 % 2], **RATES)
    assert_alike(result / sizes**degree, dtype)


@pytest.mark.parametrize("window", [9, 200])
def test_sizes_that_change_along_a_line(tmp_path, window):
    x = (random_array(4000) * np.repeat([1e-30, 1, 1e30, 1e-21], 1000)).astype("f4")
    padded = np.pad(x.astype("f8") ** 2, (window // 2, (window - 1) // 2), constant_values=np.nan)
    want = np.sqrt(np.nanmean(np.lib.stride_tricks.sliding_window_view(padded, window), -1))
    got = run_stages(tmp_path, x[None, None], [{"smooth": {"window": window, "method": "rms"}}])
    np.testing.assert_allclose(got[0, 0], want, rtol=1e-5)


@pytest.mark.parametrize("dtype", ["f4", "f8", "c16"])
@pytest.mark.parametrize("memory", ["1G", "1M"])
def test_statistics_of_any_size(tmp_path, dtype, memory):
    x, sizes = side_by_side(dtype, 30000)
    result = run_stages(tmp_path, x, ["stats", {"normalize": {"method": "rms"}}], "--memory", memory)
    assert_alike(result, dtype)
    with h5py.File(tmp_path / "out.h5") as file:
        np.testing.assert_allclose(file["stats/rms"][0] / sizes[:, 0], np.sqrt(np.mean(abs(x[0] / sizes) ** 2, -1)))


@pytest.mark.parametrize("reference", ["max", 1e-21, 1e25, 1e-50])
def test_decibels_of_ratios_beyond_float32(tmp_path, reference):
    x, _ = side_by_side("f4")
    size = abs(x.astype("f8"))
    want = 20 * np.log10(size / (size.max() if reference == "max" else reference))
    got = run_stages(tmp_path, x, [{"db": {"reference": reference, "range": 2000}}])
    np.testing.assert_allclose(got, want, atol=1e-3)


def test_gain_beyond_float32(tmp_path):
    x = random_array(1, 2, 100) * np.float32(1e-21)
    assert_close(run_stages(tmp_path, x, [{"gain": {"factor": 1e42}}]), x.astype("f8") * 1e42)


@pytest.mark.parametrize("size,rate", [(1e20, 1e4), (1e-20, 1e-9)])
def test_psd_whose_squares_do_not_fit(tmp_path, size, rate):
    x = random_array(1, 2, 9000)
    want = run_stages(tmp_path, x, ["psd"], sample_rate=1).astype("f8") * size**2 / rate
    assert_close(run_stages(tmp_path, x * np.float32(size), ["psd"], sample_rate=rate), want)


SQUARING = [
    ["power"],
    ["demean", "power", {"db": {"power": True}}],
    ["psd", {"db": {"power": True}}],
    [{"split": {"size": 500}}, "fft", "power", "db"],
    [{"correlate": {"reference": 1, "max_lag": 20}}, "normalize"],
]


@pytest.mark.parametrize("stages", SQUARING, ids=str)
@pytest.mark.parametrize("size", [1e-21, 1e-30, 1e25])
def test_one_vector_whose_result_does_not_fit(tmp_path, stages, size):
    x = random_array(1, 3, 100000 if size == 1e-30 else 2000)
    x[0, 1] *= np.float32(size)
    x[0, 2, 77] = np.nan
    assert stops(tmp_path, x, stages, "--memory", "1M")


@pytest.mark.parametrize("size", [1e-170, 1e170])
def test_powers_beyond_float64(tmp_path, size):
    assert stops(tmp_path, random_array(1, 2, 300, dtype="c16") * size, ["power"])


@pytest.mark.parametrize(
    "size,stages",
    [
        (1e-21, [{"gain": {"factor": 1e-30}}]),
        (1e-21, [{"matched_filter": {"template": [1e-21, -2e-21]}}]),
        (1, [{"gain": {"factor": 1e-21}}, "power"]),
        (1e30, [{"gain": {"factor": 1e30}}]),
        (1e37, ["differentiate"]),
    ],
    ids=str,
)
def test_products_that_do_not_fit(tmp_path, size, stages):
    assert stops(tmp_path, random_array(1, 2, 3000) * np.float32(size), stages)


@pytest.mark.parametrize("stages", [["power"], ["power", "normalize"]], ids=str)
def test_one_spike_whose_power_does_not_fit(tmp_path, stages):
    x = random_array(1, 2, 3000)
    x[0, 1, 123] = 1e25
    assert stops(tmp_path, x, stages)


def test_float64_is_the_remedy(tmp_path):
    x, stages = random_array(1, 2, 4000), ["psd", {"db": {"power": True}}]
    want = run_stages(tmp_path, x, stages, **RATES)
    assert_close(run_stages(tmp_path, x * np.float32(1e-21), stages, "--set", "precision=float64", **RATES), want, 1e-5)


@pytest.mark.parametrize("stages", SQUARING, ids=str)
def test_decayed_tails_and_dead_vectors_are_no_reason_to_stop(tmp_path, stages):
    x = random_array(1, 4, 100000) * np.exp(-np.arange(100000, dtype="f4") / 500)
    x[0, 2], x[0, 3] = 0, np.nan
    assert np.isfinite(run_stages(tmp_path, x, stages, "--memory", "1M", **RATES)[:, :3]).all()


@pytest.mark.parametrize(
    "scale,offset,dtype",
    [(0.01, 273.15, "f4"), (1e-21, 0, "f4"), (1e-3, 101325, "f8"), (1e-42, 0, "f8"), (1e36, 0, "f8")],
)
def test_automatic_precision_keeps_calibrated_steps_apart(tmp_path, scale, offset, dtype):
    counts = (random_array(3, 1000) * 2000).astype("i2")
    with h5py.File(write_dataset(tmp_path / "in.h5", counts), "a") as file:
        for dimension, name, size in zip(file["x"].dims, ["position", "clock"], counts.shape, strict=True):
            file.create_dataset(name, data=np.arange(size)).make_scale(name)
            dimension.attach_scale(file[name])
        file["clock"].attrs["units"] = "seconds since 2024-03-05"
        file.attrs["_NCProperties"] = np.bytes_("version=2")
        file["x"].attrs.update(scale_factor=scale, add_offset=float(offset))
    framepipe("apply", tmp_path / "in.h5", tmp_path / "out.h5", "demean", "--set", "input.dataset=/x")
    result = read_output(tmp_path / "out.h5")
    assert result.dtype == dtype
    assert_close(result[0], (counts - counts.mean(1, keepdims=True)) * scale)


@pytest.mark.parametrize(
    ("stage", "exponent", "power"),
    [("psd", -50, 2), ({"bandpass": {"low": 1, "high": 5}}, -112, 1), ("integrate", -110, 1), ("envelope", -116, 1)],
    ids=str,
)
def test_results_just_above_the_least_float32_keep_their_accuracy(tmp_path, stage, exponent, power):
    array = random_array(1, 3, 600)
    want = run_stages(tmp_path, array, [stage], **RATES)
    got = run_stages(tmp_path, np.ldexp(array, exponent), [stage], **RATES)
    assert_close(np.ldexp(got.astype("f8"), -exponent * power), want)
