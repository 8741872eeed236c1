import numpy as np
import pytest
import torch

from backends import EVERYWHERE, sim_overrides
from scenes import advance, begin_at, build, everyone, free_body, sensor
from tenonlab import ConfigError
from tenonlab.managers.describe import describe_policy
from toy import make_toy

everywhere = pytest.mark.parametrize("place", EVERYWHERE)
ROTOR = '<body name="rotor"><joint name="spin"/><geom size="0.1" mass="250"/></body>'  # 1 kg m²
ANYDRIVE = {"effort_limit": 80.0, "saturation_effort": 120.0, "velocity_limit": 7.5}


def rotor(place, num_envs, **motor):
    return build(place, num_envs, ROTOR, {"actuators": {"motor": motor}}, gravity=0)


def dc_torque(wanted, speed, effort, stall, top):
    """Isaac Lab's formula."""
    speed = np.clip(speed, -top * (1 + effort / stall), top * (1 + effort / stall))
    most = np.minimum(stall * (1 - speed / top), effort)
    return np.clip(wanted, np.maximum(stall * (-1 - speed / top), -effort), most)


@everywhere
def test_a_dc_motor_keeps_to_its_curve_in_all_four_quadrants(place):
    scene = rotor(place, 300, stiffness=40.0, damping=5.0, **ANYDRIVE)
    data = scene["robot"].data
    target, speed = np.random.default_rng(0).uniform([-5, -15], [5, 15], (300, 2)).T
    data.joint_pos_target[:, 0] = torch.tensor(target)
    data.joint_vel[:, 0] = torch.tensor(speed)
    scene.forward(everyone(scene))
    expected = dc_torque(40 * target - 5 * speed, speed, 80, 120, 7.5)
    assert data.applied_torque[:, 0].cpu() == pytest.approx(expected, abs=1e-3)
    assert (float(data.joint_stiffness[0]), float(data.joint_damping[0])) == (40, 5)


@pytest.mark.parametrize(("mass", "chatters"), [(5, True), (11, False)])  # 0.02 and 0.044 kg m²
def test_a_motor_that_is_too_strong_for_the_time_step_is_warned_of(mass, chatters, caplog):
    light = ROTOR.replace("250", str(mass))
    scene = build("cpu", 1, light, {"actuators": {"motor": ANYDRIVE}}, gravity=0)
    scene["robot"].data.joint_effort_target[:] = 1000.0
    advance(scene, 20)
    assert (abs(float(scene["robot"].data.joint_vel) - 7.5) > 0.1) == chatters
    assert ("Raise their `armature` by 0.02 or more" in caplog.text) == chatters


@everywhere
def test_a_dc_motor_runs_up_to_its_top_speed_and_no_further(place):
    scene = rotor(place, 1, **ANYDRIVE)
    scene["robot"].data.joint_effort_target[:] = 1000.0
    advance(scene, 5)
    # 80 rad/s² up to 2.5 rad/s, and then an approach at the rate S/V.
    expected = 7.5 - 5 * np.exp(-16 * (0.1 - 2.5 / 80))
    assert float(scene["robot"].data.joint_vel) == pytest.approx(expected, rel=0.03)
    advance(scene, 40)
    assert float(scene["robot"].data.joint_vel) == pytest.approx(7.5, abs=1e-3)


@everywhere
def test_a_hard_limit_of_speed_holds_against_any_torque(place):
    scene = rotor(place, 2, velocity_limit_sim=2.0)
    data = scene["robot"].data
    data.joint_effort_target[:, 0] = torch.tensor([1e4, -1e4])
    advance(scene, 5)
    assert data.joint_vel.flatten().tolist() == pytest.approx([2, -2])
    assert data.joint_pos.flatten().tolist() == pytest.approx([0.2, -0.2], abs=1e-4)
    assert data.body_ang_vel_w[:, 0, 2].tolist() == pytest.approx([2, -2])


@everywhere
def test_a_command_arrives_late_by_each_episode_s_lag(place):
    scene = rotor(place, 32, min_delay=1, max_delay=6)
    data = scene["robot"].data
    for _ in range(2):
        lags = scene["robot.delay"].lags.flatten().cpu()
        assert set(lags.tolist()) == {1, 2, 3, 4, 5, 6}
        data.joint_effort_target[:] = 200.0  # 1 rad/s a substep
        for substeps in (4, 8):
            advance(scene)
            assert data.joint_vel[:, 0].cpu() == pytest.approx((substeps - lags).clamp(min=0))
        scene.reset(everyone(scene))
        scene.forward(everyone(scene))


@everywhere
def test_joint_friction_holds_below_its_torque_and_brakes_above(place):
    scene = rotor(place, 2, friction=2.0, viscous_friction=10.0)
    data = scene["robot"].data
    data.joint_effort_target[:, 0] = torch.tensor([1.9, 7.0])
    advance(scene, 50)
    assert data.joint_vel.flatten().tolist() == pytest.approx([0, 0.5], abs=1e-3)


def with_event(place, event, params, *overrides):
    motors = (
        "robot.actuators.slides={effort_limit: 80, saturation_effort: 120, velocity_limit: 7.5}"
    )
    term = f"task.events.drawn={{func: tenonlab.mdp.{event}, mode: reset, params: {params}}}"
    return make_toy(*sim_overrides(place)[1:], "num_envs=64", motors, term, *overrides)


@everywhere
def test_drawn_limits_and_gains_make_each_env_s_own_curve(place):
    drawn = ", ".join(f"{key}_distribution_params: [0.5, 1]" for key in ANYDRIVE)
    gains = (
        "task.events.gains={func: tenonlab.mdp.randomize_actuator_gains, mode: startup,"
        " params: {damping_distribution_params: [1, 9]}}"
    )
    with with_event(place, "randomize_motor_limits", f"{{{drawn}}}", gains) as env:
        data = env.scene["robot"].data
        wanted, speed = np.random.default_rng(0).uniform([-150, -9], [150, 9], (2, 64, 2)).T
        data.joint_effort_target[:] = torch.tensor(wanted)
        data.joint_vel[:] = torch.tensor(speed)
        env.scene.forward(everyone(env.scene))
        limits = env.event_manager.get_term("drawn")._limits.cpu().numpy().transpose(1, 0, 2)
        shares = limits / np.array([80, 120, 7.5])[:, None, None]
        assert (shares.min(), shares.max()) == pytest.approx((0.5, 1), abs=0.02)
        expected = dc_torque(wanted - data.joint_damping.cpu().numpy() * speed, speed, *limits)
        assert data.applied_torque.cpu() == pytest.approx(expected, abs=2e-3)
        joint = describe_policy(env, {}).joints["robot"]["x"]
        assert (joint.damping, joint.effort_limit, joint.velocity_limit) == (2, 80, 7.5)


@everywhere
def test_drawn_joint_parameters_change_the_motion(place):
    keys = {"friction": 1, "viscous_friction": 4, "armature": 3}
    drawn = ", ".join(f"{key}_distribution_params: [{to}, {to}]" for key, to in keys.items())
    with with_event(place, "randomize_joint_parameters", f"{{{drawn}}}") as env:
        data = env.scene["robot"].data
        data.joint_effort_target[:] = 15.0
        data.joint_vel[:] = 1.0
        env.scene.forward(everyone(env.scene))
        # Less the servo's damping of 2, on a puck of 1 kg.
        assert data.joint_acc.cpu() == pytest.approx(
            np.full((64, 2), (15 - 2 - 1 - 4) / 4), abs=0.01
        )


@pytest.mark.parametrize(
    ("motor", "message"),
    [
        ({"velocity_limit": 5}, "needs both.*velocity_limit_sim"),
        (ANYDRIVE | {"velocity_limit": 0}, "velocity_limit: must be finite and above 0"),
        ({"friction": {"spin": -1}}, "friction: must be"),
        ({"min_delay": 2}, "max_delay: expected"),
        ({"velocity_limit_sim": {"spun": 1}}, "Did you mean 'spin'"),
    ],
)
def test_a_motor_s_mistake_is_refused(motor, message):
    with pytest.raises(ConfigError, match=f"actuators.motor.*{message}"):
        rotor("cpu", 1, **motor)


def test_a_limit_that_a_joint_lacks_cannot_be_drawn():
    event = "{func: tenonlab.mdp.randomize_motor_limits, mode: reset, params: "
    with pytest.raises(ConfigError, match="the joint x has no velocity_limit"):
        make_toy(f"task.events.a={event}{{velocity_limit_distribution_params: [1, 2]}}}}")


def brick(place, **settings):
    robot = {"contacts": {"sole": {"names": "thing"} | settings}}
    body = free_body('type="box" size="0.2 0.2 0.05"')
    return build(place, 1, body, robot, ground={}, components={})


@everywhere
def test_a_robot_s_own_friction_holds_although_the_ground_has_more(place):
    scene = brick(place, friction=0.2)
    begin_at(scene, [0, 0, 0.05], lin=[2.0, 0, 0])
    advance(scene, 25)
    assert float(scene["robot"].data.root_lin_vel_w[0, 0]) == pytest.approx(2 - 0.981, abs=0.03)


def test_a_softer_contact_sinks_in_with_the_square_of_its_time_constant():
    depths = []
    for time_constant in (0.02, 0.06):
        scene = brick("cpu", solref=[time_constant, 1], solimp=[0.9, 0.9, 0.001])
        begin_at(scene, [0, 0, 0.05])
        advance(scene, 50)
        depths.append(0.05 - float(scene["robot"].data.root_pos_w[0, 2]))
    assert depths[1] / depths[0] == pytest.approx(9, rel=0.02)


def test_geoms_can_be_made_to_collide_or_not():
    body = free_body('size="0.2"', '<geom name="core" size="0.1" contype="0" conaffinity="0"/>')
    contacts = {
        "a": {"names": "shape", "collides": False},
        "b": {"names": "core", "collides": True},
    }
    touch = {"touch": sensor("ContactSensor")}
    scene = build("cpu", 1, body, {"contacts": contacts}, ground={}, components=touch)
    advance(scene, 60)
    assert float(scene["robot"].data.root_pos_w[0, 2]) == pytest.approx(0.1, abs=1e-3)
    assert scene["touch"].force > 100


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "give `collides`"),
        ({"collides": False, "friction": 1}, "give `collides`"),
        ({"names": "thong", "friction": 1}, "Did you mean 'thing'"),
        ({"solref": [0.02, -1]}, "solref: must be"),
        ({"solimp": [0.9, 1.5, 0.001]}, "solimp: must be"),
    ],
)
def test_a_contact_setting_s_mistake_is_refused(settings, message):
    with pytest.raises(ConfigError, match=f"contacts.sole.*{message}"):
        brick("cpu", **settings)
