"""The base classes of the skill's stages: the same two methods run in the env and on a robot.

A state is a `NamedTuple` of tensors with a row for each env. A subclass states how it begins and
how it advances, and writes to nothing. The exporter builds the same classes on a scene that has
only the readings, so they may use other stages, `plan` and `read()`, and never `scene.sim`.
"""

from abc import ABC, abstractmethod
from typing import ClassVar, Generic, NamedTuple, TypeVar

import torch
from torch import Tensor

from tenonlab.base.state import State
from tenonlab.math.masks import assign, rows
from tenonlab.sim.component import Component
from tenonlab.sim.scene import Scene
from tenonlab_tasks.assembly.mdp.sensor_model import SensorModel
from tenonlab_tasks.assembly.skill.readings import Readings

S = TypeVar("S", bound=NamedTuple)


class Stage(Component, ABC, Generic[S]):
    """A scene component that keeps one piece of the skill's state, and advances it once a step.

    It reads the stages that the scene lists before it. To look them up, override `bind` and call
    this class's last, since that calls `start`.

    Attributes:
        state: The present state. Its tensors stay the same objects, so a reader may keep them.
        plan: What the robot knows of its part.
    """

    follows_moves: ClassVar[tuple[str, ...]] = ()
    """The fields that start again when an event moves the arm in the middle of an episode."""

    @abstractmethod
    def start(self) -> S:
        """The state at the start of an episode, when the tool is at rest."""

    @abstractmethod
    def advance(self, last: S, dt: float) -> S:
        """The state one control step of `dt` seconds after `last`."""

    def read(self) -> Readings:
        """The readings as they reach this stage: through every `Filter` listed before it."""
        readings = self._sensors.read()
        for earlier in self._filters:
            readings = earlier.apply(readings)
        return readings

    def bind(self, scene: Scene) -> None:
        self._sensors = scene.get("sensor_model", SensorModel)
        self.plan = self._sensors.plan
        listed = list(scene.components.values())
        self._filters = [each for each in listed[: listed.index(self)] if isinstance(each, Filter)]
        self.state = allocate(scene.state, like=self.start())
        self._fresh = torch.zeros_like(self.plan.disassembly_distance, dtype=torch.bool)

    def end_step(self, dt: float) -> None:
        store(self.state, self.advance(self.state, dt))

    def reset(self, mask: Tensor) -> None:
        self._fresh.logical_or_(mask)  # The plug is yet to be placed. `refresh` follows that.

    def refresh(self, mask: Tensor) -> None:
        for name, kept, first in zip(self.state._fields, self.state, self.start(), strict=True):
            assign(kept, mask if name in self.follows_moves else self._fresh, first)
        self._fresh.zero_()


class Filter(Stage[S]):
    """A stage that changes the readings of the stages after it, as a tare or a low-pass does."""

    @abstractmethod
    def apply(self, readings: Readings) -> Readings:
        """The readings to pass on, given those of this moment and `self.state`."""


class SeatJudge(Stage[S]):
    """A stage that gives the skill's verdict. The metrics know it by the name `verdict`."""

    @property
    @abstractmethod
    def seated(self) -> Tensor:
        """(num_envs,) booleans, a tensor of the state: whether the skill has said so."""


def allocate(registry: State, like: S) -> S:
    """A state of zeros, whose tensors are registered under the names of its fields."""
    return like._make(
        registry.zeros(name, *tensor.shape[1:], dtype=tensor.dtype)
        for name, tensor in zip(like._fields, like, strict=True)
    )


def choose(mask: Tensor, chosen: S, other: S) -> S:
    """One state in the envs of `mask`, and the other elsewhere."""
    return chosen._make(
        torch.where(rows(mask, one), one, two) for one, two in zip(chosen, other, strict=True)
    )


def store(state: S, new_state: S) -> None:
    """Write in place, so that checkpoints and fault dumps carry it."""
    # A new field may be an old one under another name, as in `previous=last.current`.
    copies = [new.clone() if any(new is old for old in state) else new for new in new_state]
    for kept, new in zip(state, copies, strict=True):
        kept.copy_(new)
