"""What the guard adds to a step, history and polls included.

    python -m benchmarks.guard_cost
    python -m benchmarks.guard_cost velocity:4096 --overrides sim=warp

One env has the guard on and one has it off. They get the same actions, so they do the same physics,
and they take turns, so they meet the same load. A round lasts as long as the guard's history, so
each holds one snapshot.
"""

import argparse
import statistics
import time

from tenonlab_cli._process import prepare_process

TARGET = 0.05  # of a step's time
ACTION_STD = 0.4


def timed_step(env, action, poll):
    """The seconds of one step, and of a poll after it if asked."""
    import torch

    start = time.perf_counter()
    env.step(action)
    if poll:
        env.poll_finite_validation()
    if env.device.type == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter() - start


def measure(task, num_envs, rounds, overrides):
    """The seconds of a step in each round, with the guard off and on."""
    import torch

    import tenonlab

    off = tenonlab.make(task, num_envs, [*overrides, "guard.mode=off"])
    on = tenonlab.make(task, num_envs, [*overrides, "guard.mode=contain"])
    steps = on.guard.cfg.history
    seconds = {off: [], on: []}
    torch.manual_seed(0)
    with off, on, torch.inference_mode():
        for _ in range(rounds + 1):
            spent = {off: 0.0, on: 0.0}
            for step in range(steps):
                action = ACTION_STD * torch.randn(on.action_space.shape, device=on.device)
                order = (off, on) if step % 2 else (on, off)
                for env in order:
                    spent[env] += timed_step(env, action, poll=step == steps - 1)
            for env, total in spent.items():
                seconds[env].append(total / steps)
        same_work = not on.guard.faults and torch.equal(on.sim.qpos, off.sim.qpos)
        if on.device.type == "cpu" and not same_work:
            raise SystemExit("The two envs did not do the same work.")
    return seconds[off][1:], seconds[on][1:]  # The first round warms up.


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "cases",
        nargs="*",
        default=["velocity:512", "velocity:1024", "assembly:128"],
        metavar="TASK:N",
    )
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--overrides", nargs="*", default=[])
    args = parser.parse_args()
    prepare_process()

    print(
        f"| Task | Envs | Step, guard off (ms) | Guard on (ms) | Cost (target {TARGET:.0%}) "
        "| Quartiles of the rounds |"
    )
    print("| --- | ---: | ---: | ---: | ---: | ---: |")
    for case in args.cases:
        task, num_envs = case.split(":")
        off, on = measure(task, int(num_envs), args.rounds, args.overrides)
        costs = [guarded / bare - 1 for bare, guarded in zip(off, on, strict=True)]
        low, cost, high = statistics.quantiles(costs, n=4)
        off_ms = statistics.median(off) * 1e3
        on_ms = statistics.median(on) * 1e3
        print(
            f"| {task} | {num_envs} | {off_ms:.2f} | {on_ms:.2f} | {cost:.1%} "
            f"| {low:.1%} to {high:.1%} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
