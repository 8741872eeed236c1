"""What a pair's first use costs: reading it, the grasp, both bakes and the demonstrations.

    python -m benchmarks.first_use                          # the built-in parts
    python -m benchmarks.first_use all --assets_dir DIR     # a whole dataset; or a few ids

The time is that of building the whole env, from an empty cache. The memory is this process's peak,
with Torch and every pair so far in it.
"""

import argparse
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

import tenonlab
from tenonlab_tasks.assembly.parts import catalogue


def seconds_to_build(assembly_id, args):
    overrides = [f"task.assembly_id='{assembly_id}'"]
    if args.assets_dir:
        overrides.append(f"task.assets_dir='{args.assets_dir}'")
    if args.threads:
        overrides.append(f"sim.threads={args.threads}")
    began = time.perf_counter()
    tenonlab.make("assembly", overrides=overrides).close()
    return time.perf_counter() - began


def peak_gigabytes():
    import resource  # Windows has none.

    bytes_per_unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * bytes_per_unit / 1e9


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "ids", nargs="*", default=catalogue.BUILT_IN_PEGS, help="assembly ids, or all"
    )
    parser.add_argument("--assets_dir")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--cache", help="a new folder in which to keep what is made")
    args = parser.parse_args()
    sources = catalogue.find(args.ids, args.assets_dir)

    seconds = []
    with tempfile.TemporaryDirectory() as warm_up, tempfile.TemporaryDirectory() as cache:
        # Kernels are compiled and loaded once, whatever the part.
        os.environ["TENONLAB_CACHE"] = warm_up
        seconds_to_build("round_peg", args)

        if args.cache:
            Path(args.cache).mkdir(parents=True)
        os.environ["TENONLAB_CACHE"] = args.cache or cache
        print("| Assembly | Seconds | Peak so far (GB) |")
        print("| --- | --- | --- |")
        for source in sources:
            seconds.append(seconds_to_build(source.id, args))
            print(f"| {source.name} | {seconds[-1]:.1f} | {peak_gigabytes():.2f} |", flush=True)
    print(
        f"\nMedian {statistics.median(seconds):.1f} s, longest {max(seconds):.1f} s, "
        f"peak {peak_gigabytes():.2f} GB."
    )


if __name__ == "__main__":
    main()
