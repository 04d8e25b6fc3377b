"""A config as the calls that built it, which is how it pickles."""

from __future__ import annotations

import os
from typing import Any

from . import _core
from ._options import plain
from ._own_step import OwnStep

_LONGEST_OPTIONS = 80


class Chain:
    """Immutable. It keeps alive the functions that its core only borrows."""

    __slots__ = ("_edits", "core")

    def __init__(self, edits: tuple[tuple[Any, ...], ...] = (), core: _core.Pipeline | None = None) -> None:
        self._edits = edits
        self.core: _core.Pipeline = core or _core.Pipeline()
        for edit in () if core else edits:
            self.core = _applied(self.core, *edit)

    def __reduce__(self) -> tuple[Any, ...]:
        return Chain, (self._edits,)

    @staticmethod
    def load(path: str) -> Chain:
        core = _core.Pipeline.load(os.path.abspath(path))
        return Chain((("from_yaml", core.to_yaml()),), core)

    def _edited(self, *edit: Any) -> Chain:
        return Chain((*self._edits, edit), _applied(self.core, *edit))

    def then(self, stage: str, options: dict[str, Any]) -> Chain:
        return self._edited("then", stage, plain(options))

    def map(self, step: OwnStep, margin: dict[str, Any]) -> Chain:
        return self._edited("map", step, plain(margin))

    def set(self, section: str, keys: dict[str, Any]) -> Chain:
        """`section` is "input.", "output." or empty."""
        return self._edited("set", section, plain(keys)) if keys else self

    def in_precision(self, flags: dict[str, Any]) -> Chain:
        return self.set("", {"precision": flags["precision"]}) if "precision" in flags else self

    def without_stages(self) -> Chain:
        return self.set("", {"stages": []})

    def joined(self, other: Chain) -> Chain:
        return self._edited("joined", other)

    def branch(self, output: Chain) -> Chain:
        return self._edited("branch", output)

    def lines(self) -> list[str]:
        """One for each stage."""
        texts = [(name, options[1:-1]) for name, options in self.core.stages()]
        return [f"{name}({text[:_LONGEST_OPTIONS]}{'...' * (len(text) > _LONGEST_OPTIONS)})" for name, text in texts]


def _applied(core: _core.Pipeline, method: str, *arguments: Any) -> _core.Pipeline:
    return getattr(core, method)(*(each.core if isinstance(each, Chain) else each for each in arguments))
