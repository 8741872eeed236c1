"""Refusing stand-ins that are pasted from a manual, or left behind by an unset shell variable."""

import os
import re

from tenonlab.base.errors import ConfigError

_MARKED = re.compile(  # Anywhere in the value.
    r"""
      <[^<>]*>                               # <id>
    | (?<!\$)\{[^{}]*\}                      # {id}
    | \$\{(?-i:[A-Z][A-Z0-9_]*)\}            # ${ID}
    | (^|[\\/])\$\{[^{}]+\}($|[\\/])         # ${id}, as a whole step of a path
    | (^|[\\/_=-])\$[A-Z_(]                  # $ID, $(id)
    | %[A-Z]\w*%                             # %ID%
    | (^|[\\/])(\.{3}|…) | (\.{3}|…)$        # an ellipsis
    | (^|[\\/])path[\\/_-]to([\\/_-]|$)      # /path/to/
    | ^\[[A-Z_ -]+\]$                        # [id], alone
    """,
    re.IGNORECASE | re.VERBOSE,
)
_STAND_IN_WORD = re.compile(  # The whole value.
    r"""
      none | null | nil | undefined | todo | tbd | fixme | placeholder
    | (change|replace)[_ -]?me
    | \?+
    | (asset_)?(x{3,}|n{4,})
    | (my[_ -])?(assembly|asset)[_ -]?id
    | your[_ -].*
    | \w+[_-]here
    """,
    re.IGNORECASE | re.VERBOSE,
)
# One step of a path, in capitals, as usage lines write it. In lower case these are ordinary names.
_CAPITALS = re.compile(
    r"""
      (asset_)? ([A-Z]+[_-])*
      (ID|DIR|DIRECTORY|FILE|FOLDER|PATH|NAME|CHECKPOINT|CKPT|YAML|URL) (\.[a-z]+)?
    | YOUR[_-].*
    | ASSEMBLY
    | REVISION
    """,
    re.VERBOSE,
)


def refuse_placeholder(value: str, key: str, example: str) -> None:
    """Raise a `ConfigError` if `value` stands for a real value and is not one.

    Args:
        value: What the user gave. Of a path, only the part that is not on disk is judged.
        key: The setting or flag that it was given for.
        example: A real value, for the message.
    """
    text = str(value)
    if not start_on_disk(text):  # On disk, quotes and spaces are part of a name.
        text = text.strip().strip("'\"`").strip()
    advice = f"Give a real value, such as {example}"
    if not text:
        raise ConfigError(f"{key} is empty, as an unset shell variable leaves it. {advice}")
    if _is_placeholder(text):
        raise ConfigError(f"{key}: '{value}' is a placeholder. {advice}")


def _is_placeholder(text: str) -> bool:
    absent = text.removeprefix(start_on_disk(text))
    if _MARKED.search(absent):
        return True
    if absent == text and _STAND_IN_WORD.fullmatch(text):
        return True
    return any(_CAPITALS.fullmatch(step) for step in re.split(r"[\\/]", absent))


def start_on_disk(path: str, step_ends: str = "/" + os.sep) -> str:
    """The longest start of `path` that exists, and is all of it or precedes one of `step_ends`."""
    ends = [index for index, char in enumerate(path) if char in step_ends]
    for end in reversed([*ends, len(path)]):
        # Unlike pathlib's, these functions raise nothing for a name that no file could have.
        if os.path.exists(os.path.expanduser(path[:end])):  # noqa: PTH110, PTH111
            return path[:end]
    return ""
