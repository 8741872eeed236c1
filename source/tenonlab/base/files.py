"""Files that are whole or absent, format versions, and the cache."""

import importlib.util
import os
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import platformdirs
from filelock import FileLock

from tenonlab.base.errors import FileError

T = TypeVar("T")


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a temporary name to write to, and give the file its real name once it is whole and on disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".partial-{uuid.uuid4().hex[:8]}-{path.name}")
    try:
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic_path(path) as partial:
        partial.write_text(text, encoding="utf-8")


def read_text(path: Path) -> str:
    """A text file as editors and shells save it: UTF-8 or UTF-16, with or without a byte-order mark, or Latin-1."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise FileError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    try:
        return data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
    except UnicodeDecodeError:
        return data.decode("latin-1")


def locate(name: str) -> Path:
    """The path that a config names: a plain one, `package://PACKAGE/PATH` or `extension://NAME/PATH`."""
    if name.startswith("extension://"):
        from tenonlab.base.extension import (
            extension_file,  # It reads its manifests with this module.
        )

        return extension_file(name)
    if not name.startswith("package://"):
        return Path(name).expanduser()
    package, _, inside = name.removeprefix("package://").partition("/")
    found = importlib.util.find_spec(package) if package.isidentifier() else None
    if found is None or not found.submodule_search_locations:
        raise FileError(
            f"{name}: no package '{package}' is installed. Install it, or give a plain path."
        )
    return Path(found.submodule_search_locations[0], inside)


def check_version(path: Path, found: object, supported: int) -> None:
    """Refuse a stored file whose format version this release does not know."""
    if not isinstance(found, int) or found < 1:
        raise FileError(
            f"{path} carries no Tenon Lab format version. Name a file that Tenon Lab wrote."
        )
    if found > supported:
        raise FileError(
            f"{path} has format version {found}, and this release reads {supported}. Upgrade Tenon Lab."
        )


def cache_dir() -> Path:
    return Path(
        os.environ.get("TENONLAB_CACHE") or platformdirs.user_cache_dir("tenonlab")
    ).expanduser()


def cached(name: str, write: Callable[[Path], None], read: Callable[[Path], T]) -> T:
    """Read the cache entry `name`, writing it first if it is absent or damaged. Parallel runs write it once."""
    path = cache_dir() / name
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(path.with_name(path.name + ".lock"))
        lock.acquire()
    except OSError as error:
        raise FileError(
            f"Cannot write to the cache {path.parent}: {error.strerror}. Set TENONLAB_CACHE."
        ) from None
    try:
        try:
            return read(path)
        except (
            Exception
        ):  # Damage shows as any error of any parser, and the cure is always the same.
            with atomic_path(path) as partial:
                write(partial)
            return read(path)
    finally:
        lock.release()
