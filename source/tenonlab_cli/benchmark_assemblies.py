"""Train and evaluate a policy for each of many assemblies, into one table and one chart."""

import logging
from pathlib import Path

from tenonlab.base.errors import ConfigError, RunError
from tenonlab.base.placeholders import refuse_placeholder
from tenonlab_cli._parser import CommandParser
from tenonlab_rl.signals import Interrupted, signal_behind

_EXAMPLES = """examples:
  tenonlab benchmark-assemblies round_peg d_shaft --out runs/built_in
  tenonlab benchmark-assemblies all --assets_dir ~/datasets/automate --out runs/all --jobs 2
  tenonlab benchmark-assemblies 00015 00062 --out runs/hard task.protocol=hard
  tenonlab benchmark-assemblies 00007 00030 --out runs/unseen --checkpoint runs/generalist

The same command again continues where it stopped, and tries the failed ids again."""


def main(argv: list[str]) -> None:
    parser = CommandParser("benchmark-assemblies", __doc__, _EXAMPLES)
    parser.add_argument(
        "words", nargs="+", metavar="ID|key=value", help="ids or `all`, and overrides for every run"
    )
    parser.add_argument(
        "--out", default="runs/assemblies", metavar="DIR", help="default: %(default)s"
    )
    parser.add_argument(
        "--assets_dir", metavar="DIR", help="default: TENONLAB_ASSETS, then the cache"
    )
    parser.add_argument(
        "--checkpoint", metavar="DIR_OR_FILE", help="evaluate this one policy, and train nothing"
    )
    parser.add_argument(
        "--jobs",
        type=int,
        default=1,
        metavar="N",
        help="assemblies at a time; they share the cores",
    )
    args = parser.parse_intermixed_args(argv)
    ids, overrides = (
        [word for word in args.words if ("=" in word) == is_override]
        for is_override in (False, True)
    )
    if not ids or args.jobs < 1:
        raise ConfigError(
            "Name the assemblies, as in `00015 00346` or `all`, and give --jobs 1 or more."
        )
    refuse_placeholder(args.out, "--out", "runs/assemblies")

    from tenonlab_cli import _assembly_table
    from tenonlab_cli._assembly_sweep import sweep

    out = Path(args.out).expanduser()
    try:
        rows = sweep(
            ids,
            out,
            overrides,
            assets_dir=args.assets_dir,
            checkpoint=args.checkpoint,
            jobs=args.jobs,
        )
    except KeyboardInterrupt as interrupt:
        raise Interrupted(
            "Interrupted. The same command continues the sweep.", signal_behind(interrupt)
        ) from None
    print(_assembly_table.as_markdown(rows))
    _assembly_table.draw(rows, out / "results.png")
    logging.getLogger("tenonlab").info("The results are in %s", out)
    if failed := [row["id"] for row in rows if "error" in row]:
        raise RunError(
            f"{', '.join(failed)} failed: {out / 'results.csv'} says why. Run this again to retry."
        )
