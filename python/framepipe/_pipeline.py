"""Stages without data."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypeVar, overload

from . import _core
from ._arrays import lend_out, source_values
from ._chain import Chain
from ._containers import bridge_for
from ._errors import ConfigError, warn
from ._options import BATCH_FLAGS, FLAGS, Path, core_flags, path_text, path_texts, plain, sort_keywords
from ._recording import Recording, own_step
from ._sources import InMemory, require_read_as, run_batch
from ._stages import Stages
from ._tables import ARRAY_KEYS, INPUT_KEYS, OUTPUT_KEYS

if TYPE_CHECKING:
    from numpy.typing import NDArray
    from typing_extensions import Self

_MOST_PLANS = 16
_SIMPLE = frozenset({bool, int, float, str})
_Out = TypeVar("_Out")


class Pipeline(Stages):
    """Stages without data: build once, call often. Each stage is a method that returns a new pipeline.

    `stages` are as in a config: names, or {name: options}. A pipeline keeps its plans and buffers until it is dropped.
    """

    __slots__ = ("__weakref__", "_chain", "_plans", "_session")

    def __init__(self, stages: Iterable[str | Mapping[str, Any]] = ()) -> None:
        if isinstance(stages, str | Mapping) or not isinstance(stages, Iterable):
            raise ConfigError('stages is a list, such as ["demean", {"decimate": {"factor": 4}}]')
        chain = Chain()
        for stage in stages:
            chain = chain.then(*_name_and_options(stage))
        self.__setstate__(chain)

    def __getstate__(self) -> Chain:
        return self._chain

    def __setstate__(self, chain: Chain) -> None:
        self._chain = chain
        self._plans: dict[Any, tuple[_core.Recording, _core.Flags, tuple[int, ...], int]] = {}
        self._session = _core.Session()

    @classmethod
    def _of(cls, chain: Chain) -> Self:
        pipeline = cls.__new__(cls)
        pipeline.__setstate__(chain)
        return pipeline

    def _then(self, stage: str, options: dict[str, Any]) -> Self:
        return self._of(self._chain.then(stage, options))

    def map(self, function: Callable[[Any], Any], margin: Mapping[str, int | str] | None = None) -> Self:
        return self._of(self._chain.map(*own_step(function, margin)))

    map.__doc__ = Recording.map.__doc__

    def branch(
        self, stages: Pipeline | Iterable[str | Mapping[str, Any]], path: Path | None = None, **keywords: Any
    ) -> Self:
        """Adds an entry to `outputs`: a result that goes on with `stages`. `run` makes all from one reading.

        The keywords are the other `output` keys. This pipeline's stages, also those added later, are shared by all.
        """
        [keys] = sort_keywords(keywords, OUTPUT_KEYS)
        if path is not None:
            keys["path"] = path_text(path)
        own = stages if isinstance(stages, Pipeline) else Pipeline(stages)
        return self._of(self._chain.branch(own._chain.set("output.", keys)))

    @classmethod
    def load(cls, path: Path) -> Self:
        """Reads a config. Its `input` keys, but for the path, are defaults for calls on arrays."""
        return cls._of(Chain.load(path_text(path)))

    def to_yaml(self) -> str:
        """The config, for `framepipe run` or `load`. A chain with a `map` has none."""
        return self._chain.core.to_yaml()

    def __repr__(self) -> str:
        return f"<framepipe.Pipeline: {', '.join(self._chain.lines()) or 'no stages'}>"

    @overload
    def __call__(self, x: Recording, /) -> Recording: ...
    @overload
    def __call__(self, x: Any, /, *, out: _Out, **keywords: Any) -> _Out: ...
    @overload
    def __call__(self, x: NDArray[Any], /, **keywords: Any) -> NDArray[Any]: ...
    @overload
    def __call__(self, x: Any, /, **keywords: Any) -> Any: ...
    def __call__(self, x: Any, /, *, out: Any = None, **keywords: Any) -> Any:
        """Runs the stages on `x`, and returns what it was: an array of its library and device, or its container.

        The keywords are those of `framepipe.array` and of `Recording.compute`. A `Recording` stays lazy.
        """
        if isinstance(x, Recording):
            if keywords or out is not None:
                raise ConfigError("a recording is opened already and stays lazy; give keywords to open or to compute")
            require_read_as(self._chain, x._chain, x._source)
            return x._with(x._chain.joined(self._chain))
        kind: type = type(x)
        if bridge := bridge_for(kind):
            if out is not None:
                raise ConfigError("out is for plain arrays; use framepipe.array(x), the stages, and compute(out)")
            return bridge.apply(self._chain, x, *sort_keywords(keywords, ARRAY_KEYS, FLAGS))

        values = source_values(x)
        simple = _SIMPLE.issuperset(map(type, keywords.values()))
        case = (values.shape, values.code, *keywords.items()) if simple else _case(values, keywords)
        planned, flags, shape, code = self._plans.get(case) or self._plan(case, InMemory(values), keywords)
        room = values.new(shape, code) if out is None else lend_out(out, values)
        if warnings := planned.compute(values.data(), room, flags, None):
            warn(warnings)
        return values.result(room) if out is None else out

    def _plan(
        self, case: Any, source: InMemory, keywords: dict[str, Any]
    ) -> tuple[_core.Recording, _core.Flags, tuple[int, ...], int]:
        keys, flags = sort_keywords(keywords, ARRAY_KEYS, FLAGS)
        planned = source.plan(self._chain.set("input.", keys).in_precision(flags))
        plan = planned.core, core_flags(flags, self._session), planned.description.shape, planned.description.code
        if len(self._plans) >= _MOST_PLANS:
            self._plans = {}
        self._plans[case] = plan
        return plan

    def run(
        self, inputs: Path | Iterable[Path] | None = None, output: Path | None = None, **keywords: Any
    ) -> dict[str, Any]:
        """A batch, as `framepipe run`: `inputs` are files, patterns or folders, and `output` may hold {stem}.

        Either may come from a loaded config. The keywords are those of `framepipe.open` and of `Recording.save`.
        Returns the report. If an input fails, the others are done first, and the exception has the `report`.
        With `watch=True` it goes on as files arrive, until Ctrl-C or `idle` seconds without one.
        """
        opening, saving, flags = sort_keywords(keywords, INPUT_KEYS, OUTPUT_KEYS, BATCH_FLAGS)
        chain = self._chain.set("input.", opening).set("output.", saving).in_precision(flags)
        paths = [] if inputs is None else path_texts(inputs)
        if flags.get("watch"):
            flags["progress"] = False
        return run_batch(chain, paths, "" if output is None else path_text(output), flags)


def _case(values: Any, keywords: dict[str, Any]) -> tuple[Any, ...]:
    """A key for keywords that may be lists, or may change."""
    return values.shape, values.code, pickle.dumps(plain(keywords))


def _name_and_options(stage: Any) -> tuple[str, dict[str, Any]]:
    if isinstance(stage, str):
        return stage, {}
    if isinstance(stage, Mapping) and len(stage) == 1:
        [(name, options)] = stage.items()
        if isinstance(name, str) and isinstance(options, Mapping | None):
            return name, dict(options or {})
    raise ConfigError(f'a stage is a name or {{name: options}}, such as {{"decimate": {{"factor": 4}}}}, not {stage!r}')
