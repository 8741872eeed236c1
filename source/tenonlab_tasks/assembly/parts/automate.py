"""Bringing the AutoMate dataset into the cache."""

import json
import os
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import NotRequired, TypedDict

from filelock import FileLock

from tenonlab.base.errors import ConfigError, FileError
from tenonlab.base.files import write_text
from tenonlab.base.inputs import file_digest
from tenonlab.base.outputs import holds, is_foreign
from tenonlab_tasks.assembly.parts.catalogue import fetched_folder
from tenonlab_tasks.assembly.parts.git import sparse_checkout

URL = "https://github.com/isaac-sim/IsaacGymEnvs.git"
COMMIT = "31ffd1c14647b6c7f443f28b0157c2ea2c27e25a"
CREDIT = (
    'The AutoMate dataset is by Tang et al., "AutoMate: Specialist and Generalist Assembly '
    'Policies over Diverse Geometries" (RSS 2024). It derives from Assemble Them All, and is '
    "published under BSD-3-Clause in isaac-sim/IsaacGymEnvs. Please cite the authors when you "
    "use it."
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
_RECEIPT_FILE = "fetched.json"
_CREDIT_FILE = "CREDIT.txt"
_RECEIPT_VERSION = 1
_SCRATCH_PREFIX = ".fetching-"


@dataclass(frozen=True)
class Fetched:
    """The dataset in the cache."""

    folder: Path
    commit: str
    ids: list[str]
    downloaded: bool  # False if the cache already held all of it


class _Receipt(TypedDict):
    """The record of a fetch. It is written last, so it vouches for the files."""

    version: int
    url: str
    revision: str | None  # as asked for
    commit: str  # as found
    sizes: dict[str, int]  # bytes, by the file's path in the folder
    digests: NotRequired[dict[str, str]]  # SHA-256, likewise


def fetch(url: str = URL, revision: str | None = None) -> Fetched:
    """Make the cache hold the dataset.

    An interruption leaves no partial file, and a repeat downloads nothing. No file that the user
    put in the folder, or edited there, is replaced.

    Args:
        url: A git URL, or the folder of a repository.
        revision: A full commit hash, a branch or a tag. The default is the pinned commit. A copy at
            another `url` that lacks it gives its `automate` branch, or its default one.

    Returns:
        Where the dataset is, and what it holds.
    """
    folder = fetched_folder()
    if os.path.isdir(os.path.expanduser(url)):  # noqa: PTH111, PTH112 (pathlib may raise)
        url = str(Path(url).expanduser().resolve())
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_name(folder.name + ".lock")):
            earlier = _earlier_fetch(folder, url, revision)
            receipt = earlier or _download(folder, url, revision)
    except OSError as error:
        raise FileError(
            f"Cannot write to the cache {folder.parent}: {error.strerror}. Set TENONLAB_CACHE."
        ) from None
    return Fetched(folder, receipt["commit"], _ids(receipt["sizes"]), downloaded=earlier is None)


def _earlier_fetch(folder: Path, url: str, revision: str | None) -> _Receipt | None:
    """The receipt of a fetch of the same thing, if all of its files are still there."""
    try:
        receipt = _read_receipt(folder)
        if receipt["version"] != _RECEIPT_VERSION:
            return None
        same_commit = receipt["commit"] == (revision or COMMIT)
        same_request = receipt["url"] == url and receipt["revision"] == revision
        sizes_now = {name: (folder / name).stat().st_size for name in receipt["sizes"]}
        is_whole = sizes_now == receipt["sizes"]
    except (OSError, ValueError, KeyError, TypeError):  # It is missing or damaged, or a file is.
        return None
    return receipt if is_whole and (same_commit or same_request) else None


def _read_receipt(folder: Path) -> _Receipt:
    return json.loads((folder / _RECEIPT_FILE).read_text(encoding="utf-8"))


def _download(folder: Path, url: str, revision: str | None) -> _Receipt:
    own_files = {
        _RECEIPT_FILE: holds(rb'\A\{\s*"version"'),
        _CREDIT_FILE: holds(rb"\AThe AutoMate dataset is by Tang"),
    }
    _refuse_to_replace(
        folder, [name for name, is_ours in own_files.items() if is_foreign(folder / name, is_ours)]
    )

    # We hold the lock, so nobody is using these.
    for abandoned in folder.parent.glob(f"{_SCRATCH_PREFIX}*"):
        shutil.rmtree(abandoned, ignore_errors=True)

    with tempfile.TemporaryDirectory(
        prefix=_SCRATCH_PREFIX, dir=folder.parent, ignore_cleanup_errors=True
    ) as scratch:
        clone = Path(scratch, "clone")
        staged = Path(scratch, "staged")
        commit = sparse_checkout(clone, url, _revisions_to_try(url, revision), _WANTED)
        sizes = _stage(clone, staged)
        if not _ids(sizes):
            raise ConfigError(
                f"{url} has no assembly under {_MESHES} at {commit[:12]}. "
                "Check --url and --revision."
            )
        digests = {name: file_digest(staged / name) for name in sizes}
        if folder.exists():
            _make_way(folder, staged, list(sizes))
            for name in sizes:
                _move(staged / name, folder / name)
        else:
            staged.rename(folder)

    receipt = _Receipt(
        version=_RECEIPT_VERSION,
        url=url,
        revision=revision,
        commit=commit,
        sizes=sizes,
        digests=digests,
    )
    write_text(folder / _CREDIT_FILE, CREDIT + "\n")
    write_text(folder / _RECEIPT_FILE, json.dumps(receipt, indent=1))
    return receipt


def _make_way(folder: Path, staged: Path, names: list[str]) -> None:
    """Refuse to go over a user's files, and keep the old receipt from vouching for the new ones."""
    try:
        earlier = _read_receipt(folder)
    except (OSError, ValueError):
        earlier = _Receipt(version=_RECEIPT_VERSION, url="", revision=None, commit="", sizes={})

    def is_ours(path: Path) -> bool:
        name = path.relative_to(folder).as_posix()
        if (staged / name).read_bytes().startswith(path.read_bytes()):  # Whole, or cut short.
            return True
        if "digests" in earlier:
            return earlier["digests"].get(name) == file_digest(path)
        return earlier["sizes"].get(name) == path.stat().st_size

    _refuse_to_replace(folder, [name for name in names if is_foreign(folder / name, is_ours)])
    # After an interruption, it still tells the files of the earlier fetch from a user's.
    write_text(folder / _RECEIPT_FILE, json.dumps({**earlier, "url": "", "commit": ""}))


def _refuse_to_replace(folder: Path, names: list[str]) -> None:
    if names:
        raise FileError(
            f"Fetching would replace files in {folder} that are not as it left them: "
            f"{', '.join(names)}. Move them away, or set TENONLAB_CACHE to another folder."
        )


def _revisions_to_try(url: str, revision: str | None) -> list[str]:
    if revision:
        return [revision]
    if url == URL:
        return [COMMIT]
    return [COMMIT, "automate", "HEAD"]


def _stage(clone: Path, staged: Path) -> dict[str, int]:
    """Move the wanted files into the dataset's layout, and return their sizes by their new path."""
    sizes = {}
    for pattern in _WANTED:
        for path in sorted(clone.glob(pattern)):
            if not path.is_file():
                continue
            name = f"{path.parent.name}/{path.name}" if path.suffix == ".obj" else path.name
            sizes[name] = path.stat().st_size
            _move(path, staged / name)
    return sizes


def _move(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    source.replace(target)


def _ids(sizes: dict[str, int]) -> list[str]:
    return sorted(name.partition("/")[0] for name in sizes if name.endswith("plug.obj"))
