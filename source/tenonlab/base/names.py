"""Finding things by name: dotted names, patterns, optional modules, and what a typo meant."""

import difflib
import re
from collections.abc import Container, Iterable, Mapping, Sequence
from importlib import import_module
from types import ModuleType
from typing import Any, TypeVar

from tenonlab.base.errors import ConfigError, MissingExtraError

T = TypeVar("T")
_MOST_LISTED = 24  # choices in one message


def nearest(name: object, choices: Iterable[str], cutoff: float = 0.6) -> str | None:
    """The choice that `name` may be a typo of. `cutoff` is the least likeness, from 0 to 1."""
    known = [str(choice) for choice in choices]
    matches = difflib.get_close_matches(str(name), known, n=1, cutoff=cutoff)
    return matches[0] if matches else None


def suggest(name: object, choices: Iterable[str]) -> str:
    """A sentence that names the choice nearest to `name`, or lists them if none is near."""
    known = [str(choice) for choice in choices]
    if not known:
        return "There are none to choose from."
    near = nearest(name, known)
    if near:
        return f"Did you mean '{near}'?"
    listed = ", ".join(known[:_MOST_LISTED])
    ending = ", ..." if len(known) > _MOST_LISTED else "."
    return f"Choose from: {listed}{ending}"


def free_name(name: str, taken: Container[str]) -> str:
    """`name`, with as many underscores after it as make it differ from all of `taken`."""
    while name in taken:
        name += "_"
    return name


def lookup(dotted: str, key: str) -> Any:
    """The object called `package.module.name`. `key` is the config key that asked for it."""
    module_name, _, attribute = dotted.replace(":", ".").rpartition(".")
    if not module_name or module_name.startswith("."):
        raise ConfigError(f"{key}: '{dotted}' is not a dotted name, such as tenonlab.mdp.is_alive.")
    try:
        module = import_module(module_name)
    except ImportError as error:
        raise ConfigError(
            f"{key}: cannot import '{module_name}' ({error}). Check its spelling and install. "
            "An extension that is not installed must be named in TENONLAB_EXTENSIONS."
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
    """The commands that install an extra, in a checkout and anywhere else."""
    advice = f'In a Tenon Lab checkout: pip install ".[{extra}]"'
    # Named one by one, its packages need no source of Tenon Lab itself.
    packages = sorted(f'"{package}"' for package in _requirements_of(extra))
    if packages:
        advice += f"\nAnywhere else: pip install {' '.join(packages)}"
    return advice


def match(
    patterns: str | Sequence[str], names: Sequence[str], what: str, preserve_order: bool = False
) -> list[int]:
    """Find the names that a pattern matches in full. A pattern that matches none is an error.

    Args:
        patterns: One regular expression or several.
        names: The names to choose from.
        what: What they are names of, such as `joint`, for the message.
        preserve_order: Order the result by pattern, and not as in `names`.

    Returns:
        Indices into `names`, each once.
    """
    if isinstance(patterns, str):
        patterns = [patterns]
    found: list[int] = []
    for pattern in patterns:
        try:
            hits = [index for index, name in enumerate(names) if re.fullmatch(pattern, name)]
        except re.error as error:
            raise ConfigError(
                f"'{pattern}' is not a regular expression ({error}). For any text write '.*'."
            ) from None
        if not hits:
            raise ConfigError(f"no {what} matches '{pattern}'. {suggest(pattern, names)}")
        found += [index for index in hits if index not in found]
    return found if preserve_order else sorted(found)


def spread(values: T | Mapping[str, T], names: Sequence[str], what: str, default: T) -> list[T]:
    """Give each name a value.

    Args:
        values: One value for all, or a table by pattern, in which later patterns win.
        names: The names that get a value.
        what: What they are names of, such as `joint`, for the message.
        default: The value of a name that no pattern matches.

    Returns:
        One value for each of `names`.
    """
    if not isinstance(values, Mapping):
        return [values] * len(names)
    result = [default] * len(names)
    for pattern, value in values.items():
        for index in match(pattern, names, what):
            result[index] = value
    return result


def in_order(
    key: str,
    values: float | list[float] | dict[str, float] | None,
    names: list[str],
    kind: str,
    default: float,
) -> list[float]:
    """As `spread`, but `values` may also list one for each name. `key` names them in errors."""
    if not isinstance(values, list):
        return spread(default if values is None else values, names, kind, default)
    if len(values) != len(names):
        raise ConfigError(
            f"{key} has {len(values)} values, and needs one for each {kind}: {', '.join(names)}."
        )
    return values


def _requirements_of(extra: str) -> set[str]:
    from importlib.metadata import distributions

    packages = set()
    for distribution in distributions(name="tenonlab"):
        for requirement in distribution.requires or []:
            package, _, marker = requirement.partition(";")
            if re.search(f"extra == .{extra}.$", marker):
                packages.add(package)
    return packages
