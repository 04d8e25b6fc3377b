"""Writes the stages' type stubs from the option tables: write_stubs.py PACKAGE_FOLDER"""

import importlib
import inspect
import sys
import textwrap
import types
from pathlib import Path

HEADER = '''"""Written by the build from the option tables."""

from collections.abc import Mapping, Sequence
from datetime import date, timedelta
from typing import Any, Literal, SupportsFloat, SupportsIndex

from numpy import datetime64
from numpy.typing import ArrayLike
from typing_extensions import Self

class Stages:
    def _then(self, stage: str, options: dict[str, Any]) -> Self: ...
'''


def main(folder: str) -> None:
    # The package's own __init__ needs NumPy, which a build does not have.
    package = sys.modules["framepipe"] = types.ModuleType("framepipe")
    package.__path__ = [folder]
    text = HEADER
    for name, method in vars(importlib.import_module("framepipe._stages").Stages).items():
        if not name.startswith("_"):
            docstring = textwrap.indent(method.__doc__.replace("\\", "\\\\"), " " * 8).strip()
            text += f'    def {name}{inspect.signature(method)}:\n        """{docstring}\n        """\n\n'
    Path(folder, "_stages.pyi").write_text(text)


if __name__ == "__main__":
    main(sys.argv[1])
