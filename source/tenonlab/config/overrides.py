"""Overrides in Hydra's grammar: `key=value`, `+key=value`, `~key`."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.errors import HydraException

from tenonlab.base.errors import ConfigError

_PLAIN_TEXT = re.compile(r"(\+{0,2}[\w.]+)=([^\[\]{}'\",]*)", re.DOTALL)


@dataclass(frozen=True)
class Override:
    path: tuple[str, ...]
    value: Any
    text: str = ""
    adds: bool = False
    """Written with `+`."""

    @property
    def key(self) -> str:
        return ".".join(self.path)


def parse_overrides(texts: Sequence[str]) -> list[Override]:
    if isinstance(texts, str):
        raise ConfigError(f"overrides must be a list of strings. Write [{texts!r}].")
    return [_parse(text) for text in texts]


def overrides_from(
    tree: Mapping[str, Any], path: tuple[str, ...] = (), whole_terms: bool = True
) -> Iterator[Override]:
    """One override per leaf or term of a nested mapping. At the top, a dotted key stands for nesting."""
    for name, value in tree.items():
        here = (*path, str(name)) if path else tuple(str(name).split("."))
        if isinstance(value, Mapping) and value and not (whole_terms and "func" in value):
            yield from overrides_from(value, here, whole_terms)
        else:
            yield Override(here, value, adds=True)


def _parse(text: str) -> Override:
    try:
        parsed = OverridesParser.create().parse_override(text)
    except HydraException:
        # Hydra's grammar refuses ordinary paths: those with accents or parentheses, for instance.
        if plain := _PLAIN_TEXT.fullmatch(text):
            return Override(
                tuple(plain[1].lstrip("+").split(".")), plain[2], text, text.startswith("+")
            )
        raise ConfigError(
            f"Cannot read the override {text!r}. Write key=value, as in num_envs=64."
        ) from None
    if parsed.is_sweep_override():
        raise ConfigError(
            f"{text!r} lists several values. Add --multirun to sweep, or write a list as [a,b]."
        )
    value = None if parsed.is_delete() else parsed.value()
    return Override(
        tuple(parsed.key_or_group.split(".")), value, text, parsed.is_add() or parsed.is_force_add()
    )
