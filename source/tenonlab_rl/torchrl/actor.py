"""Actors that know the action's bounds and not the env's batch size, so that one serves every batch shape."""

import math
from collections.abc import Sequence
from typing import Literal

import torch
from tensordict.nn import InteractionType, TensorDictModule, TensorDictModuleBase
from torch import Tensor, nn
from torchrl.data import Bounded
from torchrl.envs import EnvBase
from torchrl.modules import MLP, Actor, IndependentNormal, ProbabilisticActor, TanhNormal

from tenonlab.base.errors import ConfigError
from tenonlab.base.names import suggest

_KINDS = ("tanh_normal", "safe")


def make_actor(
    env: EnvBase,
    kind: Literal["tanh_normal", "safe"] = "tanh_normal",
    group: str = "policy",
    hidden_dims: Sequence[int] = (128, 128),
    init_std: float = 0.5,
) -> TensorDictModuleBase:
    """An MLP from the observation `group` to `action`.

    `tanh_normal` samples from a Gaussian squashed into the bounds, or from a plain one if a bound is infinite.
    `safe` is deterministic, and projects its output onto the bounds.
    """
    if kind not in _KINDS:
        raise ConfigError(f"There is no actor of kind '{kind}'. {suggest(kind, _KINDS)}")
    if group not in (groups := list(env.observation_spec.keys())):
        raise ConfigError(f"The env has no observation group '{group}'. {suggest(group, groups)}")
    spec = env.action_spec_unbatched
    body = MLP(
        env.observation_spec[group].shape[-1], math.prod(spec.shape), num_cells=list(hidden_dims)
    )
    mean = nn.Sequential(body, nn.Unflatten(-1, spec.shape))
    if kind == "safe":
        return Actor(mean.to(env.device), in_keys=[group], spec=spec, safe=True)

    if isinstance(spec, Bounded) and (spec.high - spec.low).isfinite().all():
        distribution, settings = (
            TanhNormal,
            {"low": spec.low, "high": spec.high, "event_dims": len(spec.shape)},
        )
    else:
        distribution, settings = IndependentNormal, {"event_dim": len(spec.shape)}
    return ProbabilisticActor(
        TensorDictModule(
            _Gaussian(mean, spec.shape, init_std).to(env.device), [group], ["loc", "scale"]
        ),
        in_keys=["loc", "scale"],
        spec=spec,
        distribution_class=distribution,
        distribution_kwargs=settings,
        default_interaction_type=InteractionType.RANDOM,
        return_log_prob=True,
    )


class _Gaussian(nn.Module):
    """A mean that follows the observation, and a learnt spread that does not."""

    def __init__(self, mean: nn.Module, shape: torch.Size, std: float) -> None:
        super().__init__()
        self.mean, self.log_std = mean, nn.Parameter(torch.full(shape, math.log(std)))

    def forward(self, observation: Tensor) -> tuple[Tensor, Tensor]:
        loc = self.mean(observation)
        return loc, self.log_std.exp().expand_as(loc).clone()
