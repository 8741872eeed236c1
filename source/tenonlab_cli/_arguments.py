"""Reading a command's `key=value` arguments, once. Nothing here imports torch."""

import re
from collections.abc import Sequence

from hydra.core.override_parser.types import Quote, QuotedString

from tenonlab.base.errors import ConfigError
from tenonlab.base.placeholders import refuse_placeholder
from tenonlab_rl import run_folder

_PATH_KEYS = ("run_dir", "resume", "checkpoint", "video", "task.assets_dir")
_INTERPOLATION = re.compile(r"\$\{[a-z][^{}]*\}")
_MAPPING_OR_LIST = re.compile(r"\{.*:.*\}|\[.*\]")
_IN_QUOTES = re.compile(r"'.*'|\".*\"")
_EXAMPLES = {
    "assembly_id": "round_peg or 00015",
    "assets_dir": "~/datasets/automate",
    "cfg_path": "overrides.yaml",
    "disassembly_dir": "demonstrations",
    "run_dir": "runs/first",
    "video": "out.mp4",
}


def read_overrides(arguments: Sequence[str]) -> list[str]:
    """The arguments as overrides for `compose`: paths are quoted, so that any name can be read.

    Placeholders are refused here, in the text as typed, because most of them would otherwise end
    as an error of Hydra's grammar.
    """
    return [_read_override(argument) for argument in arguments]


def _read_override(argument: str) -> str:
    key, value = split_argument(argument)
    if argument.startswith("-"):
        cure = f"{key.lstrip('-') or 'key'}={value or 'VALUE'}"
        raise ConfigError(f"Cannot read '{argument}'. Write {cure}, without dashes, or see --help.")
    if "=" not in argument or value == "null":
        return argument

    is_path = key in _PATH_KEYS
    is_single_id = key == "task.assembly_id" and not _MAPPING_OR_LIST.fullmatch(value)
    if is_path or is_single_id:
        # An interpolation such as ${seed} looks like a placeholder, and is none.
        refuse_placeholder(_INTERPOLATION.sub("0", value), key, example_value(key))
    if is_path and not _IN_QUOTES.fullmatch(value):
        return f"{key}={quoted(value)}"
    return argument


def split_argument(argument: str) -> tuple[str, str]:
    """The key, without any `+`, and the value as it was typed."""
    key, _, value = argument.partition("=")
    return key.lstrip("+"), value


def trust_among(overrides: Sequence[str]) -> list[str]:
    """Any `trust=...`, which must be known before a stored file is first read."""
    return [override for override in overrides if split_argument(override)[0] == "trust"]


def quoted(text: str) -> str:
    """The text as a string of Hydra's grammar."""
    return QuotedString(text, Quote.single).with_quotes()


def example_value(key: str) -> str:
    """A real value, for a message to show, of a key or flag that names a path or an assembly."""
    name = key.removeprefix("--").removeprefix("task.")
    if name in ("resume", "checkpoint"):
        return run_folder.example_run()
    return _EXAMPLES[name]
