"""Profile a TorchRL Collector on a task: frames/s, where the time went, and a Chrome trace."""

import argparse
import json
import os
import re
from dataclasses import asdict
from pathlib import Path
from typing import Any

from tenonlab.base.errors import ConfigError, FileError
from tenonlab.base.placeholders import refuse_placeholder
from tenonlab_cli._parser import CommandParser

FORMAT_VERSION = 1
_STEPS_PER_BATCH = 32
_SWITCHES = {
    "native-autoreset": (
        False,
        "let the envs reset themselves, instead of at the collector's call",
    ),
    "cuda-sync": (
        False,
        "let the collector wait for the GPU, and wait for it at the edges of each span",
    ),
    "track-traj-ids": (True, "let the collector number the trajectories"),
    "trust-policy": (True, "let the collector use the policy unchecked"),
}
_EXAMPLES = """examples:
  tenonlab profile-collector
  tenonlab profile-collector --task velocity --num-envs 1024 --native-autoreset sim.threads=4"""


def main(argv: list[str]) -> None:
    args = _parse(argv)
    os.environ.setdefault(
        "KINETO_LOG_LEVEL", "6"
    )  # Torch's tracer would announce its start and its stop.
    from tenonlab.base.files import write_text
    from tenonlab.config.registry import find_task

    folder = Path(args.output_dir or f"runs/profile/{find_task(args.task).name}").expanduser()
    collector, policy = _build(args)

    from tenonlab_rl.torchrl.profiling import CollectorProfile

    try:
        folder.mkdir(parents=True, exist_ok=True)
        settings, profile = _settings(args, collector), CollectorProfile(collector, policy)
        profile.warm_up(args.warmup)
        profiler, frames = profile.measure(args.batches)
        rate = frames / profiler.wall_seconds
        report = {
            "format_version": FORMAT_VERSION,
            "settings": settings,
            "frames": frames,
            "frames_per_second": rate,
        }
        spans = {name: asdict(span) for name, span in profiler.spans.items() if span.calls}
        report |= {"wall_seconds": profiler.wall_seconds, "spans": spans}
        write_text(folder / "profile.json", json.dumps(report, indent=2))
        profile.trace(folder / "trace.json", args.activities)
    except OSError as error:
        raise FileError(
            f"Cannot write to {folder}: {error.strerror}. Name another folder with --output-dir."
        ) from None
    finally:
        collector.shutdown()
    print("  ".join(f"{name}={value}" for name, value in settings.items()))
    print(
        f"\n{rate:,.0f} frames/s: {frames:,} frames in {profiler.wall_seconds:.3f} s, warm-up excluded\n"
    )
    print(profiler.table())
    print(f"\nChrome trace: {folder / 'trace.json'}\nThe table as data: {folder / 'profile.json'}")


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = CommandParser("profile-collector", __doc__, _EXAMPLES)
    add = parser.add_argument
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
    for name, (default, text) in _SWITCHES.items():
        text += f" (default: {'on' if default else 'off'})"
        add(f"--{name}", action=argparse.BooleanOptionalAction, default=default, help=text)
    args = parser.parse_intermixed_args(argv)

    for name, least in {
        "num_envs": 1,
        "frames_per_batch": 1,
        "batches": 1,
        "warmup": 0,
        "seed": 0,
    }.items():
        if (value := getattr(args, name)) is not None and value < least:
            raise ConfigError(
                f"--{name.replace('_', '-')} must be {least} or more, and is {value}."
            )
    if args.env_device is not None and not re.fullmatch(r"cpu|cuda(:\d+)?", args.env_device):
        raise ConfigError(f"--env-device must be cpu, cuda or cuda:N, and is '{args.env_device}'.")
    if args.output_dir is not None:
        refuse_placeholder(args.output_dir, "--output-dir", "runs/profile/ant")
    # argparse gives this flag every word up to the next flag.
    args.overrides += [word for word in args.activities or [] if "=" in word]
    args.activities = [
        name
        for word in args.activities or []
        if "=" not in word
        for name in word.lower().split(",")
    ]
    if unknown := set(args.activities) - {"cpu", "cuda"}:
        raise ConfigError(f"--activities takes cpu, cuda or both, and not '{unknown.pop()}'.")
    return args


def _build(args: argparse.Namespace) -> tuple[Any, Any]:
    from tenonlab_rl.torchrl import TorchRLEnv  # First, so that a missing extra is named.
    from tenonlab_rl.torchrl.profiling import StandInPolicy

    # isort: split
    import torch
    from torchrl.collectors import Collector

    from tenonlab.config.build import make

    device = args.env_device or ""
    for flag, wanted in (
        ("--env-device", device.startswith("cuda")),
        ("--activities", "cuda" in args.activities),
    ):
        if wanted and not torch.cuda.is_available():
            raise ConfigError(f"{flag} asks for CUDA, and PyTorch finds no CUDA device. Use cpu.")
    overrides = [*["sim=warp"] * device.startswith("cuda"), *args.overrides]
    overrides += [f"sim.device='{device}'"] * bool(device) + [f"seed={args.seed}"] * (
        args.seed is not None
    )
    env = make(args.task, args.num_envs, overrides)
    frames = args.frames_per_batch or _STEPS_PER_BATCH * env.num_envs
    if frames % env.num_envs:
        env.close()
        nearest = max(1, round(frames / env.num_envs)) * env.num_envs
        raise ConfigError(
            f"--frames-per-batch must be a multiple of the {env.num_envs} envs, such as {nearest}."
        )
    args.activities = list(dict.fromkeys(args.activities or ["cpu", env.device.type]))

    torch.manual_seed(env.cfg.seed)
    adapter = TorchRLEnv(env, args.native_autoreset)
    policy = StandInPolicy(adapter.action_spec, random=args.policy_mode == "rand_action")
    switches = {"no_cuda_sync": not args.cuda_sync, "track_traj_ids": args.track_traj_ids}
    switches |= {"trust_policy": args.trust_policy, "auto_register_policy_transforms": False}
    return Collector(
        adapter, policy, frames_per_batch=frames, env_device=env.device, **switches
    ), policy


def _settings(args: argparse.Namespace, collector: Any) -> dict[str, Any]:
    """Read back from what was built, so that they say what holds and not what was asked."""
    env = collector.env.env
    return {
        "task": env.cfg.task.name,
        "num_envs": env.num_envs,
        "frames_per_batch": collector.requested_frames_per_batch,
        "seed": env.cfg.seed,
        "env_device": str(env.device),
        "activities": ",".join(args.activities),
        "policy_mode": args.policy_mode,
        "native_autoreset": env.auto_reset,
        "cuda_sync": not collector.no_cuda_sync,
        "track_traj_ids": collector.track_traj_ids,
        "trust_policy": collector.trust_policy,
    }
