"""The spiral search: the baseline to beat. It knows what an actor knows, and acts through the same action."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from tenonlab.base.errors import ConfigError
from tenonlab.env import ManagerBasedRLEnv

_SURELY = 0.003  # m: three times the standard error of the goal
_SEAT = -0.002  # m: the middle of the heights that count as seated


@dataclass(kw_only=True)
class Tuning:
    radius: tuple[float, float]
    """The least and the greatest, in metres. It grows with the root of the time, to cover the area evenly."""
    sweep_seconds: float
    """From the least radius to the greatest. The spiral then winds in again."""
    press: float
    """The downward step while searching, in metres. Times the stiffness, it is the force on the rim."""
    gain: float
    """How many times the way to the next point is asked for, since one step covers only part of it."""
    lean_degrees: float
    """How far the plug's top is leant towards the centre, which dips its lower edge there."""
    twist_degrees: float
    """How far it is turned to and fro about its axis."""


class SpiralSearch:
    """Go to the goal, push down, and spiral outwards from the deepest point whenever the descent stalls."""

    def __init__(
        self,
        env: ManagerBasedRLEnv,
        turns_per_second: float,
        protocol: str,
        tunings: dict[str, Tuning],
        action_name: str = "plug",
    ) -> None:
        if protocol not in tunings:
            raise ConfigError(
                f"the spiral is not tuned for the protocol '{protocol}'. Add it to params.tunings."
            )
        self._scale = env.action_manager.get_term(action_name).scale
        self._pace, self._tuning = 2 * math.pi * turns_per_second, tunings[protocol]

    def __call__(self, env: ManagerBasedRLEnv) -> Tensor:
        parts, descent, tuning = env.scene["parts"], env.scene["descent"], self._tuning
        aside, height, stalled = (
            parts.seen_offset[:, :2].T,
            parts.seen_offset[:, 2],
            descent.stalled,
        )
        above_rim = height - parts.lift
        inside, arrived = above_rim < -_SURELY, descent.arrived
        searching = (stalled > 0) & (above_rim < 1.5 * _SURELY)

        angle = self._pace * stalled
        outwards = torch.stack([angle.cos(), angle.sin()]) * searching
        swept = 1 - (stalled / tuning.sweep_seconds % 2 - 1).abs()
        radius = tuning.radius[0] + (tuning.radius[1] - tuning.radius[0]) * swept.sqrt()
        centre = descent.deepest[:, :2].T * (
            (searching | inside) & ~arrived
        )  # Seated, the goal is the better guess.
        sideways = tuning.gain * (centre + radius * outwards - aside)

        funnel = (1.5 * aside.norm(dim=0) - above_rim).clamp(
            max=0.0
        ) - tuning.press  # So as to land on the goal.
        down = torch.where(searching, -tuning.press, torch.where(inside, -self._scale[2], funnel))
        down = torch.maximum(down, tuning.gain * (_SEAT - height))
        lean = math.radians(tuning.lean_degrees) * outwards
        twist = math.radians(tuning.twist_degrees) * (angle / 2).sin() * searching
        step = torch.stack([*sideways, down, lean[1], -lean[0], twist], dim=1)
        return (step / self._scale).nan_to_num_().clamp_(-1.0, 1.0)  # An axis may have a step of 0.
