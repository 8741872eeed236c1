"""Learn `reach` with skrl's PPO.

python examples/skrl_ppo.py [key=value ...]
"""

import sys
from collections.abc import Iterator

import torch
from skrl.agents.torch import ExperimentCfg
from skrl.agents.torch.ppo import PPO, PPO_CFG
from skrl.memories.torch import RandomMemory
from skrl.models.torch import DeterministicMixin, GaussianMixin, Model
from skrl.resources.preprocessors.torch import RunningStandardScaler
from skrl.trainers.torch import SequentialTrainer, SequentialTrainerCfg
from torch import nn

import tenonlab
from tenonlab import mdp
from tenonlab_rl.skrl import SkrlEnv, use_final_observations

ROLLOUT = 16  # steps of every env
WIDTH = 128


def mlp(inputs: int, outputs: int) -> nn.Module:
    hidden = [nn.Linear(inputs, WIDTH), nn.ELU(), nn.Linear(WIDTH, WIDTH), nn.ELU()]
    return nn.Sequential(*hidden, nn.Linear(WIDTH, outputs))


class Actor(GaussianMixin, Model):
    def __init__(self, **spaces) -> None:
        Model.__init__(self, **spaces)
        GaussianMixin.__init__(self)
        self.net = mlp(self.num_observations, self.num_actions)
        self.log_std = nn.Parameter(torch.full((self.num_actions,), -1.0))

    def compute(self, inputs, role):
        return self.net(inputs["observations"]), {"log_std": self.log_std}


class Critic(DeterministicMixin, Model):
    def __init__(self, **spaces) -> None:
        Model.__init__(self, **spaces)
        DeterministicMixin.__init__(self)
        self.net = mlp(self.num_observations, 1)

    def compute(self, inputs, role):
        return self.net(inputs["observations"]), {}


def train(env: SkrlEnv, rounds: int, steps: int) -> Iterator[None]:
    """Yield after each round of so many steps of every env."""
    spaces = {
        "observation_space": env.observation_space,
        "action_space": env.action_space,
        "device": env.device,
    }
    cfg = PPO_CFG(
        rollouts=ROLLOUT,
        learning_epochs=4,
        mini_batches=4,
        discount_factor=0.9,
        gae_lambda=0.8,
        time_limit_bootstrap=True,
        observation_preprocessor=RunningStandardScaler,
        observation_preprocessor_kwargs={"size": env.observation_space, "device": env.device},
        experiment=ExperimentCfg(write_interval=0, checkpoint_interval=0),
    )
    agent = PPO(
        models={"policy": Actor(**spaces), "value": Critic(**spaces)},
        memory=RandomMemory(memory_size=ROLLOUT, num_envs=env.num_envs, device=env.device),
        cfg=cfg,
        **spaces,
    )
    use_final_observations(agent)
    settings = SequentialTrainerCfg(
        timesteps=steps, disable_progressbar=True, close_environment_at_exit=False
    )
    trainer = SequentialTrainer(env=env, agents=agent, cfg=settings)
    for _ in range(rounds):
        trainer.train()
        yield


if __name__ == "__main__":
    with tenonlab.make("reach", 256, sys.argv[1:]) as task_env:
        torch.manual_seed(task_env.cfg.seed)
        hand = mdp.SceneEntityCfg(site_names="fingertip").resolved(task_env.scene)
        # Goals change every 60 steps, so a round ends 56 steps after one was drawn.
        for number, _ in enumerate(train(SkrlEnv(task_env), rounds=12, steps=11 * ROLLOUT)):
            error = mdp.position_command_error(task_env, "ee_pose", hand).mean()
            print(f"round {number:2d}   {1000 * error:5.1f} mm from the goal", flush=True)
