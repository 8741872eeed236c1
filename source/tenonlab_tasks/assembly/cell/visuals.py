"""How one env's parts look in a video or the viewer. These edit a copy of the scene's spec."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import torch

from tenonlab.math.rotation import quat_from_yaw
from tenonlab.sim.view.scenery import add_stand
from tenonlab_tasks.assembly.cell.assembly import Assembly

if TYPE_CHECKING:
    from mujoco import MjSpec

PLUG_IN_VIEW = 0.025  # m of the plug's length, at most
HEADROOM = 0.012  # m in view above that
RADIUS_PER_SPAN = 0.62  # a little more than a half, which leaves a margin


def show_assembly(
    spec: MjSpec, assembly: Assembly, built: Assembly, fingers: Sequence[str]
) -> None:
    """Show `assembly` on a stand, in a model that was `built` with another's meshes and grasp."""
    for name, mesh in (("plug", assembly.plug), ("socket", assembly.socket)):
        split = mesh.smooth_shaded  # Split at its sharp edges, or they would be shaded as if round.
        spec.mesh(name).uservert = split.vertices.ravel()
        spec.mesh(name).userface = split.faces.ravel()
    for finger in fingers:
        for geom in spec.body(finger).geoms:
            geom.pos[1] += (assembly.grasp.width - built.grasp.width) / 2

    low, high = assembly.socket.bounds
    stand_top = np.append((low + high)[:2] / 2, min(low[2], 0.0))
    add_stand(spec, spec.body("socket"), stand_top, _width(assembly.socket.extents))
    _add_camera_target(spec, assembly)


def _add_camera_target(spec: MjSpec, assembly: Assembly) -> None:
    """The site `insertion`, which spans the plug's way and faces the gap between the fingers."""
    plug_length = assembly.plug.extents[2]
    bottom = max(assembly.socket.bounds[0, 2], -0.5 * plug_length)
    top = assembly.disassembly_distance + min(plug_length, PLUG_IN_VIEW) + HEADROOM
    socket_in_view = 0.8 * min(_width(assembly.socket.extents), 2 * top)
    radius = RADIUS_PER_SPAN * max(top - bottom, _width(assembly.plug.extents), socket_in_view)
    spec.body("socket").add_site(
        name="insertion",
        pos=[0, 0, (bottom + top) / 2],
        quat=quat_from_yaw(torch.tensor(assembly.grasp.yaw)).tolist(),
        size=[radius] * 3,
        group=5,
    )


def _width(extents: np.ndarray) -> float:
    return float(np.hypot(extents[0], extents[1]))
