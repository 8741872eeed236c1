"""The ant's steps/s beside Gymnasium's Ant-v5, with the same physics settings on the same cores.

python -m benchmarks.ant [--num-envs N] [--seconds S]

Every contender takes the same kind of random actions, with about the same share of resets, and is driven through
Gymnasium's vector API on NumPy arrays. Ant-v5 leaves out its contact forces, which the task does not compute either.
"""

import argparse
import statistics
import time
from contextlib import ExitStack, closing
from functools import partial

import gymnasium as gym
import numpy as np
import torch
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv

import tenonlab
from tenonlab.base.kernels import cpu_count
from tenonlab_rl.gymnasium import NumpyVectorEnv

SETTINGS = {
    "the task's (implicitfast)": [],
    "Ant-v5's (RK4)": [
        "task.physics.integrator=rk4",
        "sim.iterations=100",
        "sim.ls_iterations=50",
        "sim.tolerance=1e-8",
    ],
}
OPTIONS = (
    "timestep",
    "integrator",
    "cone",
    "impratio",
    "solver",
    "iterations",
    "ls_iterations",
    "tolerance",
)
ROUNDS = 5


class Overturns(gym.Wrapper):
    """Ends an episode as the task does, so that both simulate ants in the same kind of state."""

    def step(self, action):
        obs, reward, _, truncated, info = self.env.step(action)
        return obs, reward, 1 - 2 * (obs[2] ** 2 + obs[3] ** 2) < np.cos(1.2), truncated, info


def ant_v5(options, frame_skip, episode_steps):
    light = {
        "include_cfrc_ext_in_observation": False,
        "contact_cost_weight": 0.0,
        "disable_env_checker": True,
    }
    env = gym.make("Ant-v5", frame_skip=frame_skip, max_episode_steps=episode_steps, **light)
    for name, value in options.items():
        setattr(env.unwrapped.model.opt, name, value)
    return Overturns(env)


def steps_per_second(env, seconds):
    actions = (
        np.random.default_rng(0).uniform(-1, 1, (64, *env.action_space.shape)).astype(np.float32)
    )
    steps, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < seconds:
        env.step(actions[steps % len(actions)])
        steps += 1
    return steps * env.num_envs / elapsed


def compare(overrides, num_envs, seconds):
    """Median rates: ours, Sync's, and Async's at its best number of workers. Taking turns evens out the load."""
    with ExitStack() as stack:
        ours = stack.enter_context(
            closing(NumpyVectorEnv(tenonlab.make("ant", num_envs, overrides)))
        )
        task = ours.env
        options = {name: getattr(task.sim.model.opt, name) for name in OPTIONS}
        make = partial(ant_v5, options, task.cfg.task.decimation, task.max_episode_length)
        workers = [cpu_count() * each for each in (1, 4, 8)]
        peers = [AsyncVectorEnv([make] * count) for count in workers]
        envs = [
            ours,
            *(stack.enter_context(closing(env)) for env in (SyncVectorEnv([make] * 32), *peers)),
        ]
        for env in envs:
            env.reset(seed=0)
            for _ in range(
                50
            ):  # Past the first fall, into the steady mix of flight, contact and resets.
                env.step(env.action_space.sample())
        rounds = [[steps_per_second(env, seconds / ROUNDS) for env in envs] for _ in range(ROUNDS)]
    tenon, sync, *parallel = map(statistics.median, zip(*rounds, strict=True))
    return tenon, sync, *max(zip(parallel, workers, strict=True))


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--num-envs", type=int, default=256, help="of Tenon Lab")
    parser.add_argument("--seconds", type=float, default=4.0, help="for each contender and setting")
    args = parser.parse_args()
    torch.set_num_threads(1)  # Its idle threads would spin on the engine's cores.
    print(f"Env steps/s on {cpu_count()} cores. The targets are 2 times Sync, and above Async.\n")
    print(
        "| Physics settings | Tenon Lab | SyncVectorEnv | AsyncVectorEnv (workers) | Times Sync | Times Async |"
    )
    print("| --- | --- | --- | --- | --- | --- |")
    for name, overrides in SETTINGS.items():
        tenon, sync, parallel, workers = compare(overrides, args.num_envs, args.seconds)
        rates = f"{tenon:,.0f} | {sync:,.0f} | {parallel:,.0f} ({workers})"
        print(f"| {name} | {rates} | {tenon / sync:.1f} | {tenon / parallel:.1f} |", flush=True)


if __name__ == "__main__":
    main()
