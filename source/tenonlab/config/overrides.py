"""Parsing overrides. Their grammar is Hydra's: `key=value`, `+key=value`, `~key`."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException

from tenonlab.base.errors import ConfigError
from tenonlab.base.schema import ConfigValue, convert
from tenonlab.config import registry

_PLAIN_TEXT = re.compile(r"\+{0,2}(?P<key>[\w.]+)=(?P<value>[^\[\]{}'\",]*)", re.DOTALL)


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


def _is_choice(override: Override, groups: Collection[str]) -> bool:
    return override.key in groups and not isinstance(override.value, dict)


def _flatten(path: tuple[str, ...], value: ConfigValue) -> list[Override]:
    is_section = isinstance(value, Mapping) and len(value) > 0 and "func" not in value
    if not is_section:
        return [Override(".".join(path), path, value, adds=True)]
    overrides = []
    for name, item in value.items():
        overrides += _flatten((*path, str(name)), item)
    return overrides


def _parse(text: str) -> Override:
    try:
        parsed = OverridesParser.create().parse_override(text)
    except HydraException:
        return _parse_plain_text(text)
    if parsed.is_sweep_override():
        raise ConfigError(
            f"{text!r} lists several values. Add --multirun to sweep, or write a list as [a,b]."
        )
    key = parsed.key_or_group
    value = None if parsed.is_delete() else parsed.value()
    adds = parsed.is_add() or parsed.is_force_add()
    return Override(key, tuple(key.split(".")), value, text, adds)


def _parse_plain_text(text: str) -> Override:
    """Hydra's grammar refuses ordinary paths: those with accents or parentheses, for instance."""
    plain = _PLAIN_TEXT.fullmatch(text)
    if plain is None:
        raise ConfigError(
            f"Cannot read the override {text!r}. Write key=value, as in num_envs=64."
        ) from None
    key = plain["key"]
    return Override(key, tuple(key.split(".")), plain["value"], text, adds=text.startswith("+"))
