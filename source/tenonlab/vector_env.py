"""The env as `gym.make_vec` gives it."""

import numpy as np
from gymnasium.vector import VectorEnv
from torch import Tensor

from tenonlab.env import Extras, ManagerBasedRLEnv, Observations


class TorchVectorEnv(ManagerBasedRLEnv, VectorEnv):  # type: ignore[misc]
    """The same env, which is also a Gymnasium `VectorEnv` whose arrays are torch tensors."""

    def step(  # type: ignore[override]
        self, action: Tensor | np.ndarray
    ) -> tuple[Observations, Tensor, Tensor, Tensor, Extras]:
        obs, reward, terminated, truncated, extras = super().step(action)
        if self.auto_reset:  # In same-step mode, Gymnasium looks for these masks.
            extras["_final_obs"] = terminated | truncated
            extras["final_info"] = {}
            extras["_final_info"] = terminated | truncated
        return obs, reward, terminated, truncated, extras

    def render(self) -> tuple[np.ndarray, ...] | None:  # type: ignore[override]
        """A picture of each env: (height, width, 3) RGB bytes."""
        pictures = self.pictures(range(self.num_envs))
        return None if pictures is None else tuple(pictures)
