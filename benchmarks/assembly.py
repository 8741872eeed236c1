"""The main job as a user runs it: `run_w_id --train --log_eval` with default settings and an empty cache.

    python -m benchmarks.assembly [ID ...] [--out DIR]   # TENONLAB_ASSETS names the dataset

Time and memory are those of the whole process, from two meshes to the evaluated policy. The penetration is measured
on the evaluation log by benchmarks/penetration.py. Needs a Unix, for the memory.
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

COLUMNS = "Assembly | `seated` | `scripted_seated` | Env steps | Training (s) | In all (s) | Memory (GB) | Deepest (mm)"


def meshes(source):
    """The files themselves where there are any, so that nothing of our reader is trusted."""
    if source.plug is not None:
        return [trimesh.load(path, force="mesh") for path in (source.plug, source.socket)]
    built = load(source)
    return [
        mesh.copy().apply_transform(built.file_from_working) for mesh in (built.plug, built.socket)
    ]


def measure(source, folder, cache):
    command = [
        sys.executable,
        "-m",
        "tenonlab_cli.main",
        "run_w_id",
        "--assembly_id",
        source.name,
        "--train",
    ]
    started, env = time.perf_counter(), os.environ | {"TENONLAB_CACHE": cache}
    process = subprocess.Popen(
        [*command, "--log_eval", "--run_dir", folder], env=env, stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - started
    if status:
        sys.exit(f"The run of {source.name} failed.")
    gigabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e9
    with h5py.File(folder / f"evaluation_{source.name}.h5") as log:
        deepest = Audit(*meshes(source)).deepest(
            log["held_asset_path"][:].reshape(-1, 7).astype(float)
        )
    got = json.loads((folder / "summary.json").read_text())
    rates = f"{got['seated']:.3f} | {got['scripted_seated']:.3f} | {got['env_steps']:,}"
    costs = f"{got['train_seconds']:.0f} | {seconds:.0f} | {gigabytes:.2f}"
    return f"| {source.name} | {rates} | {costs} | {deepest * 1e3:.2f} |"


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("ids", nargs="*", default=["round_peg", "00015", "00346", "00731"])
    parser.add_argument("--out", help="keep the runs here")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        rows = [
            measure(s, Path(args.out or scratch, s.name), f"{scratch}/cache")
            for s in catalogue.find(args.ids)
        ]
    print(f"| {COLUMNS} |", "| --- |" + " ---: |" * COLUMNS.count("|"), *rows, sep="\n")


if __name__ == "__main__":
    main()
