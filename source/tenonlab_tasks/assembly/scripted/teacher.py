"""The teacher of the warm start. It sees the true socket, so it is no baseline, and no actor can copy it exactly.

An actor that imitates it heads for where the hole most likely is, given what it has felt, and circles about as widely
as it is unsure.
"""

import math

import torch
from torch import Tensor

from tenonlab.env import ManagerBasedRLEnv
from tenonlab_tasks.assembly.cell.parts import small_rotvec

_SEAT = -0.002  # m: the middle of the heights that count as seated
_DOWN, _INSIDE, _NEAR_RIM = 0.0005, -0.002, 0.0045  # m above the seat, the rim and the rim
_LEAST_RADIUS, _LEAST_TWIST = 0.0004, math.radians(0.5)
_MISS_RATE = 0.15  # the share of the newest step in the running mean of the miss


class Guide:
    """Go to the true hole and push down. While the descent stalls, circle about the hole and lean all round.

    Args:
        radius: Of the circle after a second of searching, in metres. It is never much more than the way to the hole.
        press: The downward step while searching, in metres.
        gain: How many times the way to the next point is asked for.
        lean_degrees: How far the plug is leant, which lets the wrist feel where the rim ends.
    """

    def __init__(
        self,
        env: ManagerBasedRLEnv,
        turns_per_second: float,
        radius: float = 0.0035,
        press: float = 0.0025,
        gain: float = 2.0,
        lean_degrees: float = 4.0,
        action_name: str = "plug",
    ) -> None:
        self._action = env.action_manager.get_term(action_name)
        self._pace, self._lean = 2 * math.pi * turns_per_second, math.radians(lean_degrees)
        self._radius, self._press, self._gain = radius, press, gain
        self._miss = env.state.zeros("miss", 2)

    def __call__(self, env: ManagerBasedRLEnv) -> Tensor:
        parts, stalled, scale = env.scene["parts"], env.scene["descent"].stalled, self._action.scale
        aside, height = parts.offset[:, :2].T, parts.offset[:, 2]
        above_rim = height - parts.lift
        searching = (stalled > 0) & (above_rim < _NEAR_RIM) & (height > _DOWN)

        angle = self._pace * stalled
        outwards = torch.stack([angle.cos(), angle.sin()]) * searching
        # A mean over the turn, since the circle's own radius would otherwise count as a miss and never shrink.
        self._miss.copy_(torch.where(searching, self._miss.T.lerp(aside, _MISS_RATE), aside).T)
        radius = _LEAST_RADIUS + torch.minimum(
            self._radius * stalled.sqrt(), 1.2 * self._miss.norm(dim=1)
        )
        sideways = self._gain * (radius * outwards - aside)

        # The approach goes by the believed pose, since the actor has felt nothing yet.
        too_low = 1.5 * parts.seen_offset[:, :2].norm(dim=1) - (
            parts.seen_offset[:, 2] - parts.lift
        )
        down = torch.where(above_rim < _INSIDE, -scale[2], too_low.clamp(max=0.0) - self._press)
        down = torch.maximum(torch.where(searching, -self._press, down), 1.3 * (_SEAT - height))

        unseen = small_rotvec(parts.rotation) - parts.seen_tilt
        twist = (_LEAST_TWIST + unseen[:, 2].abs() / 2) * (angle / 2).sin() * searching
        turn = torch.stack([self._lean * outwards[1], -self._lean * outwards[0], twist], dim=1)
        step = torch.cat(
            [sideways.T, down.unsqueeze(1), turn - self._action.straighten * unseen], dim=1
        )
        return (step / scale).nan_to_num_().clamp_(-1.0, 1.0)  # An axis may have a step of 0.
