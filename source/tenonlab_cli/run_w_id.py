"""Train or evaluate assembly on one part, with Isaac Lab's flags."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from tenonlab.base.errors import ConfigError
from tenonlab_cli._notices import log
from tenonlab_cli._part_flags import PartParser, part_config
from tenonlab_cli._summary import print_summary

if TYPE_CHECKING:
    from tenonlab.base.schema import ConfigData
    from tenonlab.config.tree import Config
    from tenonlab.observer import Observer
    from tenonlab_rl.checkpoint import Checkpoint

_EXAMPLES = (
    "examples:\n"
    "  tenonlab run_w_id --assembly_id round_peg --train\n"
    "  tenonlab run_w_id --assembly_id 00015 --assets_dir ~/datasets/automate --train --log_eval"
    " --run_dir runs/00015\n"
    "  tenonlab run_w_id --assembly_id 00015 --checkpoint runs/00015 --log_eval"
    " task.protocol=hard\n"
    "  tenonlab run_w_id --assembly_id 00346 --checkpoint runs/00015 --train"
)
# The defaults of the keys that describe one part's files, and so do not carry over to another.
_PART_DEFAULTS = {"task.demonstrations": None, "task.units": "m", "task.axis": "+z"}


def main(argv: list[str]) -> None:
    args = _parse(argv)

    from tenonlab_rl.checkpoint import Checkpoint

    checkpoint = None if args.checkpoint is None else Checkpoint(args.checkpoint, "--checkpoint")
    config = _config(args, checkpoint)

    from tenonlab_rl.train import train
    from tenonlab_tasks.assembly.evaluation.log import EvaluationLog

    evaluation_log = EvaluationLog()
    observers = [evaluation_log] if args.log_eval else []
    if args.train:
        summary = train(config, observers)
    else:
        assert checkpoint is not None
        summary = _evaluate(args, checkpoint, config, observers)

    if args.log_eval and summary:  # Of several ranks, only the first has a summary.
        for path in evaluation_log.write(Path(str(summary["run_dir"]))):
            log.info("Evaluation log: %s", path)
    print_summary(summary)


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = PartParser("run_w_id", __doc__, _EXAMPLES)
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


def _config(args: argparse.Namespace, checkpoint: Checkpoint | None) -> Config:
    """The run's config, with every refusal that needs no torch."""
    from tenonlab_cli._arguments import example_value
    from tenonlab_cli._run_config import check_training_paths, checked_path

    stored = None if checkpoint is None else _stored_config_for_part(checkpoint, args)
    config = part_config(args, "assembly", stored)
    if args.run_dir is not None:
        config = config.merge({"run_dir": args.run_dir})

    if args.train:
        if checkpoint is not None:
            config = config.merge({"checkpoint": str(checkpoint.path)})
        check_training_paths(config)
    elif checkpoint is None:
        example = example_value("checkpoint")
        raise ConfigError(
            f"Evaluating needs a checkpoint, as in --checkpoint {example}. Or add --train."
        )
    else:
        checked_path(config, "run_dir")
    return config


def _stored_config_for_part(checkpoint: Checkpoint, args: argparse.Namespace) -> Config:
    """The checkpoint's config, without what described its own part if this is another."""
    from tenonlab_cli._run_config import stored_config
    from tenonlab_tasks.assembly.parts import catalogue

    config = stored_config(checkpoint, args.overrides)
    task = config.resolved["task"]
    if "assembly_id" not in task or task["name"] == "disassembly":
        raise ConfigError(
            f"--checkpoint is of the task {task['name']}. "
            f"Use: tenonlab play checkpoint={args.checkpoint}"
        )

    assets_dir = args.assets_dir or task["assets_dir"]
    try:
        wanted = catalogue.find(args.assembly_id, assets_dir)
        trained_on = catalogue.find(task["assembly_id"], assets_dir)
    except ConfigError:  # The part that it was trained on need not be on this machine.
        return config.merge(_PART_DEFAULTS)
    return config if wanted == trained_on else config.merge(_PART_DEFAULTS)


def _evaluate(
    args: argparse.Namespace, checkpoint: Checkpoint, config: Config, observers: Sequence[Observer]
) -> ConfigData:
    from tenonlab_rl.play import play

    # They are in the config already, but must also win over the task's `evaluation.overrides`.
    overrides = list(args.overrides)
    if args.num_envs is not None:
        overrides.insert(0, f"num_envs={args.num_envs}")
    return play(
        checkpoint,
        overrides,
        run_dir=config.resolved.get("run_dir"),
        watchers=observers,
        config=config.merge({"run_dir": None}),
    )
