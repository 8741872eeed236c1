"""Learn `reach` with Stable-Baselines3's SAC.

python examples/sb3_sac.py [key=value ...]
"""

import sys
from collections.abc import Iterator

from stable_baselines3 import SAC
from stable_baselines3.common.vec_env import VecNormalize

import tenonlab
from tenonlab_rl.sb3 import Sb3VecEnv

ERROR = "Episode_Metrics/position_error"


def train(env: Sb3VecEnv, rounds: int) -> Iterator[float]:
    """After each round of episodes, yield how far from the goal they ended, in m."""
    model = SAC(
        "MlpPolicy",
        VecNormalize(env, gamma=0.9),
        gamma=0.9,
        learning_rate=1e-3,
        learning_starts=10 * env.num_envs,
        gradient_steps=4,
        tau=0.02,
        ent_coef="auto_0.02",
        policy_kwargs={"net_arch": [128, 128]},
        seed=env.env.cfg.seed,
    )
    for _ in range(rounds):
        model.learn(env.num_envs * env.env.max_episode_length, reset_num_timesteps=False)
        yield env.take_log()[ERROR]


if __name__ == "__main__":
    with tenonlab.make("reach", 64, ["task.episode_length_s=4", *sys.argv[1:]]) as task_env:
        for number, error in enumerate(train(Sb3VecEnv(task_env), rounds=20)):
            print(f"round {number:2d}   {1000 * error:5.1f} mm from the goal", flush=True)
