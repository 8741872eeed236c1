"""What the actor observes on a real arm. All is in the grip's frame, and follows from readings."""

import math

import torch
from torch import Tensor

from tenonlab.env import ManagerBasedRLEnv
from tenonlab_tasks.assembly.mdp.search_state import (
    GripEstimator,
    HoleEstimator,
    HoleFilter,
    ProgressTracker,
)
from tenonlab_tasks.assembly.mdp.sensor_model import SensorModel
from tenonlab_tasks.assembly.mdp.skill_state import DescentTracker
from tenonlab_tasks.assembly.mdp.wobble_action import WobbleAction
from tenonlab_tasks.assembly.skill import grip_frame, wobble

SHIFT = 0.001  # m a step
FINE = 0.002  # m
COARSE = 0.004  # m
ANGLE = math.radians(1.5)
FORCE = 2.0  # N
TORQUE = 0.04  # Nm
TIME = 0.3  # s
LONG_TIME = 3.0  # s


def hole_belief(env: ManagerBasedRLEnv, action_name: str = "wobble") -> Tensor:
    """(num_envs, 14): the way to the hole, how sure that is, and the plug's height."""
    action: WobbleAction = env.action_manager.get_term(action_name)
    estimate = env.scene.get("grip_estimator", GripEstimator).state
    belief = env.scene.get("hole_filter", HoleFilter).state
    summary = env.scene.get("hole_estimator", HoleEstimator).state
    centre = action.state.centre[:, :2]
    rim = action.sensors.plan.disassembly_distance.unsqueeze(1)
    heights = torch.cat([summary.height, summary.height - rim], dim=1)
    miss = (summary.hole - estimate.offset[:, :2]).norm(dim=1, keepdim=True)
    ways = [summary.hole - centre, summary.likeliest_x - centre[:, :1], miss, belief.slipped]
    lengths = torch.cat([*ways, 2 * summary.spread, heights / 2], dim=1) / FINE
    return torch.cat([lengths.asinh(), (heights / FINE).tanh(), belief.chances], dim=1)


def servo_state(env: ManagerBasedRLEnv, action_name: str = "wobble") -> Tensor:
    """(num_envs, 15): the wobble's centre and phase, and how the plug follows it."""
    action: WobbleAction = env.action_manager.get_term(action_name)
    estimate = env.scene.get("grip_estimator", GripEstimator).state
    height = env.scene.get("hole_estimator", HoleEstimator).state.height
    servo = action.state
    lag = wobble.pose_of(estimate) - servo.centre
    spring = servo.height - estimate.offset[:, 2:]
    aside = estimate.offset[:, :2].norm(dim=1, keepdim=True)
    lengths = torch.cat([servo.centre[:, :2], lag[:, :2], spring, spring + height, aside], dim=1)
    angles = torch.cat([servo.centre[:, 2:], lag[:, 2:]], dim=1)
    scaled = torch.cat([lengths / COARSE, angles / ANGLE], dim=1).asinh()
    return torch.cat([scaled, servo.phase.cos(), servo.phase.sin()], dim=1)


def contact_state(env: ManagerBasedRLEnv) -> Tensor:
    """(num_envs, 22): the wrench and the motion, now and of late, and the descent's progress."""
    estimator = env.scene.get("grip_estimator", GripEstimator)
    progress = env.scene.get("progress", ProgressTracker).state
    stalled = env.scene.get("descent", DescentTracker).descent.stalled.unsqueeze(1) / TIME
    estimate = estimator.state
    pad_torque = grip_frame.pad_torque(estimate, estimator.plan)
    forces = torch.cat([estimate.wrench[:, :3], progress.mean_wrench[:, :3], progress.mean_load], 1)
    torques = torch.cat([pad_torque, progress.mean_wrench[:, 3:]], dim=1)
    shifts = torch.cat([progress.mean_shift, estimate.shift[:, 2:3]], dim=1)
    scaled = torch.cat([forces / FORCE, torques / TORQUE, shifts / SHIFT, stalled], dim=1)
    depth = (progress.landing_height - estimate.offset[:, 2:]) / FINE
    sharp = torch.cat([depth, stalled], dim=1).tanh()
    times = torch.cat([progress.elapsed, progress.near_seat], dim=1) / LONG_TIME
    return torch.cat([scaled.asinh(), sharp, times, progress.landed], dim=1)


class PartShape:
    """(num_envs, 5): constants of the part, by which one policy suits many."""

    def __init__(self, env: ManagerBasedRLEnv) -> None:
        sensors = env.scene.get("sensor_model", SensorModel)
        shape = sensors.height_map()
        depth = sensors.plan.disassembly_distance.unsqueeze(1)
        lengths = [depth, shape.edge_radius, shape.rim_width, sensors.plan.grasp_pos[:, 2:]]
        scaled = (torch.cat(lengths, dim=1) / COARSE).asinh()
        self._shape = torch.cat([scaled, shape.lean_sign], dim=1)

    def __call__(self, env: ManagerBasedRLEnv) -> Tensor:
        return self._shape
