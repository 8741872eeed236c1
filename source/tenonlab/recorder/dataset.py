"""A dataset file that is whole at every moment.

HDF5 rewrites its index in place, so a kill in the middle of a write can lose all of a file. So
there are two copies. New episodes go into the spare, which then takes the real name in one rename.
"""

import json
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import h5py
import numpy as np

from tenonlab.base.errors import FileError, RunError
from tenonlab.base.outputs import is_foreign

VERSION_KEY = "tenonlab_format_version"
"""Not `format_version`, which to Isaac Lab would mean that the quaternions are xyzw."""
FORMAT_VERSION = 1
_GYM_ENV = 2  # robomimic's `type`


class Episode(NamedTuple):
    arrays: Mapping[str, np.ndarray]
    """By their paths in the episode's group."""
    attributes: Mapping[str, int | bool | str]


class DatasetWriter:
    """Appends episodes to a new file. A file that holds anything is refused."""

    def __init__(self, path: Path) -> None:
        if is_foreign(path, _is_empty_dataset):
            raise FileError(f"{path} exists already, and is left as it is. Record to another file.")
        self.path = path
        self.episodes = 0
        self._env_args: str | None = None
        self._spare = path.with_name(f".spare-{path.name}")
        self._next_spare = path.with_name(f".next-{path.name}")

    def start(self, env_name: str, sim_args: Mapping[str, float]) -> None:
        """Write the file, with no episode in it. Later calls do nothing."""
        if self._env_args is None:
            env_args = {"env_name": env_name, "type": _GYM_ENV, "sim_args": dict(sim_args)}
            self._env_args = json.dumps(env_args)
            self.close()  # A recording that was killed leaves its spare.
            self.append([])

    def append(self, episodes: Sequence[Episode]) -> None:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with h5py.File(self._spare, "a", locking=False) as spare:
                self._fill(spare, episodes)
            self._swap()
        except OSError as error:
            self.close()
            kept = f"It keeps its first {self.episodes} episodes."
            raise RunError(f"Cannot write {self.path}: {error.strerror or error}. {kept}") from None
        self.episodes += len(episodes)

    def close(self) -> None:
        """Remove the spare copy."""
        for path in (self._spare, self._next_spare):
            with suppress(OSError):
                path.unlink()

    def _fill(self, spare: h5py.File, episodes: Sequence[Episode]) -> None:
        spare.attrs[VERSION_KEY] = FORMAT_VERSION
        data = spare.require_group("data")
        data.attrs["env_args"] = self._env_args
        total = 0
        if self.episodes:
            with h5py.File(self.path, "r", locking=False) as published:
                total = int(published["data"].attrs["total"])
                for index in range(len(data), self.episodes):
                    published.copy(f"data/demo_{index}", data)
        for index, episode in enumerate(episodes, start=self.episodes):
            group = data.create_group(f"demo_{index}")
            group.attrs.update(episode.attributes)
            for name, array in episode.arrays.items():
                group.create_dataset(name, data=array, compression="gzip")
            total += int(episode.attributes["num_samples"])
        data.attrs["total"] = total

    def _swap(self) -> None:
        with self._spare.open("rb+") as file:
            os.fsync(file.fileno())
        if self.episodes:
            with suppress(OSError):  # Without hard links, the next spare is a fresh copy.
                self._next_spare.hardlink_to(self.path)
        self._spare.replace(self.path)
        if self._next_spare.exists():
            self._next_spare.replace(self._spare)


def _is_empty_dataset(path: Path) -> bool:
    with h5py.File(path, "r") as file:
        return VERSION_KEY in file.attrs and not len(file["data"])
