"""Position targets that count from where the joints are, or that span the joints' ranges."""

import math
import re

import torch
from torch import Tensor

from tenonlab.base.errors import ConfigError
from tenonlab.base.names import spread
from tenonlab.base.schema import ConfigData, IntRange, Range
from tenonlab.env import ManagerBasedRLEnv
from tenonlab.math.masks import assign
from tenonlab.mdp._limits import soft_position_limits
from tenonlab.mdp.actions import JointPositionAction
from tenonlab.sim.cfg import PerJoint
from tenonlab.sim.entity import Entity


class RelativeJointPositionAction(JointPositionAction):
    """Position targets: the position as the step begins + offset + scale × action, in rad or m.

    The other arguments are those of `JointPositionAction`.

    Args:
        offset: What is added to the position at an action of zero, in rad or m.
        clip: The [low, high] of what is added to the position.
        use_zero_offset: Set it to false to give an `offset`, as in Isaac Lab.
    """

    def __init__(
        self,
        env: ManagerBasedRLEnv,
        asset_name: str = "robot",
        joint_names: str | list[str] = ".*",
        preserve_order: bool = False,
        scale: PerJoint = 1.0,
        offset: PerJoint = 0.0,
        clip: Range | dict[str, Range] | None = None,
        use_zero_offset: bool = True,
        delay_substeps: IntRange = (0, 0),
    ) -> None:
        super().__init__(
            env,
            asset_name,
            joint_names,
            preserve_order,
            scale,
            offset,
            clip,
            use_default_offset=False,
            delay_substeps=delay_substeps,
        )
        if use_zero_offset and self._offset.any():
            raise ConfigError(
                "use_zero_offset would discard the offset. Set it to false, or remove the offset."
            )
        self._data = env.scene.get(asset_name, Entity).data

    def describe(self) -> ConfigData:
        return super().describe() | {"target": "pos_delta"}

    def _targets_for(self, actions: Tensor) -> Tensor:
        return self._data.joint_pos[:, self._joint_ids] + super()._targets_for(actions)


class JointPositionToLimitsAction(JointPositionAction):
    """Position targets: scale × action, of which -1 is the lower soft limit and 1 the upper.

    The other arguments are those of `JointPositionAction`.

    Args:
        scale: A factor without a unit.
        clip: The [low, high] of scale × action.
        rescale_to_limits: If false, scale × action is the target itself, in rad or m. If true,
            each joint must have limits.
    """

    def __init__(
        self,
        env: ManagerBasedRLEnv,
        asset_name: str = "robot",
        joint_names: str | list[str] = ".*",
        preserve_order: bool = False,
        scale: PerJoint = 1.0,
        clip: Range | dict[str, Range] | None = None,
        rescale_to_limits: bool = True,
        delay_substeps: IntRange = (0, 0),
    ) -> None:
        offset: PerJoint = 0.0
        if rescale_to_limits:
            asset = env.scene.get(asset_name, Entity)
            scale, offset, clip = _across_limits(
                asset, asset.find("joint", joint_names), scale, clip
            )
        super().__init__(
            env,
            asset_name,
            joint_names,
            preserve_order,
            scale,
            offset,
            clip,
            use_default_offset=False,
            delay_substeps=delay_substeps,
        )


class EMAJointPositionToLimitsAction(JointPositionToLimitsAction):
    """The targets of `JointPositionToLimitsAction`, smoothed by an exponential moving average.

    target = alpha × new target + (1 - alpha) × last target, kept within the soft limits. Before an
    episode's first step, the last target is the joint's position.

    The other arguments are those of `JointPositionToLimitsAction`.

    Args:
        alpha: Above 0 and at most 1, which smooths nothing. One value, or a table by joint pattern.
    """

    def __init__(
        self,
        env: ManagerBasedRLEnv,
        asset_name: str = "robot",
        joint_names: str | list[str] = ".*",
        preserve_order: bool = False,
        scale: PerJoint = 1.0,
        clip: Range | dict[str, Range] | None = None,
        rescale_to_limits: bool = True,
        alpha: PerJoint = 1.0,
        delay_substeps: IntRange = (0, 0),
    ) -> None:
        super().__init__(
            env,
            asset_name,
            joint_names,
            preserve_order,
            scale,
            clip,
            rescale_to_limits,
            delay_substeps,
        )
        weights = spread(alpha, self._joint_names, "joint", 1.0)
        if not all(0 < weight <= 1 for weight in weights):
            raise ConfigError(f"alpha must be above 0 and at most 1, and is {alpha}.")
        self._alpha = torch.tensor(weights, device=env.device)
        self._data = env.scene.get(asset_name, Entity).data
        self._limits = self._data.soft_joint_pos_limits[0, self._joint_ids]  # (joints, 2)
        self._average = env.state.zeros("average", self.action_dim)

    def reset(self, mask: Tensor) -> None:
        super().reset(mask)
        assign(self._average, mask, self._data.joint_pos[:, self._joint_ids])

    def describe(self) -> ConfigData:
        return super().describe() | {
            "target": "pos_ema",
            "alpha": self._alpha.tolist(),
            "limits": self._limits.tolist(),
        }

    def _targets_for(self, actions: Tensor) -> Tensor:
        low, high = self._limits.unbind(1)
        self._average.lerp_(super()._targets_for(actions), self._alpha)
        return self._average.clamp_(low, high)


def _across_limits(
    asset: Entity, joints: list[int], scale: PerJoint, clip: Range | dict[str, Range] | None
) -> tuple[dict[str, float], dict[str, float], dict[str, Range]]:
    """The scale, the offset and the clip, in rad or m, that lay [-1, 1] across the soft limits."""
    names = [asset.joint_names[joint] for joint in joints]
    factors = spread(scale, names, "joint", 1.0)
    shares: list[Range] = spread(clip or {}, names, "joint", (-math.inf, math.inf))
    limits = soft_position_limits(asset, joints).T.tolist()
    scales = {}
    offsets = {}
    clips = {}
    for name, factor, share, (low, high) in zip(names, factors, shares, limits, strict=True):
        middle = (low + high) / 2
        half_range = (high - low) / 2
        least, most = (min(max(end, -1.0), 1.0) for end in share)
        pattern = re.escape(name)
        scales[pattern] = factor * half_range
        offsets[pattern] = middle
        clips[pattern] = (middle + least * half_range, middle + most * half_range)
    return scales, offsets, clips
