"""What the commands that download a dataset share."""

import argparse
import shlex
import textwrap
from typing import TYPE_CHECKING

from tenonlab.base.placeholders import refuse_placeholder
from tenonlab_cli._parser import CommandParser

if TYPE_CHECKING:
    from tenonlab_tasks.assembly.parts.datasets import Dataset, Fetched

_EXAMPLES = """examples:
  tenonlab {command}
  tenonlab {command} --url ~/mirrors/IsaacGymEnvs

TENONLAB_CACHE moves the cache. Running the command again downloads nothing, unless a file has
gone missing."""


def parse(command: str, summary: str | None, argv: list[str]) -> argparse.Namespace:
    parser = CommandParser(command, summary, _EXAMPLES.format(command=command))
    parser.add_argument(
        "--url",
        help="a git URL or folder to fetch from (default: isaac-sim/IsaacGymEnvs on GitHub)",
    )
    parser.add_argument(
        "--revision", help="a full commit hash, branch or tag (default: the pinned commit)"
    )
    return parser.parse_args(argv)


def fetch(dataset: "Dataset", args: argparse.Namespace) -> "Fetched":
    """Fetch it, and say whose it is and where it went."""
    from tenonlab_tasks.assembly.parts import datasets

    if args.url is not None:
        refuse_placeholder(args.url, "--url", datasets.URL)
    if args.revision is not None:
        refuse_placeholder(args.revision, "--revision", dataset.commit)
    url = args.url or datasets.URL
    print(textwrap.fill(dataset.credit, 100), end="\n\n")
    print(f"Source: {url}", flush=True)

    fetched = datasets.fetch(dataset, url, args.revision)
    outcome = "Fetched" if fetched.downloaded else "Already there:"
    print(f"{outcome} {len(fetched.ids)} assemblies in {fetched.folder}")
    if fetched.commit != dataset.commit:
        print(
            f"This is commit {fetched.commit[:12]}, not the pinned {dataset.commit[:12]}: "
            "results may differ from the published ones."
        )
    return fetched


def print_next_step(assembly_id: str, *flags: str) -> None:
    command = ["tenonlab", "run_w_id", "--assembly_id", assembly_id, "--train", *flags]
    print(f"Next: {shlex.join(command)}")
