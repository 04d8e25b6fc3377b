"""All-pairs correlation and Stolt migration, as an expert would write them with matrix products and gathers."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.fft import next_fast_len

from peers.levels import Peer

LAGS = 500
PAIRS = f"correlate_all max_lag={LAGS}".split()
# Waves cross one vector in each sample.
MIGRATE = "migrate speed=1 --set input.sample_step=1 --set input.vector_step=1".split()


def _pairs(xp: Any, fft: Any, x: Any, adjacent: Callable[[Any], Any]) -> Any:
    """Computes the pairs on and above the diagonal, and mirrors them."""
    frames, vectors, samples = x.shape
    size, step = next_fast_len(samples + LAGS, real=True), 128
    spectra = adjacent(fft.rfft(x, size).swapaxes(0, 2))
    result = xp.empty((vectors, vectors, 2 * LAGS + 1), dtype=x.dtype, **({} if xp is np else {"device": x.device}))
    for first in range(0, vectors, step):
        sources = slice(first, first + step)
        products = (spectra[:, sources].conj() / frames) @ spectra[:, first:].swapaxes(1, 2)
        circular = fft.irfft(xp.moveaxis(products, 0, 2), size)
        lags = xp.concatenate([circular[..., -LAGS:], circular[..., : LAGS + 1]], -1)
        result[sources, first:] = lags
        result[first:, sources] = xp.flip(lags, (2,)).swapaxes(0, 1)
    return result


def all_pairs() -> dict[str, Peer]:
    def scipy(x: np.ndarray) -> Callable[[], Any]:
        from scipy import fft

        return lambda: _pairs(np, fft, x, np.ascontiguousarray)

    def torch(x: np.ndarray) -> Callable[[], Any]:
        import torch as th

        data = th.from_numpy(x).cuda()
        return lambda: _pairs(th, th.fft, data, th.Tensor.contiguous)

    return {"scipy": scipy, "torch": torch}


def _sources(shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """For each wavenumber and frequency: the frequency that it comes from, in bins, and its weight."""
    vectors, samples = shape
    frequency = np.arange(samples + 1)
    source = np.hypot(frequency, samples * np.fft.fftfreq(2 * vectors)[:, None])
    weight = np.divide(frequency, source, out=np.ones_like(source), where=source > 0) * (source <= samples)
    return np.minimum(source, samples), weight


def _exact_migration(x: np.ndarray) -> np.ndarray:
    """Horner's rule gives each spectrum between its bins."""
    source, weight = _sources(x.shape)
    turns = np.exp(-1j * np.pi * source / x.shape[1])
    spectra = [np.polyval(line[::-1], turn) for line, turn in zip(np.fft.fft(x, 2 * len(x), 0), turns, strict=True)]
    return np.fft.irfft2(spectra * weight)[: len(x), : x.shape[1]]


def _linear_migration(fft: Any, x: np.ndarray, place: Callable[[Any], Any], gather: Any) -> Callable[[], Any]:
    """Interpolates linearly between the bins, which is far less exact."""
    vectors, samples = x.shape
    source, weight = _sources(x.shape)
    bins_below = np.minimum(source.astype(np.int64), samples - 1)
    share = ((source - bins_below) * weight).astype(np.float32)
    data, below, above, lower, upper = map(
        place, (x, bins_below, bins_below + 1, weight.astype(np.float32) - share, share)
    )

    def run() -> Any:
        bins = fft.rfft2(data, (2 * vectors, 2 * samples))
        mapped = gather(bins, below, 1) * lower + gather(bins, above, 1) * upper
        return fft.irfft(fft.ifft(mapped, None, 0)[:vectors])[:, :samples]

    return run


def migration() -> dict[str, Peer]:
    def scipy(x: np.ndarray) -> Callable[[], Any]:
        from scipy import fft

        if x.dtype == np.float64:  # The reference for errors, which is not timed.
            return lambda: _exact_migration(x)
        return _linear_migration(fft, x, np.asarray, np.take_along_axis)

    def torch(x: np.ndarray) -> Callable[[], Any]:
        import torch as th

        return _linear_migration(th.fft, x, lambda a: th.from_numpy(a).cuda(), lambda a, at, axis: a.gather(axis, at))

    return {"scipy": scipy, "torch": torch}
