"""The terms that hold joints against their limits of position, speed and torque.

`asset_cfg` names the entity and selects its joints. A joint's speed limit is the lower of its
actuator's `velocity_limit` and `velocity_limit_sim`. Units are given for hinges; for slides, read
m for rad and N for N·m.
"""

import math

from torch import Tensor

from tenonlab.base.errors import ConfigError
from tenonlab.base.schema import Range
from tenonlab.env import ManagerBasedRLEnv
from tenonlab.managers.declarations import selects
from tenonlab.mdp._limits import Drives, selected_joints, soft_position_limits
from tenonlab.mdp.observations import joint_pos, joint_vel
from tenonlab.sim.entity import Entity
from tenonlab.sim.selection import SceneEntityCfg

MOST_SPEED_EXCESS = 1.0  # rad/s a joint, so that one impact cannot outweigh an episode


@selects("joint")
class joint_pos_limit_normalized:
    """An observation: each joint's position between its soft limits, which it must have.

    Args:
        asset_cfg: The entity and its joints.
    """

    def __init__(
        self, env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg = SceneEntityCfg("robot")
    ) -> None:
        asset = env.scene.get(asset_cfg.name, Entity)
        low, high = soft_position_limits(asset, selected_joints(asset, asset_cfg))
        self._asset_cfg = asset_cfg
        self._middle = (low + high) / 2
        self._half_range = (high - low) / 2

    def __call__(self, env: ManagerBasedRLEnv) -> Tensor:
        """-1 at the lower limit and 1 at the upper, not clipped. Shape (num_envs, joints)."""
        return (joint_pos(env, self._asset_cfg) - self._middle) / self._half_range


@selects("joint")
class joint_vel_limits:
    """A penalty for joints that come near their speed limits.

    Args:
        soft_ratio: The fraction of the limit up to which a joint pays nothing.
        asset_cfg: The entity and its joints. Each must have a speed limit.
    """

    def __init__(
        self,
        env: ManagerBasedRLEnv,
        soft_ratio: float,
        asset_cfg: SceneEntityCfg = SceneEntityCfg("robot"),
    ) -> None:
        if not 0 <= soft_ratio < math.inf:
            raise ConfigError(f"soft_ratio must be finite and 0 or more, and is {soft_ratio}.")
        self._soft_ratio = soft_ratio
        self._drives = _drives(env, asset_cfg)
        self._drives.require_speed_limits()

    def __call__(self, env: ManagerBasedRLEnv) -> Tensor:
        """The sum of the excess speeds, each counted up to 1, in rad/s. Shape (num_envs,)."""
        excess = self._drives.speed - self._soft_ratio * self._drives.speed_limit
        return excess.clamp(0.0, MOST_SPEED_EXCESS).sum(1)


@selects("joint")
class applied_torque_limits:
    """A penalty for asking more of the servos than their limits, or their DC motors, allow.

    Args:
        asset_cfg: The entity and its joints. Each must have a servo and an effort limit.
    """

    def __init__(
        self, env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg = SceneEntityCfg("robot")
    ) -> None:
        self._drives = _drives(env, asset_cfg)
        self._drives.require_torque_limits()

    def __call__(self, env: ManagerBasedRLEnv) -> Tensor:
        """The sum of the torques that are cut off as the step ends, in N·m. Shape (num_envs,)."""
        return self._drives.torque_excess.sum(1)


@selects("joint")
class joint_pos_out_of_limit:
    """A termination: a joint is beyond its soft limits. At least one must have limits.

    Args:
        asset_cfg: The entity and its joints.
    """

    def __init__(
        self, env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg = SceneEntityCfg("robot")
    ) -> None:
        asset = env.scene.get(asset_cfg.name, Entity)
        self._asset_cfg = asset_cfg
        self._low, self._high = asset.data.soft_joint_pos_limits[0, asset_cfg.joint_ids].T
        if not self._low.isfinite().any():
            raise ConfigError(
                f"no selected joint of '{asset.name}' has position limits. Give one a `range` in "
                "the model file, or use joint_pos_out_of_manual_limit."
            )

    def __call__(self, env: ManagerBasedRLEnv) -> Tensor:
        """Booleans of shape (num_envs,)."""
        position = joint_pos(env, self._asset_cfg)
        return ((position < self._low) | (position > self._high)).any(1)


@selects("joint")
def joint_pos_out_of_manual_limit(
    env: ManagerBasedRLEnv, bounds: Range, asset_cfg: SceneEntityCfg = SceneEntityCfg("robot")
) -> Tensor:
    """A termination: a joint is outside `bounds`.

    Args:
        bounds: The [low, high] of every selected joint, in rad.
        asset_cfg: The entity and its joints.

    Returns:
        Booleans of shape (num_envs,).
    """
    low, high = bounds
    position = joint_pos(env, asset_cfg)
    return ((position < low) | (position > high)).any(1)


@selects("joint")
class joint_vel_out_of_limit:
    """A termination: a joint has reached its speed limit, which each must have.

    Args:
        asset_cfg: The entity and its joints.
    """

    def __init__(
        self, env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg = SceneEntityCfg("robot")
    ) -> None:
        self._drives = _drives(env, asset_cfg)
        self._drives.require_speed_limits()

    def __call__(self, env: ManagerBasedRLEnv) -> Tensor:
        """Booleans of shape (num_envs,)."""
        # Reaching counts, because no joint ever passes its `velocity_limit_sim`.
        return (self._drives.speed >= self._drives.speed_limit).any(1)


@selects("joint")
def joint_vel_out_of_manual_limit(
    env: ManagerBasedRLEnv, max_velocity: float, asset_cfg: SceneEntityCfg = SceneEntityCfg("robot")
) -> Tensor:
    """A termination: a joint is faster than `max_velocity`.

    Args:
        max_velocity: The greatest speed allowed in either direction, in rad/s.
        asset_cfg: The entity and its joints.

    Returns:
        Booleans of shape (num_envs,).
    """
    if max_velocity <= 0:
        raise ConfigError(f"max_velocity must be above 0, and is {max_velocity}.")
    return (joint_vel(env, asset_cfg).abs() > max_velocity).any(1)


@selects("joint")
class joint_effort_out_of_limit:
    """A termination: as the step ends, a servo asks for more than its limit or its motor allows.

    Args:
        asset_cfg: The entity and its joints. Each must have a servo and an effort limit.
    """

    def __init__(
        self, env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg = SceneEntityCfg("robot")
    ) -> None:
        self._drives = _drives(env, asset_cfg)
        self._drives.require_torque_limits()

    def __call__(self, env: ManagerBasedRLEnv) -> Tensor:
        """Booleans of shape (num_envs,)."""
        return (self._drives.torque_excess > 0).any(1)


def _drives(env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg) -> Drives:
    asset = env.scene.get(asset_cfg.name, Entity)
    return Drives(env.sim, asset, selected_joints(asset, asset_cfg))
