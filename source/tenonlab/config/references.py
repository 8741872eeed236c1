"""Reading the `${dotted.key}` references of config data that is not yet resolved."""

import re
from collections.abc import Iterable
from copy import deepcopy

from tenonlab.base.errors import ConfigError
from tenonlab.base.schema import ConfigData, ConfigValue

_REFERENCE = re.compile(r"\$\{(?:oc\.select:)?([\w.]+)(?:,\s*\w+)?\}")
"""`${KEY}`, or `${oc.select:KEY,DEFAULT}` for a key that may be absent."""
_CHOICE = re.compile(r"\$\{oc\.select:([\w.]+)\.\$\{([\w.]+)\},\s*(\d+\.?\d*)\}")
"""A number from a table, by the value of another key, or else a default."""
_LONGEST_CHAIN = 16  # references; a longer chain is taken for a loop


def literal(value: ConfigValue) -> ConfigValue:
    """Text, or data that holds text, as a config must hold it to give it back as it is.

    A path that contains `${` would otherwise be read as a reference.
    """
    if isinstance(value, dict):
        return {key: literal(item) for key, item in value.items()}
    if isinstance(value, list):
        return [literal(item) for item in value]
    if isinstance(value, str):
        # Only the backslashes right before it count as escapes, so only those are doubled.
        return re.sub(r"(\\*)\$\{", r"\1\1\\${", value)
    return value


def value_at(node: ConfigValue, path: Iterable[str]) -> ConfigValue:
    """The value at `path`, or None if there is none. References are not followed."""
    for name in path:
        node = node.get(name) if isinstance(node, dict) else None
    return node


def referred_path(value: ConfigValue) -> list[str] | None:
    """The path that `value` refers to, if all of it is one reference."""
    if not isinstance(value, str):
        return None
    reference = _REFERENCE.fullmatch(value)
    return reference[1].split(".") if reference else None


def chosen_number(value: ConfigValue, resolved: ConfigData) -> ConfigValue:
    """What `value` gives in `resolved` if it is `${oc.select:TABLE.${KEY},DEFAULT}`, else None."""
    choice = _CHOICE.fullmatch(value) if isinstance(value, str) else None
    if choice is None:
        return None
    table, key, default = choice.groups()
    name = str(value_at(resolved, key.split(".")))
    number = value_at(resolved, [*table.split("."), name])
    return float(default) if number is None else number


def expanded(source: ConfigData, value: ConfigValue) -> ConfigValue:
    """A copy of the mapping or list that `value` refers to. Any other value is returned as is."""
    target = value
    for _ in range(_LONGEST_CHAIN):
        path = referred_path(target)
        if path is None:
            break
        target = value_at(source, path)
    else:
        raise ConfigError(f"{value} refers to itself. Give it a value.")
    if target is not value and isinstance(target, dict | list):
        return deepcopy(target)
    return value


def task_settings(source: ConfigData) -> frozenset[str]:
    """The keys under `task` that something refers to: `assembly_id`, `socket` and `socket.pos`."""
    paths = [path[1:] for path in referred_paths(source) if path[0] == "task" and path[1:]]
    return frozenset(".".join(path[:length]) for path in paths for length in (1, 2))


def referred_paths(source: ConfigData) -> list[list[str]]:
    """The path of each reference in `source`."""
    return [key.split(".") for key in _REFERENCE.findall(repr(source))]


def is_read_whole(source: ConfigData, key: str) -> bool:
    """Whether a reference takes all of a section, or picks from it by another key's value."""
    return re.search(rf"[{{:]\s*{re.escape(key)}\s*([,}}\[]|\.\$)", repr(source)) is not None


def original_key(source: ConfigData, key: str) -> str:
    """The key that holds the value of `key`, at the end of any references on the way to it."""
    path = key.split(".")
    node: ConfigValue = source
    for depth, step in enumerate(path):
        name, bracket, index = step.partition("[")
        if not isinstance(node, dict) or name not in node:
            break
        node = node[name]
        original = referred_path(node)
        if original is not None:
            start = ".".join(original) + bracket + index
            return original_key(source, ".".join([start, *path[depth + 1 :]]))
    return key
