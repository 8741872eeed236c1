"""Which files an env is built from, so that a run can tell when one of them has changed."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

Inputs = dict[str, str]
"""The SHA-256 of each file, by its absolute path."""

_recording: ContextVar[Inputs | None] = ContextVar("inputs", default=None)


@contextmanager
def recording_inputs() -> Iterator[Inputs]:
    """Gather the files that are noted in this block. A block within it keeps its own apart."""
    inputs: Inputs = {}
    token = _recording.set(inputs)
    try:
        yield inputs
    finally:
        _recording.reset(token)


def note_input(path: Path) -> None:
    """Say that the env depends on this file. One that cannot be read is left to its reader."""
    inputs = _recording.get()
    if inputs is None:
        return
    with suppress(OSError):
        if path.is_file():
            inputs[str(path.resolve())] = file_digest(path)


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
