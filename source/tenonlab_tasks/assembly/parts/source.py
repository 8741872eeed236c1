"""An assembly's files: from a folder, from paths, or from one file and the name of its plug."""

import logging
import re
import shlex
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from tenonlab.base.errors import ConfigError
from tenonlab.base.notices import warn_once
from tenonlab.base.placeholders import refuse_placeholder
from tenonlab_tasks.assembly.parts import folders, suffixes
from tenonlab_tasks.assembly.parts.folders import ROLES, SETTINGS_FILE, absolute, role_of

INSPECTED = "the assembly"  # The `key` of `tenonlab inspect`, which takes files side by side.
AUTOMATE_ID = re.compile(r"(?:asset_)?0*([0-9]{1,5})", re.IGNORECASE)

_TWO_PATHS = "'task.assembly_id={plug: peg.stl, socket: hole.stl}'"
_MAX_NAME_LENGTH = 60

_log = logging.getLogger("tenonlab")


@dataclass(frozen=True)
class Source:
    """Where an assembly comes from.

    Attributes:
        name: Its id, fit for a file name.
        plug: The plug's file; None for a built-in assembly.
        socket: The socket's file, or the first of them; likewise. It is `plug` if one holds both.
        folder: The folder by which it was named; None if it is built in, or named by its files.
        more_sockets: The socket's other files.
        plug_name: Which solid of a file that holds both is the plug, if the id says so.
    """

    name: str
    plug: Path | None = None
    socket: Path | None = None
    folder: Path | None = None
    more_sockets: tuple[Path, ...] = ()
    plug_name: str | None = None

    @property
    def is_built_in(self) -> bool:
        return self.plug is None or self.socket is None

    @property
    def is_one_file(self) -> bool:
        return self.plug is not None and self.plug == self.socket

    @property
    def sockets(self) -> tuple[Path, ...]:
        """All the socket's files."""
        return (self.socket, *self.more_sockets) if self.socket else ()

    @property
    def files(self) -> tuple[Path, ...]:
        """Each file that holds a part, once, the plug's first."""
        return tuple(dict.fromkeys(filter(None, (self.plug, *self.sockets))))

    @property
    def id(self) -> str | dict[str, str | list[str]]:
        """A `task.assembly_id` that names it from any working directory."""
        if self.folder or self.is_built_in:
            return str(self.folder or self.name)
        if self.is_one_file:
            return str(self.plug) if self.plug_name is None else f"{self.plug}:{self.plug_name}"
        socket = [str(path) for path in self.sockets] if self.more_sockets else str(self.socket)
        return {"plug": str(self.plug), "socket": socket}


def settings_file(source: Source) -> Path | None:
    """The part's `assembly.yaml`, if it has one.

    It belongs to the files that its folder stands for, however they were named.
    """
    if source.plug is None:
        return None
    folder = source.plug.parent
    found = folders.settings_files(folder)
    if not found:
        return None
    if not _is_of_its_folder(source, source.plug):
        warn_once(f"{found[0]} is not read: it is for the plug and the socket of that folder.")
        return None
    if len(found) > 1:
        raise ConfigError(f"{folder} holds both {found[0].name} and {found[1].name}. Keep one.")
    return found[0]


def from_folder(folder: Path, key: str) -> Source:
    """The assembly that a folder holds. `key` is the setting or flag that gave it."""
    name = _safe_name(folder.name)
    if whole := folders.assembly_file(folder):
        return Source(name, whole, whole, folder)
    plugs = folders.files_for(folder, "plug")
    sockets = folders.files_for(folder, "socket")
    inner = folders.socket_folder(folder)
    if not plugs or not (sockets or inner):
        raise ConfigError(f"{key}: {_why_no_assembly(folder, 'socket' if plugs else 'plug', key)}")
    plug = _preferred(plugs, "plug")
    if inner and not sockets:
        socket, *more = _files_in(inner, key)
        return Source(name, plug, socket, folder, tuple(more))
    if inner and folders.readable_files(inner):
        warn_once(f"{inner} is not read, since {sockets[0].name} is the socket. Keep one.")
    return Source(name, plug, _preferred(sockets, "socket"), folder)


def from_paths(paths: Mapping[str, object], key: str) -> Source:
    """The assembly of `{plug: FILE, socket: FILE}`. The socket may be a list, or a folder."""
    if set(paths) != set(ROLES):
        raise ConfigError(
            f"{key} has the keys {list(paths)}. Give exactly a plug and a socket: {_TWO_PATHS}"
        )
    plug = _existing_file(paths["plug"], "plug", key)
    given = paths["socket"]
    sockets: list[Path] = []
    for item in _items(given) or [given]:
        if item and folders.is_folder(absolute(item)):
            sockets += _files_in(absolute(item), key)
        else:
            sockets.append(_existing_file(item, "socket", key))
    for index, socket in enumerate(sockets):
        if plug.samefile(socket):
            raise ConfigError(
                f"{key}: the plug and the socket are both {plug}. Export each part to a file of "
                f"its own, or name the file and its plug alone: {shlex.quote(f'{plug.name}:pin')}"
            )
        if any(socket.samefile(other) for other in sockets[:index]):
            raise ConfigError(f"{key}: the socket has {socket} twice. Name each file once.")
    # A file called "plug" says nothing of its assembly, but its folder may.
    name = plug.parent.name if role_of(plug) else plug.stem
    return Source(_safe_name(name), plug, sockets[0], more_sockets=tuple(sockets[1:]))


def from_file(text: str, key: str) -> Source | None:
    """The assembly of `FILE` or `FILE:PLUG`. None if `text` does not start with a file."""
    # Both the path and the name may hold a colon.
    for end in (len(text), *(index for index, char in enumerate(text) if char == ":")):
        path = absolute(text[:end].strip())
        if folders.is_file(path):
            break
    else:
        return None
    if not suffixes.is_read(path):
        raise ConfigError(f"{key}: {suffixes.why_not_read(path)}")
    name = path.parent.name if path.stem.lower() == "assembly" else path.stem
    if end < len(text):
        plug_name = text[end + 1 :].strip()
        if not plug_name:
            raise ConfigError(f"{key}: '{text}' names no plug. Add its name after the colon.")
        return Source(_safe_name(f"{name}_{plug_name}"), path, path, plug_name=plug_name)
    looks_like_one_part = role_of(path) or path.suffix.lower() in suffixes.MESHES
    if looks_like_one_part and folders.assembly_file(path.parent) != path:
        raise ConfigError(
            f"{key}: '{text}' is one mesh. Name a folder that holds a plug{path.suffix} and a "
            f"socket{path.suffix}{_or_name_both(key)}"
        )
    return Source(_safe_name(name), path, path)


def canonical(name: str) -> str:
    """One spelling for each id: five digits for AutoMate's, and composed accents for others."""
    number = AUTOMATE_ID.fullmatch(name)
    return number[1].zfill(5) if number else unicodedata.normalize("NFC", name)


def _is_of_its_folder(source: Source, plug: Path) -> bool:
    folder = plug.parent
    if source.is_one_file:
        return plug == folders.assembly_file(folder)
    inner = folders.socket_folder(folder)
    return role_of(plug) == "plug" and all(
        path.parent == inner or (path.parent == folder and role_of(path) == "socket")
        for path in source.sockets
    )


def _items(value: object) -> list[object]:
    """Those of a list; none of anything else."""
    return list(value) if isinstance(value, Sequence) and not isinstance(value, str) else []


def _existing_file(given: object, role: str, key: str) -> Path:
    if _items(given):
        raise ConfigError(f"{key}: the {role} is a list. Only a socket can be several files.")
    refuse_placeholder(str(given), f"{key} ({role})", f"parts/{role}.stl")
    path = absolute(given)
    if not folders.is_file(path):
        raise ConfigError(f"{key}: there is no file {path} for the {role}. Check the path.")
    if not suffixes.is_read(path):
        raise ConfigError(f"{key}: {suffixes.why_not_read(path)}")
    return path


def _files_in(folder: Path, key: str) -> list[Path]:
    """Those of a socket. None may be left out unnoticed."""
    if unexported := folders.unexported_files(folder):
        raise ConfigError(f"{key}: {suffixes.why_not_read(unexported[0])}")
    groups = folders.by_stem(folder)
    if not groups:
        raise ConfigError(
            f"{key}: {folder} holds no {suffixes.READ_BY_NAME} file. Put the socket's files in it."
        )
    return [_preferred(paths, paths[0].stem) for paths in groups]


def _preferred(paths: list[Path], what: str) -> Path:
    if len(paths) > 1:
        names = ", ".join(path.name for path in paths)
        _log.warning("%s holds several %ss (%s): using the first.", paths[0].parent, what, names)
    return paths[0]


def _why_no_assembly(folder: Path, missing_role: str, key: str) -> str:
    files = folders.readable_files(folder)
    inner_folders = [path for path in folders.entries(folder) if folders.holds_assembly(path)]
    unexported = folders.unexported_files(folder)
    for_role = [path for path in unexported if missing_role in path.name.lower()]
    if for_role or (unexported and not files and not inner_folders):
        return suffixes.why_not_read((for_role or unexported)[0])
    if inner_folders:
        cure = f"Name one assembly in it, such as {shlex.quote(str(inner_folders[0]))}"
    elif len(files) == 1 and not role_of(files[0]):
        cure = f"If {files[0].name} holds both parts, write `plug: NAME` in an {SETTINGS_FILE}."
    elif missing_role == "socket" and len(files) > 2:
        cure = "Put the socket's files in a folder within it, called socket."
    else:
        cure = f"Give the {missing_role}'s file that name{_or_name_both(key)}"
    others = ", ".join(suffixes.READ[1:])
    return f"{folder} holds no {missing_role}.obj or asset_{missing_role}.obj (or {others}). {cure}"


def _or_name_both(key: str) -> str:
    """The end of a hint. Not every command can be given two files."""
    if key == INSPECTED:
        return ", or name both files: tenonlab inspect peg.stl hole.stl"
    return f", or name both files: {_TWO_PATHS}" if key.startswith("task.") else "."


def _safe_name(name: str) -> str:
    """`name` without accents, spaces or anything else that a file system or a shell may mind."""
    decomposed = unicodedata.normalize("NFKD", canonical(name))
    unaccented = "".join(char for char in decomposed if not unicodedata.combining(char))
    plain = re.sub(r"[^\w-]+", "_", unaccented).strip("_-")
    return plain[:_MAX_NAME_LENGTH] or "assembly"
