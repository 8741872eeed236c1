"""Refusing the stand-ins that get pasted from a manual, or that an unset shell variable leaves behind."""

import os
import re

from tenonlab.base.errors import ConfigError

# Any part of the value: <id>, {id}, ${ID}, $ID, $(id), %ID%, an ellipsis, or /path/to/.
_MARKED = re.compile(
    r"<[^<>]*>|\{[^{}]*\}|(^|[\\/_=-])\$[A-Za-z_(]|%[A-Za-z_]\w*%|(^|[\\/])(\.{3,}|…)|(\.{3}|…)$"
    r"|(^|[\\/])path[\\/_-]to([\\/_-]|$)|^\[[A-Za-z_ -]+\]$",
    re.IGNORECASE,
)
# The whole value, in any case.
_NOTHING = re.compile(
    r"|none|null|nil|undefined|todo|tbd|fixme|placeholder|(change|replace)[_ -]?me|\?+|x{3,}|n{4,}"
    r"|(asset_)?(my[_ -])?(assembly|asset)[_ -]?id|your[_ -].*|.*[_ -](goes[_ -])?here",
    re.IGNORECASE,
)
# One step of a path, in capitals. In lower case these are ordinary names, and so is a step such as ASSETS or RUN.
_NOUN = "ID|DIR|DIRECTORY|FILE|FOLDER|PATH|NAME|CHECKPOINT|CKPT|YAML|URL"
_CAPITALS = re.compile(rf"(asset_)?([A-Z]+[_-])*({_NOUN})|YOUR[_-].*")
_WHOLE_CAPITALS = {"ASSEMBLY", "PLUG", "SOCKET", "RUN", "N", "X"}


def refuse_placeholder(value: str, key: str, example: str) -> None:
    """Raise if `value`, given for the setting or flag `key`, stands for a real value and is not one.

    `example` is a real value. The name of something that exists on disk is never a placeholder.
    """
    text = str(value).strip().strip("'\"`").strip()
    if not _is_placeholder(text) or (text and os.path.exists(os.path.expanduser(value))):  # noqa: PTH110, PTH111 (never raise)
        return
    what = f"'{value}' is a placeholder" if text else "is empty, as an unset shell variable would leave it"
    raise ConfigError(f"{key} {what}. Give a real value, such as {example}")


def _is_placeholder(text: str) -> bool:
    if _MARKED.search(text) or text in _WHOLE_CAPITALS:
        return True
    steps = re.split(r"[\\/]", text)
    if len(steps) == 1 and _NOTHING.fullmatch(text):
        return True
    # A real folder may be called anything, so judge only the steps that do not exist.
    return any(
        _CAPITALS.fullmatch(step) and not os.path.exists(os.path.expanduser("/".join(steps[: index + 1])))  # noqa: PTH110, PTH111
        for index, step in enumerate(steps)
    )
