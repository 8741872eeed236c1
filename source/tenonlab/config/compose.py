"""Composing a config: Hydra picks and merges the files, then the value overrides are applied."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import hydra
import yaml
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from tenonlab.base.errors import BadKeyError, ConfigError
from tenonlab.base.names import suggest
from tenonlab.config import registry
from tenonlab.config.overrides import Override, parse_overrides
from tenonlab.config.source import search_path
from tenonlab.config.tree import Config


def compose(overrides: Sequence[str] = (), primary: str = "train") -> Config:
    """The config that `scripts/train.py` would use, given these command-line overrides."""
    choices, values = split_overrides(parse_overrides(overrides))
    return Config(_merge_files(primary, choices)).apply(values)


def compose_from(config: Config, overrides: Sequence[str]) -> Config:
    """A stored config with more overrides. Of the groups, only `sim` can be chosen again."""
    choices, values = split_overrides(parse_overrides(overrides))
    for choice in choices:
        if choice.key == "sim":
            chosen = compose([f"task={config.source['task']['name']}", choice.text]).source["sim"]
            config = Config({**config.source, "sim": chosen}, config.settings)
        elif (
            choice.key != "task"
            or registry.find_task(choice.value).name != config.source["task"]["name"]
        ):
            raise BadKeyError(
                choice.key, "cannot be chosen again for a stored run. Override its keys one by one."
            )
    return config.apply(values)


def split_overrides(overrides: Sequence[Override]) -> tuple[list[Override], list[Override]]:
    """Tell choices of a file, such as `sim=warp`, from overrides of a value."""
    groups = {
        path.parent.name for folder in registry.config_folders() for path in folder.glob("*/*.yaml")
    }
    choices = [
        override
        for override in overrides
        if override.key in groups and not isinstance(override.value, dict)
    ]
    return choices, [override for override in overrides if override not in choices]


def _merge_files(primary: str, choices: Sequence[Override]) -> dict[str, Any]:
    registry.load_extensions()
    first, *others = registry.config_folders()
    arguments = [search_path(others), *_hydra_choices(choices)]
    try:
        with _own_hydra(), hydra.initialize_config_dir(str(first), version_base="1.3"):
            merged: Any = OmegaConf.to_container(hydra.compose(primary, arguments))
    except (HydraException, OmegaConfBaseException, yaml.YAMLError) as error:
        raise ConfigError(
            f"The config files cannot be merged: {str(error).split('Config search path')[0]}"
        ) from None
    return merged


def _hydra_choices(choices: Sequence[Override]) -> list[str]:
    chosen: dict[str, str] = {}
    fragments: list[str] = []
    for choice in choices:
        options = [
            path.stem
            for folder in registry.config_folders()
            for path in folder.glob(f"{choice.key}/*.yaml")
        ]
        for name in map(str, choice.value if isinstance(choice.value, list) else [choice.value]):
            if choice.key == "task":
                name = registry.find_task(name).name
            elif name not in options:
                raise BadKeyError(
                    choice.key, f"there is no '{name}'. {suggest(name, sorted(options))}"
                )
            if choice.key == "term":
                fragments.append(name)
            else:
                chosen[choice.key] = name
    arguments = [f"{group}={name}" for group, name in chosen.items()]
    return [*arguments, f"+term=[{','.join(fragments)}]"] if fragments else arguments


@contextmanager
def _own_hydra() -> Iterator[None]:
    """Set aside the Hydra of a program that calls us from its own `@hydra.main`."""
    outer = GlobalHydra.instance().hydra
    GlobalHydra.instance().clear()
    try:
        yield
    finally:
        GlobalHydra.instance().hydra = outer
