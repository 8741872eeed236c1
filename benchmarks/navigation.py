"""Train task=navigation with its defaults and the shipped walker, and evaluate it.

python -m benchmarks.navigation [--seeds N] [key=value ...]
"""

import argparse
import tempfile

from tenonlab.config.compose import compose
from tenonlab_rl.train import train

TARGET = (
    "Success is ending within 0.25 m and 0.3 rad. The target is 95% within 300,000 outer steps."
)
COLUMNS = {  # A key of the summary: its title and its format.
    "seed": ("Seed", "d"),
    "env_steps": ("Outer steps", ",d"),
    "train_seconds": ("Training (s)", ".0f"),
    "episodes": ("Episodes", ",d"),
    "success": ("Success", ".1%"),
    "fall_rate": ("Falls", ".1%"),
    "position_error": ("Final distance (m)", ".3f"),
    "heading_error": ("Final heading error (rad)", ".3f"),
}


def run(seed, overrides):
    config = compose(["task=navigation", f"seed={seed}", *overrides])
    with tempfile.TemporaryDirectory() as folder:
        return train(config.merge({"run_dir": folder}))


def print_row(cells):
    print(f"| {' | '.join(cells)} |")


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--seeds", type=int, default=1, help="how many runs")
    parser.add_argument("overrides", nargs="*", help="such as task.policy_path=RUN_FOLDER")
    args = parser.parse_args()
    summaries = [run(seed, args.overrides) for seed in range(args.seeds)]
    print(f"\n{TARGET}\n")
    print_row(title for title, _ in COLUMNS.values())
    print_row("---" for _ in COLUMNS)
    for summary in summaries:
        print_row(format(summary[key], spec) for key, (_, spec) in COLUMNS.items())


if __name__ == "__main__":
    main()
