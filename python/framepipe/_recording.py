"""Data and stages."""

from __future__ import annotations

import inspect
import json
import math
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _slices
from ._arrays import DTYPES, SEQUENCES, lend_numpy, lend_out
from ._chain import Chain
from ._description import Description, Planned
from ._errors import ConfigError, FileError, warn
from ._options import FILE_FLAGS, FLAGS, Path, core_flags, path_text, sort_keywords
from ._own_step import OwnStep
from ._sources import Files, InMemory, Source, Stamps
from ._stages import Stages
from ._tables import ARRAY_KEYS, INPUT, INPUT_KEYS, OUTPUT, OUTPUT_KEYS, described

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray
    from typing_extensions import Self


def own_step(function: Callable[[Any], Any], margin: Any) -> tuple[OwnStep, dict[str, Any]]:
    if not isinstance(margin, Mapping | None):
        raise ConfigError(f'margin names the roles, as in {{"sample": 200, "vector": 0}}, but is {margin!r}')
    return OwnStep(function), dict(margin or {})


def _computed(argument: Any) -> Any:
    if type(argument) in SEQUENCES:
        return type(argument)(map(_computed, argument))
    return np.asarray(argument) if isinstance(argument, Recording) else argument


class Recording(Stages):
    """Data and stages, from `framepipe.open` or `framepipe.array`.

    Each stage is a method that returns a new recording. No sample is read until values are asked for.
    """

    __slots__ = ("__weakref__", "_chain", "_named", "_plan", "_shape", "_source")
    _source: Source
    _chain: Chain
    _shape: tuple[int, ...]
    _named: Stamps
    """Of the files that options take their values from."""
    _plan: Planned | None

    def __init__(self) -> None:
        raise ConfigError("a recording comes from framepipe.open or framepipe.array")

    @classmethod
    def _of(cls, source: Source, chain: Chain, earlier: Stamps | None = None) -> Self:
        named = Stamps(chain.core.named_files(), earlier)
        named.require()
        recording, plan = cls.__new__(cls), source.plan(chain)
        recording.__setstate__((source, chain, plan.description.shape, named))
        recording._plan = plan
        return recording

    def _with(self, chain: Chain) -> Self:
        return self._of(self._source, chain, self._named)

    def __getstate__(self) -> tuple[Source, Chain, tuple[int, ...], Stamps]:
        return self._source, self._chain, self._shape, self._named

    def __setstate__(self, state: tuple[Source, Chain, tuple[int, ...], Stamps]) -> None:
        self._source, self._chain, self._shape, self._named = state
        self._plan = None  # A scheduler that only passes the recording on need not see its files.

    @property
    def _planned(self) -> Planned:
        if self._plan is None:
            self._plan = self._replanned(self._chain)
        return self._plan

    def _replanned(self, chain: Chain) -> Planned:
        self._named.require()
        plan = self._source.plan(chain)
        if plan.description.shape != self._shape:
            raise FileError(f"{self._source.name()} has changed since it was opened; open it again")
        return plan

    def _planned_for(self, flags: dict[str, Any]) -> Planned:
        return self._replanned(self._chain.in_precision(flags)) if "precision" in flags else self._planned

    @property
    def _description(self) -> Description:
        return self._planned.description

    @property
    def _data(self) -> Any:
        """The array behind it, if any."""
        return self._source.values.x

    def _then(self, stage: str, options: dict[str, Any]) -> Self:
        return self._with(self._chain.then(stage, options))

    def map(self, function: Callable[[Any], Any], margin: Mapping[str, int | str] | None = None) -> Self:
        """Adds your own step: a function from a block [frame, vector, sample] to an array of that shape.

        On the CPU the block is a NumPy array; on a GPU it has `__dlpack__`. It is the function's to change or keep.
        `margin` gives, per role, the points (or a length such as "0.5 s") that the function needs on each side, and
        the block includes them. A role that is not named is "whole". Several threads may call the function at once.
        """
        return self._with(self._chain.map(*own_step(function, margin)))

    @property
    def shape(self) -> tuple[int, ...]:
        return self._shape

    @property
    def ndim(self) -> int:
        return len(self._shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        return DTYPES[self._description.code]

    @property
    def axes(self) -> tuple[str, ...]:
        """The role of each dimension: "frame", "vector" or "sample"."""
        return self._description.roles

    @property
    def info(self) -> dict[str, Any]:
        """The dict of `framepipe info --json`. Only one file without stages has the keys about its storage."""
        source = self._source
        if isinstance(source, Files) and len(source.paths) == 1 and not self._chain.core.stages():
            source.stamps.require()
            return json.loads(self._chain.core.info(source.paths[0]))
        return json.loads(self._planned.core.info())

    def compute(self, out: Any = None, **flags: Any) -> Any:
        """The values, in the source's array library and on its device; NumPy for files.

        Parameters
        ----------
        out
            An array of the result's shape and type, to fill and return.
        backend
            "cpu", "cuda" or "auto": the GPU that holds the array, else the back end that should finish first.
        precision
            "float32", "float64" or "auto".
        threads
            The most CPU threads to compute on.
        memory
            Bounds the buffers beside the source and the result: bytes, or text such as "512M".
        device
            The number of the GPU.
        scratch
            The folder for data that does not fit in memory.
        progress
            Whether to draw a bar. By default, after two seconds in a terminal or a notebook.
        """
        [flags] = sort_keywords(flags, FLAGS)
        planned, values = self._planned_for(flags), self._source.values
        room = values.new(self._shape, planned.description.code) if out is None else lend_out(out, values)
        warn(planned.core.compute(values.data(), room, core_flags(flags, self._source.session), None))
        return values.result(room) if out is None else out

    def _part(self, key: Any, flags: dict[str, Any]) -> Any:
        planned, source = self._planned_for(flags), self._source

        def fill(out: NDArray[Any], part: _slices.Part) -> None:
            warn(planned.core.compute(source.values.data(), lend_numpy(out), core_flags(flags, source.session), part))

        return _slices.read(key, planned.description, fill)

    def __getitem__(self, key: Any) -> NDArray[Any]:
        """NumPy values, for slices and integers as in h5py. Reads only what they need."""
        return self._part(key, {})

    def __len__(self) -> int:
        return self._shape[0]

    def __iter__(self) -> Iterator[NDArray[Any]]:
        """Python's own way would end at an IndexError from the user's step."""
        return (self[i] for i in range(len(self)))

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ConfigError("a recording has no values until they are computed; allow a copy")
        return np.asarray(self[...], dtype)

    def __array_function__(self, function: Any, types: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """NumPy would take the stages `real`, `imag` and `clip` for an array's own members."""
        if function in (np.shape, np.ndim):
            return getattr(self, function.__name__)
        return function(*_computed(args), **{key: _computed(value) for key, value in kwargs.items()})

    def tables(self, **flags: Any) -> dict[str, dict[str, NDArray[Any]]]:
        """The tables of `stats` and `detect`, as {name: {column: array}}. The flags are those of `compute`."""
        [flags] = sort_keywords(flags, FLAGS)
        source = self._source
        columns, warnings = self._planned_for(flags).core.tables(
            source.values.data(), core_flags(flags, source.session)
        )
        warn(warnings)
        tables: dict[str, dict[str, NDArray[Any]]] = {}
        for table, name, code, shape, content in columns:
            tables.setdefault(table, {})[name] = np.frombuffer(content, DTYPES[code]).reshape(shape)
        return tables

    def save(self, path: Path | None = None, **keywords: Any) -> dict[str, Any]:
        """Writes files as `framepipe run` does, and returns the report. `path` may hold {stem}.

        Takes the flags of `compute`, `overwrite`, `resume`, and the config's `output` keys. With `tables`, the path
        may be left out.
        """
        keys, flags = sort_keywords(keywords, OUTPUT_KEYS, FILE_FLAGS)
        self._named.require(unchanged=not flags.get("resume"))
        chain = self._chain.set("output.", keys).in_precision(flags)
        return self._source.save(chain, "" if path is None else path_text(path), flags)

    def to_xarray(self, **flags: Any) -> Any:
        """Computes an `xarray.DataArray`, with coordinates and units. The flags are those of `compute`."""
        from . import _xarray

        return _xarray.convert(self, *sort_keywords(flags, FLAGS))

    def to_dask(self, chunks: Any = "auto", **flags: Any) -> Any:
        """A Dask array whose blocks are computed on their own, margins included, with the flags of `compute`."""
        from . import _dask

        return _dask.convert(self, chunks, *sort_keywords(flags, FLAGS))

    def to_dascore(self, **flags: Any) -> Any:
        """Computes a DASCore `Patch`. The flags are those of `compute`."""
        from . import _dascore

        return _dascore.convert(self, *sort_keywords(flags, FLAGS))

    def to_spikeinterface(self, **flags: Any) -> Any:
        """A lazy SpikeInterface recording, whose traces are computed with the flags of `compute`."""
        from . import _spikeinterface

        return _spikeinterface.convert([self], *sort_keywords(flags, FLAGS))

    def plot(self, ax: Any = None, frame: int = 0) -> Any:
        """Draws one frame with Matplotlib, and returns the axes."""
        from . import _matplotlib

        return _matplotlib.plot(self, ax, frame)

    def _summary(self) -> dict[str, str]:
        found = self._description
        rows = {"source": self._source.name()}
        for role in dict.fromkeys(found.roles):
            axis = found.axes[role]
            rows[role] = f"{axis.size} point{'s' * (axis.size != 1)}"
            if axis.spaced:
                first, last = axis.coordinates(np.array([0, axis.size - 1]))
                rows[role] += f" from {first:.9g} to {last:.9g} {axis.unit}".rstrip()
                rows[role] += f", step {axis.step:.9g}" if axis.step else ", uneven" * (axis.size > 1)
                rows[role] += f", {len(axis.breaks)} gap{'s' * (len(axis.breaks) > 1)}" * bool(axis.breaks)
        if found.start_time is not None:
            rows["start"] = f"{np.datetime_as_string(np.datetime64(found.start_time, 'ns'), 'auto')}"
        rows |= {"unit": found.unit, "stages": ", ".join(self._chain.lines())}
        return {name: os.fsencode(text).decode(errors="backslashreplace") for name, text in rows.items() if text}

    def _title(self) -> str:
        megabytes = math.prod(self._shape) * self.dtype.itemsize / 1e6
        return f"framepipe.Recording {self._shape}, {self.dtype}, {megabytes:,.1f} MB"

    def __repr__(self) -> str:
        return "\n".join([f"<{self._title()}>", *(f"  {name:8}{text}" for name, text in self._summary().items())])

    def _repr_html_(self) -> str:
        import html

        cell = '<td style="text-align: left">'
        rows = "".join(
            f"<tr><th>{name}</th>{cell}{html.escape(text)}</td></tr>" for name, text in self._summary().items()
        )
        return f"<div><b>{self._title()}</b><table>{rows}</table></div>"


def recording_of(x: Any, chain: Chain, keys: dict[str, Any]) -> Recording:
    source, keys = InMemory.of(x, keys)
    recording = Recording._of(source, chain.set("input.", keys))
    source.warn_if_contradicted(chain, keys)
    return recording


def open(path: Path | Iterable[Path], **input: Any) -> Recording:
    """Any file that the command reads. Its description is read at once, and its samples when they are needed.

    Several files (a list, a pattern or a folder) need `continuous=True`. The keywords are the config's `input` keys.
    """
    chain = Chain().set("input.", *sort_keywords(input, INPUT_KEYS))
    return Recording._of(Files(path, raw=input.get("raw") is not None), chain)


def array(x: Any, **input: Any) -> Recording:
    """An array as a recording. It is not copied, and never written to. NaN, infinite and masked values are missing.

    `x` is a NumPy array, has `__dlpack__` (CuPy, PyTorch, JAX), or can be sliced (h5py, Zarr, Dask). Or it is a
    container with coordinates, of xarray, DASCore, Xdas or SpikeInterface. The keywords are the config's `input` keys.
    """
    if isinstance(x, Recording) and not input:
        return x
    return recording_of(x, Chain(), *sort_keywords(input, ARRAY_KEYS))


def _list_keys(function: Callable[..., Any], table: list[dict[str, Any]]) -> None:
    function.__doc__ = f"{inspect.getdoc(function)}\n\nParameters\n----------\n{described(table)}"


_list_keys(open, INPUT)
_list_keys(array, [key for key in INPUT if key["name"] in ARRAY_KEYS])
_list_keys(Recording.save, OUTPUT)
