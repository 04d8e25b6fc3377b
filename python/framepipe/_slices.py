"""Turns a NumPy index into the boxes that the core computes."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._arrays import DTYPES
from ._description import ROLES, Description

Part = list[tuple[int, int]]
"""The first point and the end, along each role."""
Fill = Callable[[NDArray[Any], Part], None]
Points = range | NDArray[np.intp]

# A sparse selection is taken in boxes of at most this many values.
_MOST_VALUES = 1 << 24


def read(key: Any, description: Description, fill: Fill) -> Any:
    keys = _one_per_dimension(key, len(description.shape))
    points = [_points(*each) for each in zip(keys, description.shape, strict=True)]
    result = np.empty([len(each) for each in points], DTYPES[description.code])
    if result.size > 0:
        _gather(result, points, description, fill)
    return result[tuple(0 if _is_integer(each) else slice(None) for each in keys)]


def _is_integer(key: Any) -> bool:
    return isinstance(key, int | np.integer | np.ndarray) and not isinstance(key, bool) and np.ndim(key) == 0


def _one_per_dimension(key: Any, rank: int) -> list[Any]:
    keys = list(key) if isinstance(key, tuple) else [key]
    place = next((i for i, each in enumerate(keys) if each is Ellipsis), len(keys))
    del keys[place : place + 1]
    if len(keys) > rank:
        raise IndexError(f"there are {len(keys)} indices for {rank} dimensions")
    if sum(not isinstance(each, slice) and np.ndim(each) > 0 for each in keys) > 1:
        raise IndexError("only one dimension may have a list of indices; use the stage select for the others")
    return keys[:place] + [slice(None)] * (rank - len(keys)) + keys[place:]


def _points(key: Any, size: int) -> Points:
    if isinstance(key, slice):
        return range(size)[key]
    if _is_integer(key):
        if not -size <= (point := operator.index(key)) < size:
            raise IndexError(f"index {point} is out of range for a dimension of {size}")
        return range(point % size, point % size + 1)
    listed = np.asarray(key)
    if listed.dtype == bool and listed.shape == (size,):
        return np.flatnonzero(listed)
    if listed.ndim != 1 or (listed.size > 0 and listed.dtype.kind not in "iu"):
        raise IndexError(f"{key!r} is no index; give an integer, a slice, or a list of integers")
    if ((listed < -size) | (listed >= size)).any():
        raise IndexError(f"an index is out of range for a dimension of {size}")
    return listed.astype(np.intp) % size


def _spans(points: list[Points], description: Description) -> list[range]:
    """The smallest box around the points in which the frames are one run."""
    spans, run_begun = [], False
    for own, role, size in zip(points, description.roles, description.shape, strict=True):
        ends = np.array([own[0], own[-1]]) if isinstance(own, range) else own
        spans.append(range(size) if role == "frame" and run_begun else range(ends.min(), ends.max() + 1))
        run_begun = run_begun or (role == "frame" and len(spans[-1]) > 1)
    return spans


def _gather(result: NDArray[Any], points: list[Points], description: Description, fill: Fill) -> None:
    spans = _spans(points, description)
    if all(isinstance(own, range) and own == span for own, span in zip(points, spans, strict=True)):
        return _fill_box(result, spans, description, fill)
    sparse = [d for d, own in enumerate(points) if len(own) > 1]
    if sparse and math.prod(map(len, spans)) > _MOST_VALUES:
        d = max(sparse, key=lambda d: len(spans[d]))
        for half in (slice(len(points[d]) // 2), slice(len(points[d]) // 2, None)):
            halved = [*points[:d], points[d][half], *points[d + 1 :]]
            _gather(result[(slice(None),) * d + (half,)], halved, description, fill)
        return
    box = np.empty([len(span) for span in spans], result.dtype)
    _fill_box(box, spans, description, fill)
    for d, (own, span) in enumerate(zip(points, spans, strict=True)):
        if not (isinstance(own, range) and own == span):
            box = box.take(np.asarray(own) - span.start, d)
    result[...] = box


def _fill_box(out: NDArray[Any], spans: list[range], description: Description, fill: Fill) -> None:
    part = dict.fromkeys(ROLES, (0, 1))
    for span, role, size in zip(spans, description.roles, description.shape, strict=True):
        first, end = part[role]
        part[role] = (first * size + span.start, (end - 1) * size + span.stop)
    frames = [d for d, role in enumerate(description.roles) if role == "frame"]
    count = part["frame"][1] - part["frame"][0]
    if len(frames) < 2 or count == description.axes["frame"].size:
        return fill(out, list(part.values()))
    # Frames that are sliced have one dimension, in the place of the first.
    together = np.moveaxis(out, frames, range(frames[0], frames[0] + len(frames)))
    merged = np.empty((*together.shape[: frames[0]], count, *together.shape[frames[0] + len(frames) :]), out.dtype)
    fill(merged, list(part.values()))
    together[...] = merged.reshape(together.shape)
