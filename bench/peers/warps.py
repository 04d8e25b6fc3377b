"""Peers for groups of frames, and for the stages that move values onto another grid."""

from collections.abc import Callable
from typing import Any

import numpy as np

from peers.levels import Peer, with_cupy, with_numpy, with_torch

GROUP = 16
GROUPS = f"demean along=frame group={GROUP} fft along=frame group={GROUP}"
PIXELS, FAN, GATE = 512, 40, 1e-4
X, Z = (-0.03, 0.03), (0.04, 0.095)
SCAN = [
    *f"axis along=vector start=-{FAN}deg step={2 * FAN / 255}deg axis step={GATE}m scan_convert".split(),
    *(f"{name}={{start: {ends[0]}, stop: {ends[1]}, count: {PIXELS}}}" for name, ends in (("x", X), ("z", Z))),
]
REGRID = "regrid step=0.7ms"
ALIGN = "align fraction=0.8"


def _both(formula: Callable[[Any, Any], Any]) -> dict[str, Peer]:
    return {"scipy": with_numpy(formula), "cupy": with_cupy(formula)}


def groups() -> dict[str, Peer]:
    def formula(xp: Any, x: Any) -> Any:
        bursts = x.reshape(-1, GROUP, *x.shape[1:])
        return xp.fft.fft(bursts - bursts.mean(1)[:, None], None, 1).reshape(x.shape)

    return _both(formula) | {"torch": with_torch(formula, compiled=False)}


def scan() -> dict[str, Peer]:
    x, z = np.meshgrid(np.linspace(*X, PIXELS), np.linspace(*Z, PIXELS), indexing="ij")
    places = np.array([(np.degrees(np.arctan2(x, z)) + FAN) * 255 / (2 * FAN), np.hypot(x, z) / GATE])

    def with_scipy(frames: np.ndarray) -> Callable[[], Any]:
        from scipy import ndimage

        return lambda: np.array([ndimage.map_coordinates(frame, places, order=1) for frame in frames])

    def with_grid_sample(frames: np.ndarray) -> Callable[[], Any]:
        import torch

        scaled = 2 * np.moveaxis(places, 0, -1) / (np.array(frames.shape[1:]) - 1) - 1
        data, grid = (torch.from_numpy(a.astype("f4")[None]).cuda() for a in (frames, scaled[..., ::-1]))
        return lambda: torch.nn.functional.grid_sample(data, grid, align_corners=True)

    return {"scipy": with_scipy, "torch": with_grid_sample}


def regrid() -> dict[str, Peer]:
    def places(xp: Any, x: Any) -> Any:
        return 0.7 * xp.arange(int((x.shape[1] - 1) / 0.7 + 1e-7) + 1)

    def with_interp(xp: Any, x: Any) -> Any:
        old, new = xp.arange(x.shape[1], dtype=float), places(xp, x)
        return xp.array([xp.interp(new, old, line) for line in x])

    def with_indices(xp: Any, x: Any) -> Any:
        low = xp.minimum(places(xp, x).astype(int), x.shape[1] - 2)
        return x[:, low] + (x[:, low + 1] - x[:, low]) * (places(xp, x) - low).astype(x.dtype)

    return {"scipy": with_numpy(with_interp), "cupy": with_cupy(with_indices)}


def align() -> dict[str, Peer]:
    def formula(xp: Any, x: Any) -> Any:
        size = abs(x)
        source = (size >= 0.8 * size.max(1, keepdims=True)).argmax(1)[:, None] + xp.arange(x.shape[1])
        return xp.take_along_axis(x, source % x.shape[1], 1) * (source < x.shape[1])

    return _both(formula)
