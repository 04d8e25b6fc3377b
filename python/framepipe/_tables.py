"""The library's option tables."""

import json
import keyword
import textwrap
from typing import Any

from . import _core

Table = list[dict[str, Any]]

_all = json.loads(_core.option_tables())
STAGES: Table = _all["stages"]
INPUT: Table = [option for option in _all["input"] if option["name"] != "path"]
OUTPUT: Table = [option for option in _all["output"] if option["name"] not in ("path", "plot")]
INPUT_KEYS = frozenset(option["name"] for option in INPUT)
ARRAY_KEYS = INPUT_KEYS - {"dataset", "imaginary", "raw", "continuous"}
OUTPUT_KEYS = frozenset(option["name"] for option in OUTPUT)


def python_name(key: str) -> str:
    return key + "_" if keyword.iskeyword(key) else key


def config_name(name: str) -> str:
    return name[:-1] if name.endswith("_") and keyword.iskeyword(name[:-1]) else name


def described(table: Table) -> str:
    """The options, for a docstring."""
    return "\n".join(python_name(option["name"]) + "\n" + textwrap.indent(option["help"], "    ") for option in table)
