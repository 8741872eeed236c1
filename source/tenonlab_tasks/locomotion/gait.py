"""A prescribed trot: rewards for moving the feet in time with `gait_clock`, which the policy sees.

Following a gait takes far fewer steps to learn than discovering one.
"""

import torch
from torch import Tensor

from tenonlab.base.errors import ConfigError
from tenonlab.env import ManagerBasedRLEnv
from tenonlab.math.masks import Index
from tenonlab.math.rotation import to_local
from tenonlab.mdp import SceneEntityCfg, gait_clock
from tenonlab.mdp.terminations import contact_sensor
from tenonlab.sim.entity_data import EntityData


class TrotLift:
    """exp(-Σ (foot's height - its target)² / std²), over the four feet that `asset_cfg` selects.

    The targets of the left front and right hind feet are `height` × the clock's sine while that is positive. The
    other pair takes the negative half. Heights count from z = 0.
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
        self._clock, self._std = (command_name, frequency), std
        self._data, self._feet = env.scene[asset_cfg.name].data, asset_cfg.body_ids
        self._lift = height * _diagonals(self._data, self._feet)

    def __call__(self, env: ManagerBasedRLEnv) -> Tensor:
        target = (gait_clock(env, *self._clock)[:, :1] * self._lift).clamp_(min=0.0)
        error = self._data.body_pos_w[:, self._feet, 2] - target
        return torch.exp(error.square().sum(1) / -(self._std**2))


class TrotSupport:
    """The share of the load on the pair that should stand, less that on the other, times the size of the clock's sine.

    A foot's height says nothing until it leaves the ground, whereas its load answers to the smallest move.
    """

    def __init__(
        self,
        env: ManagerBasedRLEnv,
        command_name: str,
        frequency: float,
        sensor_cfg: SceneEntityCfg,
    ) -> None:
        self._clock, self._sensor, self._feet = (
            (command_name, frequency),
            contact_sensor(env, sensor_cfg),
            sensor_cfg.body_ids,
        )
        asset = env.scene[self._sensor.asset_name]
        bodies = torch.tensor(
            [asset.body_names.index(name) for name in self._sensor.body_names], device=env.device
        )
        self._stands = -_diagonals(asset.data, bodies[self._feet])

    def __call__(self, env: ManagerBasedRLEnv) -> Tensor:
        load = self._sensor.force[:, self._feet]
        return (
            gait_clock(env, *self._clock)[:, 0]
            * (load @ self._stands)
            / load.sum(1).clamp_(min=1.0)
        )


def trunk_height_l2(
    env: ManagerBasedRLEnv, share: float, asset_cfg: SceneEntityCfg = SceneEntityCfg()
) -> Tensor:
    """(the root's height / its starting height - share)². Left alone, a walker stretches its legs and tips easily."""
    data = env.scene[asset_cfg.name].data
    return (data.root_pos_w[:, 2] / data.default_root_pos[:, 2] - share).square()


def _diagonals(data: EntityData, feet: Index) -> Tensor:
    """1 for the left front and right hind feet and -1 for the others, told by where they are rather than by name."""
    places = data.body_pos_w[0, feet]
    x, y, _ = to_local(data.root_mat_w[0], places - places.mean(0)).sign().unbind(1)
    if sorted((x * y).tolist()) != [-1, -1, 1, 1]:
        raise ConfigError(
            f"a trot needs four feet, one at each corner. Select such, not these {len(places)} bodies."
        )
    return x * y
