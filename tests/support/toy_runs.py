"""Short training runs of the toy, in this process or as a command, and terms that disturb them."""

import json
import os
import signal
from pathlib import Path
from unittest import mock

import torch
from omegaconf import OmegaConf
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from tenonlab.config.compose import compose_from
from tenonlab_rl.checkpoint import Checkpoint
from tenonlab_rl.train import train
from toy import toy_config

SCRIPTS = Path(__file__).parents[2] / "scripts"
SMALL = (
    "num_envs=8",
    "max_iterations=2",
    "task.episode_length_s=0.5",
    "task.decimation=5",
    "agent.num_steps_per_env=6",
    "agent.actor.hidden_dims=[16]",
    "agent.critic.hidden_dims=[16]",
    "agent.algorithm.num_learning_epochs=2",
    "agent.algorithm.num_mini_batches=2",
)


def small_config(*overrides):
    return toy_config(*SMALL, *overrides)


def run(folder, *overrides):
    """Train without the export and the picture, which take longer than all the rest."""
    return _train(small_config(*overrides).merge({"run_dir": folder and str(folder)}))


def resume(source, *overrides):
    return _train(compose_from(Checkpoint(source).config, overrides).merge({"resume": str(source)}))


def _train(config):
    with mock.patch("tenonlab_rl.train.export_policy"), mock.patch("tenonlab_rl.train.draw_curves"):
        return train(config)


def learnt(source):
    """Everything that a checkpoint holds of the learner and its envs, to compare bit for bit."""
    contents = Checkpoint(source).contents
    names = ("actor_state_dict", "critic_state_dict", "optimizer_state_dict", "ranks")
    return dict(_leaves({name: contents[name] for name in names}, ""))


def _leaves(node, key):
    if isinstance(node, dict | list | tuple):
        for name, item in node.items() if isinstance(node, dict) else enumerate(node):
            yield from _leaves(item, f"{key}/{name}")
    else:
        yield key, node.numpy().tobytes() if isinstance(node, torch.Tensor) else node


def logged(folder):
    """TensorBoard's scalars, as {key: {iteration: value}}."""
    events = EventAccumulator(str(folder)).Reload()
    return {
        key: {event.step: event.value for event in events.Scalars(key)}
        for key in events.Tags()["scalars"]
    }


def summary_in(folder):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(Path(folder, "summary.json").read_text(), parse_constant=refuse)


def toy_extension(root):
    """Make `task=toy` known to the commands, and return the environment variables that do it."""
    source = small_config().source
    task = {key: source[key] for key in ("task", "robot", "agent", "num_envs", "max_iterations")}
    (root / "config" / "task").mkdir(parents=True)
    header = "# @package _global_\ndefaults: [/term/nan_guard, _self_]\n"
    (root / "config" / "task" / "toy.yaml").write_text(header + OmegaConf.to_yaml(task))
    (root / "extension.toml").write_text(
        '[package]\nname = "toy"\nversion = "1"\n[config]\nfolders = ["config"]\n'
    )
    # Keep the caller's path, or a subprocess would run another checkout than the one under test.
    paths = [str(Path(__file__).parent), *filter(None, [os.environ.get("PYTHONPATH")])]
    return {"TENONLAB_EXTENSIONS": str(root), "PYTHONPATH": os.pathsep.join(paths)}


def zeros(env):
    return torch.zeros(env.num_envs, device=env.device)


def nan_from(env, step: int, envs: int = 1, until: int = 10**9):
    value = zeros(env)
    if step <= env.common_step_counter <= until and env.auto_reset:
        value[-envs:] = torch.nan
    return value


def signal_at(env, step: int, name: str, rank: int = 0):
    """A reward of nothing, which sends this process a signal in the middle of a rollout."""
    if (
        env.common_step_counter == step
        and env.auto_reset
        and int(os.environ.get("RANK", "0")) == rank
    ):
        signal.raise_signal(getattr(signal, name))
    return zeros(env)


def rank(env):
    return zeros(env) + int(os.environ.get("RANK", "0"))


class Widening:
    """A curriculum with state, which a resumed run must continue."""

    def __init__(self, env):
        self.level = env.state.zeros("level")

    def __call__(self, env, mask):
        return self.level.add_(mask)


def term(key, func, weight=1.0, **params):
    """The override that adds one of these as a reward."""
    listed = ",".join(f"{name}:{value}" for name, value in params.items())
    return f"+task.rewards.{key}={{func:toy_runs.{func},weight:{weight},params:{{{listed}}}}}"


class Push:
    """A baseline with state, which pushes outwards harder and harder."""

    def __init__(self, env, force: float = 0.0):
        self.force, self.steps = force, env.state.zeros("steps", 1)

    def __call__(self, env):
        return self.force * self.steps.add_(0.1) * env.sim.qpos.sign()

    def reset(self, mask):
        self.steps[mask] = 0.0
