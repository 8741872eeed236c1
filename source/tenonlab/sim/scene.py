"""The scene: a simulation, and the entities and components in it by name."""

from collections.abc import Callable
from typing import Any, TypeVar

from torch import Tensor

from tenonlab.base.errors import BadKeyError, ConfigError
from tenonlab.base.names import suggest
from tenonlab.base.schema import blame
from tenonlab.base.state import State
from tenonlab.sim.backend import create_backend
from tenonlab.sim.blueprint import Blueprint
from tenonlab.sim.cfg import PhysicsCfg, SceneCfg, SimCfg
from tenonlab.sim.component import Component
from tenonlab.sim.entity import Entity

T = TypeVar("T")


class Scene:
    def __init__(self, cfg: SceneCfg, physics: PhysicsCfg, sim: SimCfg, num_envs: int) -> None:
        self.blueprint = Blueprint(num_envs, physics, sim)
        if cfg.ground is not None:
            self.blueprint.add_ground(cfg.ground)
        for name, entity in cfg.entities.items():
            with blame(f"task.scene.entities.{name}"):
                self.blueprint.add_entity(name, entity)
        self.spectators: list[Callable[[], None]] = []
        """Called whenever the physics has advanced."""
        self.components: dict[str, Component] = {}
        for name, component in cfg.components.items():
            build, params = component.bind(key := f"task.scene.components.{name}")
            if Component not in getattr(build, "__mro__", ()):
                raise BadKeyError(
                    key, f"{component.func} must be a subclass of tenonlab.sim.scene.Component."
                )
            self.components[name] = build(self.blueprint, **params)

        self.sim = create_backend(self.blueprint.compile(), num_envs, sim, self.blueprint.hooks)
        self.state = State(num_envs, self.sim.device)
        self.entities: dict[str, Entity] = {}
        for name, entity in cfg.entities.items():
            with blame(key := f"task.scene.entities.{name}"), self.state.scope(key):
                self.entities[name] = Entity(name, entity, self.sim, self.state)
        for name, built in self.components.items():
            with blame(key := f"task.scene.components.{name}"), self.state.scope(key):
                built.bind(self)

    def __getitem__(self, name: str) -> Any:
        found = self.entities.get(name) or self.components.get(name)
        if found is None:
            raise ConfigError(
                f"the scene has no '{name}'. {suggest(name, [*self.entities, *self.components])}"
            )
        return found

    def get(self, name: str, kind: type[T]) -> T:
        """The entity or component of this name, as its class: `scene.get("robot", Entity)`."""
        found = self[name]
        if not isinstance(found, kind):
            raise ConfigError(
                f"the scene's '{name}' is of the class {type(found).__name__}, "
                f"and this needs one of the class {kind.__name__}. Name another."
            )
        return found

    def step(self, substeps: int) -> None:
        self._write_controls()
        self.sim.step(substeps)
        for component in self.components.values():
            component.update(substeps * self.sim.model.opt.timestep)
        for spectator in self.spectators:
            spectator()

    def end_step(self, dt: float) -> None:
        for component in self.components.values():
            component.end_step(dt)

    def forward(self, mask: Tensor) -> None:
        self._write_controls()
        self.sim.forward(mask)
        for component in self.components.values():
            component.refresh(mask)

    def reset(self, mask: Tensor) -> None:
        self.sim.reset(mask)
        for entity in self.entities.values():
            entity.reset(mask)
        for component in self.components.values():
            component.reset(mask)

    def _write_controls(self) -> None:
        for entity in self.entities.values():
            entity.write_controls()
