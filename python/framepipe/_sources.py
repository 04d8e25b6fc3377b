"""Where the values of a recording come from."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Iterable
from typing import Any

import numpy as np

from . import _core
from ._arrays import Values, source_values
from ._backing import file_behind
from ._chain import Chain
from ._containers import Coordinate, Labels, bridge_for, clock_of, for_core
from ._description import ROLES, Planned
from ._errors import ConfigError, FileError, warn
from ._options import core_flags, path_texts

_SAME_STEP = 1e-4


class _NoValues(Values):
    __slots__ = ()

    def data(self) -> None:
        return None


def _stamp(path: str) -> tuple[int, int] | None:
    try:
        found = os.stat(path)
    except OSError:
        return None
    return found.st_size, found.st_mtime_ns


class Stamps:
    """What some files were like when a recording first met them."""

    def __init__(self, paths: Iterable[str], earlier: Stamps | None = None) -> None:
        self._stamps: dict[str, tuple[int, int] | None] = {path: _stamp(path) for path in paths}
        self._stamps |= earlier._stamps if earlier else {}

    def require(self, unchanged: bool = True) -> None:
        """Before they are opened anew, when the name of one that is gone could be taken for a pattern."""
        for path, stamp in self._stamps.items():
            now = _stamp(path)
            if stamp and not now:
                raise FileError(f"{path} is gone since it was opened; restore it, or open what is left")
            if unchanged and now != stamp:
                raise FileError(f"{path} has changed since it was opened; open it again")


class Files:
    labels = None
    session = None
    values: Values = _NoValues(None, (), 0)
    _opened: _core.Recording | None = None

    def __init__(self, paths: Any, raw: bool) -> None:
        # Files that appear later, or another current folder, must not change what the recording is.
        self.paths = [
            path if path == "-" else os.path.join(os.getcwd(), path) for path in _core.expand(path_texts(paths), raw)
        ]
        self.stamps = Stamps(self.paths)

    def __getstate__(self) -> dict[str, Any]:
        return {"paths": self.paths, "stamps": self.stamps}

    def name(self) -> str:
        return self.paths[0] if len(self.paths) == 1 else f"{len(self.paths)} files from {self.paths[0]}"

    def plan(self, chain: Chain) -> Planned:
        if self._opened is not None:
            return Planned(chain.core.on_files_of(self._opened))
        self.stamps.require()
        self._opened = chain.core.open(self.paths)
        return Planned(self._opened)

    def save(self, chain: Chain, path: str, flags: dict[str, Any]) -> dict[str, Any]:
        self.stamps.require(unchanged=not flags.get("resume"))  # Its job is to follow inputs that have changed.
        return run_batch(chain, self.paths, path, flags)


def require_read_as(loaded: Chain, own: Chain, source: Source) -> None:
    """A loaded config's `input` keys do not reach a recording, so its order and rates must agree with them."""
    opened_with = {key.replace("_step", "_rate") for key in own.core.input_keys()}
    keys = [key for key in loaded.core.input_keys() if key.replace("_step", "_rate") not in opened_with]
    keys = [key for key in keys if key == "axes" or key.endswith(("_rate", "_step"))]
    if not keys:
        return
    found = source.plan(own.without_stages()).description
    try:
        stated = InMemory(_NoValues(None, found.shape, found.code)).plan(loaded.without_stages()).description
    except ConfigError:  # Its keys refer to a file, or to dimensions as they are stored.
        return
    for key in keys:
        role = key.partition("_")[0]
        if stated.roles != found.roles if key == "axes" else _differ(stated.axes[role].step, found.axes[role].step):
            raise ConfigError(f"the config's `{key}` contradicts the recording; give `{key}` to open or array")


def _differ(step: float | None, other: float | None) -> bool:
    return bool(step and other and not math.isclose(step, other, rel_tol=_SAME_STEP))


class InMemory:
    def __init__(self, values: Values, labels: Labels | None = None, roles: list[str] | None = None) -> None:
        self.values, self.labels, self.roles = values, labels, roles or []
        self.clock = labels and clock_of(labels, self.coordinate_of("frame"), self.coordinate_of("sample"))
        # Freeing a GPU's memory waits for the whole device, so buffers there last as long as the recording.
        self.session = None if values.gpu is None else _core.Session()

    def __reduce__(self) -> tuple[Any, ...]:
        return InMemory, (self.values, self.labels, self.roles)

    @staticmethod
    def of(x: Any, keys: dict[str, Any]) -> tuple[InMemory, dict[str, Any]]:
        """With the input keys, to which a container adds its own."""
        kind: type = type(x)
        bridge = bridge_for(kind)
        if bridge is None:
            return InMemory(source_values(x)), keys
        array, labels = bridge.unpack(x)
        given = keys.get("axes", labels.roles())
        roles = [
            str(role).lower()
            for role in (given.replace(",", " ").split() if isinstance(given, str) else np.ravel(given))
        ]
        rivals = {key.replace("_step", "_rate") for key in keys}
        own = {key: value for key, value in labels.keys.items() if key not in rivals}
        return InMemory(source_values(array), labels, roles), {**own, **keys, "axes": roles or None}

    def name(self) -> str:
        return "an array" + ("" if self.values.gpu is None else f" on GPU {self.values.gpu}")

    def dims_of(self, role: str) -> list[Any]:
        return [
            dim for dim, own in zip(self.labels.dims if self.labels else (), self.roles, strict=False) if own == role
        ]

    def coordinate_of(self, role: str) -> Coordinate | None:
        dims = self.dims_of(role)
        return self.labels.own(dims[0]) if self.labels and len(dims) == 1 else None

    def plan(self, chain: Chain, **others: Coordinate) -> Planned:
        """`others` replace the coordinates of those roles."""
        labels = self.labels or Labels((), {})
        found = [(role, others.get(role) or self.coordinate_of(role)) for role in ROLES]
        coordinates = [own and for_core((*self.dims_of(role), role)[0], own) for role, own in found]
        values = self.values
        if self.clock and "start_time" not in chain.core.input_keys():
            chain = chain.set("input.", {"start_time": self.clock.start_time})
        return Planned(
            chain.core.on_array(values.code, values.shape, coordinates, labels.unit, labels.scale, labels.offset)
        )

    def warn_if_contradicted(self, loaded: Chain, keys: dict[str, Any]) -> None:
        """A loaded config's rate overrides the coordinates, as it does a file's, but the caller may not know of it."""
        rates = [key for key in loaded.core.input_keys() if key.endswith(("_rate", "_step"))]
        if self.labels is None or not rates:
            return
        own, used = (self.plan(each.set("input.", keys)).description for each in (Chain(), loaded.without_stages()))
        for key in rates:
            stated, taken = (found.axes[key.partition("_")[0]].step for found in (own, used))
            if _differ(stated, taken):
                steps = f"a step of {taken:g}, and the coordinates {stated:g}"
                warn([f"the config's `{key}` gives {steps}; it is used unless the call has that keyword"])

    def save(self, chain: Chain, path: str, flags: dict[str, Any]) -> dict[str, Any]:
        if flags.get("resume"):
            raise ConfigError("resume cannot tell whether an array has changed; use overwrite=True")
        data, source = self.values.data(), file_behind(self.values.x)
        return _reported(*self.plan(chain).core.save(data, source, path, core_flags(flags, self.session)))


Source = Files | InMemory


def _reported(report: str, warnings: list[str]) -> dict[str, Any]:
    warn(warnings)
    return json.loads(report)


def run_batch(chain: Chain, inputs: list[str], output: str, flags: dict[str, Any]) -> dict[str, Any]:
    outcome, error = chain.core.run(inputs, output, core_flags(flags))
    report = _reported(*outcome)
    if error is None:
        return report
    if len(report["outputs"]) > 1:
        counts = f"{len(report['failures'])} of {len(report['outputs'])} failed; this exception's `report` lists them"
        error = type(error)(f"{error} ({counts})")
    vars(error)["report"] = report
    raise error
