"""The scene: a simulation, and the entities and components in it by name."""

from collections.abc import Iterator
from contextlib import nullcontext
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
from tenonlab.sim.cfg import GroundCfg, PhysicsCfg, SceneCfg, SimCfg
from tenonlab.sim.component import Component
from tenonlab.sim.entity import Entity
from tenonlab.sim.footprint import require_room_for_envs
from tenonlab.sim.motors import motor_components
from tenonlab.sim.terrain.cfg import TerrainCfg
from tenonlab.sim.terrain.grid import Grid, level_grid
from tenonlab.sim.terrain.terrain import Terrain

__all__ = ["Component", "Scene"]

T = TypeVar("T")
TERRAIN = "terrain"


class Scene:
    """The world of an env.

    Attributes:
        sim: The physics backend, which holds `num_envs` copies of the compiled model.
        state: The registry of the tensors that outlive a step.
        rng: Where a component draws its random numbers, in any of its hooks.
        entities: Robots and objects that were read from model files, by name.
        components: Sensors and other parts that code makes, by name, in the config's order.
        terrain: The rough ground, or None. It is also the first of the components.
        env_origins: (num_envs, 3) m: where each env's episode began. Zero without a terrain.
    """

    def __init__(
        self, cfg: SceneCfg, physics: PhysicsCfg, sim: SimCfg, num_envs: int, seed: int = 0
    ) -> None:
        require_room_for_envs(num_envs, sim)
        self.cfg = cfg
        self.blueprint = Blueprint(num_envs, physics, sim)
        if cfg.ground or cfg.terrain:
            self.blueprint.add_ground(cfg.ground or GroundCfg())
        for name, entity_cfg in cfg.entities.items():
            with blame(f"task.scene.entities.{name}"):
                self.blueprint.add_entity(name, entity_cfg)
        self.components: dict[str, Component] = motor_components(self.blueprint)
        for name, component_cfg in cfg.components.items():
            key = f"task.scene.components.{name}"
            self.components[name] = self._build_component(component_cfg, key)
        self.terrain: Terrain | None = None
        if cfg.terrain is not None:
            self._add_terrain(cfg.terrain, seed)

        model = self.blueprint.compile()
        require_room_for_envs(num_envs, sim, model)
        self.sim = create_backend(model, num_envs, sim, self.blueprint.hooks)
        self.state = State(num_envs, self.sim.device)
        self.rng = Random(self.state.zeros("random_counter", dtype=torch.long), seed)
        self.env_origins = torch.zeros(num_envs, 3, device=self.sim.device)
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
                self.state.note_holder(component)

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

    def ground_height(self, points: Tensor) -> Tensor:
        """The height of the terrain under points of shape (..., 3), or else zero. In m."""
        if self.terrain is None:
            return torch.zeros_like(points[..., 0])
        return self.terrain.height_at(points)

    def ground_near(self, points: Tensor, reach: float) -> Tensor:
        """`ground_height` at each point and at eight more, `reach` m round it: shape (..., 9)."""
        if self.terrain is None:
            return self.ground_height(points).unsqueeze(-1).expand(*points.shape[:-1], 9)
        return self.terrain.height_near(points, reach)

    def ground_grid(self) -> "Grid | None":  # Quoted, since a Warp struct has no `|`.
        """The terrain or the flat ground, for a kernel to read. None if the task has neither."""
        if self.terrain is not None:
            return self.terrain.grid
        return level_grid(str(self.sim.device)) if self.cfg.ground else None

    def step(
        self,
        substeps: int,
        continued: bool = False,
        ends_policy_step: bool = False,
        step_dt: float | None = None,
    ) -> None:
        """Advance the physics, and let each component in turn run all its hooks that are due.

        Args:
            substeps: How far to advance.
            continued: Whether these follow others within one step of a policy.
            ends_policy_step: Whether a policy acts next: the task's, or a pre-trained one in it.
            step_dt: The duration of the task's control step in s, if that ends here too.
        """
        self._write_controls()
        self.sim.step(substeps, continued)
        self._advances = self._advances + 1 if continued else 1
        if ends_policy_step:
            self.rng.tick()
        for name, component in self.components.items():
            self._enter_stream(name, f"update{self._advances}")
            component.update(substeps * self.sim.model.opt.timestep)
            if ends_policy_step:
                self._enter_stream(name, "sample")  # Stored runs draw under this name.
                component.take_readings()
            if step_dt is not None:
                self._enter_stream(name, "end_step")
                component.end_step(step_dt)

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
        for name, component in self.components.items():
            self._enter_stream(name, hook)
            yield component

    def _enter_stream(self, component_name: str, hook: str) -> None:
        """Each component has a random stream of its own for each hook."""
        self.rng.enter(f"task.scene.components.{component_name}:{hook}")

    def _add_terrain(self, cfg: TerrainCfg, seed: int) -> None:
        """It is built last, to meet every geom, and runs first, to place the envs."""
        if TERRAIN in self.components or TERRAIN in self.blueprint.entities:
            problem = f"an entity or a component is called '{TERRAIN}' too. Rename that."
            raise BadKeyError("task.scene.terrain", problem)
        with blame("task.scene.terrain"):
            self.terrain = Terrain(self.blueprint, cfg, seed)
        self.components = {TERRAIN: self.terrain, **self.components}

    def _build_component(self, cfg: CallCfg, key: str) -> Component:
        kind, params = cfg.bind(key)
        if not (isinstance(kind, type) and issubclass(kind, Component)):
            raise BadKeyError(
                key, f"{cfg.func} must be a subclass of tenonlab.sim.component.Component."
            )
        with nullcontext() if kind.names_own_keys else blame(key):
            return kind(self.blueprint, **params)

    def _write_controls(self) -> None:
        for entity in self.entities.values():
            entity.write_controls()
