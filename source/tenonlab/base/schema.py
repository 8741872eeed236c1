"""Checks plain config data against type annotations, those of a dataclass and those of a term's signature alike."""

import dataclasses
import inspect
import math
import types
import typing
from collections import abc
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from numbers import Real
from typing import Any, ClassVar, Literal, TypeVar

from tenonlab.base.errors import BadKeyError, ConfigError
from tenonlab.base.names import lookup, suggest

ConfigValue = Any
"""What YAML can hold: a scalar, a list or a mapping. Its type is known only once it is checked."""
ConfigData = dict[str, ConfigValue]
"""A mapping from a config, before a schema has checked it."""

T = TypeVar("T")
_SCALARS = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text",
    type(None): "null",
}


class _WrongType(BadKeyError):
    pass


@dataclasses.dataclass(kw_only=True)
class CallCfg:
    """A function or class by dotted name, and the parameters to give it."""

    func: str
    params: dict[str, Any] = dataclasses.field(default_factory=dict)

    supplied: ClassVar[tuple[str, ...]] = ("env",)
    """What the caller passes before the parameters. A class is built with the first of these alone."""

    def bind(self, key: str) -> tuple[Callable[..., Any], dict[str, Any]]:
        """The callable, and all its keyword arguments, checked and converted."""
        target = lookup(self.func, f"{key}.func")
        if not callable(target):
            raise BadKeyError(f"{key}.func", f"{self.func} is neither a function nor a class.")
        supplied = self.supplied[:1] if inspect.isclass(target) else self.supplied
        leading = list(inspect.signature(target).parameters.values())[: len(supplied)]
        if len(leading) < len(supplied) or any(
            p.kind == p.KEYWORD_ONLY or p.name in self.params for p in leading
        ):
            raise BadKeyError(
                f"{key}.func",
                f"{self.func} must take ({', '.join(supplied)}) before its parameters.",
            )
        return target, arguments(target, self.params, f"{key}.params", skip=len(supplied))


def parse(schema: type[T], data: Any, key: str = "") -> T:
    """`data` as an instance of the dataclass `schema`."""
    return typing.cast(T, convert(data, schema, key))


def arguments(
    target: Callable[..., Any], given: Mapping[str, Any], key: str, skip: int = 0
) -> dict[str, Any]:
    """Keyword arguments for `target`, defaults included, after its first `skip` parameters."""
    parameters = list(inspect.signature(target).parameters.values())[skip:]
    named = {p.name: p for p in parameters if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)}
    if not any(p.kind == p.VAR_KEYWORD for p in parameters):
        for name in given:
            if name not in named:
                raise BadKeyError(_join(key, name), f"unknown key. {suggest(name, named)}")
    result = dict(given)
    for name, parameter in named.items():
        if name in given:
            result[name] = convert(given[name], _annotation(target, parameter), _join(key, name))
        elif parameter.default is parameter.empty:
            raise BadKeyError(_join(key, name), "is missing, and has no default. Give it a value.")
        elif not dataclasses.is_dataclass(target):
            result[name] = parameter.default
    return result


def convert(value: Any, annotation: Any, key: str) -> Any:
    """`value` as the type `annotation`. Types that a config cannot express are passed through."""
    origin, inner = typing.get_origin(annotation) or annotation, typing.get_args(annotation)
    if origin in (typing.Union, types.UnionType):
        return _convert_union(value, inner, key)
    if origin is Literal:
        if value not in inner:
            raise _WrongType(key, f"{value!r} is not allowed. {suggest(value, inner)}")
        return value
    if dataclasses.is_dataclass(origin) and isinstance(origin, type):
        return value if isinstance(value, origin) else _convert_dataclass(value, origin, key)
    if origin in (dict, abc.Mapping):
        _expect(isinstance(value, Mapping), value, annotation, key)
        return _convert_table(value, inner[1] if inner else Any, key)
    if origin in (list, tuple, abc.Sequence):
        _expect(isinstance(value, list | tuple), value, annotation, key)
        fixed = origin is tuple and inner and inner[-1] is not Ellipsis
        _expect(not fixed or len(value) == len(inner), value, annotation, key)
        kinds = inner if fixed else [inner[0] if inner else Any] * len(value)
        items = [
            convert(item, kind, f"{key}[{i}]")
            for i, (item, kind) in enumerate(zip(value, kinds, strict=True))
        ]
        return tuple(items) if origin is tuple else items
    if origin is float:
        _expect(
            isinstance(value, Real) and not isinstance(value, bool) and not math.isnan(value),
            value,
            float,
            key,
        )
        return float(value)
    if origin in (bool, int, str, type(None)):
        _expect(type(value) is origin, value, annotation, key)
    return value


@contextmanager
def blame(key: str) -> Iterator[None]:
    """Put `key` before any config error from inside that names no key of its own."""
    try:
        yield
    except BadKeyError:
        raise
    except ConfigError as error:
        if str(error).startswith(key):
            raise
        raise BadKeyError(key, str(error)) from None


def require_positive(cfg: object, *names: str) -> None:
    """For a dataclass's `__post_init__`: each of these fields is above zero and finite, or null."""
    for name in names:
        if (value := getattr(cfg, name)) is not None and not 0 < value < math.inf:
            raise BadKeyError(name, f"must be above 0, and is {value}.")


def _convert_dataclass(value: Any, schema: type, key: str) -> Any:
    _expect(isinstance(value, Mapping), value, schema, key)
    # A section set to null is as good as absent.
    sections = {
        field.name for field in dataclasses.fields(schema) if callable(field.default_factory)
    }
    fields = arguments(
        schema, {name: v for name, v in value.items() if v is not None or name not in sections}, key
    )
    try:
        instance = schema(**fields)
    except BadKeyError as error:
        raise BadKeyError(_join(key, error.key), error.problem) from None
    if isinstance(instance, CallCfg):
        instance.bind(key)
    return instance


def _convert_table(table: Mapping[str, Any], kind: Any, key: str) -> dict[str, Any]:
    removable = dataclasses.is_dataclass(kind)
    return {
        str(name): convert(item, kind, _join(key, name))
        for name, item in table.items()
        if item is not None or not removable
    }


def _convert_union(value: Any, options: tuple[Any, ...], key: str) -> Any:
    errors = []
    for option in options:
        try:
            return convert(value, option, key)
        except _WrongType as error:
            if error.key != key:  # The shape fits this option, and the mistake lies inside it.
                raise
            errors.append(error)
    if len([option for option in options if option is not type(None)]) == 1:
        raise errors[0]
    raise _WrongType(key, f"expected {' or '.join(map(_describe, options))}, got {value!r}.")


def _annotation(target: Callable[..., Any], parameter: inspect.Parameter) -> Any:
    """A parameter's type. Without a usable annotation, a scalar default gives it."""
    annotation = parameter.annotation
    if isinstance(annotation, str):
        try:
            annotation = eval(annotation, vars(inspect.getmodule(target)))
        except (
            NameError,
            AttributeError,
            TypeError,
        ):  # A name that is imported for type checkers only.
            return Any
    if annotation is parameter.empty:
        return {bool: bool, int: int | float, float: float, str: str}.get(
            type(parameter.default), Any
        )
    return annotation


def _expect(holds: bool, value: Any, annotation: Any, key: str) -> None:
    if not holds:
        advice = (
            " Put it in quotes." if annotation is str and isinstance(value, int | float) else ""
        )
        raise _WrongType(key, f"expected {_describe(annotation)}, got {value!r}.{advice}")


def _describe(annotation: Any) -> str:
    origin, inner = typing.get_origin(annotation) or annotation, typing.get_args(annotation)
    if origin is Literal:
        return " or ".join(map(str, inner))
    if origin is tuple and inner and inner[-1] is not Ellipsis:
        return f"a list of {len(inner)}"
    return _SCALARS.get(origin) or (
        "a list" if origin in (list, tuple, abc.Sequence) else "a mapping"
    )


def _join(key: str, name: object) -> str:
    return f"{key}.{name}" if key else str(name)
