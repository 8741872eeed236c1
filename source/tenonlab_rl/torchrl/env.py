"""A Tenon Lab env as a TorchRL `EnvBase`."""

from collections.abc import Sequence

import torch
from tensordict import TensorDict, TensorDictBase
from torch import Tensor
from torchrl.data import Categorical, Composite, Unbounded
from torchrl.envs import EnvBase

from tenonlab.base.errors import ConfigError
from tenonlab.env import ManagerBasedRLEnv, warn_of_unknown_options
from tenonlab.math.masks import assign
from tenonlab_rl.episodes import Episodes
from tenonlab_rl.torchrl.specs import action_spec

_DONE_KEYS = ("done", "terminated", "truncated")
_RESERVED_KEYS = {"action", "reward", "next", *_DONE_KEYS}


class TorchRLEnv(EnvBase):
    """The batch size is `[num_envs]`, and each observation group is a key.

    `next` always holds the true last observation of an episode.

    Args:
        env: The env to wrap. Its auto-reset is set, and it is closed with this one.
        native_autoreset: Envs that end reset themselves within the step, and are not reset again.
            By default TorchRL resets them, with a mask.
        action_shape: Lays the flat action out in several feature dimensions, row by row.
    """

    def __init__(
        self,
        env: ManagerBasedRLEnv,
        native_autoreset: bool = False,
        action_shape: Sequence[int] | None = None,
    ) -> None:
        episodes = Episodes(env, auto_reset=native_autoreset)
        super().__init__(device=episodes.env.device, batch_size=[episodes.env.num_envs])
        self.env = episodes.env
        self.native_autoreset = native_autoreset
        self._episodes = episodes
        self._no_envs = torch.zeros(self.env.num_envs, dtype=torch.bool, device=self.env.device)
        self._already_reset = self._no_envs
        """The envs that reset themselves in the last step, until TorchRL asks to reset them."""
        self._obs = self.env.get_observations()
        self._final_obs = self._obs
        self._make_specs(action_shape)
        self.is_closed = False

    def take_log(self) -> dict[str, float]:
        """The task's averages over the episodes that ended since the last call."""
        return self._episodes.take_log()

    def maybe_reset(self, tensordict: TensorDictBase) -> TensorDictBase:
        if not self.native_autoreset:
            return super().maybe_reset(tensordict)
        # TorchRL's own auto-reset mode would fill the last observation with NaN.
        self._already_reset = self._no_envs
        return tensordict.update(self._pack(self._obs, self._no_envs, self._no_envs))

    def close(self, *, raise_if_closed: bool = True) -> None:
        self.env.close()
        super().close(raise_if_closed=raise_if_closed)

    def _step(self, tensordict: TensorDictBase) -> TensorDictBase:
        action = tensordict["action"].detach().flatten(1)
        asked = tensordict.get("_step", None)
        if asked is not None and not asked.all():
            return self._step_only(tensordict, action, self._as_mask(asked))
        step = self._episodes.step(action)
        self._obs = step.obs
        self._final_obs = step.final_obs
        if self.native_autoreset:
            self._already_reset = step.terminated | step.truncated
        else:
            self._already_reset = self._no_envs
        values = step.final_obs | {"reward": step.reward.unsqueeze(1)}
        return self._pack(values, step.terminated, step.truncated)

    def _step_only(
        self, tensordict: TensorDictBase, action: Tensor, mask: Tensor
    ) -> TensorDictBase:
        """As when TorchRL skips a step, the other envs repeat their observations and flags."""
        step = self._episodes.step_only(action, mask)
        awaits_reset = self._already_reset & ~mask
        for name, value in step.final_obs.items():
            assign(value, awaits_reset, self._final_obs[name])
        self._obs = step.obs
        self._final_obs = step.final_obs
        if self.native_autoreset:
            self._already_reset = awaits_reset | step.terminated | step.truncated

        values = step.final_obs | {"reward": step.reward.unsqueeze(1)}
        result = self._pack(values, step.terminated, step.truncated)
        for key in _DONE_KEYS:
            was_set = self._as_mask(tensordict.get(key, self._no_envs)) & ~mask
            result[key] |= was_set.unsqueeze(1).to(self.device)
        return result

    def _reset(
        self, tensordict: TensorDictBase | None = None, seed: int | None = None, **kwargs: object
    ) -> TensorDictBase:
        warn_of_unknown_options(kwargs, known=())
        asked = None if tensordict is None else tensordict.get("_reset", None)
        if asked is None:
            self._obs = self._episodes.reset(seed=seed)
            self._already_reset = self._no_envs
        else:
            # A TransformedEnv asks in either mode, because its transforms must start again too.
            asked = self._as_mask(asked)
            mask = asked & ~self._already_reset if seed is None else asked
            if mask.any():
                self._obs = self._episodes.reset(mask, seed)
            self._already_reset = self._already_reset & ~asked
        obs = {name: value.clone() for name, value in self._obs.items()}
        return self._pack(obs, self._no_envs, self._no_envs)

    def _set_seed(self, seed: int | None) -> None:
        if seed is not None:
            self.env.rng.seed(seed, ~self._no_envs)
            self._already_reset = self._no_envs  # Those episodes began under the old seed.

    def _as_mask(self, flags: Tensor) -> Tensor:
        return flags.reshape(self.batch_size).to(self.env.device)

    def _pack(self, values: dict[str, Tensor], terminated: Tensor, truncated: Tensor) -> TensorDict:
        flags = {
            "done": (terminated | truncated).unsqueeze(1),
            "terminated": terminated.clone().unsqueeze(1),
            "truncated": truncated.clone().unsqueeze(1),
        }
        return TensorDict(values | flags, self.batch_size, self.device)

    def _make_specs(self, action_shape: Sequence[int] | None) -> None:
        for name in self._obs:
            if name in _RESERVED_KEYS:
                raise ConfigError(
                    f"TorchRL keeps the key '{name}' for itself. Rename that observation group."
                )
        batch = self.batch_size
        device = self.device
        groups = {name: Unbounded(value.shape, device=device) for name, value in self._obs.items()}
        self.observation_spec = Composite(groups, shape=batch, device=device)
        self.reward_spec = Unbounded((*batch, 1), device=device)
        flags = {
            key: Categorical(2, (*batch, 1), device=device, dtype=torch.bool) for key in _DONE_KEYS
        }
        self.full_done_spec = Composite(flags, shape=batch, device=device)
        bounds = self.env.action_manager.bounds().to(device)
        self.action_spec = action_spec(bounds, batch, action_shape)
