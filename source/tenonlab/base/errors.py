"""Errors that a user can mend.

Each message names the cause and the cure, and the commands print it without a traceback.
"""


class TenonError(Exception):
    """A mistake in the input, or a fault of the run, as opposed to a bug in Tenon Lab."""


class ConfigError(TenonError, ValueError):
    """A config key, argument or term that cannot be used."""


class BadKeyError(ConfigError):
    """A config error that knows its key.

    A value that came by `${...}` can then be traced to the key that the user set.
    """

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(key, problem)
        self.key = key
        self.problem = problem

    def __str__(self) -> str:
        return f"{self.key}: {self.problem}"


class FileError(TenonError, ValueError):
    """A file that is missing, damaged, of another kind, or from a newer release."""


class MissingExtraError(TenonError, ImportError):
    """A feature whose optional dependencies are not installed."""


class RunError(TenonError, RuntimeError):
    """A fault of the run, such as divergence or a full disk, rather than a mistake in the input."""


class ClosedError(TenonError, RuntimeError):
    """Use of an env after `close()`."""
