"""A driver with friction and a floor, and a skill that goes straight in, to test the run loop."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np

from tenonlab_deploy import Step
from tenonlab_deploy.driver import Reading
from tenonlab_deploy.geometry import difference, displaced, make_pose

HAND_DOWN = np.diag([1.0, -1.0, -1.0])
SOCKET = make_pose([0.5, 0.0, 0.1], np.eye(3))
BIAS = np.array([1.0, -2.0, 0.5, 0.1, 0.4, -0.2])


def along_z(distance):
    return np.array([0, 0, distance, 0, 0, 0])


class StraightIn:
    """It starts 30 mm above its seat, which is 20 mm deep."""

    rate = 15.0
    path = Path("skill.onnx")
    grasp = make_pose([0, 0, 0.04], HAND_DOWN)
    part = SimpleNamespace(name="pin", grasp=grasp, grasp_width=0.008, depth=0.02, turning=None)
    limits = SimpleNamespace(timeout=5.0, force_limit=30.0, peak_force_limit=50.0)

    def __init__(self, stiffness=600.0):
        self.stiffness = np.repeat([stiffness, 30.0], 3)
        self.damping = np.repeat([4 * np.sqrt(stiffness), 3.0], 3)
        self.resets = []

    def start_pose(self, socket_pose):
        return displaced(socket_pose @ self.grasp, along_z(0.03))

    def reset(self, socket_pose, tool_pose, wrench):
        self.resets.append((tool_pose, wrench))
        self.seat = socket_pose @ self.grasp
        self.steps = 0

    def step(self, tool_pose, wrench):
        self.steps += 1
        if tool_pose[2, 3] < self.seat[2, 3] + 0.002:
            return Step(tool_pose, "seated", "it is in")
        if self.steps > self.limits.timeout * self.rate:
            return Step(tool_pose, "failed", "time-out")
        return Step(displaced(self.seat, along_z(-0.015)), "running", "")


class ToyArm:
    """Each period it makes half of the way that its friction, in N and Nm, leaves it.

    `on_follow(arm)` is called in each period, to make things go wrong.
    """

    def __init__(self, friction=(0.0, 0.0), floor=-np.inf, on_follow=lambda arm: None):
        self.pose = make_pose([0.55, 0.04, 0.2], HAND_DOWN)
        self.pose = displaced(self.pose, np.array([0, 0, 0, 0.1, 0, 0.3]))
        self.wrench = BIAS.copy()
        self.time = 100.0
        self.friction = np.repeat(friction, 3)
        self.floor = floor
        self.on_follow = on_follow
        self.calls = []
        self.targets = []

    def read(self):
        return Reading(self.time, self.pose.copy(), self.wrench.copy())

    def start(self, impedance):
        self.calls.append("start")
        self.impedance = impedance

    def follow(self, target):
        self.calls.append("follow")
        self.targets.append(target)
        gains = self.impedance
        error = difference(target, self.pose).clip(-gains.error_clip, gains.error_clip)
        held = self.friction / gains.stiffness
        self.pose = displaced(self.pose, (error - error.clip(-held, held)) / 2)
        self.wrench = BIAS.copy()
        if self.pose[2, 3] < self.floor:
            self.pose[2, 3] = self.floor
            self.wrench[2] -= gains.stiffness[2] * error[2]
        self.time += 1 / gains.rate
        self.on_follow(self)

    def stop(self):
        self.calls.append("stop")
