"""A Tenon Lab env as a TorchRL `EnvBase`."""

from collections.abc import Sequence
from typing import Any

import torch
from tensordict import TensorDict, TensorDictBase
from torch import Tensor
from torchrl.data import Categorical, Composite, Unbounded
from torchrl.envs import EnvBase

from tenonlab.base.errors import ConfigError
from tenonlab.env import ManagerBasedRLEnv, Observations
from tenonlab_rl.episodes import Episodes
from tenonlab_rl.torchrl.specs import action_spec

_FLAGS = ("done", "terminated", "truncated")


class TorchRLEnv(EnvBase):
    """The batch is `[num_envs]`, and each observation group is a key. `next` always holds the true last observation.

    TorchRL resets the envs that ended, with a mask. With `native_autoreset` they reset themselves within the step, and
    are not reset again. `action_shape` lays the flat action out in several feature dimensions, row by row.
    """

    def __init__(
        self,
        env: ManagerBasedRLEnv,
        native_autoreset: bool = False,
        action_shape: Sequence[int] | None = None,
    ) -> None:
        episodes = Episodes(env, auto_reset=native_autoreset)
        env = episodes.env
        super().__init__(device=env.device, batch_size=[env.num_envs])
        self.env, self.native_autoreset, self._episodes = env, native_autoreset, episodes
        self._nobody = torch.zeros(env.num_envs, dtype=torch.bool, device=env.device)
        self._begun = self._nobody
        """The envs that reset themselves in the last step, and whose first observation TorchRL has yet to ask for."""
        self._obs = env.get_observations()
        self._make_specs(action_shape)
        self.is_closed = False

    def take_log(self) -> dict[str, float]:
        """The task's averages over the episodes that ended since the last call."""
        return self._episodes.take_log()

    def maybe_reset(self, tensordict: TensorDictBase) -> TensorDictBase:
        if not self.native_autoreset:
            return super().maybe_reset(tensordict)
        # TorchRL's own mode of this name would fill the last observation with NaN.
        self._begun = self._nobody
        return tensordict.update(self._pack(self._obs, self._nobody, self._nobody))

    def close(self, *, raise_if_closed: bool = True) -> None:
        self.env.close()
        super().close(raise_if_closed=raise_if_closed)

    def _step(self, tensordict: TensorDictBase) -> TensorDictBase:
        last, self._obs, reward, terminated, truncated = self._episodes.step(
            tensordict["action"].detach().flatten(1)
        )
        self._begun = terminated | truncated if self.native_autoreset else self._nobody
        return self._pack(last | {"reward": reward.unsqueeze(1)}, terminated, truncated)

    def _reset(self, tensordict: TensorDictBase | None = None, **kwargs: Any) -> TensorDictBase:
        asked = None if tensordict is None else tensordict.get("_reset", None)
        if asked is None:
            self._obs, self._begun = self._episodes.reset(), self._nobody
        else:
            # A TransformedEnv asks for the ended envs in either mode, because its transforms must start again too.
            asked = asked.reshape(self.batch_size).to(self.env.device)
            if (mask := asked & ~self._begun).any():
                self._obs = self._episodes.reset(mask)
            self._begun = self._begun & ~asked
        return self._pack(
            {name: value.clone() for name, value in self._obs.items()}, self._nobody, self._nobody
        )

    def _set_seed(self, seed: int | None) -> None:
        if seed is not None:
            self.env.rng.seed(seed, ~self._nobody)
            self._begun = self._nobody  # Those episodes began under the old seed.

    def _pack(self, values: Observations, terminated: Tensor, truncated: Tensor) -> TensorDict:
        flags = zip(
            _FLAGS, (terminated | truncated, terminated.clone(), truncated.clone()), strict=True
        )
        return TensorDict(
            values | {name: flag.unsqueeze(1) for name, flag in flags}, self.batch_size, self.device
        )

    def _make_specs(self, action_shape: Sequence[int] | None) -> None:
        batch, device = self.batch_size, self.device
        if taken := set(self._obs) & {"action", "reward", "next", *_FLAGS}:
            raise ConfigError(
                f"TorchRL keeps the key '{taken.pop()}' for itself. Rename that observation group."
            )
        groups = {name: Unbounded(value.shape, device=device) for name, value in self._obs.items()}
        self.observation_spec = Composite(groups, shape=batch, device=device)
        self.reward_spec = Unbounded((*batch, 1), device=device)
        flags = {
            name: Categorical(2, (*batch, 1), device=device, dtype=torch.bool) for name in _FLAGS
        }
        self.full_done_spec = Composite(flags, shape=batch, device=device)
        self.action_spec = action_spec(
            self.env.action_manager.bounds().to(device), batch, action_shape
        )
