"""Which assemblies an id names. No mesh is read here."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from tenonlab.base.errors import ConfigError
from tenonlab.base.names import suggest
from tenonlab.base.notices import warn_once
from tenonlab.base.placeholders import refuse_placeholder
from tenonlab_tasks.assembly.parts import folders, suffixes
from tenonlab_tasks.assembly.parts.folders import absolute, is_folder
from tenonlab_tasks.assembly.parts.source import (
    AUTOMATE_ID,
    INSPECTED,
    Source,
    canonical,
    from_file,
    from_folder,
    from_paths,
    settings_file,
)

__all__ = [
    "BUILT_IN",
    "INSPECTED",
    "Source",
    "assets_folder",
    "available",
    "fetched_folder",
    "find",
    "settings_file",
]

BUILT_IN_PEGS = ("round_peg", "rectangular_peg", "d_shaft", "two_pin_plug", "ring_on_shaft")
BUILT_IN = (*BUILT_IN_PEGS, "gear_set", "bayonet", "nut_and_bolt")

_NIST_ID = re.compile(r"(round|rect)_\d+(_loose)?|gear_(small|medium|large)|nut_m\d+_(loose|tight)")


def find(
    assembly_id: object, assets_dir: str | None = None, key: str = "task.assembly_id"
) -> list[Source]:
    """Find the assemblies that an id names.

    Args:
        assembly_id: A built-in name, an id in the assets folder, a folder, `all`,
            `{plug: PATH, socket: PATH}`, an assembly file as `PATH:PLUG`, or a list of these.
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
        return absolute(from_environment) if from_environment else fetched_folder()
    refuse_placeholder(str(assets_dir), key, "~/datasets/automate")
    folder = absolute(assets_dir)
    if not is_folder(folder):
        raise ConfigError(
            f"{key}: there is no folder {folder}. Name the one that holds a folder per assembly, "
            "or leave it out."
        )
    return folder


def fetched_folder(dataset: str = "automate") -> Path:
    """Where `tenonlab fetch-automate` or `tenonlab fetch-nist` puts its dataset."""
    # Its imports take several times as long as all of this module's.
    from tenonlab.base.files import cache_dir

    return absolute(cache_dir() / dataset)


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
        return [from_paths(value, key)]
    if isinstance(value, Sequence) and value:
        sources = []
        for item in value:
            sources += _find(item, root, key)
        return sources
    raise ConfigError(f"{key} is missing. Name an assembly, such as {_example(root)}")


def _by_name(text: str, root: Path, key: str) -> list[Source]:
    name = canonical(text.strip())
    if name.lower() in BUILT_IN:
        return [Source(name.lower())]
    assemblies = _assemblies_in(root)
    if name in assemblies:
        return [from_folder(assemblies[name], key)]
    if name.lower() == "all":
        _warn_of_unexported(root)
        if not assemblies:
            cure = _how_to_get_some(root, key)
            raise ConfigError(f"{key}: 'all' finds no assembly in {root}. {cure}")
        return [from_folder(folder, key) for folder in assemblies.values()]
    if not is_folder(root / name) and (source := from_file(text, key)):
        return [source]
    refuse_placeholder(text, key, _example(root))
    for folder in (absolute(text), absolute(text.strip()), root / name):
        if is_folder(folder):
            return [from_folder(folder, key)]
    if _NIST_ID.fullmatch(name) and is_folder(fetched_folder("nist") / name):
        return [from_folder(fetched_folder("nist") / name, key)]
    raise ConfigError(f"{key}: {_why_not_found(text, root, list(assemblies), key)}")


def _why_not_found(text: str, root: Path, known_ids: list[str], key: str) -> str:
    name = canonical(text.strip())
    file = re.match(r"(.*?\.\w+)(:|$)", text.strip())
    if file and (suffixes.is_read(Path(file[1])) or suffixes.is_known_and_not_read(Path(file[1]))):
        return f"there is no file {absolute(file[1])}. Check the path."
    if "/" in name or "\\" in name:
        return f"there is no folder {absolute(text)}. Check the path."
    if AUTOMATE_ID.fullmatch(name):
        if not known_ids:
            cure = _how_to_get_some(root, key)
            return f"'{name}' is an AutoMate id, but {root} holds no dataset. {cure}"
        numbers = [known for known in known_ids if AUTOMATE_ID.fullmatch(known)]
        if numbers:
            nearest = min(numbers, key=lambda known: abs(int(known) - int(name)))
            return f"there is no assembly '{name}' in {root}. The nearest id is '{nearest}'."
    nist_ids = list(_assemblies_in(fetched_folder("nist")))
    hint = suggest(name, [*BUILT_IN, *known_ids, *nist_ids])
    if _NIST_ID.fullmatch(name) and not nist_ids:
        hint += " For the parts of NIST's task board, run `tenonlab fetch-nist`."
    return f"'{text}' is no known assembly and no folder. {hint}"


def _assemblies_in(root: Path) -> dict[str, Path]:
    """The folders in `root` that hold a plug and a socket, by id."""
    assemblies = {}
    for folder in folders.entries(root):
        is_hidden = folder.name.startswith(".")
        if not is_hidden and folders.holds_assembly(folder):
            assemblies[canonical(folder.name)] = folder
    return assemblies


def _warn_of_unexported(root: Path) -> None:
    for folder in folders.entries(root):
        unexported = folders.unexported_files(folder)
        if unexported and not folders.holds_assembly(folder):
            warn_once(f"'all' leaves out {folder.name}: {suffixes.why_not_read(unexported[0])}")


def _example(root: Path) -> str:
    ids = list(_assemblies_in(root))
    if ids:
        return f"{BUILT_IN[0]} or {ids[0]}"
    return f"{BUILT_IN[0]} (or 00015, after `tenonlab fetch-automate`)"


def _folder_key(key: str) -> str:
    """A command that takes the id by a flag takes the assets folder by one too."""
    return "task.assets_dir" if key.startswith("task.") else "--assets_dir"


def _how_to_get_some(root: Path, key: str) -> str:
    folder_key = _folder_key(key)
    if root == fetched_folder():
        return f"Run `tenonlab fetch-automate`, or set {folder_key} to your copy."
    return (
        f"Set {folder_key} to a folder that holds a folder per assembly. Or give neither that "
        "nor TENONLAB_ASSETS, and run `tenonlab fetch-automate`."
    )
