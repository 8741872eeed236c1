"""A run's folder: claiming one, and finding its checkpoints. Nothing here imports torch.

Paths that a user typed are tested with `os.path`. Where a name is too long or not permitted, it
answers False, and pathlib would raise.
"""

import itertools
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path

from tenonlab.base.errors import BadKeyError, FileError, RunError

CHECKPOINTS = "checkpoints"
FAULTS = "faults"
_CHECKPOINT_NAME = re.compile(r"model_(\d+)\.pt")
_SIGNS_OF_A_RUN = (CHECKPOINTS, "summary.json", "config.yaml", "policy.pt")


def absolute(path: str | Path) -> Path:
    """The absolute path, with `~` expanded. Unlike `Path.resolve`, it keeps a link's own name."""
    return Path(os.path.abspath(os.path.expanduser(path)))  # noqa: PTH100, PTH111


def new_folder(parent: Path, suffix: str = "") -> Path:
    """Make a folder named for this moment. Callers in the same second each get their own."""
    stamp = datetime.now().strftime("%Y-%m-%d_%H-%M-%S") + suffix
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
            message += f" Mend that, and continue with resume={folder}"
        raise RunError(message) from None


def require_unused(folder: Path, key: str = "run_dir") -> None:
    """Refuse a file, or a folder that holds a run. `key` is the setting or flag that named it."""
    if os.path.isfile(folder):  # noqa: PTH113
        raise BadKeyError(key, f"{folder} is a file. Name a folder.")
    for name in _SIGNS_OF_A_RUN:
        if os.path.exists(folder / name):  # noqa: PTH110
            raise _in_use(folder, key)


def claim(run_dir: str | None, task: str) -> Path:
    """The folder of a new run: `run_dir` if it holds no run, or by default a new one in runs/."""
    folder = new_folder(Path("runs", task)) if run_dir is None else absolute(run_dir)
    require_unused(folder)
    if not make_folder(folder / CHECKPOINTS):  # Another run has claimed it meanwhile.
        raise _in_use(folder, "run_dir")
    return folder


def checkpoint_path(folder: Path, iteration: int) -> Path:
    return folder / CHECKPOINTS / f"model_{iteration}.pt"


def checkpoints_in(folder: Path) -> list[Path]:
    """The checkpoints directly in a folder, oldest first."""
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
    found = checkpoints_in(path / CHECKPOINTS) or checkpoints_in(path)
    if not found:
        raise BadKeyError(
            key, f"{path} holds no checkpoint. Name one run's folder, such as {example_run(path)}"
        )
    return found[-1]


def run_of(checkpoint: Path) -> Path | None:
    """The run folder that a checkpoint lies in, if it lies in one."""
    return checkpoint.parents[1] if checkpoint.parent.name == CHECKPOINTS else None


def example_run(under: Path = Path("runs")) -> str:
    """For a message: the latest run under a folder, or else what one would be called."""
    candidates = [*under.glob(f"*/{CHECKPOINTS}"), *under.glob(f"*/*/{CHECKPOINTS}")]
    found = [folder for folder in candidates if checkpoints_in(folder)]
    if not found:
        return "runs/assembly/2026-05-04_09-30-00"
    return str(max(found, key=os.path.getmtime).parent)


def _in_use(folder: Path, key: str) -> BadKeyError:
    return BadKeyError(
        key,
        f"{folder} already holds a run. Name another folder, or continue it with resume={folder}",
    )
