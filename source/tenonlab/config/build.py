"""The one way in: from a task's name and overrides to an env."""

from collections.abc import Sequence
from dataclasses import fields

import numpy as np

from tenonlab.base.errors import BadKeyError
from tenonlab.base.names import suggest
from tenonlab.base.schema import parse
from tenonlab.config import registry
from tenonlab.config.compose import compose, compose_from
from tenonlab.config.tree import Config
from tenonlab.env import EnvCfg, ManagerBasedRLEnv
from tenonlab.managers.cfg import TaskCfg


def make(
    task: str | Config,
    num_envs: int | None = None,
    overrides: Sequence[str] = (),
    *,
    auto_reset: bool = True,
) -> ManagerBasedRLEnv:
    """Build a task, given by its name, its gym id or a composed config.

    `overrides` are those of the command line, as in `["seed=1", "task.rewards.action_rate=null"]`.
    With `auto_reset` off, an env whose episode has ended waits for `reset(mask=...)`.
    """
    if isinstance(task, Config):
        config = compose_from(task, overrides)
    else:
        config = compose(
            overrides if isinstance(overrides, str) else [f"task='{task}'", *overrides]
        )
    if num_envs is not None:
        config = config.merge(
            {"num_envs": int(num_envs) if isinstance(num_envs, np.integer) else num_envs}
        )
    with config.tracing_keys():
        return ManagerBasedRLEnv(check(config), config.resolved, auto_reset)


def check(config: Config) -> EnvCfg:
    """The typed config of the env. Every key, type and term signature is checked, and nothing is built."""
    registry.load_extensions(
        config.source["task"].get("name")
    )  # A stored config was not composed in this process.
    task, schema = config.resolved["task"], [field.name for field in fields(TaskCfg)]
    for name in task:
        if name not in schema and name not in config.settings:
            raise BadKeyError(
                f"task.{name}", f"unknown key. {suggest(name, [*sorted(config.settings), *schema])}"
            )
    if config.resolved.get("guard", {}) is None:
        raise BadKeyError("guard", "cannot be removed. To turn it off, set guard.mode=off.")
    data = {
        field.name: config.resolved[field.name]
        for field in fields(EnvCfg)
        if field.name in config.resolved
    }
    with config.tracing_keys():
        return parse(
            EnvCfg, data | {"task": {name: value for name, value in task.items() if name in schema}}
        )
