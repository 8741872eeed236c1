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
from tenonlab_rl.run_folder import absolute

_TEMPLATE = Path(__file__).with_name("_template")
_MODULE_NAME = re.compile(r"[a-z]([a-z0-9_]*[a-z0-9])?")
_READ_AS_VALUES = ("true", "false", "null", "inf", "nan")  # `task=null` would name no task.


def main(argv: list[str]) -> None:
    folder = _parse(argv)
    name = re.sub(r"[- ]+", "_", folder.name.lower())
    gym_id = name.title().replace("_", "-") + "-v0"
    try:
        _require_empty(folder)
        _require_valid(name)
        _require_unclaimed(name, gym_id)
        _write_template(folder, name, gym_id)
    except OSError as error:
        raise FileError(
            f"Cannot write to {folder}: {error.strerror}. Choose another place."
        ) from None
    _print_next_steps(folder, name)


def _parse(argv: list[str]) -> Path:
    parser = CommandParser("new", __doc__, "example: tenonlab new balance")
    parser.add_argument(
        "name",
        help="the folder to write. Its last part names the extension, its module and its task.",
    )
    args = parser.parse_args(argv)
    refuse_placeholder(args.name, "The name", "balance")
    return absolute(args.name).resolve()


def _require_empty(folder: Path) -> None:
    """Hidden entries, such as the `.git` of a new repository, do not count."""
    if not folder.exists():
        return
    if folder.is_file() or any(not entry.name.startswith(".") for entry in folder.iterdir()):
        raise FileError(f"{folder} exists already, and is left as it is. Choose another name.")


def _require_valid(name: str) -> None:
    if not _MODULE_NAME.fullmatch(name) or keyword.iskeyword(name) or name in _READ_AS_VALUES:
        raise ConfigError(
            f"'{name}' cannot name a module and a task. Choose a name such as balance or pick_2."
        )


def _require_unclaimed(name: str, gym_id: str) -> None:
    taken: set[str | None] = set()
    for task in registry.tasks():
        taken.update([task.name, task.gym_id])
    for extension in registry.extensions():
        taken.update([extension.name, *extension.modules])

    # A plain folder is found too, as a namespace package, but it has no origin.
    module = find_spec(name)
    is_module = module is not None and module.origin is not None
    if name in taken or gym_id in taken or is_module:
        raise ConfigError(
            f"'{name}' is the name of a task or a Python module already. "
            f"Choose one such as my_{name}."
        )


def _write_template(folder: Path, name: str, gym_id: str) -> None:
    for source in _TEMPLATE.rglob("*.in"):
        relative_path = str(source.relative_to(_TEMPLATE).with_suffix(""))
        target = folder / relative_path.replace("EXT_NAME", name)
        text = source.read_text("utf-8").replace("EXT_NAME", name).replace("EXT_GYM_ID", gym_id)
        write_text(target, text)

    from tenonlab_cli._schemas import write_schemas

    write_schemas(folder / "schemas")


def _print_next_steps(folder: Path, name: str) -> None:
    if os.name == "nt":  # PowerShell
        quoted = "'" + str(folder).replace("'", "''") + "'"
        set_variable = f"$env:{PATH_VARIABLE}={quoted}"
    else:
        quoted = shlex.quote(str(folder))
        set_variable = f"export {PATH_VARIABLE}={quoted}"
    print(f"Wrote the extension '{name}' to {folder}. To train its task:\n")
    print(f"  {set_variable}    # or: pip install -e {quoted}")
    print(f"  tenonlab train task={name}")
