"""Where the hole is, by touch: a histogram filter over the error of the estimated position.

Each hypothesis is an error (x, y), which added to the estimate gives the plug's true offset. The
height map says how low the plug can be there. A leaning plug dips where its low edge is over the
hole, so its height tells the hypotheses apart.

The estimated height has a bias, from the goal's and the grasp's errors. Each hypothesis estimates
it by a Kalman filter of its own (Rao-Blackwellisation). All is in the grip's frame.
"""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from tenonlab.base.schema import require_positive
from tenonlab_tasks.assembly.skill.estimator import Estimate
from tenonlab_tasks.assembly.skill.grip_frame import pad_torque
from tenonlab_tasks.assembly.skill.height_map import CELL, HeightMap, Heights
from tenonlab_tasks.assembly.skill.likelihood import TOUCH_FORCE, Evidence, evidence
from tenonlab_tasks.assembly.skill.plan import Plan

STRIDE = 2  # cells of the height map between hypotheses
HYPOTHESES = 25  # on each axis, which makes ±6 mm
DIFFUSION = 0.001  # the share of a hypothesis's weight that goes to each neighbour in a step
SLIP_DIFFUSION = 0.18  # more along x while the plug may be turning between the pads
SLIP_SHARE = 0.5  # of the hand's travel by which the plug's end then stays behind, on average
SLIP_RANGE = 0.05  # Nm above the model's `slip_torque` at which that holds in full
SLOPE = 0.0003  # m of fall between a hypothesis's neighbours that is as much a wall as a floor
DOUBT = 3e-8  # the share of the prior that each step adds, so that a wrong belief can recover
DRIFT = 0.000018  # m by which the height's bias may change in a step
TRAVEL_DRIFT = 0.08  # m more for each m that the plug sinks or slips, since it meets other faces
SETTLED = 0.00005  # m: the spread at which a canted plug's bias is taken as known
UNTOUCHED = 0.0005  # m: a spread of the bias that no contact has narrowed
NOISY_LEAN = 0.15  # rad at which the map's error, from the grasp's, equals the noise
STILL = 0.00012  # m a step that noise alone explains
NOVEL = 0.0006  # m a step from which a measurement is wholly new
LEAN_ARM = 0.01  # m: a lean counts as the travel of a point this far away
SEAT_CHANNEL = 0.002  # m: a barrier below this leaves the way to the seat open
FALL = 0.004  # m of free way down that are worth hurrying for
WALL = 0.00045  # m of barrier above the plug that a stroke does not climb


@dataclass(frozen=True, kw_only=True)
class Model:
    """What the filter assumes of the robot. Spreads are standard deviations."""

    spread: float = 0.0017
    """m: of the error across the axis, from goal and grasp together."""
    axial_spread: float = 0.0012
    """m: the same along it."""
    noise: float = 0.00007
    """m: of one measured height about the map's."""
    slip_torque: float = 0.085
    """Nm from which the plug may turn between the pads."""

    def __post_init__(self) -> None:
        require_positive(self, "spread", "axial_spread", "noise", "slip_torque")


class Belief(NamedTuple):
    """The first three have a column for each hypothesis, with x major."""

    weight: Tensor
    """(N, P): their probabilities."""
    bias: Tensor
    """(N, P) m by which the estimated height is too great."""
    variance: Tensor
    """(N, P) m²: of that bias."""
    slipped: Tensor
    """(N, 1) m by which the plug's end is thought to have stayed behind the hand, along x."""
    chances: Tensor
    """(N, 3): that the plug is over the way to the seat; that it can fall 4 mm; and that it has
    sunk behind a wall, and must rise to reach the hole."""


class Summary(NamedTuple):
    """A belief in a few numbers, in m."""

    hole: Tensor
    """(N, 2): the mean of the hole's place, as the estimate would read there."""
    spread: Tensor
    """(N, 2): its standard deviation."""
    likeliest_x: Tensor
    """(N, 1): the x that is best tried next. Between two likely ones, the mean is none."""
    height: Tensor
    """(N, 1): the plug's height above the seat, without the bias."""


def start(estimate: Estimate, model: Model) -> Belief:
    weight = _prior(estimate.offset.device, model).expand(len(estimate.offset), -1)
    zeros = torch.zeros_like(weight)
    return Belief(
        weight=weight,
        bias=zeros,
        variance=zeros + model.axial_spread**2,
        slipped=zeros[:, :1],
        chances=zeros[:, :3],
    )


def advance(
    last: Belief, estimate: Estimate, plan: Plan, height_map: HeightMap, model: Model
) -> Belief:
    """The belief one control step after `last`."""
    device = estimate.offset.device
    is_loose, slip = _slip(estimate, plan, model)
    weight = _predicted(last.weight, is_loose, slip)
    travel = slip.abs() + estimate.shift[:, 2:3].abs()
    variance = last.variance + (DRIFT**2 + (TRAVEL_DRIFT * travel) ** 2)

    lean = estimate.tilt[:, :1]
    heights = height_map.around(estimate.offset[:, :2], lean, _shifts(device))
    height = estimate.offset[:, 2:] - last.bias
    noise = model.noise**2 * (1 + (lean / NOISY_LEAN) ** 2)
    force = estimate.wrench[:, :3]
    found = evidence(height, variance + noise, noise, heights, _downhill(heights), force, weight)
    # A tight plug all but always lands on the rim. One that seems too low before that has a wrong
    # height, and the few hypotheses that put it in the hole must not take all the weight.
    is_untouched = last.variance.amin(dim=1, keepdim=True) > UNTOUCHED**2
    is_early = is_untouched & (force.norm(dim=1, keepdim=True) < TOUCH_FORCE)
    counts = 1 - height_map.is_tight * is_early
    found = Evidence(found.likelihood, counts * found.precision, counts * found.pull)
    weight = weight * (found.likelihood.log() * _novelty(estimate) * counts).exp()
    weight = weight / weight.sum(1, keepdim=True) + DOUBT * _prior(device, model)
    # A canted plug sinks so gradually that a bias which went on adapting would explain it away.
    is_settled = (height_map.cant > 0) & (last.variance < SETTLED**2)
    return Belief(
        weight=weight,
        bias=torch.where(is_settled, last.bias, last.bias + variance * found.pull),
        variance=torch.where(
            is_settled, last.variance, variance * (1 - variance * found.precision)
        ),
        slipped=last.slipped + slip,
        chances=_chances(weight, heights, height, variance),
    )


def summarise(belief: Belief, estimate: Estimate, near: float) -> Summary:
    """A place counts less as `likeliest_x` by a factor of e for each `near` m from the plug."""
    device = estimate.offset.device
    holes = _shifts(device) * -CELL
    grid = belief.weight.view(-1, HYPOTHESES, HYPOTHESES)
    marginals = torch.stack([grid.sum(2), grid.sum(1)], dim=1)
    mean = (marginals * holes).sum(2)
    variance = (marginals * (holes - mean.unsqueeze(2)) ** 2).sum(2)

    along_x = marginals[:, 0]
    smoothed = along_x + _from_neighbour(along_x, 1, dim=1) + _from_neighbour(along_x, -1, dim=1)
    score = smoothed.log() - (holes - estimate.offset[:, :1]).abs() / near
    likeliest_x = ((8 * score).softmax(dim=1) * holes).sum(1, keepdim=True)
    height = estimate.offset[:, 2:] - (belief.weight * belief.bias).sum(1, keepdim=True)
    return Summary(mean, variance.sqrt(), likeliest_x, height)


def chance_near(belief: Belief, estimate: Estimate, radius: float) -> Tensor:
    """(N,): that the plug is within `radius` m of the hole's axis."""
    offsets = estimate.offset[:, :2].unsqueeze(2) + CELL * _shifts(estimate.offset.device)
    x, y = (offsets * offsets).unbind(1)
    is_near = x.unsqueeze(2) + y.unsqueeze(1) < radius**2
    return (belief.weight * is_near.flatten(1)).sum(1)


def _chances(weight: Tensor, heights: Heights, height: Tensor, variance: Tensor) -> Tensor:
    is_open = (heights.barrier < SEAT_CHANNEL).float()
    can_fall = ((height - heights.lowest.clamp(min=0) - FALL) / 0.001).sigmoid()
    # A plug that seems to be inside the socket's solid is in the hole, and the belief is off.
    wall = heights.barrier - height.maximum(heights.lowest)
    is_trapped = ((wall - WALL - 2 * variance.sqrt()) / 0.00015).sigmoid()
    return (torch.stack([is_open, can_fall, is_trapped], dim=1) * weight.unsqueeze(1)).sum(2)


def _novelty(estimate: Estimate) -> Tensor:
    """(N, 1): the power of a step's likelihood. A plug at rest repeats one measurement's errors."""
    moved = estimate.shift[:, :3].norm(dim=1, keepdim=True)
    leant = LEAN_ARM * estimate.shift[:, 3:4].abs()
    return ((moved + leant - STILL) / (NOVEL - STILL)).clamp(0.13, 1.0)


def _slip(estimate: Estimate, plan: Plan, model: Model) -> tuple[Tensor, Tensor]:
    """Whether the plug may be turning between the pads, from 0 to 1, and the m that the hand has
    so moved along x against its end. Each is (N, 1)."""
    torque = pad_torque(estimate, plan)
    is_loose = ((torque.abs() - model.slip_torque) / SLIP_RANGE).clamp(0.0, 1.0)
    # A hand that backs off only unloads the plug.
    way = torque.sign()
    return is_loose, is_loose * way * (way * estimate.shift[:, :1]).clamp(0.0, 0.001)


def _predicted(weight: Tensor, is_loose: Tensor, slip: Tensor) -> Tensor:
    """Slip carries the error along x, and blurs it. All else blurs it a little."""
    grid = weight.view(-1, HYPOTHESES, HYPOTHESES)
    cells = (SLIP_SHARE * slip / (STRIDE * CELL)).clamp(-0.6, 0.6).unsqueeze(2)
    blur = (DIFFUSION + SLIP_DIFFUSION * is_loose).unsqueeze(2)
    down = blur + cells.clamp(min=0)
    up = blur - cells.clamp(max=0)
    arriving = down * _from_neighbour(grid, 1, dim=1) + up * _from_neighbour(grid, -1, dim=1)
    return (((1 - down - up) * grid + arriving) @ _blur(weight.device)).flatten(1)


def _blur(device: torch.device) -> Tensor:
    """A step's diffusion along one axis, as a matrix."""
    identity = torch.eye(HYPOTHESES, device=device)
    neighbours = _from_neighbour(identity, 1, dim=0) + _from_neighbour(identity, -1, dim=0)
    return identity.lerp(neighbours / 2, 2 * DIFFUSION)


def _downhill(heights: Heights) -> Tensor:
    """(N, 2, P): the way that the map falls, of length 1 at a wall and 0 on a floor."""
    twice = (heights.lowest + heights.highest).view(-1, HYPOTHESES, HYPOTHESES)
    identity = torch.eye(HYPOTHESES, device=twice.device)
    difference = (_from_neighbour(identity, -1, dim=0) - _from_neighbour(identity, 1, dim=0)) / 2
    fall = torch.stack([difference @ twice, twice @ difference.T], dim=1).flatten(2)
    return fall / ((fall * fall).sum(1, keepdim=True) + SLOPE**2).sqrt()


def _from_neighbour(values: Tensor, side: int, dim: int) -> Tensor:
    """At each index, the value at that index plus `side`. The edge repeats."""
    indices = (torch.arange(HYPOTHESES, device=values.device) + side).clamp(0, HYPOTHESES - 1)
    return values.index_select(dim, indices)


def _shifts(device: torch.device) -> Tensor:
    return (torch.arange(HYPOTHESES, device=device) - HYPOTHESES // 2) * STRIDE


def _prior(device: torch.device, model: Model) -> Tensor:
    """(1, P)."""
    along = (-0.5 * (_shifts(device) * CELL / model.spread) ** 2).softmax(dim=0)
    return torch.outer(along, along).view(1, -1)
