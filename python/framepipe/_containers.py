"""The arrays with labels that other libraries have, in one form. Each has a bridge, which is imported on first use."""

import functools
import importlib
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ._arrays import derives_from
from ._description import ROLES
from ._errors import ConfigError

_BRIDGES = {
    "_xarray": ("xarray", "DataArray"),
    "_dascore": ("dascore", "Patch"),
    "_xdas": ("xdas", "DataArray"),
    "_spikeinterface": ("spikeinterface.core", "BaseRecording"),
}
_SAME_SECONDS = 1e-6
_MOST_SECONDS = 2**32


@dataclass
class Coordinate:
    dims: tuple[Any, ...]
    values: NDArray[Any]
    unit: str = ""
    attributes: dict[Any, Any] = field(default_factory=dict)


@dataclass
class Labels:
    dims: tuple[Any, ...]
    coordinates: dict[Any, Coordinate]
    unit: str = ""
    scale: list[float] = field(default_factory=list)
    offset: list[float] = field(default_factory=list)
    keys: dict[str, Any] = field(default_factory=dict)
    """Defaults for the config's `input` section."""

    def own(self, dim: Any) -> Coordinate | None:
        """The coordinate that places the points of a dimension: its namesake, else a list of times along it."""
        along = {name: each for name, each in self.coordinates.items() if each.dims == (dim,)}
        if dim in along and along[dim].values.dtype.kind in "iufmM":
            return along[dim]
        return next((each for each in along.values() if each.values.dtype.kind == "M"), None)

    def roles(self) -> list[str]:
        roles = {dim: dim for dim in self.dims if dim in ROLES}
        timed = [dim for dim in self.dims if (own := self.own(dim)) is not None and own.values.dtype.kind == "M"]
        for dim in (*(dim for dim in self.dims if dim == "time"), *timed):
            if dim not in roles and "sample" not in roles.values():
                roles[dim] = "sample"
        left = [role for role in ROLES if role not in roles.values()]
        for dim in reversed(self.dims):
            if dim not in roles:
                roles[dim] = left.pop() if left else "frame"
        return [roles[dim] for dim in self.dims]


@functools.lru_cache
def bridge_for(kind: type) -> Any:
    """None unless that is a class of containers.

    A bridge has `unpack(x)`, which gives the array and its labels, and `apply(chain, x, keys, flags)`.
    """
    for bridge, (module, name) in _BRIDGES.items():
        if derives_from(kind, module, name):
            return importlib.import_module(f"{__package__}.{bridge}")
    return None


def epoch_of(times: NDArray[np.datetime64]) -> int:
    """The first instant, in nanoseconds since 1970."""
    known = times[~np.isnat(times)]
    if known.size == 0:
        return 0
    # NumPy would wrap around without a word.
    first, last = np.array([known.min(), known.max()]).astype("M8[Y]").astype("i8") + 1970
    if first < 1678 or last > 2261 or last - first > 290:
        raise ConfigError(f"dates from {first} to {last} do not fit in nanoseconds; give that coordinate as numbers")
    return int(known[0].astype("M8[ns]").astype("i8"))


class Clock(NamedTuple):
    """A list of dates beside a coordinate in seconds, as `to_xarray` gives them."""

    name: Any
    start_time: str
    """The instant of coordinate 0."""


def clock_of(labels: Labels, frames: Coordinate | None, samples: Coordinate | None) -> Clock | None:
    """None unless the dates and the seconds keep in step."""
    timed = [own for own in (frames, samples) if own and own.unit == "s" and own.values.dtype.kind in "iuf"]
    for own in timed:
        for name, dates in labels.coordinates.items():
            if dates.dims != own.dims or dates.values.dtype.kind != "M" or dates.values.size == 0:
                continue
            first = np.datetime64(epoch_of(dates.values), "ns")
            drift = (dates.values - first) / np.timedelta64(1, "s") - (own.values - own.values[0])
            seconds = sum(float(each.values[0]) for each in timed if each.values.size > 0)
            if (abs(drift) <= _SAME_SECONDS).all() and abs(seconds) < _MOST_SECONDS:
                return Clock(name, f"{first - np.timedelta64(round(seconds * 1e9), 'ns')}Z")
    return None


def for_core(name: Any, coordinate: Coordinate) -> tuple[str, NDArray[np.float64], str, float, int | None]:
    """The core tells a step, gaps and bad stamps from the numbers, as it does in a file."""
    values, unit, epoch = coordinate.values, coordinate.unit, None
    rounding = float(np.finfo(values.dtype).eps) if values.dtype.kind == "f" else 0.0
    if values.dtype.kind == "M":
        epoch = epoch_of(values)
        values = values - np.datetime64(epoch, "ns")
    if values.dtype.kind == "m":
        values, unit = values / np.timedelta64(1, "ns"), "ns"
    return f"the coordinate {name}", np.ascontiguousarray(values, "f8"), unit, rounding, epoch
