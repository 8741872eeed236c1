"""Reward terms. Penalties are positive here, and take a negative weight."""

from torch import Tensor

from tenonlab.env import ManagerBasedRLEnv


def is_alive(env: ManagerBasedRLEnv) -> Tensor:
    return (~env.termination_manager.terminated).float()


def is_terminated(env: ManagerBasedRLEnv) -> Tensor:
    """1 at a true end. A time-out is none."""
    return env.termination_manager.terminated.float()


def action_l2(env: ManagerBasedRLEnv) -> Tensor:
    return env.action_manager.action.square().sum(1)


def action_rate_l2(env: ManagerBasedRLEnv) -> Tensor:
    return (env.action_manager.action - env.action_manager.prev_action).square().sum(1)
