"""The `tenonlab` command, which runs the module of this package that its first argument names."""

import ast
import logging
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

import tenonlab
from tenonlab.base.errors import ConfigError, TenonError
from tenonlab.base.names import suggest
from tenonlab_rl.signals import signal_behind, sigterm_interrupts

_EXAMPLES = """examples:
  tenonlab train task=assembly
  tenonlab play checkpoint=runs/assembly/2026-05-04_09-30-00
  tenonlab train --help"""


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return the exit status: 2 for a mistake in the input, 1 for a fault of the run."""
    name, *arguments = (sys.argv[1:] if argv is None else argv) or ["--help"]
    if name == "help":
        name, arguments = (arguments[0], ["--help"]) if arguments else ("--help", [])
    if name in ("-h", "--help", "--version"):
        print(tenonlab.__version__ if name == "--version" else _help())
        return 0
    prepare_process()
    try:
        if (module := name.replace("-", "_")) not in _commands():
            raise ConfigError(f"there is no command '{name}'. {suggest(name, _commands())}")
        with notices(), sigterm_interrupts():
            import_module(f"{__package__}.{module}").main(arguments)
    except TenonError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1 if isinstance(error, RuntimeError | ArithmeticError) else 2
    except KeyboardInterrupt as interrupt:
        print(str(interrupt) or "Interrupted.", file=sys.stderr)
        return 128 + signal_behind(interrupt)
    return 0


def run(name: str) -> None:
    """The whole of `scripts/NAME.py`."""
    sys.exit(main([name, *sys.argv[1:]]))


def prepare_process() -> None:
    """Defaults that count only if they are set before torch loads."""
    # Torch and the engine take turns on the same cores, and Torch's idle threads would spin through the engine's turn.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")


@contextmanager
def notices() -> Iterator[None]:
    """Show the library's notices. Of several ranks, only the first tells its progress."""
    logger, handler = logging.getLogger("tenonlab"), _Notices()
    if any(isinstance(other, _Notices) for other in logger.handlers):
        yield
        return
    level, propagate = logger.level, logger.propagate
    logger.addHandler(handler)
    logger.setLevel(logging.INFO if os.environ.get("RANK", "0") == "0" else logging.WARNING)
    logger.propagate = False
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
        logger.propagate = propagate


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # A progress bar stands in for sys.stderr while it runs, so that is looked up each time.
        print(
            ("warning: " if record.levelno >= logging.WARNING else "") + self.format(record),
            file=sys.stderr,
        )


def _commands() -> dict[str, Path]:
    paths = sorted(Path(__file__).parent.glob("[!_]*.py"))
    return {path.stem: path for path in paths if path.stem != "main"}


def _help() -> str:
    lines = ["usage: tenonlab COMMAND [arguments]", "", "commands:"]
    for name, path in _commands().items():
        summary = (ast.get_docstring(ast.parse(path.read_bytes())) or "").partition("\n")[0]
        lines.append(f"  {name if name.endswith('_w_id') else name.replace('_', '-'):<22}{summary}")
    return "\n".join([*lines, "", _EXAMPLES])


if __name__ == "__main__":
    sys.exit(main())
