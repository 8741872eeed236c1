"""Untrained actors for the tests of exports and of the pre-trained policy action."""

import torch
from omegaconf import OmegaConf
from rsl_rl.models import MLPModel, RNNModel
from tensordict import TensorDict

import tenonlab
from tenonlab.base.extension import builtin_extension
from tenonlab.config.tree import Config
from tenonlab_rl.export import export_policy
from toy import toy_config, toy_task

FRAGMENT = "term/pretrained_policy.yaml"
RATIO = 3
"""Inner steps per outer step."""


def make_actor(env, kind="mlp", groups=("policy",), distribution="GaussianDistribution"):
    """A random actor, whose normaliser was updated under inference mode, as in training."""
    torch.manual_seed(0)
    obs = TensorDict(env.get_observations(), [env.num_envs])
    arguments = (
        obs,
        {"actor": list(groups)},
        "actor",
        env.action_manager.total_action_dim,
        [16, 16],
        "elu",
        True,
    )
    options = {"distribution_cfg": {"class_name": distribution}}
    if kind == "mlp":
        actor = MLPModel(*arguments, **options)
    else:
        actor = RNNModel(*arguments, **options, rnn_type=kind, rnn_hidden_dim=8, rnn_num_layers=2)
    with torch.inference_mode():
        actor.update_normalization(random_obs(env, 64).apply(lambda value: 0.5 * value + 0.3))
    return actor


def random_obs(env, batch):
    groups = env.observation_manager.groups
    return TensorDict(
        {name: torch.randn(batch, group.size) for name, group in groups.items()}, [batch]
    )


def low_level_config(*overrides):
    """The toy with a command, a clock, a history, and action terms for a leg and a wheel."""
    ranges = {"lin_vel_x": [-1.0, 2.0], "lin_vel_y": [-0.5, 0.5], "ang_vel_z": [-1.0, 1.0]}
    command = {"func": "tenonlab.mdp.UniformVelocityCommand", "resampling_time_range": [1e9, 1e9]}
    source = toy_config(
        "robot.actuators.slides.stiffness={x: 20}", "task.episode_length_s=1e6"
    ).source
    source["task"]["terminations"]["out_of_bounds"] = None
    source["task"] |= {
        "commands": {
            name: command | {"params": {"ranges": ranges}} for name in ("unseen", "base_velocity")
        },
        "actions": {
            "leg": {
                "func": "tenonlab.mdp.JointPositionAction",
                "params": {"joint_names": "x", "scale": 0.5},
            },
            "wheel": {
                "func": "tenonlab.mdp.JointVelocityAction",
                "params": {"joint_names": "y", "scale": 0.25},
            },
        },
    }
    source["task"]["observations"] = {
        "policy": {
            "terms": {
                "joint_pos": {"func": "tenonlab.mdp.joint_pos_rel", "history_length": 3},
                "joint_vel": {"func": "tenonlab.mdp.joint_vel", "scale": 0.5},
                "command": {
                    "func": "tenonlab.mdp.generated_commands",
                    "params": {"command_name": "base_velocity"},
                },
                "actions": {"func": "tenonlab.mdp.last_action"},
                "clock": {"func": "policies.clock"},
            }
        }
    }
    return Config(source).override(*overrides)


def clock(env, frequency: float = 0.7):
    return torch.sin(2 * torch.pi * frequency * env.step_dt * env.episode_length_buf).unsqueeze(1)


def export_low_level(folder, kind="mlp", *overrides):
    """Export an actor for that task into `folder`, and return it."""
    with tenonlab.make(low_level_config(*overrides)) as env:
        export_policy(actor := make_actor(env, kind), env, ["policy"], folder)
    return actor


def make_high_level(policy_path, *overrides, **params):
    """The same toy, driven through the stock fragment."""
    fragment = OmegaConf.to_container(
        OmegaConf.load(builtin_extension().config_folders[0] / FRAGMENT)
    )
    fragment["task"]["actions"]["pre_trained_policy_action"]["params"] |= {
        "policy_path": str(policy_path),
        "trusted_modules": ["policies"],
        **params,
    }
    source = low_level_config().source
    source["task"] |= fragment["task"] | {
        "commands": {},
        "observations": toy_task()["observations"],
    }
    source["task"]["decimation"] *= RATIO
    return tenonlab.make(Config(source), overrides=overrides)


def layout(*overrides):
    """The term's keys that spell out the low-level task."""
    task = low_level_config(*overrides).resolved["task"]
    return {
        "low_level_decimation": task["decimation"],
        "low_level_actions": task["actions"],
        "low_level_observations": task["observations"]["policy"],
    }


def inner_term(env):
    return env.action_manager.get_term("pre_trained_policy_action")
