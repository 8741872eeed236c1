"""The toy task with the Franka under impedance control, and nothing to touch."""

from functools import cache

import torch

import tenonlab
from backends import sim_overrides
from tenonlab.config.compose import compose
from tenonlab.config.tree import Config
from toy import toy_config

TIMESTEP = 1 / 120


@cache
def _config():
    steps = "{position_step: [0.01, 0.01, 0.01], rotation_step: [0.1, 0.1, 0.1]}"
    bare = toy_config(
        f"task.actions.push={{func: tenonlab.mdp.ImpedanceAction, params: {steps}}}",
        "task.events=null",
        "task.terminations=null",
        "task.decimation=8",
        f"task.physics={{timestep: {TIMESTEP}, integrator: discrete}}",
    )
    robot = compose(["task=assembly"]).source["robot"]
    return Config(bare.source | {"robot": robot}, bare.settings)


def make_franka(place, num_envs, *overrides):
    return tenonlab.make(_config(), num_envs, [*sim_overrides(place)[1:], *overrides])


def component(name, func, params):
    return f"+task.scene.components.{name}={{func: tenonlab.sim.{func}, params: {params}}}"


def event(name, func, params, mode="reset"):
    return f"+task.events.{name}={{func: tenonlab.mdp.{func}, mode: {mode}, params: {params}}}"


def push_hand(env, wrench):
    """A force and a torque at the hand's centre of mass, in the world frame."""
    robot = env.scene["robot"]
    everywhere = torch.ones(env.num_envs, dtype=torch.bool, device=env.device)
    wrench = torch.as_tensor(wrench, dtype=torch.float32, device=env.device).view(-1, 1, 6)
    robot.write_external_wrench(wrench, everywhere, robot.find("body", "panda_hand"))


def wait(env, steps, substeps=8):
    """Control steps in which the impedance target stays where it is."""
    for _ in range(steps):
        env.scene.step(substeps, ends_policy_step=True, step_dt=substeps * TIMESTEP)
