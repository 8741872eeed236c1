"""How one env's parts look in a video or the viewer. These edit a copy of the scene's spec."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
import torch
import trimesh

from tenonlab.math.rotation import quat_from_yaw
from tenonlab.sim.blueprint import add_visual_mesh
from tenonlab.sim.view.scenery import add_stand
from tenonlab_tasks.assembly.cell.assembly import Assembly
from tenonlab_tasks.assembly.cell.fixture_contact import BODY as FIXTURES
from tenonlab_tasks.assembly.parts.polygons import Mesh

if TYPE_CHECKING:
    from mujoco import MjSpec

FIXTURE_COLOUR = (0.72, 0.7, 0.64, 1.0)
PLUG_IN_VIEW = 0.025  # m of the plug's length, at most
HEADROOM = 0.012  # m in view above that
RADIUS_PER_SPAN = 0.62  # a little more than a half, which leaves a margin


def show_assembly(
    spec: MjSpec,
    assembly: Assembly,
    built: Assembly,
    fingers: Sequence[str],
    fixtures: Mapping[str, Mesh],
) -> None:
    """Show `assembly` in a model that was `built` with another's meshes and grasp.

    It stands among its fixtures, or else on a stand.
    """
    for name, mesh in (("plug", assembly.plug), ("socket", assembly.socket)):
        split = mesh.smooth_shaded  # Split at its sharp edges, or they would be shaded as if round.
        spec.mesh(name).uservert = split.vertices.ravel()
        spec.mesh(name).userface = split.faces.ravel()
    for finger in fingers:
        for geom in spec.body(finger).geoms:
            geom.pos[1] += (assembly.grasp.width - built.grasp.width) / 2

    low, high = assembly.socket.bounds
    stand_top = np.append((low + high)[:2] / 2, min(low[2], 0.0))
    if not fixtures:
        add_stand(spec, spec.body("socket"), stand_top, _width(assembly.socket.extents))
    for index, fixture in enumerate(fixtures.values()):
        split = trimesh.Trimesh(*fixture).smooth_shaded
        name = f"fixture{index}"
        add_visual_mesh(spec, FIXTURES, name, split.vertices, split.faces, FIXTURE_COLOUR)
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
