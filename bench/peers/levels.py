"""Peers for the level stages and the filters, on arrays whose lines run along `axis`."""

from collections.abc import Callable
from typing import Any

import numpy as np

Run = Callable[[], Any]
Peer = Callable[[np.ndarray], Run]
Formula = Callable[[Any, Any], Any]
RATE = 1000


def _with_numpy(formula: Formula) -> Peer:
    return lambda x: lambda: formula(np, x)


def _with_cupy(formula: Formula) -> Peer:
    def prepare(x: np.ndarray) -> Run:
        import cupy as cp

        data = cp.asarray(x)
        return lambda: formula(cp, data)

    return prepare


def _with_torch(formula: Formula, compiled: bool = True) -> Peer:
    def prepare(x: np.ndarray) -> Run:
        import torch

        torch.compiler.reset()
        torch.backends.cudnn.allow_tf32 = False
        data = torch.from_numpy(x).cuda()
        function = (
            torch.compile(lambda a: formula(torch, a), dynamic=False) if compiled else lambda a: formula(torch, a)
        )
        return lambda: function(data)

    return prepare


def _with_jax(formula: Formula) -> Peer:
    def prepare(x: np.ndarray) -> Run:
        import jax

        data, function = jax.numpy.asarray(x), jax.jit(lambda a: formula(jax.numpy, a))
        return lambda: function(data).block_until_ready()

    return prepare


def _everywhere(formula: Formula) -> dict[str, Peer]:
    makers = {"scipy": _with_numpy, "cupy": _with_cupy, "torch": _with_torch, "jax": _with_jax}
    return {name: make(formula) for name, make in makers.items()}  # type: ignore[operator]


def _signal(xp: Any) -> Any:
    if xp is np:
        import scipy.signal

        return scipy.signal
    import cupyx.scipy.signal

    return cupyx.scipy.signal


def _constant(xp: Any, values: np.ndarray, like: Any) -> Any:
    return xp.asarray(values, device=like.device) if xp.__name__ == "torch" else xp.asarray(values)


def _tukey(length: int) -> np.ndarray:
    return _signal(np).windows.tukey(length, 0.1).astype(np.float32)


def _sections() -> np.ndarray:
    return _signal(np).butter(4, [1, 40], "bandpass", fs=RATE, output="sos")


def demean(axis: int) -> dict[str, Peer]:
    return _everywhere(lambda _, x: x - x.mean(axis, keepdims=True))


def pointwise_chain(length: int) -> dict[str, Peer]:
    window = 2 * _tukey(length)
    return _everywhere(lambda xp, x: abs((x - x.mean(1, keepdims=True)) * _constant(xp, window, x)).clip(None, 3))


def _bandpass(xp: Any, x: Any, axis: int) -> Any:
    """With float64 sections: in float32 these libraries are several percent off."""
    return _signal(xp).sosfiltfilt(xp.asarray(_sections()), x, axis=axis)


def _circular_bandpass(axis: int) -> Peer:
    """What PyTorch users write, having no IIR filter. It wraps around the ends of the line, hence its error."""

    def prepare(x: np.ndarray) -> Run:
        import torch

        length = x.shape[axis]
        response = _signal(np).sosfreqz(_sections(), np.fft.rfftfreq(length, 1 / RATE), fs=RATE)[1]
        gains = torch.from_numpy(np.expand_dims(abs(response) ** 2, 1 - axis).astype(np.float32)).cuda()
        data = torch.from_numpy(x).cuda()
        return lambda: torch.fft.irfft(torch.fft.rfft(data, dim=axis).mul_(gains), length, dim=axis)

    return prepare


def bandpass(axis: int) -> dict[str, Peer]:
    def formula(xp: Any, x: Any) -> Any:
        return _bandpass(xp, x, axis)

    return {"scipy": _with_numpy(formula), "cupy": _with_cupy(formula), "torch": _circular_bandpass(axis)}


def _decimate(xp: Any, x: Any, axis: int) -> Any:
    if xp is np:
        return _signal(np).resample_poly(x, 1, 10, axis=axis, padtype="edge")
    return _signal(xp).resample_poly(x, 1, 10, axis=axis)  # CuPy pads only with zeros.


def _strided_convolution(x: np.ndarray) -> Run:
    import torch

    torch.backends.cudnn.allow_tf32 = False
    taps = torch.from_numpy(_signal(np).firwin(201, 0.1, window=("kaiser", 5.0)).astype(np.float32)).cuda()
    data = torch.from_numpy(x).cuda()
    return lambda: torch.nn.functional.conv1d(data[:, None], taps[None, None], stride=10, padding=100)[:, 0]


def decimate(axis: int) -> dict[str, Peer]:
    def formula(xp: Any, x: Any) -> Any:
        return _decimate(xp, x, axis)

    peers = {"scipy": _with_numpy(formula), "cupy": _with_cupy(formula)}
    return peers | {"torch": _strided_convolution} if axis == 1 else peers


def _subtract_median(xp: Any, x: Any, axis: int) -> Any:
    return x - xp.median(x, axis, keepdims=True)


def median(axis: int) -> dict[str, Peer]:
    """PyTorch takes the lower of the two middle values, hence its error."""
    peers = _everywhere(lambda xp, x: _subtract_median(xp, x, axis))
    return peers | {"torch": _with_torch(lambda _, x: x - x.median(axis, keepdim=True).values, compiled=False)}


def fibre_job(xp: Any, x: Any, axis: int) -> Any:
    """Band-pass, decimation and the median across, of lines that have lost their mean or trend."""
    return _subtract_median(xp, _decimate(xp, _bandpass(xp, x, axis), axis), 1 - axis)


def fibre_chain(axis: int) -> dict[str, Peer]:
    def formula(xp: Any, x: Any) -> Any:
        length = x.shape[axis]
        ramp = xp.expand_dims(xp.linspace(-1, 1, length, dtype=x.dtype), 1 - axis)
        x = x - x.mean(axis, keepdims=True) - ramp * ((x * ramp).sum(axis, keepdims=True) / (ramp * ramp).sum())
        return fibre_job(xp, x * xp.expand_dims(xp.asarray(_tukey(length)), 1 - axis), axis)

    return {"scipy": _with_numpy(formula), "cupy": _with_cupy(formula)}
