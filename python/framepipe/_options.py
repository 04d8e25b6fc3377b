"""Turns what callers give into the plain values of a config, and sorts their keywords."""

import datetime
import operator
import os
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np

from . import _core, _progress
from ._arrays import on_host
from ._errors import ConfigError

Path = str | bytes | os.PathLike[str] | os.PathLike[bytes]

FLAGS = frozenset({"backend", "precision", "threads", "memory", "device", "scratch", "progress"})
FILE_FLAGS = FLAGS | {"overwrite", "resume"}
BATCH_FLAGS = FILE_FLAGS | {"watch", "idle"}
_DEEPEST = 8
_SECOND = 10**18
_ATTOSECONDS_IN = {"W": 604800 * _SECOND, "D": 86400 * _SECOND, "h": 3600 * _SECOND, "m": 60 * _SECOND} | {
    unit: 1000**place for place, unit in enumerate(("as", "fs", "ps", "ns", "us", "ms", "s"))
}


def plain(options: Mapping[Any, Any], depth: int = 0) -> dict[str, Any]:
    """A copy that the core takes and that pickles. None stands for the default."""
    return {str(key): _plain(value, key, depth) for key, value in options.items() if value is not None}


def _plain(value: Any, key: str, depth: int) -> Any:
    if depth > _DEEPEST:
        raise ConfigError(f"{key} is nested too deeply; give a value, a list, or a list of rows")
    if isinstance(value, np.datetime64 | datetime.date):
        return value.isoformat() if isinstance(value, datetime.date) else str(value)
    if isinstance(value, np.timedelta64 | datetime.timedelta):
        return f"{_seconds(value, key)} s"
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, int | np.integer):
        return int(value) if abs(int(value)) < 2**63 else str(value)
    if isinstance(value, float | np.floating):
        return float(value)
    if isinstance(value, complex | np.complexfloating):
        return complex(value)
    if isinstance(value, str | bytes | os.PathLike):
        return str(os.fsdecode(value))
    if isinstance(value, np.dtype) or (isinstance(value, type) and issubclass(value, np.number | float | int)):
        return np.dtype(value).name if np.dtype(value).isnative else np.dtype(value).str
    if isinstance(value, Mapping):
        entries = plain(value, depth + 1)
        if isinstance(entries.get("file"), str):  # Another current folder must not change what a chain means.
            entries["file"] = os.path.join(os.getcwd(), path_text(entries["file"]))
        return entries
    if isinstance(value, list | tuple | range):
        return [_plain(item, key, depth + 1) for item in value]
    if not isinstance(value, type) and (hasattr(value, "__array__") or hasattr(value, "__dlpack__")):
        return _plain_array(value, key, depth)
    raise ConfigError(f"{key} cannot be {type(value).__name__}; give a number, text, a list or an array")


def _seconds(span: Any, key: str) -> float:
    # NumPy would cut pandas' nanoseconds off.
    exact = span.to_timedelta64() if hasattr(span, "to_timedelta64") else np.timedelta64(span)
    unit, multiple = np.datetime_data(exact.dtype)
    if unit not in _ATTOSECONDS_IN or np.isnat(exact):
        raise ConfigError(f"{key} is {exact!r}, which is no fixed length of time; give it in a unit such as 's'")
    return int(exact.astype("i8")) * multiple * _ATTOSECONDS_IN[unit] / _SECOND


def _plain_array(value: Any, key: str, depth: int) -> Any:
    if hasattr(value, "units") and hasattr(value, "magnitude"):
        raise ConfigError(f"{key} has a unit of another library; write it as text, such as '40 Hz'")
    if unit := getattr(value, "attrs", {}).get("units"):
        raise ConfigError(f"{key} has the unit '{unit}'; write it as text, such as '40 Hz', or give its bare `.values`")
    if np.ma.is_masked(value):
        raise ConfigError(f"{key} has masked values; fill them in")
    array = on_host(value)
    if array.ndim > 2:
        raise ConfigError(f"{key} has {array.ndim} dimensions; give a list, or a list of rows")
    if array.ndim > 0 and array.dtype.kind == "b":
        raise ConfigError(f"{key} is a mask; give numpy.flatnonzero(mask) for indices, or mask * 1 for factors")
    if array.ndim > 0 and array.dtype.kind in "iufc":
        return array.astype(complex if array.dtype.kind == "c" else float).tolist()
    return _plain(list(array) if array.ndim > 0 else array[()], key, depth + 1)


def path_text(path: Any) -> str:
    if not isinstance(path, str | bytes | os.PathLike):
        raise ConfigError(f"a path is text or a pathlib.Path, not {type(path).__name__}; arrays go to framepipe.array")
    text = os.fsdecode(path)
    if not text or "\0" in text:
        raise ConfigError(f"{text!r} is no path; name a file")
    return os.path.expanduser(text) if text.startswith("~/") else text


def path_texts(paths: Any) -> list[str]:
    many = isinstance(paths, Iterable) and not isinstance(paths, str | bytes)
    texts = [path_text(path) for path in (paths if many else [paths])]
    if not texts:
        raise ConfigError("there is no input; name a file")
    return texts


def sort_keywords(keywords: Mapping[str, Any], *groups: Collection[str]) -> list[dict[str, Any]]:
    """One dict for each group of known names."""
    known = sorted(name for group in groups for name in group)
    for name in keywords:
        if name not in known:
            import difflib

            nearest = difflib.get_close_matches(name, known, n=1, cutoff=0.7)
            advice = f"did you mean '{nearest[0]}'?" if nearest else f"known here: {', '.join(known)}"
            raise ConfigError(f"unknown keyword '{name}'; {advice}")
    return [
        {name: value for name, value in keywords.items() if name in group and value is not None} for group in groups
    ]


def _count(flags: Mapping[str, Any], name: str, least: int, most: int) -> int | None:
    if name not in flags:
        return None
    value = flags[name]
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or not least <= value <= most:
        raise ConfigError(f"`{name}` takes a whole number from {least} to {most}, not {value!r}")
    return operator.index(value)


def _switch(flags: Mapping[str, Any], name: str) -> bool:
    value = flags.get(name, False)
    if not isinstance(value, int | np.bool_):
        raise ConfigError(f"`{name}` takes True or False, not {value!r}")
    return bool(value)


def _idle(flags: Mapping[str, Any]) -> float | None:
    value = flags.get("idle")
    if isinstance(value, np.timedelta64 | datetime.timedelta):
        return float(_seconds(value, "idle"))
    if value is not None and not isinstance(value, int | float | np.integer | np.floating):
        raise ConfigError(f"`idle` takes a number of seconds, not {value!r}")
    return None if value is None else float(value)


def core_flags(flags: Mapping[str, Any], session: _core.Session | None = None) -> _core.Flags:
    """All but `precision`, which belongs to the plan."""
    backend = str(flags.get("backend", "auto")).lower()
    if backend not in ("auto", "cpu", "cuda"):
        raise ConfigError(f'`backend` is "auto", "cpu" or "cuda" (the GPU), not {flags["backend"]!r}')
    return _core.Flags(
        None if backend == "auto" else backend == "cuda",
        _count(flags, "device", 0, 255),
        _count(flags, "threads", 1, 4096) or 0,
        str(flags["memory"]) if "memory" in flags else None,
        path_text(flags["scratch"]) if "scratch" in flags else "",
        _switch(flags, "overwrite"),
        _switch(flags, "resume"),
        _switch(flags, "watch"),
        _idle(flags),
        session,
        _progress.if_long if "progress" not in flags else _progress.draw if _switch(flags, "progress") else None,
    )
