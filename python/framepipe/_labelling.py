"""Names the dimensions of a result and gives their coordinates, keeping the source's wherever they are still true."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ._containers import Coordinate, Labels, epoch_of
from ._description import ROLES, Axis, Description, as_times
from ._errors import Error
from ._sources import InMemory

if TYPE_CHECKING:
    from ._recording import Recording

_SAME_POINT = 1e-6
MARKS_OF_STORAGE = ("_FillValue", "missing_value", "_Unsigned")
_RANGES = ("valid_range", "valid_min", "valid_max", "actual_range")
_SPACINGS = {"fs", "dt", "dx", "sampling_rate", "sampling_frequency"} | {
    f"{axis}_{what}" for axis in (*ROLES, "time", "distance") for what in ("rate", "step", "start", "min", "max")
}


@dataclass
class Descent:
    """How an axis of the result comes from the source's."""

    same_meaning: bool = False
    points: NDArray[np.intp] | slice | None = None
    """The source's point at each of the result's, if there always is one."""
    regridded: bool = False


def before_stages(recording: Recording) -> Description:
    return recording._source.plan(recording._chain.without_stages()).description


def descent(recording: Recording, role: str, source: Description) -> Descent:
    result = recording._description
    before, after = source.axes[role], result.axes[role]
    if after.swapped or (role == "sample" and result.lagged) or (role != "vector" and result.split):
        return Descent()
    if not before.unit and isinstance(recording._source, InMemory):
        # Without a unit, nothing shows what became of the axis. So it is planned once more, with one.
        # Options such as "40 Hz" fit only one of the two.
        marked = _marked(recording, role, before.coordinates(), "m")
        marked = marked or _marked(recording, role, before.coordinates(), "s")
        if marked is None:
            return Descent()
        before, after = marked
    if before.unit != after.unit:
        return Descent()
    if after.relabelled:
        return Descent(same_meaning=True)
    points = _points(before, after)
    if points is None and before.listed and not after.regridded:
        # Channels may share a place, as on a probe, and are then told apart by their numbers.
        numbered = _marked(recording, role, np.arange(before.size), before.unit)
        points = _points(*numbered) if numbered else None
        places, kept = before.coordinates(), after.coordinates()
        if points is None or not _alike(places[points], kept):  # They may have been chosen by their places.
            between = np.flatnonzero((places >= kept.min()) & (places <= kept.max()))
            points = between if _alike(places[between], kept) else None
    return Descent(True, points, after.regridded)


def _alike(a: NDArray[Any], b: NDArray[Any]) -> bool:
    return a.shape == b.shape and np.allclose(a, b, rtol=1e-9, atol=1e-12)


def _marked(recording: Recording, role: str, places: NDArray[Any], unit: str) -> tuple[Axis, Axis] | None:
    """An array's axis before and after the stages, if it had that coordinate."""
    source, chain = recording._source, recording._chain
    if not isinstance(source, InMemory):
        return None
    mark = {role: Coordinate((), places, unit)}
    try:
        before, after = (source.plan(each, **mark).description.axes[role] for each in (chain.without_stages(), chain))
    except Error:
        return None
    return before, after


def _points(before: Axis, after: Axis) -> NDArray[np.intp] | slice | None:
    if before._replace(needed_whole=after.needed_whole, regridded=after.regridded) == after:
        return slice(None)
    old, new = before.coordinates(), after.coordinates()
    order = np.argsort(old)
    steps = np.diff(old[order])
    if not after.spaced or steps.size == 0 or not steps.min() > 0:
        return None
    tolerance = _SAME_POINT * steps.min()
    points = order[np.minimum(np.searchsorted(old[order], new - tolerance), old.size - 1)]
    return points if (abs(old[points] - new) <= tolerance).all() else None


def labels_of(recording: Recording) -> Labels:
    result, source = recording._description, recording._source
    names: dict[str, list[Any]] = {}
    for role in dict.fromkeys(result.roles):
        count = result.roles.count(role)
        names[role] = [role] if count == 1 else [f"{role}_{i}" for i in range(count)]
    coordinates: dict[Any, Coordinate] = {}
    clock = "time"
    if isinstance(source, InMemory) and source.labels is not None:
        coordinates = _inherited(recording, source, source.labels, names)
        clock = source.clock.name if source.clock else clock
    dated = any(each.dims and each.values.dtype.kind == "M" for each in coordinates.values())
    times = None if dated or clock in coordinates else _times(result, names)
    if times and (times.dims == (clock,) or clock not in sum(names.values(), [])):
        coordinates[clock] = times
    for role, (dim, *others) in names.items():
        if (axis := result.axes[role]).spaced and not others and dim not in coordinates:
            coordinates[dim] = Coordinate((dim,), axis.coordinates(), axis.unit)
    return Labels(tuple(names[role].pop(0) for role in result.roles), coordinates, result.unit)


def _times(result: Description, names: dict[str, list[Any]]) -> Coordinate | None:
    """A value's instant is the start time, plus its frame's coordinate, plus its sample's."""
    frames, samples = result.axes["frame"], result.axes["sample"]
    timed = samples.unit == "s" and samples.spaced and not result.lagged
    if result.start_time is None:
        return None
    if frames.unit == "s" and frames.spaced and frames.size > 1 and len(names["frame"]) == 1:
        seconds = frames.coordinates() + (samples.start if timed else 0)
        return Coordinate(tuple(names["frame"]), as_times(result.start_time, seconds))
    if timed and "sample" in names:
        seconds = samples.coordinates() + (frames.start if frames.unit == "s" else 0)
        return Coordinate(tuple(names["sample"]), as_times(result.start_time, seconds))
    return None


def _inherited(
    recording: Recording, source: InMemory, labels: Labels, names: dict[str, list[Any]]
) -> dict[Any, Coordinate]:
    """The coordinates that the result takes over. Puts the source's names in `names` where they still fit."""
    result, before = recording._description, before_stages(recording)
    keys = recording._chain.core.input_keys()
    descents: dict[Any, Descent] = {}
    moved: dict[Any, Coordinate | None] = {}
    if source.clock and any(key.startswith(("sample_", "frame_", "start_time")) for key in keys):
        moved[source.clock.name] = None
    for role in names:
        dims, found = source.dims_of(role), descent(recording, role, before)
        if role == "sample" and ("trim" in keys or "gaps" in keys):
            found.points = None
        whole = isinstance(found.points, slice)
        if not found.same_meaning or len(dims) != len(names[role]) or (len(dims) > 1 and not whole):
            continue
        names[role] = dims
        descents |= dict.fromkeys(dims, found)
        own, axis = source.coordinate_of(role), result.axes[role]
        overridden = any(key.startswith(f"{role}_") or (key, role) == ("start_time", "sample") for key in keys)
        if own is not None and (overridden or found.points is None):
            [name] = (name for name, each in labels.coordinates.items() if each is own)
            epoch = result.start_time if role == "sample" else None
            moved[name] = _recomputed(own, axis, epoch) if axis.spaced else None

    kept = {name: moved[name] if name in moved else _taken(each, descents) for name, each in labels.coordinates.items()}
    return {name: each for name, each in kept.items() if each is not None}


def _recomputed(own: Coordinate, axis: Axis, epoch: int | None) -> Coordinate:
    """In the kind of number that the source has."""
    own = replace(own, attributes={key: value for key, value in own.attributes.items() if key not in _RANGES})
    if own.values.dtype.kind == "M" and axis.unit == "s":
        return replace(own, values=as_times(epoch_of(own.values) if epoch is None else epoch, axis.coordinates()))
    if own.values.dtype.kind == "m" and axis.unit == "s":
        return replace(own, values=as_times(0, axis.coordinates()) - np.datetime64(0, "ns"))
    return replace(own, values=axis.coordinates(), unit=axis.unit)


def _taken(coordinate: Coordinate, descents: dict[Any, Descent]) -> Coordinate | None:
    values = coordinate.values
    for d, dim in enumerate(coordinate.dims):
        found = descents.get(dim, Descent())
        # A mean of several channels lies at the middle one's place, but has not its name.
        if found.points is None or (found.regridded and values.dtype.kind not in "iufmM"):
            return None
        values = values[(slice(None),) * d + (found.points,)]
    return replace(coordinate, values=values)


def kept_attributes(attributes: Any, result: Description) -> dict[Any, Any]:
    """Without those that the stages may have made untrue."""
    untrue = {"units", "scale_factor", "add_offset", *_RANGES, *MARKS_OF_STORAGE, *_SPACINGS}
    untrue |= set() if result.same_quantity else {"long_name", "standard_name"}
    kept = {key: value for key, value in (attributes or {}).items() if key not in untrue}
    return kept | ({"units": result.unit} if result.unit else {})
