"""The sensor model: the one way from the true state to what the robot knows."""

import torch
from torch import Tensor

from tenonlab.math.masks import assign
from tenonlab.sim.component import Component
from tenonlab.sim.scene import Scene
from tenonlab_tasks.assembly.cell.parts import Parts
from tenonlab_tasks.assembly.skill.readings import Goal, Readings


class SensorModel(Component):
    """Perfect sensors: the readings are the tool's true pose and wrench. Only the goal is off.

    Attributes:
        robot: The name of the entity that carries the sensors.
        plan: What the robot knows of its part.
        goal: The socket's pose as the robot was last told it.
    """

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
        return Readings(parts.tool_pos, parts.tool_axes, parts.contact_wrench(), self.goal)
