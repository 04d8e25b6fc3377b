"""The bridge to xarray, and its backend: `xarray.open_dataarray(path, engine="framepipe")`."""

from typing import Any

import numpy as np
import xarray as xr
from xarray.core import indexing

from ._chain import Chain
from ._containers import Coordinate, Labels
from ._labelling import MARKS_OF_STORAGE, kept_attributes, labels_of
from ._recording import Recording, open, recording_of


def unpack(x: xr.DataArray) -> tuple[Any, Labels]:
    coordinates = {}
    for name, each in x.coords.items():
        attributes = {key: value for key, value in each.attrs.items() if key != "units"}
        zoned = getattr(each.dtype, "tz", None) is not None
        values = each.to_index().tz_convert(None).values if zoned else each.values
        coordinates[name] = Coordinate(each.dims, values, str(each.attrs.get("units", "")), attributes)
    variable = _masked(x.variable)
    # `x.data` would load a variable that is still in its file.
    held = variable._data
    array = held if hasattr(held, "__dlpack__") else variable
    labels = Labels(x.dims, coordinates, str(x.attrs.get("units", "")))
    if "scale_factor" in x.attrs or "add_offset" in x.attrs:
        labels.scale = np.ravel(x.attrs.get("scale_factor", 1)).astype(float).tolist()
        labels.offset = np.ravel(x.attrs.get("add_offset", 0)).astype(float).tolist()
    return array, labels


def _masked(variable: xr.Variable) -> xr.Variable:
    """Under `mask_and_scale=False`, the attributes still say which stored numbers are missing. It stays lazy."""
    marks = {key: variable.attrs[key] for key in MARKS_OF_STORAGE if key in variable.attrs}
    if all(isinstance(mark, float | np.floating) and np.isnan(mark) for mark in marks.values()):
        return variable
    stored = variable.copy(deep=False)
    stored.attrs, stored.encoding = marks, {}
    return xr.decode_cf(xr.Dataset({"stored values": stored}))["stored values"].variable


def _labelled(values: Any, recording: Recording, name: Any = None, attributes: Any = None) -> xr.DataArray:
    labels = labels_of(recording)
    coordinates = {
        key: (each.dims, each.values, each.attributes | ({"units": each.unit} if each.unit else {}))
        for key, each in labels.coordinates.items()
    }
    variable = xr.Variable(labels.dims, values, kept_attributes(attributes, recording._description))
    return xr.DataArray(variable, coordinates, name=name, attrs=variable.attrs)


def apply(chain: Chain, x: xr.DataArray, keys: dict[str, Any], flags: dict[str, Any]) -> xr.DataArray:
    recording = recording_of(x, chain, keys)
    result = _labelled(recording.compute(**flags), recording, x.name, x.attrs)
    for dim in x.dims:
        levels: Any = list(x.indexes[dim].names) if dim in x.indexes else ()
        if len(levels) > 1 and all(name in result.coords for name in (dim, *levels)):
            result = result.drop_vars([dim]).set_index({dim: levels})
    return result


def convert(recording: Recording, flags: dict[str, Any]) -> xr.DataArray:
    return _labelled(recording._part(..., flags), recording)


class _Lazy(xr.backends.BackendArray):
    def __init__(self, recording: Recording) -> None:
        self.recording, self.shape, self.dtype = recording, recording.shape, recording.dtype

    def __getitem__(self, key: indexing.ExplicitIndexer) -> Any:
        return indexing.explicit_indexing_adapter(key, self.shape, indexing.IndexingSupport.OUTER_1VECTOR, self._read)

    def _read(self, key: tuple[Any, ...]) -> Any:
        return np.asarray(self.recording[key])


class Backend(xr.backends.BackendEntrypoint):
    description = "Any file that framepipe reads. Further keywords are those of framepipe.open."
    open_dataset_parameters = ("filename_or_obj", "drop_variables")

    def open_dataset(self, filename_or_obj: Any, *, drop_variables: Any = None, **input: Any) -> xr.Dataset:
        recording = open(filename_or_obj, **input)
        array = _labelled(indexing.LazilyIndexedArray(_Lazy(recording)), recording, "data")
        return array.to_dataset().drop_vars(drop_variables or (), errors="ignore")
