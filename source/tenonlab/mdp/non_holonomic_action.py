"""The action of a wheeled base that is modelled without wheels, as two slides and a hinge."""

import math
import re
from collections.abc import Sequence

import torch
from torch import Tensor

from tenonlab.base.errors import ConfigError
from tenonlab.base.schema import ConfigData, Range
from tenonlab.env import ManagerBasedRLEnv
from tenonlab.managers import ActionTerm
from tenonlab.mdp.actions import JointVelocityAction
from tenonlab.sim.backend import Backend
from tenonlab.sim.default_state import is_planar_base
from tenonlab.sim.entity import Entity

_UNBOUNDED = (-math.inf, math.inf)


class NonHolonomicAction(ActionTerm):
    """A forward speed in m/s and a yaw rate in rad/s: offset + scale × action, (num_envs, 2).

    They become the velocity targets of three joints, whose servos need damping and no stiffness.
    The targets follow the heading at every substep, so that the base never moves sideways.

    Args:
        body_name: The body whose x axis is forward.
        x_joint_name: The slide along the world's x axis.
        y_joint_name: The slide along its y axis.
        yaw_joint_name: The hinge about its z axis, which the slides carry.
        asset_name: The entity.
        scale: The speed, m/s, and the yaw rate, rad/s, per unit of action.
        offset: The two at an action of zero.
        clip: The [low, high] of each. It also sets the bounds of the action space.
    """

    action_dim = 2
    apply_every = 1

    def __init__(
        self,
        env: ManagerBasedRLEnv,
        body_name: str,
        x_joint_name: str,
        y_joint_name: str,
        yaw_joint_name: str,
        asset_name: str = "robot",
        scale: Sequence[float] = (1.0, 1.0),
        offset: Sequence[float] = (0.0, 0.0),
        clip: tuple[Range, Range] | None = None,
    ) -> None:
        if len(scale) != 2 or len(offset) != 2:
            raise ConfigError("scale and offset take two numbers each: [forward, yaw].")
        asset = env.scene.get(asset_name, Entity)
        patterns = (x_joint_name, y_joint_name, yaw_joint_name)
        joints = [_only_match(asset, "joint", pattern) for pattern in patterns]
        _require_planar_base(env.sim, asset, joints)
        self._joint_names = [asset.joint_names[joint] for joint in joints]
        exact_names = [re.escape(name) for name in self._joint_names]
        self._servos = JointVelocityAction(env, asset_name, exact_names, preserve_order=True)
        body = asset.ids["body"][_only_match(asset, "body", body_name)]
        self._axes = env.sim.xmat[:, body]

        self._scale = torch.tensor(scale, device=env.device)
        self._offset = torch.tensor(offset, device=env.device)
        self._clip = torch.tensor(clip or (_UNBOUNDED, _UNBOUNDED), device=env.device).T
        self._is_clipped = clip is not None
        if self._scale.all():
            action_limits = (self._clip - self._offset) / self._scale
            low, high = action_limits.sort(dim=0).values.cpu()  # A negative scale swaps them.
            self.bounds = (low, high)
        self._velocity = env.state.zeros("velocity", 2)

    def process_actions(self, actions: Tensor) -> None:
        low, high = self._clip
        self._velocity.copy_(torch.addcmul(self._offset, self._scale, actions).clamp(low, high))

    def apply_actions(self) -> None:
        speed, yaw_rate = self._velocity.unbind(1)
        heading = torch.atan2(self._axes[:, 1, 0], self._axes[:, 0, 0])
        targets = [speed * heading.cos(), speed * heading.sin(), yaw_rate]
        self._servos.process_actions(torch.stack(targets, dim=1))

    def describe(self) -> ConfigData:
        return {
            "target": "base_vel",
            "joint_names": self._joint_names,
            "scale": self._scale.tolist(),
            "offset": self._offset.tolist(),
            "clip": self._clip.T.tolist() if self._is_clipped else None,
        }


def _only_match(asset: Entity, kind: str, pattern: str) -> int:
    found = asset.find(kind, pattern)
    if len(found) > 1:
        names = ", ".join(asset.names[kind][index] for index in found)
        raise ConfigError(f"'{pattern}' matches more than one {kind}: {names}. Name one.")
    return found[0]


def _require_planar_base(sim: Backend, asset: Entity, joints: list[int]) -> None:
    if not is_planar_base(sim.model, *(asset.ids["joint"][joint] for joint in joints)):
        names = ", ".join(asset.joint_names[joint] for joint in joints)
        raise ConfigError(
            f"{names} must be slides along the world's x and y axes, and after them a hinge about "
            "its z axis. Name such joints, or add them to the model file."
        )
