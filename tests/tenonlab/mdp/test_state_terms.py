"""Observations, rewards and terminations in a known state, against values worked out by hand."""

import math

import pytest
import torch

from quadruped import DEFAULT_POSE, FACING_LEFT, assert_rows, everyone, make_quadruped, place
from tenonlab import mdp
from tenonlab.base.errors import ConfigError

NOSE_DOWN_30 = (math.cos(math.pi / 12), 0.0, math.sin(math.pi / 12), 0.0)
UPSIDE_DOWN = (0.0, 1.0, 0.0, 0.0)
OFFSETS = torch.tensor([0.5, -0.2] + [0.0] * 9 + [0.1])
SPEEDS = torch.tensor([3.0, 0.0, -4.0] + [0.0] * 8 + [1.0])
TRACK = {"std": 0.5, "command_name": "base_velocity"}


@pytest.fixture(scope="module")
def env():
    with make_quadruped(auto_reset=False) as env:
        yield env


def select(env, name="robot", **names):
    return mdp.SceneEntityCfg(name, **names).resolved(env.scene)


def fly(env):
    """Facing along y, so that the root's x is the world's y, and its y is the world's -x."""
    place(
        env, quat=FACING_LEFT, lin=(1.0, 2.0, 3.0), ang=(0.4, 0.3, -0.5), command=(1.7, -0.6, 0.5)
    )
    env.scene["robot"].write_joint_state(DEFAULT_POSE + OFFSETS, SPEEDS, everyone(env))


@pytest.mark.parametrize(
    ("name", "params", "expected"),
    [
        ("base_pos_z", {}, [2.0]),
        ("root_quat_w", {}, FACING_LEFT),
        ("base_lin_vel", {}, [2.0, -1.0, 3.0]),
        ("base_ang_vel", {}, [0.3, -0.4, -0.5]),
        ("joint_pos", {}, DEFAULT_POSE + OFFSETS),
        ("joint_pos_rel", {}, OFFSETS),
        ("joint_vel", {}, SPEEDS),
        ("joint_vel_rel", {}, SPEEDS),
        ("generated_commands", {"command_name": "base_velocity"}, [1.7, -0.6, 0.5]),
        ("track_lin_vel_xy_exp", TRACK, math.exp(-(0.3**2 + 0.4**2) / 0.25)),
        ("track_ang_vel_z_exp", TRACK, math.exp(-1 / 0.25)),
        ("lin_vel_z_l2", {}, 9.0),
        ("ang_vel_xy_l2", {}, 0.25),
        ("joint_vel_l2", {}, 26.0),
        ("joint_deviation_l1", {}, 0.8),
        (
            "joint_pos_limits",
            {},
            0.5 - (-0.115 + 0.95 * 0.605),
        ),  # LF_HAA's range is -0.115 ± 0.605.
    ],
)
def test_a_term_of_the_moving_robot(env, name, params, expected):
    fly(env)
    assert_rows(getattr(mdp, name)(env, **params), expected, 2e-5)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("joint_pos", [-0.8, 0.5]),
        ("joint_pos_rel", [0.0, 0.5]),
        ("joint_vel_rel", [-4.0, 3.0]),
        ("joint_vel_l2", 25.0),
        ("joint_deviation_l1", 0.5),
    ],
)
def test_a_selection_picks_and_orders_joints(env, name, expected):
    fly(env)
    assert_rows(
        getattr(mdp, name)(env, select(env, joint_names=["LF_KFE", "LF_HAA"], preserve_order=True)),
        expected,
    )


def test_a_lower_limit_counts_too_and_only_for_selected_joints(env):
    place(env)
    env.scene["robot"].write_joint_state(torch.tensor([-0.7] + [0.0] * 11), 0.0, everyone(env))
    assert_rows(mdp.joint_pos_limits(env), 0.7 - (0.115 + 0.95 * 0.605))
    assert_rows(mdp.joint_pos_limits(env, select(env, joint_names="R.*")), 0.0)


def test_terms_of_tilt_and_height(env):
    place(env, pos=(0.0, 0.0, 1.5), quat=NOSE_DOWN_30)
    assert_rows(mdp.projected_gravity(env), [0.5, 0.0, -(3**0.5) / 2])
    assert_rows(mdp.flat_orientation_l2(env), 0.25)
    assert (
        mdp.bad_orientation(env, math.radians(29)).all()
        and not mdp.bad_orientation(env, math.radians(31)).any()
    )
    assert (
        mdp.root_height_below_minimum(env, 1.51).all()
        and not mdp.root_height_below_minimum(env, 1.49).any()
    )


def test_a_unique_quaternion_has_no_negative_w(env):
    place(env, quat=(-0.6, 0.0, 0.8, 0.0))
    assert_rows(mdp.root_quat_w(env), [-0.6, 0.0, 0.8, 0.0])
    assert_rows(mdp.root_quat_w(env, make_quat_unique=True), [0.6, 0.0, -0.8, 0.0])


def test_torque_is_the_servos_up_to_the_limit(env):
    place(env)
    robot = env.scene["robot"]
    robot.data.joint_pos_target[:, :2] += torch.tensor(
        [0.1, 2.0]
    )  # 120 Nm/rad gives 12 Nm, and 240 held at 80.
    env.scene.forward(everyone(env))
    assert_rows(mdp.joint_torques_l2(env), 12**2 + 80**2, 0.01)
    assert_rows(mdp.joint_torques_l2(env, select(env, joint_names="LF_HAA")), 12**2, 0.01)


def test_terms_of_the_last_two_actions(env):
    place(env)
    env.step(torch.full((2, 12), 0.5))
    env.step(torch.full((2, 12), -0.25))
    assert_rows(mdp.last_action(env), [-0.25] * 12)
    assert_rows(mdp.last_action(env, "joint_pos"), [-0.25] * 12)
    assert_rows(mdp.action_l2(env), 12 / 16)
    assert_rows(mdp.action_rate_l2(env), 12 * 0.75**2)


def test_a_fall_is_a_true_end_and_a_time_out_is_not(env):
    place(env, pos=(0.0, 0.0, 0.085), quat=UPSIDE_DOWN)
    env.sim.qpos[1, 2] = 2.0
    env.episode_length_buf[:] = torch.tensor([998, 999])
    env.step(torch.zeros(2, 12))
    trunk, feet = (select(env, "contact_forces", body_names=names) for names in ("base", ".*FOOT"))
    assert mdp.time_out(env).tolist() == [False, True]
    assert mdp.is_terminated(env).tolist() == [1, 0] and mdp.is_alive(env).tolist() == [0, 1]
    assert mdp.illegal_contact(env, 1.0, trunk).tolist() == [True, False]
    assert (
        not mdp.illegal_contact(env, 1e5, trunk).any()
        and not mdp.illegal_contact(env, 1.0, feet).any()
    )


def test_undesired_contacts_counts_bodies(env):
    place(env, pos=(0.0, 0.0, 0.55))
    env.scene.step(200)
    assert_rows(mdp.undesired_contacts(env, 1.0, select(env, "contact_forces")), 4.0)
    assert_rows(
        mdp.undesired_contacts(env, 1.0, select(env, "contact_forces", body_names="LF.*")), 1.0
    )
    assert_rows(
        mdp.undesired_contacts(env, 300.0, select(env, "contact_forces")), 0.0
    )  # It weighs 511 N.


@pytest.mark.parametrize(
    ("command", "paid"), [((0.5, 0, 0), True), ((0, 0, 0.5), True), ((0.05, 0, 0.05), False)]
)
def test_air_time_is_paid_once_at_landing(env, command, paid):
    place(env, pos=(0.0, 0.0, 0.6), command=command)
    feet, rewards = select(env, "contact_forces", body_names=".*FOOT"), []
    for _ in range(7):  # The soles start 5.2 cm up, so they land after 0.103 s: in the sixth step.
        env.scene.step(4)
        rewards.append(mdp.feet_air_time(env, "base_velocity", feet, threshold=0.03))
    assert_rows(torch.stack(rewards, 1), [0.0] * 5 + [paid * 4 * (0.1 - 0.03), 0.0])


@pytest.mark.parametrize("field", ["qpos", "qvel", "qacc", "sensordata"])
@pytest.mark.parametrize("value", [math.nan, -math.inf])
def test_nan_detection_sees_one_bad_entry(env, field, value):
    place(env)
    getattr(env.sim, field)[1, 4] = value
    assert mdp.nan_detection(env).tolist() == [False, True]


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("task.rewards.track_lin_vel_xy_exp.params.std=0", "std must be above 0"),
        ("task.terminations.base_contact.params.sensor_cfg.name=robot", "no contact sensor"),
    ],
)
def test_a_bad_parameter_is_refused_at_build(override, message):
    with pytest.raises(ConfigError, match=message):
        make_quadruped(override)
