"""The bridge to Xdas."""

from typing import Any

import numpy as np
import xdas

from ._chain import Chain
from ._containers import Coordinate, Labels
from ._labelling import kept_attributes, labels_of
from ._recording import recording_of

# Xdas keeps no units on coordinates, and has these by convention.
_UNITS = {"time": "s", "distance": "m"}


def unpack(x: Any) -> tuple[Any, Labels]:
    coordinates = {
        name: Coordinate(() if each.dim is None else (each.dim,), np.asarray(each.values), _UNITS.get(name, ""))
        for name, each in x.coords.items()
    }
    return x.data, Labels(tuple(x.dims), coordinates, str((x.attrs or {}).get("units", "")))


def _interpolated(values: Any) -> Any:
    """Xdas's own functions want tie points, which are the ends of each run of even steps."""
    if values.size < 2 or values.dtype.kind not in "fM" or not (values[1:] > values[:-1]).all():
        return values
    steps = np.diff(values).astype(float)
    rounding = 1 if values.dtype.kind == "M" else 4 * np.spacing(abs(values).max())
    ties = np.r_[0, 1 + np.flatnonzero(abs(np.diff(steps)) > rounding), values.size - 1]
    return {"tie_indices": ties, "tie_values": values[ties]} if 2 * ties.size <= values.size + 2 else values


def apply(chain: Chain, x: Any, keys: dict[str, Any], flags: dict[str, Any]) -> Any:
    recording = recording_of(x, chain, keys)
    labels = labels_of(recording)
    coords = {
        name: (each.dims[0], _interpolated(each.values) if name in labels.dims else each.values)
        if each.dims
        else each.values
        for name, each in labels.coordinates.items()
    }
    attributes = kept_attributes(x.attrs, recording._description)
    return xdas.DataArray(recording.compute(**flags), coords, labels.dims, x.name, attributes or None)
