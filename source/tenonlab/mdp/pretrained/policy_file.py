"""Finding the TorchScript file that `policy_path` names, or saying what it names instead."""

import zipfile
import zlib
from pathlib import Path

from tenonlab.base.errors import FileError
from tenonlab.base.files import locate
from tenonlab.base.manifest import TORCHSCRIPT_NAME


def find_policy(name: str) -> Path:
    """The intact TorchScript file that `name` means: itself, or the export in a run folder."""
    path = locate(name)
    if path.is_dir():
        exports = _exports_in(path)
        if not exports:
            cure = _how_to_get_the_export(path / TORCHSCRIPT_NAME)
            raise FileError(f"{path} holds no {TORCHSCRIPT_NAME}. {cure}")
        path = exports[0]
    if not path.is_file():
        raise FileError(
            f"There is no policy at {path}. Name a run folder or its {TORCHSCRIPT_NAME}."
        )
    if path.suffix.lower() == ".onnx":
        cure = _how_to_get_the_export(path)
        raise FileError(f"{path} is an ONNX file, and this needs TorchScript. {cure}")

    records = _intact_records(path)
    if "constants.pkl" in records:  # Only TorchScript archives have one.
        return path
    if "data.pkl" in records:
        kind = "a training checkpoint or other saved weights"
    else:
        kind = "some other archive"
    raise FileError(f"{path} is {kind}, not an exported policy. {_how_to_get_the_export(path)}")


def _exports_in(run_folder: Path) -> list[Path]:
    ours = run_folder / TORCHSCRIPT_NAME
    isaac_labs = run_folder / "exported" / TORCHSCRIPT_NAME
    return [file for file in (ours, isaac_labs) if file.is_file()]


def _intact_records(path: Path) -> list[str]:
    """The names in the archive. Torch skips the checksums, and would run damaged weights."""
    try:
        with zipfile.ZipFile(path) as archive:
            for record in archive.infolist():
                if record.CRC:  # Torch can be told to write none.
                    archive.read(record)
            return [name.partition("/")[2] for name in archive.namelist()]
    except (OSError, EOFError, ValueError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise FileError(
            f"{path} is damaged, or is not TorchScript ({error}). Copy or export it again."
        ) from None


def _how_to_get_the_export(path: Path) -> str:
    """Advice for a user who has named `path`, which may lie in a run folder or one level down."""
    for folder in path.parents[:2]:
        for export in _exports_in(folder):
            if export != path:
                return f"Set this key to {export}"
        if (folder / "checkpoints").is_dir():
            return (
                f"A run exports when it ends: run `tenonlab train resume={folder}`, "
                f"then set this key to {folder}"
            )
    return (
        f"Name the {TORCHSCRIPT_NAME} that a run leaves in its folder, or another TorchScript file."
    )
