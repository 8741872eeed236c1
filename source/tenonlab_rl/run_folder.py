"""A run's folder: claiming one, and finding its checkpoints. Nothing here imports torch.

Paths that a user typed are tested with `os.path`. Where a name is too long or not permitted, it
answers False, and pathlib would raise.
"""

import itertools
import os
import re
import shlex
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

from tenonlab.base.errors import BadKeyError, FileError, RunError
from tenonlab.config.references import literal
from tenonlab_rl import outputs

RUNS = Path("runs")
CHECKPOINTS = "checkpoints"
FAULTS = "faults"
_CHECKPOINT_NAME = re.compile(r"model_(\d+)\.pt")


def absolute(path: str | Path) -> Path:
    """The absolute path, with `~` expanded. Unlike `Path.resolve`, it keeps a link's own name."""
    return Path(os.path.abspath(os.path.expanduser(path)))  # noqa: PTH100, PTH111


def override(key: str, path: Path) -> str:
    """For a hint: `key=path`, as it can be pasted into a shell."""
    return f"{key}={_pasteable(path)}"


def time_stamp() -> str:
    return datetime.now().strftime("%Y-%m-%d_%H-%M-%S")


def new_folder(parent: Path, suffix: str = "") -> Path:
    """Make a folder named for this moment. Callers in the same second each get their own."""
    stamp = time_stamp() + suffix
    make_folder(parent)
    folder = absolute(parent / stamp)
    numbers = itertools.count(2)
    while not make_folder(folder):
        folder = absolute(parent / f"{stamp}_{next(numbers)}")
    return folder


def make_folder(folder: Path, key: str = "run_dir") -> bool:
    """Make a folder, and say whether this call made it. Of two calls that race, one gets True.

    `key` is the setting or flag that named the folder, for the error.
    """
    try:
        folder.mkdir(parents=True)
    except OSError as error:
        if os.path.isdir(folder):  # noqa: PTH112
            return False
        raise FileError(
            f"Cannot make the folder {folder}: {error.strerror}. Give another {key}."
        ) from None
    return True


def remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


@contextmanager
def writing(folder: Path) -> Iterator[None]:
    """Report a full disk, or a folder that has gone, as a `RunError` that says how to go on."""
    try:
        yield
    except OSError as error:
        if error.errno is None:
            raise
        message = f"Cannot write {error.filename or folder}: {error.strerror}."
        if checkpoints_in(folder / CHECKPOINTS):
            message += f" Mend that, and continue with {override('resume', folder)}"
        raise RunError(message) from None


def require_unused(folder: Path, key: str = "run_dir") -> None:
    """Refuse a file, or a folder in which a new run would replace something.

    A run that died before its first checkpoint has left nothing to keep. `key` is the setting or
    flag that named the folder.
    """
    if os.path.isfile(folder):  # noqa: PTH113
        raise BadKeyError(key, f"{folder} is a file. Name a folder.")
    if checkpoints_in(folder / CHECKPOINTS):
        cure = f"Name another folder, or continue it with {override('resume', folder)}"
        raise BadKeyError(key, f"{folder} already holds a run. {cure}")
    for name in (outputs.SUMMARY, *outputs.EXPORTS, outputs.CONFIG):
        if os.path.lexists(folder / name) and not (name == outputs.CONFIG and died_early(folder)):
            problem = f"{folder} already holds a run, or a file that one would replace: {name}."
            raise BadKeyError(key, f"{problem} Name another folder.")


def died_early(folder: Path) -> bool:
    """Whether the folder's run got as far as its `config.yaml`, and no further."""
    return (
        os.path.isdir(folder / CHECKPOINTS)  # noqa: PTH112
        and not _checkpoints_of(folder)
        and outputs.holds_ours(folder, outputs.CONFIG)
        and not outputs.holds_ours(folder, outputs.SUMMARY)
    )


def folder_to_continue(resume: str, run_dir: str | None) -> Path | None:
    """The folder that `resume` goes on writing to, unless `run_dir` names another."""
    path = absolute(resume)
    folder = path if died_early(path) else run_of(find_checkpoint(path, "resume"))
    if folder is None or run_dir is None:
        return folder
    return folder if absolute(run_dir).resolve() == folder.resolve() else None


def checkpoint_path(folder: Path, iteration: int) -> Path:
    return folder / CHECKPOINTS / f"model_{iteration}.pt"


def checkpoints_in(folder: Path) -> list[Path]:
    """The checkpoints directly in a folder, oldest first."""
    if not os.path.isdir(folder):  # noqa: PTH112
        return []
    numbered = []
    for path in folder.glob("model_*.pt"):
        match = _CHECKPOINT_NAME.fullmatch(path.name)
        if match:
            numbered.append((int(match[1]), path))
    return [path for _, path in sorted(numbered)]


def find_checkpoint(name: str | Path, key: str = "checkpoint") -> Path:
    """The file itself, or a run folder's newest checkpoint. `key` is the setting that named it."""
    path = absolute(name)
    if os.path.isfile(path):  # noqa: PTH113
        return path
    if not os.path.isdir(path):  # noqa: PTH112
        raise BadKeyError(
            key, f"there is no {path}. Name a run folder or a checkpoint, such as {example_run()}"
        )
    found = _checkpoints_of(path)
    if not found and os.path.isdir(path / CHECKPOINTS):  # noqa: PTH112
        cure = f"Train it again, with its own arguments and {override('run_dir', path)}"
        raise BadKeyError(key, f"{path} holds no checkpoint. {cure}")
    if not found:
        raise BadKeyError(
            key, f"{path} holds no checkpoint. Name one run's folder, such as {example_run(path)}"
        )
    return found[-1]


def run_of(checkpoint: Path) -> Path | None:
    """The run folder that a checkpoint lies in, if it lies in one."""
    return checkpoint.parents[1] if checkpoint.parent.name == CHECKPOINTS else None


def example_run(under: Path = RUNS) -> str:
    """For a message: the latest run under a folder, or else what one would be called."""
    candidates = [*under.glob(f"*/{CHECKPOINTS}"), *under.glob(f"*/*/{CHECKPOINTS}")]
    found = [folder for folder in candidates if checkpoints_in(folder)]
    if not found:
        return "runs/assembly/2026-05-04_09-30-00"
    return _pasteable(max(found, key=os.path.getmtime).parent)


def _checkpoints_of(folder: Path) -> list[Path]:
    return checkpoints_in(folder / CHECKPOINTS) or checkpoints_in(folder)


def _pasteable(path: Path) -> str:
    return shlex.quote(literal(str(path)))
