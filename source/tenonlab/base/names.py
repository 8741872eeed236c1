"""Finding things by name: dotted paths, patterns, optional modules, and the nearest match to a typo."""

import difflib
import re
from collections.abc import Iterable, Mapping, Sequence
from importlib import import_module
from types import ModuleType
from typing import Any, TypeVar

from tenonlab.base.errors import ConfigError, MissingExtraError

T = TypeVar("T")
_MOST_LISTED = 24


def nearest(name: object, choices: Iterable[str], cutoff: float = 0.6) -> str | None:
    """The choice that `name` may be a typo of. `cutoff` is the least likeness, from 0 to 1."""
    return next(
        iter(difflib.get_close_matches(str(name), [str(choice) for choice in choices], 1, cutoff)),
        None,
    )


def suggest(name: object, choices: Iterable[str]) -> str:
    """A sentence that names the choice nearest to `name`, or lists the choices when none is near."""
    known = [str(choice) for choice in choices]
    if near := nearest(name, known):
        return f"Did you mean '{near}'?"
    if not known:
        return "There are none to choose from."
    return f"Choose from: {', '.join(known[:_MOST_LISTED])}{', ...' if len(known) > _MOST_LISTED else '.'}"


def lookup(dotted: str, key: str) -> Any:
    """The object called `package.module.name`. `key` is the config key that asked for it."""
    module_name, _, attribute = dotted.replace(":", ".").rpartition(".")
    if not module_name or module_name.startswith("."):
        raise ConfigError(f"{key}: '{dotted}' is not a dotted name, such as tenonlab.mdp.is_alive.")
    try:
        module = import_module(module_name)
    except ImportError as error:
        raise ConfigError(
            f"{key}: cannot import '{module_name}' ({error}). Check its spelling and install."
        ) from error
    if not hasattr(module, attribute):
        public = [name for name in dir(module) if not name.startswith("_")]
        raise ConfigError(
            f"{key}: {module_name} has no '{attribute}'. {suggest(attribute, public)}"
        )
    return getattr(module, attribute)


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a module that comes with one of the package's extras."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"This needs {error.name}, from the '{extra}' extra. {how_to_add(extra)}"
        ) from error


def how_to_add(extra: str) -> str:
    """The commands that install an extra. Its packages, named one by one, need no source of Tenon Lab itself."""
    from importlib.metadata import distributions

    lines = [line for found in distributions(name="tenonlab") for line in found.requires or []]
    packages = sorted(
        {f'"{line.partition(";")[0]}"' for line in lines if re.search(f"extra == .{extra}.$", line)}
    )
    elsewhere = f"\nAnywhere else: pip install {' '.join(packages)}" if packages else ""
    return f'In a Tenon Lab checkout: pip install ".[{extra}]"{elsewhere}'


def match(
    patterns: str | Sequence[str], names: Sequence[str], what: str, preserve_order: bool = False
) -> list[int]:
    """Indices of the names that a pattern matches in full: in the names' order, or else in the patterns'."""
    found: dict[int, None] = {}
    for pattern in [patterns] if isinstance(patterns, str) else patterns:
        try:
            hits = [index for index, name in enumerate(names) if re.fullmatch(pattern, name)]
        except re.error as error:
            raise ConfigError(
                f"'{pattern}' is not a regular expression ({error}). For any text write '.*'."
            ) from None
        if not hits:
            raise ConfigError(f"no {what} matches '{pattern}'. {suggest(pattern, names)}")
        found.update(dict.fromkeys(hits))
    return list(found) if preserve_order else sorted(found)


def spread(values: T | Mapping[str, T], names: Sequence[str], what: str, default: T) -> list[T]:
    """One value per name, from one value for all or from a table of patterns, in which later patterns win."""
    if not isinstance(values, Mapping):
        return [values] * len(names)
    result = [default] * len(names)
    for pattern, value in values.items():
        for index in match(pattern, names, what):
            result[index] = value
    return result
