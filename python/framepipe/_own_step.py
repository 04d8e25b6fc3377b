"""A user's function as a stage."""

from collections.abc import Callable
from typing import Any

import numpy as np

from . import _core
from ._arrays import DTYPES, DeviceArray, Sliced, values_of
from ._errors import ConfigError, Error


class OwnStep:
    """What the core calls with each block."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        if not callable(function):
            raise ConfigError(f"map takes a function of one block, not {type(function).__name__}")
        self.function = function

    def __call__(self, block: _core.Array) -> _core.Array:
        made = self.function(block.numpy() if block.gpu is None else DeviceArray(block))
        try:
            values = values_of(made)
        except ConfigError:
            raise Error(f"map: the function gave {type(made).__name__}; make it return an array of numbers") from None
        if values.shape != block.shape:
            raise Error(f"map: the function gave the shape {values.shape} for a block of {block.shape}; keep the shape")
        if values.gpu != block.gpu:
            place = "on the host" if block.gpu is None else f"on GPU {block.gpu}"
            raise Error(f"map: the function got a block {place}; return the result there, or choose another `backend`")
        dtype = DTYPES[block.dtype]
        if DTYPES[values.code].kind == "c" and dtype.kind != "c":
            raise Error(
                "map: the function gave complex values for a real block; put `analytic` before it, or keep them real"
            )
        if isinstance(values, Sliced):
            values = values_of(np.ma.filled(np.ma.asarray(made, dtype), np.nan))
        return (values if values.code == block.dtype else values.converted(block.dtype)).data()
