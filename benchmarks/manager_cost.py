"""The velocity env against bare `mujoco.batch`, and how its time and memory grow with the number of envs.

    python -m benchmarks.manager_cost [NUM_ENVS ...] [--steps N] [--overrides key=value ...]

The env runs as in training: guard, noise and pushes on, random actions, and episodes that end at staggered times.
The two take turns. Before each of its steps, and off the clock, the bare batch is given the env's states and controls,
so both meet the same contacts. It has the same compiled model, randomises nothing, and reads nothing back.
"""

import argparse
import multiprocessing
import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np

from tenonlab_cli.main import prepare_process

TARGET = 0.75
ACTION_STD = 0.4
WARM_UP = 25  # Steps, which take the robots past their first landing.


def clocks():
    return np.array([time.perf_counter(), time.process_time()])


def peak_bytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )


def measure(num_envs, steps, overrides):
    """Each step's (wall, CPU) seconds for the env and for the batch, the resets a step, and the env's bytes."""
    prepare_process()
    import torch
    from mujoco.batch import Batch

    import tenonlab

    def act(env):
        return ACTION_STD * torch.randn(env.action_space.shape)

    torch.manual_seed(0)
    with tenonlab.make(
        "velocity", 2, overrides
    ) as small:  # So that libraries are loaded before memory is counted.
        small.step(act(small))
    memory = -peak_bytes()
    with tenonlab.make("velocity", num_envs, overrides) as env, torch.inference_mode():
        env.episode_length_buf.random_(env.max_episode_length)
        for _ in range(WARM_UP):
            env.step(act(env))
        memory += peak_bytes()

        batch, ours, bare, resets = Batch(env.sim.model, num_envs, env.sim.threads), [], [], 0
        for _ in range(steps):
            for name in ("qpos", "qvel", "qacc_warmstart"):
                batch.bind(name)[:] = getattr(env.sim, name)
            action, start = act(env), clocks()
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
        f"| Envs | Env steps/s | Bare steps/s | Share of bare speed (target {TARGET}) | By CPU time "
        "| Resets a step | µs an env | MB | kB an env |"
    )
    print("| ---: " * 9 + "|")
    for size in args.sizes:
        # A process of its own, since freed memory is not always given back.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            steps = max(10, min(args.steps, args.steps * 1024 // size))
            ours, bare, resets, memory = pool.submit(measure, size, steps, args.overrides).result()
        (step, _), (bare_step, _), (wall, cpu) = (
            ours.mean(0),
            bare.mean(0),
            bare.sum(0) / ours.sum(0),
        )
        print(
            f"| {size:,} | {size / step:,.0f} | {size / bare_step:,.0f} | {wall:.2f} | {cpu:.2f} | {resets:.1f} "
            f"| {step / size * 1e6:.1f} | {memory / 1e6:.0f} | {memory / size / 1e3:.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
