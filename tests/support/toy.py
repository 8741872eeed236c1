"""A tiny task for the core's tests: a puck on two slides, which is paid for reaching the origin."""

from functools import cache
from pathlib import Path

import torch
from omegaconf import OmegaConf

import tenonlab
from tenonlab.base.extension import builtin_extension
from tenonlab.config.tree import Config
from tenonlab.math.masks import assign

MODEL = Path(__file__).with_name("toy.xml")


def scatter(env, mask, reach: float = 0.5):
    env.scene["robot"].write_joint_state(env.rng.uniform(-reach, reach, 2), 0.0, mask)


def distance(env):
    return env.scene["robot"].data.joint_pos.norm(dim=1)


def closeness(env, std: float = 0.3):
    return torch.exp(-distance(env) / std)


def out_of_bounds(env, limit: float = 2.0):
    return distance(env) > limit


def step_count(env):
    return env.episode_length_buf.float().unsqueeze(1)


class Odometer:
    """A class term with state: the steps since the last reset."""

    def __init__(self, env):
        self.steps = env.state.zeros("steps")

    def __call__(self, env):
        return self.steps.add_(1)

    def reset(self, mask):
        assign(self.steps, mask, 0.0)


def toy_task():
    seen = {
        "joint_pos": {"func": "tenonlab.mdp.joint_pos", "noise": {"n_min": -0.01, "n_max": 0.01}},
        "joint_vel": {"func": "tenonlab.mdp.joint_vel"},
    }
    return {
        "name": "toy",
        "decimation": 5,
        "episode_length_s": 1.0,
        "reach": 0.5,
        "physics": {"timestep": 0.01},
        "scene": {"entities": {"robot": "${robot}"}},
        "actions": {
            "push": {
                "func": "tenonlab.mdp.JointEffortAction",
                "params": {"scale": 5.0, "clip": [-5, 10]},
            }
        },
        "observations": {
            "policy": {"enable_corruption": True, "terms": seen},
            "critic": {"terms": "${task.observations.policy.terms}"},
        },
        "events": {
            "scatter": {
                "func": "toy.scatter",
                "mode": "reset",
                "params": {"reach": "${task.reach}"},
            }
        },
        "rewards": {"closeness": {"func": "toy.closeness", "weight": 2.0}},
        "terminations": {
            "time_out": {"func": "tenonlab.mdp.time_out", "time_out": True},
            "out_of_bounds": {"func": "toy.out_of_bounds"},
        },
        "metrics": {"distance": {"func": "toy.distance", "reduce": "last"}},
        "evaluation": {"episodes": 16, "headline": "distance"},
    }


@cache
def _stock_keys():
    """The keys of config/train.yaml without a task, and the guard that every task includes."""
    folder = builtin_extension().config_folders[0]

    def load(name):
        keys = OmegaConf.to_container(OmegaConf.load(folder / f"{name}.yaml"))
        return {key: value for key, value in keys.items() if key != "defaults"}

    guard = load("term/nan_guard") if (folder / "term/nan_guard.yaml").exists() else {}
    return load("train") | {"sim": load("sim/cpu"), "agent": load("agent/ppo")} | guard


def toy_config(*overrides):
    """The stock train config, with the toy in place of the task."""
    robot = {"model": str(MODEL), "actuators": {"slides": {"joint_names": ".*", "damping": 2.0}}}
    return Config(_stock_keys() | {"task": toy_task(), "robot": robot, "num_envs": 4}).override(
        *overrides
    )


def make_toy(*overrides, **options):
    return tenonlab.make(toy_config(), overrides=overrides, **options)
