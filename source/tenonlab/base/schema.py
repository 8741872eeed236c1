"""Checking plain config data against annotations: a dataclass's fields, or a term's parameters."""

import dataclasses
import inspect
import math
import types
import typing
from collections import abc
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from numbers import Real
from typing import Annotated, Any, ClassVar, Literal, TypeVar

from tenonlab.base.errors import BadKeyError, ConfigError
from tenonlab.base.moved import is_added_param, without_idle_additions
from tenonlab.base.names import lookup, suggest
from tenonlab.base.origin import refuse_unless_stored

ConfigValue = Any
"""What YAML can hold: a scalar, a list or a mapping. Its type is known only once it is checked."""
ConfigData = dict[str, ConfigValue]
"""A mapping from a config, before a schema has checked it."""

_ORDERED = "low <= high"
Range = Annotated[tuple[float, float], _ORDERED]
"""[low, high]. The schema refuses a reversed one. The two may be equal."""
IntRange = Annotated[tuple[int, int], _ORDERED]
"""The same of whole numbers."""

T = TypeVar("T")

_LARGEST_C_INT = 2**31 - 1
_FLOAT32_OVERFLOWS = 2.0**128
_BEYOND_FLOAT32 = "is beyond ±3.4e38, the range of float32. Make it smaller."
_SEQUENCES = (list, tuple, abc.Sequence)
_SCALARS: dict[object, str] = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text",
    type(None): "null",
}
# A parameter without an annotation takes the type of its default. `std=1` may be given 0.5.
_TYPE_BY_DEFAULT: dict[type, object] = {bool: bool, int: int | float, float: float, str: str}


class _WrongType(BadKeyError):
    """A value of another type, which the next option of a union may yet accept."""


@dataclasses.dataclass(kw_only=True)
class CallCfg:
    """A function or class by dotted name, and the parameters to give it."""

    func: str
    params: ConfigData = dataclasses.field(default_factory=dict)

    supplied: ClassVar[tuple[str, ...]] = ("env",)
    """What the caller passes before the parameters. A class is built with only the first."""

    def bind(self, key: str) -> tuple[Callable[..., Any], dict[str, Any]]:
        """Find `func`, and check `params` against its signature.

        Args:
            key: Where this stands in the config, for messages.

        Returns:
            The function or class, and all its keyword arguments, converted to their types.
        """
        func_key = f"{key}.func"
        target = lookup(self.func, func_key)
        if not callable(target):
            raise BadKeyError(func_key, f"{self.func} is neither a function nor a class.")
        supplied = self.supplied[:1] if inspect.isclass(target) else self.supplied
        parameters = _parameters(target)
        if inspect.isclass(target) and [each.name for each in parameters[:2]] == ["cfg", "env"]:
            raise BadKeyError(
                func_key,
                f"{self.func} takes (cfg, env), as in Isaac Lab. Here a class is given its "
                f"parameters once: write `__init__(self, {supplied[0]}, NAME: TYPE, ...)`, "
                "and take them out of `__call__`.",
            )
        leading = parameters[: len(supplied)]
        takes_supplied = len(leading) == len(supplied) and all(
            parameter.kind != parameter.KEYWORD_ONLY and parameter.name not in self.params
            for parameter in leading
        )
        if not takes_supplied:
            raise BadKeyError(
                func_key, f"{self.func} must take ({', '.join(supplied)}) before its parameters."
            )
        given = without_idle_additions(self.params, key, parameters)
        return target, arguments(target, given, f"{key}.params", skip=len(supplied))


def parse(schema: type[T], data: ConfigValue, key: str = "") -> T:
    """Check plain data against a dataclass.

    Args:
        schema: The dataclass.
        data: A mapping of its fields.
        key: Where `data` stands in the config, for messages.

    Returns:
        An instance of `schema`.
    """
    return typing.cast(T, convert(data, schema, key))


def arguments(
    target: Callable[..., object], given: Mapping[str, ConfigValue], key: str, skip: int = 0
) -> dict[str, Any]:
    """Check plain data against a signature.

    Args:
        target: A function or a class. In `left_out`, it may say why it lacks a key of Isaac Lab's.
        given: Values by the name of their parameter.
        key: Where `given` stands in the config, for messages.
        skip: How many parameters at the front the caller passes itself.

    Returns:
        Keyword arguments for `target`, with its defaults unless it is a dataclass.
    """
    named = {}
    takes_any_name = False
    for parameter in _parameters(target)[skip:]:
        if parameter.kind == parameter.VAR_KEYWORD:
            takes_any_name = True
        elif parameter.kind != parameter.VAR_POSITIONAL:
            named[parameter.name] = parameter
    for name in given:
        if name not in named and name in (left_out := getattr(target, "left_out", {})):
            raise BadKeyError(
                _join(key, name), f"leave out this key of Isaac Lab's. {left_out[name]}"
            )
        if name not in named and not takes_any_name:
            raise BadKeyError(_join(key, name), f"unknown key. {suggest(name, named)}")

    result = dict(given)
    for name in given:
        if name not in named and is_added_param(_join(key, name)):
            result[name] = _convert_forwarded(given[name], target, name, _join(key, name))
    for name, parameter in named.items():
        if name in given:
            result[name] = convert(given[name], annotation_of(target, parameter), _join(key, name))
        elif parameter.default is parameter.empty:
            raise BadKeyError(_join(key, name), "is missing, and has no default. Give it a value.")
        elif not dataclasses.is_dataclass(target):
            result[name] = parameter.default
    return result


def convert(value: ConfigValue, annotation: object, key: str) -> Any:
    """`value` as the type `annotation`. Types that a config cannot express are passed through."""
    origin = typing.get_origin(annotation) or annotation
    inner = typing.get_args(annotation)
    if annotation in (Range, IntRange):
        return _convert_range(value, inner[0], key)
    if origin in (typing.Union, types.UnionType):
        return _convert_union(value, inner, key)
    if origin is Literal:
        return _convert_choice(value, inner, key)
    if isinstance(origin, type) and dataclasses.is_dataclass(origin):
        return _convert_dataclass(value, origin, key)
    if origin in (dict, abc.Mapping):
        return _convert_table(value, annotation, key)
    if origin in _SEQUENCES:
        items = _convert_items(value, annotation, key)
        return tuple(items) if origin is tuple else items
    if origin is float:
        return _convert_number(value, key)
    if origin in (bool, int, str, type(None)) and type(value) is not origin:
        raise _wrong_type(value, annotation, key)
    if origin is int and abs(value) >= _FLOAT32_OVERFLOWS:
        refuse_unless_stored(BadKeyError(key, _BEYOND_FLOAT32))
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
    """For a dataclass's `__post_init__`: each of these fields is finite and above zero, or null."""
    for name in names:
        value = getattr(cfg, name)
        if value is not None and not 0 < value < math.inf:
            bound = "finite" if value == math.inf else "above 0"
            raise BadKeyError(name, f"must be {bound}, and is {value}.")


def require_finite(cfg: object, *names: str) -> None:
    """The same for vectors: each holds finite numbers, or is null."""
    for name in names:
        vector = getattr(cfg, name) or ()
        if not all(map(math.isfinite, vector)):
            raise BadKeyError(name, f"must be finite, and is {list(vector)}.")


def require_c_int(cfg: object, *names: str) -> None:
    """The same for a count that MuJoCo or Warp takes: each fits into 32 bits, or is null."""
    for name in names:
        value = getattr(cfg, name)
        if value is not None and value > _LARGEST_C_INT:
            raise BadKeyError(name, f"must be at most {_LARGEST_C_INT:,}. Make it smaller.")


def _convert_forwarded(value: ConfigValue, target: object, name: str, key: str) -> object:
    """A value that a subclass passes on unseen in `**params`, as the type that its base takes."""
    for base in getattr(target, "__mro__", ())[1:]:
        if not inspect.isfunction(constructor := vars(base).get("__init__")):
            continue
        if parameter := inspect.signature(constructor).parameters.get(name):
            return convert(value, annotation_of(base, parameter), key)
    return value


def _convert_choice(value: ConfigValue, choices: tuple[object, ...], key: str) -> object:
    if any(type(value) is type(choice) and value == choice for choice in choices):
        return value
    error = _WrongType(key, f"{value!r} is not allowed. {suggest(value, map(str, choices))}")
    if value not in choices:
        raise error
    refuse_unless_stored(error)  # To Python, 0 equals False and 3.0 equals 3.
    return value


def _convert_number(value: ConfigValue, key: str) -> float:
    if not isinstance(value, Real) or isinstance(value, bool):
        raise _wrong_type(value, float, key)
    try:
        number = float(value)
    except OverflowError:
        raise BadKeyError(key, _BEYOND_FLOAT32) from None
    if math.isnan(number):
        raise _wrong_type(value, float, key)
    if _FLOAT32_OVERFLOWS <= abs(number) < math.inf:
        refuse_unless_stored(BadKeyError(key, _BEYOND_FLOAT32))
    return number


def _convert_range(value: ConfigValue, pair: object, key: str) -> tuple[float, float]:
    low, high = convert(value, pair, key)
    if low > high:
        problem = f"expected [low, high] with low <= high, got {list(value)}. Swap the two."
        refuse_unless_stored(BadKeyError(key, problem))
    return low, high


def _convert_dataclass(value: ConfigValue, schema: type, key: str) -> object:
    if isinstance(value, schema):
        return value
    if not isinstance(value, Mapping):
        raise _wrong_type(value, schema, key)
    given = dict(value)
    for field in dataclasses.fields(schema):
        is_section = field.default_factory is not dataclasses.MISSING
        if is_section and given.get(field.name) is None:
            given.pop(field.name, None)  # A section set to null is as good as absent.
    fields = arguments(schema, given, key)
    try:
        instance = schema(**fields)
    except BadKeyError as error:
        raise BadKeyError(_join(key, error.key), error.problem) from None
    if isinstance(instance, CallCfg):
        instance.bind(key)
    return instance


def _convert_table(value: ConfigValue, annotation: object, key: str) -> dict[str, object]:
    if not isinstance(value, Mapping):
        raise _wrong_type(value, annotation, key)
    inner = typing.get_args(annotation)
    item_type = inner[1] if inner else object
    table = {}
    for name, item in value.items():
        is_removed = item is None and dataclasses.is_dataclass(item_type)
        if not is_removed:
            table[str(name)] = convert(item, item_type, _join(key, name))
    return table


def _convert_items(value: ConfigValue, annotation: object, key: str) -> list[object]:
    length = fixed_length(annotation)
    if not isinstance(value, list | tuple) or length not in (None, len(value)):
        raise _wrong_type(value, annotation, key)
    item_types = typing.get_args(annotation) or (object,)
    items = []
    for index, item in enumerate(value):
        item_type = item_types[0] if length is None else item_types[index]
        items.append(convert(item, item_type, f"{key}[{index}]"))
    return items


def _convert_union(value: ConfigValue, options: tuple[object, ...], key: str) -> object:
    errors = []
    for option in options:
        try:
            return convert(value, option, key)
        except _WrongType as error:
            if error.key != key:  # The shape fits this option, and the mistake lies inside it.
                raise
            errors.append(error)
    is_plain_optional = len(options) == 2 and type(None) in options
    if is_plain_optional:
        raise errors[0]
    expected = " or ".join(_describe(option) for option in options)
    raise _WrongType(key, f"expected {expected}, got {value!r}.")


def _parameters(target: Callable[..., object]) -> list[inspect.Parameter]:
    return list(inspect.signature(target).parameters.values())


def annotation_of(target: Callable[..., object], parameter: inspect.Parameter) -> object:
    """A parameter's type, or `object` if it is not known."""
    annotation = parameter.annotation
    if annotation is parameter.empty:
        return _TYPE_BY_DEFAULT.get(type(parameter.default), object)
    if not isinstance(annotation, str):
        return annotation
    # A class may inherit its parameters from another module, whose names the annotations use.
    authors = [base for base in getattr(target, "__mro__", ()) if "__init__" in vars(base)]
    try:
        return eval(annotation, vars(inspect.getmodule(authors[0] if authors else target)))
    except (NameError, AttributeError, TypeError):  # A name imported for type checkers only.
        return object


def fixed_length(annotation: object) -> int | None:
    """The length of a type such as `tuple[float, float]`. None for any other type."""
    inner = typing.get_args(annotation)
    if typing.get_origin(annotation) is tuple and inner and inner[-1] is not Ellipsis:
        return len(inner)
    return None


def _wrong_type(value: ConfigValue, annotation: object, key: str) -> _WrongType:
    problem = f"expected {_describe(annotation)}, got {value!r}."
    if annotation is str and isinstance(value, int | float):
        problem += " Put it in quotes."
    return _WrongType(key, problem)


def _describe(annotation: object) -> str:
    if annotation in (Range, IntRange):
        return "a list of 2"
    origin = typing.get_origin(annotation) or annotation
    if origin is Literal:
        return " or ".join(str(option) for option in typing.get_args(annotation))
    if origin in _SEQUENCES:
        length = fixed_length(annotation)
        return "a list" if length is None else f"a list of {length}"
    return _SCALARS.get(origin, "a mapping")


def _join(key: str, name: object) -> str:
    return f"{key}.{name}" if key else str(name)
