"""What the imitation reward costs, and what it buys.

    python -m benchmarks.imitation cost                    # its share of the assembly env's step
    python -m benchmarks.imitation ablation [key=value]    # 36 training runs; TENONLAB_ASSETS names the dataset

The ablation continues where it stopped, from the runs in --out.
"""

import argparse
import time
from pathlib import Path
from statistics import mean, median

from tenonlab_cli.main import prepare_process

IDS, SEEDS = ["00062", "00731", "00863"], (1, 2)
NO_FIELD, NO_IMITATION = "task.rewards.distance_field=null", "task.rewards.imitation=null"
WEIGHT = "task.rewards.imitation.weight"
VARIANTS = {
    "Default": [],
    "Imitation weight 0.1": [f"{WEIGHT}=0.1"],
    "Imitation weight 0.3": [f"{WEIGHT}=0.3"],
    "No imitation": [NO_IMITATION],
    "Imitation and success": [
        NO_FIELD,
        f"{WEIGHT}=0.1",
    ],  # The weight of the term that it stands in for.
    "Success only": [NO_FIELD, NO_IMITATION],
}


def cost():
    """The term is timed inside the running env, under the spiral search, so its caches are as cold as in training."""
    import torch

    import tenonlab
    from tenonlab.managers.term import Term

    print(
        "| Envs | Step (ms) | Imitation reward (ms) | Share | Per env (µs) |\n| ---: | ---: | ---: | ---: | ---: |"
    )
    for envs in (128, 1280):
        with (
            tenonlab.make("assembly", envs, ["task.curriculum=null"]) as env,
            torch.inference_mode(),
        ):
            spiral = Term(env, env.cfg.task.evaluation.baselines["scripted"], "spiral")
            term, rewards, steps = env.reward_manager.terms["imitation"], [], []
            term.call = timed(term.call, rewards)
            step = timed(env.step, steps)
            for _ in range(env.max_episode_length * (4 if envs == 128 else 1)):
                step(spiral())
        reward = mean(rewards)
        cells = f"{mean(steps) * 1e3:.1f} | {reward * 1e3:.2f} | {reward / mean(steps):.1%} | {reward / envs * 1e6:.1f}"
        print(f"| {envs:,} | {cells} |")


def timed(function, seconds):
    def call(*args):
        started = time.perf_counter()
        result = function(*args)
        seconds.append(time.perf_counter() - started)
        return result

    return call


def ablation(args):
    from tenonlab_cli._assembly_sweep import sweep

    print(
        f"| Rewards | {' | '.join(args.ids)} | Mean | Seconds to seat |\n| --- |"
        + " ---: |" * (len(args.ids) + 2)
    )
    for name, overrides in VARIANTS.items():
        runs = []
        for seed in SEEDS:
            folder = Path(args.out, f"{name.lower().replace(' ', '_')}_{seed}")
            settings = [
                *overrides,
                *args.overrides,
                f"seed={seed}",
                "task.evaluation={baselines:{scripted:{report:[]}},watchers:null}",
            ]
            runs.append(sweep(args.ids, folder, settings, jobs=args.jobs))
        cells = [
            ", ".join(f"{row['seated']:.2f}" for row in rows) for rows in zip(*runs, strict=True)
        ]
        rows = [row for rows in runs for row in rows]
        seconds = median(row["seconds_to_seat"] or float("inf") for row in rows)
        print(
            f"| {name} | {' | '.join(cells)} | {mean(row['seated'] for row in rows):.3f} | {seconds:.2f} |",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("what", choices=["cost", "ablation"])
    parser.add_argument("overrides", nargs="*", metavar="key=value")
    parser.add_argument("--ids", nargs="+", default=IDS)
    parser.add_argument("--out", default="runs/ablation")
    parser.add_argument("--jobs", type=int, default=1)
    args = parser.parse_intermixed_args()
    prepare_process()
    cost() if args.what == "cost" else ablation(args)


if __name__ == "__main__":
    main()
