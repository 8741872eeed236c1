"""Command terms: the goals that a policy is given, drawn again from time to time."""

import math
from dataclasses import asdict, dataclass

import numpy as np
import torch
from torch import Tensor

from tenonlab.base.errors import BadKeyError, ConfigError
from tenonlab.base.schema import ConfigData, Range, require_finite
from tenonlab.env import ManagerBasedRLEnv
from tenonlab.managers import CommandTerm
from tenonlab.math.masks import assign
from tenonlab.math.rotation import wrap_to_pi
from tenonlab.mdp._ranges import check_ranges, sample_axes
from tenonlab.sim.entity import Entity
from tenonlab.sim.view.markers import ACTUAL, WANTED, Color, Marker, arc, arrow, line

ARROW_DURATION = 0.6  # s; a velocity is drawn as the motion that it gives in this time
COMMAND_ARROW_HEIGHT = 0.36  # m above the root
ACTUAL_ARROW_HEIGHT = 0.3  # m above the root
TURN_ARROW_RADIUS = 0.45  # m
SMALLEST_TURN_DRAWN = 0.05  # rad
GOAL_MARKER_HEIGHT = 0.01  # m above the ground
GOAL_RING_RADIUS = 0.25  # m
GOAL_ARROW_LENGTH = 0.7  # m


@dataclass(kw_only=True)
class VelocityRanges:
    """The ranges of a `UniformVelocityCommand`. Velocities are in the root frame."""

    lin_vel_x: Range
    """Forward, m/s."""
    lin_vel_y: Range
    """Leftward, m/s."""
    ang_vel_z: Range
    """The yaw rate, rad/s."""
    heading: Range = (-math.pi, math.pi)
    """From the world's x axis, rad. It counts with `heading_command`."""


@dataclass(kw_only=True)
class NormalVelocityRanges:
    """Each has a value for the forward and the leftward velocity, m/s, and the yaw rate, rad/s."""

    mean_vel: tuple[float, float, float]
    """The Gaussians' means."""
    std_vel: tuple[float, float, float]
    """Their standard deviations."""
    zero_prob: tuple[float, float, float]
    """The chance that each value is zero instead, from 0 to 1."""

    def __post_init__(self) -> None:
        require_finite(self, "mean_vel", "std_vel")
        if min(self.std_vel) < 0:
            raise BadKeyError("std_vel", f"must be 0 or more, and is {list(self.std_vel)}.")
        if not all(0 <= chance <= 1 for chance in self.zero_prob):
            raise BadKeyError("zero_prob", f"must be from 0 to 1, and is {list(self.zero_prob)}.")


@dataclass(kw_only=True)
class Pose2dRanges:
    """The ranges of a `UniformPose2dCommand`."""

    pos_x: Range
    """From the env's origin along the world's x axis, m."""
    pos_y: Range
    """The same along y, m."""
    heading: Range = (-math.pi, math.pi)
    """From the world's x axis, rad."""


class _VelocityCommand(CommandTerm):
    """A velocity in the root frame, with its metrics and its arrows. A subclass draws it."""

    def __init__(self, env: ManagerBasedRLEnv, asset_name: str) -> None:
        self._env = env
        self._data = env.scene.get(asset_name, Entity).data
        self.vel_command_b = env.state.zeros("vel_command_b", 3)

    @property
    def command(self) -> Tensor:
        return self.vel_command_b

    def metrics(self) -> dict[str, Tensor]:
        lin_vel_error = self.command[:, :2] - self._data.root_lin_vel_b[:, :2]
        yaw_rate_error = self.command[:, 2] - self._data.root_ang_vel_b[:, 2]
        return {"error_vel_xy": lin_vel_error.norm(dim=1), "error_vel_yaw": yaw_rate_error.abs()}

    def markers(self, index: int) -> list[Marker]:
        """Arrows above the root, for the commanded velocity and the actual one."""
        commanded = self.command[index].tolist()
        lin_vel = self._data.root_lin_vel_b[index, :2].tolist()
        yaw_rate = float(self._data.root_ang_vel_b[index, 2])
        return [
            *self._arrows(index, commanded, WANTED, COMMAND_ARROW_HEIGHT),
            *self._arrows(index, [*lin_vel, yaw_rate], ACTUAL, ACTUAL_ARROW_HEIGHT),
        ]

    def _arrows(
        self, index: int, velocity: list[float], color: Color, height: float
    ) -> list[Marker]:
        forward, leftward, turn = ARROW_DURATION * np.array(velocity)
        heading = float(self._data.heading_w[index])
        cos = math.cos(heading)
        sin = math.sin(heading)
        start = np.add(self._data.root_pos_w[index].tolist(), [0.0, 0.0, height])
        end = np.add(start, [cos * forward - sin * leftward, sin * forward + cos * leftward, 0.0])
        markers = [Marker(arrow([start, end]), color)]
        if SMALLEST_TURN_DRAWN < abs(turn) < 2 * math.pi:
            markers.append(Marker(arrow(arc(start, TURN_ARROW_RADIUS, heading, turn)), color))
        return markers


class UniformVelocityCommand(_VelocityCommand):
    """A velocity to follow, drawn uniformly.

    The command has shape (num_envs, 3): forward and leftward velocity in m/s, and yaw rate in
    rad/s, in the root frame. Its metrics are `error_vel_xy`, m/s, and `error_vel_yaw`, rad/s.

    Args:
        ranges: The [low, high] of each value, and of the heading.
        asset_name: The entity that follows the command.
        rel_standing_envs: The fraction of draws that are all zeros.
        heading_command: Turn towards a drawn heading, instead of at a drawn yaw rate.
        rel_heading_envs: The fraction of the moving draws that do so.
        heading_control_stiffness: The yaw rate per radian of heading error, in 1/s. The rate is
            kept within `ranges.ang_vel_z`.
    """

    def __init__(
        self,
        env: ManagerBasedRLEnv,
        ranges: VelocityRanges,
        asset_name: str = "robot",
        rel_standing_envs: float = 0.0,
        heading_command: bool = False,
        rel_heading_envs: float = 1.0,
        heading_control_stiffness: float = 1.0,
    ) -> None:
        if not (0 <= rel_standing_envs <= 1 and 0 <= rel_heading_envs <= 1):
            raise ConfigError(
                "rel_standing_envs and rel_heading_envs are shares. Give each a value from 0 to 1."
            )
        super().__init__(env, asset_name)
        self._ranges = check_ranges(asdict(ranges))
        self._standing_fraction = rel_standing_envs
        self._heading_fraction = rel_heading_envs if heading_command else 0.0
        self._heading_stiffness = heading_control_stiffness
        self.heading_target = env.state.zeros("heading_target")
        self.is_heading_env = env.state.zeros("is_heading_env", dtype=torch.bool)

    def resample(self, mask: Tensor) -> None:
        drawn = sample_axes(self._env, "ranges", self._ranges, list(self._ranges))
        standing_draw, heading_draw = self._env.rng.uniform(0.0, 1.0, 2).unbind(1)
        moving = standing_draw >= self._standing_fraction
        follows_heading = moving & (heading_draw < self._heading_fraction)
        assign(self.vel_command_b, mask, drawn[:, :3] * moving.unsqueeze(1))
        assign(self.heading_target, mask, drawn[:, 3])
        assign(self.is_heading_env, mask, follows_heading)

    def update(self, mask: Tensor | None) -> None:
        if not self._heading_fraction:
            return
        heading_error = wrap_to_pi(self.heading_target - self._data.heading_w)
        yaw_rate = self._heading_stiffness * heading_error
        yaw_rate.clamp_(*self._ranges["ang_vel_z"])
        steered = self.is_heading_env if mask is None else self.is_heading_env & mask
        assign(self.vel_command_b[:, 2], steered, yaw_rate)

    def describe(self) -> ConfigData:
        axes = ("lin_vel_x", "lin_vel_y", "ang_vel_z")
        return {"ranges": [list(self._ranges[axis]) for axis in axes]}


class NormalVelocityCommand(_VelocityCommand):
    """The command of `UniformVelocityCommand`, drawn from Gaussians and given a random sign.

    Args:
        ranges: For each value, its mean, its standard deviation and its chance of being zero.
        asset_name: The entity that follows the command.
        rel_standing_envs: The fraction of draws that are all zeros.
    """

    def __init__(
        self,
        env: ManagerBasedRLEnv,
        ranges: NormalVelocityRanges,
        asset_name: str = "robot",
        rel_standing_envs: float = 0.0,
    ) -> None:
        if not 0 <= rel_standing_envs <= 1:
            raise ConfigError("rel_standing_envs is a share. Give it a value from 0 to 1.")
        super().__init__(env, asset_name)
        self._mean = torch.tensor(ranges.mean_vel, device=env.device)
        self._std = torch.tensor(ranges.std_vel, device=env.device)
        self._zero_chance = torch.tensor(ranges.zero_prob, device=env.device)
        self._standing_fraction = rel_standing_envs

    def resample(self, mask: Tensor) -> None:
        rng = self._env.rng
        drawn = rng.normal(self._mean, self._std, 3)
        signed = torch.where(rng.uniform(0.0, 1.0, 3) < 0.5, -drawn, drawn)
        is_kept = rng.uniform(0.0, 1.0, 3) >= self._zero_chance
        moving = rng.uniform(0.0, 1.0, 1) >= self._standing_fraction
        assign(self.vel_command_b, mask, signed * (is_kept & moving))


class UniformPose2dCommand(CommandTerm):
    """A pose to walk to, drawn uniformly about the env's origin, at the root's default height.

    The command has shape (num_envs, 4), and is relative to where the root is now: the goal's x, y
    and z in m in the root's yaw frame, and the turn to the goal's heading in rad. Its metrics are
    `error_pos_2d`, m, and `error_heading`, rad. On a terrain, the height counts from the ground.

    Args:
        ranges: The [low, high] of the goal's position and heading.
        asset_name: The entity that walks to the goal.
        simple_heading: Instead of drawing a heading, lay it along the line from the root to the
            goal, in whichever of the two directions needs the smaller turn.
    """

    def __init__(
        self,
        env: ManagerBasedRLEnv,
        ranges: Pose2dRanges,
        asset_name: str = "robot",
        simple_heading: bool = False,
    ) -> None:
        self._env = env
        self._data = env.scene.get(asset_name, Entity).data
        self._ranges = check_ranges(asdict(ranges))
        self._simple_heading = simple_heading
        self.pos_command_w = env.state.zeros("pos_command_w", 3)
        self.heading_command_w = env.state.zeros("heading_command_w")

    @property
    def command(self) -> Tensor:
        x, y, z = (self.pos_command_w - self._data.root_pos_w).unbind(1)
        heading = self._data.heading_w
        cos = heading.cos()
        sin = heading.sin()
        forward = cos * x + sin * y
        leftward = cos * y - sin * x
        turn = wrap_to_pi(self.heading_command_w - heading)
        return torch.stack([forward, leftward, z, turn], dim=1)

    def resample(self, mask: Tensor) -> None:
        drawn = sample_axes(self._env, "ranges", self._ranges, list(self._ranges))
        goal = drawn[:, :2] + self._env.scene.env_origins[:, :2]
        x, y = goal.unbind(1)
        heading = drawn[:, 2]
        if self._simple_heading:
            root_pos = self._data.root_pos_w
            bearing = torch.atan2(y - root_pos[:, 1], x - root_pos[:, 0])
            is_behind = (bearing - self._data.heading_w).cos() < 0
            heading = wrap_to_pi(bearing + math.pi * is_behind)
        z = self._data.default_root_pos[:, 2] + self._env.scene.ground_height(goal)
        assign(self.pos_command_w, mask, torch.stack([x, y, z], dim=1))
        assign(self.heading_command_w, mask, heading)

    def metrics(self) -> dict[str, Tensor]:
        command = self.command
        return {"error_pos_2d": command[:, :2].norm(dim=1), "error_heading": command[:, 3].abs()}

    def markers(self, index: int) -> list[Marker]:
        """A ring on the ground, and an arrow along the goal's heading."""
        x, y = self.pos_command_w[index, :2].tolist()
        ground = float(self._env.scene.ground_height(self.pos_command_w[index]))
        goal = np.array([x, y, ground + GOAL_MARKER_HEIGHT])
        heading = float(self.heading_command_w[index])
        ring = line(arc(goal, GOAL_RING_RADIUS))
        tip = arc(goal, GOAL_ARROW_LENGTH, heading)[0]
        return [Marker(np.concatenate([ring, arrow([goal, tip])]), keep_in_view=True)]
