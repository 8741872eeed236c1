"""A few files out of a large git repository, without its history."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from tenonlab.base.errors import ConfigError
from tenonlab.base.files import write_text

_SETTINGS = (
    "core.autocrlf=false",
    "core.symlinks=false",
    "http.lowSpeedLimit=1",  # bytes a second, below which a transfer counts as stalled
    "http.lowSpeedTime=60",  # seconds, after which a stalled one fails
)
# Inside a git hook, these would aim the commands at the user's own repository.
_REPOSITORY_VARIABLES = (
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_COMMON_DIR",
)


def sparse_checkout(
    clone: Path, url: str, revisions: Sequence[str], patterns: Sequence[str]
) -> str:
    """Check out some files of one revision.

    Args:
        clone: The folder to make for them.
        url: A git URL, or the absolute path of a repository.
        revisions: The first of these that the repository has is taken.
        patterns: The wanted files, as globs from the repository's root.

    Returns:
        The hash of the commit.
    """
    clone.mkdir()
    _git(clone, "init")
    _git(clone, "remote", "add", "--", "origin", url)
    _git(clone, "config", "core.sparseCheckout", "true")
    lines = [f"/{pattern}\n" for pattern in patterns]
    write_text(clone / ".git/info/sparse-checkout", "".join(lines))
    for revision in revisions:
        try:
            _git(clone, "fetch", "--depth=1", "--filter=blob:none", "--", "origin", revision)
            break
        except ConfigError:
            if revision == revisions[-1]:
                raise
    _git(clone, "checkout", "--detach", "FETCH_HEAD")
    return _git(clone, "rev-parse", "HEAD")


def _git(clone: Path, *arguments: str) -> str:
    git = shutil.which("git")
    if git is None:
        raise ConfigError(
            "Fetching the dataset needs git, which is not on the PATH. "
            "Install it, or set TENONLAB_ASSETS to a copy of the dataset."
        )
    command = [git]
    for setting in _SETTINGS:
        command += ["-c", setting]
    command += arguments
    environment = {**os.environ, "GIT_TERMINAL_PROMPT": "0"}
    for name in _REPOSITORY_VARIABLES:
        environment.pop(name, None)

    result = subprocess.run(
        command, cwd=clone, env=environment, capture_output=True, text=True, errors="replace"
    )
    if result.returncode:
        lines = result.stderr.strip().splitlines() or ["no message"]
        cause = next((line for line in lines if line.startswith("fatal:")), lines[-1])
        raise ConfigError(
            f"git {arguments[0]} failed ({cause}). Check the network, --url and --revision, then "
            "retry. A plain folder of assemblies needs no fetching: set TENONLAB_ASSETS to it."
        )
    return result.stdout.strip()
