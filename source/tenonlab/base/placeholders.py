"""Refusing the stand-ins that get pasted from a manual, or that an unset shell variable leaves behind."""

import os
import re

from tenonlab.base.errors import ConfigError

# Anywhere in the value: <id>, {id}, ${ID}, $ID, $(id), %ID%, an ellipsis, or /path/to/. Or [id] alone.
_MARKED = re.compile(
    r"<[^<>]*>|\{[^{}]*\}|(^|[\\/_=-])\$[A-Z_(]|%[A-Z]\w*%|(^|[\\/])(\.{3}|…)|(\.{3}|…)$"
    r"|(^|[\\/])path[\\/_-]to([\\/_-]|$)|^\[[A-Z_ -]+\]$",
    re.IGNORECASE,
)
# The whole value, in any case.
_NOTHING = re.compile(
    r"|none|null|nil|undefined|todo|tbd|fixme|placeholder|(change|replace)[_ -]?me|\?+|(asset_)?(x{3,}|n{4,})"
    r"|(my[_ -])?(assembly|asset)[_ -]?id|your[_ -].*|\w+[_-]here",
    re.IGNORECASE,
)
# One step of a path, in capitals, as usage lines write it. In lower case these are ordinary names.
_CAPITALS = re.compile(
    r"(asset_)?([A-Z]+[_-])*(ID|DIR|DIRECTORY|FILE|FOLDER|PATH|NAME|CHECKPOINT|CKPT|YAML|URL)(\.[a-z]+)?"
    r"|YOUR[_-].*|ASSEMBLY|REVISION"
)


def refuse_placeholder(value: str, key: str, example: str) -> None:
    """Raise if `value`, given for the setting or flag `key`, stands for a real value and is not one.

    `example` is a real value. What exists on disk is never a placeholder, so only the rest of a path is judged.
    """
    text = str(value).strip().strip("'\"`").strip()
    rest = _absent_end(text)
    if not text:
        raise ConfigError(
            f"{key} is empty, as an unset shell variable leaves it. Give a real value, such as {example}"
        )
    if (
        _MARKED.search(rest)
        or (rest == text and _NOTHING.fullmatch(text))
        or any(map(_CAPITALS.fullmatch, _steps(rest)))
    ):
        raise ConfigError(
            f"{key}: '{value}' is a placeholder. Give a real value, such as {example}"
        )


def _absent_end(path: str) -> str:
    """What follows the longest start of `path` that exists."""
    ends = [found.start() for found in re.finditer(r"[\\/]|$", path)]
    # Unlike pathlib's, these functions raise nothing for a name that no file could have.
    existing = [end for end in ends if os.path.exists(os.path.expanduser(path[:end]))]  # noqa: PTH110, PTH111
    return path[max(existing, default=0) :]


def _steps(path: str) -> list[str]:
    return re.split(r"[\\/]", path)
