"""The scripted disassembly, which makes the demonstrations."""

import math

import torch
from torch import Tensor

from tenonlab.env import ManagerBasedRLEnv
from tenonlab.math.masks import assign


class PullOut:
    """Pull straight up until the plug is clear, then carry it to a random pose `rise` above and `spread` aside."""

    def __init__(
        self,
        env: ManagerBasedRLEnv,
        rise: tuple[float, float],
        spread: float,
        turn_degrees: float,
        action_name: str = "plug",
    ) -> None:
        self._env, self._action = env, env.action_manager.get_term(action_name)
        self._rise, self._spread, self._turn = rise, spread, math.radians(turn_degrees)
        self._end, self._effort = env.state.zeros("end", 6), env.state.zeros("effort")
        self.reset(torch.ones(env.num_envs, dtype=torch.bool, device=env.device))

    def reset(self, mask: Tensor) -> None:
        rng, lift = self._env.rng, self._env.scene["parts"].lift
        place = [
            rng.uniform(-self._spread, self._spread, 2),
            lift.unsqueeze(1) + rng.uniform(*self._rise, 1),
        ]
        assign(self._end, mask, torch.cat([*place, rng.uniform(-self._turn, self._turn, 3)], dim=1))
        assign(self._effort, mask, rng.uniform(0.6, 1.0))

    def __call__(self, env: ManagerBasedRLEnv) -> Tensor:
        parts = env.scene["parts"]
        # The way aside opens as the plug rises from the rim to its end, which fans the paths out.
        clear = parts.lift + 0.002
        share = ((parts.seen_offset[:, 2] - clear) / (self._end[:, 2] - clear)).clamp(0.0, 1.0)
        wanted = self._end * share.unsqueeze(1)
        wanted[:, 2] = self._end[:, 2]
        kept_tilt = (1 - self._action.straighten) * parts.seen_tilt
        action = (
            ((wanted - torch.cat([parts.seen_offset, kept_tilt], dim=1)) / self._action.scale)
            .nan_to_num_()
            .clamp_(-1.0, 1.0)
        )
        action[:, 2] *= self._effort
        return action
