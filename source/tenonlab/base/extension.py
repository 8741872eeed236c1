"""`extension.toml`: an extension's version, the modules it brings and the folders of its configs."""

import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from tenonlab.base.errors import FileError
from tenonlab.base.files import read_text

MANIFEST = "extension.toml"


@dataclass(frozen=True)
class Extension:
    name: str
    version: str
    root: Path
    modules: tuple[str, ...]
    config_folders: tuple[Path, ...]


def read_extension(root: Path) -> Extension:
    """The extension whose manifest lies in the folder `root`."""
    path = root / MANIFEST
    try:
        manifest = tomllib.loads(read_text(path))
        return Extension(
            name=manifest["package"]["name"],
            version=manifest["package"]["version"],
            root=root,
            modules=tuple(module["name"] for module in manifest.get("python", {}).get("module", [])),
            config_folders=tuple(root / folder for folder in manifest.get("config", {}).get("folders", [])),
        )
    except KeyError as error:
        raise FileError(f"{path} lacks the key {error}. Add it.") from None
    except (tomllib.TOMLDecodeError, TypeError, AttributeError) as error:
        raise FileError(f"{path} is not a valid manifest: {error}.") from None


@cache
def builtin_extension() -> Extension:
    """Tenon Lab's own manifest: inside the package when installed from a wheel, else at the top of the checkout."""
    package = Path(__file__).resolve().parents[1]
    bundle = package / "_bundle"
    return read_extension(bundle if (bundle / MANIFEST).is_file() else package.parents[1])
