"""The sizes of MuJoCo Warp's buffers, and what to tell a user when one was too small.

The engine drops what does not fit, and sets an overflow bit.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import mujoco
import numpy as np
from mujoco_warp import OverflowType

from tenonlab.sim.arena import ROWS_PER_EQUALITY, PairGroup, possible_pairs
from tenonlab.sim.cfg import SimCfg

# The columns of the backend's `demand`.
ROW_DEMAND = 0
CONTACT_DEMAND = 1

# The default buffers hold at most the larger of these.
_CONTACT_CAP_PER_ENV = 64
_CONTACT_CAP_PER_GEOM = 4

_TILE = 16  # The engine works in tiles of this size, and compiles its solver anew for any smaller.
_BOX_CORNERS = 8


class _Buffer(NamedTuple):
    key: str
    overflow_bits: int
    contents: str


_BUFFERS = (
    _Buffer("naconmax", int(OverflowType.BROADPHASE | OverflowType.NARROWPHASE), "contacts"),
    _Buffer("njmax", int(OverflowType.NEFC), "constraints"),
    _Buffer("njmax_nnz", int(OverflowType.NJMAX_NNZ), "constraints"),
    _Buffer("naccdmax", int(OverflowType.CCD), "contacts between convex shapes"),
    _Buffer("contact_sensor_maxmatch", int(OverflowType.CONTACT_MATCH), "a sensor's contacts"),
)
_FIXED_LIMITS = {  # No key enlarges these.
    int(OverflowType.HFIELD): (
        "A geom touched more cells of a height field than MuJoCo Warp can hold. Use larger cells."
    ),
    int(OverflowType.TACTILE): (
        "More geoms touched a tactile sensor than MuJoCo Warp can hold. Use fewer, or sim=cpu."
    ),
}
WATCHED_BITS = sum(buffer.overflow_bits for buffer in _BUFFERS) | sum(_FIXED_LIMITS)
"""The bits that mean a loss. The others only say that an iterative method stopped at its limit."""


@dataclass(frozen=True)
class Capacity:
    """The sizes of the buffers, under the names of their `sim.*` keys."""

    naconmax: int
    """Contacts, and pairs that may touch, of all envs together."""
    njmax: int
    """Constraint rows of one env."""
    njmax_nnz: int
    """Entries of those rows, where the Jacobian is sparse."""
    naccdmax: int
    """Pairs of convex shapes that may touch, of all envs together."""
    contact_sensor_maxmatch: int
    """Contacts of one sensor."""


def worst_case(model: mujoco.MjModel, num_envs: int, contact_cap: float = math.inf) -> Capacity:
    """What suffices if every pair touches at once and every limit is reached.

    Args:
        model: The compiled model of one env.
        num_envs: The number of envs.
        contact_cap: Count at most this many contacts in an env, taking those with the most rows.
    """
    groups = possible_pairs(model)
    groups.sort(key=lambda group: _rows_per_contact(model, group), reverse=True)
    contacts = 0
    rows = 0
    for group in groups:
        group_contacts = group.size * _contacts_per_pair(model, group)
        counted = int(min(group_contacts, contact_cap - contacts))
        contacts += counted
        rows += counted * _rows_per_contact(model, group)

    limit_rows = int(model.jnt_limited.sum() + model.tendon_limited.sum())
    friction_rows = model.nv + model.ntendon  # Even where it is zero, since a term may raise it.
    rows += ROWS_PER_EQUALITY * model.neq + limit_rows + friction_rows

    contacts = _in_whole_tiles(contacts)
    rows = _in_whole_tiles(rows)
    pairs = sum(group.size for group in groups)
    return Capacity(
        naconmax=num_envs * contacts,
        njmax=rows,
        njmax_nnz=rows * model.nv,
        naccdmax=num_envs * max(1, min(pairs, contacts)),
        contact_sensor_maxmatch=contacts,
    )


def choose_capacity(model: mujoco.MjModel, num_envs: int, cfg: SimCfg) -> Capacity:
    """The sizes that `cfg` gives, and for the others the worst case under a cap.

    The cap is for scenes in which all geoms may meet each other: few of those pairs can touch at
    once, and the true worst case would be absurd.
    """
    colliding_geoms = int(np.count_nonzero(model.geom_contype | model.geom_conaffinity))
    cap = max(_CONTACT_CAP_PER_ENV, _CONTACT_CAP_PER_GEOM * (colliding_geoms + model.npair))
    default = worst_case(model, num_envs, cap)

    naconmax = cfg.naconmax or default.naconmax
    njmax = cfg.njmax or default.njmax
    return Capacity(
        naconmax=naconmax,
        njmax=njmax,
        njmax_nnz=cfg.njmax_nnz or njmax * model.nv,
        naccdmax=min(cfg.naccdmax or default.naccdmax, naconmax),
        contact_sensor_maxmatch=cfg.contact_sensor_maxmatch or default.contact_sensor_maxmatch,
    )


def explain(
    model: mujoco.MjModel, capacity: Capacity, overflow: np.ndarray, demand: np.ndarray
) -> str:
    """For each buffer that overflowed, say what was lost and which size to set.

    Args:
        model: The compiled model of one env.
        capacity: The sizes that were used.
        overflow: (N,) the backend's overflow bits.
        demand: (N, 2) the backend's peak demand.
    """
    num_envs = len(overflow)
    default = choose_capacity(model, num_envs, SimCfg())
    worst = worst_case(model, num_envs)
    demanded = {
        "njmax": int(demand[:, ROW_DEMAND].max()),
        "naconmax": int(demand[:, CONTACT_DEMAND].max()),
    }

    sentences = []
    for key, bits, contents in _BUFFERS:
        overflowed = np.count_nonzero(overflow & bits)
        if not overflowed:
            continue
        size = getattr(capacity, key)
        # The demand is a lower bound: what was dropped would have asked for more.
        least = max(size + 1, demanded.get(key, 0))
        with_margin = min(2 * least, getattr(worst, key))
        enough = max(least, with_margin, getattr(default, key))
        sentences.append(
            f"sim.{key}: {size} was too small, and {contents} were dropped "
            f"in up to {overflowed} of {num_envs} envs. Set sim.{key}={enough}."
        )
    for bit, advice in _FIXED_LIMITS.items():
        if (overflow & bit).any():
            sentences.append(advice)
    return " ".join(sentences)


def _rows_per_contact(model: mujoco.MjModel, group: PairGroup) -> int:
    if model.opt.cone == mujoco.mjtCone.mjCONE_ELLIPTIC:
        return group.dimension
    return group.pyramidal_rows


def _contacts_per_pair(model: mujoco.MjModel, group: PairGroup) -> int:
    shapes = {int(model.geom_type[group.first]), int(model.geom_type[group.second])}
    if shapes == {int(mujoco.mjtGeom.mjGEOM_PLANE), int(mujoco.mjtGeom.mjGEOM_BOX)}:
        # The C engine stops at four corners of a sunken box, and MuJoCo Warp does not.
        return _BOX_CORNERS
    return mujoco.mj_maxContact(model, group.first, group.second, 0)


def _in_whole_tiles(size: int) -> int:
    return _TILE * max(1, math.ceil(size / _TILE))
