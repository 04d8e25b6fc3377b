"""What the core knows of a result without computing it."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import _core

ROLES = ("frame", "vector", "sample")


class Axis(NamedTuple):
    size: int
    start: float
    step: float | None
    unit: str
    listed: list[float]
    breaks: list[tuple[int, float]]
    regridded: bool
    swapped: bool
    relabelled: bool
    needed_whole: bool

    @property
    def spaced(self) -> bool:
        return self.step is not None or bool(self.listed) or (self.size == 1 and bool(self.unit))

    @property
    def even(self) -> bool:
        return self.step is not None and not self.listed and not self.breaks

    def coordinates(self, points: NDArray[Any] | None = None) -> NDArray[np.float64]:
        """Of those points, or of all."""
        points = np.arange(self.size) if points is None else points
        if self.listed:
            return np.array(self.listed)[points]
        firsts, starts = map(np.array, zip((0, self.start), *self.breaks, strict=True))
        stretch = np.searchsorted(firsts, points, "right") - 1 if self.breaks else 0
        return starts[stretch] + (points - firsts[stretch]) * (1.0 if self.step is None else self.step)


class Description(NamedTuple):
    shape: tuple[int, ...]
    roles: tuple[str, ...]
    code: int
    axes: dict[str, Axis]
    unit: str
    start_time: int | None
    same_quantity: bool
    lagged: bool
    split: bool
    vector_names: list[str]


class Planned:
    """A chain on one source."""

    __slots__ = ("core", "description")

    def __init__(self, core: _core.Recording) -> None:
        found = core.describe()
        self.core = core
        self.description = Description(**{**found, "axes": {role: Axis(**found["axes"][role]) for role in ROLES}})


def as_times(epoch: int, seconds: NDArray[np.float64]) -> NDArray[np.datetime64]:
    return np.datetime64(epoch, "ns") + np.rint(seconds * 1e9).astype("m8[ns]")
