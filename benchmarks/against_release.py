"""A whole training job beside the same job at an earlier commit: its time, and its result.

    python -m benchmarks.against_release [--commit 2c07e26] [--seeds 0 1 2] [key=value ...]

The two take turns, after one short run each that fills the caches. Without overrides the job is
that of `make train`. `--now` gives overrides to this checkout alone.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import torch

from tenonlab_rl.checkpoint import Checkpoint

ROOT = Path(__file__).resolve().parents[1]
SHORT = ["max_iterations=1", "task.evaluation.episodes=8"]


class Run(NamedTuple):
    seconds: float
    summary: dict
    weights: dict


def unpack(commit: str, scratch: str) -> Path:
    """The files of a commit, in a new folder under `scratch`."""
    archive = Path(scratch, "release.zip")
    subprocess.run(["git", "archive", "--output", archive, commit], cwd=ROOT, check=True)
    shutil.unpack_archive(archive, Path(scratch, "release"))
    return Path(scratch, "release")


def train(checkout: Path, folder: Path, overrides: list[str]) -> Run:
    command = [sys.executable, checkout / "scripts" / "train.py", *overrides, f"run_dir={folder}"]
    variables = os.environ | {"PYTHONPATH": str(checkout / "source")}
    began = time.perf_counter()
    subprocess.run(command, env=variables, check=True, capture_output=True)
    seconds = time.perf_counter() - began
    summary = json.loads((folder / "summary.json").read_text())
    weights = Checkpoint(folder).contents["actor_state_dict"]
    shutil.rmtree(folder)
    return Run(seconds, summary, weights)


def shown(run: Run, keys: str) -> str:
    return ", ".join(f"{run.summary[key]:.3f}" for key in keys.split(","))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--commit", default="2c07e26")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--metric", default="seated", help="keys of the summary to show, as a,b")
    parser.add_argument("--now", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("overrides", nargs="*", default=["task=assembly"])
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        release = unpack(args.commit, scratch)
        folder = Path(scratch, "run")
        for checkout, own in ((release, []), (ROOT, args.now)):
            train(checkout, folder, [*args.overrides, *own, *SHORT])

        print(
            f"| Seed | Seconds at {args.commit} | Now | Ratio | `{args.metric}` | Now | Weights "
            "| Ratio of `train_seconds` |"
        )
        print("| --- " * 8 + "|")
        for seed in args.seeds:
            old = train(release, folder, [*args.overrides, f"seed={seed}"])
            new = train(ROOT, folder, [*args.overrides, *args.now, f"seed={seed}"])
            same = old.weights.keys() == new.weights.keys() and all(
                torch.equal(old.weights[name], new.weights[name]) for name in old.weights
            )
            print(
                f"| {seed} | {old.seconds:.1f} | {new.seconds:.1f} "
                f"| {new.seconds / old.seconds:.2f} "
                f"| {shown(old, args.metric)} | {shown(new, args.metric)} "
                f"| {'identical' if same else 'differ'} "
                f"| {new.summary['train_seconds'] / old.summary['train_seconds']:.2f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
