"""The argument parser of a command."""

import argparse


class CommandParser(argparse.ArgumentParser):
    """A parser whose `--help` shows the command's summary first and its examples last."""

    def __init__(self, command: str, summary: str | None, examples: str) -> None:
        super().__init__(
            prog=f"tenonlab {command}",
            description=summary,
            epilog=examples,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )


def asks_for_help(argv: list[str]) -> bool:
    """For the commands that take only `key=value`, and so have no parser."""
    return "-h" in argv or "--help" in argv
