"""What compiling adds to a machine's first run, beside the same at an earlier commit.

    python -m benchmarks.first_run [--commit 2c07e26] [--rounds 3]

It is the time of a short run with no kernel in Warp's cache, less that of the same run again.
Both have the part's bake and Python's bytecode from an earlier one.
"""

import argparse
import os
import statistics
import tempfile
from pathlib import Path

from benchmarks.against_release import ROOT, SHORT, train, unpack

SHORT_RUN = ["task=assembly", *SHORT]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--commit", default="2c07e26")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "run")
        added = {unpack(args.commit, scratch): [], ROOT: []}
        for checkout in added:
            train(checkout, folder, SHORT_RUN)
        for _ in range(args.rounds):
            for checkout, seconds in added.items():
                os.environ["WARP_CACHE_PATH"] = tempfile.mkdtemp(dir=scratch)
                first = train(checkout, folder, SHORT_RUN)
                seconds.append(first.seconds - train(checkout, folder, SHORT_RUN).seconds)
    old, new = map(statistics.median, added.values())
    print(f"Compiling adds {old:.1f} s at {args.commit} and {new:.1f} s now: {new / old:.2f}.")


if __name__ == "__main__":
    main()
