"""How much memory the C engine needs for a scene's contacts and constraints, were everything to touch at once."""

import mujoco
import numpy as np

_MEBIBYTE = 2**20
_MOST = (
    1024 * _MEBIBYTE
)  # Untouched pages cost nothing, and any system grants a range of this size.
_CONTACT_BYTES, _ROW_BYTES, _CANDIDATE_BYTES = 1024, 512, 256
_JACOBIAN_COPIES = 8  # Of 12 bytes an entry: by island, transposed, and the solver's own.


def worst_case_memory(model: mujoco.MjModel) -> int:
    """Bytes per thread. It is an upper bound, up to 1 GiB."""
    pairs = possible_pairs(model)
    contacts = rows = 0
    for first, second, dimension, count in pairs:
        most = count * mujoco.mj_maxContact(model, first, second, 0)
        contacts, rows = contacts + most, rows + most * max(dimension, 2 * (dimension - 1))
    rows += 6 * model.neq + 2 * (model.njnt + model.ntendon) + model.nv + model.ntendon
    dual = model.opt.solver == mujoco.mjtSolver.mjSOL_PGS or model.opt.noslip_iterations > 0
    needed = (
        _MEBIBYTE
        + model.ngeom**2 * _CANDIDATE_BYTES
        + contacts * _CONTACT_BYTES
        + rows * _ROW_BYTES
        + (rows + model.nv) * model.nv * 12 * _JACOBIAN_COPIES
        + (24 * rows**2 if dual else 0)
    )
    return min(_MOST, -(-needed // _MEBIBYTE) * _MEBIBYTE)


def possible_pairs(model: mujoco.MjModel) -> list[tuple[int, int, int, int]]:
    """Two geoms, their contact's dimension, and the number of pairs that are like them."""
    first, second = np.triu_indices(model.ngeom, 1)
    kind, affinity, body = (
        model.geom_contype,
        model.geom_conaffinity,
        model.body_weldid[model.geom_bodyid],
    )
    collide = ((kind[first] & affinity[second]) | (kind[second] & affinity[first])).astype(bool)
    collide &= body[first] != body[second]
    dimension = np.maximum(model.geom_condim[first], model.geom_condim[second])
    first, second, dimension = (
        np.concatenate([implicit[collide], explicit])
        for implicit, explicit in (
            (first, model.pair_geom1),
            (second, model.pair_geom2),
            (dimension, model.pair_dim),
        )
    )
    likeness = np.stack([model.geom_type[first], model.geom_type[second], dimension])
    _, examples, counts = np.unique(likeness, axis=1, return_index=True, return_counts=True)
    return [
        (int(first[i]), int(second[i]), int(dimension[i]), int(n))
        for i, n in zip(examples, counts, strict=True)
    ]
