"""The contacts and constraints that a scene could have at once, and the memory that they take.

MuJoCo's C engine keeps them in one block of memory, which it calls the arena.
"""

import math
from typing import NamedTuple

import mujoco
import numpy as np

_MEBIBYTE = 2**20  # bytes
_MAX_MEMORY = 1024 * _MEBIBYTE  # Untouched pages cost nothing, and any system grants this much.
_BYTES_PER_CANDIDATE_PAIR = 256
_BYTES_PER_CONTACT = 1024
_BYTES_PER_ROW = 512
_BYTES_PER_JACOBIAN_ENTRY = 12
_JACOBIAN_COPIES = 8  # By island, transposed, and the solver's own.
_BYTES_PER_DUAL_ENTRY = 24
ROWS_PER_EQUALITY = 6  # A weld has the most.


class PairGroup(NamedTuple):
    """The pairs of geoms that can collide and have the same shapes and contact dimension."""

    first: int
    """The id of one geom of one such pair."""
    second: int
    """The id of its other geom."""
    dimension: int
    """MuJoCo's `condim`."""
    size: int
    """The number of pairs in the group."""

    @property
    def pyramidal_rows(self) -> int:
        """The constraint rows of one contact in a pyramidal cone. An elliptic one has no more."""
        return max(1, 2 * (self.dimension - 1))


def worst_case_memory(model: mujoco.MjModel) -> int:
    """The bytes that one thread needs if everything touches at once: an upper bound, to 1 GiB."""
    contacts = 0
    rows = 0
    for group in possible_pairs(model):
        group_contacts = group.size * mujoco.mj_maxContact(model, group.first, group.second, 0)
        contacts += group_contacts
        rows += group_contacts * group.pyramidal_rows
    limit_rows = 2 * (model.njnt + model.ntendon)
    friction_rows = model.nv + model.ntendon
    rows += ROWS_PER_EQUALITY * model.neq + limit_rows + friction_rows

    needed = (
        _MEBIBYTE
        + model.ngeom**2 * _BYTES_PER_CANDIDATE_PAIR
        + contacts * _BYTES_PER_CONTACT
        + rows * _BYTES_PER_ROW
        + (rows + model.nv) * model.nv * _BYTES_PER_JACOBIAN_ENTRY * _JACOBIAN_COPIES
    )
    if model.opt.solver == mujoco.mjtSolver.mjSOL_PGS or model.opt.noslip_iterations > 0:
        needed += rows**2 * _BYTES_PER_DUAL_ENTRY  # These solve the dual problem, rows by rows.
    return min(_MAX_MEMORY, math.ceil(needed / _MEBIBYTE) * _MEBIBYTE)


def possible_pairs(model: mujoco.MjModel) -> list[PairGroup]:
    """All pairs of geoms that can collide, by their collision bits or as an explicit `<pair>`."""
    first, second = _pairs_by_collision_bits(model)
    dimension = np.maximum(model.geom_condim[first], model.geom_condim[second])

    first = np.concatenate([first, model.pair_geom1])
    second = np.concatenate([second, model.pair_geom2])
    dimension = np.concatenate([dimension, model.pair_dim])

    kinds = np.stack([model.geom_type[first], model.geom_type[second], dimension])
    _, examples, sizes = np.unique(kinds, axis=1, return_index=True, return_counts=True)
    return [
        PairGroup(int(first[pair]), int(second[pair]), int(dimension[pair]), int(size))
        for pair, size in zip(examples, sizes, strict=True)
    ]


def _pairs_by_collision_bits(model: mujoco.MjModel) -> tuple[np.ndarray, np.ndarray]:
    first, second = np.triu_indices(model.ngeom, 1)
    contype = model.geom_contype
    affinity = model.geom_conaffinity
    shared_bits = (contype[first] & affinity[second]) | (contype[second] & affinity[first])
    rigid_body = model.body_weldid[model.geom_bodyid]
    collide = (shared_bits != 0) & (rigid_body[first] != rigid_body[second])
    return first[collide], second[collide]
