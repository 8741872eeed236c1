"""What a result of `benchmark-assemblies` depends on: the settings, and the content of files."""

import hashlib
import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tenonlab.base.errors import FileError
from tenonlab.base.files import locate
from tenonlab.base.inputs import file_digest, recording_inputs
from tenonlab.base.schema import ConfigData, ConfigValue
from tenonlab.config.tree import Config
from tenonlab.sim.models import read_model
from tenonlab_rl import run_folder
from tenonlab_rl.training.paths import anchor_paths
from tenonlab_tasks.assembly.demonstrations import trajectory_file
from tenonlab_tasks.assembly.parts.catalogue import Source, settings_file

# These differ from run to run of one sweep, or change no result.
_NO_SETTING = re.compile(r"run_dir|resume|sim\.threads|.*\.(assembly_id|assets_dir)")
_ORDERED_SECTION = re.compile(r"task\.(actions|events|observations\.\w+\.terms)")


@dataclass(frozen=True)
class RunInputs:
    """The files that one run reads."""

    files: list[Path]
    digest: str
    """Of their content and the part's name. It stays the same when they are moved."""


class Settings:
    """A sweep's config by its meaning, whatever the spelling and order of the overrides.

    Args:
        config: The config of every run, but for the part.
        policy: The checkpoint that is evaluated, or None if the runs train.
    """

    def __init__(self, config: Config, policy: Path | None) -> None:
        self.policy = policy
        self._values = _flat(config)
        self._paths = {key: value for key, value in self._values.items() if _is_path(key, value)}
        self._shared_files = _model_files(config)
        if policy is not None:
            self._shared_files.append(policy)

    def differences(self, config: Config, *, with_paths: bool, with_new_keys: bool) -> list[str]:
        """The keys at which another config differs.

        Args:
            config: That config.
            with_paths: Whether paths count. They need not where the files' content is compared.
            with_new_keys: Whether a key counts that only one has, as releases add and drop some.
        """
        other = _flat(config)
        keys = self._values.keys() | other if with_new_keys else self._values.keys() & other
        if not with_paths:
            keys = {key for key in keys - self._paths.keys() if not _names_demonstrations(key)}
        return sorted(key for key in keys if self._values.get(key) != other.get(key))

    def inputs(self, source: Source) -> RunInputs:
        """What the run of one assembly would read now."""
        files = [path for path in (*source.files, settings_file(source)) if path]
        files += self._shared_files
        folders = []
        demonstrations = set()
        for key, value in sorted(self._paths.items()):
            path = locate(value)
            if _names_demonstrations(key):
                demonstrations.add(path)
            elif key == "checkpoint":
                files += [] if self.policy else [run_folder.find_checkpoint(path)]
            elif path.is_dir():  # There is no telling which of its files a user's term reads.
                folders.append(str(path))
            else:
                files.append(path)
        for place in sorted(demonstrations) or filter(None, [source.folder]):
            files += _demonstrations_in(place, source)

        name = source.folder.name if source.folder else source.name
        if source.plug_name is not None:  # A name that is fit for a file may have lost some of it.
            name += f":{source.plug_name}"
        # Demonstrations that are named and not found must not pass for none.
        named = sorted(
            key for key in self._values if _names_demonstrations(key) and self._values[key]
        )
        described = json.dumps([name, folders, named, [_digest_of(path) for path in files]])
        return RunInputs(files, hashlib.sha256(described.encode()).hexdigest())


def unnumbered(source: Source) -> str:
    """Its name without the number that tells parts of one name apart, as in `pin-2`."""
    return re.sub(r"-\d+$", "", source.name)


def _flat(config: Config) -> ConfigData:
    return dict(_leaves(anchor_paths(config).resolved, ""))


def _leaves(section: ConfigData, prefix: str) -> Iterator[tuple[str, ConfigValue]]:
    for name, value in section.items():
        key = f"{prefix}{name}"
        if _NO_SETTING.fullmatch(key):
            continue
        if isinstance(value, list) and any(isinstance(item, dict) for item in value):
            # The entries of a list of fixtures may name meshes.
            value = {str(index): item for index, item in enumerate(value)}
        if not isinstance(value, dict) or not value:
            yield key, value
            continue
        if _ORDERED_SECTION.fullmatch(key):
            yield key, [term for term in value if value[term] is not None]
        yield from _leaves(value, f"{key}.")


def _is_path(key: str, value: ConfigValue) -> bool:
    if not isinstance(value, str):
        return False
    is_located = value.startswith(("package://", "extension://")) or Path(value).is_absolute()
    if not is_located and not _names_demonstrations(key):
        return False
    return os.path.exists(locate(value))  # noqa: PTH110 (pathlib raises for text that is too long)


def _names_demonstrations(key: str) -> bool:
    return key.endswith(".demonstrations")


def _model_files(config: Config) -> list[Path]:
    """The robot's file, with those that it includes and its meshes."""
    with recording_inputs() as inputs, config.tracing_keys():
        for entity in config.resolved["task"]["scene"]["entities"].values():
            if entity is not None:
                read_model(entity["model"])
    return [Path(path) for path in sorted(inputs, key=inputs.__getitem__)]


def _demonstrations_in(place: Path, source: Source) -> list[Path]:
    # A run is given its part alone, so it never knows it by a numbered name such as `pin-2`.
    names = dict.fromkeys([source.name, unnumbered(source)])
    candidates = [place / trajectory_file.name_for(name) for name in names]
    return [path for path in (place, *candidates, place / trajectory_file.NAME) if path.is_file()]


def _digest_of(path: Path) -> str:
    try:
        return file_digest(path)
    except OSError as error:
        raise FileError(f"Cannot read {path}: {error.strerror}. Check the file.") from None
