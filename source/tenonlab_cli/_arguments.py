"""Reading a command's `key=value` arguments, once. Nothing here imports torch."""

import re
import shlex
from collections.abc import Sequence

from tenonlab.base.errors import ConfigError
from tenonlab.base.placeholders import refuse_placeholder, start_on_disk
from tenonlab.config.overrides import PATH_KEYS
from tenonlab_rl import run_folder

_INTERPOLATION = re.compile(r"\$\{[a-z][^{}]*\}|\\\$\{[^{}]*\}")
_MAPPING_OR_LIST = re.compile(r"\{.*:.*\}|\[.*\]", re.DOTALL)
# Flags of other commands, and the keys that stand for them.
_KEY_OF_FLAG = {
    "assembly_id": "task.assembly_id",
    "assets_dir": "task.assets_dir",
    "units": "task.units",
    "axis": "task.axis",
    "density": "task.density",
    "mass": "task.mass",
    "symmetry": "task.symmetry",
    "out": "run_dir",
}
_FLAGS_WITHOUT_KEY = ("multirun", "m", "train", "headless", "log_eval", "cfg_path", "jobs")
_EXAMPLES = {
    "assembly_id": "round_peg or 00015",
    "assets_dir": "~/datasets/automate",
    "cfg_path": "overrides.yaml",
    "disassembly_dir": "demonstrations",
    "plug": "pin",
    "record": "episodes.hdf5",
    "run_dir": "runs/first",
    "video": "out.mp4",
}


def read_overrides(arguments: Sequence[str]) -> list[str]:
    """The arguments as overrides for `compose`.

    Flags and placeholders are refused here, in the text as typed.
    """
    for argument, following in zip(arguments, [*arguments[1:], ""], strict=False):
        if argument.startswith("-"):
            raise _flag_error(argument, following)
        _refuse_placeholder(argument)
    return list(arguments)


def _flag_error(argument: str, following: str) -> ConfigError:
    flag, value = split_argument(argument)
    name = flag.lstrip("-").replace("-", "_")
    if not value and "=" not in following and not following.startswith("-"):
        value = following
    if name == "plug":
        example = shlex.quote(f"task.assembly_id=gearbox.step:{value or 'pin'}")
        return ConfigError(f"This command has no flag {flag}. Name it after its file: {example}")
    if name in _FLAGS_WITHOUT_KEY or not value:
        return ConfigError(f"This command has no flag {flag}. Leave it out, or see --help.")
    cure = shlex.quote(f"{_KEY_OF_FLAG.get(name, name)}={value}")
    return ConfigError(f"Cannot read '{argument}'. Write {cure}, without dashes, or see --help.")


def _refuse_placeholder(argument: str) -> None:
    key, value = split_argument(argument)
    if "=" not in argument or value == "null":
        return
    is_single_id = key == "task.assembly_id" and not _MAPPING_OR_LIST.fullmatch(value)
    if key in PATH_KEYS or is_single_id:
        # An interpolation such as ${seed} looks like a placeholder, and is none.
        start = start_on_disk(value)
        rest = _INTERPOLATION.sub("0", value.removeprefix(start))
        refuse_placeholder(start + rest, key, example_value(key))


def split_argument(argument: str) -> tuple[str, str]:
    """The key, without any `+`, and the value as it was typed."""
    key, _, value = argument.partition("=")
    return key.lstrip("+"), value


def trust_among(overrides: Sequence[str]) -> list[str]:
    """Any `trust=...`, which must be known before a stored file is first read."""
    return [override for override in overrides if split_argument(override)[0] == "trust"]


def example_value(key: str) -> str:
    """A real value, for a message to show, of a key or flag that names a path or an assembly."""
    name = key.removeprefix("--").removeprefix("task.")
    if name in ("resume", "checkpoint"):
        return run_folder.example_run()
    return _EXAMPLES[name]
