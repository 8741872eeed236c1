"""The one way in: from a task's name and overrides to an env."""

from collections.abc import Sequence

import numpy as np

from tenonlab.base.errors import ConfigError
from tenonlab.config.check import check
from tenonlab.config.compose import compose
from tenonlab.config.tree import Config
from tenonlab.env import ManagerBasedRLEnv
from tenonlab.vector_env import TorchVectorEnv

_NO_LIMIT = -1  # Gymnasium's way to say so


def make(
    task: str | Config,
    num_envs: int | None = None,
    overrides: Sequence[str] = (),
    *,
    auto_reset: bool = True,
    render_mode: str | None = None,
    max_episode_steps: int | None = None,
) -> ManagerBasedRLEnv:
    """Build a task.

    Args:
        task: Its name, its gym id, or a composed config.
        num_envs: How many envs run side by side. By default, as many as the config says.
        overrides: As on the command line: `["seed=1", "task.rewards.imitation=null"]`.
        auto_reset: If false, an env whose episode has ended waits for `reset(mask=...)`.
        render_mode: "rgb_array" lets `render` give pictures.
        max_episode_steps: Truncates each env's episode after this many steps, unless the task has
            ended it before.

    Returns:
        The env. Close it, or use it in a `with` block.

    Raises:
        ConfigError: A key, a value or a term is wrong. The message names it.
    """
    config = _compose(task, num_envs, overrides, max_episode_steps)
    cfg = check(config)
    with config.tracing_keys():
        return ManagerBasedRLEnv(cfg, config.resolved, auto_reset, render_mode)


def make_vector(
    task: str | Config,
    num_envs: int | None = None,
    overrides: Sequence[str] = (),
    *,
    auto_reset: bool = True,
    render_mode: str | None = None,
    max_episode_steps: int | None = None,
) -> TorchVectorEnv:
    """As `make`, for `gym.make_vec`."""
    config = _compose(task, num_envs, overrides, max_episode_steps)
    cfg = check(config)
    with config.tracing_keys():
        return TorchVectorEnv(cfg, config.resolved, auto_reset, render_mode)


def _compose(
    task: str | Config, num_envs: int | None, overrides: Sequence[str], max_steps: int | None
) -> Config:
    if isinstance(task, Config):
        config = compose(overrides, stored=task)
    else:
        config = compose(_with_task(task, overrides))
    if isinstance(num_envs, np.integer):
        num_envs = int(num_envs)
    if num_envs is not None:
        config = config.merge({"num_envs": num_envs})
    if max_steps is not None and max_steps != _NO_LIMIT:
        config = _with_step_limit(config, max_steps)
    return config


def _with_step_limit(config: Config, steps: int) -> Config:
    is_whole = isinstance(steps, int | np.integer) and not isinstance(steps, bool)
    if not is_whole or steps < 1:
        raise ConfigError(f"max_episode_steps must be a whole number above 0, and is {steps!r}.")
    term = {
        "func": "tenonlab.mdp.step_limit.step_limit",
        "params": {"steps": int(steps)},
        "time_out": True,
    }
    return config.merge({"task.terminations.max_episode_steps": term})


def _with_task(task: str, overrides: Sequence[str]) -> Sequence[str]:
    if isinstance(overrides, str):
        return overrides  # To be refused whole by the parser, and not letter by letter.
    return [f"task='{task}'", *overrides]
