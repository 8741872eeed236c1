"""Contact forces on bodies, and how long each body has been in the air."""

from collections.abc import Sequence
from typing import Any

import mujoco
import torch
from torch import Tensor

from tenonlab.base.errors import ConfigError
from tenonlab.base.names import match, suggest
from tenonlab.math.masks import assign
from tenonlab.sim.blueprint import Blueprint
from tenonlab.sim.scene import Component, Scene

_FORCE = 1 << int(mujoco.mjtConDataField.mjCONDATA_FORCE)
_NET_FORCE = 3  # MuJoCo's `reduce="netforce"`, which has no enum.


class ContactSensor(Component):
    """Senses some bodies of an entity. Terms select among them with a `SceneEntityCfg` that names the sensor.

    A body also feels what is welded to it and not sensed apart, since a URDF spreads one link over many bodies.
    Forces are those of the last substep, and times count in whole advances of the physics.
    """

    def __init__(
        self,
        blueprint: Blueprint,
        body_names: str | list[str | list[str]] = ".*",
        asset_name: str = "robot",
        force_threshold: float = 1.0,
    ) -> None:
        self.asset_name, self.force_threshold = asset_name, force_threshold
        spec, prefix = blueprint.spec, f"{asset_name}/"
        bodies = {
            body.name.removeprefix(prefix): body
            for body in spec.bodies
            if body.name.startswith(prefix)
        }
        if not bodies:
            entities = {body.name.partition("/")[0] for body in spec.bodies[1:]}
            raise ConfigError(
                f"the scene has no entity '{asset_name}'. {suggest(asset_name, sorted(entities))}"
            )
        names = list(bodies)
        self.body_names = [
            names[i] for i in match(_flat(body_names), names, f"body of '{asset_name}'")
        ]

        sensed = [prefix + name for name in self.body_names]
        self._first_sensor = len(spec.sensors)
        self._owners: list[int] = []
        for body in bodies.values():
            owner = _owner(body, sensed)
            if owner is not None and any(geom.contype or geom.conaffinity for geom in body.geoms):
                # MuJoCo reports the force on the second party of a contact, which is the reference.
                spec.add_sensor(
                    type=mujoco.mjtSensor.mjSENS_CONTACT,
                    reftype=mujoco.mjtObj.mjOBJ_BODY,
                    refname=body.name,
                    intprm=[_FORCE, _NET_FORCE, 1],
                )
                self._owners.append(owner)
        if not self._owners:
            raise ConfigError(
                f"no geom of {', '.join(self.body_names)} collides. Sense bodies that can touch things."
            )

    def bind(self, scene: Scene) -> None:
        count, start = len(self.body_names), scene.sim.model.sensor_adr[self._first_sensor]
        self._readings = scene.sim.sensordata[:, start : start + 3 * len(self._owners)].unflatten(
            1, (-1, 3)
        )
        self._membership = None
        if self._owners != list(range(count)):
            self._membership = torch.eye(count, device=scene.sim.device)[:, self._owners]

        self.force = scene.state.zeros("force", count)
        """The size of the net force on each body, (num_envs, bodies). Zero at the start of an episode."""
        self.current_air_time = scene.state.zeros("current_air_time", count)
        self.current_contact_time = scene.state.zeros("current_contact_time", count)
        self.last_air_time = scene.state.zeros("last_air_time", count)
        """How long the last finished flight lasted."""

    @property
    def net_forces_w(self) -> Tensor:
        """The sum of the contact forces on each body in the world frame, (num_envs, bodies, 3)."""
        return self._readings if self._membership is None else self._membership @ self._readings

    def first_contact(self, dt: float) -> Tensor:
        """Which bodies have touched down in the last `dt` seconds."""
        return (self.current_contact_time > 0) & (self.current_contact_time < dt * 1.001)

    def find(
        self, kind: str, patterns: str | Sequence[str], preserve_order: bool = False
    ) -> list[int]:
        if kind != "body":
            raise ConfigError(f"a contact sensor has no {kind}s. Select with body_names.")
        return match(patterns, self.body_names, "sensed body", preserve_order)

    def update(self, dt: float) -> None:
        torch.linalg.vector_norm(self.net_forces_w, dim=-1, out=self.force)
        touching = self.force > self.force_threshold
        landed = touching & (self.current_air_time > 0)
        torch.where(landed, self.current_air_time, self.last_air_time, out=self.last_air_time)
        self.current_air_time.add_(dt).mul_(~touching)
        self.current_contact_time.add_(dt).mul_(touching)

    def reset(self, mask: Tensor) -> None:
        for values in (
            self.force,
            self.current_air_time,
            self.current_contact_time,
            self.last_air_time,
        ):
            assign(values, mask, 0.0)


def _flat(patterns: str | list[str | list[str]]) -> list[str]:
    """A list may hold a robot's selections, each of which may be a list."""
    groups = [patterns] if isinstance(patterns, str) else patterns
    return [
        pattern for group in groups for pattern in ([group] if isinstance(group, str) else group)
    ]


def _owner(body: Any, sensed: list[str]) -> int | None:
    """The sensed body that `body` is, or else the nearest one that it is welded to on the way to the root."""
    while body.name not in sensed:
        if body.joints or body.parent is None:
            return None
        body = body.parent
    return sensed.index(body.name)
