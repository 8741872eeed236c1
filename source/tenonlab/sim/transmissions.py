"""What moves the joints of a compiled model, other than servos."""

import mujoco

from tenonlab.sim.actuators import SERVO_SUFFIX

_ON_JOINTS = (int(mujoco.mjtTrn.mjTRN_JOINT), int(mujoco.mjtTrn.mjTRN_JOINTINPARENT))


def file_driven_joints(model: mujoco.MjModel) -> set[int]:
    """The joints that a model file's own actuators drive, directly or by a fixed tendon."""
    joints = set()
    for actuator in range(len(model.actuator_trntype)):
        if model.actuator(actuator).name.endswith(SERVO_SUFFIX):
            continue
        target = int(model.actuator_trnid[actuator, 0])
        if model.actuator_trntype[actuator] in _ON_JOINTS:
            joints.add(target)
        elif model.actuator_trntype[actuator] == int(mujoco.mjtTrn.mjTRN_TENDON):
            first = model.tendon_adr[target]
            for wrap in range(first, first + model.tendon_num[target]):
                if model.wrap_type[wrap] == int(mujoco.mjtWrap.mjWRAP_JOINT):
                    joints.add(int(model.wrap_objid[wrap]))
    return joints


def coupled_joints(model: mujoco.MjModel) -> set[int]:
    """The joints that an equality ties to another joint."""
    ties = (model.eq_type == int(mujoco.mjtEq.mjEQ_JOINT)) & (model.eq_obj2id >= 0)
    return {*model.eq_obj1id[ties].tolist(), *model.eq_obj2id[ties].tolist()}
