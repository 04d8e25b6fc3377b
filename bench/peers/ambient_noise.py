"""A virtual shot gather from two minutes of noise on 2048 channels: one-bit, whitened, correlated and stacked.

The input stands for band-passed data. A raw recording needs `bandpass` first, or its slow waves decide the sign.

The peers stack in the frequency domain, which saves them all but one of the inverse transforms.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.fft import next_fast_len

RATE, WINDOW, LOW, HIGH, LAGS = 1000, 4000, 5.1, 200.1, 500
SHAPE = (2048, 120000)
DTYPE = "float32"
ARGUMENTS = (
    f"split size={WINDOW} sign whiten low={LOW} high={HIGH} correlate reference=0 max_lag={LAGS} stack along=frame "
    f"--set input.sample_rate={RATE}"
).split()

_PADDED = next_fast_len(WINDOW + LAGS, real=True)
_FREQUENCIES = np.fft.rfftfreq(WINDOW, 1 / RATE)
_BAND = ((_FREQUENCIES >= LOW) & (_FREQUENCIES <= HIGH)).astype(np.float32)


def _whiten(bins: Any, band: Any) -> Any:
    return bins * (band / (abs(bins) + 1e-30))


def _stack(bins: Any) -> Any:
    return (bins * bins[:1].conj()).mean(1)


def _chain(xp: Any, fft: Any, x: Any, band: Any, whiten: Any = _whiten, stack: Any = _stack) -> Any:
    windows = xp.sign(x.reshape(len(x), -1, WINDOW))
    white = fft.irfft(whiten(fft.rfft(windows), band), WINDOW)
    circular = fft.irfft(stack(fft.rfft(white, _PADDED)), _PADDED)
    return xp.roll(circular, LAGS, -1)[None, :, : 2 * LAGS + 1]


def scipy(x: np.ndarray) -> Callable[[], Any]:
    from scipy import fft

    return lambda: _chain(np, fft, x, _BAND)


def cupy(x: np.ndarray) -> Callable[[], Any]:
    import cupy as cp

    data, band = cp.asarray(x), cp.asarray(_BAND)
    whiten = cp.ElementwiseKernel("complex64 x, float32 band", "complex64 y", "y = x * (band / (abs(x) + 1e-30f))")
    return lambda: _chain(cp, cp.fft, data, band, whiten)


def torch(x: np.ndarray) -> Callable[[], Any]:
    import torch as th

    # The compiler fuses only real arithmetic.
    @th.compile
    def whiten(parts: Any, band: Any) -> Any:
        return parts * (band * th.rsqrt(parts[..., 0] ** 2 + parts[..., 1] ** 2 + 1e-30))[..., None]

    @th.compile
    def stack(parts: Any) -> Any:
        re, im = parts.unbind(-1)
        return th.stack([(re * re[:1] + im * im[:1]).mean(1), (im * re[:1] - re * im[:1]).mean(1)], -1)

    def on_complex(function: Any) -> Any:
        return lambda bins, *rest: th.view_as_complex(function(th.view_as_real(bins), *rest))

    data, band = th.from_numpy(x).cuda(), th.from_numpy(_BAND).cuda()
    return lambda: _chain(th, th.fft, data, band, on_complex(whiten), on_complex(stack))


def jax(x: np.ndarray) -> Callable[[], Any]:
    import jax.numpy as jnp
    from jax import jit

    data = jnp.asarray(x)
    compiled = jit(lambda a: _chain(jnp, jnp.fft, a, _BAND))
    return lambda: compiled(data).block_until_ready()
