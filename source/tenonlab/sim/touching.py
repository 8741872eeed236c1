"""Which geoms of a compiled model can touch which, and the geoms that a site stands for."""

from collections.abc import Collection, Sequence

import mujoco
import numpy as np

from tenonlab.base.errors import ConfigError

WITH_FRICTION = 3  # The least `condim` of a contact that has friction.
_POINT_FOOT_REACH = 1.5  # radii from a sphere's centre, within which a site marks that sphere


def can_move(model: mujoco.MjModel) -> np.ndarray:
    """(nbody,) whether any joint lies between a body and the world."""
    return model.body_dofnum[model.body_weldid] > 0


def is_solid(model: mujoco.MjModel) -> np.ndarray:
    """(ngeom,) whether a geom has collision bits or is in a `<pair>`, rather than being a look."""
    solid = (model.geom_contype | model.geom_conaffinity) != 0
    solid[model.pair_geom1] = True
    solid[model.pair_geom2] = True
    return solid


def partners(model: mujoco.MjModel, geom: int) -> set[int]:
    """The geoms that `geom` can have a contact with, by MuJoCo's filters or by a `<pair>`."""
    flags = model.opt.disableflags
    if flags & (mujoco.mjtDisableBit.mjDSBL_CONTACT | mujoco.mjtDisableBit.mjDSBL_CONSTRAINT):
        return set()
    contype = model.geom_contype
    affinity = model.geom_conaffinity
    touches = ((contype[geom] & affinity) | (contype & affinity[geom])) != 0

    bodies = model.geom_bodyid
    moves = can_move(model)[bodies]
    rigid = model.body_weldid[bodies]
    touches &= (rigid != rigid[geom]) & (moves | moves[geom])
    if not flags & mujoco.mjtDisableBit.mjDSBL_FILTERPARENT:
        parent = model.body_weldid[model.body_parentid[rigid]]
        adjacent = (parent == rigid[geom]) | (rigid == parent[geom])
        touches &= ~(adjacent & (rigid != 0) & (rigid[geom] != 0))
    signatures = (np.minimum(bodies, bodies[geom]) << 16) + np.maximum(bodies, bodies[geom])
    touches &= ~np.isin(signatures, model.exclude_signature)

    touches[model.pair_geom2[model.pair_geom1 == geom]] = True
    touches[model.pair_geom1[model.pair_geom2 == geom]] = True
    return set(np.flatnonzero(touches).tolist())


def add_friction(model: mujoco.MjModel, geoms: Sequence[int]) -> None:
    """Raise the `condim` of these geoms, and of their pairs, to one that has friction."""
    pairs = np.isin(model.pair_geom1, geoms) | np.isin(model.pair_geom2, geoms)
    model.geom_condim[geoms] = np.maximum(model.geom_condim[geoms], WITH_FRICTION)
    model.pair_dim[pairs] = np.maximum(model.pair_dim[pairs], WITH_FRICTION)


def geoms_at_sites(
    model: mujoco.MjModel, sites: Sequence[int], taken_bodies: Collection[int] = ()
) -> list[list[int]]:
    """The geoms whose contacts count as each site's, since a site itself touches nothing.

    A site in or on a sphere marks a point foot, and stands for that sphere. Any other stands for
    its body, whose geoms go each to the nearest of the sites on it.

    Args:
        model: The compiled model.
        sites: The model's ids of the sites.
        taken_bodies: Bodies that are selected too. A site takes only the nearest geom of those.
    """
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    distances = np.linalg.norm(data.site_xpos[:, None] - data.geom_xpos, axis=-1)
    is_sphere = model.geom_type == int(mujoco.mjtGeom.mjGEOM_SPHERE)
    bodies = {site: _solid_body_of(model, site) for site in sites}

    result = []
    for site in sites:
        geoms = np.flatnonzero(is_solid(model) & (model.geom_bodyid == bodies[site]))
        holds_site = distances[site, geoms] <= _POINT_FOOT_REACH * model.geom_size[geoms, 0]
        spheres = geoms[is_sphere[geoms] & holds_site]
        rivals = [other for other in sites if bodies[other] == bodies[site]]
        nearest_to_it = geoms[distances[site, geoms] <= distances[rivals][:, geoms].min(0)]
        if spheres.size:
            result.append([int(spheres[distances[site, spheres].argmin()])])
        elif nearest_to_it.size and bodies[site] not in taken_bodies:
            result.append(nearest_to_it.tolist())
        else:
            result.append([int(geoms[distances[site, geoms].argmin()])])
    return result


def _solid_body_of(model: mujoco.MjModel, site: int) -> int:
    """The site's body, or for a bare frame the nearest solid body that it is welded to."""
    solid_bodies = model.geom_bodyid[is_solid(model)]
    own = int(model.site_bodyid[site])
    body = own
    while body not in solid_bodies and body != model.body_weldid[own]:
        body = int(model.body_parentid[body])
    if body == 0 or body not in solid_bodies:
        name = model.site(site).name.partition("/")[2]
        raise ConfigError(
            f"the site '{name}' is on a body that has no colliding geom. Name the geom instead."
        )
    return body
