"""Files that are whole or absent, format versions, and the cache."""

import codecs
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

# Tried in this order on a file without a byte-order mark. Latin-1 takes any bytes at all.
_ENCODINGS = ["utf-8", "windows-1252", "latin-1"]
_EMPTY_FILES = (b"", codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a temporary name to write to. The file gets its real name once it is whole on disk."""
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
    """Write a UTF-8 file, whole or not at all."""
    with atomic_path(path) as partial:
        partial.write_text(text, encoding="utf-8")


def read_text(path: Path) -> str:
    """The text of a file in UTF-8, UTF-16, Windows-1252 or Latin-1. Line ends are kept."""
    from bs4 import UnicodeDammit  # Its import would slow every command's --help.

    try:
        data = path.read_bytes()
    except OSError as error:
        raise FileError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if data in _EMPTY_FILES:  # The library takes an empty text for a failure, and warns of it.
        return ""
    return str(UnicodeDammit(data, user_encodings=_ENCODINGS).unicode_markup)


def invalid_yaml(path: Path, error: Exception) -> FileError:
    """The error to raise for a file that a YAML parser refused, on one line."""
    reason = " ".join(str(error).split()).replace('"<unicode string>", ', "")
    return FileError(f"{path} is not valid YAML: {reason}")


def locate(name: str) -> Path:
    """The file that a config names.

    Args:
        name: A plain path, `package://PACKAGE/PATH` or `extension://NAME/PATH`.

    Returns:
        Its path, which need not exist.
    """
    if name.startswith("extension://"):
        # Imported late, because that module reads its manifests with this one.
        from tenonlab.base.extension import extension_file

        return extension_file(name)
    if not name.startswith("package://"):
        return Path(name).expanduser()
    package, _, inside = name.removeprefix("package://").partition("/")
    folder = package_folder(package)
    if folder is None:
        raise FileError(
            f"{name}: no package '{package}' is installed. Install it, or give a plain path."
        )
    return folder / inside


def package_folder(package: str) -> Path | None:
    """The folder of a top-level package, which is not imported. None if there is no such one."""
    spec = importlib.util.find_spec(package) if package.isidentifier() else None
    if spec is None or not spec.submodule_search_locations:
        return None
    return Path(spec.submodule_search_locations[0])


def check_version(path: Path, found: object, supported: int) -> None:
    """Refuse a stored file whose format version this release does not know."""
    if not isinstance(found, int) or found < 1:
        raise FileError(
            f"{path} carries no Tenon Lab format version. Name a file that Tenon Lab wrote."
        )
    if found > supported:
        raise FileError(
            f"{path} has format version {found}, and this release reads {supported}. "
            "Upgrade Tenon Lab."
        )


def cache_dir() -> Path:
    """TENONLAB_CACHE, or else the user's cache folder."""
    folder = os.environ.get("TENONLAB_CACHE") or platformdirs.user_cache_dir("tenonlab")
    return Path(folder).expanduser()


def cached(name: str, write: Callable[[Path], None], read: Callable[[Path], T]) -> T:
    """Read a cache entry, writing it first if it is absent or damaged.

    Args:
        name: The entry's path inside the cache. It must tell apart all that the entry depends on.
        write: Writes the entry to the path that it is given. Of parallel runs, only one calls it.
        read: Reads the entry, and raises if it cannot.

    Returns:
        What `read` returns.
    """
    path = cache_dir() / name
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(path.with_name(path.name + ".lock"))
        lock.acquire()
    except OSError as error:
        raise _unwritable_cache(path, error) from None
    try:
        return read(path)
    except Exception:  # Damage shows as any error of any parser, and the cure is always the same.
        _fill(path, write)
        return read(path)
    finally:
        lock.release()


def _fill(path: Path, write: Callable[[Path], None]) -> None:
    try:
        with atomic_path(path) as partial:
            write(partial)
    except OSError as error:
        raise _unwritable_cache(path, error) from None


def _unwritable_cache(path: Path, error: OSError) -> FileError:
    return FileError(
        f"Cannot write to the cache {path.parent}: {error.strerror or error}. "
        "Make room there, or set TENONLAB_CACHE to another folder."
    )
