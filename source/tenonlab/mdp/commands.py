"""Command terms."""

import math
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tenonlab.base.errors import ConfigError
from tenonlab.env import ManagerBasedRLEnv
from tenonlab.managers import CommandTerm
from tenonlab.math.masks import assign
from tenonlab.math.rotation import wrap_to_pi
from tenonlab.mdp._ranges import Range, checked, draw
from tenonlab.sim.view.markers import ACTUAL, WANTED, Marker, arc, arrow, line


@dataclass(kw_only=True)
class VelocityRanges:
    lin_vel_x: Range
    lin_vel_y: Range
    ang_vel_z: Range
    heading: Range = (-math.pi, math.pi)


@dataclass(kw_only=True)
class Pose2dRanges:
    pos_x: Range
    pos_y: Range
    heading: Range = (-math.pi, math.pi)


class UniformVelocityCommand(CommandTerm):
    """Forward speed, leftward speed and yaw rate, in the root's frame.

    A share `rel_standing_envs` of the draws is all zeros. With `heading_command`, a share `rel_heading_envs` turns
    towards a drawn heading instead: yaw rate = stiffness × heading error, kept within the range of `ang_vel_z`.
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
        self._env, self._data, self._ranges = env, env.scene[asset_name].data, _table(ranges)
        self._standing_share, self._heading_share = (
            rel_standing_envs,
            rel_heading_envs if heading_command else 0.0,
        )
        self._stiffness = heading_control_stiffness
        self.vel_command_b = env.state.zeros("vel_command_b", 3)
        self.heading_target = env.state.zeros("heading_target")
        self.is_heading_env = env.state.zeros("is_heading_env", dtype=torch.bool)

    @property
    def command(self) -> Tensor:
        return self.vel_command_b

    def resample(self, mask: Tensor) -> None:
        drawn = draw(self._env, "ranges", self._ranges, list(self._ranges))
        standing, heading = self._env.rng.uniform(0.0, 1.0, 2).unbind(1)
        moving = standing >= self._standing_share
        assign(self.vel_command_b, mask, drawn[:, :3] * moving.unsqueeze(1))
        assign(self.heading_target, mask, drawn[:, 3])
        assign(self.is_heading_env, mask, moving & (heading < self._heading_share))

    def update(self, mask: Tensor | None) -> None:
        if self._heading_share:
            rate = self._stiffness * wrap_to_pi(self.heading_target - self._data.heading_w)
            steered = self.is_heading_env if mask is None else self.is_heading_env & mask
            assign(self.vel_command_b[:, 2], steered, rate.clamp_(*self._ranges["ang_vel_z"]))

    def metrics(self) -> dict[str, Tensor]:
        return {
            "error_vel_xy": (self.command[:, :2] - self._data.root_lin_vel_b[:, :2]).norm(dim=1),
            "error_vel_yaw": (self.command[:, 2] - self._data.root_ang_vel_b[:, 2]).abs(),
        }

    def describe(self) -> dict[str, Any]:
        return {
            "ranges": [list(self._ranges[axis]) for axis in ("lin_vel_x", "lin_vel_y", "ang_vel_z")]
        }

    def markers(self, index: int) -> list[Marker]:
        """Above the root, how far the command and the actual velocity would take it and turn it in 0.6 s."""
        data, heading = self._data, float(self._data.heading_w[index])
        actual = [*data.root_lin_vel_b[index, :2].tolist(), float(data.root_ang_vel_b[index, 2])]
        cos, sin, markers = math.cos(heading), math.sin(heading), []
        for velocity, color, height in (
            (self.command[index].tolist(), WANTED, 0.36),
            (actual, ACTUAL, 0.3),
        ):
            x, y, turn = 0.6 * np.array(velocity)
            above = np.add(data.root_pos_w[index].tolist(), [0.0, 0.0, height])
            markers.append(
                Marker(
                    arrow([above, np.add(above, [cos * x - sin * y, sin * x + cos * y, 0.0])]),
                    color,
                )
            )
            if 0.05 < abs(turn) < 2 * math.pi:
                markers.append(Marker(arrow(arc(above, 0.45, heading, turn)), color))
        return markers


class UniformPose2dCommand(CommandTerm):
    """A goal on the ground, drawn about the world's origin at the root's default height.

    The command is the goal as the root sees it now: x, y and z in its yaw frame, and the turn to the goal's heading.
    With `simple_heading`, that heading lies along the line from the root to the goal, whichever way is nearer.
    """

    def __init__(
        self,
        env: ManagerBasedRLEnv,
        ranges: Pose2dRanges,
        asset_name: str = "robot",
        simple_heading: bool = False,
    ) -> None:
        self._env, self._data, self._ranges = env, env.scene[asset_name].data, _table(ranges)
        self._simple_heading = simple_heading
        self.pos_command_w = env.state.zeros("pos_command_w", 3)
        self.heading_command_w = env.state.zeros("heading_command_w")

    @property
    def command(self) -> Tensor:
        x, y, z = (self.pos_command_w - self._data.root_pos_w).unbind(1)
        heading = self._data.heading_w
        cos, sin = heading.cos(), heading.sin()
        return torch.stack(
            [cos * x + sin * y, cos * y - sin * x, z, wrap_to_pi(self.heading_command_w - heading)],
            1,
        )

    def resample(self, mask: Tensor) -> None:
        x, y, heading = draw(self._env, "ranges", self._ranges, list(self._ranges)).unbind(1)
        if self._simple_heading:
            bearing = torch.atan2(y - self._data.root_pos_w[:, 1], x - self._data.root_pos_w[:, 0])
            heading = wrap_to_pi(bearing + math.pi * ((bearing - self._data.heading_w).cos() < 0))
        assign(self.pos_command_w, mask, torch.stack([x, y, self._data.default_root_pos[:, 2]], 1))
        assign(self.heading_command_w, mask, heading)

    def metrics(self) -> dict[str, Tensor]:
        command = self.command
        return {"error_pos_2d": command[:, :2].norm(dim=1), "error_heading": command[:, 3].abs()}

    def markers(self, index: int) -> list[Marker]:
        """A ring on the ground, and an arrow along the goal's heading."""
        goal, heading = (
            np.array([*self.pos_command_w[index, :2].tolist(), 0.01]),
            float(self.heading_command_w[index]),
        )
        pointer = arrow([goal, arc(goal, 0.7, heading)[0]])
        return [Marker(np.concatenate([line(arc(goal, 0.25)), pointer]), keep_in_view=True)]


def _table(ranges: VelocityRanges | Pose2dRanges) -> dict[str, Range]:
    return {axis: checked(f"ranges.{axis}", bounds) for axis, bounds in asdict(ranges).items()}
