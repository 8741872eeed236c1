"""SoftDTW against pysdtw and tslearn on the same CPU threads, and the cost of the imitation reward.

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

SHAPES = [(128, 10, 100, 3), (32, 256, 256, 16)]


def milliseconds(calls, seconds):
    """The median time of each call. They take turns, so that a change in the machine's load meets them all."""
    times = [[] for _ in calls]
    for _ in range(3):
        for call, own in zip(calls, times, strict=True):
            call()  # compiles, and lets the last library's threads go idle
            end = time.perf_counter() + seconds / 3
            while (start := time.perf_counter()) < end:
                call()
                own.append(time.perf_counter() - start)
    return [1e3 * torch.tensor(own).median().item() for own in times]


def forward(loss, x, y):
    with torch.no_grad():
        return (loss(x, y),)


def forward_and_backward(loss, x, y):
    values = loss(x, y)
    return values, *torch.autograd.grad(values.sum(), (x, y))


def compare_with_peers(seconds):
    print(
        "| B, N, M, D | γ | Pass | Tenon Lab (ms) | pysdtw (ms) | tslearn (ms) | Times as fast as the faster |"
    )
    print("| --- | --- | --- | --- | --- | --- | --- |")
    for batch, n, m, features in SHAPES:
        x, y = (torch.randn(batch, length, features, requires_grad=True) for length in (n, m))
        for gamma in (0.01, 1.0):
            losses = (
                SoftDTW(gamma=gamma),
                pysdtw.SoftDTW(gamma=gamma, use_cuda=False),
                SoftDTWLossPyTorch(gamma=gamma),
            )
            for run in (forward, forward_and_backward):
                calls = [partial(run, loss, x, y) for loss in losses]
                for peer in calls[1:]:
                    torch.testing.assert_close(calls[0]()[0], peer()[0], rtol=1e-4, atol=0)
                ours, *peers = milliseconds(calls, seconds)
                cells = [
                    f"{batch}, {n}, {m}, {features}",
                    f"{gamma:g}",
                    run.__name__.replace("_", " "),
                ]
                cells += [f"{value:.2f}" for value in (ours, *peers)] + [f"{min(peers) / ours:.1f}"]
                print("|", " | ".join(cells), "|", flush=True)


def demonstrations(count=100, points=100, lift=0.03):
    """From a fan of starts to the top of the socket, then straight down, with the jitter of a recording."""
    top = torch.tensor([0.0, 0.0, lift])
    starts = (
        top
        + torch.tensor([-0.015, -0.015, 0.005])
        + torch.rand(count, 1, 3) * torch.tensor([0.03, 0.03, 0.02])
    )
    share = torch.linspace(0, 2, points)[:, None]
    return torch.where(share < 1, starts.lerp(top, share), top * (2 - share)) + 2e-5 * torch.randn(
        count, points, 3
    )


def time_the_reward(threads, seconds):
    print("| Imitation reward: envs | γ | ms | µs an env |")
    print("| --- | --- | --- | --- |")
    paths = demonstrations()
    for gamma in (0.0, 0.1):
        for envs in (128, 1280):
            # Windows that span anything from one point to a whole demonstration, a few millimetres off it.
            ends = torch.rand(2, envs, 1).sort(0).values * (paths.shape[1] - 1)
            along = ends[0].lerp(ends[1], torch.linspace(0, 1, 10)).long()
            recent = paths[torch.randint(len(paths), (envs, 1)), along] + 0.003 * torch.randn(
                envs, 10, 3
            )
            reward = Imitation(
                paths[None], torch.zeros(envs, dtype=torch.long), gamma=gamma, threads=threads
            )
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
