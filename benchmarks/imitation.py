"""What the imitation reward costs, and what it buys.

    python -m benchmarks.imitation cost                    # its share of the assembly env's step
    python -m benchmarks.imitation ablation [key=value]    # 36 training runs

The ablation finds the dataset by TENONLAB_ASSETS, and continues from the runs in --out.
"""

import argparse
import time
from pathlib import Path
from statistics import mean, median

from tenonlab_cli._process import prepare_process

IDS = ["00062", "00731", "00863"]
SEEDS = (1, 2)
NO_FIELD = "task.rewards.distance_field=null"
NO_IMITATION = "task.rewards.imitation=null"
WEIGHT = "task.rewards.imitation.weight"
POLICY_ONLY = "task.evaluation={baselines:{scripted:{report:[]}},watchers:null}"
VARIANTS = {
    "Default": [],
    "Imitation weight 0.1": [f"{WEIGHT}=0.1"],
    "Imitation weight 0.3": [f"{WEIGHT}=0.3"],
    "No imitation": [NO_IMITATION],
    "Imitation and success": [NO_FIELD, f"{WEIGHT}=0.1"],  # the weight of the term it replaces
    "Success only": [NO_FIELD, NO_IMITATION],
}


def timed(function, seconds):
    """`function`, made to append each call's duration to the list `seconds`."""

    def call(*args):
        started = time.perf_counter()
        result = function(*args)
        seconds.append(time.perf_counter() - started)
        return result

    return call


def mean_seconds(envs, episodes):
    """Those of a step under the spiral search, and of the reward within it.

    The term is timed inside the running env, so that its caches are as cold as in training.
    """
    import torch  # Only after `prepare_process`.

    import tenonlab
    from tenonlab.managers.term import Term

    step_seconds = []
    reward_seconds = []
    with tenonlab.make("assembly", envs, ["task.curriculum=null"]) as env, torch.inference_mode():
        spiral = Term(env, env.cfg.task.evaluation.baselines["scripted"], "spiral")
        term = env.reward_manager.terms["imitation"]
        term.call = timed(term.call, reward_seconds)
        step = timed(env.step, step_seconds)
        for _ in range(env.max_episode_length * episodes):
            step(spiral())
    return mean(step_seconds), mean(reward_seconds)


def cost():
    print("| Envs | Step (ms) | Imitation reward (ms) | Share | Per env (µs) |")
    print("| ---: | ---: | ---: | ---: | ---: |")
    for envs, episodes in ((128, 4), (1280, 1)):
        step, reward = mean_seconds(envs, episodes)
        print(
            f"| {envs:,} | {step * 1e3:.1f} | {reward * 1e3:.2f} "
            f"| {reward / step:.1%} | {reward / envs * 1e6:.1f} |"
        )


def train_variant(name, seed, args):
    """One summary row for each assembly."""
    from tenonlab_cli._assembly_sweep import sweep

    folder = Path(args.out, f"{name.lower().replace(' ', '_')}_{seed}")
    overrides = [*VARIANTS[name], *args.overrides, f"seed={seed}", POLICY_ONLY]
    return sweep(args.ids, folder, overrides, jobs=args.jobs)


def ablation(args):
    print(f"| Rewards | {' | '.join(args.ids)} | Mean | Seconds to seat |")
    print("| --- |" + " ---: |" * (len(args.ids) + 2))
    for name in VARIANTS:
        by_seed = [train_variant(name, seed, args) for seed in SEEDS]
        cells = []
        runs = []
        for runs_of_assembly in zip(*by_seed, strict=True):
            cells.append(", ".join(f"{run['seated']:.2f}" for run in runs_of_assembly))
            runs += runs_of_assembly
        seated = mean(run["seated"] for run in runs)
        seconds = median(run["seconds_to_seat"] or float("inf") for run in runs)
        print(f"| {name} | {' | '.join(cells)} | {seated:.3f} | {seconds:.2f} |", flush=True)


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
    if args.what == "cost":
        cost()
    else:
        ablation(args)


if __name__ == "__main__":
    main()
