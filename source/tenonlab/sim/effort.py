"""The effort that a model lets its actuators put on a joint, from all the limits on the way."""

import math

import mujoco

from tenonlab.sim.transmissions import ON_A_JOINT, tendon_coefficients

Range = tuple[float, float]
_UNLIMITED = (-math.inf, math.inf)


def effort_range(model: mujoco.MjModel, joint: int) -> Range:
    """The least and the most effort on a hinge, in N m, or a slide, in N. Either may be infinite.

    Actuators that pull on a site or along a spatial tendon are held by the joint's own limit alone,
    since their leverage changes with the pose.
    """
    shares = []
    for actuator in range(model.nactuator):
        is_on_joint = model.actuator_trntype[actuator] in ON_A_JOINT
        if is_on_joint and model.actuator_trnid[actuator, 0] == joint:
            shares.append(_geared(model, actuator))
    for tendon in range(model.ntendon):
        coefficient = tendon_coefficients(model, tendon).get(joint)
        actuators = _actuators_on(model, tendon)
        if coefficient and actuators:
            shares.append(_scaled(_pull(model, tendon, actuators), coefficient))

    effort = _summed(shares) if shares else _UNLIMITED
    if model.jnt_actfrclimited[joint]:
        effort = _clamped(effort, *model.jnt_actfrcrange[joint])
    return effort


def _pull(model: mujoco.MjModel, tendon: int, actuators: list[int]) -> Range:
    pull = _summed([_geared(model, actuator) for actuator in actuators])
    if not model.tendon_actfrclimited[tendon]:
        return pull
    # MuJoCo limits the sum before the gears, so with unequal ones this is only a bound.
    gear = max(model.actuator_gear[model.actuator_outadr[actuators], 0], key=abs)
    limit = _clamped(_UNLIMITED, *model.tendon_actfrcrange[tendon])
    return _clamped(pull, *_scaled(limit, gear))


def _geared(model: mujoco.MjModel, actuator: int) -> Range:
    force = _UNLIMITED
    is_motor = (
        model.actuator_dyntype[actuator] == mujoco.mjtDyn.mjDYN_NONE
        and model.actuator_gaintype[actuator] == mujoco.mjtGain.mjGAIN_FIXED
        and model.actuator_biastype[actuator] == mujoco.mjtBias.mjBIAS_NONE
    )
    clamps_controls = not model.opt.disableflags & mujoco.mjtDisableBit.mjDSBL_CLAMPCTRL
    control = model.actuator_ctrladr[actuator]  # An earlier actuator may have several.
    if is_motor and clamps_controls and model.actuator_ctrllimited[control]:
        controls = _clamped(_UNLIMITED, *model.actuator_ctrlrange[control])
        force = _scaled(controls, model.actuator_gainprm[actuator, 0])
    if model.actuator_forcelimited[actuator]:
        force = _clamped(force, *model.actuator_forcerange[actuator])
    return _scaled(force, model.actuator_gear[model.actuator_outadr[actuator], 0])


def _actuators_on(model: mujoco.MjModel, tendon: int) -> list[int]:
    on_tendons = model.actuator_trntype == int(mujoco.mjtTrn.mjTRN_TENDON)
    return (on_tendons & (model.actuator_trnid[:, 0] == tendon)).nonzero()[0].tolist()


def _summed(ranges: list[Range]) -> Range:
    return sum(low for low, _ in ranges), sum(high for _, high in ranges)


def _scaled(values: Range, factor: float) -> Range:
    ends = [float(end * factor) if factor else 0.0 for end in values]
    return min(ends), max(ends)


def _clamped(values: Range, low: float, high: float) -> Range:
    ends = [float(min(max(end, low), high)) for end in values]
    return min(ends), max(ends)
