"""One of each kind of class that the docs tell a user to write."""

import torch

from tenonlab.managers import ActionTerm, CommandTerm
from tenonlab.math.masks import assign
from tenonlab.sim.scene import Component


class Stopwatch(Component):
    def __init__(self, blueprint, start: float):
        self.start = start

    def bind(self, scene):
        self.robot = scene["robot"]
        self.seconds = scene.state.zeros("seconds")
        self.first_angle = scene.state.zeros("first_angle")

    def update(self, dt):
        self.seconds += dt

    def refresh(self, mask):
        assign(self.first_angle, mask, self.robot.data.joint_pos[:, 0])

    def reset(self, mask):
        assign(self.seconds, mask, self.start)


class Torques(ActionTerm):
    action_dim = 8
    bounds = (-1.0, 1.0)

    def __init__(self, env, scale: float):
        self.data = env.scene["robot"].data
        self.scale = scale
        self.torques = env.state.zeros("torques", 8)

    def process_actions(self, actions):
        self.torques.copy_(self.scale * actions.clamp(-1, 1))

    def apply_actions(self):
        self.data.joint_effort_target.copy_(self.torques - self.data.joint_vel)


class Target(CommandTerm):
    def __init__(self, env):
        self.env = env
        self.position = env.state.zeros("position", 3)

    @property
    def command(self):
        return self.position

    def resample(self, mask):
        assign(self.position, mask, self.env.rng.uniform(-1, 1, 3))


class Odometer:
    def __init__(self, env):
        self.metres = env.state.zeros("metres")

    def __call__(self, env):
        return self.metres.add_(env.scene["robot"].data.root_lin_vel_w.norm(dim=1) * env.step_dt)

    def reset(self, mask):
        assign(self.metres, mask, 0.0)


class Diary:
    def __init__(self, env, name: str):
        self.name = name
        self.calls = []

    def begin(self, env):
        self.calls.append("begin")

    def step(self, env):
        self.calls.append("step")

    def end(self, env):
        self.calls.append("end")

    def write(self, env, folder):
        (folder / self.name).write_text(" ".join(self.calls))


def stopwatch(env):
    component = env.scene["stopwatch"]
    return torch.stack([component.seconds, component.first_angle], dim=1)
