"""Contact forces on bodies, geoms and sites, and how long each has been in the air."""

from collections.abc import Mapping, Sequence
from typing import Self

import mujoco
import torch
from torch import Tensor

from tenonlab.base.errors import ConfigError
from tenonlab.math.masks import assign
from tenonlab.sim.blueprint import Blueprint
from tenonlab.sim.elements import KINDS, find_elements
from tenonlab.sim.scene import Scene
from tenonlab.sim.sensors.sensor import Sensor
from tenonlab.sim.touching import geoms_at_sites

Patterns = str | Sequence[str | list[str]]
"""A regular expression for whole names, or a list of them, which may hold lists in turn."""

# The three parameters of MuJoCo's contact sensor.
_DATA_FORCE = 1 << int(mujoco.mjtConDataField.mjCONDATA_FORCE)
_REDUCE_NET_FORCE = 3  # It has no enum.
_SLOTS = 1

_TIME_MARGIN = 1.001  # Times are float32 sums, which may come out just above a step.


class ContactSensor(Sensor):
    """Measures the contact forces on some bodies, geoms or sites of an entity.

    A term selects among those with a `SceneEntityCfg` that names the sensor. A body's force
    includes those on the bodies that are welded to it and not sensed themselves, since a URDF
    spreads one link over many bodies. It leaves out the geoms that are sensed apart. A site in or
    on a sphere senses that sphere, and any other its body. Forces are those of the last substep,
    and times count in whole advances of the physics.

    Args:
        blueprint: The scene before it is compiled.
        body_names: Patterns of the bodies to sense. One that matches no body selects geoms, or
            else sites. An entry may itself be a list, as a robot's `selections` are.
        asset_name: The entity whose bodies they are.
        force_threshold: The force above which a body counts as in contact, N.
        geom_names: Patterns of geoms to sense. The default of `body_names` then selects nothing.
        site_names: The same for sites.

    Attributes:
        body_names: The sensed bodies, then geoms, then sites, each in the model's order. Every
            tensor has a column for each.
        kinds: For each of those, `body`, `geom` or `site`.
        force: (N, bodies) the magnitude of the net force, newtons. Zero at the start of an episode.
        current_air_time: (N, bodies) the time since the body left contact, s. Zero in contact.
        current_contact_time: (N, bodies) the time since the body made contact, s. Zero in the air.
        last_air_time: (N, bodies) how long the last finished flight lasted, s.
    """

    def __init__(
        self,
        blueprint: Blueprint,
        body_names: Patterns = ".*",
        asset_name: str = "robot",
        force_threshold: float = 1.0,
        geom_names: Patterns = (),
        site_names: Patterns = (),
    ) -> None:
        super().__init__(blueprint, asset_name)
        self.force_threshold = force_threshold
        self._prefix = f"{asset_name}/"
        if body_names == ".*" and (geom_names or site_names):
            body_names = []

        spec = blueprint.spec
        names = {
            "body": self._own_names(spec.bodies),
            "geom": self._own_names(spec.geoms),
            "site": self._own_names(spec.sites),
        }
        patterns = {
            "body": _flatten(body_names),
            "geom": _flatten(geom_names),
            "site": _flatten(site_names),
        }
        chosen = find_elements(patterns, names, f"{{}} of '{asset_name}'")
        self.body_names = [names[kind][index] for kind, index in chosen]
        self.kinds = [element.kind for element in chosen]

        self._columns: list[int] = []  # The column to which each of MuJoCo's sensors adds.
        geoms_by_column = self._geoms_sensed_apart(blueprint)
        apart = {geom for geoms in geoms_by_column.values() for geom in geoms}
        self._sense_bodies(blueprint, apart)
        for column, geoms in geoms_by_column.items():
            for geom in geoms:
                self._sense(blueprint, mujoco.mjtObj.mjOBJ_GEOM, geom, column)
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
        self.current_air_time = scene.state.zeros("current_air_time", count)
        self.current_contact_time = scene.state.zeros("current_contact_time", count)
        self.last_air_time = scene.state.zeros("last_air_time", count)

    @property
    def data(self) -> Self:
        """The sensor itself, so that `data.net_forces_w` reads as with the other sensors."""
        return vars(self).get("data", self)

    @data.setter
    def data(self, own: Self) -> None:
        vars(self)["data"] = own  # A subclass may be older than this name.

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
        """Select among what is sensed, by name.

        Args:
            kind: `body`, `geom` or `site`. A pattern for bodies may select the other two.
            patterns: Regular expressions, each of which must match a whole name.
            preserve_order: Keep the order of the patterns instead of the model's.

        Returns:
            Columns of the sensor's tensors. They are not the entity's ids of those elements.
        """
        if kind not in KINDS:
            raise ConfigError(f"a contact sensor has no {kind}s. Select with body_names.")
        return self.columns({kind: patterns}, preserve_order)

    def columns(
        self, patterns: Mapping[str, str | Sequence[str]], preserve_order: bool = False
    ) -> list[int]:
        """`find`, with patterns for several kinds at once."""
        sensed = {kind: list(self._sensed(kind)) for kind in KINDS}
        names = {kind: [self.body_names[column] for column in sensed[kind]] for kind in KINDS}
        found = find_elements(patterns, names, "sensed {}", preserve_order)
        return [sensed[kind][index] for kind, index in found]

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

    def _own_names(
        self, elements: Sequence[mujoco.MjsBody | mujoco.MjsGeom | mujoco.MjsSite]
    ) -> list[str]:
        names = [element.name for element in elements if element.name.startswith(self._prefix)]
        return [name.removeprefix(self._prefix) for name in names]

    def _sensed(self, kind: str) -> dict[int, str]:
        """The model's names of what is sensed of one kind, by column."""
        columns = [column for column, its_kind in enumerate(self.kinds) if its_kind == kind]
        return {column: self._prefix + self.body_names[column] for column in columns}

    def _geoms_sensed_apart(self, blueprint: Blueprint) -> dict[int, list[str]]:
        """For the column of each sensed geom and site, the model's names of its geoms."""
        geoms = {column: [name] for column, name in self._sensed("geom").items()}
        solid = _solid_geoms(blueprint.spec)
        for column, (name,) in geoms.items():
            if name not in solid:
                raise ConfigError(
                    f"the geom '{self.body_names[column]}' collides with nothing. "
                    "Sense geoms that can touch things."
                )
        sites = self._sensed("site")
        if sites:
            model = blueprint.compile()  # Only the compiler knows where each geom lies.
            site_ids = [model.site(name).id for name in sites.values()]
            bodies = [model.body(name).id for name in self._sensed("body").values()]
            for column, ids in zip(sites, geoms_at_sites(model, site_ids, bodies), strict=True):
                geoms[column] = [model.geom(geom).name for geom in ids]
        return geoms

    def _sense_bodies(self, blueprint: Blueprint, without_geoms: set[str]) -> None:
        sensed = list(self._sensed("body").values())  # They have the first columns.
        solid = _solid_geoms(blueprint.spec)
        for body in blueprint.spec.bodies:
            column = _column_of(body, sensed) if body.name.startswith(self._prefix) else None
            geoms = [geom.name for geom in body.geoms if geom.name in solid]
            if column is None or not geoms:
                continue
            if without_geoms.isdisjoint(geoms):
                self._sense(blueprint, mujoco.mjtObj.mjOBJ_BODY, body.name, column)
                continue
            for geom in geoms:
                if geom not in without_geoms:
                    self._sense(blueprint, mujoco.mjtObj.mjOBJ_GEOM, geom, column)

    def _sense(self, blueprint: Blueprint, kind: mujoco.mjtObj, name: str, column: int) -> None:
        # MuJoCo reports the force on the second party of a contact, which is the reference.
        self.add_mujoco_sensor(
            blueprint,
            type=mujoco.mjtSensor.mjSENS_CONTACT,
            reftype=kind,
            refname=name,
            intprm=[_DATA_FORCE, _REDUCE_NET_FORCE, _SLOTS],
        )
        self._columns.append(column)


def _flatten(patterns: Patterns) -> list[str]:
    if isinstance(patterns, str):
        return [patterns]
    flat = []
    for entry in patterns:
        if isinstance(entry, str):
            flat.append(entry)
        else:
            flat.extend(entry)
    return flat


def _solid_geoms(spec: mujoco.MjSpec) -> set[str]:
    """The names of the geoms that collide, by their collision bits or in a `<pair>`."""
    solid = {geom.name for geom in spec.geoms if geom.contype or geom.conaffinity}
    for pair in spec.pairs:
        solid |= {pair.geomname1, pair.geomname2}
    return solid


def _column_of(body: mujoco.MjsBody, sensed: list[str]) -> int | None:
    """The index in `sensed` of `body`, or else of the nearest ancestor that it is welded to."""
    while body.name not in sensed:
        if body.joints or body.parent is None:
            return None
        body = body.parent
    return sensed.index(body.name)
