import math

import gymnasium as gym
import pytest
import torch

import tenonlab
from quadruped import FACING_LEFT, assert_rows, make_quadruped, place, velocity_config
from tenonlab import mdp
from tenonlab.base.errors import ConfigError
from tenonlab_tasks import locomotion

WALK = (0.5, 0.0, 0.0)


@pytest.fixture(scope="module")
def env():
    with make_quadruped(
        "task.gait_frequency=1.25", auto_reset=False
    ) as env:  # A stride of 40 steps.
        yield env


def reward(env, name, step):
    env.episode_length_buf[:] = step
    return env.reward_manager.terms[name]()


@pytest.mark.parametrize(
    ("step", "command", "expected"),
    [
        (0, WALK, [0, 1]),
        (10, WALK, [1, 0]),
        (25, (0.0, 0.0, 0.1), [-(0.5**0.5)] * 2),
        (10, (0.01, 0.0, 0.0), [0, 0]),
    ],
)
def test_the_gait_clock(env, step, command, expected):
    place(env, command=command)
    env.episode_length_buf[:] = step
    assert_rows(mdp.gait_clock(env, "base_velocity", 1.25), torch.tensor(expected).float())


def test_lift_is_paid_for_the_diagonal_whose_turn_it_is(env):
    place(env, command=WALK)
    robot = env.scene["robot"]
    heights = env.sim.xpos[..., 2]
    heights[:] = 0.0
    heights[:, [robot.ids["body"][foot] for foot in robot.find("body", ["LF_FOOT", "RH_FOOT"])]] = (
        0.12
    )
    assert_rows(reward(env, "trot_lift", 10), 1.0)
    assert_rows(reward(env, "trot_lift", 20), math.exp(-2 * 1.2**2))
    assert_rows(reward(env, "trot_lift", 30), math.exp(-4 * 1.2**2))


def test_support_is_paid_for_the_other_diagonal(env):
    place(env, command=WALK)
    sensor = env.scene["contact_forces"]
    assert_rows(reward(env, "trot_support", 10), 0.0)
    sensor.force[:, sensor.find("body", ["LF_FOOT", "RF_FOOT", "LH_FOOT"])] = torch.tensor(
        [100.0, 250.0, 150.0]
    )
    assert_rows(reward(env, "trot_support", 10), (400 - 100) / 500)
    assert_rows(reward(env, "trot_support", 25), -0.6 * 0.5**0.5)


def test_the_trunks_height_counts_as_a_share_of_its_start(env):
    place(env, pos=(0.0, 0.0, 0.3))
    assert_rows(locomotion.trunk_height_l2(env, share=0.8), (0.8 - 0.3 / 0.6) ** 2)


def test_a_trot_needs_four_feet():
    with pytest.raises(ConfigError, match="four feet"):
        make_quadruped("robot.selections.feet=L._FOOT")


def test_the_errors_are_the_planar_norm_and_the_yaw_rate(env):
    place(
        env, quat=FACING_LEFT, lin=(0.0, 1.0, 5.0), ang=(1.0, 1.0, 0.5), command=(0.7, 0.4, -0.25)
    )
    assert_rows(locomotion.lin_vel_error(env, "base_velocity"), 0.5)
    assert_rows(locomotion.ang_vel_error(env, "base_velocity"), 0.75)


def test_a_robot_dropped_on_its_back_counts_as_a_fall(env):
    place(env, pos=(0.0, 0.0, 0.2), quat=(0.0, 1.0, 0.0, 0.0))
    env.sim.qpos[1, 2:7] = torch.tensor([0.6, 1.0, 0.0, 0.0, 0.0])
    for _ in range(10):
        terminated = env.step(torch.zeros(2, 12))[2]
    assert terminated.tolist() == [True, False]
    assert env.metrics_manager.get_term("fall_rate").tolist() == [1, 0]


def test_the_gym_id_builds_the_task_with_its_noise_and_randomisation():
    with gym.make("tenonlab_tasks:Tenon-Velocity-Flat-AnymalC-v0", num_envs=256) as env:
        obs, _ = env.reset()
        assert (env.step_dt, env.max_episode_length, env.action_space.shape) == (
            0.02,
            1000,
            (256, 12),
        )
        noise = [0.1] * 3 + [0.2] * 3 + [0.05] * 3 + [0] * 3 + [0.01] * 12 + [1.5] * 12 + [0] * 14
        assert (obs["policy"] - obs["critic"]).abs().amax(0).tolist() == pytest.approx(
            noise, rel=0.05
        )
        friction = env.sim.model_field("geom_friction")[
            :, env.sim.model.geom("robot/LF_foot").id, 0
        ]
        mass = env.sim.model_field("body_mass")[:, 1] / 26.3732
        assert [*friction.aminmax(), *mass.aminmax()] == pytest.approx(
            [0.4, 1.25, 0.8, 1.25], abs=0.02
        )


def test_the_task_runs_on_the_published_urdf(reference_urdf):
    config = velocity_config().merge({"robot.model": str(reference_urdf("anymal_c"))})
    with tenonlab.make(
        config, 2, ["task.events.reset_base=null", "task.events.reset_robot_joints=null"]
    ) as env:
        for _ in range(100):
            assert not env.step(torch.zeros(2, 12))[2].any()
        sensor, weight = env.scene["contact_forces"], 9.81 * env.sim.model_field("body_mass").sum(1)
        carried = sensor.net_forces_w[:, sensor.find("body", ".*_FOOT"), 2].sum(1)
        torch.testing.assert_close(carried, weight, rtol=0.05, atol=0)
