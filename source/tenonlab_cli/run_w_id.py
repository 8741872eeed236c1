"""Train or evaluate assembly on one part, with Isaac Lab's flags."""

import argparse
import logging
from pathlib import Path
from typing import TYPE_CHECKING

from tenonlab.base.errors import ConfigError
from tenonlab_cli._part_flags import Parser, configure

if TYPE_CHECKING:
    from tenonlab.config.tree import Config
    from tenonlab_rl.checkpoint import Checkpoint

_EXAMPLES = """examples:
  tenonlab run_w_id --assembly_id round_peg --train
  tenonlab run_w_id --assembly_id 00015 --assets_dir ~/datasets/automate --train --log_eval --run_dir runs/00015
  tenonlab run_w_id --assembly_id 00015 --checkpoint runs/00015 --log_eval task.protocol=hard
  tenonlab run_w_id --assembly_id 00346 --checkpoint runs/00015 --train"""
_OF_ONE_PART = {"task.demonstrations": None, "task.units": "m", "task.axis": "+z"}


def main(argv: list[str]) -> None:
    args = _parse(argv)
    from tenonlab_cli._arguments import example, path_in, print_summary
    from tenonlab_cli._run_config import checked
    from tenonlab_rl.checkpoint import Checkpoint

    checkpoint = None if args.checkpoint is None else Checkpoint(args.checkpoint, "--checkpoint")
    config = configure(args, "assembly", _for_this_part(checkpoint, args) if checkpoint else None)
    if args.run_dir is not None:
        config = config.merge({"run_dir": args.run_dir})
    if args.train:
        config = checked(
            config.merge({"checkpoint": str(checkpoint.path)}) if checkpoint else config
        )
    elif checkpoint is None:
        raise ConfigError(
            f"Evaluating needs a checkpoint, as in --checkpoint {example('checkpoint')}. Or add --train."
        )
    run_dir = path_in(config, "run_dir")

    from tenonlab_tasks.assembly.evaluation.log import EvaluationLog

    logs = [EvaluationLog()] if args.log_eval else []
    if checkpoint is None or args.train:
        from tenonlab_rl.train import train

        summary = train(config, logs)
    else:
        from tenonlab_rl.play import play

        overrides = [f"num_envs={args.num_envs}"] * (args.num_envs is not None) + args.overrides
        summary = play(
            checkpoint,
            overrides,
            run_dir=run_dir,
            watchers=logs,
            config=config.merge({"run_dir": None}),
        )
    for log in logs if summary else []:
        for path in log.write(Path(summary["run_dir"])):
            logging.getLogger("tenonlab").info("Evaluation log: %s", path)
    print_summary(summary)


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = Parser("run_w_id", __doc__, _EXAMPLES)
    parser.add_argument(
        "--train", action="store_true", help="train; without it, --checkpoint is evaluated"
    )
    parser.add_guarded(
        "--checkpoint",
        "DIR_OR_FILE",
        "the policy to evaluate, or with --train to start a new run from",
    )
    parser.add_argument("--log_eval", action="store_true", help="also write evaluation_<id>.h5")
    parser.add_argument("--max_iterations", type=int, metavar="N")
    parser.add_guarded(
        "--run_dir", "DIR", "where the results go (default: a new folder under runs/)"
    )
    return parser.read(argv)


def _for_this_part(checkpoint: "Checkpoint", args: argparse.Namespace) -> "Config":
    """The checkpoint's config, less what described its own part if this is another."""
    from tenonlab_cli._arguments import stored_config
    from tenonlab_tasks.assembly.parts import catalogue

    config = stored_config(checkpoint)
    task = config.resolved["task"]
    if "assembly_id" not in task or task["name"] == "disassembly":
        raise ConfigError(
            f"--checkpoint is of the task {task['name']}. Use: tenonlab play checkpoint={args.checkpoint}"
        )
    assets_dir = args.assets_dir or task["assets_dir"]
    try:
        same_part = catalogue.find(args.assembly_id, assets_dir) == catalogue.find(
            task["assembly_id"], assets_dir
        )
    except ConfigError:
        same_part = False
    return config if same_part else config.merge(_OF_ONE_PART)
