"""The scene: a simulation, and the entities and components in it by name."""

from collections.abc import Iterator
from typing import Any, TypeVar

import torch
from torch import Tensor

from tenonlab.base.errors import BadKeyError, ConfigError
from tenonlab.base.names import suggest
from tenonlab.base.schema import CallCfg, blame
from tenonlab.base.state import State
from tenonlab.math.random import Random
from tenonlab.sim.backend import create_backend
from tenonlab.sim.blueprint import Blueprint
from tenonlab.sim.cfg import PhysicsCfg, SceneCfg, SimCfg
from tenonlab.sim.component import Component
from tenonlab.sim.entity import Entity
from tenonlab.sim.footprint import require_room_for_envs

__all__ = ["Component", "Scene"]

T = TypeVar("T")


class Scene:
    """The world of an env.

    Attributes:
        sim: The physics backend, which holds `num_envs` copies of the compiled model.
        state: The registry of the tensors that outlive a step.
        rng: Where a component draws its random numbers, in any of its hooks.
        entities: Robots and objects that were read from model files, by name.
        components: Sensors and other parts that code makes, by name, in the config's order.
    """

    def __init__(
        self, cfg: SceneCfg, physics: PhysicsCfg, sim: SimCfg, num_envs: int, seed: int = 0
    ) -> None:
        require_room_for_envs(num_envs, sim)
        self.blueprint = Blueprint(num_envs, physics, sim)
        if cfg.ground is not None:
            self.blueprint.add_ground(cfg.ground)
        for name, entity_cfg in cfg.entities.items():
            with blame(f"task.scene.entities.{name}"):
                self.blueprint.add_entity(name, entity_cfg)
        self.components: dict[str, Component] = {}
        for name, component_cfg in cfg.components.items():
            key = f"task.scene.components.{name}"
            self.components[name] = self._build_component(component_cfg, key)

        model = self.blueprint.compile()
        require_room_for_envs(num_envs, sim, model)
        self.sim = create_backend(model, num_envs, sim, self.blueprint.hooks)
        self.state = State(num_envs, self.sim.device)
        self.rng = Random(self.state.zeros("random_counter", dtype=torch.long), seed)
        self._advances = 0  # of the physics, so far in this control step
        self.entities: dict[str, Entity] = {}
        for name, entity_cfg in cfg.entities.items():
            key = f"task.scene.entities.{name}"
            with blame(key), self.state.scope(key):
                self.entities[name] = Entity(name, entity_cfg, self.sim, self.state)
        for name, component in self.components.items():
            key = f"task.scene.components.{name}"
            with blame(key), self.state.scope(key):
                self.rng.enter(f"{key}:bind")
                component.bind(self)

    def __getitem__(self, name: str) -> Any:
        """The entity or component of this name. `get` also tells an editor its class."""
        found = self.entities.get(name) or self.components.get(name)
        if found is None:
            known = [*self.entities, *self.components]
            raise ConfigError(f"the scene has no '{name}'. {suggest(name, known)}")
        return found

    def get(self, name: str, kind: type[T]) -> T:
        """An entity or a component, checked against its class: `scene.get("robot", Entity)`.

        Args:
            name: Its key under `task.scene.entities` or `task.scene.components`.
            kind: The class that the caller needs it to have.

        Raises:
            ConfigError: The scene has nothing of that name, or it is of another class.
        """
        found = self[name]
        if not isinstance(found, kind):
            raise ConfigError(
                f"the scene's '{name}' is of the class {type(found).__name__}, "
                f"and this needs one of the class {kind.__name__}. Name another."
            )
        return found

    def step(self, substeps: int, continued: bool = False) -> None:
        """Advance the physics by some substeps, which may be `continued` within a control step."""
        self._write_controls()
        self.sim.step(substeps, continued)
        self._advances = self._advances + 1 if continued else 1
        for component in self._components_in(f"update{self._advances}"):
            component.update(substeps * self.sim.model.opt.timestep)

    def end_step(self, dt: float) -> None:
        """Tell the components that a control step of `dt` seconds has ended."""
        for component in self._components_in("end_step"):
            component.end_step(dt)

    def forward(self, mask: Tensor) -> None:
        """Bring the envs of `mask` up to date after writes to their state. No time passes."""
        self._write_controls()
        self.sim.forward(mask)
        for component in self._components_in("refresh"):
            component.refresh(mask)

    def reset(self, mask: Tensor) -> None:
        """Put the envs of `mask` back to their defaults."""
        self.sim.reset(mask)
        for entity in self.entities.values():
            entity.reset(mask)
        for component in self._components_in("reset"):
            component.reset(mask)

    def _components_in(self, hook: str) -> Iterator[Component]:
        """Each component in turn, with a random stream of its own for this hook."""
        for name, component in self.components.items():
            self.rng.enter(f"task.scene.components.{name}:{hook}")
            yield component

    def _build_component(self, cfg: CallCfg, key: str) -> Component:
        kind, params = cfg.bind(key)
        if not (isinstance(kind, type) and issubclass(kind, Component)):
            raise BadKeyError(
                key, f"{cfg.func} must be a subclass of tenonlab.sim.component.Component."
            )
        return kind(self.blueprint, **params)

    def _write_controls(self) -> None:
        for entity in self.entities.values():
            entity.write_controls()
