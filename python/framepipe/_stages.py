"""Makes a method of each stage. The build writes their stubs."""

from collections.abc import Callable
from inspect import Parameter, Signature
from typing import Any

from ._errors import ConfigError
from ._tables import STAGES, config_name, described, python_name

_FROM_FILE = "Mapping[str, Any]"
_TYPES = {
    "flag": "bool",
    "integer": f"SupportsIndex | {_FROM_FILE}",
    "number": f"SupportsFloat | str | {_FROM_FILE}",
    "quantity": f"SupportsFloat | str | timedelta | {_FROM_FILE}",
    "coordinate": f"SupportsFloat | str | timedelta | date | datetime64 | {_FROM_FILE}",
    "coordinates": f"ArrayLike | Sequence[date] | {_FROM_FILE}",
    "text": "str",
    "mapping": _FROM_FILE,
    "list": f"ArrayLike | {_FROM_FILE}",
}


class _Annotation(str):
    def __repr__(self) -> str:
        return str(self)


class Stages:
    __slots__ = ()

    def _then(self, stage: str, options: dict[str, Any]) -> Any:
        raise NotImplementedError


def _kind(option: dict[str, Any]) -> str:
    if not option["instants"]:
        return str(option["kind"])
    return "coordinates" if option["kind"] == "list" else "coordinate"


def _parameter(option: dict[str, Any]) -> Parameter:
    name = python_name(option["name"])
    kind = f"Literal{option['choices']}" if option["choices"] else _TYPES[_kind(option)]
    if option["required"]:
        return Parameter(name, Parameter.POSITIONAL_OR_KEYWORD, annotation=_Annotation(kind))
    annotation = _Annotation(f"{kind} | None")
    return Parameter(name, Parameter.KEYWORD_ONLY, default=option["default"], annotation=annotation)


def _method(stage: dict[str, Any]) -> Callable[..., Any]:
    name = stage["name"]
    parameters = sorted(map(_parameter, stage["options"]), key=lambda parameter: parameter.kind)
    positional = [parameter.name for parameter in parameters if parameter.kind != Parameter.KEYWORD_ONLY]

    def method(self: Stages, /, *values: Any, **options: Any) -> Any:
        if len(values) > len(positional):
            only = f"only {' and '.join(positional)}" if positional else "no option"
            raise ConfigError(f"{name} takes {only} by position; give options as name=value")
        for key in positional[: len(values)]:
            if key in options:
                raise ConfigError(f"{name}: {key} is given by position and by name; keep one of the two")
        given = {**dict(zip(positional, values, strict=False)), **options}
        return self._then(name, {config_name(key): value for key, value in given.items()})

    method.__name__ = python_name(name)
    method.__qualname__ = f"Stages.{method.__name__}"
    method.__doc__ = f"{stage['summary']}\n\nResult: {stage['result']}"
    if stage["options"]:
        method.__doc__ += f"\n\nParameters\n----------\n{described(stage['options'])}"
    signature = Signature(
        [Parameter("self", Parameter.POSITIONAL_OR_KEYWORD), *parameters], return_annotation=_Annotation("Self")
    )
    vars(method)["__signature__"] = signature
    return method


for _stage in STAGES:
    setattr(Stages, python_name(_stage["name"]), _method(_stage))
