"""The sizes of the engine's buffers, and what to tell a user when one was too small. What does not fit is dropped."""

from dataclasses import dataclass, fields, replace

import mujoco
import numpy as np
from mujoco_warp import OverflowType

from tenonlab.sim.arena import possible_pairs
from tenonlab.sim.cfg import SimCfg

_LEAST_CAP, _CAP_PER_GEOM = 64, 4  # contacts per env
_KEYS = {
    "naconmax": (OverflowType.BROADPHASE | OverflowType.NARROWPHASE, "contacts"),
    "njmax": (OverflowType.NEFC, "constraints"),
    "njmax_nnz": (OverflowType.NJMAX_NNZ, "constraints"),
    "naccdmax": (OverflowType.CCD, "contacts between convex shapes"),
    "contact_sensor_maxmatch": (OverflowType.CONTACT_MATCH, "a sensor's contacts"),
}
_FIXED_LIMITS = {
    OverflowType.HFIELD: "A geom touched more cells of a height field than MuJoCo Warp can hold. Use larger cells.",
    OverflowType.TACTILE: "More geoms touched a tactile sensor than MuJoCo Warp can hold. Use fewer, or sim=cpu.",
}
WATCHED = sum(int(bits) for bits, _ in _KEYS.values()) | sum(map(int, _FIXED_LIMITS))
"""The bits that mean a loss. The others only say that an iterative method stopped at its limit."""


@dataclass(frozen=True)
class Capacity:
    """The fields have the names of the `sim.*` keys."""

    naconmax: int
    njmax: int
    njmax_nnz: int
    naccdmax: int
    contact_sensor_maxmatch: int


def worst_case(model: mujoco.MjModel, num_envs: int, cap: float = np.inf) -> Capacity:
    """What suffices were every pair to touch at once, with every limit reached, or up to `cap` contacts an env."""
    pairs, rows_of_contacts = 0, []
    for first, second, dimension, count in possible_pairs(model):
        rows = (
            dimension
            if model.opt.cone == mujoco.mjtCone.mjCONE_ELLIPTIC
            else max(1, 2 * (dimension - 1))
        )
        pairs += count
        rows_of_contacts.append((rows, count * _most_contacts(model, first, second)))
    contacts = rows = 0
    for each, count in sorted(rows_of_contacts, reverse=True):
        count = int(min(count, cap - contacts))
        contacts, rows = contacts + count, rows + count * each
    # Friction counts whatever its value, which a term may raise from zero.
    rows += (
        6 * model.neq
        + int(model.jnt_limited.sum() + model.tendon_limited.sum())
        + model.nv
        + model.ntendon
    )
    contacts, rows = _rounded(contacts), _rounded(rows)
    return Capacity(
        num_envs * contacts,
        rows,
        rows * model.nv,
        num_envs * max(1, min(pairs, contacts)),
        contacts,
    )


def choose_capacity(model: mujoco.MjModel, num_envs: int, cfg: SimCfg) -> Capacity:
    """The worst case, unless that is absurd: where all geoms may meet each other, few pairs can touch at once."""
    geoms = int(np.count_nonzero(model.geom_contype | model.geom_conaffinity)) + model.npair
    default = worst_case(model, num_envs, max(_LEAST_CAP, _CAP_PER_GEOM * geoms))
    given = {
        field.name: size
        for field in fields(Capacity)
        if (size := getattr(cfg, field.name)) is not None
    }
    chosen = replace(
        default, **({"njmax_nnz": given.get("njmax", default.njmax) * model.nv} | given)
    )
    return replace(chosen, naccdmax=min(chosen.naccdmax, chosen.naconmax))


def explain(
    model: mujoco.MjModel, capacity: Capacity, overflow: np.ndarray, demand: np.ndarray
) -> str:
    """`overflow` and `demand` are the backend's."""
    num_envs = len(overflow)
    default, worst = choose_capacity(model, num_envs, SimCfg()), worst_case(model, num_envs)
    asked = dict(zip(("njmax", "naconmax"), demand.max(axis=0).tolist(), strict=True))
    sentences = []
    for key, (bits, lost) in _KEYS.items():
        if envs := np.count_nonzero(overflow & int(bits)):
            size = getattr(capacity, key)
            # The demand is a lower bound: what was dropped would have asked for more.
            least = max(size + 1, asked.get(key, 0))
            enough = max(least, getattr(default, key), min(2 * least, getattr(worst, key)))
            sentences.append(
                f"sim.{key}: {size} was too small, and {lost} were dropped in up to {envs} of {num_envs} envs. "
                f"Set sim.{key}={enough}."
            )
    return " ".join(
        sentences + [text for bit, text in _FIXED_LIMITS.items() if (overflow & int(bit)).any()]
    )


def _most_contacts(model: mujoco.MjModel, first: int, second: int) -> int:
    if sorted(model.geom_type[[first, second]]) == [
        int(mujoco.mjtGeom.mjGEOM_PLANE),
        int(mujoco.mjtGeom.mjGEOM_BOX),
    ]:
        return 8  # The C engine stops at four corners of a sunken box, and MuJoCo Warp does not.
    return mujoco.mj_maxContact(model, first, second, 0)


def _rounded(size: int) -> int:
    """The engine works in tiles of 16, and compiles its solver anew for each size below that."""
    return 16 * max(1, -(-size // 16))
