"""Checkpoints: whole or absent on disk, checked before use, and loaded without running their code.

Opening one does not import torch, so that a command can refuse its arguments at once.
"""

from __future__ import annotations

import hashlib
import io
import pickle
import zipfile
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NotRequired, TypedDict

from tenonlab.base.errors import FileError
from tenonlab.base.files import atomic_path, check_version
from tenonlab.base.inputs import Inputs
from tenonlab.base.origin import Origin
from tenonlab.config.tree import Config
from tenonlab_rl.run_folder import checkpoints_in, find_checkpoint

if TYPE_CHECKING:
    from rsl_rl.modules import HiddenState
    from torch import Tensor

    from tenonlab.base.schema import ConfigData

FORMAT_VERSION = 1
_KIND = "tenonlab checkpoint"
_ZIP_MAGIC = b"PK\x03\x04"
_REQUIRED_KEYS = (
    "config",
    "settings",
    "progress",
    "ranks",
    "actor_state_dict",
    "critic_state_dict",
    "optimizer_state_dict",
)

CurvePoint = tuple[int, float, float]
"""The env steps so far, then the sum and the count of the episodes that ended in an iteration."""


class SavedProgress(TypedDict):
    """The fields of `training.progress.Progress`."""

    iterations: int
    env_steps: int
    train_seconds: float
    faults: int
    goal_reached: bool
    next_check: int
    curves: dict[str, list[CurvePoint]]


class RankState(TypedDict):
    """What one rank's next iteration depends on, besides what all ranks share."""

    env: dict[str, dict[str, Tensor]]
    episode: Tensor
    """Each env's reward and length so far, (2, num_envs)."""
    random: Tensor
    cuda_random: Tensor | None
    lessons: dict[str, Tensor]
    """DAgger's dataset. It is empty outside the warm start."""
    hidden: dict[str, HiddenState]
    """The recurrent state of the actor, and of the critic or the teacher."""


class SavedTeacher(TypedDict):
    """The policy that a student imitates."""

    model: ConfigData
    """Its `agent.actor`."""
    observations: dict[str, ConfigData]
    """The groups that it reads, in order."""
    sensors: dict[str, ConfigData]
    """The scene components that those name."""
    weights: dict[str, Tensor]


class SharedState(TypedDict):
    """What all ranks share, as rsl_rl saves it. The normalisers are inside the networks."""

    actor_state_dict: dict[str, Tensor]
    """The policy, which is evaluated and exported."""
    learning_actor_state_dict: NotRequired[dict[str, Tensor]]
    """The actor that PPO goes on with, if the policy is a moving average of it."""
    critic_state_dict: dict[str, Tensor]
    """Empty for a student."""
    optimizer_state_dict: dict[str, object]
    teacher: NotRequired[SavedTeacher]


class Contents(SharedState):
    """A whole checkpoint. docs/formats.md describes it."""

    kind: str
    format_version: int
    config: ConfigData
    settings: list[str]
    progress: SavedProgress
    ranks: list[RankState]
    inputs: NotRequired[Inputs]


def stored_config(source: ConfigData, settings: frozenset[str], path: Path) -> Config:
    """The config that a run has stored in `path`."""
    source = dict(source)
    for key in ("distillation", "mastery"):  # An earlier release's lacks these.
        source.setdefault(key, None)
    source["accept_changed_files"] = False  # No file may set it: it is given for one resumption.
    return Config(source, settings, Origin(stored_in=path))


def write_checkpoint(
    path: Path,
    config: Config,
    shared: SharedState,
    progress: SavedProgress,
    ranks: list[RankState],
    inputs: Inputs,
) -> None:
    """Write a checkpoint atomically."""
    import torch

    contents: Contents = {
        "kind": _KIND,
        "format_version": FORMAT_VERSION,
        "config": config.source,
        "settings": sorted(config.settings),
        **shared,
        "progress": progress,
        "ranks": ranks,
        "inputs": inputs,
    }
    data = io.BytesIO()  # Torch's own file writer hides a full disk.
    torch.save(contents, data)
    with atomic_path(path) as partial:
        partial.write_bytes(data.getbuffer())


class Checkpoint:
    """A checkpoint that has been read and checked.

    Args:
        name: Its file, or a run folder, for that run's newest.
        key: The setting or flag that named it, for errors.

    Raises:
        FileError: The file is damaged, is another program's, or has a newer version.
    """

    def __init__(self, name: str | Path, key: str = "checkpoint") -> None:
        self.path = find_checkpoint(name, key)
        try:
            self._data = self.path.read_bytes()
        except OSError as error:
            raise FileError(f"Cannot read {self.path}: {error.strerror}.") from None

        plain = self._read_without_tensors()
        if not isinstance(plain, dict) or plain.get("kind") != _KIND:
            raise self._foreign("it holds another program's data")
        check_version(self.path, plain.get("format_version"), FORMAT_VERSION)
        for required in _REQUIRED_KEYS:
            if required not in plain:
                raise self._damaged(f"it lacks '{required}'")
        self.config = stored_config(plain["config"], frozenset(plain["settings"]), self.path)
        """The run's config. Its interpolations are kept, so dependants follow a new override."""
        self.inputs: Inputs | None = plain.get("inputs")
        """The files that the run was built from. None if its release kept no record."""

    @property
    def digest(self) -> str:
        """The SHA-256 of the file, as it was read."""
        return hashlib.sha256(self._data).hexdigest()

    @cached_property
    def contents(self) -> Contents:
        """Everything in the file, with its tensors on the CPU. This imports torch."""
        import torch

        try:
            return torch.load(io.BytesIO(self._data), map_location="cpu", weights_only=True)
        except pickle.UnpicklingError:
            raise self._foreign("it holds Python objects, whose code is never run") from None
        except RuntimeError as error:
            raise self._damaged(str(error).splitlines()[0]) from None

    def _read_without_tensors(self) -> object:
        archive = self._intact_archive()
        members = {name.partition("/")[2]: name for name in archive.namelist()}
        if "constants.pkl" in members:
            raise self._foreign("it is an exported policy")
        try:
            return _PlainDataUnpickler(archive.open(members["data.pkl"])).load()
        except Exception:
            raise self._foreign("it is another kind of archive") from None

    def _intact_archive(self) -> zipfile.ZipFile:
        # A file that was cut within the magic bytes is truncated, not foreign.
        if not _ZIP_MAGIC.startswith(self._data[: len(_ZIP_MAGIC)]):
            raise self._foreign("it is another kind of file")
        try:
            archive = zipfile.ZipFile(io.BytesIO(self._data))
            bad_member = archive.testzip()  # Torch does not verify the checksums that it writes.
        except Exception:  # Damage shows as any error of the parser.
            raise self._damaged("it is truncated, as by a copy that was cut short") from None
        if bad_member:
            raise self._damaged("a checksum does not match")
        return archive

    def _foreign(self, why: str) -> FileError:
        cure = "Name a run folder, or a file in its checkpoints folder."
        return FileError(f"{self.path} is not a Tenon Lab checkpoint: {why}. {cure}")

    def _damaged(self, why: str) -> FileError:
        others = [other for other in checkpoints_in(self.path.parent) if other != self.path]
        if others:
            cure = f"Delete it to fall back on {others[-1]}"
        else:
            cure = "Copy it again from where it was written."
        return FileError(f"{self.path} is damaged: {why}. {cure}")


class _Blank(dict):
    """Stands in for any object. It is a dict, because a `state_dict` is filled as one."""

    def __init__(self, *_: object) -> None: ...

    def __setstate__(self, _: object) -> None: ...


class _PlainDataUnpickler(pickle.Unpickler):
    """Reads numbers, text and containers. It imports nothing: other objects come out blank."""

    def find_class(self, module: str, name: str) -> type:
        return _Blank

    def persistent_load(self, _: object) -> None:
        return None
