"""From a command's overrides to a run's config, with every refusal that needs no torch."""

import os
from collections.abc import Sequence

from tenonlab.base.errors import BadKeyError
from tenonlab.base.origin import Origin
from tenonlab.base.placeholders import refuse_placeholder
from tenonlab.base.schema import ConfigValue
from tenonlab.config import registry
from tenonlab.config.compose import compose
from tenonlab.config.overrides import parse_overrides
from tenonlab.config.resolve import resolve
from tenonlab.config.tree import Config
from tenonlab_cli._arguments import example_value, split_argument, trust_among
from tenonlab_cli._assembly_ids import pin_assemblies
from tenonlab_rl import run_folder
from tenonlab_rl.checkpoint import Checkpoint


def training_config(overrides: Sequence[str]) -> Config:
    """The config that `train` runs: a stored run's or the task's files, then the overrides."""
    stored = _config_to_start_from(overrides)
    config = compose(overrides, stored=stored)
    config = pin_assemblies(config)
    check_training_paths(config)
    return config


def stored_config(checkpoint: Checkpoint, overrides: Sequence[str]) -> Config:
    """A run's config. If its assets folder is not on this machine, this machine's is used.

    Of the `overrides`, only `trust=` applies here.
    """
    config = compose(trust_among(overrides), stored=checkpoint.config)
    assets_dir = config.resolved["task"].get("assets_dir")
    if isinstance(assets_dir, str) and not run_folder.absolute(assets_dir).is_dir():
        return config.merge({"task.assets_dir": None})
    return config


def check_training_paths(config: Config) -> None:
    """Refuse a path that is a placeholder, and a `run_dir` that holds another run."""
    run_dir = checked_path(config, "run_dir")
    resume = checked_path(config, "resume")
    checked_path(config, "checkpoint")
    # Of several ranks, a late one would find the folder taken by the first. They refuse together,
    # later.
    if run_dir is not None and resume is None and not has_several_ranks():
        run_folder.require_unused(run_folder.absolute(run_dir))


def checked_path(config: Config, key: str) -> str | None:
    """A path in the config, which may have come from a file and so not have been checked yet."""
    value = config.resolved.get(key)
    if value is None:
        return None
    if not isinstance(value, str):
        raise BadKeyError(key, f"expected a path, got {value!r}. Put it in quotes.")
    # A `${` that is left after resolving was escaped, so it is meant.
    if "${" not in value:
        refuse_placeholder(value, key, example_value(key))
    return value


def has_several_ranks() -> bool:
    """Whether `torchrun` has started this process as one of several."""
    return os.environ.get("WORLD_SIZE", "1") != "1"


def _config_to_start_from(overrides: Sequence[str]) -> Config | None:
    """The config that `resume=` or `checkpoint=` brings along, if any."""
    resume = value_given(overrides, "resume")
    if resume is not None:
        if isinstance(value_given(overrides, "robot"), str):
            problem = "cannot be chosen again for a run that is resumed."
            raise BadKeyError("robot", f"{problem} Start from its policy with checkpoint=.")
        return stored_config(Checkpoint(resume, "resume"), overrides)

    checkpoint = value_given(overrides, "checkpoint")
    if checkpoint is None:
        return None
    stored = stored_config(Checkpoint(checkpoint), overrides)
    task = value_given(overrides, "task")
    if isinstance(task, str) and registry.find_task(task).name != stored.source["task"]["name"]:
        return None  # Another task takes only the weights.
    return stored


def value_given(overrides: Sequence[str], key: str) -> ConfigValue:
    """The last value that the overrides give this key, or None."""
    of_key = [override for override in overrides if split_argument(override)[0] == key]
    if not of_key:
        return None
    # Resolving takes the escapes out of a path.
    value = parse_overrides(of_key)[-1].value
    return resolve({key: value}, Origin())[key]
