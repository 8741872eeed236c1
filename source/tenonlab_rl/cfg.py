"""The keys of a training run, checked against each other and the task before anything is built."""

import math
from dataclasses import dataclass, field, fields
from typing import Literal

from tenonlab.base.errors import BadKeyError
from tenonlab.base.names import suggest
from tenonlab.base.notices import warn_once
from tenonlab.base.origin import refuse_unless_stored
from tenonlab.base.schema import CallCfg, parse, require_positive
from tenonlab.config.check import check
from tenonlab.config.references import value_at
from tenonlab.config.tree import Config
from tenonlab.env import EnvCfg
from tenonlab.managers.cfg import TaskCfg
from tenonlab_rl.agent_cfg import AgentCfg
from tenonlab_rl.seeds import SEED_LIMIT
from tenonlab_rl.summary import NEWLY_RESERVED_KEYS, RESERVED_KEYS

_OBSERVATION_SETS = ("actor", "critic", "rnd_state")
_IDLE_IN_DISTILLATION = (
    "agent.algorithm",
    "agent.critic",
    "agent.obs_groups.critic",
    "agent.mirror",
    "warm_start",
)
_DEFAULT_MINI_BATCHES = 4  # rsl_rl's


@dataclass(kw_only=True)
class WarmStartCfg:
    """The first iterations of a run from scratch imitate a privileged teacher, with DAgger."""

    iterations: int = 0
    teacher: CallCfg | None = None
    """A scripted policy. It may read the true state, which the actor never sees."""
    epochs: int = 10
    """An iteration fits the actor to this many times a rollout's samples."""
    rollouts_kept: int = 10
    """It draws them from this many of the last rollouts."""

    def __post_init__(self) -> None:
        require_positive(self, "epochs", "rollouts_kept")
        if self.iterations > 0 and self.teacher is None:
            raise BadKeyError(
                "teacher",
                "a warm start needs one. Give {func: ...}, or set warm_start.iterations=0.",
            )


@dataclass(kw_only=True)
class DistillationCfg:
    """The actor imitates a trained policy, and PPO is not run. Most keys are rsl_rl's."""

    teacher: str | None = None
    """A run folder or a checkpoint."""
    num_learning_epochs: int = 2
    gradient_length: int = 1
    """The steps of a rollout that make one batch, through which a recurrent student learns."""
    learning_rate: float = 1e-3
    final_learning_rate: float | None = None
    """Not a key of rsl_rl's: the rate goes linearly to this over the run. Null keeps it."""
    max_grad_norm: float | None = 1.0
    loss_type: Literal["mse", "huber"] = "mse"
    optimizer: Literal["adam", "adamw", "sgd", "rmsprop"] = "adam"

    def __post_init__(self) -> None:
        require_positive(self, "num_learning_epochs", "gradient_length", "max_grad_norm")
        require_positive(self, "learning_rate", "final_learning_rate")


@dataclass(kw_only=True)
class AnnealCfg:
    """The exploration noise goes linearly from the actor's `init_std` to `final_std`."""

    iterations: int = 0
    """With 0, PPO learns the noise instead."""
    final_std: float = 0.1

    def __post_init__(self) -> None:
        require_positive(self, "final_std")


@dataclass(kw_only=True)
class MasteryCfg:
    """With `max_iterations: null`, a run ends once its own episodes show that it has learnt."""

    level: float
    """Of the task's headline metric."""
    episodes: int
    """The last so many training episodes must reach it in the mean."""
    max_iterations: int
    """The length of a run that never does."""

    def __post_init__(self) -> None:
        require_positive(self, "episodes", "max_iterations")
        if not math.isfinite(self.level):
            raise BadKeyError("level", f"must be finite, and is {self.level}.")


@dataclass(kw_only=True)
class RunCfg:
    """The top-level keys of a run. docs/training.md describes each."""

    seed: int
    num_envs: int
    max_iterations: int | None
    agent: AgentCfg
    mastery: MasteryCfg | None = None
    run_dir: str | None = None
    resume: str | None = None
    accept_changed_files: bool = False
    checkpoint: str | None = None
    stop_at: float | None = None
    init_at_random_ep_len: bool = True
    warm_start: WarmStartCfg = field(default_factory=WarmStartCfg)
    anneal: AnnealCfg = field(default_factory=AnnealCfg)
    profile: bool = False
    distillation: DistillationCfg | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.seed < SEED_LIMIT:
            raise BadKeyError("seed", f"must be from 0 to {SEED_LIMIT - 1}, and is {self.seed}.")
        if self.max_iterations is None and self.mastery is None:
            raise BadKeyError("max_iterations", "is null, and there is no `mastery`. Give either.")
        if self.most_iterations < 0:
            raise BadKeyError("max_iterations", f"must be 0 or more, and is {self.max_iterations}.")

    @property
    def most_iterations(self) -> int:
        if self.max_iterations is not None:
            return self.max_iterations
        assert self.mastery is not None
        return self.mastery.max_iterations

    @property
    def ends_on_mastery(self) -> bool:
        return self.max_iterations is None and self.stop_at is None


def check_run(config: Config) -> tuple[RunCfg, TaskCfg]:
    """The typed keys of the run and of its task, checked against each other."""
    task = check(config).task
    _check_top_level_keys(config)
    run_keys = [key.name for key in fields(RunCfg)]
    with config.tracing_keys():
        given = {key: config.resolved[key] for key in run_keys if key in config.resolved}
        run = parse(RunCfg, given)
        _check_metrics(run, task)
    _warn_of_idle_mastery(run, config)
    _warn_of_idle_noise(task, config)
    _check_annealing(run)
    _check_obs_groups(run.agent, task)
    if run.distillation is None:
        _check_mini_batches(run)
    else:
        _check_distillation(run.distillation, run.agent, config)
    return run, task


def _check_top_level_keys(config: Config) -> None:
    """A task's file may set any key, and so mistype one. A key that is referred to is a setting."""
    known = [key.name for key in (*fields(RunCfg), *fields(EnvCfg))]
    for name in config.source:
        if name in known or name == "robot":
            continue
        is_referred_to = "${" + name in repr(config.source)
        if not is_referred_to:
            raise BadKeyError(name, f"unknown key. {suggest(name, known)}")


def _check_metrics(run: RunCfg, task: TaskCfg) -> None:
    if task.evaluation.headline is None and (run.stop_at is not None or run.ends_on_mastery):
        key = "mastery" if run.ends_on_mastery else "stop_at"
        raise BadKeyError(key, "needs a metric to watch. Name one in task.evaluation.headline.")
    for name in task.metrics:
        clash = BadKeyError(
            f"task.metrics.{name}", "summary.json has a key of its own by that name. Rename it."
        )
        if name in RESERVED_KEYS:
            raise clash
        if name in NEWLY_RESERVED_KEYS:
            refuse_unless_stored(clash)


def _warn_of_idle_mastery(run: RunCfg, config: Config) -> None:
    idle = _typed_keys(config, "mastery")
    if run.max_iterations is None:
        idle = [key for key in idle if key != "mastery.max_iterations"]
    if idle and run.mastery and not run.ends_on_mastery:
        warn_once(f"{idle[0]} has no effect. It needs max_iterations=null and stop_at=null.")


def _warn_of_idle_noise(task: TaskCfg, config: Config) -> None:
    """A critic's group may borrow the actor's terms, and leave their noise out on purpose."""
    groups = task.observations
    in_use = {name for group in groups.values() if group.enable_corruption for name in group.terms}
    for group_name, group in groups.items():
        written = value_at(config.resolved, ["task", "observations", group_name]) or {}
        idle = [name for name, term in group.terms.items() if term.noise and name not in in_use]
        if idle and "enable_corruption" not in written:
            key = f"task.observations.{group_name}"
            warn_once(f"The noise of {key}.terms.{idle[0]} needs {key}.enable_corruption=true.")


def _typed_keys(config: Config, *blocks: str) -> list[str]:
    """The user's own overrides within these blocks."""
    starts = tuple(f"{block}." for block in blocks)
    return [key for key in config.origin.typed_keys if f"{key}.".startswith(starts)]


def _check_distillation(cfg: DistillationCfg, agent: AgentCfg, config: Config) -> None:
    if cfg.teacher is None:
        raise BadKeyError(
            "distillation.teacher",
            "give the run to imitate, such as runs/lift. To train with PPO, set distillation=null.",
        )
    steps = cfg.num_learning_epochs * agent.num_steps_per_env
    if steps % cfg.gradient_length:
        raise BadKeyError(
            "distillation.gradient_length",
            f"must divide {steps}, the epochs times agent.num_steps_per_env. Otherwise nothing "
            "is learnt from the last steps.",
        )
    if agent.is_actor_recurrent and cfg.gradient_length == 1:
        warn_once(
            "A recurrent student learns through distillation.gradient_length steps, so at 1 it "
            "hardly learns to remember. Give 8 or more."
        )
    for key in _typed_keys(config, *_IDLE_IN_DISTILLATION):
        warn_once(f"{key} has no effect in a distillation, whose keys are under `distillation`.")


def _check_annealing(run: RunCfg) -> None:
    distribution = run.agent.actor["distribution_cfg"]["class_name"]
    if run.anneal.iterations > 0 and distribution != "GaussianDistribution":
        raise BadKeyError(
            "anneal.iterations",
            "annealing needs the actor's GaussianDistribution. Use it, or set 0.",
        )


def _check_obs_groups(agent: AgentCfg, task: TaskCfg) -> None:
    for name in agent.obs_groups:
        if name not in _OBSERVATION_SETS:
            raise BadKeyError(
                f"agent.obs_groups.{name}", f"unknown key. {suggest(name, _OBSERVATION_SETS)}"
            )
    required: dict[str, list[str]] = {"actor": [], "critic": []}
    for name, groups in (required | agent.obs_groups).items():
        # A set without groups gets the same error, which lists the task's.
        for group in groups or [""]:
            if group not in task.observations:
                hint = suggest(group, task.observations)
                raise BadKeyError(
                    f"agent.obs_groups.{name}",
                    f"the task has no observation group '{group}'. {hint}",
                )


def _check_mini_batches(run: RunCfg) -> None:
    most = run.num_envs  # A recurrent network learns from whole trajectories.
    if not run.agent.is_recurrent:
        most *= run.agent.num_steps_per_env
    if run.agent.algorithm.get("num_mini_batches", _DEFAULT_MINI_BATCHES) > most:
        raise BadKeyError(
            "agent.algorithm.num_mini_batches",
            f"can be {most} at most. Lower it, or raise num_envs.",
        )
