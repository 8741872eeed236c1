"""What each library's own buffer holds after driving its adapter, against a plain env."""

import math

import numpy as np
import pytest
import torch
from skrl.agents.torch import ExperimentCfg
from skrl.agents.torch.ppo import PPO, PPO_CFG
from skrl.memories.torch import RandomMemory
from skrl.trainers.torch import SequentialTrainer
from stable_baselines3 import SAC

import tenonlab
from examples import sb3_sac, skrl_ppo
from tenonlab.base.errors import ConfigError
from tenonlab_rl.sb3 import Sb3VecEnv
from tenonlab_rl.skrl import SkrlEnv, use_final_observations
from toy import make_toy

STEPS = 12
# Episodes of five steps, of which some end early. The last observation is the episode's age.
TOY = [
    "task.episode_length_s=0.25",
    "task.terminations.out_of_bounds.params.limit=0.5",
    "task.observations.policy.terms.age={func: toy.step_count}",
    "num_envs=8",
]


def replayed(actions, *overrides, seed=None):
    """For each step: the last observations, the rewards, `terminated` and `truncated`."""
    with make_toy(*TOY, *overrides) as env:
        env.reset(seed=seed)
        steps = [env.step(action) for action in actions]
    results = [(extras["final_obs"]["policy"], *rest) for _, *rest, extras in steps]
    final, reward, terminated, truncated = (torch.stack(x) for x in zip(*results, strict=True))
    assert terminated.any() and truncated.any()
    return final, reward, terminated, truncated


@pytest.mark.parametrize("is_finite", [False, True])
def test_sac_stores_last_observations_and_bootstraps_from_time_outs_alone(is_finite):
    horizon = f"+task.is_finite_horizon={is_finite}"
    env = Sb3VecEnv(make_toy(*TOY, horizon))
    model = SAC("MlpPolicy", env, buffer_size=1000, learning_starts=1000, seed=3)
    buffer = model.learn(STEPS * 8).replay_buffer
    assert "Episode_Metrics/distance" in env.take_log()
    env.close()

    actions = model.policy.unscale_action(buffer.actions[:STEPS])
    final, reward, terminated, truncated = replayed(actions, horizon, seed=3)
    np.testing.assert_allclose(buffer.next_observations[:STEPS], final, atol=1e-5)
    np.testing.assert_allclose(buffer.rewards[:STEPS], reward, atol=1e-5)
    is_true_end = (buffer.dones * (1 - buffer.timeouts))[:STEPS] > 0
    assert (is_true_end == (terminated | (truncated & is_finite)).numpy()).all()
    assert not buffer.observations[1:STEPS][buffer.dones[: STEPS - 1] > 0][:, -1].any()


def test_sb3_gets_finite_bounds_and_one_set_of_attributes():
    with make_toy("task.actions.push.params.clip=null") as unbounded:
        with pytest.raises(ConfigError, match="action_limit"):
            Sb3VecEnv(unbounded)
        env = Sb3VecEnv(unbounded, group=None, action_limit=2.0)
        assert env.action_space.high.tolist() == [2, 2]
        assert env.reset().keys() == {"policy", "critic"}
        assert env.get_attr("step_dt", [0, 2]) == [0.05, 0.05]
        with pytest.raises(ConfigError, match="Leave out indices"):
            env.env_method("reset", indices=1)


class Age(skrl_ppo.Critic):
    def compute(self, inputs, role):
        return inputs["observations"][:, -1:], {}


def ppo_on(env, **settings):
    spaces = {key: getattr(env, key) for key in ("observation_space", "action_space", "device")}
    quiet = ExperimentCfg(write_interval=0, checkpoint_interval=0)
    return PPO(
        models={"policy": skrl_ppo.Actor(**spaces), "value": Age(**spaces)},
        memory=RandomMemory(memory_size=STEPS + 1, num_envs=env.num_envs, device=env.device),
        cfg=PPO_CFG(rollouts=STEPS + 1, discount_factor=0.5, experiment=quiet, **settings),
        **spaces,
    )


def test_skrl_bootstraps_from_the_last_observation_and_acts_on_the_first():
    with make_toy(*TOY) as toy:
        env = SkrlEnv(toy)
        with pytest.raises(ConfigError, match="time_limit_bootstrap=True"):
            use_final_observations(ppo_on(env))
        agent = ppo_on(env, time_limit_bootstrap=True)
        use_final_observations(agent)
        settings = {
            "timesteps": STEPS,
            "disable_progressbar": True,
            "close_environment_at_exit": False,
        }
        SequentialTrainer(env=env, agents=agent, cfg=settings).train()
        torch.testing.assert_close(env.state(), toy.get_observations()["critic"])
        assert agent.tracking_data["Episode_Metrics/distance"]

    def stored(name):
        return agent.memory.get_tensor_by_name(name)[:STEPS]

    _, reward, terminated, truncated = replayed(stored("actions"))
    torch.testing.assert_close(stored("rewards")[..., 0], reward + 0.5 * 5 * truncated)
    assert stored("terminated")[..., 0].equal(terminated)
    assert not stored("observations")[1:][(terminated | truncated)[:-1]][:, -1].any()


def test_the_examples_run():
    with tenonlab.make("reach", 4, ["task.episode_length_s=0.5"]) as env:
        errors = list(sb3_sac.train(Sb3VecEnv(env), rounds=2))
        assert len(errors) == 2 and all(map(math.isfinite, errors))
        before = env.common_step_counter
        list(skrl_ppo.train(SkrlEnv(env), rounds=1, steps=skrl_ppo.ROLLOUT))
        assert env.common_step_counter == before + skrl_ppo.ROLLOUT
