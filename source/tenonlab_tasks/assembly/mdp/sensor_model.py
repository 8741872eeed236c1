"""The sensor model: the one way from the true state to what the robot knows."""

import math

import numpy as np
import torch
from torch import Tensor

from tenonlab.math.masks import assign
from tenonlab.math.rotation import matrix_from_quat, quat_from_rotvec
from tenonlab.sim.blueprint import Blueprint
from tenonlab.sim.component import Component
from tenonlab.sim.entity import Entity
from tenonlab.sim.scene import Scene
from tenonlab.sim.sensors import ForceTorqueSensor
from tenonlab_tasks.assembly.cell.height_table import (
    cant,
    edge_radius,
    half_width,
    height_table,
    lean_sign,
    play,
    rim_width,
)
from tenonlab_tasks.assembly.cell.parts import Parts
from tenonlab_tasks.assembly.cell.resolution import is_tight, is_tight_push
from tenonlab_tasks.assembly.skill.height_map import HeightMap
from tenonlab_tasks.assembly.skill.readings import Goal, Readings


class SensorModel(Component):
    """What the robot measures. By default that is the tool's true pose and wrench.

    Args:
        position_noise: The standard deviation of the tool's position on each axis, in m.
        rotation_noise_degrees: That of its rotation about each axis.
        wrench_sensor: A `ForceTorqueSensor` at the tool, with `frame: world`, that the scene lists
            before this. None: the true wrench.
        stiffness: What the robot's controller is set to: linear, N/m, and angular, Nm/rad. Each
            episode's true gains may differ. None: the robot file's.
        damping_ratio: The same, as `randomize_impedance_gains` takes it.

    Attributes:
        robot: The name of the entity that carries the sensors.
        plan: What the robot knows of its part.
        goal: The socket's pose as the robot was last told it.
        stiffness: Six values to set on the robot's controller: N/m, and then Nm/rad.
        damping: The same in N s/m and Nm s/rad.
    """

    def __init__(
        self,
        blueprint: Blueprint,
        position_noise: float = 0.0,
        rotation_noise_degrees: float = 0.0,
        wrench_sensor: str | None = None,
        stiffness: tuple[float, float] | None = None,
        damping_ratio: float = 1.0,
    ) -> None:
        self._pose_noise = [position_noise] * 3 + [math.radians(rotation_noise_degrees)] * 3
        self._is_noisy = any(self._pose_noise)
        self._wrench_sensor = wrench_sensor
        self._stiffness = stiffness
        self._damping_ratio = damping_ratio

    def bind(self, scene: Scene) -> None:
        self._parts = scene.get("parts", Parts)
        self.robot = self._parts.robot
        self.plan = self._parts.plan
        self.goal = Goal(
            pos=scene.state.zeros("goal_pos", 3),
            quat=scene.state.zeros("goal_quat", 4),
            axes=scene.state.zeros("goal_axes", 3, 3),
        )
        every_env = torch.ones(scene.sim.num_envs, dtype=torch.bool, device=scene.sim.device)
        self.tell_goal(self._parts.socket_pos, self._parts.socket_quat, every_env)
        self._bind_gains(scene.get(self.robot, Entity))
        self._wrist = None
        if self._wrench_sensor is not None:
            self._wrist = scene.get(self._wrench_sensor, ForceTorqueSensor)
        if self._is_noisy:
            self._rng = scene.rng
            self._pose_std = torch.tensor(self._pose_noise, device=scene.sim.device)
            self._position_error = scene.state.zeros("position_error", 3)
            self._rotation_error = scene.state.zeros("rotation_error", 3, 3)

    def reset(self, mask: Tensor) -> None:
        if self._is_noisy:
            shift, turn = self._draw_pose_error()
            assign(self._position_error, mask, shift)
            assign(self._rotation_error, mask, turn)

    def end_step(self, dt: float) -> None:
        if self._is_noisy:
            shift, turn = self._draw_pose_error()
            self._position_error.copy_(shift)
            self._rotation_error.copy_(turn)

    def tell_goal(self, pos: Tensor, quat: Tensor, mask: Tensor) -> None:
        """Tell the robot where the socket is supposed to be.

        Args:
            pos: (num_envs, 3) m, in the world frame.
            quat: (num_envs, 4) wxyz, in the world frame.
            mask: (num_envs,) the envs to tell.
        """
        for kept, told in zip(self.goal, Goal.at(pos, quat), strict=True):
            assign(kept, mask, told)

    def read(self) -> Readings:
        """The readings of this moment. They may be views, which the next step changes."""
        parts = self._parts
        pos = parts.tool_pos
        axes = parts.tool_axes
        if self._is_noisy:
            pos = pos + self._position_error
            axes = torch.bmm(self._rotation_error, axes)
        wrench = parts.contact_wrench() if self._wrist is None else self._wrist.wrench
        return Readings(pos, axes, wrench, self.goal)

    def height_map(self) -> HeightMap:
        """What the robot knows of its part's shape. It takes a moment, so ask at build time."""
        parts = self._parts
        table = np.concatenate([height_table(assembly) for assembly in parts.assemblies])
        return HeightMap(
            table=torch.tensor(table, device=parts.offset.device),
            part=parts.assembly_of_env,
            edge_radius=parts.per_env(edge_radius).unsqueeze(1),
            lean_sign=parts.per_env(lean_sign).unsqueeze(1),
            rim_width=parts.per_env(rim_width).unsqueeze(1),
            play=parts.per_env(play).unsqueeze(1),
            half_width=parts.per_env(half_width).unsqueeze(1),
            is_tight=parts.per_env(is_tight).unsqueeze(1),
            cant=parts.per_env(cant).unsqueeze(1),
        )

    def all_tight_pushes(self) -> bool:
        """Whether every part's meshes show a tight fit that goes straight in."""
        return all(map(is_tight_push, self._parts.assemblies))

    def _bind_gains(self, robot: Entity) -> None:
        stiffness = robot.impedance.stiffness
        damping = robot.impedance.damping
        if self._stiffness is not None and min(stiffness) > 0:
            stiffness = self._stiffness
            damping = robot.impedance.damping_at(stiffness)
        self.stiffness = tuple(gain for gain in stiffness for _axis in range(3))
        self.damping = tuple(self._damping_ratio * gain for gain in damping for _axis in range(3))

    def _draw_pose_error(self) -> tuple[Tensor, Tensor]:
        shift, turn = self._rng.normal(0.0, self._pose_std, 6).split(3, dim=1)
        return shift, matrix_from_quat(quat_from_rotvec(turn))
