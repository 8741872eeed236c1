"""`sim=warp` against `sim=cpu`: trained policies scored on both, and the buffers under heavy load.

python -m benchmarks.backends [RUN_FOLDER ...] [--set key=value ...] [--episodes N]
                              [--envs 128 1024] [--device cuda]
"""

import argparse
import math
import sys
import tempfile
from collections.abc import Callable
from typing import NamedTuple

import torch

import tenonlab
from tenonlab.math.rotation import quat_from_rotvec
from tenonlab.sim.entity import Entity
from tenonlab.sim.warp.capacity import Capacity, worst_case
from tenonlab_rl.checkpoint import Checkpoint
from tenonlab_rl.play import play
from tenonlab_tasks.assembly.mdp.metrics import contact_force

MAX_DIFFERENCE = 5.0  # points
RATES = ("seated", "engaged", "extracted", "success", "fall_rate")
# The commands reach 1 m/s and 1 rad/s, so a point is 0.01 of either.
ERRORS = ("lin_vel_error", "ang_vel_error")
JAM_FORCE = 5.0  # N


def jam_every_plug(env):
    """From inside the socket, push each plug down, aside and over, in a direction of its own."""
    angle = torch.linspace(0, 2 * math.pi, env.num_envs, device=env.device)
    cos = angle.cos()
    sin = angle.sin()
    one = torch.ones_like(angle)
    for _ in range(15):
        env.step(torch.stack([cos, sin, -one, sin, -cos, one], dim=1))
    return contact_force(env) > JAM_FORCE


def fell_every_quadruped(env):
    """Put each robot half into the ground, on its side or back. Let it flail, and then go limp."""
    robot = env.scene.get("robot", Entity)
    everyone = torch.ones(env.num_envs, dtype=torch.bool, device=env.device)
    roll = torch.linspace(0.6 * math.pi, 1.4 * math.pi, env.num_envs, device=env.device)
    pitch = 0.3 * torch.randn_like(roll)
    attitude = quat_from_rotvec(torch.stack([roll, pitch, torch.zeros_like(roll)], dim=1))
    robot.write_root_pose(torch.tensor([0.0, 0.0, 0.05], device=env.device), attitude, everyone)

    fell = torch.zeros_like(everyone)
    for step in range(40):
        if step == 10:
            robot.data.joint_stiffness.zero_()
            robot.write_gains(everyone)
        env.step(3 * torch.randn(env.action_space.shape, device=env.device))
        is_tipped = robot.data.root_mat_w[:, 2, 2] < 0.5
        is_low = robot.data.root_pos_w[:, 2] < 0.3
        fell |= is_tipped & is_low
    return fell


class Ordeal(NamedTuple):
    """A load that fills the engine's buffers."""

    task: str
    overrides: list[str]
    afflict: Callable[..., torch.Tensor]
    """Steps an env, and returns which of its envs came under the load."""


ORDEALS = {
    "every plug jammed": Ordeal(
        "assembly",
        [
            "task.curriculum=null",
            "task.protocol=hard",
            "task.events.reset_parts.params.clearance=[-0.004,-0.002]",
        ],
        jam_every_plug,
    ),
    "every quadruped fallen": Ordeal("velocity", [], fell_every_quadruped),
}


class Outcome(NamedTuple):
    afflicted: int  # envs
    overflowed: int  # envs
    faults: int
    rows: int  # the most of one env
    contacts: int  # the most of all envs together
    capacity: Capacity
    worst_case: Capacity


def undergo(ordeal, num_envs, sim_overrides):
    task, overrides, afflict = ORDEALS[ordeal]
    torch.manual_seed(0)
    with tenonlab.make(task, num_envs, [*sim_overrides, *overrides], auto_reset=False) as env:
        afflicted = afflict(env)
        rows, contacts = env.sim.demand.amax(0).tolist()
        return Outcome(
            afflicted=int(afflicted.sum()),
            overflowed=int(env.sim.overflow.count_nonzero()),
            faults=env.guard.faults,
            rows=rows,
            contacts=contacts,
            capacity=env.sim.capacity,
            worst_case=worst_case(env.sim.model, num_envs),
        )


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |")


def print_header(*titles):
    print()
    print_row(*titles)
    print_row(*["---"] * len(titles))


def print_buffers(sizes, sim_overrides):
    """Returns whether every env came under each load, and none overflowed."""
    print_header(
        "Load",
        "Envs",
        "Envs under it",
        "Most rows / `njmax`",
        "Most contacts / `naconmax`",
        "Overflows",
        "Faults",
    )
    passed = True
    for ordeal in ORDEALS:
        for num_envs in sizes:
            outcome = undergo(ordeal, num_envs, sim_overrides)
            print_row(
                ordeal,
                f"{num_envs:,}",
                f"{outcome.afflicted:,}",
                f"{outcome.rows} / {outcome.capacity.njmax}",
                f"{outcome.contacts:,} / {outcome.capacity.naconmax:,}",
                outcome.overflowed,
                outcome.faults,
            )
            passed &= outcome.afflicted == num_envs and outcome.overflowed == 0
    return passed


def score(run, overrides, episodes):
    with tempfile.TemporaryDirectory() as folder:
        return play(Checkpoint(run), overrides, episodes=episodes, run_dir=folder)


def print_scores(runs, overrides, episodes, sim_overrides):
    """Returns whether the backends agree on every metric."""
    rows = []
    passed = True
    for run in runs:
        cpu = score(run, ["sim=cpu", *overrides], episodes)
        warp = score(run, [*sim_overrides, *overrides], episodes)
        for metric in RATES + ERRORS:
            if metric not in cpu:
                continue
            points = 100 * (warp[metric] - cpu[metric])
            style = ".1%" if metric in RATES else ".3f"
            scores = [format(cpu[metric], style), format(warp[metric], style), f"{points:+.1f}"]
            rows.append([cpu["task"], cpu["episodes"], metric, *scores])
            passed &= abs(points) <= MAX_DIFFERENCE

    print(
        "\nBoth backends play the same episodes. "
        f"The target is a difference within {MAX_DIFFERENCE:g} points."
    )
    print_header("Task", "Episodes", "Metric", "`sim=cpu`", "`sim=warp`", "Points")
    for row in rows:
        print_row(*row)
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

    sim_overrides = ["sim=warp", f"sim.device='{args.device}'"]
    print(f"sim=warp runs on {args.device}.")
    passed = True
    if args.runs:
        passed &= print_scores(args.runs, args.set, args.episodes, sim_overrides)
    if args.envs:
        passed &= print_buffers(args.envs, sim_overrides)
    if not passed:
        sys.exit("A target was missed.")


if __name__ == "__main__":
    try:
        main()
    except tenonlab.TenonError as error:
        sys.exit(str(error))
