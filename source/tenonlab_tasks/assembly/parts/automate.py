"""Bringing the AutoMate dataset into the cache, with a sparse git checkout."""

import json
import os
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from tenonlab.base.errors import ConfigError, FileError
from tenonlab.base.files import write_text
from tenonlab_tasks.assembly.parts.catalogue import fetched_folder

URL = "https://github.com/isaac-sim/IsaacGymEnvs.git"
COMMIT = "31ffd1c14647b6c7f443f28b0157c2ea2c27e25a"
CREDIT = (
    'The AutoMate dataset is by Tang et al., "AutoMate: Specialist and Generalist Assembly Policies over Diverse '
    'Geometries" (RSS 2024). It derives from Assemble Them All, and is published under BSD-3-Clause in '
    "isaac-sim/IsaacGymEnvs. Please cite the authors when you use it."
)

_MESHES = "assets/automate/mesh"
_TABLES = "isaacgymenvs/tasks/automate/data"
_WANTED = (
    f"{_MESHES}/*/*.obj",
    f"{_TABLES}/plug_grasps.json",
    f"{_TABLES}/disassembly_dist.json",
    "LICENSE*",
    "assets/automate/*.txt",
    f"{_MESHES}/*.txt",
)
_RECEIPT, _VERSION = "fetched.json", 1
_SCRATCH = ".fetching-"


@dataclass(frozen=True)
class Fetched:
    folder: Path
    commit: str
    ids: list[str]
    downloaded: bool  # False: the cache already held all of it.


def fetch(url: str = URL, revision: str | None = None) -> Fetched:
    """Make the cache hold the dataset. An interruption leaves no partial file, and a repeat downloads nothing.

    `revision` defaults to the pinned commit. A copy at another `url` that lacks it gives its `automate` branch, or
    its default one. Assemblies that the user put in the folder are kept.
    """
    folder = fetched_folder()
    url = str(Path(url).expanduser().resolve()) if os.path.isdir(os.path.expanduser(url)) else url  # noqa: PTH111, PTH112
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_name(folder.name + ".lock")):
            receipt = _whole_receipt(folder, url, revision)
            downloaded = receipt is None
            receipt = receipt or _download(folder, url, revision)
    except OSError as error:
        raise FileError(
            f"Cannot write to the cache {folder.parent}: {error.strerror}. Set TENONLAB_CACHE."
        ) from None
    return Fetched(folder, receipt["commit"], _ids(list(receipt["sizes"])), downloaded)


def _whole_receipt(folder: Path, url: str, revision: str | None) -> dict | None:
    """The record of an earlier fetch of the same thing, if all of its files are still there."""
    try:
        receipt = json.loads((folder / _RECEIPT).read_text(encoding="utf-8"))
        same = receipt["commit"] == (revision or COMMIT) or (
            receipt["url"],
            receipt["revision"],
        ) == (url, revision)
        whole = all(
            (folder / name).stat().st_size == size for name, size in receipt["sizes"].items()
        )
        return receipt if receipt["version"] == _VERSION and same and whole else None
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return None


def _download(folder: Path, url: str, revision: str | None) -> dict:
    for abandoned in folder.parent.glob(f"{_SCRATCH}*"):  # The lock says that nobody is using it.
        shutil.rmtree(abandoned, ignore_errors=True)
    with tempfile.TemporaryDirectory(
        prefix=_SCRATCH, dir=folder.parent, ignore_cleanup_errors=True
    ) as scratch:
        clone, staged = Path(scratch, "clone"), Path(scratch, "staged")
        commit = _checkout(
            clone, url, [revision] if revision else [COMMIT] + ["automate", "HEAD"] * (url != URL)
        )
        sizes = {}
        for path in (
            path for pattern in _WANTED for path in sorted(clone.glob(pattern)) if path.is_file()
        ):
            name = f"{path.parent.name}/{path.name}" if path.suffix == ".obj" else path.name
            sizes[name] = path.stat().st_size
            _move(path, staged / name)
        if not _ids(list(sizes)):
            raise ConfigError(
                f"{url} has no assembly under {_MESHES} at {commit[:12]}. Check --url and --revision."
            )
        (folder / _RECEIPT).unlink(missing_ok=True)
        if folder.exists():
            for name in sizes:
                _move(staged / name, folder / name)
        else:
            staged.rename(folder)
    receipt = {
        "version": _VERSION,
        "url": url,
        "revision": revision,
        "commit": commit,
        "sizes": sizes,
    }
    write_text(folder / "CREDIT.txt", CREDIT + "\n")
    write_text(folder / _RECEIPT, json.dumps(receipt, indent=1))
    return receipt


def _checkout(clone: Path, url: str, revisions: list[str]) -> str:
    """Check out the wanted files of the first revision that `url` has, and return its commit."""
    clone.mkdir()
    _git(clone, "init")
    _git(clone, "remote", "add", "--", "origin", url)
    _git(clone, "config", "core.sparseCheckout", "true")
    write_text(clone / ".git/info/sparse-checkout", "".join(f"/{pattern}\n" for pattern in _WANTED))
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
    if not (git := shutil.which("git")):
        raise ConfigError(
            "Fetching the dataset needs git, which is not on the PATH. Install it, or set task.assets_dir."
        )
    # Inside a git hook, these variables would aim the commands at the user's own repository.
    foreign = {
        "GIT_DIR",
        "GIT_WORK_TREE",
        "GIT_INDEX_FILE",
        "GIT_OBJECT_DIRECTORY",
        "GIT_COMMON_DIR",
    }
    environment = {name: value for name, value in os.environ.items() if name not in foreign}
    settings = [
        "core.autocrlf=false",
        "core.symlinks=false",
        "http.lowSpeedLimit=1",
        "http.lowSpeedTime=60",
    ]
    result = subprocess.run(
        [git, *(word for setting in settings for word in ("-c", setting)), *arguments],
        cwd=clone,
        env={**environment, "GIT_TERMINAL_PROMPT": "0"},
        capture_output=True,
        text=True,
        errors="replace",
    )
    if result.returncode:
        lines = result.stderr.strip().splitlines() or ["no message"]
        cause = next((line for line in lines if line.startswith("fatal:")), lines[-1])
        raise ConfigError(
            f"git {arguments[0]} failed ({cause}). Check the network, --url and --revision, then retry. "
            "A plain folder of assemblies needs no fetching: name it with --assets_dir."
        )
    return result.stdout.strip()


def _move(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    source.replace(target)


def _ids(names: list[str]) -> list[str]:
    return sorted(name.partition("/")[0] for name in names if name.endswith("plug.obj"))
