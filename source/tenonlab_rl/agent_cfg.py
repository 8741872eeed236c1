"""The keys under `agent`, which are rsl_rl's own, checked against rsl_rl's constructors."""

import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from types import ModuleType
from typing import Literal

import rsl_rl.algorithms
import rsl_rl.models
import rsl_rl.modules
import rsl_rl.utils

from tenonlab.base.errors import BadKeyError
from tenonlab.base.names import suggest
from tenonlab.base.schema import ConfigData, ConfigValue, arguments, convert, require_positive
from tenonlab.sim.mirror import Plane

# rsl_rl supplies these arguments itself, so a config cannot give them.
_SUPPLIED_TO_MODELS = ("obs", "obs_groups", "obs_set", "output_dim", "cnns")
_SUPPLIED_TO_CNNS = ("input_dim", "input_channels", "flatten")
_SUPPLIED_TO_DISTRIBUTIONS = ("output_dim",)
_SUPPLIED_TO_PPO = ("actor", "critic", "storage", "device", "multi_gpu_cfg")
_SUPPLIED_TO_LOGGERS = ("log_dir",)

_LOGGERS = ("tensorboard", "wandb")
_ABOVE_ZERO = (
    "num_learning_epochs",
    "num_mini_batches",
    "learning_rate",
    "clip_param",
    "max_grad_norm",
    "desired_kl",
    "init_std",
    "rnn_hidden_dim",
    "rnn_num_layers",
)
_FROM_ZERO_TO_ONE = ("gamma", "lam")
_CHOICES = {
    "schedule": ("adaptive", "fixed"),
    "std_type": ("scalar", "log"),
    "rnn_type": ("lstm", "gru"),
    "padding": ("none", "zeros", "reflect", "replicate", "circular"),
    "global_pool": ("none", "max", "avg"),
}
_RESOLVERS = {
    "activation": rsl_rl.utils.resolve_nn_activation,
    "optimizer": rsl_rl.utils.resolve_optimizer,
}


@dataclass(kw_only=True)
class AgentCfg:
    """Each block names a class in `class_name`, and its other keys are that class's arguments."""

    num_steps_per_env: int
    save_interval: int
    obs_groups: dict[str, list[str]]
    actor: ConfigData
    critic: ConfigData
    algorithm: ConfigData
    logger: str | ConfigData = "tensorboard"
    mirror: list[Plane] = field(default_factory=list)
    """Not a key of rsl_rl's: the planes of its symmetry augmentation."""
    average_iterations: int = 1
    """Nor is this: the policy is a moving average of the actor over about so many iterations."""
    torch_compile_mode: Literal["default", "max-autotune-no-cudagraphs"] | None = None

    def __post_init__(self) -> None:
        require_positive(self, "num_steps_per_env", "save_interval", "average_iterations")
        self.actor = without_null_cnn(self.actor)
        self.critic = without_null_cnn(self.critic)
        _check_block(self.actor, "actor", rsl_rl.models, _SUPPLIED_TO_MODELS)
        _check_block(self.critic, "critic", rsl_rl.models, _SUPPLIED_TO_MODELS)
        if not self.actor.get("distribution_cfg"):
            raise BadKeyError(
                "actor.distribution_cfg",
                "PPO needs one, such as {class_name: GaussianDistribution}.",
            )

        algorithm = _find_class(self.algorithm, "algorithm", rsl_rl.algorithms)
        if not issubclass(algorithm, rsl_rl.algorithms.PPO):
            problem = "must be PPO or a subclass of it. To distil, give distillation.teacher."
            raise BadKeyError("algorithm.class_name", problem)
        own_arguments = dict(self.algorithm)  # rsl_rl takes the next key out before it calls PPO.
        convert(
            own_arguments.pop("share_cnn_encoders", False), bool, "algorithm.share_cnn_encoders"
        )
        _check_block(own_arguments, "algorithm", rsl_rl.algorithms, _SUPPLIED_TO_PPO)

        if isinstance(self.logger, dict):
            _check_block(self.logger, "logger", rsl_rl.utils, _SUPPLIED_TO_LOGGERS)
        elif self.logger not in _LOGGERS:
            raise BadKeyError(
                "logger", f"there is no '{self.logger}'. {suggest(self.logger, _LOGGERS)}"
            )

    @property
    def is_recurrent(self) -> bool:
        """Whether the actor or the critic has a recurrent state."""
        critic: type[rsl_rl.models.MLPModel] = _find_class(self.critic, "critic", rsl_rl.models)
        return self.is_actor_recurrent or critic.is_recurrent

    @property
    def is_actor_recurrent(self) -> bool:
        actor: type[rsl_rl.models.MLPModel] = _find_class(self.actor, "actor", rsl_rl.models)
        return actor.is_recurrent


def _find_class(block: ConfigData, key: str, home: ModuleType) -> type:
    """The block's class. A bare name must be one of `home`, and a dotted name may be any."""
    name = convert(block.get("class_name"), str, f"{key}.class_name")
    try:
        found = rsl_rl.utils.resolve_callable(name)
    except (ImportError, AttributeError, ValueError):
        found = None
    is_of_another_kind = name.isidentifier() and not hasattr(home, name)
    if not inspect.isclass(found) or is_of_another_kind:
        classes = [known for known, value in vars(home).items() if inspect.isclass(value)]
        raise BadKeyError(
            f"{key}.class_name", f"there is no such class as '{name}'. {suggest(name, classes)}"
        )
    return found


def _check_block(block: ConfigData, key: str, home: ModuleType, supplied: tuple[str, ...]) -> None:
    given = {name: value for name, value in block.items() if name != "class_name"}
    if "desired_kl" in given and given["desired_kl"] is None:
        del given["desired_kl"]  # Null is allowed, though its annotation does not say so.
    kind = _find_class(block, key, home)
    if kind in (rsl_rl.models.MLPModel, rsl_rl.models.RNNModel) and "cnn_cfg" in given:
        problem = "only CNNModel reads images, and it is not recurrent. Use that, or give null."
        raise BadKeyError(f"{key}.cnn_cfg", problem)
    if given.get("cnn_cfg"):
        _check_cnns(convert(given["cnn_cfg"], ConfigData, f"{key}.cnn_cfg"), f"{key}.cnn_cfg")
        given["cnn_cfg"] = {}  # Its annotation allows too little.
    constructor = _without_parameters(kind, supplied)
    for name, value in arguments(constructor, given, key).items():
        if name == "distribution_cfg" and value is not None:
            _check_block(value, f"{key}.{name}", rsl_rl.modules, _SUPPLIED_TO_DISTRIBUTIONS)
        elif name in given:
            _check_value(name, value, f"{key}.{name}")


def without_null_cnn(model: ConfigData) -> ConfigData:
    """An override can only set `cnn_cfg` to null, and the other models do not take even that."""
    return {key: value for key, value in model.items() if (key, value) != ("cnn_cfg", None)}


def cnn_per_group(cnn_cfg: ConfigData) -> dict[str, ConfigData] | None:
    """Each group's encoder, or None if `cnn_cfg` describes one for every group."""
    return cnn_cfg if all(isinstance(value, dict) for value in cnn_cfg.values()) else None


def _check_cnns(cnn_cfg: ConfigData, key: str) -> None:
    by_key = {f"{key}.{group}": own for group, own in (cnn_per_group(cnn_cfg) or {}).items()}
    for own_key, options in (by_key or {key: cnn_cfg}).items():
        _check_block(options | {"class_name": "CNN"}, own_key, rsl_rl.modules, _SUPPLIED_TO_CNNS)


def _without_parameters(target: type, left_out: tuple[str, ...]) -> Callable[..., None]:
    """A function with the rest of the constructor's signature, to check arguments against."""

    def constructor() -> None: ...

    parameters = inspect.signature(target).parameters.values()
    kept = [parameter for parameter in parameters if parameter.name not in left_out]
    constructor.__signature__ = inspect.Signature(kept)  # type: ignore[attr-defined]
    constructor.__module__ = target.__module__  # Where its annotations' names are looked up.
    return constructor


def _check_value(name: str, value: ConfigValue, key: str) -> None:
    if name in _ABOVE_ZERO and not 0 < value < math.inf:
        raise BadKeyError(key, f"must be above 0, and is {value}.")
    if name in _FROM_ZERO_TO_ONE and not 0 <= value <= 1:
        raise BadKeyError(key, f"must be from 0 to 1, and is {value}.")
    if name == "hidden_dims" and not _are_layer_sizes(value):
        raise BadKeyError(
            key, f"must list the sizes of the layers, such as [128,128], and is {list(value)}."
        )
    if name in _CHOICES and value not in _CHOICES[name]:
        raise BadKeyError(key, f"there is no '{value}'. {suggest(value, _CHOICES[name])}")
    if name in _RESOLVERS:
        try:
            _RESOLVERS[name](value)
        except ValueError as error:
            raise BadKeyError(key, f"{error}.") from None


def _are_layer_sizes(sizes: list[int]) -> bool:
    """To rsl_rl, -1 means the size of the input."""
    return bool(sizes) and all(size >= 1 or size == -1 for size in sizes)
