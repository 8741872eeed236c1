"""One process at a time trains in a run's folder. Nothing here imports torch."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from pathlib import Path

from filelock import FileLock, Timeout

from tenonlab.base.errors import BadKeyError, FileError, TenonError
from tenonlab_rl.run_folder import CHECKPOINTS

_Outcomes = Mapping[Path, TenonError | None]
_tried: ContextVar[_Outcomes | None] = ContextVar("tried", default=None)


@contextmanager
def trying_lock(folder: Path) -> Iterator[TenonError | None]:
    """Hold the folder's lock and yield None, or else yield the error that says why not.

    A block inside another gets the outer one's outcome. So a command can lock before it reads the
    run's config, and `train` then neither waits for itself nor trains on a config that was read
    without the lock.
    """
    tried = _tried.get() or {}
    real_folder = folder.resolve()
    if real_folder in tried:
        yield tried[real_folder]
        return
    with ExitStack() as stack:
        refusal: TenonError | None = None
        try:
            stack.enter_context(FileLock(folder / CHECKPOINTS / ".lock", timeout=0))
        except Timeout:
            refusal = BadKeyError(
                "run_dir", f"{folder} is still running. Stop it first, or give a new run_dir."
            )
        except OSError as error:
            refusal = FileError(f"Cannot write to {folder}: {error.strerror}. Give a new run_dir.")
        stack.callback(_tried.reset, _tried.set({**tried, real_folder: refusal}))
        yield refusal


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Hold the folder's lock, or raise at once."""
    with trying_lock(folder) as refusal:
        if refusal:
            raise refusal
        yield
