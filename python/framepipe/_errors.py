"""Errors and warnings, in Python's words."""

import os
import re
import sys
import warnings

from ._tables import INPUT_KEYS, OUTPUT_KEYS


class Error(Exception):
    """All that framepipe raises. The message names the cause and the remedy."""


class ConfigError(Error, ValueError):
    """A stage, an option or an array is wrong, or they do not fit each other."""


class FileError(Error, OSError):
    """A file cannot be read or written."""


class Warning(UserWarning):
    """The result is there, but may not be what was meant."""


_KEYS = "|".join([*(rf"input\.{key}" for key in INPUT_KEYS), *(rf"output\.{key}" for key in OUTPUT_KEYS)])
# A setting as a config has it, and perhaps its value. Names in quotes or in a path are the user's own text.
_SETTING = re.compile(rf"(?<![^\s(])({_KEYS}|precision(?=: ))(?![\w/'])(?:: (\w+(?:\.\d+)?(?:e[-+]\d+)?))?")
_REMEDIES = {
    "'framepipe stages'": "help(framepipe.Pipeline)",
    "is complete, then use": "is complete, then open it again, or save with",
}


def _as_keyword(found: re.Match[str]) -> str:
    key, value = found[1].rpartition(".")[2], found[2]
    if value is None:
        return f"`{key}`"
    if value in ("true", "false") or value[0].isdigit():
        return f"{key}={value.capitalize()}"
    return f'{key}="{value}"'


def _in_python(text: str) -> str:
    for in_command, in_python in _REMEDIES.items():
        text = text.replace(in_command, in_python)
    return _SETTING.sub(_as_keyword, text)


def exception_for(kind: str, text: str, in_config_file: bool) -> Error:
    """Called by the core."""
    return {"config": ConfigError, "file": FileError}.get(kind, Error)(text if in_config_file else _in_python(text))


def warn(texts: list[str]) -> None:
    """Blames the nearest caller outside the package."""
    frame, level = sys._getframe(), 1
    while frame.f_back is not None and os.path.dirname(frame.f_code.co_filename) == os.path.dirname(__file__):
        frame, level = frame.f_back, level + 1
    for text in texts:
        warnings.warn(_in_python(text), Warning, stacklevel=level)
