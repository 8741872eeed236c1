"""Warnings about an entity that compiles, and that cannot stand as its default pose has it."""

import mujoco
import numpy as np

from tenonlab.sim.ground import FLAT, GROUND, Floor
from tenonlab.sim.model_file import ModelFile, listed
from tenonlab.sim.touching import is_solid

_DEEP = 0.005  # m. A robot at rest sinks in by less.
_PAST_LIMIT = 1e-3  # rad or m, which allows for a rounded pose
_TORN = 0.01  # rad or m of an equality's error
_UPWARDS = 0.1  # The least z of the normal of a plane that is a slope, and no wall.

_Row = mujoco.mjtConstraint
_PLANE = int(mujoco.mjtGeom.mjGEOM_PLANE)
_HEIGHT_FIELD = int(mujoco.mjtGeom.mjGEOM_HFIELD)


def check_pose(model: mujoco.MjModel, data: mujoco.MjData, file: ModelFile, floor: Floor) -> None:
    """Check one entity. `data` holds the scene's default state, with its contacts."""
    geoms = [geom for geom in range(model.ngeom) if model.geom(geom).name.startswith(file.prefix)]
    moving = [geom for geom in geoms if _moves(model, geom)]
    _check_constraints(model, data, file)
    _check_depth(model, data, file, moving)
    has_contacts = not model.opt.disableflags & int(mujoco.mjtDisableBit.mjDSBL_CONTACT)
    if floor.geom is None or not has_contacts:
        return
    plane = model.geom(floor.geom.name).id
    _check_support(model, file, moving, plane)
    if floor.geom.name == GROUND:
        _check_terrain(model, data, file, [geom for geom in geoms if geom not in moving])
    if floor.friction is not None:
        _check_friction(model, file, moving, plane)


def _check_constraints(model: mujoco.MjModel, data: mujoco.MjData, file: ModelFile) -> None:
    past_limit = {}
    torn = {}
    for kind, index, error in zip(data.efc_type, data.efc_id, data.efc_pos, strict=True):
        if kind == int(_Row.mjCNSTR_LIMIT_JOINT) and error < -_PAST_LIMIT:
            joint = model.joint(index)
            low, high = joint.range
            position = data.qpos[joint.qposadr[0]] if joint.qpos0.size == 1 else high - error
            past_limit[joint.name] = f"at {position:g}, outside [{low:g}, {high:g}]"
        elif kind == int(_Row.mjCNSTR_LIMIT_TENDON) and error < -_PAST_LIMIT:
            low, high = model.tendon_range[index]
            where = f"at {data.ten_length[index]:g}, outside [{low:g}, {high:g}]"
            past_limit[model.tendon(index).name] = where
        elif kind == int(_Row.mjCNSTR_EQUALITY) and abs(error) > _TORN:
            torn[model.equality(index).name] = f"by {abs(error):.3g}"

    if _own(past_limit, file):
        file.warn(
            f"its default pose puts {_own(past_limit, file)}, so every episode begins with a jolt. "
            "Give the robot a `joint_pos` within the limits."
        )
    if _own(torn, file):
        file.warn(
            f"its default pose breaks the equality {_own(torn, file)}, so every episode begins "
            "with a jolt. Give the robot a `joint_pos` and a `pos` that satisfy it."
        )


def _own(findings: dict[str, str], file: ModelFile) -> str:
    return listed(
        f"{name.removeprefix(file.prefix)} {finding}"
        for name, finding in findings.items()
        if name.startswith(file.prefix)
    )


def _check_depth(
    model: mujoco.MjModel, data: mujoco.MjData, file: ModelFile, moving: list[int]
) -> None:
    sunk = [
        (-distance, geom)
        for (terrain, geom), distance in zip(data.contact.geom, data.contact.dist, strict=True)
        if geom in moving and model.geom_type[terrain] in (_PLANE, _HEIGHT_FIELD)
    ]
    depth, geom = max(sunk, default=(0.0, 0))
    if depth > _DEEP:
        body = model.body(model.geom_bodyid[geom]).name.removeprefix(file.prefix)
        file.warn(
            f"its default pose is {depth:.3g} m deep in the ground, with {body}. "
            "Raise the robot's `pos` by that much, or change its `joint_pos`."
        )


def _check_support(model: mujoco.MjModel, file: ModelFile, moving: list[int], plane: int) -> None:
    """A floating entity that nothing holds or stops falls for ever."""
    free_bodies = model.jnt_bodyid[model.jnt_type == int(mujoco.mjtJoint.mjJNT_FREE)]
    if not any(model.body(body).name.startswith(file.prefix) for body in free_bodies):
        return
    still = [geom for geom in range(model.ngeom) if not _moves(model, geom)]
    planes = [geom for geom in still if model.geom_type[geom] in (_PLANE, _HEIGHT_FIELD)]
    if any(_bits_match(model, geom, other) for geom in moving for other in planes):
        return
    if any(_are_paired(model, geom, other) for geom in moving for other in planes):
        return
    file.warn(
        "nothing on it can touch the ground, so it falls through. Give a geom a contype or a "
        f"conaffinity that matches the ground's ({model.geom_contype[plane]} and "
        f"{model.geom_conaffinity[plane]}). If a scene file holds the floor and the <pair>s with "
        "it, name that file as the robot's `model`."
    )


def _check_terrain(
    model: mujoco.MjModel, data: mujoco.MjData, file: ModelFile, still: list[int]
) -> None:
    """The ground hides what lies under it, and doubles the contacts of what is flush with it."""
    solid = is_solid(model)
    hidden = []
    for geom in still:
        if not solid[geom]:
            continue
        height = data.geom_xpos[geom, 2]
        upwards = data.geom_xmat[geom, 6:]  # The world's z in the geom's frame.
        if model.geom_type[geom] == _PLANE:
            is_tilted = np.abs(upwards[:2]).max() > FLAT
            is_hidden = upwards[2] > _UPWARDS and (is_tilted or height < FLAT)
        elif model.geom_type[geom] == _HEIGHT_FIELD:
            is_hidden = height < -FLAT
        else:
            centre, half_size = model.geom_aabb[geom].reshape(2, 3)
            is_hidden = height + upwards @ centre + np.abs(upwards) @ half_size < FLAT
        if is_hidden:
            hidden.append(model.geom(geom).name.removeprefix(file.prefix))
    if hidden:
        file.warn(
            f"the task's ground, at height 0, covers some or all of {listed(hidden)}. "
            "To stand on the file's own terrain, set task.scene.ground=null."
        )


def _check_friction(model: mujoco.MjModel, file: ModelFile, moving: list[int], plane: int) -> None:
    friction = model.geom_friction[plane, 0]
    takes_larger = model.opt.fricmix == int(mujoco.mjtFricMix.mjFRICMIX_MAX)
    larger = []
    prior = []
    for geom in moving:
        if not _bits_match(model, geom, plane) or _are_paired(model, geom, plane):
            continue
        own = model.geom_friction[geom, 0]
        entry = f"{model.geom(geom).name.removeprefix(file.prefix)}: {own:g}"
        lead = model.geom_priority[geom] - model.geom_priority[plane]
        if lead > 0 and own != friction:
            prior.append(entry)
        elif lead == 0 and takes_larger and own > friction:
            larger.append(entry)
    if larger:
        file.warn(
            f"task.scene.ground.friction, {friction:g}, has no effect on geoms with more "
            f"({listed(larger)}), since MuJoCo takes the larger friction of two. "
            "To take the smaller, set task.physics.options.fricmix=min."
        )
    if prior:
        file.warn(
            f"task.scene.ground.friction, {friction:g}, has no effect on geoms whose `priority` "
            f"makes their own hold ({listed(prior)}). To change theirs, add the event "
            "tenonlab.mdp.randomize_rigid_body_material."
        )


def _moves(model: mujoco.MjModel, geom: int) -> bool:
    return bool(model.body_treeid[model.geom_bodyid[geom]] >= 0)


def _bits_match(model: mujoco.MjModel, first: int, second: int) -> bool:
    contype = model.geom_contype
    affinity = model.geom_conaffinity
    return bool(contype[first] & affinity[second] or contype[second] & affinity[first])


def _are_paired(model: mujoco.MjModel, first: int, second: int) -> bool:
    pairs = zip(model.pair_geom1, model.pair_geom2, strict=True)
    return any({*pair} == {first, second} for pair in pairs)
