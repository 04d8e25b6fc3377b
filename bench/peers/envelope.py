"""B-mode from RF lines: mean removal, envelope and decibels below the peak."""

from collections.abc import Callable
from typing import Any

import numpy as np

from peers import levels

RANGE = 60
SHAPE = (65536, 4096)
DTYPE = "float32"
ARGUMENTS = ["demean", "envelope", "db", f"range={RANGE}"]


def _rotation(samples: int) -> np.ndarray:
    """The Hilbert transform's gains. Two real transforms cost half as much as `scipy.signal.hilbert`'s complex ones."""
    gains = np.full(samples // 2 + 1, -1j, np.complex64)
    gains[0] = 0
    gains[-1] *= samples % 2
    return gains


def _hilbert(fft: Any, x: Any, rotation: Any) -> Any:
    return fft.irfft(fft.rfft(x) * rotation, x.shape[-1])


def plain() -> dict[str, levels.Peer]:
    """The envelope alone."""

    def in_scipy(_: Any, x: Any) -> Any:
        from scipy import fft

        return np.hypot(x, _hilbert(fft, x, _rotation(x.shape[-1])))

    def in_torch(length: int) -> Callable[[Any], Any]:
        import torch as th

        rotation = levels.on_gpu(_rotation(length))
        return lambda x: th.hypot(x, _hilbert(th.fft, x, rotation))

    return {"scipy": levels.with_numpy(in_scipy), "torch": levels.on_rows(in_torch, 1)}


def _chain(xp: Any, fft: Any, x: Any, rotation: Any) -> Any:
    x = x - x.mean(-1, keepdims=True)
    hilbert = _hilbert(fft, x, rotation)
    power = x * x + hilbert * hilbert
    return xp.clip(10 * xp.log10(power / power.max()), -RANGE, None)


def scipy(x: np.ndarray) -> Callable[[], Any]:
    from scipy import fft

    rotation = _rotation(x.shape[-1])
    return lambda: _chain(np, fft, x, rotation)


def cupy(x: np.ndarray) -> Callable[[], Any]:
    import cupy as cp

    data, rotation = cp.asarray(x), cp.asarray(_rotation(x.shape[-1]))
    power_of = cp.ElementwiseKernel("float32 a, float32 b", "float32 power", "power = a * a + b * b", "power_of")
    decibels = cp.ElementwiseKernel(
        "float32 power, float32 peak",
        "float32 level",
        f"level = fmaxf(10.0f * log10f(power / peak), -{RANGE:.1f}f)",
        "decibels",
    )

    def run() -> Any:
        centred = data - data.mean(-1, keepdims=True)
        power = power_of(centred, _hilbert(cp.fft, centred, rotation))
        return decibels(power, power.max())

    return run


def torch(x: np.ndarray) -> Callable[[], Any]:
    import torch as th

    data, rotation = th.from_numpy(x).cuda(), th.from_numpy(_rotation(x.shape[-1])).cuda()
    compiled = th.compile(lambda a: _chain(th, th.fft, a, rotation))
    return lambda: compiled(data)


def jax(x: np.ndarray) -> Callable[[], Any]:
    import jax.numpy as jnp
    from jax import jit

    data, rotation = jnp.asarray(x), _rotation(x.shape[-1])
    compiled = jit(lambda a: _chain(jnp, jnp.fft, a, rotation))
    return lambda: compiled(data).block_until_ready()
