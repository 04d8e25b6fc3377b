"""Peers for the earthquake and electrode chains, the f-k filter, spectrograms and despiking."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import fft, ndimage, signal, special

from peers import levels
from peers.levels import RATE, Peer, Run, on_gpu

SPACING = 2
SPEEDS = (600, 1000, 8000, 16000)
SHORT, LONG, ONSET = 200, 4000, 10
DELAY = 0.3
SEGMENT, HOP = 256, 128
WINDOW, DEVIATIONS = 21, 10

MEDIAN = "demean along=vector method=median"
FAN = f"fk_filter velocities=[{','.join(map(str, SPEEDS))}]"
EARTHQUAKE = (
    f"detrend taper bandpass low=3 high=20 {MEDIAN} {FAN} sta_lta short={SHORT} long={LONG} detect threshold={ONSET}"
)
ELECTRODES = f"highpass cutoff=10 order=3 shift by={DELAY} {MEDIAN}"
REACH = 9
LOCAL = f"reference outer={REACH * SPACING}"
SPECTROGRAM = f"split size={SEGMENT} overlap={SEGMENT - HOP} psd size={SEGMENT}"
DESPIKE = f"despike window={WINDOW} threshold={DEVIATIONS}"

_SEISMIC_BAND = signal.butter(4, [3, 20], "bandpass", fs=RATE, output="sos")
_HIGH_PASS = signal.butter(3, 10, "highpass", fs=RATE, output="sos")


def _fan_gains(shape: tuple[int, ...], axis: int) -> np.ndarray:
    """For the spectrum of an array that has time along `axis`."""
    wavelengths = SPACING / abs(fft.fftfreq(shape[1 - axis])[1:])
    gains = np.interp(np.outer(wavelengths, fft.rfftfreq(shape[axis], 1 / RATE)), SPEEDS, [0, 1, 1, 0])
    gains = np.pad(gains.astype(np.float32), ((1, 0), (0, 0)))
    return gains if axis == 1 else np.ascontiguousarray(gains.T)


def _in_two_dimensions(transforms: Any, x: Any, gains: Any, axis: int) -> Any:
    axes = (1 - axis, axis)
    bins = transforms.rfft2(x, None, axes)
    bins *= gains
    return transforms.irfft2(bins, [x.shape[a] for a in axes], axes)


def fan_filter(axis: int) -> dict[str, Peer]:
    def in_scipy(x: np.ndarray) -> Run:
        gains = _fan_gains(x.shape, axis)
        return lambda: _in_two_dimensions(fft, x, gains, axis)

    def in_torch(x: np.ndarray) -> Run:
        import torch

        data, gains = on_gpu(x), on_gpu(_fan_gains(x.shape, axis))
        return lambda: _in_two_dimensions(torch.fft, data, gains, axis)

    return {"scipy": in_scipy, "torch": in_torch}


def _onsets(totals: Any) -> Any:
    """The ratios from the LONGth point on, given the running totals of each row's squares."""
    latest = totals[:, LONG:]
    return (latest - totals[:, LONG - SHORT : -SHORT]) / (latest - totals[:, :-LONG]) * (LONG / SHORT)


def earthquake(axis: int) -> dict[str, Peer]:
    """The peers list the points above the threshold, and do not join them into runs.

    PyTorch takes the median first, so that its band-pass is only a factor of the fan's gains; hence its error.
    """

    def rows_of(x: Any) -> Any:
        return x if axis == 1 else x.T

    def in_scipy(x: np.ndarray) -> Run:
        gains = _fan_gains(rows_of(x).shape, 1)

        def run() -> np.ndarray:
            band = signal.sosfiltfilt(_SEISMIC_BAND, levels.detrended_and_tapered(np, rows_of(x), 1)).astype(x.dtype)
            waves = _in_two_dimensions(fft, levels.subtract_median(np, band, 0), gains, 1)
            totals = np.pad((waves * waves).cumsum(1, np.float64), ((0, 0), (1, 0)))
            ratios = np.pad(_onsets(totals), ((0, 0), (LONG - 1, 0)))
            np.nonzero(ratios > ONSET)
            return rows_of(ratios)

        return run

    def in_torch(x: np.ndarray) -> Run:
        import torch

        shape = rows_of(x).shape
        gains = on_gpu(_fan_gains(shape, 1) * levels.zero_phase_gains(_SEISMIC_BAND, shape[1]))
        data, levelled = on_gpu(x), levels.detrend_and_taper_in_torch(shape[1])

        @torch.compile(dynamic=False)
        def ratios_and_flags(totals: Any) -> Any:
            ratios = torch.nn.functional.pad(_onsets(totals), (LONG, 0))
            return ratios, ratios > ONSET

        def run() -> Any:
            quiet = levels.less_median_in_torch(levelled(rows_of(data).contiguous()))
            ratios, flags = ratios_and_flags(_in_two_dimensions(torch.fft, quiet, gains, 1).square_().cumsum_(1))
            flags.nonzero()
            return rows_of(ratios)

        return run

    return {"scipy": in_scipy, "torch": in_torch}


def electrodes() -> dict[str, Peer]:
    """PyTorch filters and delays by one circular convolution, hence its error."""
    offsets = np.arange(-19, 21) - DELAY
    taps = np.sinc(offsets) * special.i0(12 * np.sqrt(1 - (offsets / 20) ** 2))

    def in_scipy(_: Any, x: Any) -> Any:
        high = signal.sosfiltfilt(_HIGH_PASS, x).astype(x.dtype)
        return levels.subtract_median(np, ndimage.convolve1d(high, taps / taps.sum(), mode="constant", origin=-1), 0)

    def in_torch(length: int) -> Callable[[Any], Any]:
        delays = np.exp(-2j * np.pi * DELAY * fft.rfftfreq(length)).astype(np.complex64)
        gains = on_gpu(delays * levels.zero_phase_gains(_HIGH_PASS, length))
        return lambda x: levels.less_median_in_torch(levels.circular_filter(x, gains, 1))

    return {"scipy": levels.with_numpy(in_scipy), "torch": levels.on_rows(in_torch, 1)}


def spectrogram() -> dict[str, Peer]:
    def in_scipy(_: Any, x: Any) -> Any:
        return signal.spectrogram(x, RATE, "hann", SEGMENT, SEGMENT - HOP)[2].transpose(2, 0, 1)

    def in_torch(_: int) -> Callable[[Any], Any]:
        import torch

        window = torch.hann_window(SEGMENT, device="cuda")
        density = torch.full((SEGMENT // 2 + 1,), 2 / RATE, device="cuda") / window.square().sum()
        density[[0, -1]] /= 2
        # The compiler fuses only real arithmetic.
        tapered = torch.compile(lambda pieces: (pieces - pieces.mean(-1, keepdim=True)) * window, dynamic=False)
        power = torch.compile(lambda parts: (parts[..., 0] ** 2 + parts[..., 1] ** 2) * density, dynamic=False)
        return lambda x: power(torch.view_as_real(torch.fft.rfft(tapered(x.unfold(1, SEGMENT, HOP))))).transpose(0, 1)

    return {"scipy": levels.with_numpy(in_scipy), "torch": levels.on_rows(in_torch, 1)}


def _despiked(xp: Any, x: Any, moving_median: Callable[[Any], Any]) -> Any:
    median = moving_median(x)
    distance = abs(x - median)
    return xp.where(distance > DEVIATIONS * moving_median(distance), median, x)


def despike() -> dict[str, Peer]:
    """PyTorch has no moving median. CuPy's mirrors the ends of a line."""

    def cut_at_the_ends(x: np.ndarray) -> np.ndarray:
        medians = np.array([ndimage.median_filter(row, WINDOW) for row in x])  # Much faster than in two dimensions.
        for point in range(WINDOW // 2):
            size = point + WINDOW // 2 + 1
            medians[:, point], medians[:, -1 - point] = np.median(x[:, :size], 1), np.median(x[:, -size:], 1)
        return medians

    def in_cupy(xp: Any, x: Any) -> Any:
        from cupyx.scipy.ndimage import median_filter

        return _despiked(xp, x, lambda values: median_filter(values, (1, WINDOW)))

    return {
        "scipy": levels.with_numpy(lambda xp, x: _despiked(xp, x, cut_at_the_ends)),
        "cupy": levels.with_cupy(in_cupy),
    }


def _less_neighbours(xp: Any, x: Any, median: Callable[[Any], Any]) -> Any:
    """On [sample, vector], in pieces, since each value is copied to all its neighbours."""
    count = x.shape[1]
    lists = [[u for u in range(v - REACH, v + REACH + 1) if u != v and 0 <= u < count] for v in range(count)]
    inner = xp.asarray(lists[REACH:-REACH], device=x.device)
    result = xp.empty_like(x)
    for first in range(0, len(x), 20000):
        piece, out = x[first : first + 20000], result[first : first + 20000]
        out[:, REACH:-REACH] = piece[:, REACH:-REACH] - median(piece[:, inner])
    for v in (*range(REACH), *range(count - REACH, count)):
        result[:, v] = x[:, v] - median(x[:, lists[v]])
    return result


def local_reference() -> dict[str, Peer]:
    """PyTorch takes the lower of the two middle values, hence its error."""
    return {
        "scipy": levels.with_numpy(lambda xp, x: _less_neighbours(xp, x, lambda near: np.median(near, -1))),
        "torch": levels.with_torch(lambda xp, x: _less_neighbours(xp, x, lambda near: near.median(-1).values), False),
    }
