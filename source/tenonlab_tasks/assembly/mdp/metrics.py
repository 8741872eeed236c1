"""Measures of an episode, beside those of its success."""

import torch
from torch import Tensor

from tenonlab.env import ManagerBasedRLEnv
from tenonlab_tasks.assembly.cell.parts import Parts
from tenonlab_tasks.assembly.mdp.stage import SeatJudge
from tenonlab_tasks.assembly.mdp.success import seated


class SecondsToSeat:
    """(num_envs,) s: one step after the last at which the plug was not seated."""

    def __init__(self, env: ManagerBasedRLEnv) -> None:
        self._steps = env.state.zeros("steps")
        self._last_unseated = env.state.zeros("last_unseated")

    def __call__(self, env: ManagerBasedRLEnv) -> Tensor:
        self._steps.add_(1)
        torch.where(seated(env), self._last_unseated, self._steps, out=self._last_unseated)
        return (self._last_unseated + 1) * env.step_dt

    def reset(self, mask: Tensor) -> None:
        self._steps.masked_fill_(mask, 0.0)
        self._last_unseated.masked_fill_(mask, 0.0)


def contact_force(env: ManagerBasedRLEnv) -> Tensor:
    """(num_envs,) N: the size of the true force on the tool, in the last substep."""
    return env.scene.get("parts", Parts).contact_force().norm(dim=1)


def peak_force(env: ManagerBasedRLEnv) -> Tensor:
    """(num_envs,) N: the greatest true force on the tool, over all substeps of the last step."""
    return env.scene.get("parts", Parts).peak_force


class WrongVerdict:
    """(num_envs,) booleans: the skill says "seated" in this step, and the plug is not."""

    def __init__(self, env: ManagerBasedRLEnv) -> None:
        self._says_seated = _says_seated(env)
        self._had_said = env.state.zeros("had_said", dtype=torch.bool)

    def __call__(self, env: ManagerBasedRLEnv) -> Tensor:
        is_new = self._says_seated & ~self._had_said
        self._had_said.copy_(self._says_seated)
        return is_new & ~seated(env)

    def reset(self, mask: Tensor) -> None:
        self._had_said.masked_fill_(mask, False)


def missed_verdict(env: ManagerBasedRLEnv) -> Tensor:
    """(num_envs,) booleans: the plug is seated, and the skill has not said so."""
    return seated(env) & ~_says_seated(env)


def _says_seated(env: ManagerBasedRLEnv) -> Tensor:
    return env.scene.get("verdict", SeatJudge).seated  # type: ignore[type-abstract]
