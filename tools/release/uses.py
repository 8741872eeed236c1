"""What a user does with a release's files, through the commands and the documented names alone.

Each use runs in a copy of the release's folder, and returns named arrays. The release's own are
stored, and tests/releases compares today's with them. A name's first part says how:

    env/...      a row for each env, over so few steps that rounding stays small
    update/...   the change of a network's weights in one iteration
    mean/...     an average over whole episodes
    exact/...    counts, names and shapes
"""

import csv
import hashlib
import io
import json
import os
import platform
import shutil
import sys
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import chdir, contextmanager, redirect_stdout
from importlib.metadata import version
from pathlib import Path
from unittest import mock

import gymnasium as gym
import h5py
import numpy as np
import torch
from torch import Tensor

import tenonlab
from tenonlab import ManagerBasedRLEnv
from tenonlab_cli.main import main
from tenonlab_deploy import Skill
from tenonlab_deploy.log import read_log
from tenonlab_rl.checkpoint import Checkpoint
from tenonlab_rl.play import play
from tenonlab_tasks.assembly.cell.assembly import load
from tenonlab_tasks.assembly.parts.catalogue import find

Arrays = dict[str, np.ndarray]
Policy = Callable[[Tensor], Tensor]

EXTENSION = "old_cartpole"
USERS_EXTENSION = "my_terms"
SWEEP = [
    "d_shaft",
    "round_peg",
    "num_envs=4",
    "max_iterations=2",
    "warm_start.iterations=1",
    "agent.save_interval=1",
    "agent.num_steps_per_env=4",
    "agent.actor.hidden_dims=[4]",
    "agent.critic.hidden_dims=[4]",
    "task.episode_length_s=0.4",
    "task.evaluation.episodes=4",
    "task.evaluation.watchers=null",
]
# A short rollout, a step size that no threshold can flip, and next to no evaluation after it.
_BRIEFLY = [
    "agent.num_steps_per_env=4",
    "agent.algorithm.schedule=fixed",
    "task.evaluation={episodes: 1, watchers: null, baselines: null}",
]
_COUNTS = ("task", "seed", "iterations", "env_steps", "episodes", "evaluation_faults")
_NOT_COMPARED = ("train_seconds", "run_dir", "checkpoint", "format_version", "faults")


def continue_assembly() -> Arrays:
    with _env_of(Checkpoint("assembly")) as env:
        return _roll_out(env, load_export("assembly"), steps=4)


def continue_walker() -> Arrays:
    with _env_of(Checkpoint("walker")) as env:
        return _roll_out(env, load_export("walker"), steps=6)


def continue_bayonet() -> Arrays:
    with _env_of(Checkpoint("bayonet")) as env:
        return _roll_out(env, _fixed_actions(env), steps=4)


def continue_rough() -> Arrays:
    with _env_of(Checkpoint("rough")) as env:
        return _roll_out(env, _fixed_actions(env), steps=4)


def resume_assembly() -> Arrays:
    return _resume("assembly")


def resume_warm_start() -> Arrays:
    return _resume("warm_start")


def resume_walker() -> Arrays:
    return _resume("walker")


def resume_realistic() -> Arrays:
    return _resume("realistic")


def resume_student() -> Arrays:
    return _resume("student", networks=["actor"])


def play_assembly_hard() -> Arrays:
    return _play("assembly", "task.protocol=hard", "task.evaluation.watchers=null")


def play_walker() -> Arrays:
    return _play("walker")


def log_evaluation() -> Arrays:
    """Repeat the run's final evaluation, with its plot and its log."""
    flags = "--assembly_id round_peg --checkpoint assembly --log_eval --run_dir again"
    command("run_w_id", *flags.split())
    return read_evaluation(Path("again"))


def train_from_config_file() -> Arrays:
    """The file is resolved, and the protocol must still reach the terms that held copies of it."""
    flags = """--assembly_id round_peg --cfg_path assembly/config.yaml --train --run_dir again
        --num_envs 8 --max_iterations 1 task.protocol=hard"""
    command("run_w_id", *flags.split(), *_BRIEFLY)
    return _state_of(Checkpoint("again"))


def export_on_shipped_assembly() -> Arrays:
    with tenonlab.make("assembly", 12) as env:
        return _roll_out(env, load_export("assembly"), steps=6)


def run_skill() -> Arrays:
    return _press_on_rim(Skill("assembly"))


def run_turning_skill() -> Arrays:
    return _press_on_rim(Skill("bayonet", regrips=True))


def read_deployment_log() -> Arrays:
    log = read_log("deployment.jsonl")
    results = {f"exact/{name}": np.array(getattr(log, name)) for name in ("status", "phase")}
    for name in ("time", "tool_pose", "wrench", "target", "depth", "force"):
        results[f"env/{name}"] = getattr(log, name)
    return results


def load_own_part() -> Arrays:
    assembly = load(find("parts/pin")[0])
    return {"env/extents": assembly.plug.extents, "env/mass": np.array([assembly.mass])}


def export_under_navigation() -> Arrays:
    with tenonlab.make("navigation", 8, ["task.policy_path=walker"]) as env:
        return _roll_out(env, _fixed_actions(env), steps=2)


def imitate_demonstrations() -> Arrays:
    return _imitate("demonstrations")


def imitate_recording() -> Arrays:
    return _imitate("recording/peg.hdf5")


def continue_sweep() -> Arrays:
    finished = Path("sweep/d_shaft/summary.json").read_bytes()
    command("benchmark-assemblies", *SWEEP, "--out", "sweep")
    with Path("sweep/results.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    return _state_of(Checkpoint("sweep/round_peg")) | {
        "exact/ids": np.array([row["id"] for row in rows]),
        "exact/kept": np.array(Path("sweep/d_shaft/summary.json").read_bytes() == finished),
        "exact/began_anew": np.array(Path("sweep/round_peg/checkpoints/model_0.pt").exists()),
    }


def train_extension() -> Arrays:
    with _extension(EXTENSION):
        keys = f"task={EXTENSION} run_dir=again num_envs=8 max_iterations=1"
        command("train", *keys.split(), *_BRIEFLY)
        with gym.make("old_cartpole:Old-Cartpole-v0", num_envs=8) as env:
            stepped = _roll_out(env, _fixed_actions(env), steps=20)
        return _state_of(Checkpoint("again")) | _prefixed("stepped", stepped)


def step_copies_of_tasks() -> Arrays:
    results = {}
    with _extension(USERS_EXTENSION) as root:
        for path in sorted(root.glob("config/task/my_*.yaml")):
            with tenonlab.make(path.stem, 8) as env:
                results |= _prefixed(path.stem, _roll_out(env, _fixed_actions(env), steps=2))
    return results


def train_own_terms() -> Arrays:
    with _extension(USERS_EXTENSION):
        keys = """task=own_terms run_dir=again num_envs=8 max_iterations=1
            agent.num_steps_per_env=6 task.evaluation.episodes=2"""
        command("train", *keys.split())
        with tenonlab.make("own_terms", 8) as env:
            stepped = _roll_out(env, _fixed_actions(env), steps=6)
    return stepped | {"exact/diary": np.array(Path("again/diary.txt").read_text())}


ALL = [
    continue_assembly,
    continue_walker,
    continue_bayonet,
    continue_rough,
    resume_assembly,
    resume_warm_start,
    resume_walker,
    resume_realistic,
    resume_student,
    play_assembly_hard,
    play_walker,
    log_evaluation,
    train_from_config_file,
    export_on_shipped_assembly,
    run_skill,
    run_turning_skill,
    read_deployment_log,
    load_own_part,
    export_under_navigation,
    imitate_demonstrations,
    imitate_recording,
    continue_sweep,
    train_extension,
    step_copies_of_tasks,
    train_own_terms,
]


def command(*arguments: str) -> str:
    """Run `tenonlab ARGUMENTS`, which must succeed, and return what it printed."""
    with redirect_stdout(io.StringIO()) as printed:
        status = main(arguments)
    if status != 0:
        raise RuntimeError(f"`tenonlab {' '.join(arguments)}` ended with status {status}.")
    return printed.getvalue()


def load_export(run: str) -> Policy:
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        return torch.jit.load(Path(run, "policy.pt"))


def read_evaluation(run: Path) -> Arrays:
    """A run's summary and its evaluation log."""
    results = _summary(json.loads((run / "summary.json").read_text()))
    with h5py.File(run / "evaluation_round_peg.h5") as log:
        for name in ("assembly_id", "protocol", "step_seconds"):
            results[f"exact/log.{name}"] = np.array(log.attrs[name])
        for name, dataset in log.items():
            results[f"exact/log.{name}"] = np.array(f"{dataset.dtype} {dataset.shape}")
            values = dataset[:, :4] if name == "held_asset_path" else dataset[:]
            results[f"env/log.{name}"] = values
    return results


def arithmetic() -> str:
    """A name for all that decides rounding. Where it is the same, so is every bit of a result."""
    cpu_info = Path("/proc/cpuinfo")
    lines = cpu_info.read_text().splitlines() if cpu_info.exists() else []
    cpu = sorted({line for line in lines if line.startswith(("model name", "flags"))})
    libraries = [version(name) for name in ("torch", "numpy", "scipy", "mujoco", "warp-lang")]
    facts = [cpu, libraries, platform.libc_ver(), torch.backends.cpu.get_cpu_capability()]
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]


@contextmanager
def in_copy_of(release: Path, scratch: Path) -> Iterator[None]:
    shutil.copytree(release, scratch / "release")
    with chdir(scratch / "release"):
        yield


@contextmanager
def _extension(name: str) -> Iterator[Path]:
    """Announce a stored extension, and have the process forget it afterwards."""
    root = Path("extensions", name).resolve()
    with (
        mock.patch.dict(os.environ, TENONLAB_EXTENSIONS=str(root)),
        mock.patch.object(sys, "path", list(sys.path)),
    ):
        try:
            yield root
        finally:
            for module in list(sys.modules):
                if module.partition(".")[0] == name:
                    del sys.modules[module]
            for gym_id in list(gym.registry):
                if gym_id.startswith(("Old-", "My-")):
                    del gym.registry[gym_id]


def _env_of(checkpoint: Checkpoint) -> ManagerBasedRLEnv:
    """The env that was being trained on, as it stood."""
    config = checkpoint.config
    listed = config.resolved["task"].get("training_terminations") or {}
    shortcuts = {name: term for name, term in listed.items() if term is not None}
    if shortcuts:
        config = config.merge({"task.terminations": shortcuts})
    env = tenonlab.make(config)
    env.load_state_dict(checkpoint.contents["ranks"][0]["env"])
    return env


def _fixed_actions(env: ManagerBasedRLEnv) -> Policy:
    shape = env.action_space.shape
    actions = 0.5 * torch.arange(np.prod(shape)).double().sin().float().reshape(shape)
    return lambda obs: actions


def _roll_out(env: ManagerBasedRLEnv, policy: Policy, steps: int) -> Arrays:
    frames = defaultdict(list)
    obs = env.get_observations()
    for _ in range(steps):
        action = policy(obs["policy"])
        obs, reward, terminated, truncated, _ = env.step(action)
        frame = {"action": action, "reward": reward, "terminated": terminated}
        frame |= {"truncated": truncated, **obs}
        for name, value in frame.items():
            frames[f"env/{name}"].append(value)
    return {name: torch.stack(values, dim=1).numpy() for name, values in frames.items()}


def _imitate(demonstrations: str) -> Arrays:
    overrides = [f"task.demonstrations={demonstrations}", "task.rewards.imitation.weight=10.0"]
    with tenonlab.make("assembly", 8, ["task.curriculum=null", *overrides]) as env:
        return _roll_out(env, load_export("assembly"), steps=3)


def _press_on_rim(skill: Skill) -> Arrays:
    """A plug sinks onto the rim, and is pressed there."""
    socket = np.eye(4)
    tool = skill.start_pose(socket)
    skill.reset(socket, tool, np.zeros(6))
    steps = []
    for index in range(8):
        steps.append(skill.step(tool, np.array([0, 0, max(index - 4, 0), 0, 0, 0])))
        tool[:3, 3] += [1e-4, 0.0, -0.002 * (index < 5)]
    return {
        "env/targets": np.array([step.target.ravel() for step in steps]),
        "exact/statuses": np.array([step.status for step in steps]),
    }


def _resume(run: str, networks: Sequence[str] = ("actor", "critic")) -> Arrays:
    before = Checkpoint(run)
    total = before.contents["progress"]["iterations"] + 1
    command("train", f"resume={run}", f"max_iterations={total}", *_BRIEFLY)
    after = Checkpoint(run)
    results = _state_of(after)
    for network in networks:
        old = before.contents[f"{network}_state_dict"]
        new = after.contents[f"{network}_state_dict"]
        changes = [(new[name] - old[name]).flatten() for name in old if name.endswith("weight")]
        results[f"update/{network}"] = torch.cat(changes).numpy()
    return results


def _state_of(checkpoint: Checkpoint) -> Arrays:
    """Seen through the env, so that the names of the stored tensors are free to change."""
    progress = checkpoint.contents["progress"]
    results = {f"exact/{name}": np.array(progress[name]) for name in ("iterations", "env_steps")}
    with _env_of(checkpoint) as env:
        seen = {"qpos": env.sim.qpos, "steps": env.episode_length_buf, **env.get_observations()}
        return results | {f"env/{name}": value.numpy().copy() for name, value in seen.items()}


class _FirstActions:
    def begin(self, env: ManagerBasedRLEnv) -> None:
        self.actions = []

    def step(self, env: ManagerBasedRLEnv) -> None:
        if len(self.actions) < 4:
            self.actions.append(env.action_manager.action.clone())

    def end(self, env: ManagerBasedRLEnv) -> None:
        pass


def _play(run: str, *overrides: str) -> Arrays:
    first = _FirstActions()
    summary = play(Checkpoint(run), overrides, run_dir="again", watchers=[first])
    return _summary(summary) | {"env/action": torch.stack(first.actions, dim=1).numpy()}


def _summary(summary: dict[str, object]) -> Arrays:
    results = {}
    for name, value in summary.items():
        if name in _COUNTS:
            results[f"exact/{name}"] = np.array(value)
        elif name not in _NOT_COMPARED:
            results[f"mean/{name}"] = np.array(value, dtype=float)
    return results


def _prefixed(prefix: str, results: Arrays) -> Arrays:
    return {name.replace("/", f"/{prefix}.", 1): value for name, value in results.items()}
