"""Resampling and shifts against SciPy, on seeded random shapes and options."""

import numpy as np
import pytest
import scipy.signal

from support import ROLES, assert_close, attributes, random_array, run_stages

TOLERANCES = {"f4": 2e-5, "c8": 2e-5, "f8": 1e-9}


def check_at_random(folder, rng, name, options, up, down):
    axis, dtype = rng.integers(3), rng.choice(list(TOLERANCES))
    shape = [rng.integers(1, 3), rng.integers(1, 40)]
    shape.insert(axis, rng.choice([rng.integers(1, 300), rng.integers(300, 6000)]))
    x = random_array(*shape, dtype=dtype, seed=rng.integers(1000))
    got = run_stages(folder, x, [{name: {**options, "along": ROLES[axis]}}], axes=rng.permutation(ROLES).tolist())
    want = scipy.signal.resample_poly(x.astype(np.result_type(x, float)), up, down, axis, padtype="edge")
    assert_close(got, want, TOLERANCES[dtype])


@pytest.mark.parametrize("factor", [1, 2, 5, 10, 13, 16, 100, 2500])
def test_decimate(tmp_path, factor):
    check_at_random(tmp_path, np.random.default_rng(factor), "decimate", {"factor": factor}, 1, factor)


@pytest.mark.parametrize("seed", range(12))
def test_resample(tmp_path, seed):
    rng = np.random.default_rng(seed)
    down = rng.integers(1, rng.choice([8, 100, 3000]))
    up = rng.integers(1, 3 * down + 3)
    check_at_random(tmp_path, rng, "resample", {"up": up, "down": down}, up, down)


def test_resample_to_a_rate(tmp_path):
    x = random_array(1, 2, 4000, dtype="f8")
    got = run_stages(tmp_path, x, [{"resample": {"rate": "44.1 kHz"}}], sample_rate=48000)
    assert_close(got, scipy.signal.resample_poly(x, 147, 160, -1, padtype="edge"), 1e-12)
    assert attributes(tmp_path / "out.h5")["sample_rate"] == pytest.approx(44100)


@pytest.mark.parametrize("axes", [ROLES, ROLES[::-1], ("frame", "sample", "vector")])
def test_shift_per_vector(tmp_path, axes):
    rng = np.random.default_rng(5)
    x, by = random_array(2, 21, 700), rng.integers(-800, 800, 21)
    padded = np.pad(x, [(0, 0), (0, 0), (800, 800)])
    want = np.stack([padded[:, v, 800 - by[v] : 1500 - by[v]] for v in range(21)], axis=1)
    assert np.array_equal(run_stages(tmp_path, x, [{"shift": {"by": by}}], axes=axes), want)

    by, frequencies = rng.uniform(-30, 30, 21), rng.uniform(0, 0.4, (2, 21, 1))
    tones = np.cos(2 * np.pi * frequencies * (np.arange(700) - np.stack([0 * by, by])[:, None, :, None]))
    got = run_stages(tmp_path, tones[0], [{"shift": {"by": by}}], axes=axes)
    assert_close(got[..., 64:-64], tones[1][..., 64:-64], 1e-5)
