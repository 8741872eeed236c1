"""A run's folder: claiming one, finding its checkpoints, and its summary. Nothing here imports torch."""

import json
import math
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import Any

from tenonlab.base.errors import BadKeyError, FileError, RunError
from tenonlab.base.files import write_text

SUMMARY_VERSION = 1
RUN_KEYS = (
    "task",
    "seed",
    "iterations",
    "env_steps",
    "train_seconds",
    "episodes",
    "faults",
    "mean_reward",
    "run_dir",
)
CHECKPOINTS, FAULTS = "checkpoints", "faults"
_CHECKPOINT_NAME = re.compile(r"model_(\d+)\.pt")


def absolute(path: str | Path) -> Path:
    return Path(os.path.abspath(os.path.expanduser(path)))  # noqa: PTH100, PTH111 (keeps a link's own name)


def new_folder(parent: Path, suffix: str = "") -> Path:
    """A folder named for this moment, which is nobody else's even if they ask in the same second."""
    stamp = datetime.now().strftime("%Y-%m-%d_%H-%M-%S") + suffix
    make_folder(parent)
    for copy in count(1):
        if make_folder(folder := absolute(parent / (stamp if copy == 1 else f"{stamp}_{copy}"))):
            break
    return folder


def make_folder(folder: Path, key: str = "run_dir") -> bool:
    """Whether the folder was made by this call. Of two that race, one gets True."""
    try:
        folder.mkdir(parents=True)
    except OSError as error:
        if not os.path.isdir(folder):  # noqa: PTH112 (pathlib raises for a name that is too long or not permitted)
            raise FileError(
                f"Cannot make the folder {folder}: {error.strerror}. Give another {key}."
            ) from None
        return False
    return True


def remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


@contextmanager
def writing(folder: Path) -> Iterator[None]:
    """Report a full disk, or a folder that has gone, as the fault of the run that it is."""
    try:
        yield
    except OSError as error:
        if error.errno is None:
            raise
        cure = (
            f" Mend that, and continue with resume={folder}"
            if checkpoints_in(folder / CHECKPOINTS)
            else ""
        )
        raise RunError(
            f"Cannot write {error.filename or folder}: {error.strerror}.{cure}"
        ) from None


def require_unused(folder: Path, key: str = "run_dir") -> None:
    if os.path.isfile(folder):  # noqa: PTH113
        raise BadKeyError(key, f"{folder} is a file. Name a folder.")
    if any(
        os.path.exists(folder / name)
        for name in (CHECKPOINTS, "summary.json", "config.yaml", "policy.pt")
    ):  # noqa: PTH110
        raise _in_use(folder, key)


def claim(run_dir: str | None, task: str) -> Path:
    """The folder of a new run: `run_dir`, unless it holds a run already, or else a new one under runs/."""
    folder = new_folder(Path("runs", task)) if run_dir is None else absolute(run_dir)
    require_unused(folder)
    if not make_folder(folder / CHECKPOINTS):
        raise _in_use(folder, "run_dir")
    return folder


def checkpoint_path(folder: Path, iteration: int) -> Path:
    return folder / CHECKPOINTS / f"model_{iteration}.pt"


def checkpoints_in(folder: Path) -> list[Path]:
    """The checkpoints directly in a folder, oldest first."""
    numbered = {path: _CHECKPOINT_NAME.fullmatch(path.name) for path in folder.glob("model_*.pt")}
    return [
        path for _, path in sorted((int(name[1]), path) for path, name in numbered.items() if name)
    ]


def find_checkpoint(name: str | Path, key: str = "checkpoint") -> Path:
    """The file itself, or the newest checkpoint of a run folder."""
    path = absolute(name)
    if os.path.isfile(path):  # noqa: PTH113
        return path
    if not os.path.isdir(path):  # noqa: PTH112
        raise BadKeyError(
            key, f"there is no {path}. Name a run folder or a checkpoint, such as {example_run()}"
        )
    if found := checkpoints_in(path / CHECKPOINTS) or checkpoints_in(path):
        return found[-1]
    raise BadKeyError(
        key, f"{path} holds no checkpoint. Name one run's folder, such as {example_run(path)}"
    )


def run_of(checkpoint: Path) -> Path | None:
    """The run folder that a checkpoint lies in, if it lies in one."""
    return checkpoint.parents[1] if checkpoint.parent.name == CHECKPOINTS else None


def example_run(under: Path = Path("runs")) -> str:
    """The latest run under a folder, or else what one would be called."""
    found = [
        path
        for depth in ("*", "*/*")
        for path in under.glob(f"{depth}/{CHECKPOINTS}")
        if checkpoints_in(path)
    ]
    return (
        str(max(found, key=os.path.getmtime).parent)
        if found
        else "runs/assembly/2026-05-04_09-30-00"
    )


def write_summary(
    folder: Path, run: Mapping[str, Any], results: Mapping[str, Any]
) -> dict[str, Any]:
    """Write `summary.json`, and return what it holds. JSON has no NaN, so that becomes null."""
    summary = {**run, **results, "run_dir": str(folder), "format_version": SUMMARY_VERSION}
    summary["train_seconds"] = round(summary["train_seconds"], 3)
    plain = {
        key: None if isinstance(v, float) and not math.isfinite(v) else v
        for key, v in summary.items()
    }
    write_text(folder / "summary.json", json.dumps(plain, indent=2, allow_nan=False) + "\n")
    return plain


def _in_use(folder: Path, key: str) -> BadKeyError:
    return BadKeyError(
        key,
        f"{folder} already holds a run. Name another folder, or continue it with resume={folder}",
    )
