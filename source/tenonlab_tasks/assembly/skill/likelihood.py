"""How well each hypothesis explains a measured height and force: the filter's measurement model.

A plug that touches something is at a height that the map allows there, and one that touches nothing
is above it. A slope or a wall pushes the plug downhill, which tells the two sides of a round ledge
apart. Tensors have a column for each of the P hypotheses.

The constants are fitted to recorded searches, to give the true place the most weight.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from tenonlab_tasks.assembly.skill.height_map import Heights

TOUCH_FORCE = 3.5  # N at which a contact is as likely as none
FRICTION = 0.85  # a high coefficient between the parts
WALL_FORCE = 1.7  # N beyond that friction at which a wall is as likely as none
WALL_HEIGHT = 0.00003  # m of rise within a cell that is as much a wall as a floor
WALL_ODDS = 0.13  # A wall would explain any height, so it counts less than a floor at this one.
FREE_ODDS = 0.85  # The same for no contact at all.
OUTLIERS = 0.1  # The map knows neither the fingers nor the plug's yaw, so some goes unexplained.
# Along x and y. The strokes' friction is along y, so a small force says more along x.
PUSH_FORCE = (0.7, 8.0)  # N from which a push says no more
PUSH_LOG_ODDS = (0.7, 2.8)  # what such a push says for a wall that faces its way


class Evidence(NamedTuple):
    """Each is (N, P)."""

    likelihood: Tensor
    """Up to a factor that all hypotheses share."""
    precision: Tensor
    """1/m²: of what the height says about its own bias. Zero if it says nothing."""
    pull: Tensor
    """1/m: that precision, times the height's excess over the expected one."""


def evidence(
    height: Tensor,
    variance: Tensor,
    noise: Tensor,
    heights: Heights,
    downhill: Tensor,
    force: Tensor,
    weight: Tensor,
) -> Evidence:
    """Compare one step's measurement with the map.

    Args:
        height: (N, P) m: the plug's, without each hypothesis's bias.
        variance: (N, P) m²: its variance, noise included.
        noise: (N, 1) m²: the noise's.
        heights: The map at each hypothesis's place.
        downhill: (N, 2, P): the way that the map falls there. Its length is 1 at a wall.
        force: (N, 3) N on the plug.
        weight: (N, P): the hypotheses' probabilities so far.
    """
    touching = ((force.norm(dim=1, keepdim=True) - TOUCH_FORCE) / 0.3).sigmoid()
    beyond_friction = force[:, :2].norm(dim=1, keepdim=True) - FRICTION * force[:, 2:].abs()
    walled = ((beyond_friction - WALL_FORCE) / 0.5).sigmoid()

    over_lowest = height - heights.lowest
    width = heights.highest - heights.lowest
    below = over_lowest.clamp(max=0)
    not_below = _gaussian(below, variance)
    not_above = _gaussian((over_lowest - width).clamp(min=0), variance)
    at_wall = width / (width + WALL_HEIGHT)
    on_floor = (1 - at_wall).maximum(_gaussian(over_lowest, variance))
    fit = (WALL_ODDS + (1 - WALL_ODDS) * on_floor).lerp(0.06 + at_wall, walled)
    fit = fit * _push_odds(force, downhill)
    if_touching = touching * not_below * not_above * fit * (noise / variance).sqrt()
    explained = if_touching + (1 - touching) * FREE_ODDS * not_below
    likelihood = explained + (OUTLIERS * (weight * explained).sum(1, keepdim=True) + 1e-9)

    # A contact measures the height. So does a plug that seems too low, whether it touches or not.
    too_low = (4 * below * below / variance).clamp(max=1.0)
    by_floor = explained * too_low / (variance * likelihood)
    half_width = width / 2
    by_contact = if_touching * (1 - too_low) / ((variance + half_width * half_width) * likelihood)
    pull = by_floor * below + by_contact * (over_lowest - half_width)
    return Evidence(likelihood, by_floor + by_contact, pull)


def _push_odds(force: Tensor, downhill: Tensor) -> Tensor:
    """(N, P): above 1 where the force on the plug points downhill."""
    along_x = PUSH_LOG_ODDS[0] * (force[:, :1] / PUSH_FORCE[0]).tanh()
    along_y = PUSH_LOG_ODDS[1] * (force[:, 1:2] / PUSH_FORCE[1]).tanh()
    return (torch.stack([along_x, along_y], dim=2) @ downhill).squeeze(1).exp()


def _gaussian(distance: Tensor, variance: Tensor) -> Tensor:
    # The bound keeps products out of the subnormal numbers, which are slow.
    return (-0.5 * distance * distance / variance).clamp(min=-25.0).exp()
