import copy

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import AutoresetMode, VectorEnv

import tenonlab
from tenonlab.base.errors import ConfigError, TenonError
from tenonlab.sim.view.opengl import find_backend

ANT = "tenonlab_tasks:Tenon-Ant-v0"
BOTH = pytest.mark.parametrize("make", [gym.make, gym.make_vec])


def truncations(env, steps):
    return [
        env.step(np.zeros(env.action_space.shape, np.float32))[3].tolist() for _ in range(steps)
    ]


def test_make_vec_gives_a_vector_env_that_is_still_the_torch_env():
    with gym.make_vec(ANT, 2, max_episode_steps=1) as env:
        assert isinstance(env, VectorEnv) and isinstance(env, tenonlab.ManagerBasedRLEnv)
        assert env.unwrapped is env and env.scene["robot"].data.joint_pos.shape == (2, 8)
        wrapped = gym.wrappers.vector.TransformReward(env, lambda reward: reward * 0)
        wrapped.reset(seed=0, options={"reset_mask": np.array([True, False])})
        obs, reward, _, _, info = wrapped.step(torch.zeros(2, 8))
        assert torch.equal(reward, torch.zeros(2)) and info["_final_obs"].all()
        assert not torch.equal(info["final_obs"]["policy"], obs["policy"])
        env.auto_reset = False
        assert wrapped.metadata["autoreset_mode"] == AutoresetMode.DISABLED
    assert wrapped.closed


@BOTH
def test_max_episode_steps_counts_for_each_env(make):
    with make(ANT, num_envs=2, max_episode_steps=3, render_mode=None) as env:
        assert truncations(env, 1) == [[False, False]]
        env.reset(mask=torch.tensor([False, True]))
        assert truncations(env, 6) == [[False, False], [True, False], [False, True]] * 2
        spec = env.spec
    with make(copy.deepcopy(spec)) as env:
        assert truncations(env, 3)[-1] == [True, True]


@BOTH
def test_minus_one_is_no_limit_and_mistakes_are_named(make):
    with make(ANT, num_envs=1, max_episode_steps=-1) as env:
        assert "max_episode_steps" not in env.termination_manager.active_terms
    with pytest.raises(ValueError, match="max_episode_steps"):
        make(ANT, num_envs=1, max_episode_steps=0)
    with pytest.raises(ConfigError, match="no render_mode 'human'"):
        make(ANT, render_mode="human")


def test_a_spec_survives_json():
    with gym.make(ANT, num_envs=2, max_episode_steps=1) as env:
        text = env.spec.to_json()
    with gym.make(EnvSpec.from_json(text)) as env:
        assert truncations(env, 1) == [[True, True]]


@pytest.mark.parametrize("mode", ["sync", "async"])
def test_gymnasium_can_batch_single_envs_itself(mode):
    # A process that has threads, as a test's may, is not safe to fork.
    options = {"context": "spawn"} if mode == "async" else {}
    wrappers = [gym.wrappers.RecordEpisodeStatistics]
    envs = gym.make_vec(ANT, 2, mode, options, wrappers, max_episode_steps=2)
    try:
        assert isinstance(envs, VectorEnv) and envs.single_action_space.shape == (8,)
        unseeded, _ = envs.reset()
        assert unseeded in envs.observation_space and (unseeded[0] != unseeded[1]).any()
        np.testing.assert_equal(envs.reset(seed=1), envs.reset(seed=1))
        assert truncations(envs, 3) == [[False, False], [True, True], [False, False]]
    finally:
        envs.close()


def test_make_draws_the_first_env_and_make_vec_draws_all():
    try:
        find_backend()
    except TenonError as error:
        pytest.skip(str(error))
    options = {"num_envs": 2, "overrides": ["task.view.size=[64,48]"], "render_mode": "rgb_array"}
    with gym.make(ANT, **options) as env, gym.make_vec(ANT, **options) as envs:
        first, second = envs.render()
        assert env.render().shape == (48, 64, 3) and env.metadata["render_modes"] == ["rgb_array"]
        assert np.allclose(env.render(), first, atol=2) and not np.allclose(first, second, atol=2)
