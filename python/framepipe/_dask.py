"""The bridge to Dask."""

import uuid
from typing import Any

import dask.array
import numpy as np
from numpy.typing import NDArray

from ._arrays import DTYPES
from ._errors import ConfigError
from ._options import core_flags
from ._recording import Recording


class _Blocks:
    def __init__(self, recording: Recording, flags: dict[str, Any]) -> None:
        self.recording, self.flags = recording, flags
        self.shape, self.ndim = recording.shape, recording.ndim
        self.dtype = DTYPES[recording._planned_for(flags).description.code]

    def __getitem__(self, key: Any) -> NDArray[Any]:
        return self.recording._part(key, self.flags)


def convert(recording: Recording, chunks: Any, flags: dict[str, Any]) -> Any:
    core_flags(flags)  # A wrong flag shows now, and not on a worker.
    blocks = _Blocks(recording, flags)
    axes = recording._description.axes
    # Each block of a line that a stage needs whole would compute all of the line.
    cuts = [-1 if axes[role].needed_whole else "auto" for role in recording.axes]
    if isinstance(chunks, str) and chunks == "auto" and "auto" in cuts:
        chunks = tuple(cuts)
    meta = np.empty((0,) * blocks.ndim, blocks.dtype)
    try:
        return dask.array.from_array(blocks, chunks, name=f"framepipe-{uuid.uuid4().hex}", fancy=False, meta=meta)
    except (ValueError, TypeError, ZeroDivisionError) as error:
        raise ConfigError(f"chunks={chunks!r} does not fit the shape {blocks.shape} ({error})") from error
