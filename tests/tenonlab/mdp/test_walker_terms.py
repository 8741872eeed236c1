"""Terms of the root, the bodies and the feet in a known state, against worked-out values."""

import math

import pytest
import torch

from quadruped import DEFAULT_POSE, FACING_LEFT, assert_rows, everyone, make_quadruped, place
from tenonlab import mdp
from tenonlab.base.errors import ConfigError
from tenonlab.math.rotation import matrix_from_quat, quat_mul

NOSE_DOWN_30 = (math.cos(math.pi / 12), 0.0, math.sin(math.pi / 12), 0.0)
TRACK = {"std": 0.5, "command_name": "base_velocity"}
SENSORS = (
    "+task.scene.components.scanner={func: tenonlab.sim.sensors.HeightScanner}",
    "+task.scene.components.rays={func: tenonlab.sim.sensors.RayCaster,"
    " params: {grid: {size: [2.0, 0.0], resolution: 1.0}, max_distance: 1.3}}",
)


@pytest.fixture(scope="module")
def env():
    with make_quadruped(*SENSORS, auto_reset=False) as env:
        yield env


def select(env, name="robot", **names):
    return mdp.SceneEntityCfg(name, **names).resolved(env.scene)


def feet(env, pattern=".*FOOT"):
    return select(env, "contact_forces", body_names=pattern)


def test_world_frame_terms_count_from_the_envs_origin(env, monkeypatch):
    place(env, pos=(3.0, 4.0, 2.0), quat=FACING_LEFT, lin=(1.0, 2.0, 3.0), ang=(0.4, 0.3, -0.5))
    monkeypatch.setattr(env.scene, "env_origins", torch.ones(2, 3))
    assert_rows(mdp.root_pos_w(env), [2.0, 3.0, 1.0])
    assert_rows(mdp.root_lin_vel_w(env), [1.0, 2.0, 3.0])
    assert_rows(mdp.root_ang_vel_w(env), [0.4, 0.3, -0.5])
    assert_rows(mdp.body_pose_w(env, select(env, body_names="base")), [2, 3, 1, *FACING_LEFT])
    assert mdp.body_pose_w(env, select(env, body_names=".*FOOT")).shape == (2, 28)


def test_gravity_in_each_bodys_frame(env):
    place(env, quat=NOSE_DOWN_30)
    bodies = select(env, body_names=["base", "LF_THIGH"])
    gravity = mdp.body_projected_gravity_b(env, bodies)
    assert_rows(gravity[:, :3], [0.5, 0.0, -(3**0.5) / 2])
    thigh = env.sim.model.body("robot/LF_THIGH").id
    torch.testing.assert_close(gravity[:, 3:], -env.sim.xmat[:, thigh, 2])


def test_the_clocks(env):
    place(env)
    env.episode_length_buf[:] = 150
    assert_rows(mdp.current_time_s(env), [3.0])
    assert_rows(mdp.remaining_time_s(env), [17.0])


def test_level_tracking_ignores_the_trunks_lean(env):
    quat = quat_mul(torch.tensor(FACING_LEFT), torch.tensor(NOSE_DOWN_30)).tolist()
    place(env, quat=quat, lin=(1.0, 2.0, 3.0), ang=(0.4, 0.3, -0.5), command=(1.7, -0.6, 0.0))
    assert_rows(mdp.track_lin_vel_xy_yaw_frame_exp(env, **TRACK), math.exp(-1))
    assert_rows(mdp.track_ang_vel_z_world_exp(env, **TRACK), math.exp(-1))


@pytest.mark.parametrize(("command", "cost"), [((0.03, 0, 0.03), 1.2), ((0, 0, 0.5), 0.0)])
def test_the_pose_costs_only_while_the_command_is_to_stand(env, command, cost):
    place(env, command=command)
    env.scene["robot"].write_joint_state(DEFAULT_POSE - 0.1, -0.5, everyone(env))
    assert_rows(mdp.stand_still_joint_deviation_l1(env, "base_velocity"), cost)
    assert_rows(mdp.joint_vel_l1(env), 6.0)


def test_the_height_counts_from_the_rays_that_hit(env):
    place(env, pos=(0.0, 0.0, 1.0), quat=NOSE_DOWN_30)
    assert env.scene["rays"].data.is_hit[0].tolist() == [False, True, True]
    for sensor in (None, select(env, "rays"), select(env, "scanner")):
        assert_rows(mdp.base_height_l2(env, 0.6, sensor_cfg=sensor), 0.4**2, 1e-4)
    place(env, pos=(0.0, 0.0, 5.0))
    assert_rows(mdp.base_height_l2(env, 3.0, sensor_cfg=select(env, "rays")), 4.0)


def test_the_height_counts_from_the_ground(env, monkeypatch):
    place(env, pos=(0.0, 0.0, 1.0))
    env.scene["scanner"].data.heights_w[:] = 0.1
    monkeypatch.setattr(env.scene, "ground_height", lambda points: torch.full((2,), 0.3))
    assert_rows(mdp.base_height_l2(env, 0.5), 0.2**2)
    assert_rows(mdp.base_height_l2(env, 0.5, sensor_cfg=select(env, "scanner")), 0.4**2)


def test_a_falling_body_has_gravitys_acceleration_and_no_spike_after_a_gap(env):
    term = mdp.body_lin_acc_l2(env, select(env, body_names=["base", "LF_FOOT"]))
    for speed in (5.0, -5.0):
        place(env, lin=(speed, 0.0, 0.0))
        term.reset(everyone(env))
        costs = []
        for step in range(5):
            env.step(torch.zeros(2, 12))
            if step != 2:
                costs.append(term(env))
        assert_rows(torch.stack(costs, dim=1), [0.0, 2 * 9.81, 0.0, 2 * 9.81], 0.01)


def test_terms_of_contact_force(env):
    place(env)
    sensor = env.scene["contact_forces"]
    sensor.force[:, feet(env).body_ids] = torch.tensor([[0.0, 50.0, 130.0, 300.0], [0.5] * 4])
    assert mdp.contact_forces(env, 100.0, feet(env)).tolist() == [230.0, 0.0]
    assert mdp.desired_contacts(env, feet(env)).tolist() == [0.0, 1.0]
    assert mdp.desired_contacts(env, feet(env), threshold=400.0).tolist() == [1.0, 1.0]


@pytest.mark.parametrize(
    ("contact", "air", "command", "paid"),
    [
        ((0.3, 0.0), (0.0, 0.2), (0.5, 0, 0), 0.2),
        ((0.0, 0.1), (0.2, 0.0), (0, 0, 0.5), 0.1),
        ((0.6, 0.0), (0.0, 0.5), (0.5, 0, 0), 0.4),
        ((0.3, 0.0), (0.0, 0.2), (0.05, 0, 0), 0.0),
        ((0.3, 0.1), (0.0, 0.0), (0.5, 0, 0), 0.0),
        ((0.0, 0.0), (0.3, 0.1), (0.5, 0, 0), 0.0),
    ],
)
def test_a_biped_is_paid_for_the_time_on_one_foot(env, contact, air, command, paid):
    place(env, command=command)
    pair = feet(env, ".F_FOOT")
    sensor = env.scene["contact_forces"]
    sensor.current_contact_time[:, pair.body_ids] = torch.tensor(contact)
    sensor.current_air_time[:, pair.body_ids] = torch.tensor(air)
    assert_rows(mdp.feet_air_time_positive_biped(env, "base_velocity", 0.4, pair), paid)


def test_only_a_foot_in_contact_slides(env):
    place(env, lin=(0.3, 0.4, 2.0))
    sensor = env.scene["contact_forces"]
    sensor.force[:, feet(env, "L._FOOT").body_ids] = 10.0
    assert_rows(mdp.feet_slide(env, feet(env), select(env, body_names=".*FOOT"))(env), 1.0)

    place(env, ang=(0.0, 0.0, 2.0))
    sensor.force[:] = 10.0
    radius = env.sim.xpos[0, env.sim.model.body("robot/LF_FOOT").id, :2].norm()
    assert_rows(mdp.feet_slide(env, feet(env, "LF_FOOT"))(env), 2 * radius)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda env: mdp.feet_slide(env, feet(env), select(env)), "different feet"),
        (lambda env: mdp.feet_air_time_positive_biped(env, "base_velocity", 1, feet(env)), "two"),
        (lambda env: mdp.base_height_l2(env, 0.5, sensor_cfg=feet(env)), "neither"),
        (lambda env: mdp.track_ang_vel_z_world_exp(env, "base_velocity", 0.0), "std"),
        (lambda env: mdp.stand_still_joint_deviation_l1(env, "base_velocity", 0.0), "above 0"),
        (
            lambda env: mdp.reset_root_state_with_random_orientation(
                env, everyone(env), {"yaw": (0, 1)}, {}
            ),
            "no axis 'yaw'",
        ),
    ],
)
def test_a_bad_parameter_is_refused(env, build, message):
    with pytest.raises(ConfigError, match=message):
        build(env)


def test_every_orientation_is_equally_likely(env):
    place(env)
    robot = env.scene["robot"]
    first = torch.tensor([True, False])
    quats = []
    for _ in range(400):
        env.rng.tick()
        mdp.reset_root_state_with_random_orientation(env, first, {"z": (1, 1)}, {"x": (2, 2)})
        quats.append(robot.data.root_quat_w[0].clone())
    matrices = matrix_from_quat(torch.stack(quats))
    assert matrices.mean(0).abs().max() < 0.1
    assert (matrices.square().mean(0) - 1 / 3).abs().max() < 0.06
    assert robot.data.root_pos_w[:, 2].tolist() == pytest.approx([1.6, 2.0])
    assert robot.data.root_lin_vel_w[:, 0].tolist() == [2.0, 0.0]
