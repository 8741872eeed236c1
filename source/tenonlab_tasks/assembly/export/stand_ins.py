"""What a robot has in place of the simulation's objects. Asking them for more is an error."""

import copy
from operator import attrgetter
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from tenonlab.base.errors import ConfigError
from tenonlab.base.moved import MOVED_ATTRIBUTES
from tenonlab.base.state import State
from tenonlab.math.masks import assign
from tenonlab.sim.entity import Entity
from tenonlab_tasks.assembly.mdp.sensor_model import SensorModel
from tenonlab_tasks.assembly.skill.height_map import HeightMap
from tenonlab_tasks.assembly.skill.plan import Plan
from tenonlab_tasks.assembly.skill.readings import Goal, Readings

if TYPE_CHECKING:
    from tenonlab_tasks.assembly.export.robot_env import RobotScene


class StandIn:
    """It has the attributes that it is given, and `name` says in an error what was asked."""

    def __init__(self, name: str, /, **attributes: object) -> None:
        vars(self).update(attributes, _name=name)

    def __getattr__(self, attribute: str) -> object:
        if attribute.startswith("__"):
            raise AttributeError(attribute)
        # No AttributeError, which `hasattr` would turn into another behaviour than training's.
        raise ConfigError(f"it reads {self._name}.{attribute}, which only a simulation has.")


class Sensors(StandIn):
    """The sensor model, which passes on the readings that it is told.

    Args:
        trained: The sensor model of the env that trained.
        part: (1,) which of that env's assemblies is held.
        state: Where it keeps the goal.
    """

    def __init__(self, trained: SensorModel, part: Tensor, state: State) -> None:
        settings = {
            name: value
            for name, value in vars(trained).items()
            if not name.startswith("_") and _is_plain(value)
        }
        super().__init__("sensor_model", **settings)
        self.plan = _plan_of(part, trained.plan)
        self._trained = trained
        self._part = part
        self.goal = Goal(
            state.zeros("goal_pos", 3), state.zeros("goal_quat", 4), state.zeros("goal_axes", 3, 3)
        )
        self._readings = Readings(
            torch.zeros(1, 3), torch.zeros(1, 3, 3), torch.zeros(1, 6), self.goal
        )

    def tell(self, readings: Readings, begins: Tensor) -> None:
        """As in training, the goal is told once, when an episode `begins`."""
        for kept, told in zip(self.goal, readings.goal, strict=True):
            assign(kept, begins, told)
        self._readings = readings._replace(goal=self.goal)

    def read(self) -> Readings:
        return self._readings

    def height_map(self) -> HeightMap:
        table, *per_env = self._trained.height_map()
        return HeightMap(table.cpu(), *(each.cpu().index_select(0, self._part) for each in per_env))


class PartsAsPlanned(StandIn):
    """The `plan`, and the parts' moved attributes, of which some lead to the skill's stages."""

    def __init__(self, scene: "RobotScene", plan: Plan) -> None:
        super().__init__("parts", plan=plan, _scene=scene)

    def __getattr__(self, attribute: str) -> object:
        moved = MOVED_ATTRIBUTES.get(f"Parts.{attribute}")
        if moved is None:
            return super().__getattr__(attribute)
        component, _, path = moved.partition(".")
        return attrgetter(path)(vars(self)["_scene"][component])


class Arm(StandIn):
    """The robot, which only takes a target."""

    def __init__(self, trained: Entity) -> None:
        super().__init__(trained.name, cfg=trained.cfg, impedance=trained.impedance)
        self._target = (torch.zeros(1, 3), torch.zeros(1, 4))

    def impedance_target(self) -> tuple[Tensor, Tensor]:
        return self._target


class NoRandom:
    """The skill is deterministic, so only a draw that has one outcome is allowed."""

    def enter(self, term: str) -> None:
        pass

    def integers(self, low: int, high: int, *shape: int) -> Tensor:
        if low != high:
            raise self._refusal()
        return torch.full((1, *shape), low)

    def __getattr__(self, attribute: str) -> object:
        raise AttributeError(attribute) if attribute.startswith("__") else self._refusal()

    def _refusal(self) -> ConfigError:
        return ConfigError("it draws random numbers. Give noise as the term's `noise` key.")


def _plan_of(part: Tensor, trained: Plan) -> Plan:
    """Env `i` holds assembly `i`, so a part's plan is that row of each tensor."""
    plan = copy.copy(trained)
    for name, value in vars(trained).items():
        if isinstance(value, Tensor):
            setattr(plan, name, value.cpu().index_select(0, part))
    return plan


def _is_plain(value: object) -> bool:
    if isinstance(value, tuple | list):
        return all(map(_is_plain, value))
    return isinstance(value, str | int | float)
