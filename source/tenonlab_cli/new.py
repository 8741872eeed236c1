"""Write a working extension, with a task, a robot and terms, to make one's own."""

import keyword
import os
import re
import shlex
from importlib.util import find_spec
from pathlib import Path

from tenonlab.base.errors import ConfigError, FileError
from tenonlab.base.extension import PATH_VARIABLE
from tenonlab.base.files import write_text
from tenonlab.base.placeholders import refuse_placeholder
from tenonlab.config import registry
from tenonlab_cli._parser import CommandParser

_TEMPLATE = Path(__file__).with_name("_template")
_READ_AS_VALUES = ("true", "false", "null", "inf", "nan")


def main(argv: list[str]) -> None:
    parser = CommandParser("new", __doc__, "example: tenonlab new balance")
    parser.add_argument(
        "name",
        help="the folder to write. Its last part names the extension, its module and its task.",
    )
    given = parser.parse_args(argv).name
    refuse_placeholder(given, "The name", "balance")
    folder = Path(given).expanduser().resolve()
    name = re.sub(r"[- ]+", "_", folder.name.lower())
    gym_id = f"{name.title().replace('_', '-')}-v0"
    try:
        if folder.exists() and (
            folder.is_file() or any(entry.name[0] != "." for entry in folder.iterdir())
        ):
            raise FileError(f"{folder} exists already, and is left as it is. Choose another name.")
        _check(name, gym_id)
        for source in _TEMPLATE.rglob("*.in"):
            target = folder / str(source.relative_to(_TEMPLATE).with_suffix("")).replace(
                "EXT_NAME", name
            )
            write_text(
                target,
                source.read_text("utf-8").replace("EXT_NAME", name).replace("EXT_GYM_ID", gym_id),
            )
    except OSError as error:
        raise FileError(
            f"Cannot write to {folder}: {error.strerror}. Choose another place."
        ) from None
    quoted = f'"{folder}"' if os.name == "nt" else shlex.quote(str(folder))
    setting = f"{'$env:' if os.name == 'nt' else 'export '}{PATH_VARIABLE}={quoted}"  # PowerShell, or a POSIX shell
    print(f"Wrote the extension '{name}' to {folder}. To train its task:\n")
    print(f"  {setting}    # or: pip install -e {quoted}\n  tenonlab train task={name}")


def _check(name: str, gym_id: str) -> None:
    if (
        not re.fullmatch(r"[a-z]([a-z0-9_]*[a-z0-9])?", name)
        or keyword.iskeyword(name)
        or name in _READ_AS_VALUES
    ):
        raise ConfigError(
            f"'{name}' cannot name a module and a task. Choose a name such as balance or pick_2."
        )
    taken = {alias for task in registry.tasks() for alias in (task.name, task.gym_id)}
    taken |= {
        known
        for extension in registry.extensions()
        for known in (extension.name, *extension.modules)
    }
    module = find_spec(name)
    if taken & {name, gym_id} or (module is not None and module.origin is not None):
        raise ConfigError(
            f"'{name}' is the name of a task or a Python module already. Choose one such as my_{name}."
        )
