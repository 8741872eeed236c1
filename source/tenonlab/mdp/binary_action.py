"""A gripper that is either open or closed."""

import math
from typing import ClassVar, Literal

import torch
from torch import Tensor

from tenonlab.base.errors import ConfigError
from tenonlab.base.names import spread
from tenonlab.base.schema import ConfigData
from tenonlab.env import ManagerBasedRLEnv
from tenonlab.managers import ActionTerm
from tenonlab.math.masks import as_index
from tenonlab.mdp._servos import require_servos
from tenonlab.sim.cfg import PerJoint
from tenonlab.sim.entity import Entity


class _BinaryJointAction(ActionTerm):
    target: ClassVar[Literal["pos", "vel"]]
    action_dim = 1
    bounds = (-1.0, 1.0)

    def __init__(
        self,
        env: ManagerBasedRLEnv,
        joint_names: str | list[str],
        open_command_expr: PerJoint,
        close_command_expr: PerJoint,
        asset_name: str = "robot",
    ) -> None:
        """Each command is one value, or a table by joint pattern.

        Args:
            joint_names: Patterns that select the fingers' joints. Each must have a servo.
            open_command_expr: Their targets while the action is 0 or more.
            close_command_expr: Their targets while it is below 0.
            asset_name: The entity.
        """
        asset = env.scene.get(asset_name, Entity)
        ids = asset.find("joint", joint_names)
        require_servos(env.sim, asset, ids)
        self._joint_names = [asset.joint_names[index] for index in ids]
        self._joint_ids = as_index(ids, env.device)
        self._targets: Tensor = getattr(asset.data, f"joint_{self.target}_target")
        self._open = self._for_each_joint("open_command_expr", open_command_expr)
        self._closed = self._for_each_joint("close_command_expr", close_command_expr)

    def process_actions(self, actions: Tensor) -> None:
        self._targets[:, self._joint_ids] = self.processed_actions_of(actions)

    def processed_actions_of(self, actions: Tensor) -> Tensor:
        return torch.where(actions < 0, self._closed, self._open)

    def describe(self) -> ConfigData:
        return {
            "target": f"binary_{self.target}",
            "joint_names": self._joint_names,
            "open": self._open.tolist(),
            "closed": self._closed.tolist(),
        }

    def _for_each_joint(self, key: str, command: PerJoint) -> Tensor:
        values = spread(command, self._joint_names, "joint", math.nan)
        for name, value in zip(self._joint_names, values, strict=True):
            if not math.isfinite(value):
                raise ConfigError(f"{key} has no finite value for {name}. Give it one.")
        return self._targets.new_tensor(values)


class BinaryJointPositionAction(_BinaryJointAction):
    """One action for a gripper: below 0 it closes, and otherwise opens. Targets are in rad or m.

    The grip's force is the servo's stiffness times the distance that is left to its target.
    """

    target = "pos"


class BinaryJointVelocityAction(_BinaryJointAction):
    """One action for a gripper: below 0 it closes, and otherwise opens, at a set velocity.

    Targets are in rad/s or m/s. Give the servos damping and no stiffness.
    """

    target = "vel"
