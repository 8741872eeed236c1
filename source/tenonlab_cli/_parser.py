"""The argument parser of a command."""

import argparse


class CommandParser(argparse.ArgumentParser):
    def __init__(self, command: str, summary: str | None, examples: str) -> None:
        super().__init__(
            f"tenonlab {command}",
            None,
            summary,
            examples,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
