"""The networks of `agent`: whether they fit their observation groups, and what CNNs need."""

import math
from collections.abc import Collection, Iterable

import torch
from rsl_rl.models import CNNModel, MLPModel, RNNModel
from rsl_rl.modules import CNN
from rsl_rl.utils import resolve_callable
from tensordict import TensorDict

from tenonlab.base.errors import BadKeyError
from tenonlab.base.notices import warn_once
from tenonlab.base.schema import ConfigData
from tenonlab.env import ManagerBasedRLEnv
from tenonlab_rl.agent_cfg import AgentCfg, cnn_per_group

_EXAMPLE = "{output_channels: [16, 32], kernel_size: [5, 3], stride: 2}"
_EXPORT_NAMES = ("obs", "actions")


def require_fitting_model(env: ManagerBasedRLEnv, cfg: AgentCfg, name: str) -> None:
    """Check `agent.actor` or `agent.critic`, where rsl_rl would fail without naming a key."""
    block: ConfigData = getattr(cfg, name)
    kind = resolve_callable(block["class_name"])
    images = _images_of(env, cfg, name)
    key = f"agent.{name}"
    if images and kind in (MLPModel, RNNModel):
        raise BadKeyError(
            f"{key}.class_name",
            f"{kind.__name__} cannot read the images of {', '.join(images)}. Give CNNModel, "
            f"and {key}.cnn_cfg, such as {_EXAMPLE}.",
        )
    is_shared = name == "critic" and cfg.algorithm.get("share_cnn_encoders")
    if is_shared and not (images and set(images) == set(_images_of(env, cfg, "actor"))):
        problem = "the actor and the critic must then read the same groups of images."
        raise BadKeyError("agent.algorithm.share_cnn_encoders", problem)
    if kind is not CNNModel or is_shared:
        return
    if not images:
        raise BadKeyError(
            f"agent.obs_groups.{name}",
            "CNNModel needs a group of images. Add one, or use MLPModel.",
        )
    if clashes := [group for group in images if group in _EXPORT_NAMES]:
        problem = "an exported policy keeps this name for itself. Rename the group."
        raise BadKeyError(f"task.observations.{clashes[0]}", problem)
    cnn_cfg = block.get("cnn_cfg")
    if not cnn_cfg:
        raise BadKeyError(f"{key}.cnn_cfg", f"CNNModel needs one, such as {_EXAMPLE}.")
    encoders = cnn_per_group(cnn_cfg) or {group: dict(cnn_cfg) for group in images}
    if set(encoders) != set(images):
        raise BadKeyError(
            f"{key}.cnn_cfg", f"must have a key for each of {[*images]}, and no other."
        )
    for group, options in encoders.items():
        _require_runnable(options, images[group], group, f"{key}.cnn_cfg")


def require_no_images_beside_memory(cfg: AgentCfg) -> None:
    """With a recurrent network, PPO's batches are trajectories, which rsl_rl's CNN cannot read."""
    for name in ("actor", "critic"):
        is_stock_cnn = resolve_callable(getattr(cfg, name)["class_name"]) is CNNModel
        if cfg.is_recurrent and is_stock_cnn:
            problem = "PPO cannot train a CNNModel beside a recurrent network."
            raise BadKeyError(f"agent.{name}.class_name", f"{problem} Use history_length instead.")


def _images_of(env: ManagerBasedRLEnv, cfg: AgentCfg, name: str) -> dict[str, tuple[int, ...]]:
    """The shape of each group of images that a network reads."""
    shapes = {group: env.observation_manager.groups[group].shape for group in cfg.obs_groups[name]}
    return {group: shape for group, shape in shapes.items() if len(shape) > 1}


def _require_runnable(options: ConfigData, shape: tuple[int, ...], group: str, key: str) -> None:
    try:
        with torch.random.fork_rng(devices=[]), torch.no_grad():
            CNN(shape[1:], shape[0], **options).eval()(torch.zeros(1, *shape))
    except (RuntimeError, ValueError, IndexError) as error:
        raise BadKeyError(
            key,
            f"it cannot encode the group '{group}', of shape {shape}: {str(error).rstrip('.')}. "
            "Give a value for each layer, and kernels that are no larger than what is left.",
        ) from None


def warn_of_unread_groups(env: ManagerBasedRLEnv, read: Collection[str]) -> None:
    for name, group in env.observation_manager.groups.items():
        if name in read:
            continue
        if len(group.shape) > 1:
            warn_once(f"No network reads the images of '{name}'. Add it to agent.obs_groups.actor.")
        else:
            warn_once(
                f"No network reads the observation group '{name}'. "
                "Add it to agent.obs_groups.critic or agent.obs_groups.actor."
            )


class BatchNorms:
    """Batch normalisation under PPO, whose update must find the policy as the rollout left it.

    So the layers always use their running statistics. Like those of the other observations, these
    are of the whole run, and are renewed between iterations.
    """

    def __init__(self, models: Iterable[MLPModel]) -> None:
        # By encoder, since the actor and the critic may share one.
        self._encoders: dict[torch.nn.Module, str] = {}
        for model in models:
            for group, encoder in getattr(model, "cnns", {}).items():
                for layer in encoder:
                    if isinstance(layer, torch.nn.BatchNorm2d):
                        layer.momentum = None
                        self._encoders[encoder.eval()] = group

    @torch.no_grad()
    def update(self, obs: TensorDict) -> None:
        for encoder, group in self._encoders.items():
            encoder.train()(obs[group])
            encoder.eval()
            pool_statistics(encoder)


@torch.no_grad()
def pool_statistics(network: torch.nn.Module) -> None:
    """Give every rank the mean of their batch normalisations' running statistics."""
    if not torch.distributed.is_initialized():
        return
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            for statistic in filter(torch.is_floating_point, layer.buffers()):
                torch.distributed.all_reduce(statistic)
                statistic /= torch.distributed.get_world_size()


def multiplications(model: MLPModel) -> int:
    """About how many one sample takes. A convolution uses each weight at many pixels."""
    count = sum(weight.numel() for weight in model.parameters())
    if isinstance(model, CNNModel):
        for encoder, size in zip(model.cnns.values(), model.obs_dims_2d, strict=True):
            pixels = math.prod(size)
            for layer in encoder:
                if isinstance(layer, torch.nn.Conv2d):
                    pixels //= math.prod(layer.stride)
                    count += layer.weight.numel() * pixels
    return count
