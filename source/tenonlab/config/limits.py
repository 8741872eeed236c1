"""How deep and how large a config may be. Past that, libraries overflow their stacks or hang."""

import re
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate
from pathlib import Path

import yaml

from tenonlab.base.errors import ConfigError, FileError
from tenonlab.base.files import invalid_yaml, read_text
from tenonlab.base.schema import ConfigValue

MOST_LEVELS = 32
MOST_VALUES = 100_000
MOST_DIGITS = 4_300  # of an integer, as Python reads and prints it

_TOO_DEEP = f"is nested more than {MOST_LEVELS} levels deep, or contains itself. Flatten it."
_TOO_LARGE = (
    f"holds more than {MOST_VALUES:,} keys and values. Keep large data in a file of its own."
)
_TOO_LONG = f"holds a number of more than {MOST_DIGITS:,} digits. Give a smaller one."
YAML_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


@dataclass
class _Extent:
    """Of a YAML node, with its aliases written out."""

    anchor: str | None = None
    levels: int = 0
    values: int = 1


def read_yaml_text(path: Path) -> str:
    """The text of a YAML file that is within the limits, and so is safe to load."""
    text = read_text(path)
    try:
        _measure(text, path)
    except yaml.YAMLError as error:
        raise invalid_yaml(path, error) from None
    return text


def require_within_limits(data: ConfigValue, what: str) -> None:
    """The same limits for plain data, such as a checkpoint's config. `what` names it."""
    level = [data]
    values = 0
    for _ in range(MOST_LEVELS + 1):
        inner: list[ConfigValue] = []
        for value in level:
            if isinstance(value, dict):
                inner += value.values()
            elif isinstance(value, list | tuple):
                inner += value
            if values + len(inner) > MOST_VALUES:
                raise ConfigError(f"{what} {_TOO_LARGE}")
        if not inner:
            return
        values += len(inner)
        level = inner
    raise ConfigError(f"{what} {_TOO_DEEP}")


def require_readable(override: str) -> None:
    """The limits for an override as it is typed, before a recursive parser reads it."""
    key, _, value = override.partition("=")
    depths = accumulate((letter in "[{(") - (letter in "]})") for letter in value)
    if max(key.count("."), max(depths, default=0)) > MOST_LEVELS:
        raise ConfigError(f"The override {override[:60]}... {_TOO_DEEP}")
    if _has_long_number(override):
        raise ConfigError(f"The override {override[:60]}... {_TOO_LONG}")


def _has_long_number(text: str) -> bool:
    return any(len(run) > MOST_DIGITS for run in re.findall(r"\d+", text.replace("_", "")))


@lru_cache(maxsize=256)  # Each check of a config reads every task's file again.
def _measure(text: str, path: Path) -> None:
    """Follow the parser's events, which takes no recursion and writes no alias out."""
    open_nodes = [_Extent()]
    anchors: dict[str | None, _Extent] = {}
    for event in yaml.parse(text, YAML_LOADER):
        if isinstance(event, yaml.CollectionStartEvent):
            open_nodes.append(_Extent(event.anchor, levels=1))
            # Until it ends, an alias to it lies within it, and is infinitely deep.
            anchors[event.anchor] = _Extent(levels=MOST_LEVELS + 1)
            node = _Extent(values=0)
        elif isinstance(event, yaml.CollectionEndEvent):
            node = open_nodes.pop()
            anchors[node.anchor] = node
        elif isinstance(event, yaml.AliasEvent):
            node = anchors.get(event.anchor, _Extent())
        elif isinstance(event, yaml.ScalarEvent):
            if _has_long_number(event.value):
                raise FileError(f"{path} {_TOO_LONG}")
            node = _Extent()
        else:
            continue
        parent = open_nodes[-1]
        parent.levels = max(parent.levels, node.levels + 1)
        parent.values += node.values
        if len(open_nodes) - 1 + node.levels > MOST_LEVELS:
            raise FileError(f"{path} {_TOO_DEEP}")
        if parent.values > MOST_VALUES:
            raise FileError(f"{path} {_TOO_LARGE}")
