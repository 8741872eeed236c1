"""The keys of a run and of `agent.*`, checked before anything is built."""

import inspect
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal

import rsl_rl.algorithms
import rsl_rl.models
import rsl_rl.modules
import rsl_rl.utils

from tenonlab.base.errors import BadKeyError
from tenonlab.base.names import suggest
from tenonlab.base.schema import CallCfg, arguments, convert, parse, require_positive
from tenonlab.config.build import check
from tenonlab.config.tree import Config
from tenonlab.env import EnvCfg
from tenonlab.managers.cfg import TaskCfg
from tenonlab_rl.run_folder import RUN_KEYS
from tenonlab_rl.seeds import SEED_LIMIT

_GIVEN_TO_MODELS = ("obs", "obs_groups", "obs_set", "output_dim")
_GIVEN_TO_PPO = ("actor", "critic", "storage", "device", "multi_gpu_cfg")
_ABOVE_ZERO = (
    "num_learning_epochs",
    "num_mini_batches",
    "learning_rate",
    "clip_param",
    "max_grad_norm",
    "desired_kl",
)
_CHOICES = {
    "schedule": ("adaptive", "fixed"),
    "std_type": ("scalar", "log"),
    "rnn_type": ("lstm", "gru"),
}
_RESOLVERS = {
    "activation": rsl_rl.utils.resolve_nn_activation,
    "optimizer": rsl_rl.utils.resolve_optimizer,
}


@dataclass(kw_only=True)
class AgentCfg:
    """rsl_rl's own keys. Each block is checked against the constructor that it is handed to."""

    num_steps_per_env: int
    save_interval: int
    obs_groups: dict[str, list[str]]
    actor: dict[str, Any]
    critic: dict[str, Any]
    algorithm: dict[str, Any]
    logger: str | dict[str, Any] = "tensorboard"
    torch_compile_mode: Literal["default", "max-autotune-no-cudagraphs"] | None = None

    def __post_init__(self) -> None:
        require_positive(self, "num_steps_per_env", "save_interval")
        for name in ("actor", "critic"):
            _check_block(getattr(self, name), name, rsl_rl.models, _GIVEN_TO_MODELS)
        if not self.actor.get("distribution_cfg"):
            raise BadKeyError(
                "actor.distribution_cfg",
                "PPO needs one, such as {class_name: GaussianDistribution}.",
            )
        if not issubclass(
            _find_class(self.algorithm, "algorithm", rsl_rl.algorithms), rsl_rl.algorithms.PPO
        ):
            raise BadKeyError("algorithm.class_name", "must be PPO or a subclass of it.")
        _check_block(self.algorithm, "algorithm", rsl_rl.algorithms, _GIVEN_TO_PPO)
        if isinstance(self.logger, dict):
            _check_block(self.logger, "logger", rsl_rl.utils, ("log_dir",))
        elif self.logger not in (loggers := ("tensorboard", "wandb")):
            raise BadKeyError(
                "logger", f"there is no '{self.logger}'. {suggest(self.logger, loggers)}"
            )


@dataclass(kw_only=True)
class WarmStartCfg:
    """The first iterations of a run from scratch imitate a scripted policy, which may see more than the actor."""

    iterations: int = 0
    teacher: CallCfg | None = None

    def __post_init__(self) -> None:
        if self.iterations > 0 and self.teacher is None:
            raise BadKeyError(
                "teacher",
                "a warm start needs one. Give {func: ...}, or set warm_start.iterations=0.",
            )


@dataclass(kw_only=True)
class AnnealCfg:
    """The exploration noise goes linearly from `init_std` to `final_std`. With 0 iterations, PPO learns it instead."""

    iterations: int = 0
    final_std: float = 0.1

    def __post_init__(self) -> None:
        require_positive(self, "final_std")


@dataclass(kw_only=True)
class RunCfg:
    seed: int
    num_envs: int
    max_iterations: int
    agent: AgentCfg
    run_dir: str | None = None
    resume: str | None = None
    checkpoint: str | None = None
    stop_at: float | None = None
    init_at_random_ep_len: bool = True
    warm_start: WarmStartCfg = field(default_factory=WarmStartCfg)
    anneal: AnnealCfg = field(default_factory=AnnealCfg)
    profile: bool = False

    def __post_init__(self) -> None:
        if not 0 <= self.seed < SEED_LIMIT:
            raise BadKeyError("seed", f"must be from 0 to {SEED_LIMIT - 1}, and is {self.seed}.")
        if self.max_iterations < 0:
            raise BadKeyError("max_iterations", f"must be 0 or more, and is {self.max_iterations}.")


def check_run(config: Config) -> tuple[RunCfg, TaskCfg]:
    """The typed keys of the run and of its task, checked against each other."""
    task = check(config).task
    known = [key.name for key in (*fields(RunCfg), *fields(EnvCfg))]
    for name in (
        config.source
    ):  # A task's file may set any key, and mistype it. A key that is referred to is a setting.
        if name not in (*known, "robot") and f"${{{name}" not in repr(config.source):
            raise BadKeyError(name, f"unknown key. {suggest(name, known)}")
    with config.tracing_keys():
        run = parse(
            RunCfg,
            {
                key.name: config.resolved[key.name]
                for key in fields(RunCfg)
                if key.name in config.resolved
            },
        )
    if run.stop_at is not None and task.evaluation.headline is None:
        raise BadKeyError(
            "stop_at", "needs a metric to watch. Name one in task.evaluation.headline."
        )
    for name in task.metrics:
        if name in RUN_KEYS:
            raise BadKeyError(
                f"task.metrics.{name}", "summary.json has a key of its own by that name. Rename it."
            )
    if (
        run.anneal.iterations > 0
        and run.agent.actor["distribution_cfg"]["class_name"] != "GaussianDistribution"
    ):
        raise BadKeyError(
            "anneal.iterations",
            "annealing needs the actor's GaussianDistribution. Use it, or set 0.",
        )
    _check_groups(run.agent.obs_groups, task)
    recurrent = any(
        _find_class(getattr(run.agent, name), name, rsl_rl.models).is_recurrent
        for name in ("actor", "critic")
    )
    most = run.num_envs * (1 if recurrent else run.agent.num_steps_per_env)
    if run.agent.algorithm.get("num_mini_batches", 4) > most:
        raise BadKeyError(
            "agent.algorithm.num_mini_batches",
            f"can be {most} at most. Lower it, or raise num_envs.",
        )
    return run, task


def _check_groups(obs_groups: Mapping[str, list[str]], task: TaskCfg) -> None:
    for name in obs_groups:
        if name not in (sets := ("actor", "critic", "rnd_state")):
            raise BadKeyError(f"agent.obs_groups.{name}", f"unknown key. {suggest(name, sets)}")
    for name in dict.fromkeys(["actor", "critic", *obs_groups]):
        for group in obs_groups.get(name) or [""]:
            if group not in task.observations:
                problem = f"the task has no observation group '{group}'. {suggest(group, task.observations)}"
                raise BadKeyError(f"agent.obs_groups.{name}", problem)


def _find_class(block: Mapping[str, Any], key: str, home: Any) -> Any:
    name = convert(block.get("class_name"), str, f"{key}.class_name")
    try:
        found = rsl_rl.utils.resolve_callable(name)
    except (ImportError, AttributeError, ValueError):
        found = None
    if not inspect.isclass(found) or (name.isidentifier() and not hasattr(home, name)):
        classes = [known for known, value in vars(home).items() if inspect.isclass(value)]
        raise BadKeyError(
            f"{key}.class_name", f"there is no such class as '{name}'. {suggest(name, classes)}"
        )
    return found


def _check_block(block: Mapping[str, Any], key: str, home: Any, supplied: tuple[str, ...]) -> None:
    """Check a block against its class's constructor, less the parameters that rsl_rl supplies itself."""
    given = {name: value for name, value in block.items() if name != "class_name"}
    if given.get("desired_kl", 0) is None:  # Allowed, though its annotation does not say so.
        del given["desired_kl"]
    for name, value in arguments(
        _less(_find_class(block, key, home), supplied), given, key
    ).items():
        if name == "distribution_cfg" and value is not None:
            _check_block(value, f"{key}.{name}", rsl_rl.modules, ("output_dim",))
        elif name in given and (problem := _problem(name, value)):
            raise BadKeyError(f"{key}.{name}", problem)


def _less(target: type, supplied: tuple[str, ...]) -> Callable[..., Any]:
    def constructor() -> None: ...

    kept = [
        parameter
        for name, parameter in inspect.signature(target).parameters.items()
        if name not in supplied
    ]
    constructor.__signature__, constructor.__module__ = inspect.Signature(kept), target.__module__  # type: ignore[attr-defined]
    return constructor


def _problem(name: str, value: Any) -> str | None:
    if (
        name in (*_ABOVE_ZERO, "init_std", "rnn_hidden_dim", "rnn_num_layers")
        and not 0 < value < math.inf
    ):
        return f"must be above 0, and is {value}."
    if name in ("gamma", "lam") and not 0 <= value <= 1:
        return f"must be from 0 to 1, and is {value}."
    if name == "hidden_dims" and (not value or any(size < 1 and size != -1 for size in value)):
        return f"must list the sizes of the layers, such as [128,128], and is {list(value)}."
    if name in _CHOICES and value not in _CHOICES[name]:
        return f"there is no '{value}'. {suggest(value, _CHOICES[name])}"
    if name in _RESOLVERS:
        try:
            _RESOLVERS[name](value)
        except ValueError as error:
            return f"{error}."
    return None
