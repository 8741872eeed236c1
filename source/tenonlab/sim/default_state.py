"""The state that a reset gives: the files' own, then their keyframes, then the robots' keys.

The compiled scene holds it as one keyframe, from which each entity reads its part.
"""

import mujoco
import numpy as np

from tenonlab.base.errors import BadKeyError, ConfigError
from tenonlab.base.names import spread, suggest
from tenonlab.sim.model_file import ModelFile, listed

DEFAULT_STATE = "default_state"
"""The name of that keyframe."""
STATE_IN_KEYFRAME = {
    "qpos": "key_qpos",
    "qvel": "key_qvel",
    "act": "key_act",
    "ctrl": "key_ctrl",
    "mocap_pos": "key_mpos",
    "mocap_quat": "key_mquat",
}
"""The fields of `MjData`, and those of `MjModel` that hold them for keyframes."""

_FREE = mujoco.mjtJoint.mjJNT_FREE


def place_root(file: ModelFile) -> None:
    """Apply `floating`, `pos` and `quat`.

    The root is the first top-level body that has a joint in it or below it, or else the first.
    """
    cfg = file.cfg
    tops = [body for body in file.spec.worldbody.bodies if not body.mocap]
    if not tops:
        raise ConfigError(f"{cfg.model} holds no body. Name a model of a robot or an object.")
    root = next((body for body in tops if body.find_all("joint")), tops[0])
    if cfg.floating and not any(joint.type == _FREE for joint in root.joints):
        taken = {joint.name for joint in file.spec.joints}
        root.add_freejoint(name="root:free" if "root" in taken else "root")
    if cfg.pos is None and cfg.quat is None:
        return

    others = [body.name for body in tops if body.name != root.name]
    if others:
        file.warn(
            f"`pos` and `quat` place only the root, {root.name}, and leave {listed(others)} as in "
            "the file. Give each body that has to move a file and an entity of its own."
        )
    placed = root if root.frame is None else _leave_frame(root, file)
    if cfg.pos is not None:
        placed.pos = cfg.pos
    if cfg.quat is not None:
        placed.quat = cfg.quat
        placed.alt.type = mujoco.mjtOrientation.mjORIENTATION_QUAT  # Not the file's `euler`.


def root_body(model: mujoco.MjModel, bodies: list[int]) -> int:
    """Of the model's ids of an entity's bodies, that of the root that `place_root` chose."""
    tops = [body for body in bodies if model.body_parentid[body] == 0]
    tops = [body for body in tops if model.body_mocapid[body] < 0]
    jointed = model.body_rootid[model.jnt_bodyid]
    return next((body for body in tops if body in jointed), tops[0])


def is_planar_base(model: mujoco.MjModel, x: int, y: int, yaw: int) -> bool:
    """Whether these joints slide along the world's x and y, and then turn about its z."""
    data = mujoco.MjData(model)
    data.qpos = model.key(DEFAULT_STATE).qpos
    mujoco.mj_kinematics(model, data)
    slide = int(mujoco.mjtJoint.mjJNT_SLIDE)
    hinge = int(mujoco.mjtJoint.mjJNT_HINGE)
    has_types = model.jnt_type[[x, y, yaw]].tolist() == [slide, slide, hinge]
    has_axes = np.allclose(data.xaxis[[x, y, yaw]], np.eye(3), atol=1e-3)
    return has_types and has_axes and yaw > max(x, y)


def take_out_keyframes(file: ModelFile) -> None:
    """Check the key `keyframe`. A keyframe describes a whole model, so none can be attached."""
    names = [key.name for key in file.spec.keys]
    chosen = file.cfg.keyframe
    if chosen is None and names:
        file.warn(
            f"its keyframes ({listed(names)}) are not used. Give the robot `keyframe: {names[0]}` "
            "to start from that one, or `keyframe: false` to do without."
        )
    if isinstance(chosen, str) and chosen not in names:
        raise BadKeyError(
            f"task.scene.entities.{file.name}.keyframe",
            f"{file.cfg.model} has no keyframe '{chosen}'. {suggest(chosen, names)}",
        )
    for key in list(file.spec.keys):
        file.spec.delete(key)


def write_default_pose(model: mujoco.MjModel, data: mujoco.MjData, file: ModelFile) -> None:
    """Give one entity its default state in `data`, which belongs to the compiled scene."""
    cfg = file.cfg
    if isinstance(cfg.keyframe, str):
        _copy_keyframe(model, data, file, cfg.keyframe)

    joints = [model.joint(index) for index in range(model.njnt)]
    joints = [joint for joint in joints if joint.name.startswith(file.prefix)]
    scalar = [joint for joint in joints if joint.qpos0.size == 1]
    names = [joint.name.removeprefix(file.prefix) for joint in scalar]
    given: list[float | None] = spread(cfg.joint_pos, names, "joint", None)
    for joint, position in zip(scalar, given, strict=True):
        if position is not None:
            data.qpos[joint.qposadr] = position

    bodies = [body for body in range(model.nbody) if model.body(body).name.startswith(file.prefix)]
    root = root_body(model, bodies)
    for joint in joints:
        if joint.type[0] == int(_FREE) and joint.bodyid[0] == root:
            pose = data.joint(joint.id).qpos
            if cfg.pos is not None:
                pose[:3] = joint.qpos0[:3]
            if cfg.quat is not None:
                pose[3:] = joint.qpos0[3:]


def store_default_state(model: mujoco.MjModel, data: mujoco.MjData) -> None:
    key = model.key(DEFAULT_STATE).id
    for field, key_field in STATE_IN_KEYFRAME.items():
        getattr(model, key_field)[key] = getattr(data, field).ravel()


def control_ids(model: mujoco.MjModel, actuator: int) -> range:
    """An actuator's columns of `ctrl`. Most have one, and some several or none."""
    start = model.actuator_ctrladr[actuator]
    return range(start, start + model.actuator_ctrlnum[actuator])


def activation_ids(model: mujoco.MjModel, actuator: int) -> range:
    """An actuator's columns of `act`."""
    start = model.actuator_actadr[actuator]
    return range(start, start + model.actuator_actnum[actuator])


def _leave_frame(root: mujoco.MjsBody, file: ModelFile) -> mujoco.MjsFrame:
    """Put the root at the origin of a frame of its own, whose pose is one in the world."""
    in_file = file.alone.body(root.name)
    frame = file.spec.worldbody.add_frame(pos=in_file.pos, quat=in_file.quat)
    frame.scale = root.frame.scale
    frame.scaling = root.frame.scaling
    frame.massscale = root.frame.massscale
    root.set_frame(frame)
    root.pos = [0, 0, 0]
    root.quat = [1, 0, 0, 0]
    root.alt.type = mujoco.mjtOrientation.mjORIENTATION_QUAT
    return frame


def _copy_keyframe(model: mujoco.MjModel, data: mujoco.MjData, file: ModelFile, name: str) -> None:
    """By name, since the scene has other elements than the file."""
    alone = file.alone
    key = mujoco.MjData(alone)
    mujoco.mj_resetDataKeyframe(alone, key, alone.key(name).id)
    mujoco.mj_normalizeQuat(alone, key.qpos)
    for index in range(alone.njnt):
        full_name = file.prefix + alone.joint(index).name
        joint = mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_JOINT, full_name)
        if joint >= 0:  # A `tool` removes the joints of the file's own fingers.
            data.joint(joint).qpos = key.joint(index).qpos
            data.joint(joint).qvel = key.joint(index).qvel
    for body in np.flatnonzero(alone.body_mocapid >= 0):
        mocap = model.body(file.prefix + alone.body(body).name).mocapid
        data.mocap_pos[mocap] = key.mocap_pos[alone.body_mocapid[body]]
        data.mocap_quat[mocap] = key.mocap_quat[alone.body_mocapid[body]]
    for index in range(alone.nactuator):
        full_name = file.prefix + alone.actuator(index).name
        actuator = mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_ACTUATOR, full_name)
        if actuator >= 0:  # A servo may have replaced it.
            data.ctrl[control_ids(model, actuator)] = key.ctrl[control_ids(alone, index)]
            data.act[activation_ids(model, actuator)] = key.act[activation_ids(alone, index)]
