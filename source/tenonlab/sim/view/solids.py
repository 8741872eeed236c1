"""A model's shapes as triangles, for a drawing that needs no OpenGL."""

import mujoco
import numpy as np
import trimesh

_Geom = mujoco.mjtGeom
_HIDDEN_GROUPS = 3  # and above, as in MuJoCo's viewer
_SECTIONS = 20
_LINK_RADIUS = 0.012  # m
_LINK_COLOUR = (0.45, 0.45, 0.48)

Solid = tuple[np.ndarray, np.ndarray]
"""Triangles (F, 3, 3) in the world frame, in m, and their colour (3,)."""


def solids_of(model: mujoco.MjModel, qpos: np.ndarray, tool: str) -> list[Solid]:
    """All that is visible at these joint positions.

    A link that has no shape is drawn as a rod, unless that would end at the site `tool` and hide
    the grasp.
    """
    data = mujoco.MjData(model)
    data.qpos = qpos
    mujoco.mj_kinematics(model, data)
    solids = []
    drawn = set()
    for geom in np.flatnonzero(model.geom_group < _HIDDEN_GROUPS).tolist():
        triangles = _triangles(model, geom)
        if len(triangles):
            material = model.geom_matid[geom]
            rgba = model.geom_rgba[geom] if material < 0 else model.mat_rgba[material]
            placed = triangles @ data.geom_xmat[geom].reshape(3, 3).T + data.geom_xpos[geom]
            solids.append((placed, rgba[:3]))
            drawn.add(model.geom_bodyid[geom])
    for body, parent in enumerate(model.body_parentid):
        ends = data.xpos[[parent, body]]
        is_long = np.ptp(ends, axis=0).max() > 2 * _LINK_RADIUS
        ends_at_tool = np.linalg.norm(ends - data.site(tool).xpos, axis=1).min() < _LINK_RADIUS
        if parent and parent not in drawn and is_long and not ends_at_tool:
            rod = trimesh.creation.cylinder(_LINK_RADIUS, segment=ends, sections=_SECTIONS)
            solids.append((rod.triangles, np.array(_LINK_COLOUR)))
    return solids


def _triangles(model: mujoco.MjModel, geom: int) -> np.ndarray:
    size = model.geom_size[geom]
    kind = _Geom(model.geom_type[geom])
    if kind == _Geom.mjGEOM_MESH:
        mesh = model.mesh(model.geom_dataid[geom])
        faces = model.mesh_face[mesh.faceadr[0] :][: mesh.facenum[0]]
        return np.array(model.mesh_vert[mesh.vertadr[0] + faces])
    if kind == _Geom.mjGEOM_BOX:
        return np.array(trimesh.creation.box(2 * size).triangles)
    if kind == _Geom.mjGEOM_CYLINDER:
        return np.array(trimesh.creation.cylinder(size[0], 2 * size[1], _SECTIONS).triangles)
    if kind == _Geom.mjGEOM_CAPSULE:
        return np.array(trimesh.creation.capsule(2 * size[1], size[0], [8, _SECTIONS]).triangles)
    if kind in (_Geom.mjGEOM_SPHERE, _Geom.mjGEOM_ELLIPSOID):
        radii = size[0] if kind == _Geom.mjGEOM_SPHERE else size
        return np.array(trimesh.creation.icosphere(2).triangles * radii)
    return np.empty((0, 3, 3))
