"""Which assemblies an id names. No mesh is read here."""

import logging
import os
import re
import shlex
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tenonlab.base.errors import ConfigError
from tenonlab.base.names import suggest
from tenonlab.base.notices import warn_once
from tenonlab.base.placeholders import refuse_placeholder

BUILT_IN = ("round_peg", "rectangular_peg", "d_shaft", "two_pin_plug", "ring_on_shaft")
SUFFIXES = (".obj", ".stl", ".ply")  # Where a folder has a part in several, the first is used.
SETTINGS_FILE = "assembly.yaml"
INSPECTED = "the assembly"  # The `key` of `tenonlab inspect`, which takes two files side by side.

_ROLES = ("plug", "socket")
_AUTOMATE_ID = re.compile(r"(?:asset_)?0*([0-9]{1,5})", re.IGNORECASE)
_NIST_ID = re.compile(r"(round|rect)_\d+(_loose)?|gear_(small|medium|large)|nut_m\d+_(loose|tight)")
_TWO_PATHS = "'task.assembly_id={plug: peg.stl, socket: hole.stl}'"
_MAX_NAME_LENGTH = 60

_log = logging.getLogger("tenonlab")


@dataclass(frozen=True)
class Source:
    """Where an assembly comes from.

    Attributes:
        name: Its id, fit for a file name.
        plug: The plug's file; None for a built-in assembly.
        socket: The socket's file; likewise.
        folder: The folder by which it was named; None if it is built in, or named by two paths.
    """

    name: str
    plug: Path | None = None
    socket: Path | None = None
    folder: Path | None = None

    @property
    def is_built_in(self) -> bool:
        return self.plug is None or self.socket is None


def find(
    assembly_id: object, assets_dir: str | None = None, key: str = "task.assembly_id"
) -> list[Source]:
    """Find the assemblies that an id names.

    Args:
        assembly_id: A built-in name, an id in the assets folder, a folder, `all`,
            `{plug: PATH, socket: PATH}`, or a list of these.
        assets_dir: The assets folder. See `assets_folder` for the default.
        key: The setting or flag that gave the id, for messages.

    Returns:
        The assemblies in the order given, each once and under a name of its own.

    Raises:
        ConfigError: If one cannot be found.
    """
    root = assets_folder(assets_dir, _folder_key(key))
    distinct_sources = dict.fromkeys(_find(assembly_id, root, key))
    by_name: dict[str, Source] = {}
    for source in distinct_sources:
        name = source.name
        copy = 1
        while name.lower() in by_name:  # Some file systems ignore case.
            copy += 1
            name = f"{source.name}-{copy}"
        by_name[name.lower()] = replace(source, name=name)
    return list(by_name.values())


def settings_file(source: Source) -> Path | None:
    """The part's `assembly.yaml`, if it has one.

    It belongs to the two meshes beside it that are called plug and socket, however they were named.
    """
    if source.plug is None or source.socket is None:
        return None
    folder = source.plug.parent
    names = (SETTINGS_FILE, SETTINGS_FILE.replace(".yaml", ".yml"))
    found = [path for path in _entries(folder) if path.name.lower() in names]
    if not found:
        return None
    roles = (_role_of(source.plug), _role_of(source.socket))
    if source.socket.parent != folder or roles != _ROLES:
        warn_once(f"{found[0]} is not read: it is for the plug and the socket of that folder.")
        return None
    if len(found) > 1:
        raise ConfigError(f"{folder} holds both {found[0].name} and {found[1].name}. Keep one.")
    return found[0]


def available(assets_dir: str | None = None) -> list[str]:
    """The built-in names, then the ids in the assets folder."""
    return [*BUILT_IN, *_assemblies_in(assets_folder(assets_dir, "--assets_dir"))]


def assets_folder(assets_dir: str | None = None, key: str = "task.assets_dir") -> Path:
    """The folder that holds a folder per assembly.

    Args:
        assets_dir: The user's choice, which must exist.
        key: The setting or flag that gave it, for messages.

    Returns:
        `assets_dir`, else TENONLAB_ASSETS, else the dataset's folder in the cache.
    """
    if assets_dir is None:
        from_environment = os.environ.get("TENONLAB_ASSETS")
        return _absolute(from_environment) if from_environment else fetched_folder()
    refuse_placeholder(str(assets_dir), key, "~/datasets/automate")
    folder = _absolute(assets_dir)
    if not _is_folder(folder):
        raise ConfigError(
            f"{key}: there is no folder {folder}. Name the one that holds a folder per assembly, "
            "or leave it out."
        )
    return folder


def fetched_folder(dataset: str = "automate") -> Path:
    """Where `tenonlab fetch-automate` or `tenonlab fetch-nist` puts its dataset."""
    # Its imports take several times as long as all of this module's.
    from tenonlab.base.files import cache_dir

    return _absolute(cache_dir() / dataset)


def _find(value: object, root: Path, key: str) -> list[Source]:
    if isinstance(value, str | os.PathLike):
        return _by_name(str(value), root, key)
    if isinstance(value, int | float):
        # The number is not echoed: YAML reads 00015 as the octal 13, which may be another assembly.
        raise ConfigError(
            f"{key} was read as a number, which changes an id with leading zeros. "
            f"""Quote it, as in "00015" in YAML, or {key}='"00015"' on a command line."""
        )
    if isinstance(value, Mapping):
        return [_by_paths(value, key)]
    if isinstance(value, Sequence) and value:
        sources = []
        for item in value:
            sources += _find(item, root, key)
        return sources
    raise ConfigError(f"{key} is missing. Name an assembly, such as {_example(root)}")


def _by_name(text: str, root: Path, key: str) -> list[Source]:
    name = _canonical(text.strip())
    if name.lower() in BUILT_IN:
        return [Source(name.lower())]
    assemblies = _assemblies_in(root)
    if name in assemblies:
        return [_by_folder(assemblies[name], key)]
    if name.lower() == "all":
        if not assemblies:
            cure = _how_to_get_some(root, key)
            raise ConfigError(f"{key}: 'all' finds no assembly in {root}. {cure}")
        return [_by_folder(folder, key) for folder in assemblies.values()]
    refuse_placeholder(text, key, _example(root))
    for folder in (_absolute(text), _absolute(text.strip()), root / name):
        if _is_folder(folder):
            return [_by_folder(folder, key)]
    if _NIST_ID.fullmatch(name) and _is_folder(fetched_folder("nist") / name):
        return [_by_folder(fetched_folder("nist") / name, key)]
    raise ConfigError(f"{key}: {_why_not_found(text, root, list(assemblies), key)}")


def _why_not_found(text: str, root: Path, known_ids: list[str], key: str) -> str:
    name = _canonical(text.strip())
    if Path(name).suffix.lower() in SUFFIXES:
        return (
            f"'{text}' is one mesh. Name a folder that holds a plug.stl and a socket.stl "
            f"(or .obj, or .ply){_or_name_both(key)}"
        )
    if "/" in name or "\\" in name:
        return f"there is no folder {_absolute(text)}. Check the path."
    if _AUTOMATE_ID.fullmatch(name):
        if not known_ids:
            cure = _how_to_get_some(root, key)
            return f"'{name}' is an AutoMate id, but {root} holds no dataset. {cure}"
        numbers = [known for known in known_ids if _AUTOMATE_ID.fullmatch(known)]
        if numbers:
            nearest = min(numbers, key=lambda known: abs(int(known) - int(name)))
            return f"there is no assembly '{name}' in {root}. The nearest id is '{nearest}'."
    nist_ids = list(_assemblies_in(fetched_folder("nist")))
    hint = suggest(name, [*BUILT_IN, *known_ids, *nist_ids])
    if _NIST_ID.fullmatch(name) and not nist_ids:
        hint += " For the parts of NIST's task board, run `tenonlab fetch-nist`."
    return f"'{text}' is no known assembly and no folder. {hint}"


def _by_paths(paths: Mapping[str, object], key: str) -> Source:
    if set(paths) != set(_ROLES):
        raise ConfigError(
            f"{key} has the keys {list(paths)}. Give exactly a plug and a socket: {_TWO_PATHS}"
        )
    plug = _existing_file(str(paths["plug"]), "plug", key)
    socket = _existing_file(str(paths["socket"]), "socket", key)
    if plug.samefile(socket):
        raise ConfigError(
            f"{key}: the plug and the socket are both {plug}. "
            "Export each part to a file of its own."
        )
    # A file called "plug" says nothing of its assembly, but its folder may.
    name = plug.parent.name if _role_of(plug) else plug.stem
    return Source(_safe_name(name), plug, socket)


def _existing_file(text: str, role: str, key: str) -> Path:
    refuse_placeholder(text, f"{key} ({role})", f"parts/{role}.stl")
    path = _absolute(text)
    if not os.path.isfile(path):  # noqa: PTH113 (as in _is_folder)
        raise ConfigError(f"{key}: there is no file {path} for the {role}. Check the path.")
    return path


def _by_folder(folder: Path, key: str) -> Source:
    meshes = _meshes_in(folder)
    for role in _ROLES:
        if role not in meshes:
            inner_folders = list(_assemblies_in(folder).values())
            if inner_folders:
                cure = f"Name one assembly in it, such as {shlex.quote(str(inner_folders[0]))}"
            else:
                cure = f"Give the {role}'s file that name{_or_name_both(key)}"
            raise ConfigError(
                f"{key}: {folder} holds no {role}.obj or asset_{role}.obj (or .stl, or .ply). "
                f"{cure}"
            )
        if len(meshes[role]) > 1:
            names = ", ".join(path.name for path in meshes[role])
            _log.warning("%s holds several %ss (%s): using the first.", folder, role, names)
    return Source(_safe_name(folder.name), meshes["plug"][0], meshes["socket"][0], folder)


def _assemblies_in(root: Path) -> dict[str, Path]:
    """The folders in `root` that hold a plug and a socket, by id."""
    assemblies = {}
    for folder in _entries(root):
        is_hidden = folder.name.startswith(".")
        if not is_hidden and len(_meshes_in(folder)) == len(_ROLES):
            assemblies[_canonical(folder.name)] = folder
    return assemblies


def _meshes_in(folder: Path) -> dict[str, list[Path]]:
    """The files for each role that has any, in the order of SUFFIXES."""
    meshes: dict[str, list[Path]] = {}
    for path in _entries(folder):
        role = _role_of(path)
        if role is not None:
            meshes.setdefault(role, []).append(path)
    for paths in meshes.values():
        paths.sort(key=lambda path: SUFFIXES.index(path.suffix.lower()))
    return meshes


def _role_of(path: Path) -> str | None:
    stem = path.stem.lower().removeprefix("asset_")
    return stem if stem in _ROLES and path.suffix.lower() in SUFFIXES else None


def _entries(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except OSError:
        return []


def _canonical(name: str) -> str:
    """One spelling for each id: five digits for AutoMate's, and composed accents for others."""
    number = _AUTOMATE_ID.fullmatch(name)
    return number[1].zfill(5) if number else unicodedata.normalize("NFC", name)


def _safe_name(name: str) -> str:
    """`name` without accents, spaces or anything else that a file system or a shell may mind."""
    decomposed = unicodedata.normalize("NFKD", _canonical(name))
    unaccented = "".join(char for char in decomposed if not unicodedata.combining(char))
    plain = re.sub(r"[^\w-]+", "_", unaccented).strip("_-")
    return plain[:_MAX_NAME_LENGTH] or "assembly"


def _absolute(text: object) -> Path:
    # Unlike Path.resolve, this keeps a link's own name.
    return Path(os.path.abspath(os.path.expanduser(str(text))))  # noqa: PTH100, PTH111


def _is_folder(path: Path) -> bool:
    # Path.is_dir raises for a name that is too long, or not permitted.
    return os.path.isdir(path)  # noqa: PTH112


def _example(root: Path) -> str:
    ids = list(_assemblies_in(root))
    if ids:
        return f"{BUILT_IN[0]} or {ids[0]}"
    return f"{BUILT_IN[0]} (or 00015, after `tenonlab fetch-automate`)"


def _folder_key(key: str) -> str:
    """A command that takes the id by a flag takes the assets folder by one too."""
    return "task.assets_dir" if key.startswith("task.") else "--assets_dir"


def _or_name_both(key: str) -> str:
    """The end of a hint. Not every command can be given two files."""
    if key == INSPECTED:
        return ", or name both files: tenonlab inspect peg.stl hole.stl"
    return f", or name both files: {_TWO_PATHS}" if key.startswith("task.") else "."


def _how_to_get_some(root: Path, key: str) -> str:
    folder_key = _folder_key(key)
    if root == fetched_folder():
        return f"Run `tenonlab fetch-automate`, or set {folder_key} to your copy."
    return (
        f"Set {folder_key} to a folder that holds a folder per assembly. Or give neither that "
        "nor TENONLAB_ASSETS, and run `tenonlab fetch-automate`."
    )
