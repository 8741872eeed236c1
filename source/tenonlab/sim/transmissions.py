"""What moves the joints of a compiled model, other than servos."""

import mujoco

from tenonlab.sim.actuators import SERVO_SUFFIX

ON_A_JOINT = (int(mujoco.mjtTrn.mjTRN_JOINT), int(mujoco.mjtTrn.mjTRN_JOINTINPARENT))


def file_driven_joints(model: mujoco.MjModel) -> set[int]:
    """The joints that a model file's own actuators drive, directly or by a fixed tendon."""
    joints = set()
    for actuator in range(len(model.actuator_trntype)):
        if model.actuator(actuator).name.endswith(SERVO_SUFFIX):
            continue
        target = int(model.actuator_trnid[actuator, 0])
        if model.actuator_trntype[actuator] in ON_A_JOINT:
            joints.add(target)
        elif model.actuator_trntype[actuator] == int(mujoco.mjtTrn.mjTRN_TENDON):
            joints.update(tendon_coefficients(model, target))
    return joints


def tendon_coefficients(model: mujoco.MjModel, tendon: int) -> dict[int, float]:
    """The coefficient of each joint of a fixed tendon, by its id. A spatial tendon has none."""
    coefficients: dict[int, float] = {}
    first = model.tendon_adr[tendon]
    for wrap in range(first, first + model.tendon_num[tendon]):
        if model.wrap_type[wrap] == int(mujoco.mjtWrap.mjWRAP_JOINT):
            coefficients.setdefault(int(model.wrap_objid[wrap]), float(model.wrap_prm[wrap]))
    return coefficients


def coupled_joints(model: mujoco.MjModel) -> set[int]:
    """The joints that an equality ties to another joint."""
    ties = (model.eq_type == int(mujoco.mjtEq.mjEQ_JOINT)) & (model.eq_obj2id >= 0)
    return {*model.eq_obj1id[ties].tolist(), *model.eq_obj2id[ties].tolist()}
