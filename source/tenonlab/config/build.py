"""The one way in: from a task's name and overrides to an env."""

from collections.abc import Sequence

import numpy as np

from tenonlab.config.check import check
from tenonlab.config.compose import compose
from tenonlab.config.tree import Config
from tenonlab.env import ManagerBasedRLEnv


def make(
    task: str | Config,
    num_envs: int | None = None,
    overrides: Sequence[str] = (),
    *,
    auto_reset: bool = True,
) -> ManagerBasedRLEnv:
    """Build a task.

    Args:
        task: Its name, its gym id, or a composed config.
        num_envs: How many envs run side by side. By default, as many as the config says.
        overrides: As on the command line: `["seed=1", "task.rewards.imitation=null"]`.
        auto_reset: If false, an env whose episode has ended waits for `reset(mask=...)`.

    Returns:
        The env. Close it, or use it in a `with` block.

    Raises:
        ConfigError: A key, a value or a term is wrong. The message names it.
    """
    if isinstance(task, Config):
        config = compose(overrides, stored=task)
    else:
        config = compose(_with_task(task, overrides))
    if isinstance(num_envs, np.integer):
        num_envs = int(num_envs)
    if num_envs is not None:
        config = config.merge({"num_envs": num_envs})

    cfg = check(config)
    with config.tracing_keys():
        return ManagerBasedRLEnv(cfg, config.resolved, auto_reset)


def _with_task(task: str, overrides: Sequence[str]) -> Sequence[str]:
    if isinstance(overrides, str):
        return overrides  # To be refused whole by the parser, and not letter by letter.
    return [f"task='{task}'", *overrides]
