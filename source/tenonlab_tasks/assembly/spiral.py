"""The spiral search: the baseline to beat. It knows what an actor knows, and acts through the same action."""

import math

import torch
from torch import Tensor

from tenonlab.env import ManagerBasedRLEnv

_SURELY = 0.003  # m: three times the standard error of the goal
_SEAT = -0.002  # m: the middle of the heights that count as seated


class SpiralSearch:
    """Go to the goal, push down, and spiral outwards from the deepest point whenever the descent stalls.

    Args:
        turns_per_second: The pace of the spiral.
        radius: Its least and greatest radius, in metres. It grows with the root of the time, to cover the area evenly.
        sweep_seconds: The time from the least radius to the greatest. It then winds in again.
        press: The downward step while searching, in metres. Times the stiffness, it is the force on the rim.
        gain: How many times the way to the next point is asked for, since one step covers only part of it.
        lean_degrees: How far the plug's top is leant towards the centre, which dips its lower edge there.
        twist_degrees: How far it is turned to and fro about its axis.
    """

    def __init__(
        self,
        env: ManagerBasedRLEnv,
        turns_per_second: float,
        radius: tuple[float, float],
        sweep_seconds: float,
        press: float,
        gain: float,
        lean_degrees: float,
        twist_degrees: float,
        action_name: str = "plug",
    ) -> None:
        self._scale = env.action_manager.get_term(action_name).scale
        self._pace, self._sweep, self._press, self._gain = 2 * math.pi * turns_per_second, sweep_seconds, press, gain
        self._least, self._greatest = radius
        self._lean, self._twist = math.radians(lean_degrees), math.radians(twist_degrees)

    def __call__(self, env: ManagerBasedRLEnv) -> Tensor:
        parts, descent = env.scene["parts"], env.scene["descent"]
        aside, height, stalled = parts.seen_offset[:, :2].T, parts.seen_offset[:, 2], descent.stalled
        above_rim = height - parts.lift
        inside, arrived = above_rim < -_SURELY, height < (parts.lift / 3).clamp(max=-_SEAT)
        searching = (stalled > 0) & (above_rim < 1.5 * _SURELY) & ~arrived

        angle = self._pace * stalled
        outwards = torch.stack([angle.cos(), angle.sin()]) * searching
        swept = 1 - (stalled / self._sweep % 2 - 1).abs()
        radius = self._least + (self._greatest - self._least) * swept.sqrt()
        centre = descent.deepest[:, :2].T * (searching | inside | arrived)
        sideways = self._gain * (centre + radius * outwards - aside)

        funnel = (1.5 * aside.norm(dim=0) - above_rim).clamp(max=0.0) - self._press  # So as to land on the goal.
        down = torch.where(searching, -self._press, torch.where(inside, -self._scale[2], funnel))
        down = torch.maximum(down, self._gain * (_SEAT - height))
        twist = self._twist * (angle / 2).sin() * searching
        step = torch.stack([*sideways, down, self._lean * outwards[1], -self._lean * outwards[0], twist], dim=1)
        return (step / self._scale).clamp_(-1.0, 1.0)
