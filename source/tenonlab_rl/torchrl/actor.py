"""Actors that know the action's bounds but not the batch size, so that one serves any batch."""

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
    """Build an MLP actor for an env.

    Args:
        env: A `TorchRLEnv`, with or without transforms.
        kind: `tanh_normal` samples a Gaussian that is squashed into the bounds, or a plain one if
            a bound is infinite. `safe` is deterministic, and projects its output onto the bounds.
        group: The observation group that it reads.
        hidden_dims: The sizes of the MLP's layers.
        init_std: The Gaussian's first standard deviation, before any squashing.

    Returns:
        A module that reads the key `group` and writes `action`, for any batch shape.
    """
    if kind not in _KINDS:
        raise ConfigError(f"There is no actor of kind '{kind}'. {suggest(kind, _KINDS)}")
    groups = list(env.observation_spec.keys())
    if group not in groups:
        raise ConfigError(f"The env has no observation group '{group}'. {suggest(group, groups)}")
    if env.observation_spec[group].ndim > env.ndim + 1:
        raise ConfigError(f"The group '{group}' holds images. Use a torchrl.modules.ConvNet.")

    spec = env.action_spec_unbatched
    num_inputs = env.observation_spec[group].shape[-1]
    mlp = MLP(num_inputs, math.prod(spec.shape), num_cells=list(hidden_dims))
    mean = nn.Sequential(mlp, nn.Unflatten(-1, spec.shape))
    if kind == "safe":
        return Actor(mean.to(env.device), in_keys=[group], spec=spec, safe=True)

    if isinstance(spec, Bounded) and (spec.high - spec.low).isfinite().all():
        distribution = TanhNormal
        options = {"low": spec.low, "high": spec.high, "event_dims": len(spec.shape)}
    else:
        distribution = IndependentNormal
        options = {"event_dim": len(spec.shape)}
    gaussian = _Gaussian(mean, spec.shape, init_std).to(env.device)
    return ProbabilisticActor(
        TensorDictModule(gaussian, in_keys=[group], out_keys=["loc", "scale"]),
        in_keys=["loc", "scale"],
        spec=spec,
        distribution_class=distribution,
        distribution_kwargs=options,
        default_interaction_type=InteractionType.RANDOM,
        return_log_prob=True,
    )


class _Gaussian(nn.Module):
    """A mean that follows the observation, and a learnt standard deviation that does not."""

    def __init__(self, mean: nn.Module, shape: torch.Size, std: float) -> None:
        super().__init__()
        self.mean = mean
        self.log_std = nn.Parameter(torch.full(shape, math.log(std)))

    def forward(self, observation: Tensor) -> tuple[Tensor, Tensor]:
        loc = self.mean(observation)
        scale = self.log_std.exp().expand_as(loc).clone()
        return loc, scale
