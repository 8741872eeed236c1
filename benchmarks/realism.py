"""What the errors of the realistic protocol cost a trained policy, and the spiral.

    python -m benchmarks.realism goal RUN [--episodes N] [--plot FILE]
    python -m benchmarks.realism kinds RUN [--episodes N]

`goal` varies the goal's error across the axis, with all the other errors as they are. `kinds` adds
each other kind alone to the goal's error, on an arm whose gains are mid-range.
"""

import argparse
import math
from functools import partial
from pathlib import Path
from typing import get_args

from tenonlab.config.compose import compose_from
from tenonlab_rl.cfg import check_run
from tenonlab_rl.checkpoint import Checkpoint
from tenonlab_rl.evaluation import evaluate
from tenonlab_rl.policy import ActorPolicy
from tenonlab_tasks.assembly.realism import KEYS_OF_KIND, Kind, Realism

GOAL_ERRORS_MM = (0.5, 1.0, 1.5, 2.0, 2.5)


def score(checkpoint, episodes, overrides):
    """The shares that the policy and the spiral seat, on the same episodes."""
    config = compose_from(checkpoint.config, [*overrides, "task.rewards=null"])
    weights = checkpoint.contents["actor_state_dict"]
    policy = partial(ActorPolicy, cfg=check_run(checkpoint.config)[0].agent, weights=weights)
    scores = evaluate(config, policy, episodes)
    return scores["seated"], scores["scripted_seated"], scores["episodes"]


def alone(kind):
    """Overrides for the goal's error and one other kind. `goal` itself adds none."""
    overrides = [f"task.realism.only=[goal,gains,{kind}]"]
    if kind != "gains":  # Switched off, they would be `standard`'s, for which no skill asks.
        for key in KEYS_OF_KIND["gains"]:
            middle = sum(getattr(Realism, key)) / 2
            overrides.append(f"task.realism.{key}=[{middle},{middle}]")
    return overrides


def plot(rows, path):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(5.5, 3.4), layout="constrained")
    axes = figure.subplots()
    for column, label in enumerate(("Policy", "Spiral")):
        shares = [row[column] for row in rows]
        errors = [math.sqrt(row[column] * (1 - row[column]) / row[2]) for row in rows]
        axes.errorbar(GOAL_ERRORS_MM, shares, errors, marker="o", capsize=3, label=label)
    axes.set(xlabel="Error of the goal, σ on each axis (mm)", ylabel="Seated (± standard error)")
    axes.set(xticks=GOAL_ERRORS_MM, ylim=(0.0, 1.02))
    axes.grid(alpha=0.3)
    axes.legend(loc="lower left")
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("what", choices=["goal", "kinds"])
    parser.add_argument("run", type=Path, help="trained under task.protocol=realistic")
    parser.add_argument("--episodes", type=int, default=256, help="for each row")
    parser.add_argument("--plot", type=Path, help="where `goal` writes its picture")
    args = parser.parse_args()
    if args.plot and args.what != "goal":
        parser.error("only `goal` has a plot")

    if args.what == "goal":
        cases = {f"{mm} mm": [f"task.realism.goal_std={mm / 1000}"] for mm in GOAL_ERRORS_MM}
    else:
        cases = {f"`{kind}`": alone(kind) for kind in get_args(Kind)}
    checkpoint = Checkpoint(args.run)
    print("| Error | `seated` | `scripted_seated` | Episodes |\n| --- | ---: | ---: | ---: |")
    rows = []
    for name, overrides in cases.items():
        rows.append(score(checkpoint, args.episodes, overrides))
        print("| {} | {:.3f} | {:.3f} | {} |".format(name, *rows[-1]), flush=True)
    if args.plot:
        plot(rows, args.plot)


if __name__ == "__main__":
    main()
