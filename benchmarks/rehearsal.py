"""Rehearse an assembly run's skill in the second simulation, and judge it by the true state.

python -m benchmarks.rehearsal RUN [--episodes N] [--seed S] [--without ERROR ...] [--logs DIR]
"""

import argparse
import time
from dataclasses import fields
from pathlib import Path

from tenonlab.base.progress import progress_bar
from tenonlab_deploy import Skill
from tenonlab_tasks.assembly.rehearsal.conditions import Conditions
from tenonlab_tasks.assembly.rehearsal.episodes import rehearse

TARGET = "The target, for a run under task.protocol=realistic, is 0.90 truly seated."
ERRORS = [field.name for field in fields(Conditions)]


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("run", help="an assembly run's folder")
    parser.add_argument("--part", help="which, if the run trained on several")
    parser.add_argument("--episodes", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0, help="of the first episode")
    parser.add_argument(
        "--without",
        nargs="+",
        default=[],
        choices=ERRORS,
        metavar="ERROR",
        help=f"leave these as in a perfect cell, to see what they cost: {', '.join(ERRORS)}",
    )
    parser.add_argument("--logs", type=Path, help="a folder for each episode's log")
    args = parser.parse_args()

    skill = Skill(args.run, args.part)
    began = time.process_time()
    with progress_bar("Rehearsing", args.episodes) as advance:
        report = rehearse(
            skill,
            args.episodes,
            args.seed,
            without=args.without,
            log_of=(lambda seed: args.logs / f"seed_{seed}.jsonl") if args.logs else None,
            on_episode=lambda _: advance(1),
        )
    print(report.text())
    print(f"{(time.process_time() - began) / args.episodes:.2f} s of CPU time an episode.")
    print(f"Without {', '.join(args.without)}." if args.without else TARGET)


if __name__ == "__main__":
    main()
