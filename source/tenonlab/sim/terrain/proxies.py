"""The spheres that stand in for the ground, a few for each geom that could touch it.

Each is paired with its geom alone, under the friction and the softness that the geom would have had
on the flat ground. So contact sensors and friction randomisers work on a terrain as on a plane.
"""

import mujoco
import numpy as np

from tenonlab.base.notices import warn_once
from tenonlab.sim.blueprint import Blueprint
from tenonlab.sim.ground import GROUND
from tenonlab.sim.hidden import add_proxy_sphere
from tenonlab.sim.model_file import listed
from tenonlab.sim.terrain.skeleton import Skeleton, skeleton
from tenonlab.sim.touching import can_move

BODY = "terrain"
_RADIUS = 0.05  # m
# A hull's normals are less exact, so a wide sphere would jut past edges.
_HULL_RADIUS = 0.015  # m
PARKED = -1.0e4  # m: the height of a sphere that is not needed
_VECTORS = ("friction", "solref", "solreffriction", "solimp")


def proxy_name(geom: str, index: int) -> str:
    return f"{BODY}:{geom.replace('/', ':')}:{index}"  # With a slash, it would be an entity's.


def replace_ground(blueprint: Blueprint) -> dict[str, Skeleton]:
    """Put spheres in the place of the flat ground. Returns the geoms that touch them, by name."""
    model = blueprint.compile()
    spec = blueprint.spec
    # MuJoCo Warp places the geoms of a body that cannot move only once.
    body = spec.worldbody.add_body(name=BODY, mocap=True)
    skeletons = {}
    left_out = []
    for geom, attributes in sorted(_contacts_with(model, model.geom(GROUND).id).items()):
        if not can_move(model)[model.geom_bodyid[geom]]:
            continue
        name = model.geom(geom).name
        own = skeleton(model, geom)
        if own is None:
            left_out.append(name)
            continue
        skeletons[name] = own
        radius = _RADIUS if len(own.points) <= 2 else _HULL_RADIUS
        for index in range(own.contacts):
            add_proxy_sphere(body, proxy_name(name, index), radius, height=PARKED)
            spec.add_pair(geomname1=name, geomname2=proxy_name(name, index), **attributes)
    if model.nflex:
        left_out.append("a flex")
    if left_out:
        warn_once(f"The terrain touches convex geoms alone, and not {listed(left_out)}.")
    blueprint.hand_ground_to(BODY)
    return skeletons


def _contacts_with(model: mujoco.MjModel, ground: int) -> dict[int, dict[str, object]]:
    """The attributes that MuJoCo gives to each geom's contact with the ground, by the geom's id.

    The plane is raised above the whole scene, so that all that can touch it does.
    """
    model.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_MIDPHASE)
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    data.geom_xpos[ground, 2] = data.geom_xpos[:, 2].max() + model.geom_rbound.max()
    mujoco.mj_collision(model, data)
    return {
        contact.geom2: {name: np.array(getattr(contact, name)) for name in _VECTORS}
        | {"condim": contact.dim, "margin": contact.includemargin, "adhesion": contact.adhesion}
        for contact in data.contact
        if contact.geom1 == ground and contact.geom2 >= 0
    }
