"""Profile a TorchRL Collector on a task: frames/s, where the time went, and a Chrome trace."""

from __future__ import annotations

import argparse
import json
import os
import re
import shutil
import tempfile
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from tenonlab.base.errors import ConfigError, FileError
from tenonlab.base.outputs import holds, refuse_foreign
from tenonlab.base.placeholders import refuse_placeholder
from tenonlab_cli._parser import CommandParser
from tenonlab_rl.run_folder import absolute

if TYPE_CHECKING:
    from torchrl.collectors import Collector

    from tenonlab.env import ManagerBasedRLEnv
    from tenonlab.profiler import Profiler
    from tenonlab_rl.torchrl.profiling import CollectorProfile, StandInPolicy

FORMAT_VERSION = 1
_STEPS_PER_BATCH = 32
_IS_REPORT = holds(rb'\A\{\s*"format_version".*"frames_per_second".*"spans"')
# The tracer records the temporary name under which a trace was written.
_IS_TRACE = holds(rb'"traceName": *"[^\n]*\.partial-\w{8}-trace\.json"')
_MINIMUMS = {"num_envs": 1, "frames_per_batch": 1, "batches": 1, "warmup": 0, "seed": 0}
_EXAMPLES = """examples:
  tenonlab profile-collector
  tenonlab profile-collector --task velocity --num-envs 1024 --native-autoreset sim.threads=4"""


def main(argv: list[str]) -> None:
    args = _parse(argv)
    # Torch's tracer would announce its start and its stop.
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")

    from tenonlab.config.registry import find_task

    folder = absolute(args.output_dir or f"runs/profile/{find_task(args.task).name}")
    refuse_foreign(folder / "profile.json", _IS_REPORT, "--output-dir")
    refuse_foreign(folder / "trace.json", _IS_TRACE, "--output-dir")
    collector, policy = _build(args)

    from tenonlab_rl.torchrl.profiling import CollectorProfile

    try:
        folder.mkdir(parents=True, exist_ok=True)
        # Unless the user chose, trace the CPU and the env's device.
        activities = args.activities or ["cpu", collector.env.env.device.type]
        activities = list(dict.fromkeys(activities))
        settings = _settings(collector, activities, args.policy_mode)

        profile = CollectorProfile(collector, policy)
        profile.warm_up(args.warmup)
        profiler, frames = profile.measure(args.batches)
        _write_report(folder / "profile.json", settings, profiler, frames)
        _write_trace(folder / "trace.json", profile, activities)
    except OSError as error:
        raise FileError(
            f"Cannot write to {folder}: {error.strerror}. Name another folder with --output-dir."
        ) from None
    finally:
        collector.shutdown()
    _print_report(folder, settings, profiler, frames)


def _parse(argv: list[str]) -> argparse.Namespace:
    args = _parser().parse_intermixed_args(argv)
    for name, minimum in _MINIMUMS.items():
        value = getattr(args, name)
        if value is not None and value < minimum:
            flag = "--" + name.replace("_", "-")
            raise ConfigError(f"{flag} must be {minimum} or more, and is {value}.")
    if args.env_device is not None and not re.fullmatch(r"cpu|cuda(:\d+)?", args.env_device):
        raise ConfigError(f"--env-device must be cpu, cuda or cuda:N, and is '{args.env_device}'.")
    if args.output_dir is not None:
        refuse_placeholder(args.output_dir, "--output-dir", "runs/profile/ant")

    # argparse gives --activities every word up to the next flag, overrides included.
    activities = []
    for word in args.activities or []:
        if "=" in word:
            args.overrides.append(word)
        else:
            activities += word.lower().split(",")
    for activity in activities:
        if activity not in ("cpu", "cuda"):
            raise ConfigError(f"--activities takes cpu, cuda or both, and not '{activity}'.")
    args.activities = activities
    return args


def _parser() -> CommandParser:
    parser = CommandParser("profile-collector", __doc__, _EXAMPLES)
    add = parser.add_argument

    def add_switch(flag: str, meaning: str, *, default: bool) -> None:
        text = f"{meaning} (default: {'on' if default else 'off'})"
        add(flag, action=argparse.BooleanOptionalAction, default=default, help=text)

    add("overrides", nargs="*", metavar="key=value", help="overrides of the task's config")
    add("--task", default="Tenon-Ant-v0", help="a name or a gym id (default: %(default)s)")
    add("--num-envs", type=int, help="default: the task's")
    add(
        "--frames-per-batch",
        type=int,
        help=f"a multiple of the number of envs (default: {_STEPS_PER_BATCH} an env)",
    )
    add("--batches", type=int, default=5, help="batches to time (default: %(default)s)")
    add("--warmup", type=int, default=1, help="batches to leave out first (default: %(default)s)")
    add("--seed", type=int, help="of the envs and the random actions (default: the task's)")
    add(
        "--env-device",
        help="cpu, cuda or cuda:N; the last two choose sim=warp (default: the task's)",
    )
    add("--output-dir", help="where trace.json and profile.json go (default: runs/profile/TASK)")
    add(
        "--activities",
        nargs="+",
        metavar="cpu|cuda",
        help="what to trace (default: cpu, and cuda on a GPU)",
    )
    add(
        "--policy-mode",
        choices=("rand_action", "fixed_zero"),
        default="rand_action",
        help="default: %(default)s",
    )
    add_switch(
        "--native-autoreset",
        "let the envs reset themselves, instead of at the collector's call",
        default=False,
    )
    add_switch(
        "--cuda-sync",
        "let the collector wait for the GPU, and wait for it at the edges of each span",
        default=False,
    )
    add_switch("--track-traj-ids", "let the collector number the trajectories", default=True)
    add_switch("--trust-policy", "let the collector use the policy unchecked", default=True)
    return parser


def _build(args: argparse.Namespace) -> tuple[Collector, StandInPolicy]:
    from tenonlab_rl.torchrl import TorchRLEnv  # First, so that a missing extra is named.
    from tenonlab_rl.torchrl.profiling import StandInPolicy

    # isort: split
    import torch
    from torchrl.collectors import Collector

    env = _make_env(args)
    frames = args.frames_per_batch or _STEPS_PER_BATCH * env.num_envs
    if frames % env.num_envs:
        env.close()
        nearest = max(1, round(frames / env.num_envs)) * env.num_envs
        raise ConfigError(
            f"--frames-per-batch must be a multiple of the {env.num_envs} envs, such as {nearest}."
        )

    torch.manual_seed(env.cfg.seed)
    adapter = TorchRLEnv(env, args.native_autoreset)
    policy = StandInPolicy(adapter.action_spec, random=args.policy_mode == "rand_action")
    collector = Collector(
        adapter,
        policy,
        frames_per_batch=frames,
        env_device=env.device,
        no_cuda_sync=not args.cuda_sync,
        track_traj_ids=args.track_traj_ids,
        trust_policy=args.trust_policy,
        auto_register_policy_transforms=False,
    )
    return collector, policy


def _make_env(args: argparse.Namespace) -> ManagerBasedRLEnv:
    from tenonlab.config.build import make

    overrides = []
    if args.env_device is not None and args.env_device.startswith("cuda"):
        _require_cuda("--env-device")
        overrides.append("sim=warp")
    if "cuda" in args.activities:
        _require_cuda("--activities")
    overrides += args.overrides
    if args.env_device is not None:
        overrides.append(f"sim.device='{args.env_device}'")
    if args.seed is not None:
        overrides.append(f"seed={args.seed}")
    return make(args.task, args.num_envs, overrides)


def _require_cuda(flag: str) -> None:
    import torch

    if not torch.cuda.is_available():
        raise ConfigError(f"{flag} asks for CUDA, and PyTorch finds no CUDA device. Use cpu.")


def _settings(collector: Collector, activities: list[str], policy_mode: str) -> dict[str, object]:
    """Read back from what was built, so that they say what holds and not what was asked."""
    env = collector.env.env
    return {
        "task": env.cfg.task.name,
        "num_envs": env.num_envs,
        "frames_per_batch": collector.requested_frames_per_batch,
        "seed": env.cfg.seed,
        "env_device": str(env.device),
        "activities": ",".join(activities),
        "policy_mode": policy_mode,
        "native_autoreset": env.auto_reset,
        "cuda_sync": not collector.no_cuda_sync,
        "track_traj_ids": collector.track_traj_ids,
        "trust_policy": collector.trust_policy,
    }


def _write_report(path: Path, settings: dict[str, object], profiler: Profiler, frames: int) -> None:
    from tenonlab.base.files import write_text

    report = {
        "format_version": FORMAT_VERSION,
        "settings": settings,
        "frames": frames,
        "frames_per_second": frames / profiler.wall_seconds,
        "wall_seconds": profiler.wall_seconds,
        "spans": {name: asdict(span) for name, span in profiler.spans.items() if span.calls},
    }
    write_text(path, json.dumps(report, indent=2))


def _write_trace(path: Path, profile: CollectorProfile, activities: list[str]) -> None:
    from tenonlab.base.files import atomic_path

    # The tracer puts its file's path into the JSON unescaped, so it must not see the user's.
    with tempfile.TemporaryDirectory() as scratch, atomic_path(path) as partial:
        profile.trace(Path(scratch, path.name), activities)
        shutil.copyfile(Path(scratch, path.name), partial)


def _print_report(
    folder: Path, settings: dict[str, object], profiler: Profiler, frames: int
) -> None:
    seconds = profiler.wall_seconds
    rate = frames / seconds
    print("  ".join(f"{name}={value}" for name, value in settings.items()))
    print(f"\n{rate:,.0f} frames/s: {frames:,} frames in {seconds:.3f} s, warm-up excluded\n")
    print(profiler.table())
    print(f"\nChrome trace: {folder / 'trace.json'}")
    print(f"The table as data: {folder / 'profile.json'}")
