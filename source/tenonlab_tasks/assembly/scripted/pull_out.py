"""The scripted disassembly, which makes the demonstrations."""

import math

import torch
from torch import Tensor

from tenonlab.base.schema import Range
from tenonlab.env import ManagerBasedRLEnv
from tenonlab.math.masks import assign
from tenonlab_tasks.assembly.mdp.actions import action_mapping
from tenonlab_tasks.assembly.mdp.skill_state import PoseEstimator
from tenonlab_tasks.assembly.mdp.turning_state import turns
from tenonlab_tasks.assembly.scripted.turning import TurnOut

CLEAR_ABOVE_RIM = 0.002  # m from which the plug may move sideways
EFFORT_RANGE = (0.6, 1.0)  # shares of the longest step upwards


class PullOut:
    """Pull straight up until the plug is clear, then carry it to a random pose.

    A thread or a bayonet is first turned until it is free.

    Args:
        rise: The range of that pose's height above the rim, in m.
        spread: How far it may be from the axis in x and in y, in m.
        turn_degrees: How far it may be turned about each axis.
        action_name: The task's `PlugStepAction`.
    """

    def __init__(
        self,
        env: ManagerBasedRLEnv,
        rise: Range,
        spread: float,
        turn_degrees: float,
        action_name: str = "plug",
    ) -> None:
        estimator = env.scene.get("pose_estimator", PoseEstimator)
        self._estimate = estimator.estimate
        self._rim = estimator.plan.disassembly_distance
        self._mapping = action_mapping(env, action_name)
        self._turn_out = TurnOut(env, action_name) if turns(env) else None
        self._rng = env.rng
        self._rise = rise
        self._spread = spread
        self._turn = math.radians(turn_degrees)
        self._end_pose = env.state.zeros("end", 6)
        self._effort = env.state.zeros("effort")
        self.reset(torch.ones(env.num_envs, dtype=torch.bool, device=env.device))

    def reset(self, mask: Tensor) -> None:
        lateral = self._rng.uniform(-self._spread, self._spread, 2)
        height = self._rim.unsqueeze(1) + self._rng.uniform(*self._rise, 1)
        tilt = self._rng.uniform(-self._turn, self._turn, 3)
        assign(self._end_pose, mask, torch.cat([lateral, height, tilt], dim=1))
        assign(self._effort, mask, self._rng.uniform(*EFFORT_RANGE))

    def __call__(self, env: ManagerBasedRLEnv) -> Tensor:
        # The way aside opens as the plug rises from the rim to its end, which fans the paths out.
        clear = self._rim + CLEAR_ABOVE_RIM
        end_height = self._end_pose[:, 2]
        risen = ((self._estimate.offset[:, 2] - clear) / (end_height - clear)).clamp(0.0, 1.0)
        wanted = self._end_pose * risen.unsqueeze(1)
        wanted[:, 2] = end_height

        kept_tilt = (1 - self._mapping.straighten) * self._estimate.tilt
        pose = torch.cat([self._estimate.offset, kept_tilt], dim=1)
        action = self._mapping.action_for(wanted - pose)
        action[:, 2] *= self._effort
        return action if self._turn_out is None else self._turn_out(action)
