"""The stages that are built on Fourier transforms, and beamform, against NumPy and SciPy."""

import numpy as np
import pytest
from scipy import fft, signal

from support import ROLES, assert_close, random_array, run_stages

STEPS = {"frame_step": 0.5, "vector_step": 2.0, "sample_step": 0.001}
SEEDS = range(4)


class Trial:
    """A seeded array in a random memory order, with lines of a random length along a random role."""

    def __init__(self, folder, seed, complex_allowed=True, along=None):
        self.folder, self.rng = folder, np.random.default_rng([seed, *folder.name.encode()])
        self.along = along or ROLES[self.rng.integers(3)]
        self.axis, self.step = ROLES.index(self.along), STEPS[f"{self.along}_step"]
        self.length = self.integer(20, 3000)
        if seed % 2 == 0:
            self.length = fft.next_fast_len(self.length, real=True)
        shape = list(self.rng.permutation([self.integer(1, 4), self.integer(2, 40)]))
        shape.insert(self.axis, self.length)
        double, is_complex = seed % 4 == 3, complex_allowed and self.rng.random() < 0.5
        self.stored = random_array(*shape, dtype=[["f4", "f8"], ["c8", "c16"]][is_complex][double], seed=seed)
        self.x = self.stored.astype(complex if is_complex else float)
        self.tolerance = 1e-9 if double else 2e-5

    def integer(self, low, high):
        return int(self.rng.integers(low, high))

    def taps(self):
        return self.rng.standard_normal(self.integer(1, 40) if self.rng.random() < 0.3 else self.integer(100, 900))

    def check(self, stage, options, want):
        axes = [ROLES[i] for i in self.rng.permutation(3)]
        assert_close(run_stages(self.folder, self.stored, [{stage: options}], axes=axes, **STEPS), want, self.tolerance)

    def check_lines(self, stage, options, on_line):
        self.check(stage, {**options, "along": self.along}, np.apply_along_axis(on_line, self.axis, self.x))


def test_fft_of_a_selection_needs_no_rate(tmp_path):
    x = random_array(1, 3, 40)
    assert_close(run_stages(tmp_path, x, [{"select": {"start": 1, "step": 2}}, "fft"]), fft.rfft(x[..., 1::2]), 2e-6)


@pytest.mark.parametrize("seed", SEEDS)
def test_fft(tmp_path, seed):
    trial = Trial(tmp_path, seed)
    size = trial.length if seed < 2 else trial.integer(1, 4000)
    if np.iscomplexobj(trial.x):
        trial.check_lines("fft", {"size": size, "shift": True}, lambda x: fft.fftshift(fft.fft(x, size)))
    else:
        trial.check_lines("fft", {"size": size}, lambda x: fft.rfft(x, size))


@pytest.mark.parametrize("seed", SEEDS)
def test_psd(tmp_path, seed):
    trial = Trial(tmp_path, seed)
    size = 16 if seed == 0 else trial.integer(2, trial.length)
    overlap = trial.integer(0, size * 3 // 4)
    frequencies, density = signal.welch(trial.x, 1 / trial.step, nperseg=size, noverlap=overlap, axis=trial.axis)
    options = {"size": size, "overlap": overlap, "along": trial.along}
    trial.check("psd", options, density.take(np.argsort(frequencies), trial.axis))


@pytest.mark.parametrize("seed", SEEDS)
def test_analytic_and_envelope(tmp_path, seed):
    trial = Trial(tmp_path, seed, complex_allowed=False)
    pad = 0 if seed < 2 else trial.integer(1, 5000)
    trial.check_lines("analytic", {"pad": pad}, lambda x: signal.hilbert(x, len(x) + pad)[: len(x)])
    trial.check_lines("envelope", {"pad": pad}, lambda x: abs(signal.hilbert(x, len(x) + pad)[: len(x)]))


# Lengths with equal factors, unequal ones, odd ones, a prime one, and only small ones beside a large prime.
@pytest.mark.parametrize("length", [2**19, 300_000, 3**7 * 5**3, 2 * 1009 * 150, 4 * 65_537])
@pytest.mark.parametrize(("real", "tolerance"), [("f4", 2e-5), ("f8", 1e-9)])
def test_lines_that_outgrow_the_cache(tmp_path, length, real, tolerance):
    x = random_array(1, 2, length, dtype=real)
    spectrum = fft.rfft(x.astype(float))
    assert_close(run_stages(tmp_path, x, ["fft"]), spectrum, tolerance)
    assert_close(run_stages(tmp_path, x, ["analytic"]), signal.hilbert(x.astype(float)), tolerance)
    z = x[:, :1] + 1j * x[:, 1:]
    want = fft.fftshift(fft.fft(z.astype(complex)), axes=2)
    assert_close(run_stages(tmp_path, z, [{"fft": {"shift": True}}]), want, tolerance)


def test_envelope_of_complex_data(tmp_path):
    x = random_array(2, 3, 50, dtype="c8")
    assert_close(run_stages(tmp_path, x, ["envelope"]), abs(x))


@pytest.mark.parametrize("seed", SEEDS)
def test_fir(tmp_path, seed):
    trial = Trial(tmp_path, seed)
    taps = trial.taps()
    trial.check_lines("fir", {"taps": taps}, lambda x: signal.convolve(x, taps, "same"))
    trial.check_lines("fir", {"taps": taps, "causal": True}, lambda x: signal.lfilter(taps, 1, x))


@pytest.mark.parametrize("seed", SEEDS)
def test_matched_filter(tmp_path, seed):
    trial = Trial(tmp_path, seed)
    pulse = trial.taps()
    pulse = pulse * np.exp(1j * np.arange(len(pulse)) ** 2)
    written = [f"{value.real:.17g}{value.imag:+.17g}j" for value in pulse]
    trial.check_lines("matched_filter", {"template": written}, lambda x: signal.correlate(x, pulse)[len(pulse) - 1 :])


@pytest.mark.parametrize("seed", SEEDS)
def test_whiten_includes_limits_that_fall_on_bins(tmp_path, seed):
    trial = Trial(tmp_path, seed, complex_allowed=False)
    frequencies = np.fft.rfftfreq(trial.length, trial.step)
    low, high = np.sort(trial.rng.choice(frequencies, 2))
    band = (low <= frequencies) & (frequencies <= high)
    options = {"low": low, "high": high}
    trial.check_lines("whiten", options, lambda x: fft.irfft(np.exp(1j * np.angle(fft.rfft(x))) * band, len(x)))


@pytest.mark.parametrize("seed", SEEDS)
def test_correlate(tmp_path, seed):
    trial = Trial(tmp_path, seed, along="sample")
    reference, lags = trial.integer(0, trial.x.shape[1]), trial.integer(0, trial.length // (1 + 3 * seed))
    full = signal.fftconvolve(trial.x, trial.x[:, [reference], ::-1].conj(), axes=2)
    trial.check(
        "correlate",
        {"reference": reference, "max_lag": lags},
        full[..., trial.length - 1 - lags :][..., : 2 * lags + 1],
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_fk_filter(tmp_path, seed):
    trial = Trial(tmp_path, seed, complex_allowed=False, along="sample")
    velocities, reject = np.cumsum(trial.rng.uniform(300, 2000, 4)), seed > 1
    wavenumbers = abs(fft.fftfreq(trial.x.shape[1], STEPS["vector_step"]))
    wavenumbers[0] = np.inf
    gain = np.interp(fft.rfftfreq(trial.length, trial.step) / wavenumbers[:, None], velocities, [0, 1, 1, 0])
    want = fft.irfft2(fft.rfft2(trial.x) * (1 - gain if reject else gain), trial.x.shape[1:])
    trial.check("fk_filter", {"velocities": velocities, "reject": reject}, want)


@pytest.mark.parametrize("dtype", ["f4", "c8"])
def test_beamform_with_elements_on_the_edge_of_the_aperture(tmp_path, dtype):
    data, rate, start, carrier = random_array(3, 32, 300, dtype=dtype), 10e6, 4e-6, 5e6
    x, z = np.linspace(-5e-3, 5e-3, 101)[:, None], np.linspace(2e-3, 12e-3, 101)
    want = np.zeros((3, 101, 101), complex)
    for vector, element in enumerate((np.arange(32) - 15.5) * 0.3e-3):
        t = (z + np.hypot(x - element, z)) / 1540
        weight = (2 * abs(x - element) <= z) * (np.exp(2j * np.pi * carrier * t) if dtype == "c8" else 1)
        want += [np.interp(t, start + np.arange(300) / rate, line, 0, 0) * weight for line in data[:, vector]]
    grid = {"x": {"start": -5e-3, "stop": 5e-3, "count": 101}, "z": {"start": 2e-3, "stop": 12e-3, "count": 101}}
    stage = {"beamform": {**grid, "pitch": 0.3e-3, "f_number": 1, "carrier": carrier}}
    assert_close(run_stages(tmp_path, data, [stage], sample_rate=rate, sample_start=start), want, 1e-4)
