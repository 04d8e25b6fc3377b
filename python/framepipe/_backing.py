"""Finds the memory or the file behind an array, which a result must not replace."""

import os
from collections.abc import Iterator
from typing import Any

import numpy as np

_DEEPEST = 16


def _layers(x: Any) -> Iterator[Any]:
    for _ in range(_DEEPEST):
        if x is None:
            return
        yield x
        # Where a NumPy view, or a recording, an xarray variable and its lazy wrappers, keep what they wrap.
        names = ["base"] if isinstance(x, np.ndarray) else ["_data", "array"]
        x = next((getattr(x, name) for name in names if hasattr(x, name)), None)


def _own_file(x: Any) -> Any:
    if isinstance(x, np.memmap):
        return x.filename
    library = type(x).__module__.partition(".")[0]
    if library == "h5py":
        return x.file.filename if x.id.valid else None
    if library == "netCDF4":
        return x.group().filepath()
    return getattr(x, "encoding", {}).get("source") if library == "xarray" else None


def file_behind(x: Any) -> str:
    """Empty if none is known."""
    paths = (_own_file(layer) for layer in _layers(x))
    return next((os.fspath(path) for path in paths if isinstance(path, str | os.PathLike) and os.path.isfile(path)), "")


def share_a_file(x: Any, out: Any) -> bool:
    written = file_behind(out)
    read = written and file_behind(x)
    return bool(read) and os.path.samefile(read, written)


def share_memory(x: Any, out: Any) -> bool:
    """`out` is on the host."""
    held = next((layer for layer in _layers(x) if isinstance(layer, np.ndarray)), None)
    return held is not None and np.may_share_memory(held, out)
