"""Termination terms."""

from torch import Tensor

from tenonlab.env import ManagerBasedRLEnv


def time_out(env: ManagerBasedRLEnv) -> Tensor:
    return env.episode_length_buf >= env.max_episode_length
