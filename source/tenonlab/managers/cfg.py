"""The config keys of `task.*`."""

from dataclasses import dataclass, field
from typing import Literal

from tenonlab.base.errors import BadKeyError
from tenonlab.base.schema import CallCfg, require_c_int, require_positive
from tenonlab.managers.command import CommandTermCfg
from tenonlab.managers.curriculum import CurriculumTermCfg
from tenonlab.managers.event import EventTermCfg
from tenonlab.managers.metrics import MetricTermCfg
from tenonlab.managers.observation_cfg import ObservationGroupCfg
from tenonlab.managers.reward import RewardTermCfg
from tenonlab.managers.termination import TerminationTermCfg
from tenonlab.sim.cfg import PhysicsCfg, SceneCfg
from tenonlab.sim.view.cfg import ViewCfg

_TOO_MANY_STEPS = 2**63  # for the counter of an episode


@dataclass(kw_only=True)
class BaselineCfg(CallCfg):
    """A scripted policy, built as `Class(env, **params)` and called as `policy(env)`.

    It may have `reset(mask)`.
    """

    report: list[str] = field(default_factory=list)
    """The metrics that the summary gives for it, as `<baseline>_<metric>`."""


@dataclass(kw_only=True)
class RecorderTermCfg(CallCfg):
    """An entry that a recording holds besides the stock ones. It has a row for each env."""

    when: Literal["pre_step", "post_step", "post_reset"] = "post_step"


@dataclass(kw_only=True)
class EvaluationCfg:
    """How a policy is evaluated: on fresh seeds, without a curriculum, by the task's metrics."""

    episodes: int = 256
    headline: str | None = None
    """The metric that the progress display shows."""
    lower_is_better: bool = False
    """Which way `stop_at` reads the headline: true for an error, false for a success rate."""
    overrides: list[str] = field(default_factory=list)
    """Changes to the config that hold in an evaluation alone, written as on the command line."""
    baselines: dict[str, BaselineCfg] = field(default_factory=dict)
    watchers: dict[str, CallCfg] = field(default_factory=dict)
    """Observers of the policy's episodes, built as `Class(env, **params)`.

    After the last round, each is told to `write(env, folder)`.
    """
    reports: dict[str, CallCfg] = field(default_factory=dict)
    """Built likewise. Each gives an `observer(baseline)` for the policy (None) and each baseline.

    When all have played, it is told to `write(env, folder, scores)`.
    """

    def __post_init__(self) -> None:
        require_positive(self, "episodes")


@dataclass(kw_only=True)
class TaskCfg:
    """A task: its scene, its clock, and the terms of each manager."""

    name: str
    gym_id: str | None = None
    decimation: int
    """Physics substeps per step."""
    episode_length_s: float
    is_finite_horizon: bool = False
    """The time limit is part of the problem, so a learner must not bootstrap past it."""
    scale_rewards_by_dt: bool = True
    """Multiply rewards by the step's duration, so that weights are per second."""
    physics: PhysicsCfg = field(default_factory=PhysicsCfg)
    scene: SceneCfg
    actions: dict[str, CallCfg] = field(default_factory=dict)
    commands: dict[str, CommandTermCfg] = field(default_factory=dict)
    observations: dict[str, ObservationGroupCfg] = field(default_factory=dict)
    events: dict[str, EventTermCfg] = field(default_factory=dict)
    rewards: dict[str, RewardTermCfg] = field(default_factory=dict)
    terminations: dict[str, TerminationTermCfg] = field(default_factory=dict)
    training_terminations: dict[str, TerminationTermCfg] = field(default_factory=dict)
    """Added to `terminations` by the trainer alone: shortcuts that are no part of the task."""
    curriculum: dict[str, CurriculumTermCfg] = field(default_factory=dict)
    metrics: dict[str, MetricTermCfg] = field(default_factory=dict)
    recorders: dict[str, RecorderTermCfg] = field(default_factory=dict)
    """They run only while episodes are being recorded."""
    evaluation: EvaluationCfg = field(default_factory=EvaluationCfg)
    view: ViewCfg = field(default_factory=ViewCfg)
    skill_exporter: CallCfg | None = None
    """Built as `Class(env, **params)`. Its call `(network, obs_groups)` gives `skill.onnx`."""

    def __post_init__(self) -> None:
        require_positive(self, "decimation", "episode_length_s")
        require_c_int(self, "decimation")
        steps = self.episode_length_s / (self.physics.timestep * self.decimation)
        if steps >= _TOO_MANY_STEPS:
            raise BadKeyError(
                "episode_length_s",
                f"is {steps:.1e} steps, and an episode must have fewer than {_TOO_MANY_STEPS:.1e}. "
                "Make it shorter, or task.physics.timestep longer.",
            )
        for section in ("actions", "observations"):
            if not getattr(self, section):
                raise BadKeyError(section, "is empty. A task needs at least one.")
