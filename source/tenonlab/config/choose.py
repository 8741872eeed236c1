"""Choosing a file of each group, such as `task=ant` or `sim=warp`, and having Hydra merge them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import deepcopy
from functools import lru_cache
from pathlib import Path
from typing import cast

import hydra
import yaml
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from tenonlab.base.errors import BadKeyError, ConfigError
from tenonlab.base.names import suggest
from tenonlab.base.schema import ConfigData, ConfigValue
from tenonlab.config import registry
from tenonlab.config.hydra_source import search_path

Choice = tuple[str, ConfigValue]
"""A group, and the name of one of its files or a list of such names."""


def merge_files(primary: str, choices: Sequence[Choice]) -> ConfigData:
    """The file `primary` with the chosen files merged into it, and `${...}` unresolved."""
    registry.load_extensions()
    own_folder, *extension_folders = registry.config_folders()
    arguments = (search_path(extension_folders), *_hydra_arguments(choices))
    if extension_folders:  # Their `defaults` may depend on more than files, such as a resolver.
        return _merge(own_folder, primary, arguments)
    contents = tuple(path.read_bytes() for path in sorted(own_folder.rglob("*.yaml")))
    return deepcopy(_merge_once(own_folder, primary, arguments, contents))


def skill_of(protocol: ConfigValue) -> str | None:
    """The file of `skill/` that is named after a protocol, if there is one."""
    return protocol if protocol in _stems("skill") else None


def choose_again(stored: ConfigData, choices: Sequence[Choice]) -> ConfigData:
    """A stored config with another `sim` or `robot`. Its task may be named again, and no more."""
    for group, name in choices:
        if group in ("sim", "robot") and group in stored:
            merged = merge_files("train", [("task", stored["task"]["name"]), (group, name)])
            stored = stored | {group: merged[group]}
        elif group != "task" or registry.find_task(name).name != stored["task"]["name"]:
            problem = "cannot be chosen again for a stored run, which has its own. Leave it out"
            cure = "and override keys one by one."
            if group == "recipe":
                cure += " A student names its teacher with distillation.teacher, not checkpoint."
            raise BadKeyError(group, f"{problem}, {cure}")
    return stored


def _merge(folder: Path, primary: str, arguments: tuple[str, ...]) -> ConfigData:
    try:
        with _own_hydra(), hydra.initialize_config_dir(str(folder), version_base="1.3"):
            merged = OmegaConf.to_container(hydra.compose(primary, list(arguments)))
    except (HydraException, OmegaConfBaseException, yaml.YAMLError) as error:
        reason = str(error).partition("Config search path")[0]
        raise ConfigError(f"The config files cannot be merged: {reason}") from None
    except RecursionError:
        raise ConfigError(
            "The config files include each other in a circle. Correct their `defaults` lists."
        ) from None
    return cast(ConfigData, merged)


@lru_cache(maxsize=64)  # Hydra takes a fifth of a second, and a sweep asks alike for every run.
def _merge_once(
    folder: Path,
    primary: str,
    arguments: tuple[str, ...],
    contents: tuple[bytes, ...],  # Only a part of the cache's key.
) -> ConfigData:
    return _merge(folder, primary, arguments)


def _hydra_arguments(choices: Sequence[Choice]) -> list[str]:
    """The last choice of a group wins, except that the fragments of `term/` add up."""
    chosen: dict[str, str] = {}
    fragments: list[str] = []
    for group, value in choices:
        names = value if isinstance(value, list) else [value]
        if group == "skill" and value is None:
            chosen.pop(group, None)
            continue
        for name in names:
            stem = _file_stem(group, str(name))
            if group == "term":
                fragments.append(stem)
            else:
                chosen[group] = stem
    arguments = [f"{group}={stem}" for group, stem in chosen.items()]
    if fragments:
        arguments.append(f"+term=[{','.join(fragments)}]")
    return arguments


def _file_stem(group: str, name: str) -> str:
    if group == "task":
        return registry.find_task(name).name  # It may be given by its gym id.
    options = _stems(group)
    if name not in options:
        raise BadKeyError(group, f"there is no '{name}'. {suggest(name, sorted(options))}")
    return name


def _stems(group: str) -> list[str]:
    folders = registry.config_folders()
    return [path.stem for folder in folders for path in folder.glob(f"{group}/*.yaml")]


@contextmanager
def _own_hydra() -> Iterator[None]:
    """Set aside the Hydra of a program that calls us from its own `@hydra.main`."""
    outer = GlobalHydra.instance().hydra
    GlobalHydra.instance().clear()
    try:
        yield
    finally:
        GlobalHydra.instance().hydra = outer
