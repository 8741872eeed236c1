"""Parsing overrides. Their grammar is Hydra's: `key=value`, `+key=value`, `~key`.

That grammar cannot read ordinary paths, so a path is taken as it is typed, as far as it is on disk.
"""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException

from tenonlab.base.errors import ConfigError
from tenonlab.base.placeholders import start_on_disk
from tenonlab.base.schema import ConfigValue, convert
from tenonlab.config import registry
from tenonlab.config.limits import require_readable
from tenonlab.config.references import literal

PATH_KEYS = ("run_dir", "resume", "checkpoint", "video", "record", "task.assets_dir")
"""Each takes one path, so its value is never a number, a list or a mapping."""

_ASSEMBLY_KEY = "task.assembly_id"
_ASSIGNMENT = re.compile(r"\+{0,2}(?P<key>[\w.]+)=(?P<value>.*)", re.DOTALL)
_ORDINARY = re.compile(r"[\w./+~-]*", re.ASCII)
_IN_QUOTES = re.compile(r"'(\\.|[^'\\])*'|\"(\\.|[^\"\\])*\"", re.DOTALL)
_TWO_FILES = re.compile(r"\{\s*(plug|socket)\s*:(.*),\s*(plug|socket)\s*:(.*)\}", re.DOTALL)
# A character that Hydra refuses in the key, or a name in quotes in a mapping.
_ODD_NAME = re.compile(r"""^[^=]*[^\w.+~=-][^=]*=|[{,]\s*(["'])[^"']*\1\s*:""", re.ASCII)
# A `${` that is not escaped, and opens neither a reference nor a resolver's call.
_STRAY_OPENING = re.compile(r"(?<!\\)((?:\\\\)*)\$\{(?!\s*[\w.\[\]]+\s*(\}|[:$].*\}))")


@dataclass(frozen=True)
class Override:
    key: str
    """Dotted, as in `task.rewards.success.weight`."""
    path: tuple[str, ...]
    """The key's steps. One from a mapping may hold a dot, as the joint pattern `.*_HAA` does."""
    value: ConfigValue
    text: str = ""
    """As it was typed. It is empty for an override that came from a mapping."""
    adds: bool = False
    """Written with `+`, or given in a mapping."""


def parse_overrides(texts: Sequence[str]) -> list[Override]:
    """One override for each argument of a command line."""
    if isinstance(texts, str):
        raise ConfigError(f"overrides must be a list of strings. Write [{texts!r}].")
    return [_parse(text) for text in texts]


def overrides_from(tree: Mapping[str, ConfigValue]) -> list[Override]:
    """One override for each leaf or term of a mapping. At its top, a dot stands for nesting."""
    overrides = []
    for key, value in tree.items():
        overrides += _flatten(tuple(str(key).split(".")), value)
    return overrides


def split_overrides(overrides: Sequence[Override]) -> tuple[list[Override], list[Override]]:
    """The choices of a file, such as `sim=warp`, and the overrides of a value."""
    groups = registry.config_groups()
    choices = [override for override in overrides if _is_choice(override, groups)]
    values = [override for override in overrides if not _is_choice(override, groups)]
    return choices, values


def take_trust(overrides: Sequence[Override]) -> tuple[list[Override], bool | None]:
    """The overrides without `trust=...`, and its value if it is given.

    It never becomes a key of the config, or a stored file could vouch for itself.
    """
    trust = None
    for override in overrides:
        if override.key == "trust":
            trust = convert(override.value, bool, "trust")
    return [override for override in overrides if override.key != "trust"], trust


def split_values(text: str) -> list[str]:
    """The values that `a,b` lists. A comma in a name that is on disk parts none."""
    values = []
    while True:
        start = start_on_disk(text, ",/" + os.sep)
        end, comma, text = text.removeprefix(start).partition(",")
        values.append(start + end)
        if not comma:
            return values


def is_awkward_path(text: str) -> bool:
    """Whether `text` starts with a path on disk that Hydra's grammar would refuse or misread."""
    return not _ORDINARY.fullmatch(text) and not _ORDINARY.fullmatch(start_on_disk(text))


def _is_choice(override: Override, groups: Collection[str]) -> bool:
    return override.key in groups and not isinstance(override.value, dict)


def _flatten(path: tuple[str, ...], value: ConfigValue) -> list[Override]:
    is_section = isinstance(value, Mapping) and len(value) > 0 and "func" not in value
    if not is_section:
        return [Override(".".join(path), path, _keeping_paths(value), adds=True)]
    overrides = []
    for name, item in value.items():
        overrides += _flatten((*path, str(name)), item)
    return overrides


def _parse(text: str) -> Override:
    assignment = _ASSIGNMENT.fullmatch(text)
    if assignment and _is_one_path(assignment["key"], assignment["value"]):
        return _assigning(assignment, _path(assignment["value"]))
    require_readable(text)
    try:
        parsed = OverridesParser.create().parse_override(text)
    except HydraException:
        if assignment is None:
            raise _unreadable(text) from None
        return _assigning(assignment, _beyond_the_grammar(assignment))
    if parsed.is_sweep_override():
        raise _lists_several(text)
    key = parsed.key_or_group
    value = None if parsed.is_delete() else _keeping_paths(parsed.value())
    adds = parsed.is_add() or parsed.is_force_add()
    return Override(key, tuple(key.split(".")), value, text, adds)


def _assigning(assignment: re.Match[str], value: ConfigValue) -> Override:
    key = assignment["key"]
    text = assignment.string
    return Override(key, tuple(key.split(".")), value, text, adds=text.startswith("+"))


def _is_one_path(key: str, value: str) -> bool:
    if value in ("", "null"):
        return False
    is_on_disk = start_on_disk(value) == value
    if key in PATH_KEYS:
        return is_on_disk or not _IN_QUOTES.fullmatch(value)
    if key == _ASSEMBLY_KEY and is_on_disk:
        return True
    return is_awkward_path(value) and len(split_values(value)) == 1


def _beyond_the_grammar(assignment: re.Match[str]) -> ConfigValue:
    """Read text that Hydra refuses, such as a name with an accent or an apostrophe."""
    value = assignment["value"]
    if assignment["key"] == _ASSEMBLY_KEY:
        if files := _TWO_FILES.fullmatch(value):
            return {files[1]: _items(files[2]), files[3]: _items(files[4])}
        if value.startswith("[") and value.endswith("]"):
            return _items(value)
    elif value.startswith(("[", "{", "'", '"')):
        raise _unreadable(assignment.string)
    if len(split_values(value)) > 1:
        raise _lists_several(assignment.string)
    return _path(value)


def _items(text: str) -> str | list[str]:
    """A list of paths, or one path."""
    stripped = text.strip()
    is_list = stripped.startswith("[") and stripped.endswith("]")
    if is_list and start_on_disk(stripped) != stripped:
        return [_item(item) for item in split_values(stripped[1:-1])]
    return _item(text)


def _item(text: str) -> str:
    """One path of a list or a mapping."""
    if start_on_disk(text) == text:
        return _path(text)
    text = text.strip()
    if _IN_QUOTES.fullmatch(text) and not start_on_disk(text):
        text = str(OverridesParser.create().parse_override(f"item={text}").value())
    return _path(text)


def _path(text: str) -> str:
    """A path as a config holds it. Past what is on disk, it may refer to a key: `runs/${seed}`."""
    start = start_on_disk(text)
    return literal(start) + _STRAY_OPENING.sub(r"\1\1\\${", text.removeprefix(start))


def _keeping_paths(value: ConfigValue) -> ConfigValue:
    """Escape each `${` that is part of a name on disk."""
    if isinstance(value, dict):
        return {name: _keeping_paths(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_keeping_paths(item) for item in value]
    if isinstance(value, str) and "${" in value and "${" in start_on_disk(value):
        return _path(value)
    return value


def _unreadable(text: str) -> ConfigError:
    if _ODD_NAME.search(text):
        return ConfigError(
            f"Cannot read the override {text!r}. Write key=value, with names of only a-z, A-Z, "
            "0-9, _ and -, and no quotes round them. A YAML file may have any name as a key."
        )
    return ConfigError(
        f"Cannot read the override {text!r}. Write key=value, as in num_envs=64. Close each "
        'bracket and quote, and within brackets put text in "double quotes".'
    )


def _lists_several(text: str) -> ConfigError:
    return ConfigError(
        f"{text!r} lists several values. Give one, or write a list as [a,b]. "
        "Only `tenonlab train --multirun` sweeps over values."
    )
