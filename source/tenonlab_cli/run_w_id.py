"""Train or evaluate assembly on one part, with Isaac Lab's flags."""

from __future__ import annotations

import argparse
import shlex
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING

from tenonlab.base.errors import BadKeyError, ConfigError
from tenonlab.base.names import nearest
from tenonlab_cli._notices import announce_first_run, log
from tenonlab_cli._part_flags import KEYS_OF_A_RUN, PartParser, part_config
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
    "  tenonlab run_w_id --assembly_id 00015 --checkpoint runs/00015 episodes=1000\n"
    "  tenonlab run_w_id --assembly_id 00346 --checkpoint runs/00015 --train\n"
    "  tenonlab run_w_id --assembly_id 00015 --train resume=runs/00015"
)
# The defaults of the keys that describe one part's files, and so do not carry over to another.
_PART_DEFAULTS = {
    "demonstrations": None,
    "units": "m",
    "axis": "+z",
    "density": None,
    "mass": None,
    "symmetry": None,
    "grasp": None,
    "mate.pitch": None,
}


def main(argv: list[str]) -> None:
    args = _parse(argv)

    from tenonlab_rl.checkpoint import Checkpoint

    checkpoint = None
    if args.resume is not None:
        checkpoint = Checkpoint(args.resume, "resume")
    elif args.checkpoint is not None:
        checkpoint = Checkpoint(args.checkpoint, "--checkpoint")
    try:
        config = _config(args, checkpoint)
    except BadKeyError as error:
        raise _with_own_hint(error, checkpoint) from None

    announce_first_run()
    from tenonlab_rl.train import train
    from tenonlab_tasks.assembly.evaluation.log import EvaluationLog

    if args.log_eval:
        _check_logs(config)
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
    args = parser.read(argv, KEYS_OF_A_RUN)
    _read_own_keys(args)
    return args


def _read_own_keys(args: argparse.Namespace) -> None:
    """`resume=` and `checkpoint=` are taken as `train` takes them, since its hints name them."""
    from tenonlab.base.schema import convert
    from tenonlab_cli._run_config import value_given

    own = list(args.own.values())
    args.resume = value_given(own, "resume")
    args.checkpoint = value_given(own, "checkpoint") or args.checkpoint
    if args.resume is not None:
        args.train = True

    episodes = value_given(own, "episodes")
    if episodes is not None:
        if convert(episodes, int, "episodes") < 1:
            raise BadKeyError("episodes", f"must be above 0, and is {episodes}.")
        args.overrides.append(f"task.evaluation.episodes={episodes}")


def _with_own_hint(error: BadKeyError, checkpoint: Checkpoint | None) -> BadKeyError:
    """The config knows neither this command's own keys nor those of `play`."""
    from tenonlab_cli._arguments import example_value
    from tenonlab_cli._play_request import PlayCfg

    only_of_play = {field.name for field in fields(PlayCfg)} - {"run_dir", *KEYS_OF_A_RUN}
    if error.key in only_of_play:
        run = checkpoint.path if checkpoint else example_value("checkpoint")
        command = shlex.join(["tenonlab", "play", f"checkpoint={run}"])
        return BadKeyError(error.key, f"is a key of `play`. Give it to: {command}")
    if error.problem.startswith("unknown key") and nearest(error.key, ["episodes"]):
        return BadKeyError(error.key, "unknown key. Did you mean 'episodes'?")
    return error


def _check_logs(config: Config) -> None:
    """Refuse now, and not after the run, to replace another program's log."""
    from tenonlab_rl.run_folder import absolute
    from tenonlab_tasks.assembly.evaluation.log import log_path
    from tenonlab_tasks.assembly.parts import catalogue

    task = config.resolved["task"]
    folder = config.resolved.get("run_dir") or config.resolved.get("resume")
    if folder is not None:
        for source in catalogue.find(task["assembly_id"], task["assets_dir"]):
            log_path(absolute(folder), source.name)


def _config(args: argparse.Namespace, checkpoint: Checkpoint | None) -> Config:
    """The run's config, with every refusal that needs no torch."""
    from tenonlab.config.references import literal
    from tenonlab_cli._arguments import example_value
    from tenonlab_cli._run_config import check_training_paths, checked_path

    stored = None if checkpoint is None else _stored_config_for_part(checkpoint, args)
    config = part_config(args, "assembly", stored)
    if args.run_dir is not None:
        config = config.merge({"run_dir": literal(args.run_dir)})

    if args.train:
        if args.resume is not None:
            config = config.merge({"resume": literal(args.resume)})
        elif checkpoint is not None:
            config = config.merge({"checkpoint": literal(str(checkpoint.path))})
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
        if args.resume is not None:
            other = ["train", f"resume={args.resume}"]
        else:
            other = ["train" if args.train else "play", f"checkpoint={args.checkpoint}"]
        raise ConfigError(
            f"{checkpoint.path} is of the task {task['name']}. Use: tenonlab {shlex.join(other)}"
        )

    assets_dir = args.assets_dir or task["assets_dir"]
    try:
        wanted = catalogue.find(args.assembly_id, assets_dir)
        trained_on = catalogue.find(task["assembly_id"], assets_dir)
    except ConfigError:  # The part that it was trained on need not be on this machine.
        return config if args.resume else _without_own_part(config)
    if wanted == trained_on:
        return config
    if args.resume is not None:
        raise BadKeyError(
            "resume",
            f"that run is of another assembly, {task['assembly_id']}. To start from its weights, "
            f"give --train --checkpoint {shlex.quote(args.resume)} in place of resume.",
        )
    return _without_own_part(config)


def _without_own_part(config: Config) -> Config:
    """An older run lacks some of the keys, or has a setting of its own by such a name."""
    from tenonlab.config.references import value_at

    task = config.resolved["task"]
    of_parts = {
        "demonstrations",
        *(value_at(task, ("scene", "components", "parts", "params")) or ()),
    }
    defaults = {}
    for key, default in _PART_DEFAULTS.items():
        path = key.split(".")
        if path[0] in of_parts and value_at(task, path) is not None:
            defaults[f"task.{key}"] = default
    return config.merge(defaults)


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
