"""Bringing a dataset of assemblies into the cache, from the repository of IsaacGymEnvs."""

import json
import os
import re
import shutil
import tempfile
from collections.abc import Callable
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

_RECEIPT_FILE = "fetched.json"
_CREDIT_FILE = "CREDIT.txt"
_RECEIPT_VERSION = 1
_SCRATCH_PREFIX = ".fetching-"
_CREDIT_OPENING = 30  # characters, by which a file of credit is known as ours


@dataclass(frozen=True)
class Dataset:
    """What to fetch, and how to lay it out.

    Attributes:
        name: That of its folder in the cache.
        commit: The one that is fetched unless another is asked for.
        credit: Who made it.
        place: The folder of the repository that holds its meshes, for messages.
        wanted: The files to check out, as globs from the repository's root.
        stage: Given the checkout and an empty folder, puts a folder per assembly into the second.
    """

    name: str
    commit: str
    credit: str
    place: str
    wanted: tuple[str, ...]
    stage: Callable[[Path, Path], None]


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


def fetch(dataset: Dataset, url: str = URL, revision: str | None = None) -> Fetched:
    """Make the cache hold the dataset.

    An interruption leaves no partial file, and a repeat downloads nothing. No file that the user
    put in the folder, or edited there, is replaced.

    Args:
        dataset: Which one.
        url: A git URL, or the folder of a repository.
        revision: A full commit hash, a branch or a tag. The default is the pinned commit. A copy at
            another `url` that lacks it gives its `automate` branch, or its default one.

    Returns:
        Where the dataset is, and what it holds.
    """
    folder = fetched_folder(dataset.name)
    if os.path.isdir(os.path.expanduser(url)):  # noqa: PTH111, PTH112 (pathlib may raise)
        url = str(Path(url).expanduser().resolve())
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        # One lock serves all datasets, since they share the place of their scratch folders.
        with FileLock(folder.with_name("automate.lock")):
            earlier = _earlier_fetch(dataset, folder, url, revision)
            receipt = earlier or _download(dataset, folder, url, revision)
    except OSError as error:
        raise FileError(
            f"Cannot write to the cache {folder.parent}: {error.strerror}. Set TENONLAB_CACHE."
        ) from None
    return Fetched(folder, receipt["commit"], _ids(receipt["sizes"]), downloaded=earlier is None)


def _earlier_fetch(
    dataset: Dataset, folder: Path, url: str, revision: str | None
) -> _Receipt | None:
    """The receipt of a fetch of the same thing, if all of its files are still there."""
    try:
        receipt = _read_receipt(folder)
        if receipt["version"] != _RECEIPT_VERSION:
            return None
        same_commit = receipt["commit"] == (revision or dataset.commit)
        same_request = receipt["url"] == url and receipt["revision"] == revision
        sizes_now = {name: (folder / name).stat().st_size for name in receipt["sizes"]}
        is_whole = sizes_now == receipt["sizes"]
    except (OSError, ValueError, KeyError, TypeError):  # It is missing or damaged, or a file is.
        return None
    return receipt if is_whole and (same_commit or same_request) else None


def _read_receipt(folder: Path) -> _Receipt:
    return json.loads((folder / _RECEIPT_FILE).read_text(encoding="utf-8"))


def _download(dataset: Dataset, folder: Path, url: str, revision: str | None) -> _Receipt:
    own_files = {
        _RECEIPT_FILE: holds(rb'\A\{\s*"version"'),
        _CREDIT_FILE: holds(rb"\A" + re.escape(dataset.credit[:_CREDIT_OPENING].encode())),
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
        revisions = _revisions_to_try(dataset, url, revision)
        commit = sparse_checkout(clone, url, revisions, dataset.wanted)
        staged.mkdir()
        dataset.stage(clone, staged)
        files = sorted(path for path in staged.rglob("*") if path.is_file())
        sizes = {path.relative_to(staged).as_posix(): path.stat().st_size for path in files}
        if not _ids(sizes):
            raise ConfigError(
                f"{url} has no assembly under {dataset.place} at {commit[:12]}. "
                "Check --url and --revision."
            )
        digests = {name: file_digest(staged / name) for name in sizes}
        if folder.exists():
            _make_way(folder, staged, list(sizes))
            for name in sizes:
                move(staged / name, folder / name)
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
    write_text(folder / _CREDIT_FILE, dataset.credit + "\n")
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


def _revisions_to_try(dataset: Dataset, url: str, revision: str | None) -> list[str]:
    if revision:
        return [revision]
    if url == URL:
        return [dataset.commit]
    return [dataset.commit, "automate", "HEAD"]


def move(source: Path, target: Path) -> None:
    """Move a file, into a folder that need not exist yet."""
    target.parent.mkdir(parents=True, exist_ok=True)
    source.replace(target)


def _ids(sizes: dict[str, int]) -> list[str]:
    return sorted(name.partition("/")[0] for name in sizes if Path(name).stem.endswith("plug"))
