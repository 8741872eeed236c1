"""The termination term that `max_episode_steps` adds to a task. Fault dumps store its name."""

from torch import Tensor

from tenonlab.env import ManagerBasedRLEnv


def step_limit(env: ManagerBasedRLEnv, steps: int) -> Tensor:
    """The episode has lasted this many control steps.

    Returns:
        Booleans of shape (num_envs,).
    """
    return env.episode_length_buf >= steps
