"""The bridge to DASCore."""

from typing import Any

import dascore
import dascore.units

from ._chain import Chain
from ._containers import Coordinate, Labels
from ._labelling import labels_of
from ._recording import Recording, recording_of


def _text(unit: Any) -> str:
    return dascore.units.get_quantity_str(unit) or ""


def _unit(text: str) -> Any:
    """None for a file's own word that DASCore does not know."""
    try:
        return dascore.get_quantity(text or None)
    except Exception:  # Its parser has no error of its own for all that it refuses.
        return None


def unpack(patch: Any) -> tuple[Any, Labels]:
    coordinates = {
        name: Coordinate(tuple(dims), patch.get_array(name), _text(patch.get_coord(name).units))
        for name, dims in patch.coords.dim_map.items()
    }
    return patch.data, Labels(patch.dims, coordinates, _text(patch.attrs.data_units))


def _patch(recording: Recording, flags: dict[str, Any], attributes: dict[str, Any]) -> Any:
    labels, axes = labels_of(recording), recording._description.axes
    coordinates = labels.coordinates
    names = {dim: dim for dim in labels.dims}
    if "time" in coordinates and "time" not in names and len(coordinates["time"].dims) == 1:
        [dim] = coordinates["time"].dims
        names[dim] = "time"
        coordinates.pop(dim, None)
    for role, unit, name in (("sample", "s", "time"), ("vector", "m", "distance")):
        if names.get(role) == role and axes[role].unit == unit and name not in (*names.values(), *coordinates):
            names[role] = "lag_time" if role == "sample" and recording._description.lagged else name
    coords = {
        names.get(name, name): (
            tuple(names[dim] for dim in each.dims),
            dascore.get_coord(data=each.values, units=_unit(each.unit)),
        )
        for name, each in coordinates.items()
        if each.values.dtype.kind not in "OSU"  # DASCore takes the least and greatest of every coordinate.
    }
    for name, size in zip(names.values(), recording.shape, strict=True):
        coords.setdefault(name, ((name,), dascore.get_coord(start=0, stop=size, step=1)))
    attributes = attributes | {"data_units": _unit(labels.unit)}
    return dascore.Patch(recording._part(..., flags), coords, tuple(names.values()), attributes)


def apply(chain: Chain, patch: Any, keys: dict[str, Any], flags: dict[str, Any]) -> Any:
    recording = recording_of(patch, chain, keys)
    untrue = {"coords", "dims"} | (set() if recording._description.same_quantity else {"data_type"})
    attributes = patch.attrs.model_dump(exclude_unset=True, exclude=untrue)
    attributes["history"] = (*patch.attrs.history, *(f"framepipe.{line}" for line in chain.lines()))
    return _patch(recording, flags, attributes)


def convert(recording: Recording, flags: dict[str, Any]) -> Any:
    return _patch(recording, flags, {})
