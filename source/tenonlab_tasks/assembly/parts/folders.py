"""What a part's folder holds, going by the names of its files."""

import os
from collections.abc import Iterable
from pathlib import Path

from tenonlab_tasks.assembly.parts import suffixes

ROLES = ("plug", "socket")
SETTINGS_FILE = "assembly.yaml"


def holds_assembly(folder: Path) -> bool:
    has_pair = files_for(folder, "plug") and (files_for(folder, "socket") or socket_folder(folder))
    return bool(has_pair or assembly_file(folder))


def files_for(folder: Path, role: str) -> list[Path]:
    """The files that are named for a role, the preferred format first."""
    return _by_format(path for path in readable_files(folder) if role_of(path) == role)


def socket_folder(folder: Path) -> Path | None:
    """The folder `socket` within, whose files together are the socket."""
    inner = (path for path in entries(folder) if path.name.lower() == "socket")
    return next((path for path in inner if is_folder(path)), None)


def assembly_file(folder: Path) -> Path | None:
    """The one file that holds both parts: `assembly.step`, or the only one beside the settings."""
    files = readable_files(folder)
    if any(role_of(path) for path in files):
        return None
    named = [path for path in files if path.stem.lower() == "assembly"]
    if named:  # A CAD format keeps the names of its solids, and a mesh may not.
        return min(_by_format(named), key=lambda path: path.suffix.lower() in suffixes.MESHES)
    return files[0] if len(files) == 1 and settings_files(folder) else None


def by_stem(folder: Path) -> list[list[Path]]:
    """The files of each name, the preferred format first."""
    groups: dict[str, list[Path]] = {}
    for path in readable_files(folder):
        groups.setdefault(path.stem.lower(), []).append(path)
    return [_by_format(paths) for paths in groups.values()]


def readable_files(folder: Path) -> list[Path]:
    return [path for path in _shown(folder) if suffixes.is_read(path)]


def unexported_files(folder: Path) -> list[Path]:
    """The files of a format that is not read, and of which no export lies beside them."""
    exported = {_name(path) for path in readable_files(folder)}
    unread = filter(suffixes.is_known_and_not_read, _shown(folder))
    return [path for path in unread if _name(path) not in exported]


def settings_files(folder: Path) -> list[Path]:
    names = (SETTINGS_FILE, SETTINGS_FILE.replace(".yaml", ".yml"))
    return [path for path in entries(folder) if path.name.lower() in names]


def role_of(path: Path) -> str | None:
    stem = path.stem.lower().removeprefix("asset_")
    return stem if stem in ROLES else None


def entries(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except OSError:
        return []


def is_folder(path: Path) -> bool:
    # Path.is_dir raises for a name that is too long, or not permitted.
    return os.path.isdir(path)  # noqa: PTH112


def is_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113 (as above)


def absolute(text: object) -> Path:
    # Unlike Path.resolve, this keeps a link's own name.
    return Path(os.path.abspath(os.path.expanduser(str(text))))  # noqa: PTH100, PTH111


def _shown(folder: Path) -> list[Path]:
    """Without macOS's `._pin.stl`, or the `~$pin.SLDPRT` of a part that is open."""
    return [path for path in entries(folder) if not path.name.startswith((".", "~$"))]


def _name(path: Path) -> str:
    return path.name.lower().partition(".")[0]


def _by_format(paths: Iterable[Path]) -> list[Path]:
    return sorted(paths, key=lambda path: suffixes.READ.index(path.suffix.lower()))
