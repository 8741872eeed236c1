"""Finding a run and a checkpoint as Isaac Lab's `--load_run` and `--checkpoint` do."""

import re
from pathlib import Path

from tenonlab.base.errors import ConfigError
from tenonlab_rl.run_folder import CHECKPOINTS, checkpoints_in


def find_run(experiment: Path, pattern: str | None) -> Path:
    """The run that `pattern` names, or the last by name that it matches. Names begin with the time.

    An evaluation's folder has no checkpoint, and so is passed over.
    """
    folders = sorted(experiment.glob(f"*/{CHECKPOINTS}"))
    runs = [folder.parent for folder in folders if checkpoints_in(folder)]
    if not runs:
        raise ConfigError(
            f"There is no run in {experiment}. Give the --task or the --experiment_name that it "
            "was trained with, or its path as --checkpoint."
        )
    return _last_match(runs, pattern or ".*", "--load_run")


def find_checkpoint_in(run: Path, pattern: str) -> Path:
    """The checkpoint that `pattern` names, or the newest that it matches."""
    return _last_match(checkpoints_in(run / CHECKPOINTS), pattern, "--checkpoint")


def _last_match(paths: list[Path], pattern: str, flag: str) -> Path:
    named = [path for path in paths if pattern in (path.name, path.stem)]
    try:
        matches = named or [path for path in paths if re.match(pattern, path.name)]
    except re.error:
        matches = []
    if not matches:
        last = paths[-1]
        raise ConfigError(
            f"{flag}: nothing in {last.parent} matches '{pattern}'. "
            f"Give a name such as {last.name}, or a regular expression."
        )
    return matches[-1]
