"""Extensions: what an `extension.toml` says, and where such files are found.

Nothing here imports an extension's modules.
"""

import os
import sys
import tomllib
from dataclasses import dataclass, field
from functools import cache, lru_cache, partial
from importlib.metadata import entry_points
from pathlib import Path

from tenonlab.base.errors import ConfigError, FileError, TenonError
from tenonlab.base.files import package_folder, read_text
from tenonlab.base.names import nearest, suggest
from tenonlab.base.schema import ConfigData, parse

MANIFEST = "extension.toml"
PATH_VARIABLE = "TENONLAB_EXTENSIONS"
ENTRY_POINTS = "tenonlab.extensions"


@dataclass(frozen=True)
class Extension:
    name: str
    version: str
    root: Path
    """The folder of its manifest."""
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
    # Text that was pasted from a web page has no-break spaces.
    lines = read_text(path).replace("\xa0", " ").splitlines()
    try:
        document = tomllib.loads("\n".join(lines))
        manifest = parse(_Manifest, _our_keys(document))
    except (tomllib.TOMLDecodeError, RecursionError, ConfigError) as error:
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
    """Tenon Lab's own extension, those in TENONLAB_EXTENSIONS, and the installed ones.

    Returns:
        The sound extensions, each once, and a sentence on what is wrong with each of the others.
    """
    readers = [partial(read_extension, root) for root in _named_roots()]
    readers += [partial(_installed, package) for package in _announced_packages(tuple(sys.path))]
    builtin = builtin_extension()
    found = {builtin.root: builtin}
    problems = []
    for read in readers:
        try:
            extension = read()
        except TenonError as error:
            problems.append(f"An extension is left out. {error}")
        else:
            found.setdefault(extension.root, extension)
    return list(found.values()), problems


def extension_file(name: str) -> Path:
    """The path of `extension://NAME/PATH`, which starts at the folder of NAME's manifest."""
    owner, _, inside = name.removeprefix("extension://").partition("/")
    extensions, _ = find_extensions()
    roots = {extension.name: extension.root for extension in extensions}
    if owner not in roots:
        raise FileError(f"{name}: there is no extension '{owner}'. {suggest(owner, roots)}")
    return roots[owner] / inside


def _our_keys(document: ConfigData) -> ConfigData:
    """Drop the tables and package keys that are for people and for other tools.

    A table whose name is near one of ours stays, to be refused as a typo.
    """
    tables = ("package", "python", "config")
    ours = {name: table for name, table in document.items() if nearest(name, tables)}
    package = ours.get("package")
    if isinstance(package, dict):
        ours["package"] = {key: package[key] for key in ("name", "version") if key in package}
    return ours


def _named_roots() -> list[Path]:
    roots = []
    for entry in os.environ.get(PATH_VARIABLE, "").split(os.pathsep):
        name = entry.strip().strip('"')
        if name:
            roots += _roots_at(name)
    return roots


def _roots_at(name: str) -> list[Path]:
    """`name` is an extension's folder, its manifest, or a folder of extensions."""
    # Unlike pathlib's, these functions raise nothing for a name that no file could have.
    path = Path(os.path.realpath(os.path.expanduser(name)))  # noqa: PTH111
    if path.name == MANIFEST:
        return [path.parent]
    if os.path.isfile(path / MANIFEST):  # noqa: PTH113
        return [path]
    manifests = sorted(path.glob(f"*/{MANIFEST}"))
    if not manifests:
        return [path]  # Reading it will tell the user what is missing.
    return [manifest.parent.resolve() for manifest in manifests]


@lru_cache(maxsize=1)
def _announced_packages(search_path: tuple[str, ...]) -> list[str]:
    """Reading all distributions' metadata is slow, so it is redone only when `sys.path` changes."""
    entries = entry_points(group=ENTRY_POINTS)
    return sorted({entry.value.partition(":")[0].strip() for entry in entries})


def _installed(package: str) -> Extension:
    """A wheel has the manifest inside the package, and an editable install at the project's top."""
    folder = package_folder(package)
    if folder is None:
        raise FileError(
            f"The entry point '{package}' of {ENTRY_POINTS} names no top-level package. "
            "Install it again."
        )
    folder = folder.resolve()
    project = folder.parents[1] if folder.parent.name in ("src", "source") else folder.parent
    for root in (folder / "_bundle", folder, project):
        if (root / MANIFEST).is_file():
            return read_extension(root)
    raise FileError(
        f"The package '{package}' has no {MANIFEST} in {folder}. Ship it in the package's wheel."
    )
