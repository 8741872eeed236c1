"""SoftDTW against pysdtw and tslearn on the same CPU threads, and the imitation reward's cost.

python -m benchmarks.softdtw [--threads N] [--seconds S]
"""

import argparse
import time
from functools import partial

import numba
import pysdtw
import torch
from tslearn.metrics import SoftDTWLossPyTorch

from tenonlab import SoftDTW
from tenonlab.base.kernels import cpu_count
from tenonlab_tasks.assembly.demonstrations.imitation import Imitation

SHAPES = [(128, 10, 100, 3), (32, 256, 256, 16)]  # B, N, M, D
ROUNDS = 3
WINDOW = 10  # positions


def milliseconds(calls, seconds):
    """The median time of each call. They take turns, so that a change of load meets them all."""
    times = [[] for _ in calls]
    for _ in range(ROUNDS):
        for call, own_times in zip(calls, times, strict=True):
            call()  # compiles, and lets the last library's threads go idle
            end = time.perf_counter() + seconds / ROUNDS
            while time.perf_counter() < end:
                start = time.perf_counter()
                call()
                own_times.append(time.perf_counter() - start)
    return [1e3 * torch.tensor(own_times).median().item() for own_times in times]


def forward(loss, x, y):
    with torch.no_grad():
        return loss(x, y)


def forward_and_backward(loss, x, y):
    values = loss(x, y)
    torch.autograd.grad(values.sum(), (x, y))
    return values


def time_with_peers(run, gamma, x, y, seconds):
    """The milliseconds of Tenon Lab, pysdtw and tslearn, once their values are seen to agree."""
    ours = partial(run, SoftDTW(gamma=gamma), x, y)
    peers = [
        partial(run, pysdtw.SoftDTW(gamma=gamma, use_cuda=False), x, y),
        partial(run, SoftDTWLossPyTorch(gamma=gamma), x, y),
    ]
    for peer in peers:
        torch.testing.assert_close(ours(), peer(), rtol=1e-4, atol=0)
    return milliseconds([ours, *peers], seconds)


def compare_with_peers(seconds):
    print(
        "| B, N, M, D | γ | Pass | Tenon Lab (ms) | pysdtw (ms) | tslearn (ms) "
        "| Times as fast as the faster |"
    )
    print("| --- | --- | --- | --- | --- | --- | --- |")
    for batch, n, m, features in SHAPES:
        x = torch.randn(batch, n, features, requires_grad=True)
        y = torch.randn(batch, m, features, requires_grad=True)
        for gamma in (0.01, 1.0):
            for run in (forward, forward_and_backward):
                ours, pysdtw_ms, tslearn_ms = time_with_peers(run, gamma, x, y, seconds)
                name = run.__name__.replace("_", " ")
                ratio = min(pysdtw_ms, tslearn_ms) / ours
                print(
                    f"| {batch}, {n}, {m}, {features} | {gamma:g} | {name} "
                    f"| {ours:.2f} | {pysdtw_ms:.2f} | {tslearn_ms:.2f} | {ratio:.1f} |",
                    flush=True,
                )


def demonstrations(count=100, points=100, disassembly_distance=0.03):
    """From a fan of starts to the top of the socket, then straight down, with a little jitter."""
    top = torch.tensor([0.0, 0.0, disassembly_distance])
    least_start = top + torch.tensor([-0.015, -0.015, 0.005])
    starts = least_start + torch.rand(count, 1, 3) * torch.tensor([0.03, 0.03, 0.02])
    share = torch.linspace(0, 2, points)[:, None]
    paths = torch.where(share < 1, starts.lerp(top, share), top * (2 - share))
    return paths + 2e-5 * torch.randn(count, points, 3)


def random_windows(paths, envs):
    """Windows that span from one point to a whole demonstration, a few millimetres off it."""
    first, last = torch.rand(2, envs, 1).sort(0).values * (paths.shape[1] - 1)
    along = first.lerp(last, torch.linspace(0, 1, WINDOW)).long()
    chosen = torch.randint(len(paths), (envs, 1))
    return paths[chosen, along] + 0.003 * torch.randn(envs, WINDOW, 3)


def time_the_reward(threads, seconds):
    print("| Imitation reward: envs | γ | ms | µs an env |")
    print("| --- | --- | --- | --- |")
    paths = demonstrations()
    for gamma in (0.0, 0.1):
        for envs in (128, 1280):
            recent = random_windows(paths, envs)
            groups = torch.zeros(envs, dtype=torch.long)
            reward = Imitation(paths[None], groups, window=WINDOW, gamma=gamma, threads=threads)
            (cost,) = milliseconds([partial(reward, recent)], seconds)
            print(f"| {envs} | {gamma:g} | {cost:.2f} | {1e3 * cost / envs:.2f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--threads", type=int, default=cpu_count(), help="for every library")
    parser.add_argument("--seconds", type=float, default=0.45, help="spent on each timing")
    args = parser.parse_args()
    torch.manual_seed(0)
    numba.set_num_threads(args.threads)
    torch.set_num_threads(args.threads)
    print(f"CPU threads: {args.threads}. Median wall time, float32.\n")
    compare_with_peers(args.seconds)
    print()
    time_the_reward(args.threads, args.seconds)


if __name__ == "__main__":
    main()
