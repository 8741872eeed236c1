import math

import gymnasium as gym
import pytest
import torch

import tenonlab
from policies import inner_term
from tenonlab.base.files import locate
from tenonlab.base.manifest import read_manifest
from tenonlab.config.compose import compose
from tenonlab.managers.describe import describe_policy
from tenonlab.math.rotation import quat_from_yaw
from tenonlab.mdp import SceneEntityCfg
from tenonlab.mdp.pretrained.compatibility import require_match
from tenonlab_rl.train import train
from tenonlab_tasks.navigation import at_goal, touched_in_step

WALKER = locate("package://tenonlab_tasks/navigation/walker.pt")
STILL = torch.zeros(4, 3)


@pytest.fixture(scope="module")
def built():
    with gym.make(
        "tenonlab_tasks:Tenon-Navigation-Flat-AnymalC-v0", num_envs=4, auto_reset=False
    ) as env:
        yield env


@pytest.fixture
def env(built):
    built.reset(seed=0)
    return built


def test_the_task_runs_at_5_hz_for_8_s_with_goals_within_3_m(env):
    assert (env.step_dt, env.max_episode_length, inner_term(env).decimation) == (
        pytest.approx(0.2),
        40,
        4,
    )
    assert env.single_action_space == gym.spaces.Box(-1.0, 1.0, (3,))
    goals = []
    for _ in range(50):
        env.reset()
        goals.append(env.command_manager.get_term("pose_command").pos_command_w[:, :2].clone())
    assert 2.9 < torch.cat(goals).abs().max() <= 3


def test_the_shipped_walker_takes_a_proportional_controller_to_every_goal(env):
    obs, goal = env.get_observations(), env.command_manager.get_term("pose_command").pos_command_w
    start = goal.clone()
    for _ in range(env.max_episode_length):
        assert torch.equal(goal, start)
        command = 2 * obs["policy"][:, [6, 7, 9]]
        # The walker can fall at full speed on all three axes at once.
        obs, _, terminated, truncated, extras = env.step(
            command / command.norm(dim=1, keepdim=True).clamp(min=1)
        )
        assert not terminated.any()
    assert truncated.all()
    assert (env.sim.qpos[:, :2] - start[:, :2]).norm(dim=1).max() < 0.25
    assert (
        extras["log"]["Episode_Metrics/success"],
        extras["log"]["Episode_Metrics/fall_rate"],
    ) == (1, 0)


def test_success_needs_both_the_place_and_the_heading(env):
    goal, everyone = env.command_manager.get_term("pose_command"), torch.ones(4, dtype=torch.bool)
    offsets = torch.tensor([[0.17, 0.17, -0.2], [0.18, -0.18, 0], [0, 0, 0], [0, 0, 0]])
    turns = torch.tensor([0.29, 0, -0.31, 2 * math.pi - 0.29])
    pose = goal.pos_command_w + offsets, quat_from_yaw(goal.heading_command_w + turns)
    env.scene["robot"].write_root_pose(*pose, everyone)
    env.scene.forward(everyone)
    params = env.metrics_manager.get_term_cfg("success").params
    assert at_goal(env, **params).tolist() == [True, False, False, True]
    env.termination_manager.terminated[0] = True
    assert at_goal(env, **params).tolist() == [False, False, False, True]


def test_a_fall_counts_even_if_the_trunk_is_off_the_ground_again_by_the_end_of_the_step(env):
    env.sim.qpos[1, 2:7] = torch.tensor([0.15, 0, 1, 0, 0])
    env.sim.qvel[1, 2] = -1.0
    env.scene.step(16)
    assert env.scene["contact_forces"].force[1] > 1
    env.sim.qpos[1, 2] = 1.5
    for _ in range(6):
        env.scene.step(4)
    assert env.scene["contact_forces"].force.max() == 0
    trunk = SceneEntityCfg("contact_forces")
    assert touched_in_step(env, trunk).tolist() == [False, True, False, False]


def test_a_robot_on_its_back_ends_its_episode_as_a_fall(env):
    env.sim.qpos[2, 2:7] = torch.tensor([0.2, 0, 1, 0, 0])
    _, reward, terminated, _, extras = env.step(STILL)
    assert terminated.tolist() == [False, False, True, False]
    assert (extras["log"]["Episode_Metrics/fall_rate"], reward.argmin()) == (1, 2)


def test_the_guard_contains_a_nan_in_the_walker(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with tenonlab.make("navigation", 4, ["guard.max_fault_rate=1"]) as env:
        inner_term(env).actions.action[3] = torch.nan
        ended = [env.step(STILL)[3].tolist() for _ in range(3)]
        assert ended == [[False, False, False, True], [False] * 4, [False] * 4]
        assert inner_term(env).actions.action.isfinite().all()


@pytest.mark.filterwarnings("error:The low-level policy")
def test_the_shipped_walker_is_small_and_fits_the_velocity_task_as_it_is_now():
    assert WALKER.stat().st_size < 200_000
    with tenonlab.make("velocity", 1) as env:
        now = describe_policy(env, {"policy": env.observation_manager.groups["policy"]})
    require_match(shipped := read_manifest(WALKER), now)
    assert shipped.control_rate == now.control_rate


def test_a_velocity_run_becomes_the_walker_by_the_cure_that_its_checkpoint_gets(tmp_path):
    quick = [
        "task.evaluation.episodes=2",
        "task.episode_length_s=0.4",
        "num_envs=2",
        "agent.num_steps_per_env=2",
    ]
    train(
        compose(["task=velocity", "max_iterations=1", *quick]).merge(
            {"run_dir": str(walker := tmp_path / "walker")}
        )
    )
    config = compose(["task=navigation", "max_iterations=1", *quick]).merge(
        {"run_dir": str(tmp_path / "navigator")}
    )
    with pytest.raises(
        tenonlab.ConfigError, match=r"^task.policy_path: .* training checkpoint"
    ) as error:
        train(config.merge({"task.policy_path": str(next(walker.glob("checkpoints/*.pt")))}))
    summary = train(
        config.merge({"task.policy_path": str(error.value).partition("Set this key to ")[2]})
    )
    assert (summary["task"], summary["env_steps"]) == ("navigation", 4)
    assert {"success", "fall_rate"} <= summary.keys()
