"""Elements that the simulation needs in a model, and that no picture is to show."""

import mujoco

HIDDEN_GROUP = 5
"""The last of MuJoCo's groups of geoms and sites. Its viewer shows only the first three."""


def add_proxy_sphere(body: mujoco.MjsBody, name: str, radius: float, height: float) -> None:
    """Add a massless sphere at `height` m along the body's z. It collides only in a `<pair>`."""
    body.add_geom(
        name=name,
        type=mujoco.mjtGeom.mjGEOM_SPHERE,
        size=[radius, 0, 0],
        pos=[0, 0, height],
        contype=0,
        conaffinity=0,
        mass=0,
        group=HIDDEN_GROUP,
        rgba=[0, 0, 0, 0],
    )
