"""A default run on each of NIST's parts: its result, its cost, and how far its meshes overlap.

    python -m benchmarks.nist PART ... [--out DIR] [--audit EPISODES] [key=value ...]

A part is a folder, an id or a built-in name. The time is the CPU's, for the whole process, with
whatever the cache already holds. The overlap is measured on the evaluation log by
benchmarks/penetration.py, which shares no code with the contact. Needs a Unix.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import h5py

from benchmarks.assembly import BYTES_PER_RSS_UNIT, meshes
from benchmarks.penetration import Audit
from tenonlab_tasks.assembly.parts import catalogue

COLUMNS = ("Part", "`seated`", "`scripted_seated`", "CPU (s)", "Memory (GB)", "Deepest (mm)")
TOLERANCE = 2e-6  # m by which a depth may be too small


def run(part, folder, overrides):
    """Train and evaluate in a new process. Returns its CPU's seconds, and its peak memory in GB."""
    command = [sys.executable, "-m", "tenonlab_cli.main", "run_w_id", "--assembly_id", part]
    command += ["--train", "--log_eval", "--run_dir", folder, *overrides]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"The run of {part} failed.")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * BYTES_PER_RSS_UNIT / 1e9


def deepest(source, folder, episodes):
    """In metres, over every step of the evaluation's first episodes."""
    with h5py.File(folder / f"evaluation_{source.name}.h5") as log:
        poses = log["held_asset_path"][:episodes].reshape(-1, 7).astype(float)
    return Audit(*meshes(source), TOLERANCE).deepest(poses)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("words", nargs="+", metavar="PART or key=value")
    parser.add_argument("--out", help="keep the runs here")
    parser.add_argument("--audit", type=int, help="how many episodes (default: all; 0: none)")
    args = parser.parse_intermixed_args()
    overrides = [word for word in args.words if "=" in word]

    print(f"| {' | '.join(COLUMNS)} |")
    print("| --- |" + " ---: |" * (len(COLUMNS) - 1))
    with tempfile.TemporaryDirectory() as scratch:
        for part in (word for word in args.words if "=" not in word):
            (source,) = catalogue.find(part)
            folder = Path(args.out or scratch, source.name)
            seconds, gigabytes = run(part, folder, overrides)
            summary = json.loads((folder / "summary.json").read_text())
            cells = [source.name, f"{summary['seated']:.3f}", f"{summary['scripted_seated']:.3f}"]
            cells += [f"{seconds:.0f}", f"{gigabytes:.2f}"]
            depth = "" if args.audit == 0 else f"{deepest(source, folder, args.audit) * 1e3:.3f}"
            print(f"| {' | '.join(cells)} | {depth} |", flush=True)


if __name__ == "__main__":
    main()
