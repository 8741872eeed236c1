"""The main job as a user runs it: `run_w_id --train --log_eval`, with defaults and an empty cache.

    python -m benchmarks.assembly [ID ...] [--out DIR]   # TENONLAB_ASSETS names the dataset

Time and memory are those of the whole process, from two meshes to the evaluated policy. The
penetration is measured on the evaluation log by benchmarks/penetration.py. Needs a Unix, for the
memory.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import h5py
import trimesh

from benchmarks.penetration import Audit
from tenonlab_tasks.assembly.cell.assembly import load
from tenonlab_tasks.assembly.parts import catalogue

COLUMNS = (
    "Assembly",
    "`seated`",
    "`scripted_seated`",
    "Env steps",
    "Training (s)",
    "In all (s)",
    "Memory (GB)",
    "Deepest (mm)",
)
BYTES_PER_RSS_UNIT = 1 if sys.platform == "darwin" else 1024


def meshes(source):
    """The files themselves where there are any, so that nothing of our reader is trusted."""
    if not source.is_built_in:
        return [trimesh.load(path, force="mesh") for path in (source.plug, source.socket)]
    built = load(source)
    to_file = built.file_from_working
    return [mesh.copy().apply_transform(to_file) for mesh in (built.plug, built.socket)]


def run(source, folder, cache):
    """Train and evaluate in a new process. Returns its seconds, and its peak memory in GB."""
    command = [sys.executable, "-m", "tenonlab_cli.main", "run_w_id"]
    command += ["--assembly_id", source.name, "--train", "--log_eval", "--run_dir", folder]
    environment = os.environ | {"TENONLAB_CACHE": cache}
    started = time.perf_counter()
    process = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - started
    if status:
        sys.exit(f"The run of {source.name} failed.")
    return seconds, usage.ru_maxrss * BYTES_PER_RSS_UNIT / 1e9


def deepest_penetration(source, folder):
    """In metres, over every step of the run's evaluation."""
    with h5py.File(folder / f"evaluation_{source.name}.h5") as log:
        poses = log["held_asset_path"][:].reshape(-1, 7).astype(float)
    return Audit(*meshes(source)).deepest(poses)


def measure(source, folder, seconds, gigabytes):
    """One cell for each of COLUMNS."""
    summary = json.loads((folder / "summary.json").read_text())
    return [
        source.name,
        f"{summary['seated']:.3f}",
        f"{summary['scripted_seated']:.3f}",
        f"{summary['env_steps']:,}",
        f"{summary['train_seconds']:.0f}",
        f"{seconds:.0f}",
        f"{gigabytes:.2f}",
        f"{deepest_penetration(source, folder) * 1e3:.2f}",
    ]


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("ids", nargs="*", default=["round_peg", "00015", "00346", "00731"])
    parser.add_argument("--out", help="keep the runs here")
    args = parser.parse_args()

    alignment = ["---"] + ["---:"] * (len(COLUMNS) - 1)
    rows = [COLUMNS, alignment]
    with tempfile.TemporaryDirectory() as scratch:
        runs = []
        for source in catalogue.find(args.ids):
            folder = Path(args.out or scratch, source.name)
            runs.append((source, folder, *run(source, folder, f"{scratch}/cache")))
        # Only now, since a new process counts the memory that an audit has left in this one.
        rows += [measure(*finished) for finished in runs]
    for cells in rows:
        print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
