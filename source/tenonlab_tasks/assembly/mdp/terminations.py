"""Terminations that only training has."""

import torch
from torch import Tensor

from tenonlab.base.errors import ConfigError
from tenonlab.env import ManagerBasedRLEnv
from tenonlab_tasks.assembly.mdp.success import seated


def settled(env: ManagerBasedRLEnv, mean_seconds: float, spare_every: int = 8) -> Tensor:
    """Cut a seated episode short after a random time, so that training is spent on the search.

    Args:
        mean_seconds: How long a plug stays seated before the cut, on average.
        spare_every: One env in this many is never cut, since the policy must also learn to stay
            seated to the end.

    Returns:
        (num_envs,) booleans.
    """
    if spare_every < 1:
        raise ConfigError(f"spare_every must be 1 or more, and is {spare_every}.")
    spared = torch.arange(1, env.num_envs + 1, device=env.device) % spare_every == 0
    due = env.rng.uniform(0.0, mean_seconds) < env.step_dt
    return seated(env) & due & ~spared
