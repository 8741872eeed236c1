"""Bodies, geoms and sites as one kind of thing: what a foot or a trunk may be in a model file."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from tenonlab.base.errors import ConfigError
from tenonlab.base.names import match, suggest

KINDS = ("body", "geom", "site")
"""In the order in which a pattern of `body_names` is tried on them."""


class Element(NamedTuple):
    kind: str
    id: int
    """Its place among its owner's names of that kind."""


def find_elements(
    patterns: Mapping[str, str | Sequence[str] | None],
    names: Mapping[str, Sequence[str]],
    what: str,
    preserve_order: bool = False,
) -> list[Element]:
    """Select bodies, geoms and sites by name.

    A pattern for bodies that matches none is tried on the geoms, and then on the sites. With
    `geom:` or `site:` before it, it is tried on that kind alone.

    Args:
        patterns: Regular expressions by kind.
        names: The names to choose from, by kind.
        what: Whose they are, for messages, with `{}` for the kind: `{} of 'robot'`.
        preserve_order: Keep the order of the patterns, instead of bodies, geoms and sites, each
            as in `names`.
    """
    found: list[Element] = []
    for kind in KINDS:
        given = patterns.get(kind)
        for pattern in [given] if isinstance(given, str) else given or []:
            true_kind = kind
            if kind == "body":
                true_kind, pattern = _kind_of(pattern, names, what)
            ids = match(pattern, names[true_kind], what.format(true_kind))
            found += [Element(true_kind, index) for index in ids]
    unique = list(dict.fromkeys(found))
    return unique if preserve_order else sorted(unique)  # The kinds are in alphabetical order.


def _kind_of(pattern: str, names: Mapping[str, Sequence[str]], what: str) -> tuple[str, str]:
    """The kind of element that a pattern of `body_names` means, and the pattern for that kind."""
    try:
        expression = re.compile(pattern)
    except re.error:
        return "body", pattern  # For `match` to explain.
    for kind in KINDS:
        if any(expression.fullmatch(name) for name in names[kind]):
            return kind, pattern
    kind, _, rest = pattern.partition(":")
    if kind in KINDS and rest:
        return kind, rest
    known = [name for kind in KINDS for name in names[kind]]
    raise ConfigError(
        f"no {what.format('body')} matches '{pattern}', nor any geom or site. "
        f"{suggest(pattern, known)}"
    )
