"""The velocity env against bare `mujoco.batch`, and how time and memory grow with the envs.

    python -m benchmarks.manager_cost [NUM_ENVS ...] [--steps N] [--overrides key=value ...]

The env runs as in training: guard, noise and pushes on, random actions, and episodes that end at
staggered times. The two take turns. Before each of its steps, and off the clock, the bare batch is
given the env's states and controls, so both meet the same contacts. It has the same compiled model,
randomises nothing, and reads nothing back.
"""

import argparse
import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np

from tenonlab_cli._process import prepare_process

TARGET = 0.85  # of the bare batch's speed
ACTION_STD = 0.4
WARM_UP = 25  # Steps, which take the robots past their first landing.


def clocks():
    return np.array([time.perf_counter(), time.process_time()])


def peak_bytes():
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def measure(num_envs, steps, overrides):
    """Each step's (wall, CPU) seconds for env and batch, the resets a step, and the env's bytes."""
    prepare_process()
    import torch
    from mujoco.batch import Batch

    import tenonlab

    def act(env):
        return ACTION_STD * torch.randn(env.action_space.shape)

    torch.manual_seed(0)
    # So that libraries are loaded before memory is counted.
    with tenonlab.make("velocity", 2, overrides) as small:
        small.step(act(small))
    bytes_before = peak_bytes()
    with tenonlab.make("velocity", num_envs, overrides) as env, torch.inference_mode():
        env.episode_length_buf.random_(env.max_episode_length)
        for _ in range(WARM_UP):
            env.step(act(env))
        memory = peak_bytes() - bytes_before

        batch = Batch(env.sim.model, num_envs, env.sim.threads)
        ours = []
        bare = []
        resets = 0
        for _ in range(steps):
            for name in ("qpos", "qvel", "qacc_warmstart"):
                batch.bind(name)[:] = getattr(env.sim, name)
            action = act(env)
            start = clocks()
            _, _, terminated, truncated, _ = env.step(action)
            ours.append(clocks() - start)
            resets += int((terminated | truncated).sum())
            batch.bind("ctrl")[:] = env.sim.ctrl
            start = clocks()
            batch.step(nstep=env.cfg.task.decimation)
            bare.append(clocks() - start)
    return np.array(ours), np.array(bare), resets / steps, memory


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "sizes", nargs="*", type=int, default=[1024, 2500, 5000, 10_000], metavar="NUM_ENVS"
    )
    parser.add_argument(
        "--steps", type=int, default=200, help="at 1,024 envs; larger sizes take fewer"
    )
    parser.add_argument("--overrides", nargs="*", default=[])
    args = parser.parse_args()

    print(
        f"| Envs | Env steps/s | Bare steps/s | Share of bare speed (target {TARGET}) "
        "| By CPU time | Resets a step | µs an env | MB | kB an env |"
    )
    print("| ---: " * 9 + "|")
    for size in args.sizes:
        # A process of its own, since freed memory is not always given back.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            steps = max(10, min(args.steps, args.steps * 1024 // size))
            ours, bare, resets, memory = pool.submit(measure, size, steps, args.overrides).result()
        step, _ = ours.mean(0)
        bare_step, _ = bare.mean(0)
        wall, cpu = bare.sum(0) / ours.sum(0)
        print(
            f"| {size:,} | {size / step:,.0f} | {size / bare_step:,.0f} "
            f"| {wall:.2f} | {cpu:.2f} | {resets:.1f} | {step / size * 1e6:.1f} "
            f"| {memory / 1e6:.0f} | {memory / size / 1e3:.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
