"""The recursive filters and their design against SciPy, on seeded random shapes and options."""

import numpy as np
import pytest
import scipy.signal

from support import ROLES, assert_close, framepipe, random_array, run_stages, write_recording

RATE = 1000
TOLERANCES = {"f4": 2e-5, "c8": 2e-5, "f8": 1e-9}


def filtered(x, sos, zero_phase, axis=-1):
    x, sos = x.astype(np.result_type(x, float)), np.asarray(sos, float)
    if not zero_phase:
        return scipy.signal.sosfilt(sos, x, axis)
    usual = 3 * (2 * len(sos) + 1 - min(np.sum(sos[:, [2, 5]] == 0, axis=0)))
    return scipy.signal.sosfiltfilt(sos, x, axis, padlen=min(usual, x.shape[axis] - 1))


def check_at_random(folder, rng, name, options, sos):
    axis, dtype, zero_phase = rng.integers(3), rng.choice(list(TOLERANCES)), bool(rng.integers(4))
    shape = [rng.integers(1, 4), rng.integers(1, 40)]
    shape.insert(axis, rng.choice([rng.integers(2, 300), rng.integers(300, 6000)]))
    x = random_array(*shape, dtype=dtype, seed=rng.integers(1000))
    stage = {name: {**options, "zero_phase": zero_phase, "along": ROLES[axis]}}
    got = run_stages(folder, x, [stage], axes=rng.permutation(ROLES).tolist(), **{f"{ROLES[axis]}_rate": RATE})
    assert_close(got, filtered(x, sos, zero_phase, axis), TOLERANCES[dtype])


def butterworth(kind, order, edges):
    names = ["low", "high"] if kind.startswith("band") else ["cutoff"]
    edges = edges[: len(names)]
    sos = scipy.signal.butter(order, np.squeeze(edges), kind, fs=RATE, output="sos")
    return {**dict(zip(names, edges, strict=True)), "order": order}, sos


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("kind", ["lowpass", "highpass", "bandpass", "bandstop"])
def test_butterworth(tmp_path, kind, seed):
    rng = np.random.default_rng([seed, *kind.encode()])
    # SciPy's own rounding error grows past the tolerance for wide band-stops of high order.
    order = rng.integers(1, 7 if kind == "bandstop" else 13)
    edges = np.sort(np.exp(rng.uniform(np.log(2), np.log(490), 2)))
    check_at_random(tmp_path, rng, kind, *butterworth(kind, order, edges))


@pytest.mark.parametrize("kind", ["lowpass", "highpass", "bandpass", "bandstop"])
def test_impulse_response_of_each_order(tmp_path, kind):
    impulse = np.eye(1, 400)[None]
    for order in (1, 2, 3, 8, 15, 16):
        options, sos = butterworth(kind, order, [110.0, 230.0])
        got = run_stages(tmp_path, impulse, [{kind: {**options, "zero_phase": False}}], sample_rate=RATE)
        assert_close(got, filtered(impulse, sos, False), 1e-11)


@pytest.mark.parametrize("axes", [ROLES, ("frame", "sample", "vector")])
@pytest.mark.parametrize("order", [2, 16])
def test_padding_of_lines_about_as_long_as_it(tmp_path, order, axes):
    options, sos = butterworth("bandpass", order, [110.0, 230.0])
    for length in (2, 16, 34, 35, 49, 50, 64, 99, 100, 129):
        x = random_array(1, 37, length, dtype="f8", seed=length)
        got = run_stages(tmp_path, x, [{"bandpass": options}], axes=axes, sample_rate=RATE)
        assert_close(got, filtered(x, sos, True), 1e-9)


@pytest.mark.parametrize("seed", range(4))
def test_notch(tmp_path, seed):
    rng = np.random.default_rng(seed)
    frequency, q = rng.uniform(1, 499), rng.uniform(2, 200)
    sos = [np.concatenate(scipy.signal.iirnotch(frequency, q, RATE))]
    check_at_random(tmp_path, rng, "notch", {"frequency": frequency, "q": q}, sos)


SECTIONS = {
    "elliptic": scipy.signal.ellip(9, 0.1, 80, 0.05, output="sos"),
    "chebyshev": scipy.signal.cheby2(6, 50, [0.3, 0.9], "bandstop", output="sos"),
    "tiny gain": scipy.signal.butter(14, 0.004, output="sos"),
    "twenty": scipy.signal.butter(20, [0.1, 0.4], "bandpass", output="sos"),
    "delay": np.array([[0.0, 0, 1, 1, 0, 0], [0, 1, 0, 1, 0.9, 0]]),
    "repeated": np.array([[0.05, 0, 0, 1, -0.95, 0]] * 7),
}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("name", SECTIONS)
def test_sections(tmp_path, name, seed):
    rng = np.random.default_rng([seed, *name.encode()])
    check_at_random(tmp_path, rng, "sos", {"sections": 4 * SECTIONS[name]}, SECTIONS[name])


def test_a_filter_needs_the_rate(tmp_path):
    path = write_recording(tmp_path / "in.h5", random_array(1, 2, 100))
    assert "input.sample_rate" in framepipe("apply", path, tmp_path / "out.h5", "lowpass", "cutoff=5", status=2).stderr
