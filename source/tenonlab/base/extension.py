"""Extensions: what an `extension.toml` says, and where such files are found. Nothing here imports their modules."""

import os
import sys
import tomllib
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cache, lru_cache, partial
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path

from tenonlab.base.errors import ConfigError, FileError, TenonError
from tenonlab.base.files import read_text
from tenonlab.base.names import suggest
from tenonlab.base.schema import parse

MANIFEST = "extension.toml"
PATH_VARIABLE = "TENONLAB_EXTENSIONS"
ENTRY_POINTS = "tenonlab.extensions"


@dataclass(frozen=True)
class Extension:
    name: str
    version: str
    root: Path
    modules: tuple[str, ...]
    config_folders: tuple[Path, ...]


@dataclass
class _Module:
    name: str


@dataclass
class _Python:
    module: list[_Module] = field(default_factory=list)


@dataclass
class _Config:
    folders: list[str] = field(default_factory=list)


@dataclass
class _Package:
    name: str
    version: str


@dataclass
class _Manifest:
    package: _Package
    python: _Python = field(default_factory=_Python)
    config: _Config = field(default_factory=_Config)


def read_extension(root: Path) -> Extension:
    """The extension whose manifest lies in the folder `root`."""
    path = root / MANIFEST
    try:
        # Text that was pasted from a web page has no-break spaces.
        data = tomllib.loads("\n".join(read_text(path).replace("\xa0", " ").splitlines()))
        # Other tables, and the package's other keys, are for people and other tools. A near miss is a typo.
        data = {
            key: value
            for key, value in data.items()
            if get_close_matches(key, ("package", "python", "config"))
        }
        if isinstance(package := data.get("package"), dict):
            data["package"] = {
                key: value for key, value in package.items() if key in ("name", "version")
            }
        manifest = parse(_Manifest, data)
    except (tomllib.TOMLDecodeError, ConfigError) as error:
        raise FileError(f"{path} is not a valid manifest: {error}") from None
    folders = tuple(root / folder.replace("\\", "/") for folder in manifest.config.folders)
    for folder in folders:
        if not folder.is_dir():
            raise FileError(
                f"{path} names the config folder {folder}, which does not exist. Create it."
            )
    modules = tuple(module.name for module in manifest.python.module)
    return Extension(manifest.package.name, manifest.package.version, root, modules, folders)


@cache
def builtin_extension() -> Extension:
    """Tenon Lab's own tasks, which are an installed extension like any other."""
    return _installed("tenonlab")


def find_extensions() -> tuple[list[Extension], list[str]]:
    """Tenon Lab's own, those in TENONLAB_EXTENSIONS and the installed ones; and what is wrong with any others."""
    named = [
        entry.strip().strip('"') for entry in os.environ.get(PATH_VARIABLE, "").split(os.pathsep)
    ]
    readers = [
        partial(read_extension, root) for entry in named if entry for root in _roots(Path(entry))
    ]
    readers += [partial(_installed, package) for package in _announced_packages(tuple(sys.path))]
    found, problems = {builtin_extension().root: builtin_extension()}, []
    for read in readers:
        try:
            extension = read()
            found.setdefault(extension.root, extension)
        except TenonError as error:
            problems.append(f"An extension is left out. {error}")
    return list(found.values()), problems


def extension_file(name: str) -> Path:
    """The path of `extension://NAME/PATH`, which starts at the folder of that extension's manifest."""
    owner, _, inside = name.removeprefix("extension://").partition("/")
    roots = {extension.name: extension.root for extension in find_extensions()[0]}
    if owner not in roots:
        raise FileError(f"{name}: there is no extension '{owner}'. {suggest(owner, roots)}")
    return roots[owner] / inside


def _roots(entry: Path) -> list[Path]:
    """An entry of the variable is an extension's folder, its manifest, or a folder of extensions."""
    folder = Path(os.path.realpath(os.path.expanduser(entry)))  # noqa: PTH111 (never raises)
    if folder.name == MANIFEST:
        return [folder.parent]
    inside = [] if os.path.isfile(folder / MANIFEST) else sorted(folder.glob(f"*/{MANIFEST}"))  # noqa: PTH113
    return [manifest.parent.resolve() for manifest in inside] or [folder]


@lru_cache(maxsize=1)
def _announced_packages(search_path: tuple[str, ...]) -> list[str]:
    """Reading every distribution's metadata is slow, so it is done again only when `sys.path` changes."""
    return sorted(
        {entry.value.partition(":")[0].strip() for entry in entry_points(group=ENTRY_POINTS)}
    )


def _installed(package: str) -> Extension:
    """A wheel carries the manifest inside the package. An editable install has it above, at the top of the project."""
    found = find_spec(package) if package.isidentifier() else None
    if found is None or not found.submodule_search_locations:
        raise FileError(
            f"The entry point '{package}' of {ENTRY_POINTS} names no top-level package. Install it again."
        )
    folder = Path(found.submodule_search_locations[0]).resolve()
    above = folder.parents[1] if folder.parent.name in ("src", "source") else folder.parent
    for root in (folder / "_bundle", folder, above):
        if (root / MANIFEST).is_file():
            return read_extension(root)
    raise FileError(
        f"The package '{package}' has no {MANIFEST} in {folder}. Ship it in the package's wheel."
    )
