"""Contact forces on bodies, and how long each body has been in the air."""

from collections.abc import Sequence

import mujoco
import torch
from torch import Tensor

from tenonlab.base.errors import ConfigError
from tenonlab.base.names import match
from tenonlab.math.masks import assign
from tenonlab.sim.blueprint import Blueprint
from tenonlab.sim.scene import Scene
from tenonlab.sim.sensors.sensor import Sensor

# The three parameters of MuJoCo's contact sensor.
_DATA_FORCE = 1 << int(mujoco.mjtConDataField.mjCONDATA_FORCE)
_REDUCE_NET_FORCE = 3  # It has no enum.
_SLOTS = 1

_TIME_MARGIN = 1.001  # Times are float32 sums, which may come out just above a step.


class ContactSensor(Sensor):
    """Measures the contact forces on some bodies of an entity.

    A term selects among those bodies with a `SceneEntityCfg` that names the sensor. A body's force
    includes those on the bodies that are welded to it and not sensed themselves, since a URDF
    spreads one link over many bodies. Forces are those of the last substep, and times count in
    whole advances of the physics.

    Args:
        blueprint: The scene before it is compiled.
        body_names: Patterns of the bodies to sense. An entry may itself be a list, as a robot's
            `selections` are.
        asset_name: The entity whose bodies they are.
        force_threshold: The force above which a body counts as in contact, N.

    Attributes:
        body_names: The sensed bodies, in the model's order. Every tensor has a column for each.
    """

    def __init__(
        self,
        blueprint: Blueprint,
        body_names: str | list[str | list[str]] = ".*",
        asset_name: str = "robot",
        force_threshold: float = 1.0,
    ) -> None:
        super().__init__(blueprint, asset_name)
        self.force_threshold = force_threshold

        prefix = f"{asset_name}/"
        bodies = [body for body in blueprint.spec.bodies if body.name.startswith(prefix)]
        names = [body.name.removeprefix(prefix) for body in bodies]
        chosen = match(_flatten(body_names), names, f"body of '{asset_name}'")
        self.body_names = [names[index] for index in chosen]

        sensed = [prefix + name for name in self.body_names]
        self._columns: list[int] = []  # The sensed body to which each of MuJoCo's sensors adds.
        for body in bodies:
            column = _column_of(body, sensed)
            if column is None or not _collides(body):
                continue
            # MuJoCo reports the force on the second party of a contact, which is the reference.
            self.add_mujoco_sensor(
                blueprint,
                type=mujoco.mjtSensor.mjSENS_CONTACT,
                reftype=mujoco.mjtObj.mjOBJ_BODY,
                refname=body.name,
                intprm=[_DATA_FORCE, _REDUCE_NET_FORCE, _SLOTS],
            )
            self._columns.append(column)
        if not self._columns:
            raise ConfigError(
                f"no geom of {', '.join(self.body_names)} collides. "
                "Sense bodies that can touch things."
            )

    def bind(self, scene: Scene) -> None:
        count = len(self.body_names)
        self._readings = self.mujoco_readings(scene).unflatten(1, (-1, 3))
        # (bodies, readings) sums each body's readings. Most models have one each, and need no sum.
        self._sum_by_body: Tensor | None = None
        if self._columns != list(range(count)):
            self._sum_by_body = torch.eye(count, device=scene.sim.device)[:, self._columns]

        self.force = scene.state.zeros("force", count)
        """(N, bodies) the magnitude of the net force, newtons. Zero at the start of an episode."""
        self.current_air_time = scene.state.zeros("current_air_time", count)
        """(N, bodies) the time since the body left contact, s. Zero while it is in contact."""
        self.current_contact_time = scene.state.zeros("current_contact_time", count)
        """(N, bodies) the time since the body made contact, s. Zero while it is in the air."""
        self.last_air_time = scene.state.zeros("last_air_time", count)
        """(N, bodies) how long the last finished flight lasted, s."""

    @property
    def net_forces_w(self) -> Tensor:
        """(N, bodies, 3) the sum of the contact forces on each body, world frame, newtons."""
        if self._sum_by_body is None:
            return self._readings
        return self._sum_by_body @ self._readings

    def first_contact(self, dt: float) -> Tensor:
        """Which bodies have just touched down.

        Args:
            dt: How far to look back, s. Usually `env.step_dt`.

        Returns:
            (N, bodies) booleans.
        """
        return (self.current_contact_time > 0) & (self.current_contact_time < dt * _TIME_MARGIN)

    def find(
        self, kind: str, patterns: str | Sequence[str], preserve_order: bool = False
    ) -> list[int]:
        """Select sensed bodies by name.

        Args:
            kind: Must be `body`.
            patterns: Regular expressions, each of which must match a whole name.
            preserve_order: Keep the order of the patterns instead of the model's.

        Returns:
            Columns of the sensor's tensors. They are not the entity's ids of those bodies.
        """
        if kind != "body":
            raise ConfigError(f"a contact sensor has no {kind}s. Select with body_names.")
        return match(patterns, self.body_names, "sensed body", preserve_order)

    def update(self, dt: float) -> None:
        torch.linalg.vector_norm(self.net_forces_w, dim=-1, out=self.force)
        in_contact = self.force > self.force_threshold
        landed = in_contact & (self.current_air_time > 0)
        torch.where(landed, self.current_air_time, self.last_air_time, out=self.last_air_time)
        self.current_air_time.add_(dt).mul_(~in_contact)
        self.current_contact_time.add_(dt).mul_(in_contact)

    def reset(self, mask: Tensor) -> None:
        assign(self.force, mask, 0.0)
        assign(self.current_air_time, mask, 0.0)
        assign(self.current_contact_time, mask, 0.0)
        assign(self.last_air_time, mask, 0.0)


def _flatten(patterns: str | list[str | list[str]]) -> list[str]:
    if isinstance(patterns, str):
        return [patterns]
    flat = []
    for entry in patterns:
        if isinstance(entry, str):
            flat.append(entry)
        else:
            flat.extend(entry)
    return flat


def _collides(body: mujoco.MjsBody) -> bool:
    return any(geom.contype or geom.conaffinity for geom in body.geoms)


def _column_of(body: mujoco.MjsBody, sensed: list[str]) -> int | None:
    """The index in `sensed` of `body`, or else of the nearest ancestor that it is welded to."""
    while body.name not in sensed:
        if body.joints or body.parent is None:
            return None
        body = body.parent
    return sensed.index(body.name)
