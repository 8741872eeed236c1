"""A prescribed trot: rewards for moving the feet in time with `gait_clock`, which the policy sees.

Following a gait takes far fewer steps to learn than discovering one. While the clock's sine is
positive, the left front and right hind feet swing. While it is negative, the other diagonal does.
"""

import torch
from torch import Tensor

from tenonlab.base.errors import ConfigError
from tenonlab.env import ManagerBasedRLEnv
from tenonlab.managers.declarations import selects
from tenonlab.math.rotation import to_local
from tenonlab.mdp import SceneEntityCfg, gait_clock
from tenonlab.mdp.sensors import contact_sensor, sensed_points
from tenonlab.sim.entity import Entity
from tenonlab.sim.selection import Points

MIN_TOTAL_LOAD = 1.0  # N; keeps the division finite while no foot is on the ground
STANCE_REACH = 0.35  # m. On a terrain, a trunk's height counts from the mean ground within it.


@selects("body", "geom", "site")
class TrotLift:
    """A reward for lifting each swinging foot along a half sine, and keeping the others down.

    Args:
        command_name: The velocity command of the gait clock.
        frequency: Strides per second, in Hz.
        height: The peak of a swing above z = 0, in m.
        std: The error at which the reward falls to 1/e, in m.
        asset_cfg: The robot and its four feet: bodies, geoms or sites, whose origins count.
    """

    def __init__(
        self,
        env: ManagerBasedRLEnv,
        command_name: str,
        frequency: float,
        height: float,
        std: float,
        asset_cfg: SceneEntityCfg,
    ) -> None:
        if min(height, std) <= 0:
            raise ConfigError("height and std must both be above 0.")
        self._command_name = command_name
        self._frequency = frequency
        self._std = std
        asset = env.scene.get(asset_cfg.name, Entity)
        self._feet = Points(env.scene, asset, asset_cfg.elements(asset))
        self._signed_height = height * _diagonal_signs(asset, self._feet)

    def __call__(self, env: ManagerBasedRLEnv) -> Tensor:
        """exp(-Σ (foot's height - its target)² / std²), from 0 to 1. Shape (num_envs,)."""
        sine = gait_clock(env, self._command_name, self._frequency)[:, :1]
        target = (sine * self._signed_height).clamp_(min=0.0)
        error = self._feet.pos_w[..., 2] - target
        return torch.exp(error.square().sum(1) / -(self._std**2))


@selects("body", "geom", "site")
class TrotSupport:
    """A reward for putting the robot's weight on the diagonal that should be in stance.

    A foot's height says nothing until it leaves the ground, whereas its load answers to the
    smallest move.

    Args:
        command_name: The velocity command of the gait clock.
        frequency: Strides per second, in Hz.
        sensor_cfg: A contact sensor, and the four feet among what it senses.
    """

    def __init__(
        self,
        env: ManagerBasedRLEnv,
        command_name: str,
        frequency: float,
        sensor_cfg: SceneEntityCfg,
    ) -> None:
        self._command_name = command_name
        self._frequency = frequency
        self._sensor = contact_sensor(env, sensor_cfg)
        self._foot_ids = sensor_cfg.body_ids
        asset = env.scene.get(self._sensor.asset_name, Entity)
        feet = sensed_points(env, self._sensor, self._foot_ids)
        self._stance_signs = -_diagonal_signs(asset, feet)

    def __call__(self, env: ManagerBasedRLEnv) -> Tensor:
        """|sine| × (stance feet's load - swing feet's load) / total load. Shape (num_envs,)."""
        sine = gait_clock(env, self._command_name, self._frequency)[:, 0]
        load = self._sensor.force[:, self._foot_ids]
        imbalance = load @ self._stance_signs
        total = load.sum(1).clamp_(min=MIN_TOTAL_LOAD)
        return sine * imbalance / total


@selects()
def trunk_height_l2(
    env: ManagerBasedRLEnv, share: float, asset_cfg: SceneEntityCfg = SceneEntityCfg("robot")
) -> Tensor:
    """A penalty for leaving a trunk height. Without it, a walker stands tall and tips easily.

    Args:
        share: The height to keep, as a fraction of the root's default height.
        asset_cfg: The robot.

    Returns:
        (height / default height - share)². Shape (num_envs,).
    """
    asset = env.scene.get(asset_cfg.name, Entity)
    height = asset.data.root_pos_w[:, 2]
    if env.scene.terrain is not None:
        height = height - env.scene.ground_near(asset.data.root_pos_w, STANCE_REACH).mean(1)
    return (height / asset.data.default_root_pos[:, 2] - share).square()


def _diagonal_signs(asset: Entity, feet: Points) -> Tensor:
    """1 for the left front and right hind feet and -1 for the others, by position, not by name."""
    feet_w = feet.pos_w[0]
    from_centre_b = to_local(asset.data.root_mat_w[0], feet_w - feet_w.mean(0))
    front, left, _ = from_centre_b.sign().unbind(1)
    signs = front * left
    if sorted(signs.tolist()) != [-1, -1, 1, 1]:
        raise ConfigError(
            f"a trot needs four feet, one at each corner. Select such, not these {len(feet_w)}."
        )
    return signs
