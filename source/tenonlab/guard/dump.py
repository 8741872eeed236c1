"""A fault's dump: one `.npz` of plain arrays, with a JSON header."""

import json
import re
import zipfile
import zlib
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from tenonlab.base.errors import FileError
from tenonlab.base.files import atomic_path, check_version
from tenonlab.base.schema import ConfigData
from tenonlab.guard.faults import Fault

FORMAT_VERSION = 1
PATTERN = "fault_*.npz"
_SECTIONS = ("snapshot", "recent", "shared")
# What NumPy, JSON and the archive raise for a file that is not as `save` wrote it.
_SIGNS_OF_DAMAGE = (
    ValueError,
    KeyError,
    TypeError,
    AttributeError,
    EOFError,
    zipfile.BadZipFile,
    zlib.error,
)


@dataclass(kw_only=True)
class Recording:
    """One env's past, up to a fault."""

    snapshot: dict[str, Tensor]
    """Its row of every tensor and per-env model field, `since_snapshot` steps before the fault."""
    recent: dict[str, Tensor]
    """Its action and physics state as each of the last steps began, oldest first."""
    shared: dict[str, Tensor]
    """The tensors that belong to no one env, at those same times."""
    since_snapshot: int
    """Zero means that the fault arose in `reset()`, and the snapshot followed it."""


@dataclass(kw_only=True)
class Dump:
    """A fault, with all that is needed to simulate it again."""

    fault: Fault
    config: ConfigData
    """The env's whole resolved config."""
    auto_reset: bool
    recording: Recording

    def save(self, path: Path) -> None:
        """Write the dump, atomically."""
        header = {
            "format_version": FORMAT_VERSION,
            "fault": asdict(replace(self.fault, dump=None)),
            "config": self.config,
            "auto_reset": self.auto_reset,
            "since_snapshot": self.recording.since_snapshot,
        }
        arrays = {}
        for section in _SECTIONS:
            for name, tensor in getattr(self.recording, section).items():
                arrays[f"{section}/{name}"] = tensor.numpy()
        with atomic_path(path) as partial:
            np.savez_compressed(partial, header=json.dumps(header, default=str), **arrays)

    @classmethod
    def load(cls, path: Path) -> "Dump":
        """Read a dump. No pickle is loaded.

        Raises:
            FileError: The file is missing, unreadable, damaged, or of a later format.
        """
        if not path.is_file():
            raise FileError(f"There is no file {path}. Name a dump from a run's faults folder.")
        try:
            return cls._read(path)
        except FileError:
            raise
        except OSError as error:
            reason = error.strerror or error
            raise FileError(f"Cannot read {path}: {reason}. Check the file.") from None
        except _SIGNS_OF_DAMAGE:
            raise FileError(
                f"{path} is damaged, or is no fault dump. Name a file from a faults folder."
            ) from None

    @classmethod
    def _read(cls, path: Path) -> "Dump":
        sections: dict[str, dict[str, Tensor]] = {section: {} for section in _SECTIONS}
        with np.load(path, allow_pickle=False) as file:
            header = json.loads(file["header"].item())
            check_version(path, header.get("format_version"), FORMAT_VERSION)
            for key in set(file) - {"header"}:
                section, _, name = key.partition("/")
                sections[section][name] = torch.from_numpy(file[key])
        return cls(
            fault=replace(Fault(**header["fault"]), dump=path),
            config=header["config"],
            auto_reset=header["auto_reset"],
            recording=Recording(**sections, since_snapshot=header["since_snapshot"]),
        )


def find_dump(path: Path) -> Path:
    """The file `path`, or the earliest dump in that faults folder or run folder."""
    if not path.is_dir():
        return path
    dumps = [*path.glob(PATTERN), *path.glob(f"faults/{PATTERN}")]
    if not dumps:
        raise FileError(f"{path} holds no fault dump. A run that met no fault has none.")
    return min(dumps, key=_step_and_env)


def _step_and_env(dump: Path) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", dump.name)]
