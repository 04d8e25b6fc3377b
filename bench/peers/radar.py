"""Range-Doppler detection on 16 bursts of 128 pulses: matched filter, canceller, taper, FFT, power and CFAR.

The peers list the cells above the threshold, and do not join them into runs as `detect` does.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.fft import next_fast_len

PULSES, SAMPLES, PFA = 128, 9000, 1e-6
TRAIN, GUARD = (2, 8), (1, 2)
TEMPLATE = np.exp(0.5j * np.pi * np.arange(-500, 500) ** 2 / 1000).round(6)
SHAPE = (16, PULSES, SAMPLES)
DTYPE = "complex64"
ARGUMENTS = (
    f"matched_filter template=[{','.join(f'{tap.real:.6f}{tap.imag:+.6f}j' for tap in TEMPLATE)}] "
    "fir taps=[1,-2,1] along=vector taper window=hann along=vector fft along=vector power "
    f"cfar train=[{TRAIN[0]},{TRAIN[1]}] guard=[{GUARD[0]},{GUARD[1]}] pfa={PFA} wrap=true detect threshold=1"
).split()

_PADDED = next_fast_len(SAMPLES + len(TEMPLATE) - 1)
_OUTER = (2 * (TRAIN[0] + GUARD[0]) + 1, 2 * (TRAIN[1] + GUARD[1]) + 1)
_INNER = (2 * GUARD[0] + 1, 2 * GUARD[1] + 1)


def _constants() -> list[np.ndarray]:
    """The filter's spectrum, the taper, and what turns each sample's sum of training cells into its threshold."""
    outer, inner = (rows * np.convolve(np.ones(SAMPLES), np.ones(width), "same") for rows, width in (_OUTER, _INNER))
    factors = PFA ** (-1 / (outer - inner)) - 1
    spectrum = np.fft.fft(TEMPLATE, _PADDED).conj()
    return [spectrum.astype(np.complex64), np.hanning(PULSES).astype(np.float32)[:, None], factors.astype(np.float32)]


def _cancel(xp: Any, x: Any, taper: Any) -> Any:
    edge = xp.zeros_like(x[:, :1])
    padded = xp.concatenate([edge, x, edge], 1)
    return (padded[:, 2:] - 2 * x + padded[:, :-2]) * taper


def _box_sum(xp: Any, power: Any, size: tuple[int, int]) -> Any:
    """Sums of shifted slices, which a compiler fuses."""
    rows: Any = sum(xp.roll(power, shift, 1) for shift in range(-(size[0] // 2), size[0] // 2 + 1))
    edge = xp.zeros_like(rows[..., : size[1] // 2])
    padded = xp.concatenate([edge, rows, edge], 2)
    return sum(padded[..., i : i + SAMPLES] for i in range(size[1]))


def _cfar(xp: Any, re: Any, im: Any, factors: Any, box_sum: Any = _box_sum) -> Any:
    power = re * re + im * im
    return power / (factors * (box_sum(xp, power, _OUTER) - box_sum(xp, power, _INNER)))


def _with_ndimage(xp: Any, fft: Any, ndimage: Any, x: np.ndarray) -> Callable[[], Any]:
    data, spectrum, taper, factors = (xp.asarray(array) for array in (x, *_constants()))

    def box_sum(_: Any, power: Any, size: tuple[int, int]) -> Any:
        return ndimage.uniform_filter(power, (1, *size), mode=["constant", "wrap", "constant"]) * (size[0] * size[1])

    def run() -> Any:
        bins = fft.fft(data, _PADDED)
        bins *= spectrum
        doppler = fft.fft(_cancel(xp, fft.ifft(bins, overwrite_x=True)[..., :SAMPLES], taper), axis=1, overwrite_x=True)
        ratio = _cfar(xp, doppler.real, doppler.imag, factors, box_sum)
        xp.nonzero(ratio > 1)
        return ratio

    return run


def scipy(x: np.ndarray) -> Callable[[], Any]:
    from scipy import fft, ndimage

    return _with_ndimage(np, fft, ndimage, x)


def cupy(x: np.ndarray) -> Callable[[], Any]:
    import cupy as cp
    from cupyx.scipy import fft, ndimage

    return _with_ndimage(cp, fft, ndimage, x)


def torch(x: np.ndarray) -> Callable[[], Any]:
    import torch as th

    data, spectrum, taper, factors = (th.from_numpy(array).cuda() for array in (x, *_constants()))
    # The compiler fuses only real arithmetic.
    cancel = th.compile(lambda parts: _cancel(th, parts, taper[..., None]))
    cfar = th.compile(lambda parts: _cfar(th, parts[..., 0], parts[..., 1], factors))

    def run() -> Any:
        matched = th.fft.ifft(th.fft.fft(data, _PADDED) * spectrum)[..., :SAMPLES]
        ratio = cfar(th.view_as_real(th.fft.fft(th.view_as_complex(cancel(th.view_as_real(matched))), dim=1)))
        th.nonzero(ratio > 1)
        return ratio

    return run


def jax(x: np.ndarray) -> Callable[[], Any]:
    import jax.numpy as jnp
    from jax import block_until_ready, jit

    data = jnp.asarray(x)
    spectrum, taper, factors = _constants()

    @jit
    def chain(pulses: Any) -> Any:
        matched = jnp.fft.ifft(jnp.fft.fft(pulses, _PADDED) * spectrum)[..., :SAMPLES]
        doppler = jnp.fft.fft(_cancel(jnp, matched, taper), axis=1)
        ratio = _cfar(jnp, doppler.real, doppler.imag, factors)
        return ratio, jnp.flatnonzero(ratio > 1, size=1 << 16)

    return lambda: block_until_ready(chain(data))[0]
