"""Peers for the level stages and the filters, on arrays whose lines run along `axis`."""

from collections.abc import Callable
from typing import Any

import numpy as np

Run = Callable[[], Any]
Peer = Callable[[np.ndarray], Run]
Formula = Callable[[Any, Any], Any]
RATE = 1000


def with_numpy(formula: Formula) -> Peer:
    return lambda x: lambda: formula(np, x)


def with_cupy(formula: Formula) -> Peer:
    def prepare(x: np.ndarray) -> Run:
        import cupy as cp

        data = cp.asarray(x)
        return lambda: formula(cp, data)

    return prepare


def with_torch(formula: Formula, compiled: bool = True) -> Peer:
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
    makers = {"scipy": with_numpy, "cupy": with_cupy, "torch": with_torch, "jax": _with_jax}
    return {name: make(formula) for name, make in makers.items()}  # type: ignore[operator]


def signal_of(xp: Any) -> Any:
    if xp is np:
        import scipy.signal

        return scipy.signal
    import cupyx.scipy.signal

    return cupyx.scipy.signal


def _constant(xp: Any, values: np.ndarray, like: Any) -> Any:
    return xp.asarray(values, device=like.device) if xp.__name__ == "torch" else xp.asarray(values)


def _tukey(length: int) -> np.ndarray:
    return signal_of(np).windows.tukey(length, 0.1).astype(np.float32)


def _sections() -> np.ndarray:
    return signal_of(np).butter(4, [1, 40], "bandpass", fs=RATE, output="sos")


def demean(axis: int) -> dict[str, Peer]:
    return _everywhere(lambda _, x: x - x.mean(axis, keepdims=True))


def pointwise_chain(length: int) -> dict[str, Peer]:
    window = 2 * _tukey(length)
    return _everywhere(lambda xp, x: abs((x - x.mean(1, keepdims=True)) * _constant(xp, window, x)).clip(None, 3))


def _bandpass(xp: Any, x: Any, axis: int) -> Any:
    """With float64 sections: in float32 these libraries are several percent off."""
    return signal_of(xp).sosfiltfilt(xp.asarray(_sections()), x, axis=axis)


def zero_phase_gains(sections: np.ndarray, length: int) -> np.ndarray:
    response = signal_of(np).sosfreqz(sections, np.fft.rfftfreq(length, 1 / RATE), fs=RATE)[1]
    return (abs(response) ** 2).astype(np.float32)


def on_gpu(values: np.ndarray) -> Any:
    import torch

    return torch.from_numpy(values).cuda()


def _bandpass_gains(length: int) -> Any:
    return on_gpu(zero_phase_gains(_sections(), length))


def circular_filter(x: Any, gains: Any, axis: int) -> Any:
    """What PyTorch users write, having no IIR filter. It wraps around the ends of the line, hence its error."""
    import torch

    return torch.fft.irfft(torch.fft.rfft(x, dim=axis).mul_(gains.unsqueeze(1 - axis)), x.shape[axis], dim=axis)


def _circular_bandpass(axis: int) -> Peer:
    def prepare(x: np.ndarray) -> Run:
        gains = _bandpass_gains(x.shape[axis])
        return with_torch(lambda _, data: circular_filter(data, gains, axis), compiled=False)(x)

    return prepare


def bandpass(axis: int) -> dict[str, Peer]:
    def formula(xp: Any, x: Any) -> Any:
        return _bandpass(xp, x, axis)

    return {"scipy": with_numpy(formula), "cupy": with_cupy(formula), "torch": _circular_bandpass(axis)}


def _decimate(xp: Any, x: Any, axis: int) -> Any:
    if xp is np:
        return signal_of(np).resample_poly(x, 1, 10, axis=axis, padtype="edge")
    return signal_of(xp).resample_poly(x, 1, 10, axis=axis)  # CuPy pads only with zeros.


def _strided_convolution() -> Callable[[Any], Any]:
    import torch

    torch.backends.cudnn.allow_tf32 = False
    taps = torch.from_numpy(signal_of(np).firwin(201, 0.1, window=("kaiser", 5.0)).astype(np.float32)).cuda()
    return lambda x: torch.nn.functional.conv1d(x[:, None], taps[None, None], stride=10, padding=100)[:, 0]


def on_rows(make: Callable[[int], Callable[[Any], Any]], axis: int) -> Peer:
    """For PyTorch functions that want rows. Transposing first is quicker than working on columns."""

    def prepare(x: np.ndarray) -> Run:
        job = make(x.shape[axis])
        return with_torch(lambda _, data: job(data) if axis == 1 else job(data.T.contiguous()).T, compiled=False)(x)

    return prepare


def decimate(axis: int) -> dict[str, Peer]:
    def formula(xp: Any, x: Any) -> Any:
        return _decimate(xp, x, axis)

    with_torch = on_rows(lambda _: _strided_convolution(), axis)
    return {"scipy": with_numpy(formula), "cupy": with_cupy(formula), "torch": with_torch}


def subtract_median(xp: Any, x: Any, axis: int) -> Any:
    return x - xp.median(x, axis, keepdims=True)


def less_median_in_torch(rows: Any) -> Any:
    return rows - rows.T.contiguous().median(1).values


def median(axis: int) -> dict[str, Peer]:
    """PyTorch takes the lower of the two middle values, hence its error."""
    peers = _everywhere(lambda xp, x: subtract_median(xp, x, axis))
    return peers | {"torch": on_rows(lambda _: lambda x: x - x.median(1, keepdim=True).values, axis)}


def filtered_and_decimated(xp: Any, x: Any, axis: int) -> Any:
    return _decimate(xp, _bandpass(xp, x, axis), axis)


def fibre_job(xp: Any, x: Any, axis: int) -> Any:
    """Band-pass, decimation and the median across, of lines that have lost their mean or trend."""
    return subtract_median(xp, filtered_and_decimated(xp, x, axis), 1 - axis)


def fibre_job_in_torch(length: int) -> Callable[[Any], Any]:
    """The same on rows, by PyTorch's fastest means: a circular filter, a strided convolution, medians of rows."""
    gains = _bandpass_gains(length)
    decimated = _strided_convolution()

    def job(x: Any) -> Any:
        return less_median_in_torch(decimated(circular_filter(x, gains, 1)))

    return job


def detrended_and_tapered(xp: Any, x: Any, axis: int) -> Any:
    length = x.shape[axis]
    ramp = xp.expand_dims(xp.linspace(-1, 1, length, dtype=x.dtype), 1 - axis)
    x = x - x.mean(axis, keepdims=True) - ramp * ((x * ramp).sum(axis, keepdims=True) / (ramp * ramp).sum())
    return x * xp.expand_dims(xp.asarray(_tukey(length)), 1 - axis)


def detrend_and_taper_in_torch(length: int) -> Callable[[Any], Any]:
    import torch

    ramp = torch.linspace(-1, 1, length, device="cuda")
    slope, window = ramp / ramp.square().sum(), on_gpu(_tukey(length))
    torch.compiler.reset()

    @torch.compile(dynamic=False)
    def levelled(x: Any) -> Any:
        return (x - x.mean(1, keepdim=True) - ramp * (x * slope).sum(1, keepdim=True)) * window

    return levelled


def fibre_chain(axis: int) -> dict[str, Peer]:
    def formula(xp: Any, x: Any) -> Any:
        return fibre_job(xp, detrended_and_tapered(xp, x, axis), axis)

    def in_torch(length: int) -> Callable[[Any], Any]:
        levelled, job = detrend_and_taper_in_torch(length), fibre_job_in_torch(length)
        return lambda x: job(levelled(x))

    return {"scipy": with_numpy(formula), "cupy": with_cupy(formula), "torch": on_rows(in_torch, axis)}


def fibre_chain_of_counts() -> dict[str, Peer]:
    """For time-major integers."""

    def formula(xp: Any, x: Any) -> Any:
        return fibre_job(xp, x - x.mean(0, dtype=np.result_type(x.dtype, np.float32)), 0)

    def in_torch(length: int) -> Callable[[Any], Any]:
        job = fibre_job_in_torch(length)
        return lambda x: job(x.float())  # A circular band-pass takes out the mean by itself.

    return {"scipy": with_numpy(formula), "torch": on_rows(in_torch, 0)}
