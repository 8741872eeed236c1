"""What the robot knows of its part's shape: where the plug comes to rest, at each offset and lean.

It is in the grip's frame, and the lean is about that frame's x axis.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

CELL = 0.00025  # m
REACH = 48  # cells to each side of the seat
SIDE = 2 * REACH + 1
LEAN_STEP = math.radians(4.0)
LEANS = (-3, -2, -1, 0, 1, 2, 3)  # in those steps


class Heights(NamedTuple):
    """Each is (N, P) m above the seat."""

    lowest: Tensor
    """The least resting height within a cell of the place. The plug cannot be lower."""
    highest: Tensor
    """The greatest. Between the two, the plug is against a wall or on a slope."""
    barrier: Tensor
    """The height that an upright plug must reach, to go straight from there to the hole."""


class HeightMap(NamedTuple):
    table: Tensor
    """(parts * SIDE * SIDE, 2 L + 1) m: `lowest` and `highest` at each lean, and `barrier`."""
    part: Tensor
    """(N,) int64: each env's part."""
    edge_radius: Tensor
    """(N, 1) m: how far from its axis a leaning plug bears on the rim, near the hole."""
    lean_sign: Tensor
    """(N, 1): 1 for a peg, which should stroke with its low edge ahead, and -1 for a ring."""
    rim_width: Tensor
    """(N, 1) m: how far from the hole the plug can go along y before it falls off the rim."""
    play: Tensor
    """(N, 1) rad: how far the walls let the seated plug lean about y."""
    half_width: Tensor
    """(N, 1) m: the plug's, along x."""
    is_tight: Tensor
    """(N, 1): 1 for a fit that wedges unless the hand yields to the walls' torque, or else 0."""
    cant: Tensor
    """(N, 1) rad about y at which the plug searches, and at which the table holds."""

    def around(self, lateral: Tensor, lean: Tensor, shifts: Tensor) -> Heights:
        """The heights on a square grid about a place. Beyond its edge the map repeats that edge.

        Args:
            lateral: (N, 2) m from the seat.
            lean: (N, 1) rad.
            shifts: (G,) int64: the grid's offsets on each axis, in cells. P is G², with x major.
        """
        nearest = (lateral / CELL).nan_to_num().clamp(-SIDE, SIDE).round().long() + REACH
        x, y = (nearest.unsqueeze(2) + shifts).clamp(0, SIDE - 1).unbind(1)
        rows = (self.part.unsqueeze(1) * SIDE + x) * SIDE
        cells = rows.unsqueeze(2) + y.unsqueeze(1)
        entries = self.table.index_select(0, cells.flatten()).view(
            len(lean), -1, 2 * len(LEANS) + 1
        )

        nodes = torch.arange(LEANS[0], LEANS[-1] + 1, device=lean.device)
        steps = (lean / LEAN_STEP).clamp(LEANS[0], LEANS[-1])
        weights = (1 - (steps - nodes).abs()).clamp(min=0).unsqueeze(2)
        lowest, highest, barrier = entries.split([len(LEANS), len(LEANS), 1], dim=2)
        return Heights(
            (lowest @ weights).squeeze(2), (highest @ weights).squeeze(2), barrier.squeeze(2)
        )
