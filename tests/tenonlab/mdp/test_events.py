"""Events and randomisers, judged where possible by what the physics then does."""

import math
from pathlib import Path

import pytest
import torch

from quadruped import DEFAULT_POSE, FACING_LEFT, FIRST, assert_rows, everyone, make_quadruped, place
from tenonlab import mdp
from tenonlab.base.errors import ConfigError
from toy import make_toy

BRICK = Path(__file__).parents[2] / "support" / "brick.xml"


@pytest.fixture(scope="module")
def env():
    with make_quadruped() as env:
        yield env


def event(name, params, mode="startup"):
    tested = f"{{func: tenonlab.mdp.{name}, mode: {mode}, params: {params}}}"
    return f"task.events={{scatter: null, tested: {tested}}}"


def make_brick(*overrides):
    """The puck's task, with a free brick of 2 kg beside it."""
    return make_toy(f"task.scene.entities.brick={{model: '{BRICK}'}}", *overrides)


def speed_after_a_newton(env):
    env.reset()
    env.step(torch.full((env.num_envs, 2), 0.2))
    return env.scene["robot"].data.joint_vel[:, 0]


def test_reset_scene_to_default(env):
    place(env, quat=FACING_LEFT, lin=(1.0, 0.0, 0.0))
    env.sim.qpos[:, 7:] = 0.1
    mdp.reset_scene_to_default(env, FIRST)
    assert_rows(env.sim.qpos[:1], [0, 0, 0.6, 1, 0, 0, 0, *DEFAULT_POSE])
    assert env.sim.qvel[:, 0].tolist() == [0, 1] and env.sim.qpos[1, 2] == 2


def test_reset_root_state_uniform(env):
    place(env)
    pose, velocity = (
        {"x": (1, 1), "z": (0.1, 0.1), "yaw": (math.pi / 2,) * 2},
        {"y": (2, 2), "roll": (3, 3)},
    )
    mdp.reset_root_state_uniform(env, FIRST, pose, velocity)
    assert_rows(env.sim.qpos[:1, :7], [1, 0, 0.7, *FACING_LEFT])
    assert_rows(env.sim.qvel[:1, :6], [0, 2, 0, 0, -3, 0])  # The world's x is the root's -y.
    assert env.sim.qpos[1, :3].tolist() == [0, 0, 2]


def test_reset_joints_by_scale(env):
    place(env)
    mdp.reset_joints_by_scale(env, FIRST, (1.5, 1.5))
    torch.testing.assert_close(env.sim.qpos[:, 7:], torch.stack([1.5 * DEFAULT_POSE, DEFAULT_POSE]))


def test_reset_joints_by_offset_stops_at_the_soft_limit(env):
    place(env)
    leg = mdp.SceneEntityCfg(joint_names="LF_.*").resolved(env.scene)
    mdp.reset_joints_by_offset(env, FIRST, (0.6, 0.6), (-2.0, -2.0), leg)
    assert_rows(env.sim.qpos[:1, 7:], [-0.115 + 0.95 * 0.605, 1.0, -0.2, *DEFAULT_POSE[3:]])
    assert env.sim.qvel[:, 6:].tolist() == [[-2] * 3 + [0] * 9, [0] * 12]


def test_a_push_adds_to_the_velocity(env):
    place(env, quat=FACING_LEFT, lin=(1.0, 0.0, 0.0), ang=(1.0, 0.0, 0.0))
    mdp.push_by_setting_velocity(env, FIRST, {"x": (0.5, 0.5), "yaw": (2, 2)})
    assert_rows(env.sim.qvel[:1, :6], [1.5, 0, 0, 0, -1, 2])
    assert_rows(env.sim.qvel[1:, :6], [1, 0, 0, 0, -1, 0])


def test_an_external_wrench_accelerates():
    env = make_brick()
    mdp.apply_external_force_torque(
        env, torch.arange(4) == 0, (4.0, 4.0), (0.01, 0.01), mdp.SceneEntityCfg("brick")
    )
    env.scene.step(1)
    velocity = env.scene["brick"].data.free_joint[1] / 0.01
    assert_rows(velocity[:1], [2, 2, 2 - 9.81, 1, 0.5, 0.4], 1e-4)
    assert_rows(velocity[1:], [0, 0, -9.81, 0, 0, 0], 1e-4)


@pytest.mark.parametrize("ground", [0.05, 1.0])
def test_a_brick_slides_with_its_own_friction_whatever_the_grounds(ground):
    rub = event(
        "randomize_rigid_body_material",
        "{static_friction_range: [0.1, 0.5], asset_cfg: {name: brick}}",
    )
    env = make_brick(
        rub, f"task.scene.ground={{friction: {ground}}}", "task.physics.timestep=0.002"
    )
    friction = env.sim.model_field("geom_friction")[:, env.scene["brick"].ids["geom"][0], 0]
    assert friction.min() >= 0.1 and friction.max() <= 0.5 and len(friction.unique()) == 4
    velocity = env.scene["brick"].data.free_joint[1]
    velocity[:, 0] = 6.0
    env.scene.step(500)
    torch.testing.assert_close(6 - velocity[:, 0], friction * 9.81, rtol=0.05, atol=0)


def test_friction_buckets_are_evenly_spaced():
    rub = event("randomize_rigid_body_material", "{static_friction_range: [0, 1], num_buckets: 2}")
    assert make_brick(rub, "num_envs=32").sim.model_field("geom_friction")[
        :, 0, 0
    ].unique().tolist() == [0.25, 0.75]


@pytest.mark.parametrize(("operation", "mass"), [("add", 5.0), ("scale", 6.0), ("abs", 3.0)])
def test_mass_starts_from_the_default_at_every_reset(operation, mass):
    heavier = (
        f"{{mass_distribution_params: [3, 3], operation: {operation}, asset_cfg: {{name: brick}}}}"
    )
    env = make_brick(event("randomize_rigid_body_mass", heavier, "reset"))
    env.reset()
    env.scene["brick"].write_external_wrench(torch.tensor([1.0, 0, 0, 0.01, 0, 0]), everyone(env))
    env.scene.step(1)
    assert_rows(env.scene["brick"].data.free_joint[1][:, [0, 3]] / 0.01, [1 / mass, 2 / mass])


@pytest.mark.parametrize(
    ("distribution", "params", "median"),
    [("uniform", [1, 9], 5), ("log_uniform", [1, 9], 3), ("gaussian", [7, 1], 7)],
)
def test_the_distributions_of_mass(distribution, params, median):
    draws = f"{{mass_distribution_params: {params}, operation: abs, distribution: {distribution}}}"
    env = make_toy(
        event("randomize_rigid_body_mass", draws),
        "robot.actuators.slides.damping=0",
        "num_envs=1000",
    )
    masses = 0.05 / speed_after_a_newton(env)
    assert masses.median() == pytest.approx(median, rel=0.1) and masses.std() > 0.9


def test_the_centre_of_mass_moves_in_the_masked_envs():
    env = make_toy("num_envs=2")
    mdp.randomize_rigid_body_com(env, {"x": (0.03, 0.03), "z": (-0.01, -0.01)})(env, FIRST)
    env.scene.forward(everyone(env))
    shift = env.sim.subtree_com[:, 1] - env.sim.xpos[:, 1]
    torch.testing.assert_close(shift, torch.tensor([[0.03, 0, -0.01], [0, 0, 0]]))


def test_gains_change_the_servos_force():
    params = (
        "{stiffness_distribution_params: [2, 2], damping_distribution_params: [3, 3],"
        " operation: scale, asset_cfg: {joint_names: x}}"
    )
    gains = event("randomize_actuator_gains", params, "reset")
    env = make_toy(gains, "robot.actuators.slides.stiffness=10")
    env.reset()
    robot = env.scene["robot"]
    robot.write_joint_state(torch.tensor([0.1, 0.1]), 0.5, everyone(env))
    robot.data.joint_pos_target[:] = 0.4
    env.scene.forward(everyone(env))
    assert_rows(robot.data.applied_torque, [20 * 0.3 - 6 * 0.5, 10 * 0.3 - 2 * 0.5])


def test_a_reward_weight_changes_at_the_first_reset_after_its_step():
    params = "{term_name: closeness, weight: 6, num_steps: 3}"
    term = f"{{func: tenonlab.mdp.modify_reward_weight, params: {params}}}"
    env = make_toy("task.events=null", "task.episode_length_s=0.1", f"task.curriculum.later={term}")
    rewards = [env.step(torch.zeros(4, 2))[1] for _ in range(5)]
    assert_rows(torch.stack(rewards, 1), [0.1, 0.1, 0.1, 0.1, 0.3])


@pytest.mark.parametrize(
    ("name", "params", "message"),
    [
        ("push_by_setting_velocity", "{velocity_range: {yav: [0, 1]}}", "Did you mean 'yaw'"),
        ("push_by_setting_velocity", "{velocity_range: {x: [0, 1]}}", "fixed in place"),
        ("reset_joints_by_offset", "{position_range: [1, 0]}", "low <= high"),
        ("randomize_rigid_body_com", "{com_range: {roll: [0, 1]}}", "no axis 'roll'"),
        ("randomize_rigid_body_material", "{static_friction_range: [-1, 1]}", "negative"),
        (
            "randomize_rigid_body_material",
            "{static_friction_range: [1, 1], restitution_range: [0, 1]}",
            "Remove",
        ),
        ("randomize_actuator_gains", "{}", "or both"),
        (
            "randomize_rigid_body_mass",
            "{mass_distribution_params: [0, 1], operation: scale, distribution: log_uniform}",
            "above 0",
        ),
    ],
)
def test_a_bad_event_is_refused_at_build(name, params, message):
    with pytest.raises(ConfigError, match=rf"task\.events\.tested.*{message}"):
        make_toy(event(name, params, "reset"))
