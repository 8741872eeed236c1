"""Download the AutoMate dataset of 100 assemblies into the cache."""

import argparse
import shlex
import textwrap

from tenonlab.base.placeholders import refuse_placeholder
from tenonlab_cli._parser import CommandParser

_EXAMPLES = """examples:
  tenonlab fetch-automate
  tenonlab fetch-automate --url ~/mirrors/IsaacGymEnvs

TENONLAB_CACHE moves the cache. Running the command again downloads nothing, unless a file has
gone missing."""


def main(argv: list[str]) -> None:
    args = _parse(argv)

    from tenonlab_tasks.assembly.parts import automate, catalogue

    if args.url is not None:
        refuse_placeholder(args.url, "--url", automate.URL)
    if args.revision is not None:
        refuse_placeholder(args.revision, "--revision", automate.COMMIT)
    url = args.url or automate.URL
    print(textwrap.fill(automate.CREDIT, 100), end="\n\n")
    print(f"Source: {url}", flush=True)

    fetched = automate.fetch(url, args.revision)
    outcome = "Fetched" if fetched.downloaded else "Already there:"
    print(f"{outcome} {len(fetched.ids)} assemblies in {fetched.folder}")
    if fetched.commit != automate.COMMIT:
        print(
            f"This is commit {fetched.commit[:12]}, not the pinned {automate.COMMIT[:12]}: "
            "results may differ from the published ones."
        )
    command = ["tenonlab", "run_w_id", "--assembly_id", fetched.ids[0], "--train"]
    if catalogue.assets_folder() != fetched.folder:  # TENONLAB_ASSETS leads elsewhere.
        command += ["--assets_dir", str(fetched.folder)]
    print(f"Next: {shlex.join(command)}")


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = CommandParser("fetch-automate", __doc__, _EXAMPLES)
    parser.add_argument(
        "--url",
        help="a git URL or folder to fetch from (default: isaac-sim/IsaacGymEnvs on GitHub)",
    )
    parser.add_argument(
        "--revision", help="a full commit hash, branch or tag (default: the pinned commit)"
    )
    return parser.parse_args(argv)
