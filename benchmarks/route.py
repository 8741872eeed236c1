"""How many steps the SoftDTW reward saves where there is a route to learn: on the bayonet.

    python -m benchmarks.route [--seeds 1 2 3] [--out DIR] [key=value ...]

PPO learns from scratch, with the task's rewards and with the same less `imitation`. The figure is
the env steps to the first checkpoint from which on 0.9 of fresh episodes are seated. Runs that
have finished in --out are not trained again.
"""

import argparse
import json
from pathlib import Path
from statistics import mean

from tenonlab_cli._process import prepare_process

GOAL = 0.9
EPISODES = 128
MOST_ITERATIONS = 200
FROM_SCRATCH = [
    "task.assembly_id=bayonet",
    "warm_start=null",
    "agent.actor.distribution_cfg.init_std=0.5",  # The default is for a policy that imitates.
    f"max_iterations={MOST_ITERATIONS}",
    f"anneal.iterations={MOST_ITERATIONS}",
    f"stop_at={GOAL}",
    "agent.save_interval=5",
    f"task.evaluation.episodes={EPISODES}",
    "task.evaluation={baselines:{scripted:{report:[]}},watchers:null,reports:null}",
    "task.skill_exporter=null",
]
VARIANTS = {"with": [], "without": ["task.rewards.imitation=null"]}


def steps_to_goal(folder, overrides):
    """Train there, unless that is done. Returns the steps, and whether they reach the goal."""
    # These only after `prepare_process`.
    from tenonlab.config.compose import compose
    from tenonlab_rl.checkpoint import Checkpoint
    from tenonlab_rl.run_folder import checkpoints_in
    from tenonlab_rl.train import train

    if not (folder / "summary.json").exists():
        train(compose(overrides).merge({"run_dir": str(folder)}))
    summary = json.loads((folder / "summary.json").read_text())
    if summary["seated"] < GOAL:
        return summary["env_steps"], False

    # `stop_at` looks only every 20 iterations or so.
    *earlier, last = map(Checkpoint, checkpoints_in(folder / "checkpoints"))
    while earlier and seated(earlier[-1]) >= GOAL:
        last = earlier.pop()
    return last.contents["progress"]["env_steps"], True


def seated(checkpoint):
    from tenonlab_rl.cfg import check_run
    from tenonlab_rl.evaluation import Evaluator
    from tenonlab_rl.policy import ActorPolicy

    run, _ = check_run(checkpoint.config)
    with Evaluator(checkpoint.config, EPISODES, seed=run.seed + 1000) as evaluator:
        policy = ActorPolicy(evaluator.env, run.agent, checkpoint.contents["actor_state_dict"])
        return evaluator.play(policy, "the policy").means()["seated"]


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("overrides", nargs="*", metavar="key=value")
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    parser.add_argument("--out", default="runs/route")
    args = parser.parse_intermixed_args()
    prepare_process()

    print(f"| SoftDTW | {' | '.join(f'Seed {seed}' for seed in args.seeds)} | Mean |")
    print("| --- |" + " ---: |" * (len(args.seeds) + 1))
    for name, own in VARIANTS.items():
        results = []
        for seed in args.seeds:
            overrides = [*FROM_SCRATCH, *own, *args.overrides, f"seed={seed}"]
            results.append(steps_to_goal(Path(args.out, f"{name}_{seed}").absolute(), overrides))
        counts, reached = zip(*results, strict=True)
        results.append((mean(counts), all(reached)))
        cells = [f"{'' if is_reached else 'over '}{steps:,.0f}" for steps, is_reached in results]
        print(f"| {name.capitalize()} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
