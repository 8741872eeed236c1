"""Isaac Lab's flags of `train` and `play`, turned into the overrides that they stand for."""

import argparse
import re
import secrets
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from hydra.core.override_parser.types import Quote, QuotedString

from tenonlab.base.errors import ConfigError
from tenonlab.config import registry
from tenonlab.config.compose import compose
from tenonlab.config.references import literal
from tenonlab_cli._arguments import split_argument
from tenonlab_cli._notices import log
from tenonlab_cli._run_config import has_several_ranks, value_given
from tenonlab_cli._run_search import find_checkpoint_in, find_run
from tenonlab_cli._show_config import ShowConfig
from tenonlab_rl import run_folder

DRAW_A_SEED = -1
_RSL_RL_AGENT = "rsl_rl_cfg_entry_point"
_WRITERS = {"wandb": "WandbLogWriter", "neptune": "NeptuneLogWriter"}
_DEFAULT_PROJECT = "tenonlab"

_FILM_LATER = "Film a checkpoint with `tenonlab play checkpoint=RUN video=out.mp4`."
_NO_FABRIC = "There is no Fabric or USD here. Leave it out."
_NO_STREAM = "To watch a policy from afar, run `tenonlab play checkpoint=RUN viewer=web`."
_ONLY_IN_TRAINING = "It belongs to `tenonlab train`. Leave it out."
_OWN_FILES = "Files of your own go in an extension, which `tenonlab new NAME` writes."
_REFUSED_BY_TRAIN = {
    **dict.fromkeys(["--config-dir", "--config-path", "--config-name", "--cfg_path"], _OWN_FILES),
    "--video": _FILM_LATER,
    "--video_length": _FILM_LATER,
    "--video_interval": _FILM_LATER,
    "--export_io_descriptors": "Every run writes them, as the manifest in policy.pt. Leave it out.",
    "--disable_fabric": _NO_FABRIC,
    "--livestream": _NO_STREAM,
}
_REFUSED_BY_PLAY = {
    "--real-time": "Write viewer=web, which plays in real time.",
    "--use_pretrained_checkpoint": "None is published. Train one with `tenonlab train`.",
    "--disable_fabric": _NO_FABRIC,
    "--livestream": _NO_STREAM,
    **dict.fromkeys(
        ["--resume", "--run_name", "--logger", "--log_project_name", "--max_iterations"],
        _ONLY_IN_TRAINING,
    ),
}


@dataclass(frozen=True)
class Arguments:
    """A command line, without the flags that this module knows."""

    overrides: list[str]
    show: ShowConfig | None
    """With `--cfg job`, the command only prints its config."""
    video_length: int | None = None
    """In steps, which only the checkpoint's config can turn into seconds."""


def read_train_flags(argv: list[str]) -> Arguments:
    parser = _Parser("train", _REFUSED_BY_TRAIN)
    for flag in ("--max_iterations", "--run_name", "--logger", "--log_project_name"):
        parser.add_argument(flag)
    parser.add_argument("--resume", action="store_true")
    parser.add_argument("--distributed", action="store_true")
    flags, overrides = parser.parse_known_args(argv)
    if flags.distributed and not has_several_ranks():
        raise ConfigError(
            "--distributed needs several processes. Start it as "
            "`torchrun --nproc-per-node 2 scripts/train.py ...`, or leave it out."
        )

    keys = _shared_keys(flags)
    keys["max_iterations"] = flags.max_iterations
    keys["agent.logger"] = _logger(flags.logger, flags.log_project_name)
    if flags.resume:
        keys["resume"] = _checkpoint_to_resume(flags, overrides)
    else:
        keys["run_dir"] = _new_folder(flags, overrides)
    return Arguments(_joined(keys, overrides), _show(flags))


def read_play_flags(argv: list[str]) -> Arguments:
    parser = _Parser("play", _REFUSED_BY_PLAY)
    parser.add_argument("--video", nargs="?", const="")
    parser.add_argument("--video_length", type=int)
    flags, overrides = parser.parse_known_args(argv)
    if flags.video and "=" in flags.video:  # It is no file, but the next override.
        overrides.append(flags.video)
        flags.video = ""

    keys = _shared_keys(flags)
    checkpoint = flags.checkpoint or value_given(overrides, "checkpoint")
    is_searched = flags.load_run or flags.experiment_name or (flags.task and not checkpoint)
    if is_searched:
        checkpoint = str(_find(flags, overrides))
    if is_searched or flags.checkpoint:
        keys["checkpoint"] = checkpoint
    video = flags.video or value_given(overrides, "video")
    if flags.video is not None and checkpoint:
        file = run_folder.find_checkpoint(checkpoint)
        video = video or str((run_folder.run_of(file) or file.parent) / f"{file.stem}.mp4")
        keys["video"] = video

    if flags.video_length is not None:
        if not video:
            raise ConfigError("--video_length needs a video. Add --video, or video=out.mp4.")
        if flags.video_length < 1 or value_given(overrides, "video_seconds"):
            raise ConfigError("Give --video_length as 1 step or more, or else video_seconds.")
    return Arguments(_joined(keys, overrides), _show(flags), flags.video_length)


def draw_seed() -> int:
    if has_several_ranks():
        raise ConfigError("With --seed -1, each rank would draw its own. Give a number.")
    seed = secrets.randbelow(2**31)
    log.info("Drew the seed %d.", seed)
    return seed


class _Parser(argparse.ArgumentParser):
    """The flags that both commands have. What it does not know, it leaves in the overrides."""

    def __init__(self, command: str, refused: dict[str, str]) -> None:
        super().__init__(prog=f"tenonlab {command}", add_help=False, allow_abbrev=False)
        for flag in ("--task", "--num_envs", "--seed", "--device", "--agent"):
            self.add_argument(flag)
        for flag in ("--experiment_name", "--load_run", "--checkpoint"):
            self.add_argument(flag)
        # No window ever opens, and a camera needs no permission.
        for flag in ("--headless", "--enable_cameras", "--resolve"):
            self.add_argument(flag, action="store_true")
        self.add_argument("--cfg", "-c")
        self.add_argument("--package", "-p")
        for flag, cure in refused.items():
            self.add_argument(flag, nargs="?", action=_Refuse, const=cure)

    def error(self, message: str) -> NoReturn:
        raise ConfigError(f"{message}. See {self.prog} --help.")


class _Refuse(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object) -> None:
        raise ConfigError(f"{parser.prog} has no flag {self.option_strings[0]}. {self.const}")


def _shared_keys(flags: argparse.Namespace) -> dict[str, str | None]:
    if flags.agent not in (None, _RSL_RL_AGENT):
        raise ConfigError(
            f"--agent: a task has one learner, which is {_RSL_RL_AGENT}. "
            "To distil a policy, give distillation.teacher=RUN. "
            "Choose a file of config/agent with agent=NAME, or set its keys as agent.KEY=VALUE."
        )
    seed = str(draw_seed()) if flags.seed == str(DRAW_A_SEED) else flags.seed
    return {"task": flags.task, "num_envs": flags.num_envs, "seed": seed, **_device(flags.device)}


def _device(name: str | None) -> dict[str, str]:
    if name is None:
        return {}
    if name == "cpu":
        return {"sim": "cpu"}
    if not re.fullmatch(r"cuda(:\d+)?", name):
        raise ConfigError(f"--device: there is no '{name}'. Give cpu, cuda or cuda:N.")
    return {"sim": "warp", "sim.device": name}


def _logger(name: str | None, project: str | None) -> str | None:
    if name not in _WRITERS:
        if project is not None:
            raise ConfigError("--log_project_name needs --logger wandb or --logger neptune.")
        return name
    quoted = QuotedString(literal(project or _DEFAULT_PROJECT), Quote.single).with_quotes()
    return f"{{class_name: {_WRITERS[name]}, project_name: {quoted}}}"


def _checkpoint_to_resume(flags: argparse.Namespace, overrides: list[str]) -> str:
    if flags.run_name is not None:
        raise ConfigError(
            "--run_name: a resumed run goes on in its own folder. To branch off, give run_dir=DIR."
        )
    return str(_find(flags, overrides))


def _new_folder(flags: argparse.Namespace, overrides: list[str]) -> str | None:
    for name in ("load_run", "checkpoint"):
        if getattr(flags, name) is not None:
            raise ConfigError(
                f"--{name} says what to continue, so add --resume. "
                "To start a new run from old weights, write checkpoint=PATH."
            )
    if flags.experiment_name is None and flags.run_name is None:
        return None
    if flags.run_name is not None and Path(flags.run_name).name != flags.run_name:
        raise ConfigError(f"--run_name: '{flags.run_name}' is a path. Give it as run_dir=DIR.")
    suffix = f"_{flags.run_name}" if flags.run_name else ""
    return str(_experiment(flags, overrides) / (run_folder.time_stamp() + suffix))


def _find(flags: argparse.Namespace, overrides: list[str]) -> Path:
    """The run or the checkpoint that the flags select."""
    if flags.checkpoint and Path(flags.checkpoint).name != flags.checkpoint:
        if flags.load_run or flags.experiment_name:
            raise ConfigError(
                "--checkpoint is a path, so leave out --load_run and --experiment_name."
            )
        return Path(flags.checkpoint)
    run = find_run(_experiment(flags, overrides), flags.load_run)
    return find_checkpoint_in(run, flags.checkpoint) if flags.checkpoint else run


def _experiment(flags: argparse.Namespace, overrides: list[str]) -> Path:
    """The folder that holds the runs."""
    if flags.experiment_name:
        return run_folder.RUNS / flags.experiment_name
    task = flags.task or value_given(overrides, "task") or compose().source["task"]["name"]
    return run_folder.RUNS / registry.find_task(task).name


def _show(flags: argparse.Namespace) -> ShowConfig | None:
    if flags.cfg is None:
        if flags.resolve or flags.package is not None:
            raise ConfigError("--resolve and --package say how to print. Add --cfg job.")
        return None
    if flags.cfg != "job":
        raise ConfigError(f"--cfg {flags.cfg}: Hydra's own settings play no part. Write --cfg job.")
    return ShowConfig(flags.resolve, flags.package)


def _joined(keys: dict[str, str | None], overrides: list[str]) -> list[str]:
    """The flags' overrides, and then the others. Neither may undo the other."""
    from_flags = {key: value for key, value in keys.items() if value is not None}
    for key, value in map(split_argument, overrides):
        if from_flags.get(key, value) != value:
            raise ConfigError(
                f"{key} is {from_flags[key]} by the flags, and also given as {value}. Keep one."
            )
    return [*(f"{key}={value}" for key, value in from_flags.items()), *overrides]
