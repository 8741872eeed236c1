"""Checkpoints: whole or absent on disk, checked before use, and loaded without running any code from them.

Opening one does not import torch, so that a command can refuse its arguments at once.
"""

import io
import pickle
import zipfile
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from tenonlab.base.errors import FileError
from tenonlab.base.files import atomic_path, check_version
from tenonlab.config.tree import Config
from tenonlab_rl.run_folder import checkpoints_in, find_checkpoint

FORMAT_VERSION = 1
_KIND = "tenonlab checkpoint"
_KEYS = (
    "config",
    "settings",
    "progress",
    "ranks",
    "actor_state_dict",
    "critic_state_dict",
    "optimizer_state_dict",
)


def write_checkpoint(path: Path, config: Config, contents: Mapping[str, Any]) -> None:
    import torch

    header = {"kind": _KIND, "format_version": FORMAT_VERSION}
    stored = {"config": config.source, "settings": sorted(config.settings)}
    torch.save(
        header | stored | dict(contents), data := io.BytesIO()
    )  # Torch's own writer hides a full disk.
    with atomic_path(path) as partial:
        partial.write_bytes(data.getbuffer())


class Checkpoint:
    """A checkpoint's file, or the newest one of a run folder. `key` is the setting or flag that named it."""

    def __init__(self, name: str | Path, key: str = "checkpoint") -> None:
        self.path = find_checkpoint(name, key)
        try:
            self._data = self.path.read_bytes()
        except OSError as error:
            raise FileError(f"Cannot read {self.path}: {error.strerror}.") from None
        outline = self._outline()
        if not isinstance(outline, dict) or outline.get("kind") != _KIND:
            raise self._foreign("it holds another program's data")
        check_version(self.path, outline.get("format_version"), FORMAT_VERSION)
        if missing := [key for key in _KEYS if key not in outline]:
            raise self._damaged(f"it lacks '{missing[0]}'")
        self.config = Config(outline["config"], frozenset(outline["settings"]))
        """The run's config, with its interpolations, so that dependants follow a further override."""

    @cached_property
    def contents(self) -> dict[str, Any]:
        import torch

        try:
            return torch.load(io.BytesIO(self._data), map_location="cpu", weights_only=True)
        except pickle.UnpicklingError:
            raise self._foreign("it holds Python objects, whose code is never run") from None
        except RuntimeError as error:
            raise self._damaged(str(error).splitlines()[0]) from None

    def _outline(self) -> Any:
        if not b"PK\x03\x04".startswith(self._data[:4]):
            raise self._foreign("it is another kind of file")
        try:
            archive = zipfile.ZipFile(io.BytesIO(self._data))
            broken = archive.testzip()
        except Exception:  # Damage shows as any error of the parser.
            raise self._damaged("it is truncated, as by a copy that was cut short") from None
        if broken:  # Torch does not verify the checksums that it writes.
            raise self._damaged("a checksum does not match")
        members = {name.partition("/")[2]: name for name in archive.namelist()}
        if "constants.pkl" in members:
            raise self._foreign("it is an exported policy")
        try:
            return _PlainData(archive.open(members["data.pkl"])).load()
        except Exception:
            raise self._foreign("it is another kind of archive") from None

    def _foreign(self, why: str) -> FileError:
        cure = "Name a run folder, or a file in its checkpoints folder."
        return FileError(f"{self.path} is not a Tenon Lab checkpoint: {why}. {cure}")

    def _damaged(self, why: str) -> FileError:
        others = [other for other in checkpoints_in(self.path.parent) if other != self.path]
        cure = (
            f"Delete it to fall back on {others[-1]}"
            if others
            else "Copy it again from where it was written."
        )
        return FileError(f"{self.path} is damaged: {why}. {cure}")


class _Blank(dict):
    def __init__(self, *_: object) -> None: ...

    def __setstate__(self, _: object) -> None: ...


class _PlainData(pickle.Unpickler):
    """Reads numbers, text and containers. It imports nothing: a tensor, or any other object, comes out blank."""

    def find_class(self, module: str, name: str) -> type:
        return _Blank

    def persistent_load(self, _: object) -> None:
        return None
