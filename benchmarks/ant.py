"""The ant's steps/s beside Gymnasium's Ant-v5, with the same physics settings on the same cores.

python -m benchmarks.ant [--num-envs N] [--seconds S]

Every contender takes the same kind of random actions, with about the same share of resets, and is
driven through Gymnasium's vector API on NumPy arrays. Ant-v5 leaves out its contact forces, which
the task does not compute either.
"""

import argparse
import statistics
import time
from contextlib import ExitStack, closing
from functools import partial
from typing import NamedTuple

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
WARM_UP_STEPS = 50  # Past the first fall, into the steady mix of flight, contact and resets.
SYNC_ENVS = 32
ASYNC_WORKERS_PER_CORE = (1, 4, 8)
MAX_TILT = 1.2  # rad


class Rates(NamedTuple):
    """Median env steps per second."""

    tenonlab: float
    sync: float
    best_async: float
    async_workers: int


class Overturns(gym.Wrapper):
    """Ends an episode as the task does, so that both simulate ants in the same kind of state."""

    def step(self, action):
        obs, reward, _, truncated, info = self.env.step(action)
        quat_x, quat_y = obs[2:4]
        cos_tilt = 1 - 2 * (quat_x**2 + quat_y**2)
        return obs, reward, cos_tilt < np.cos(MAX_TILT), truncated, info


def ant_v5(options, frame_skip, episode_steps):
    env = gym.make(
        "Ant-v5",
        frame_skip=frame_skip,
        max_episode_steps=episode_steps,
        include_cfrc_ext_in_observation=False,
        contact_cost_weight=0.0,
        disable_env_checker=True,
    )
    for name, value in options.items():
        setattr(env.unwrapped.model.opt, name, value)
    return Overturns(env)


def steps_per_second(env, seconds):
    rng = np.random.default_rng(0)
    actions = rng.uniform(-1, 1, (64, *env.action_space.shape)).astype(np.float32)
    steps = 0
    elapsed = 0.0
    start = time.perf_counter()
    while elapsed < seconds:
        env.step(actions[steps % len(actions)])
        steps += 1
        elapsed = time.perf_counter() - start
    return steps * env.num_envs / elapsed


def median_rates(envs, seconds):
    """The contenders take turns, which evens out any other load on the machine."""
    for env in envs:
        env.reset(seed=0)
        for _ in range(WARM_UP_STEPS):
            env.step(env.action_space.sample())
    rates_by_env = [[] for _ in envs]
    for _ in range(ROUNDS):
        for env, rates in zip(envs, rates_by_env, strict=True):
            rates.append(steps_per_second(env, seconds / ROUNDS))
    return [statistics.median(rates) for rates in rates_by_env]


def compare(overrides, num_envs, seconds):
    worker_counts = [cpu_count() * each for each in ASYNC_WORKERS_PER_CORE]
    with ExitStack() as stack:

        def closed_later(env):
            return stack.enter_context(closing(env))

        task = tenonlab.make("ant", num_envs, overrides)
        ours = closed_later(NumpyVectorEnv(task))
        options = {name: getattr(task.sim.model.opt, name) for name in OPTIONS}
        make = partial(ant_v5, options, task.cfg.task.decimation, task.max_episode_length)
        asyncs = [closed_later(AsyncVectorEnv([make] * count)) for count in worker_counts]
        sync = closed_later(SyncVectorEnv([make] * SYNC_ENVS))
        our_rate, sync_rate, *async_rates = median_rates([ours, sync, *asyncs], seconds)
    best_async, workers = max(zip(async_rates, worker_counts, strict=True))
    return Rates(our_rate, sync_rate, best_async, workers)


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
        "| Physics settings | Tenon Lab | SyncVectorEnv | AsyncVectorEnv (workers) "
        "| Times Sync | Times Async |"
    )
    print("| --- | --- | --- | --- | --- | --- |")
    for name, overrides in SETTINGS.items():
        rates = compare(overrides, args.num_envs, args.seconds)
        cells = [
            name,
            f"{rates.tenonlab:,.0f}",
            f"{rates.sync:,.0f}",
            f"{rates.best_async:,.0f} ({rates.async_workers})",
            f"{rates.tenonlab / rates.sync:.1f}",
            f"{rates.tenonlab / rates.best_async:.1f}",
        ]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
