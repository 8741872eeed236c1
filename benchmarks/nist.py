"""A default run on each of NIST's parts: its result, its cost, and how far its meshes overlap.

    python -m benchmarks.nist PART ... [--out DIR] [--audit EPISODES] [key=value ...]

A part is a folder, an id or a built-in name. The time is the CPU's, for the whole process, with
whatever the cache already holds. A run that has finished in --out is not trained again. Needs a
Unix.

"Deepest" is measured on the evaluation log by benchmarks/penetration.py, which shares no code with
the contact. On a thread that takes 30 ms a step. So it covers the first episodes, and of all the
others the steps that the run's own gauge finds deepest.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import h5py
import numpy as np
from scipy.spatial.transform import Rotation

import tenonlab
from benchmarks.assembly import BYTES_PER_RSS_UNIT, meshes
from benchmarks.penetration import Audit
from tenonlab.sim.contact.overlap import OverlapGauge
from tenonlab_rl.checkpoint import Checkpoint
from tenonlab_tasks.assembly.parts import catalogue

COLUMNS = ("Part", "`seated`", "`scripted_seated`", "CPU (s)", "Memory (GB)", "Deepest (mm)")
TOLERANCE = 2e-6  # m by which a depth may be too small
SUSPECTS = 50  # steps
COST = "cost.json"


def run(part, folder, overrides):
    """Train and evaluate in a new process, and note its CPU's seconds and its peak memory in GB."""
    command = [sys.executable, "-m", "tenonlab_cli.main", "run_w_id", "--assembly_id", part]
    command += ["--train", "--log_eval", "--run_dir", folder, *overrides]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"The run of {part} failed.")
    cost = [usage.ru_utime + usage.ru_stime, usage.ru_maxrss * BYTES_PER_RSS_UNIT / 1e9]
    (folder / COST).write_text(json.dumps(cost))


def suspects(folder, poses, overlap):
    """Those of the `poses` (T, 7) that the gauge finds deepest. `overlap` is its greatest depth."""
    with tenonlab.make(Checkpoint(folder).config, 1) as env:
        parts = env.scene["parts"]
    (assembly,) = parts.assemblies
    matrices = np.tile(np.eye(4), (len(poses), 1, 1))
    matrices[:, :3, :3] = Rotation.from_quat(poses[:, [4, 5, 6, 3]]).as_matrix()
    matrices[:, :3, 3] = poses[:, :3]
    to_file = assembly.file_from_working
    gauge = OverlapGauge(parts.contact.pairs[0], assembly.plug, assembly.socket)
    depths = gauge.depths(np.linalg.inv(to_file) @ matrices @ to_file, floor=overlap / 2)
    return poses[np.argsort(-depths)[:SUSPECTS]]


def deepest(source, folder, episodes, overlap):
    """In metres."""
    with h5py.File(folder / f"evaluation_{source.name}.h5") as log:
        paths = log["held_asset_path"][:].astype(float)
    audit = Audit(*meshes(source), TOLERANCE)
    suspected = audit.deepest(suspects(folder, paths.reshape(-1, 7), overlap))
    return audit.deepest(paths[:episodes].reshape(-1, 7), floor=suspected)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("words", nargs="+", metavar="PART or key=value")
    parser.add_argument("--out", help="keep the runs here")
    parser.add_argument("--audit", type=int, help="how many whole episodes (default: all)")
    args = parser.parse_intermixed_args()
    overrides = [word for word in args.words if "=" in word]

    print(f"| {' | '.join(COLUMNS)} |")
    print("| --- |" + " ---: |" * (len(COLUMNS) - 1))
    with tempfile.TemporaryDirectory() as scratch:
        runs = []
        for part in (word for word in args.words if "=" not in word):
            (source,) = catalogue.find(part)
            folder = Path(args.out or scratch, source.name)
            if not (folder / COST).exists():
                run(part, folder, overrides)
            runs.append((source, folder))
        # Only now, since a new process counts the memory that an audit has left in this one.
        for source, folder in runs:
            seconds, gigabytes = json.loads((folder / COST).read_text())
            summary = json.loads((folder / "summary.json").read_text())
            depth = deepest(source, folder, args.audit, summary["overlap"])
            cells = [source.name, f"{summary['seated']:.3f}", f"{summary['scripted_seated']:.3f}"]
            cells += [f"{seconds:.0f}", f"{gigabytes:.2f}", f"{depth * 1e3:.3f}"]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
