"""The time of one `Skill.step`, which should be under 1 ms, and of the export that makes the skill.

python -m benchmarks.skill_step RUN [--part ID] [--export]
"""

import argparse
import time

import numpy as np

from tenonlab_deploy import Skill

TARGET = 1e-3  # s


def step_times(skill: Skill, count: int) -> np.ndarray:
    """Wall-clock and processor seconds, (count, 2), of steps with a plug that hovers."""
    random = np.random.default_rng(0)
    socket = np.eye(4)
    start = skill.start_pose(socket)
    times: list[tuple[float, float]] = []
    while len(times) < count:
        skill.reset(socket, start, random.normal(size=6))
        while len(times) < count:
            tool = start.copy()
            tool[:3, 3] += random.normal(0.0, 1e-4, 3)
            wrench = random.normal(size=6)
            processor = time.thread_time()  # A system call, which the wall clock must not count.
            wall = time.perf_counter()
            step = skill.step(tool, wrench)
            wall = time.perf_counter() - wall
            processor = time.thread_time() - processor
            if step.status != "running":
                break
            times.append((wall, processor))
    return np.array(times)


def export_seconds(run: str) -> float:
    """Processor seconds, in a process that has loaded what training loads."""
    import torch

    import tenonlab
    from tenonlab_rl.cfg import check_run
    from tenonlab_rl.checkpoint import Checkpoint
    from tenonlab_rl.export import make_skill
    from tenonlab_rl.policy import ActorPolicy

    checkpoint = Checkpoint(run)
    agent = check_run(checkpoint.config)[0].agent
    with tenonlab.make(checkpoint.config) as env:
        actor = ActorPolicy(env, agent, checkpoint.contents["actor_state_dict"]).actor
        torch.optim.Adam(actor.parameters())  # It imports Torch's compiler, as the tracer does.
        began = time.process_time()
        if make_skill(actor, env, agent.obs_groups["actor"]) is None:
            raise SystemExit(f"{run} has no skill.")
        return time.process_time() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", help="an assembly run's folder")
    parser.add_argument("--part", help="its id, if the run has several")
    parser.add_argument("--steps", type=int, default=3000)
    parser.add_argument("--export", action="store_true", help="time the export too")
    args = parser.parse_args()

    times = step_times(Skill(args.run, args.part), args.steps)
    for name, column in zip(("wall clock", "processor"), 1000 * times.T, strict=True):
        median, slow = np.quantile(column, [0.5, 0.99])
        print(f"step, {name}: median {median:.3f} ms, 99% {slow:.3f} ms")
    if args.export:
        print(f"export: {export_seconds(args.run):.1f} s")
    if np.median(times[:, 0]) > TARGET:
        raise SystemExit("The median step is over 1 ms.")


if __name__ == "__main__":
    main()
