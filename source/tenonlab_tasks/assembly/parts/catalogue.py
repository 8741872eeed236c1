"""Which assemblies an id names. No mesh is read here."""

import logging
import os
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from tenonlab.base.errors import ConfigError
from tenonlab.base.names import suggest
from tenonlab.base.placeholders import refuse_placeholder

BUILT_IN = ("round_peg", "rectangular_peg", "d_shaft", "two_pin_plug", "ring_on_shaft")
SUFFIXES = (".obj", ".stl", ".ply")

_ROLES = ("plug", "socket")
_AUTOMATE_ID = re.compile(r"(?:asset_)?0*([0-9]{1,5})", re.IGNORECASE)
_TWO_PATHS = "{plug: peg.stl, socket: hole.stl}"


@dataclass(frozen=True)
class Source:
    """Where an assembly comes from. A built-in one has no paths, and a pair of paths has no folder."""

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
    """The assemblies that `assembly_id` names, each once and under a name of its own.

    It is a built-in name, an id in the assets folder, a folder, `{plug: PATH, socket: PATH}`, `all`, or a list of
    these. `key` is the setting or flag that messages name.
    """
    root = assets_folder(
        assets_dir, "task.assets_dir" if key.startswith("task.") else "--assets_dir"
    )
    named: dict[str, Source] = {}
    for source in dict.fromkeys(_find(assembly_id, root, key)):
        name, copy = source.name, 1
        while name.lower() in named:  # Some file systems ignore case.
            copy += 1
            name = f"{source.name}-{copy}"
        named[name.lower()] = replace(source, name=name)
    return list(named.values())


def available(assets_dir: str | None = None) -> list[str]:
    """The built-in names, then the ids in the assets folder."""
    return [*BUILT_IN, *_index(assets_folder(assets_dir))]


def assets_folder(assets_dir: str | None = None, key: str = "task.assets_dir") -> Path:
    """The folder of assemblies: `assets_dir`, which must exist, else TENONLAB_ASSETS, else the one in the cache."""
    if assets_dir is None:
        return (
            _path(os.environ["TENONLAB_ASSETS"])
            if os.environ.get("TENONLAB_ASSETS")
            else fetched_folder()
        )
    refuse_placeholder(str(assets_dir), key, "~/datasets/automate")
    if not _is_folder(_path(assets_dir)):
        raise ConfigError(
            f"{key}: there is no folder {_path(assets_dir)}. Name the one that holds a folder per assembly, "
            "or leave it out and run `tenonlab fetch-automate`."
        )
    return _path(assets_dir)


def fetched_folder() -> Path:
    """Where `tenonlab fetch-automate` puts the dataset."""
    from tenonlab.base.files import (
        cache_dir,  # Its imports take several times as long as all of this module's.
    )

    return cache_dir() / "automate"


def _find(value: object, root: Path, key: str) -> list[Source]:
    if isinstance(value, str | os.PathLike):
        return _by_name(str(value), root, key)
    if isinstance(value, int | float):
        # The number is not echoed as an id: YAML reads 00015 as the octal number 13, which may be another assembly.
        raise ConfigError(
            f"{key} was read as a number, which changes an id with leading zeros. "
            f"""Quote it, as in "00015" in YAML, or {key}='"00015"' on a command line."""
        )
    if isinstance(value, Mapping):
        return [_by_paths(value, key)]
    if isinstance(value, Sequence) and value:
        return [source for item in value for source in _find(item, root, key)]
    raise ConfigError(f"{key} is missing. Name an assembly, such as {_example(root)}")


def _by_name(text: str, root: Path, key: str) -> list[Source]:
    name = _canonical(text.strip())
    if name.lower() in BUILT_IN:
        return [Source(name.lower())]
    index = _index(root)
    if name in index:
        return [_by_folder(index[name], key)]
    if name.lower() == "all":
        if not index:
            raise ConfigError(f"{key}: 'all' finds no assembly in {root}. {_how_to_get_some(root)}")
        return [_by_folder(folder, key) for folder in index.values()]
    refuse_placeholder(text, key, _example(root))
    for folder in (_path(text), _path(text.strip()), root / name):
        if _is_folder(folder):
            return [_by_folder(folder, key)]
    if Path(name).suffix.lower() in SUFFIXES:
        raise ConfigError(
            f"{key}: '{text}' is one mesh. Name a folder with a plug and a socket, or both: {_TWO_PATHS}"
        )
    if re.search(r"[\\/]", name):
        raise ConfigError(f"{key}: there is no folder {_path(text)}. Check the path.")
    if _AUTOMATE_ID.fullmatch(name) and not index:
        raise ConfigError(
            f"{key}: '{name}' is an AutoMate id, but {root} holds no dataset. {_how_to_get_some(root)}"
        )
    if _AUTOMATE_ID.fullmatch(name) and (
        numbers := [known for known in index if _AUTOMATE_ID.fullmatch(known)]
    ):
        nearest = min(numbers, key=lambda known: abs(int(known) - int(name)))
        raise ConfigError(
            f"{key}: there is no assembly '{name}' in {root}. The nearest id is '{nearest}'."
        )
    raise ConfigError(
        f"{key}: '{text}' is no known assembly and no folder. {suggest(name, [*BUILT_IN, *index])}"
    )


def _by_paths(paths: Mapping, key: str) -> Source:
    if set(paths) != set(_ROLES):
        raise ConfigError(
            f"{key} has the keys {list(paths)}. Give exactly a plug and a socket: {_TWO_PATHS}"
        )
    for role in _ROLES:
        refuse_placeholder(str(paths[role]), f"{key} ({role})", f"parts/{role}.stl")
        if not os.path.isfile(_path(paths[role])):  # noqa: PTH113 (see _is_folder)
            raise ConfigError(
                f"{key}: there is no file {_path(paths[role])} for the {role}. Check the path."
            )
    plug, socket = (_path(paths[role]) for role in _ROLES)
    if plug.samefile(socket):
        raise ConfigError(
            f"{key}: the plug and the socket are both {plug}. Export each part to a file of its own."
        )
    return Source(_file_name(plug.parent.name if _role(plug) else plug.stem), plug, socket)


def _by_folder(folder: Path, key: str) -> Source:
    meshes = _meshes(folder)
    for role in _ROLES:
        if role not in meshes:
            inner = next(iter(_index(folder).values()), None)
            cure = (
                f"Name one assembly in it, such as {inner}"
                if inner
                else f"Rename it, or name both: {_TWO_PATHS}"
            )
            raise ConfigError(
                f"{key}: {folder} holds no {role}.obj or asset_{role}.obj (or .stl, or .ply). {cure}"
            )
        if len(meshes[role]) > 1:
            names = ", ".join(path.name for path in meshes[role])
            logging.getLogger("tenonlab").warning(
                "%s holds several %ss (%s): using the first.", folder, role, names
            )
    return Source(_file_name(folder.name), meshes["plug"][0], meshes["socket"][0], folder)


def _index(root: Path) -> dict[str, Path]:
    """The folders in `root` that hold a plug and a socket, by id."""
    folders = [folder for folder in _entries(root) if not folder.name.startswith(".")]
    return {
        _canonical(folder.name): folder for folder in folders if len(_meshes(folder)) == len(_ROLES)
    }


def _meshes(folder: Path) -> dict[str, list[Path]]:
    found: dict[str, list[Path]] = {}
    for path in _entries(folder):
        if role := _role(path):
            found.setdefault(role, []).append(path)
    return {
        role: sorted(paths, key=lambda path: SUFFIXES.index(path.suffix.lower()))
        for role, paths in found.items()
    }


def _role(path: Path) -> str | None:
    stem = path.stem.lower().removeprefix("asset_")
    return stem if stem in _ROLES and path.suffix.lower() in SUFFIXES else None


def _entries(folder: Path) -> list[Path]:
    try:
        return sorted(folder.iterdir())
    except OSError:
        return []


def _canonical(name: str) -> str:
    number = _AUTOMATE_ID.fullmatch(name)
    return number[1].zfill(5) if number else unicodedata.normalize("NFC", name)


def _file_name(name: str) -> str:
    """`name` without accents, spaces or anything else that a file system or a shell may mind."""
    plain = "".join(
        c for c in unicodedata.normalize("NFKD", _canonical(name)) if not unicodedata.combining(c)
    )
    return re.sub(r"[^\w-]+", "_", plain).strip("_-")[:60] or "assembly"


def _path(text: object) -> Path:
    return Path(os.path.abspath(os.path.expanduser(str(text))))  # noqa: PTH100, PTH111 (keeps a link's own name)


def _is_folder(path: Path) -> bool:
    return os.path.isdir(path)  # noqa: PTH112 (pathlib raises for a name that is too long or not permitted)


def _example(root: Path) -> str:
    first = next(iter(_index(root)), None)
    return (
        f"{BUILT_IN[0]} or {first}"
        if first
        else f"{BUILT_IN[0]} (or 00015, after `tenonlab fetch-automate`)"
    )


def _how_to_get_some(root: Path) -> str:
    if root == fetched_folder():
        return "Run `tenonlab fetch-automate`, or set task.assets_dir (--assets_dir) to your copy."
    return (
        "Set task.assets_dir (--assets_dir) or TENONLAB_ASSETS to a folder that holds a folder per assembly, "
        "or unset both and run `tenonlab fetch-automate`."
    )
