"""The `tenonlab` command, which runs the module of this package that its first argument names."""

import ast
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

import tenonlab
from tenonlab.base.errors import ConfigError, TenonError
from tenonlab.base.names import suggest
from tenonlab.base.resources import explaining_exhaustion
from tenonlab_cli._notices import notices
from tenonlab_cli._process import prepare_process
from tenonlab_rl.signals import (
    drop_closed_output,
    signal_behind,
    sigterm_interrupts,
    terminal_may_be_gone,
)

_STATUS_FAULT = 1
_STATUS_MISTAKE = 2
_STATUS_SIGNAL = 128  # plus the signal's number, as a shell reports it
_STATUS_CLOSED_PIPE = 141  # as after SIGPIPE, when the reader is `head`

_EXAMPLES = """examples:
  tenonlab train task=assembly
  tenonlab play checkpoint=runs/assembly/2026-05-04_09-30-00
  tenonlab train --help"""


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command.

    Args:
        argv: The command's name and its arguments. By default, those of this process.

    Returns:
        The exit status: 0 for success, 1 for a fault of the run, 2 for a mistake in the input, and
        128 plus the signal's number after an interrupt or a closed pipe.
    """
    try:
        return _status_of(*_split_command(sys.argv[1:] if argv is None else argv))
    except BrokenPipeError:
        if not drop_closed_output():  # Another pipe, perhaps of the user's own term.
            raise
        return _STATUS_CLOSED_PIPE
    finally:
        with terminal_may_be_gone():
            print(end="", flush=True)  # Or Python would, at the exit, and complain.


def run(name: str) -> None:
    """Run a command with this process's arguments, and exit. The whole of `scripts/NAME.py`."""
    sys.exit(main([name, *sys.argv[1:]]))


def _status_of(name: str, arguments: list[str]) -> int:
    if name == "--version":
        print(tenonlab.__version__)
        return 0
    if name in ("-h", "--help"):
        print(_help())
        return 0

    prepare_process()
    try:
        _run_command(name, arguments)
    except TenonError as error:
        _tell(f"error: {error}", *getattr(error, "__notes__", ()))
        is_fault = isinstance(error, RuntimeError | ArithmeticError)
        return _STATUS_FAULT if is_fault else _STATUS_MISTAKE
    except KeyboardInterrupt as interrupt:
        _tell(str(interrupt) or "Interrupted.")
        return _STATUS_SIGNAL + signal_behind(interrupt)
    return 0


def _tell(*lines: str) -> None:
    with terminal_may_be_gone():
        print(*lines, sep="\n", file=sys.stderr, flush=True)


def _split_command(argv: Sequence[str]) -> tuple[str, list[str]]:
    """The command's name and its arguments. `help NAME` means `NAME --help`."""
    if list(argv) in ([], ["help"]):
        return "--help", []
    name, *arguments = argv
    if name == "help":
        return arguments[0], ["--help"]
    return name, arguments


def _run_command(name: str, arguments: list[str]) -> None:
    module = name.replace("-", "_")
    commands = _command_files()
    if module not in commands:
        raise ConfigError(f"there is no command '{name}'. {suggest(name, commands)}")
    with notices(), sigterm_interrupts(), explaining_exhaustion():
        import_module(f"{__package__}.{module}").main(arguments)


def _command_files() -> dict[str, Path]:
    paths = sorted(Path(__file__).parent.glob("[!_]*.py"))
    return {path.stem: path for path in paths if path.stem != "main"}


def _help() -> str:
    lines = ["usage: tenonlab COMMAND [arguments]", "", "commands:"]
    for module, path in _command_files().items():
        # Isaac Lab's two commands keep its spelling.
        name = module if module.endswith("_w_id") else module.replace("_", "-")
        # Parsed and not imported, which is quicker.
        docstring = ast.get_docstring(ast.parse(path.read_bytes())) or ""
        summary = docstring.partition("\n")[0]
        lines.append(f"  {name:<22}{summary}")
    return "\n".join([*lines, "", _EXAMPLES])


if __name__ == "__main__":
    sys.exit(main())
