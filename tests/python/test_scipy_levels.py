"""The level stages, demodulate and split against NumPy and SciPy, on seeded random shapes, orders and options."""

import itertools

import h5py
import numpy as np
import pytest
import scipy.signal
import scipy.stats

from support import ROLES, assert_close, framepipe, random_array, read_output, run_stages, settings, write_dataset

RATES = {f"{role}_rate": 1000 for role in ROLES}


def line_cases(rng, n):
    """Stages with their results on lines along the last axis."""
    u, factors, size = np.linspace(0, 1, n), rng.uniform(-2, 2, n), int(rng.integers(1, n + 1))
    fraction, frequency, step = rng.uniform(0, 0.5), rng.uniform(-3000, 3000), int(rng.choice([-3, -1, 2, 5]))
    window, indices = str(rng.choice(["hann", "hamming", "blackman"])), rng.integers(0, n, 5)
    starts = np.arange(0, n, size)
    return [
        ("demean", {}, lambda x: scipy.signal.detrend(x, type="constant")),
        ("detrend", {}, scipy.signal.detrend),
        ("normalize", {}, lambda x: x / np.linalg.norm(x, np.inf, -1, keepdims=True)),
        ("normalize", {"method": "zscore"}, lambda x: (x - x.mean(-1, keepdims=True)) / x.std(-1, keepdims=True)),
        ("gain", {"factor": factors, "offset": 3}, lambda x: x * factors + 3),
        ("time_gain", {"power": 2 * fraction, "db": -12}, lambda x: x * u ** (2 * fraction) * 10 ** (-0.6 * u)),
        ("taper", {"fraction": fraction}, lambda x: x * scipy.signal.windows.tukey(n, 2 * fraction)),
        ("taper", {"window": window}, lambda x: x * scipy.signal.get_window(window, n, fftbins=False)),
        ("demodulate", {"frequency": frequency}, lambda x: x * np.exp(-2j * np.pi * frequency * np.arange(n) / 1000)),
        ("select", {"start": n // 2, "step": step}, lambda x: x[..., n // 2 :: step]),
        ("select", {"indices": indices}, lambda x: x[..., indices]),
        ("stack", {"size": size}, lambda x: np.add.reduceat(x, starts, -1) / np.diff([*starts, n])),
    ]


def random_setup(seed):
    rng = np.random.default_rng(seed)
    shape = rng.permutation([rng.integers(4, 9), rng.integers(4, 70), rng.integers(4, 300)])
    dtype = ["f4", "c8", "f8", "c16"][seed % 4]
    axes = list(itertools.permutations(ROLES))[rng.integers(6)]
    return rng, random_array(*shape, dtype=dtype, seed=seed) + 1, axes, 2e-5 if dtype in ("f4", "c8") else 1e-9


@pytest.mark.parametrize("seed", range(6))
def test_stages_on_lines(tmp_path, seed):
    rng, x, axes, tolerance = random_setup(seed)
    axis = seed % 3
    exact = np.moveaxis(x.astype(np.result_type(x, float)), axis, -1)
    for name, options, reference in line_cases(rng, x.shape[axis]):
        got = run_stages(tmp_path, x, [{name: {**options, "along": ROLES[axis]}}], axes=axes, **RATES)
        assert_close(got, np.moveaxis(reference(exact), -1, axis), tolerance)


@pytest.mark.parametrize("seed", range(4))
def test_stages_on_values_and_frames(tmp_path, seed):
    _, x, axes, tolerance = random_setup(seed)
    z = x.astype(np.result_type(x, float))
    pieces = np.lib.stride_tricks.sliding_window_view(z, 4, axis=2)[:, :, ::3].transpose(0, 2, 1, 3)
    for stages, want in [
        (["abs"], abs(z)),
        (["power"], abs(z) ** 2),
        (["sign"], z / abs(z)),
        (["phase"], np.angle(z)),
        (["real", {"clip": {"min": 0}}], z.real.clip(0)),
        (["imag"], z.imag),
        ([{"db": {"range": 30}}], np.maximum(20 * np.log10(abs(z) / abs(z).max((1, 2), keepdims=True)), -30)),
        ([{"split": {"size": 4, "overlap": 1}}], pieces.reshape(-1, z.shape[1], 4)),
    ]:
        assert_close(run_stages(tmp_path, x, stages, axes=axes), want, tolerance)


def test_noise_is_normal(tmp_path):
    noise = run_stages(tmp_path, np.zeros((1, 10, 10000), "f4"), [{"noise": {"sigma": 3}}])
    assert scipy.stats.kstest(noise.ravel() / 3, "norm").pvalue > 0.01


def test_float16_output_rounds_as_numpy_does(tmp_path):
    halves = np.arange(2**16, dtype="u2").view("f2")
    halves = np.sort(halves[np.isfinite(halves)]).astype("f4")
    x = np.concatenate([halves, (halves[1:] + halves[:-1]) / 2, [np.nan]], dtype="f4")
    framepipe("apply", write_dataset(tmp_path / "in.h5", x), tmp_path / "a.h5", *settings("output", dtype="float16"))
    framepipe("apply", tmp_path / "a.h5", tmp_path / "b.h5")
    with h5py.File(tmp_path / "a.h5") as file:
        assert np.array_equal(file["data"], x.astype("f2"), equal_nan=True)
    assert np.array_equal(read_output(tmp_path / "b.h5").ravel(), x.astype("f2").astype("f4"), equal_nan=True)


@pytest.mark.parametrize(
    "options,kept",
    [({}, False), ({"zero_phase": False}, True), ({"along": "vector"}, True)],
    ids=["zero phase", "causal", "across"],
)
def test_demean_is_left_out_only_before_a_filter_that_removes_the_mean_anyway(tmp_path, options, kept):
    counts = (random_array(1, 40, 3000) * 3 + 30000).astype("i2")
    stages = ["demean", {"highpass": {"cutoff": 5, **options}}]
    got = run_stages(tmp_path, counts, stages, **RATES)
    apply = scipy.signal.sosfiltfilt if options.get("zero_phase", True) else scipy.signal.sosfilt
    sections = scipy.signal.butter(4, 5, "highpass", fs=1000, output="sos")
    assert_close(got, apply(sections, counts - counts.mean(2, keepdims=True), 1 if "along" in options else 2))
    plan = framepipe("run", tmp_path / "config.yaml", tmp_path / "in.h5", "-o", tmp_path / "new.h5", "--dry-run")
    assert any("demean" in line for line in (plan.stdout + plan.stderr).splitlines() if "order" in line) == kept


def test_a_table_beyond_the_memory_limit_is_an_error(tmp_path):
    recording = write_dataset(tmp_path / "in.h5", np.zeros((2, 3_000_000), "i1"))
    done = framepipe("apply", recording, tmp_path / "out.h5", "stats", "along=vector", "--memory", "16M", status=1)
    assert "--memory" in done.stderr and not (tmp_path / "out.h5").exists()
