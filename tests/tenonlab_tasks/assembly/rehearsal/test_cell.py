"""The cell as a driver: its impedance law, its readings and its errors, against known answers."""

import mujoco
import numpy as np
import pytest

from rehearsal_rig import MM, RATE, Rig
from tenonlab.base.errors import ConfigError
from tenonlab_deploy.driver import ArmFault
from tenonlab_deploy.geometry import difference, displaced
from tenonlab_tasks.assembly.rehearsal import model

FREE = (0, 0, 30)


def test_at_rest_the_wrench_on_the_tool_is_the_springs_in_the_bases_axes():
    rig = Rig("round_peg", at=(8, 0, 0.1), yaw=0.7, friction=1.0)
    rig.ramp((8, 0, 0), (8, 0, -10), 0.3)
    rig.hold((10, -3, -10), 1.5)
    reading = rig.read()
    error = difference(rig.place((10, -3, -10)), reading.tool_pose)
    assert reading.wrench == pytest.approx(-np.repeat([1000, 50], 3) * error, abs=0.02)
    assert reading.wrench[:3] == pytest.approx([-2, 3, 10], abs=0.3)


def test_the_torque_is_about_the_tools_origin():
    rig = Rig("round_peg", at=(0, 0, -1), yaw=0.7, friction=1e-3)
    rig.hold((4, 0, -1), 1.2)  # The plug's end leans on the wall.
    force, torque = rig.read().wrench.reshape(2, 3)
    lever = rig.data.contact.pos.mean(axis=0) - rig.tool_pose()[:3, 3]
    assert force[0] < -3
    assert torque == pytest.approx(np.cross(lever, force), abs=0.003)
    assert torque[1] > 0.1


def test_a_load_turns_and_shifts_the_tool_by_its_compliance():
    rig = Rig("round_peg", at=FREE)
    load = np.array([3.0, -2.0, 4.0, 0.5, -1.0, 0.7])
    rig.data.body("gripper").xfrc_applied = load
    rig.hold(FREE, 2.0)
    moved = difference(rig.tool_pose(), rig.place(FREE))
    assert moved == pytest.approx(load / np.repeat([1000, 50], 3), rel=0.02)


def test_the_error_clip_caps_the_push():
    rig = Rig("round_peg", at=(8, 0, 0.1), error_clip=0.012)
    rig.hold((8, 0, -100), 0.8)
    assert rig.read().wrench[2] == pytest.approx(12, abs=0.1)


def test_torque_rises_no_faster_than_the_rate_limit_and_the_low_pass_allow(monkeypatch):
    rig = Rig("round_peg", at=FREE, stiffness=3000.0)
    torques = []
    step = mujoco.mj_step2
    monkeypatch.setattr(
        mujoco, "mj_step2", lambda m, d: (torques.append(d.qfrc_applied.copy()), step(m, d))
    )
    rig.follow(rig.place((0, 0, 90)))
    # libfranka's filter passes dt / (dt + 1 / (2 π f)) of a step.
    assert np.abs(np.diff(torques, axis=0)).max() == pytest.approx(0.38587, abs=1e-4)


def test_dry_friction_holds_the_tool_short_of_its_target_for_good():
    rig = Rig("round_peg", at=FREE, joint_friction=1.0)
    rig.hold((1, 0, 30), 1.0)  # 1 N is less than any joint's friction at its lever.
    assert rig.where() == pytest.approx(FREE, abs=0.01)
    rig.hold((20, 0, 30), 1.0)
    assert 12 < rig.where()[0] < 19.9


def test_the_elbow_keeps_its_posture():
    rig = Rig("round_peg", at=FREE)
    before = rig.data.qpos[:7].copy()
    rig.data.body("panda_link4").xfrc_applied[1] = 5.0
    rig.hold(FREE, 0.6)
    pushed = np.abs(rig.data.qpos[:7] - before).max()
    rig.data.xfrc_applied[:] = 0.0
    rig.hold(FREE, 3.0)
    assert np.abs(rig.data.qpos[:7] - before).max() < pushed / 10


def test_the_clock_keeps_a_rate_that_is_no_whole_number_of_cycles():
    rig = Rig("round_peg", at=FREE)
    began = rig.read().time
    rig.hold(FREE, 1.0)
    assert rig.read().time - began == pytest.approx(1.0)
    assert rig.data.time == pytest.approx(rig.read().time)
    assert rig.model.opt.timestep == model.CYCLE == 0.001


@pytest.mark.parametrize("latency", [0.03, 0.1])
def test_a_target_acts_after_the_latency(latency):
    def first_touch(**conditions):
        rig = Rig("round_peg", at=(8, 0, 0.1), **conditions)
        rig.felt.clear()
        rig.hold((8, 0, -5), 3 / RATE)
        return np.argmax(np.abs(rig.felt)[:, 2] > 1)

    assert first_touch(latency=latency) - first_touch() == round(1000 * latency)


def test_the_wrench_lags_by_its_time_constant_and_the_peak_does_not():
    rig = Rig("round_peg", at=FREE, wrench_lag=0.1)
    rig.data.body("gripper").xfrc_applied[0] = 2.0
    rig.hold(FREE, 0.2)
    assert rig.read().wrench[0] == pytest.approx(2 * (1 - np.exp(-2)), abs=0.01)
    assert rig.peak_force == pytest.approx(2.0, abs=0.01)


def test_the_held_force_is_a_mean_over_20_ms_even_across_two_periods():
    rig = Rig("round_peg", at=FREE)
    loads = np.zeros((60, 6))
    loads[29:31, 1] = 100.0
    for half in np.split(loads, 2):
        rig._feel(half)
    assert (rig.peak_force, rig.held_force) == pytest.approx((100.0, 10.0))


def test_bias_drift_and_noise():
    bias = np.array([1.0, 2.0, 3.0, 0.1, 0.2, 0.3])
    noise = np.repeat([0.2, 0.01], 3)
    rig = Rig(
        "round_peg",
        at=FREE,
        wrench_bias=bias,
        wrench_drift=bias,
        wrench_noise=noise,
        pose_noise=np.full(6, 1e-4),
    )
    readings = [rig.read() for _ in range(400)]
    wrenches = np.array([reading.wrench for reading in readings])
    in_base = (bias.reshape(2, 3) @ rig.tool_pose()[:3, :3].T).ravel()
    assert wrenches.mean(axis=0) == pytest.approx((1 + readings[0].time) * in_base, abs=0.04)
    assert wrenches.std(axis=0) == pytest.approx(noise, rel=0.15)
    errors = [difference(reading.tool_pose, rig.tool_pose()) for reading in readings]
    assert np.std(errors, axis=0) == pytest.approx(1e-4, rel=0.15)


def test_the_socket_and_the_grasp_are_off_by_their_errors():
    rig = Rig("round_peg", at=FREE, socket_error=MM * np.array([1, 2, 3, 0, 0, 0]))
    assert rig.where() == pytest.approx([-1, -2, 27])
    rig = Rig("round_peg", at=FREE, grasp_error=MM * np.array([1, 2, 3, 0, 0, 0]))
    assert rig.where() == pytest.approx([-1, -2, 27])
    assert rig.read().tool_pose == pytest.approx(rig.place(FREE), abs=1e-8)


@pytest.mark.parametrize(
    ("step", "seated"),
    [
        ((0, 0, 1.9, 0), True),
        ((0, 0, 2.1, 0), False),
        ((0, 0, -5.9, 0), True),
        ((0, 0, -6.1, 0), False),
        ((1.3, 1.3, 0, 0), True),
        ((1.5, 1.5, 0, 0), False),
        ((0, 0, 0, 2.9), True),
        ((0, 0, 0, 3.1), False),
    ],
)
def test_seated_has_the_tasks_tolerances(step, seated):
    rig = Rig("round_peg", at=FREE)
    *shift, degrees = step
    origin = np.eye(4)
    origin[:3, 3] = rig.parts.assembly.origin
    moved = displaced(origin, np.array([*(MM * np.array(shift)), np.radians(degrees), 0, 0]))
    rig.plug_pose = lambda: moved @ np.linalg.inv(origin)
    assert rig.is_seated() == seated


@pytest.mark.parametrize(("degrees", "seated"), [(9, True), (11, False), (90, False), (175, True)])
def test_seated_knows_the_yaws_that_fit(degrees, seated):
    rig = Rig("rectangular_peg", at=FREE)
    rig.plug_pose = lambda: displaced(np.eye(4), np.radians([0, 0, 0, 0, 0, degrees]))
    assert rig.is_seated() == seated


def test_a_stop_ends_the_push_and_takes_no_further_target():
    rig = Rig("round_peg", at=(8, 0, 0.1))
    rig.hold((8, 0, -20), 0.4)
    rig.stop()
    assert abs(rig.read().wrench[2]) < 3
    with pytest.raises(ArmFault, match="until it is started"):
        rig.follow(rig.place(FREE))


def test_faults():
    with pytest.raises(ConfigError, match="cannot bring its tool to"):
        Rig("round_peg", at=(900, 0, 0))
    with pytest.raises(ArmFault, match="not finite"):
        Rig("round_peg", at=FREE).follow(np.full((4, 4), np.nan))
