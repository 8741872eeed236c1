"""Scripted policies. They know what an actor knows, and act through the same action."""

import math

import torch
from torch import Tensor

from tenonlab.env import ManagerBasedRLEnv
from tenonlab.math.masks import assign


class SpiralSearch:
    """Go to the goal, push down, and spiral outwards from the deepest point whenever the descent stalls.

    Args:
        turns_per_second: The pace of the spiral.
        reach: Its radius after one second, in metres. The radius goes with the root of the time, to cover area evenly.
        slack: Metres added to the radius, for what friction holds the plug back by.
        press: The downward step while searching, in metres. Times the stiffness, it is the force on the rim.
        gain: How many times the way to the next point is asked for, since one step covers only part of it.
        wobble_degrees: How far the plug leans outwards as it circles.
        twist_degrees: How far it is turned to and fro about its axis.
    """

    def __init__(
        self,
        env: ManagerBasedRLEnv,
        turns_per_second: float,
        reach: float,
        slack: float,
        press: float,
        gain: float = 1.0,
        wobble_degrees: float = 0.0,
        twist_degrees: float = 0.0,
        action_name: str = "plug",
    ) -> None:
        self._scale = env.action_manager.get_term(action_name).scale
        self._pace, self._reach, self._slack = 2 * math.pi * turns_per_second, reach, slack
        self._press, self._gain = press, gain
        self._wobble, self._twist = math.radians(wobble_degrees), math.radians(twist_degrees)

    def __call__(self, env: ManagerBasedRLEnv) -> Tensor:
        parts, descent = env.scene["parts"], env.scene["descent"]
        aside, height = parts.seen_offset[:, :2], parts.seen_offset[:, 2]
        above_rim = height - parts.lift
        in_the_open = above_rim > 0.004
        searching = (descent.stalled > 0) & ~in_the_open

        angle = self._pace * descent.stalled
        outwards = torch.stack([angle.cos(), angle.sin()], dim=1) * searching.unsqueeze(1)
        radius = self._slack + self._reach * descent.stalled.sqrt()
        has_landed = (searching | (above_rim < -0.003)).unsqueeze(1)
        centre = descent.deepest[:, :2] * has_landed
        sideways = self._gain * (centre + radius.unsqueeze(1) * outwards - aside)

        # Come down on a funnel, so as to land on the goal; push on to 2 mm below it, the middle of what is seated.
        funnel = (1.5 * aside.norm(dim=1) - above_rim).clamp(max=0.0) - self._press
        down = torch.where(searching, -self._press, torch.where(above_rim < -0.003, -1.0, funnel))
        down = torch.maximum(down, -self._gain * (height + 0.002))

        lean = self._wobble * torch.stack([-outwards[:, 1], outwards[:, 0]], dim=1)
        twist = self._twist * (0.618 * angle).sin() * searching
        step = torch.cat([sideways, down.unsqueeze(1), lean, twist.unsqueeze(1)], dim=1)
        return (step / self._scale).clamp_(-1.0, 1.0)


class PullOut:
    """Pull straight up until the plug is clear, then carry it to a random pose `rise` above and `spread` aside."""

    def __init__(
        self,
        env: ManagerBasedRLEnv,
        rise: tuple[float, float],
        spread: float,
        turn_degrees: float,
        action_name: str = "plug",
    ) -> None:
        self._env, self._action = env, env.action_manager.get_term(action_name)
        self._rise, self._spread, self._turn = rise, spread, math.radians(turn_degrees)
        self._end, self._effort = env.state.zeros("end", 6), env.state.zeros("effort")
        self.reset(torch.ones(env.num_envs, dtype=torch.bool, device=env.device))

    def reset(self, mask: Tensor) -> None:
        rng, lift = self._env.rng, self._env.scene["parts"].lift
        place = [rng.uniform(-self._spread, self._spread, 2), lift.unsqueeze(1) + rng.uniform(*self._rise, 1)]
        assign(self._end, mask, torch.cat([*place, rng.uniform(-self._turn, self._turn, 3)], dim=1))
        assign(self._effort, mask, rng.uniform(0.6, 1.0))

    def __call__(self, env: ManagerBasedRLEnv) -> Tensor:
        parts = env.scene["parts"]
        # The way aside opens as the plug rises from the rim to its end, which fans the paths out.
        clear = parts.lift + 0.002
        share = ((parts.seen_offset[:, 2] - clear) / (self._end[:, 2] - clear)).clamp(0.0, 1.0)
        wanted = self._end * share.unsqueeze(1)
        wanted[:, 2] = self._end[:, 2]
        kept_tilt = (1 - self._action.straighten) * parts.seen_tilt
        action = ((wanted - torch.cat([parts.seen_offset, kept_tilt], dim=1)) / self._action.scale).clamp_(-1.0, 1.0)
        action[:, 2] *= self._effort
        return action
