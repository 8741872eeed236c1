"""`sim=warp` against `sim=cpu`: trained policies scored on both, and the engine's buffers under the worst load.

python -m benchmarks.backends [RUN_FOLDER ...] [--set key=value ...] [--episodes N] [--envs 128 1024] [--device cuda]
"""

import argparse
import math
import sys
import tempfile
from typing import NamedTuple

import torch

import tenonlab
from tenonlab.math.rotation import quat_from_rotvec
from tenonlab.sim.warp.capacity import Capacity, worst_case
from tenonlab_rl.checkpoint import Checkpoint
from tenonlab_rl.play import play
from tenonlab_tasks.assembly.mdp.metrics import contact_force

MOST_POINTS = 5.0
SHARES = ("seated", "engaged", "extracted", "success", "fall_rate")
ERRORS = (
    "lin_vel_error",
    "ang_vel_error",
)  # The commands reach 1 m/s and 1 rad/s, so a point is 0.01 of either.


def jam_every_plug(env):
    """From just inside the socket, push down while forcing the plug aside and over, each env in its own direction."""
    angle = torch.linspace(0, 2 * math.pi, env.num_envs, device=env.device)
    cos, sin, one = angle.cos(), angle.sin(), torch.ones_like(angle)
    for _ in range(15):
        env.step(torch.stack([cos, sin, -one, sin, -cos, one], dim=1))
    return contact_force(env) > 5.0


def fell_every_quadruped(env):
    """Throw each robot half into the ground on its side or back, let it flail, and then let it go limp in a heap."""
    robot, everyone = (
        env.scene["robot"],
        torch.ones(env.num_envs, dtype=torch.bool, device=env.device),
    )
    roll = torch.linspace(0.6 * math.pi, 1.4 * math.pi, env.num_envs, device=env.device)
    attitude = quat_from_rotvec(torch.stack([roll, 0.3 * torch.randn_like(roll), 0 * roll], dim=1))
    robot.write_root_pose(torch.tensor([0.0, 0.0, 0.05], device=env.device), attitude, everyone)
    fell = ~everyone
    for step in range(40):
        if step == 10:
            robot.data.joint_stiffness.zero_()
            robot.write_gains(everyone)
        env.step(3 * torch.randn(env.action_space.shape, device=env.device))
        fell |= (robot.data.root_mat_w[:, 2, 2] < 0.5) & (robot.data.root_pos_w[:, 2] < 0.3)
    return fell


ORDEALS = {
    "every plug jammed": (
        "assembly",
        [
            "task.curriculum=null",
            "task.protocol=hard",
            "task.events.reset_parts.params.clearance=[-0.004,-0.002]",
        ],
        jam_every_plug,
    ),
    "every quadruped fallen": ("velocity", [], fell_every_quadruped),
}


class Outcome(NamedTuple):
    afflicted: int
    overflowed: int
    faults: int
    rows: int
    contacts: int
    capacity: Capacity
    worst_case: Capacity


def undergo(ordeal, num_envs, sim):
    task, overrides, afflict = ORDEALS[ordeal]
    torch.manual_seed(0)
    with tenonlab.make(task, num_envs, [*sim, *overrides], auto_reset=False) as env:
        afflicted, sim = int(afflict(env).sum()), env.sim
        overflowed, demand = int(sim.overflow.count_nonzero()), sim.demand.amax(0).tolist()
        return Outcome(
            afflicted,
            overflowed,
            env.guard.faults,
            *demand,
            sim.capacity,
            worst_case(sim.model, num_envs),
        )


def print_buffers(sizes, sim):
    print(
        "\n| Load | Envs | Envs under it | Most rows / `njmax` | Most contacts / `naconmax` | Overflows | Faults |"
    )
    print("| --- " * 7 + "|")
    passed = True
    for ordeal in ORDEALS:
        for num_envs in sizes:
            found = undergo(ordeal, num_envs, sim)
            use = f"{found.rows} / {found.capacity.njmax} | {found.contacts:,} / {found.capacity.naconmax:,}"
            print(
                f"| {ordeal} | {num_envs:,} | {found.afflicted:,} | {use} | {found.overflowed} | {found.faults} |"
            )
            passed &= (found.afflicted, found.overflowed) == (num_envs, 0)
    return passed


def print_scores(runs, overrides, episodes, sim):
    rows, passed = [], True
    for run in runs:
        with tempfile.TemporaryDirectory() as folder:
            both = ["sim=cpu", *overrides], [*sim, *overrides]
            cpu, warp = (
                play(Checkpoint(run), keys, episodes=episodes, run_dir=folder) for keys in both
            )
        for metric in (name for name in SHARES + ERRORS if name in cpu):
            points, style = 100 * (warp[metric] - cpu[metric]), ".1%" if metric in SHARES else ".3f"
            scores = f"{cpu[metric]:{style}} | {warp[metric]:{style}} | {points:+.1f}"
            rows.append(f"| {cpu['task']} | {cpu['episodes']} | {metric} | {scores} |")
            passed &= abs(points) <= MOST_POINTS
    print(
        f"\nBoth backends play the same episodes. The target is a difference within {MOST_POINTS:g} points.\n"
    )
    print(
        "| Task | Episodes | Metric | `sim=cpu` | `sim=warp` | Points |",
        "| --- " * 6 + "|",
        *rows,
        sep="\n",
    )
    return passed


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "runs", nargs="*", help="run folders of policies that were trained on sim=cpu"
    )
    parser.add_argument(
        "--set", nargs="+", default=[], help="overrides for the runs, such as task.protocol=hard"
    )
    parser.add_argument("--episodes", type=int, help="per backend (default: the task's own number)")
    parser.add_argument(
        "--envs", type=int, nargs="*", default=[128, 1024], help="for the buffers; none skips them"
    )
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    args = parser.parse_args()
    sim = ["sim=warp", f"sim.device='{args.device}'"]
    print(f"sim=warp runs on {args.device}.")
    passed = [print_scores(args.runs, args.set, args.episodes, sim)] if args.runs else []
    passed += [print_buffers(args.envs, sim)] if args.envs else []
    sys.exit(None if all(passed) else "A target was missed.")


if __name__ == "__main__":
    try:
        main()
    except tenonlab.TenonError as error:
        sys.exit(str(error))
