"""Train and evaluate a policy for each of many assemblies, into one table and one chart."""

import argparse
import os
import re

from tenonlab.base.errors import ConfigError, RunError
from tenonlab.base.placeholders import refuse_placeholder
from tenonlab_cli._notices import log
from tenonlab_cli._parser import CommandParser
from tenonlab_rl.run_folder import absolute
from tenonlab_rl.signals import Interrupted, signal_behind

_DEFAULT_OUT = "runs/assemblies"
_OVERRIDE = re.compile(r"[^/\\]*=|~\w+\.[\w.]+$")
_EXAMPLES = """examples:
  tenonlab benchmark-assemblies round_peg d_shaft --out runs/built_in
  tenonlab benchmark-assemblies all --assets_dir ~/datasets/automate --out runs/all --jobs 2
  tenonlab benchmark-assemblies 00015 00062 --out runs/hard task.protocol=hard
  tenonlab benchmark-assemblies 00007 00030 --out runs/unseen --checkpoint runs/generalist

The same command again continues where it stopped, and tries the failed ids again. A part whose
files have changed runs anew, in a folder of its own."""


def main(argv: list[str]) -> None:
    args = _parse(argv)
    out = absolute(args.out)

    from tenonlab_cli._assembly_sweep import sweep
    from tenonlab_cli._assembly_table import CHART, TABLE, as_markdown, draw_chart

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
    draw_chart(rows, out / CHART)
    log.info("The results are in %s", out)
    failed = [row["id"] for row in rows if "error" in row]
    if failed:
        raise RunError(
            f"{', '.join(failed)} failed: {out / TABLE} says why. Mend that, and run this again."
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

    args.ids = [word for word in args.words if not _is_override(word)]
    args.overrides = [word for word in args.words if _is_override(word)]
    if not args.ids:
        raise ConfigError("Name the assemblies, as in: benchmark-assemblies round_peg d_shaft")
    if args.jobs < 1:
        raise ConfigError(f"--jobs must be 1 or more, and is {args.jobs}.")
    refuse_placeholder(args.out, "--out", _DEFAULT_OUT)
    return args


def _is_override(word: str) -> bool:
    is_folder = os.path.isdir(os.path.expanduser(word))  # noqa: PTH111, PTH112 (pathlib may raise)
    return not is_folder and _OVERRIDE.match(word) is not None
