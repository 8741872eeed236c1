"""`Seat.holds` for every env at once."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from tenonlab.math.rotation import to_world
from tenonlab_tasks.assembly.cell.seat import Seat


class SeatGauge:
    """Tells which plugs are seated.

    Args:
        seats: That of each assembly.
        assembly_of_env: (num_envs,) indices of them, on the envs' device.
    """

    def __init__(self, seats: Sequence[Seat], assembly_of_env: Tensor) -> None:
        def per_env(values: ArrayLike) -> Tensor:
            table = torch.tensor(np.array(values, np.float32), device=assembly_of_env.device)
            return table[assembly_of_env]

        self._point = per_env([seat.point for seat in seats])
        self._sideways = per_env([seat.sideways for seat in seats])
        self._highest = per_env([seat.above for seat in seats])
        self._lowest = per_env([-seat.below for seat in seats])
        self._least_cos_tilt = per_env([math.cos(math.radians(s.tilt_degrees)) for s in seats])
        # With a period of a whole turn and a tolerance of as much, any yaw passes.
        turn = 2 * math.pi
        self._period = per_env([turn / s.order if s.limits_yaw else turn for s in seats])
        self._yaw = per_env([math.radians(s.yaw_degrees) if s.limits_yaw else turn for s in seats])
        self._limits_yaw = any(seat.limits_yaw for seat in seats)

    def __call__(self, offset: Tensor, rotation: Tensor) -> Tensor:
        """(num_envs,) booleans, from each plug's pose in its socket's frame, as `Parts` has it."""
        away = offset + to_world(rotation, self._point) - self._point
        level = (away[:, 2] <= self._highest) & (away[:, 2] >= self._lowest)
        centred = away[:, :2].norm(dim=1) <= self._sideways
        upright = rotation[:, 2, 2] >= self._least_cos_tilt
        in_place = level & centred & upright
        if not self._limits_yaw:
            return in_place

        # This is the twist about z that is left when the tilt is undone the shortest way.
        sine = rotation[:, 1, 0] - rotation[:, 0, 1]
        cosine = rotation[:, 0, 0] + rotation[:, 1, 1]
        yaw = torch.atan2(sine, cosine)
        return in_place & ((yaw + self._yaw).remainder(self._period) <= 2 * self._yaw)
