"""Train and evaluate a policy for each of many assemblies, into one table and one chart."""

import argparse
from pathlib import Path

from tenonlab.base.errors import ConfigError, RunError
from tenonlab.base.placeholders import refuse_placeholder
from tenonlab_cli._notices import log
from tenonlab_cli._parser import CommandParser
from tenonlab_rl.signals import Interrupted, signal_behind

_DEFAULT_OUT = "runs/assemblies"
_EXAMPLES = """examples:
  tenonlab benchmark-assemblies round_peg d_shaft --out runs/built_in
  tenonlab benchmark-assemblies all --assets_dir ~/datasets/automate --out runs/all --jobs 2
  tenonlab benchmark-assemblies 00015 00062 --out runs/hard task.protocol=hard
  tenonlab benchmark-assemblies 00007 00030 --out runs/unseen --checkpoint runs/generalist

The same command again continues where it stopped, and tries the failed ids again."""


def main(argv: list[str]) -> None:
    args = _parse(argv)
    out = Path(args.out).expanduser()

    from tenonlab_cli._assembly_sweep import sweep
    from tenonlab_cli._assembly_table import as_markdown, draw_chart

    try:
        rows = sweep(
            args.ids,
            out,
            args.overrides,
            assets_dir=args.assets_dir,
            checkpoint=args.checkpoint,
            jobs=args.jobs,
        )
    except KeyboardInterrupt as interrupt:
        message = "Interrupted. The same command continues the sweep."
        raise Interrupted(message, signal_behind(interrupt)) from None

    print(as_markdown(rows))
    draw_chart(rows, out / "results.png")
    log.info("The results are in %s", out)
    failed = [row["id"] for row in rows if "error" in row]
    if failed:
        raise RunError(
            f"{', '.join(failed)} failed: {out / 'results.csv'} says why. Run this again to retry."
        )


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = CommandParser("benchmark-assemblies", __doc__, _EXAMPLES)
    add = parser.add_argument
    add(
        "words", nargs="+", metavar="ID|key=value", help="ids or `all`, and overrides for every run"
    )
    add("--out", default=_DEFAULT_OUT, metavar="DIR", help="default: %(default)s")
    add("--assets_dir", metavar="DIR", help="default: TENONLAB_ASSETS, then the cache")
    add("--checkpoint", metavar="DIR_OR_FILE", help="evaluate this one policy, and train nothing")
    add(
        "--jobs",
        type=int,
        default=1,
        metavar="N",
        help="assemblies at a time; they share the cores",
    )
    args = parser.parse_intermixed_args(argv)

    args.ids = [word for word in args.words if "=" not in word]
    args.overrides = [word for word in args.words if "=" in word]
    if not args.ids or args.jobs < 1:
        raise ConfigError(
            "Name the assemblies, as in `00015 00346` or `all`, and give --jobs 1 or more."
        )
    refuse_placeholder(args.out, "--out", _DEFAULT_OUT)
    return args
