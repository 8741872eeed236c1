"""A prescribed trot: a clock that the policy sees, and a reward for lifting the feet in time with it.

Following a gait takes far fewer steps to learn than discovering one. The clock is a function of the episode's time
and the command alone, so it has no state and also runs inside a pre-trained policy action.
"""

import torch
from torch import Tensor

from tenonlab.base.errors import ConfigError
from tenonlab.env import ManagerBasedRLEnv
from tenonlab.math.rotation import to_local
from tenonlab.mdp import SceneEntityCfg, gait_clock


class TrotReward:
    """exp(-Σ (foot's height - its target)² / std²), over the four feet that `asset_cfg` selects.

    The targets of the left front and right hind feet are `height` × the clock's sine while that is positive. The
    other pair takes the negative half. Heights count from z = 0, and the feet are told apart by where they stand.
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
        if min(frequency, height, std) <= 0:
            raise ConfigError("frequency, height and std must all be above 0.")
        self._command_name, self._frequency, self._std = command_name, frequency, std
        self._data, self._feet = env.scene[asset_cfg.name].data, asset_cfg.body_ids
        feet = to_local(self._data.root_mat_w[0], self._data.body_pos_w[0, self._feet] - self._data.root_pos_w[0])
        x, y, _ = (feet - feet.mean(0)).sign().unbind(1)
        if sorted((x * y).tolist()) != [-1, -1, 1, 1]:
            raise ConfigError(f"a trot needs four feet, one at each corner. Select such, not these {len(feet)} bodies.")
        self._lift = height * x * y

    def __call__(self, env: ManagerBasedRLEnv) -> Tensor:
        target = (gait_clock(env, self._command_name, self._frequency)[:, :1] * self._lift).clamp_(min=0.0)
        error = self._data.body_pos_w[:, self._feet, 2] - target
        return torch.exp(error.square().sum(1) / -(self._std**2))
