"""An env of one robot and no simulation, on which the run's own stages and terms are built."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar, cast

import torch
from torch import Tensor

from tenonlab.base.errors import ConfigError
from tenonlab.base.schema import CallCfg, blame
from tenonlab.base.state import State
from tenonlab.env import ManagerBasedRLEnv
from tenonlab.managers.action import ActionManager
from tenonlab.managers.observation import ObservationManager
from tenonlab.managers.observation_cfg import ObservationGroupCfg
from tenonlab.math.masks import assign
from tenonlab.sim.component import Component
from tenonlab.sim.entity import Entity
from tenonlab_tasks.assembly.export.stand_ins import Arm, NoRandom, PartsAsPlanned, Sensors, StandIn
from tenonlab_tasks.assembly.mdp.sensor_model import SensorModel
from tenonlab_tasks.assembly.mdp.skill_state import SeatDetector, WristTare
from tenonlab_tasks.assembly.mdp.stage import Filter, SeatJudge
from tenonlab_tasks.assembly.skill.action import Target
from tenonlab_tasks.assembly.skill.readings import Readings

T = TypeVar("T")
CPU = torch.device("cpu")
_COMPONENTS = "task.scene.components"


class RobotScene(StandIn):
    """The trained scene's components, each built when it is first asked for.

    So a component that only the critic or a reward reads is left out. The skill always tares and
    gives a verdict, and gets those two stages if the trained scene lacks them.
    """

    def __init__(self, trained: ManagerBasedRLEnv, part: Tensor) -> None:
        super().__init__("scene", sim=StandIn("sim", num_envs=1, device=CPU), rng=NoRandom())
        sensor_model = trained.scene.get("sensor_model", SensorModel)
        self.state = State(1, CPU)
        self.sensors = Sensors(sensor_model, part, self.state)
        self.arm = Arm(trained.scene.get(sensor_model.robot, Entity))
        self._stand_ins = {name: StandIn(name) for name in trained.scene.entities} | {
            "parts": PartsAsPlanned(self, self.sensors.plan),
            "sensor_model": self.sensors,
            sensor_model.robot: self.arm,
        }
        self._built: dict[str, Component] = {}

        self._cfgs: dict[str, CallCfg] = dict(trained.cfg.task.scene.components)
        kinds = {name: type(component) for name, component in trained.scene.components.items()}
        if not _names_of(WristTare, kinds):
            self._cfgs = {"added_tare": _cfg_of(WristTare)} | self._cfgs
            kinds = {"added_tare": WristTare} | kinds
        if not _names_of(SeatJudge, kinds):
            self._cfgs["added_verdict"] = _cfg_of(SeatDetector)
            kinds["added_verdict"] = SeatDetector
        for name in _names_of(Filter, kinds):
            self._build(name)
        judge = _names_of(SeatJudge, kinds)[-1]
        self.verdict = self.get(judge, SeatJudge)  # type: ignore[type-abstract]

    @property
    def components(self) -> dict[str, Component]:
        """Those that are built, in the config's order."""
        return {name: self._built[name] for name in self._cfgs if name in self._built}

    def __getitem__(self, name: str) -> object:
        if name in self._stand_ins:
            return self._stand_ins[name]
        if name not in self._built:
            self._build(name)
        return self._built[name]

    def get(self, name: str, kind: type[T]) -> T:
        return cast(T, self[name])  # The trained scene has checked the class.

    def call(self, hook: str, argument: Tensor | float) -> None:
        """Call a hook of `Component` on each."""
        for name, component in self.components.items():
            with blame(f"{_COMPONENTS}.{name}"):
                getattr(component, hook)(argument)

    def _build(self, name: str) -> None:
        key = f"{_COMPONENTS}.{name}"
        kind, params = self._cfgs[name].bind(key)
        try:
            with self.state.scope(key):
                self._built[name] = kind(StandIn("blueprint"), **params)
                self._built[name].bind(self)  # type: ignore[arg-type]
        except ConfigError as error:
            raise ConfigError(f"it needs {key}, and there {error}") from None


class RobotEnv(StandIn):
    """What is left of an env on the skill's side of the sensor boundary. Its `num_envs` is 1.

    Args:
        trained: The env that trained, whose config this one follows.
        obs_groups: The observation groups that the actor reads, in order.
        part: (1,) which of that env's assemblies is held.
    """

    def __init__(self, trained: ManagerBasedRLEnv, obs_groups: Sequence[str], part: Tensor) -> None:
        constants = ("cfg", "config", "physics_dt", "max_episode_length", "max_episode_length_s")
        super().__init__("env", **{name: getattr(trained, name) for name in constants})
        self.num_envs = 1
        self.device = CPU
        self.step_dt = trained.step_dt
        self.rng = NoRandom()
        self.scene = RobotScene(trained, part)
        self.state = self.scene.state
        self.hidden: list[Tensor] = []  # A recurrent actor's state.
        self.episode_length_buf = self.state.zeros("episode_length", dtype=torch.long)

        task = trained.cfg.task
        as_env = cast(ManagerBasedRLEnv, self)
        groups = {name: _without_randomness(task.observations[name]) for name in obs_groups}
        self._obs_groups = obs_groups
        self.action_manager = ActionManager(as_env, task.actions, "task.actions", task.decimation)
        self.observation_manager = ObservationManager(as_env, groups, "task.observations")

    def observe(self, readings: Readings, begins: Tensor) -> Tensor:
        """The actor's input for some readings. The order is that of `ManagerBasedRLEnv.step`.

        Args:
            readings: Those at the end of a control step, or at the start of an episode.
            begins: (1,) true at the start of an episode.
        """
        self.scene.sensors.tell(readings, begins)
        self.scene.call("update", self.step_dt)
        self.scene.call("end_step", self.step_dt)
        self.episode_length_buf.add_(1)

        self.scene.call("reset", begins)
        self.action_manager.reset(begins)
        self.observation_manager.reset(begins)
        assign(self.episode_length_buf, begins, 0)
        self.scene.call("refresh", begins)

        self.observation_manager.advance()
        groups = self.observation_manager.groups
        return torch.cat([groups[name].value for name in self._obs_groups], dim=1)

    def act(self, action: Tensor) -> Target:
        """The target that the action terms give the arm for a raw action, (1, action_dim)."""
        self.action_manager.process(action)
        self.action_manager.apply(substep=0)
        return Target(*self.scene.arm.impedance_target())

    def foreign_keys(self) -> list[str]:
        """The config keys of the stages and terms that are not Tenon Lab's own."""
        modules = {
            f"{_COMPONENTS}.{name}": type(component).__module__
            for name, component in self.scene.components.items()
        }
        modules |= {term.key: term.cfg.func for term in self.action_manager.terms.values()}
        for group in self.observation_manager.groups.values():
            modules |= {term.key: term.cfg.func for term in group.terms.values()}
        ours = ("tenonlab.", "tenonlab_tasks.")
        return [key for key, module in modules.items() if not module.startswith(ours)]


def _without_randomness(group: ObservationGroupCfg) -> ObservationGroupCfg:
    """A robot has noise and lag of its own. Only the lag that every episode had is kept."""
    terms = {
        name: replace(term, delay=(term.delay[0], term.delay[0]))
        for name, term in group.terms.items()
    }
    return replace(group, terms=terms, enable_corruption=False)


def _names_of(base: type, kinds: dict[str, type[Component]]) -> list[str]:
    return [name for name, kind in kinds.items() if issubclass(kind, base)]


def _cfg_of(kind: type) -> CallCfg:
    return CallCfg(func=f"{kind.__module__}.{kind.__name__}")
