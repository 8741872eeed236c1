"""Selecting parts of the scene by name and pattern."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field
from typing import Protocol, runtime_checkable

import torch
from torch import Tensor

from tenonlab.base.errors import ConfigError
from tenonlab.math.masks import Index, as_index
from tenonlab.sim.elements import KINDS, Element, find_elements
from tenonlab.sim.entity import Entity
from tenonlab.sim.scene import Scene
from tenonlab.sim.sensors.contact import ContactSensor


@runtime_checkable
class Selectable(Protocol):
    """An entity, or a component whose elements can be selected, such as a contact sensor."""

    def find(
        self, kind: str, patterns: str | Sequence[str], preserve_order: bool = False
    ) -> list[int]:
        """See `Entity.find`."""


def _everything() -> Index:
    return slice(None)


@dataclass
class SceneEntityCfg:
    """A term's parameter that names an entity or a sensor, and some of its elements.

    When the term is built, each `*_names` is resolved to the `*_ids` that the term indexes with:

        def knee_speed(env, asset_cfg: SceneEntityCfg = SceneEntityCfg(joint_names=".*_knee")):
            robot = env.scene.get(asset_cfg.name, Entity)
            return robot.data.joint_vel[:, asset_cfg.joint_ids]

    A config gives it as a table: `asset_cfg: {name: robot, joint_names: [.*_KFE]}`.

    Args:
        name: A key of `task.scene.entities` or `task.scene.components`.
        joint_names: Regular expressions, each of which must match the whole name of at least one
            joint. None selects all.
        body_names: The same for bodies. For a contact sensor, among what it senses. There, and for
            the stock terms, a pattern that matches no body selects geoms, or else sites.
        geom_names: The same for geoms.
        site_names: The same for sites.
        preserve_order: Keep the order of the patterns instead of the model's.

    Attributes:
        joint_ids: The selected joints, among the entity's own. It is a slice where the ids are
            evenly spaced, and else a tensor on the env's device. Either indexes with no host sync.
        body_ids: The same for bodies. For a contact sensor, the columns of all that is selected.
        geom_ids: The same for geoms.
        site_ids: The same for sites.
    """

    name: str = "robot"
    joint_names: str | list[str] | None = None
    body_names: str | list[str] | None = None
    geom_names: str | list[str] | None = None
    site_names: str | list[str] | None = None
    preserve_order: bool = False

    joint_ids: Index = field(init=False, default_factory=_everything)
    body_ids: Index = field(init=False, default_factory=_everything)
    geom_ids: Index = field(init=False, default_factory=_everything)
    site_ids: Index = field(init=False, default_factory=_everything)

    def resolved(self, scene: Scene, any_element: bool = False) -> "SceneEntityCfg":
        """Look the names up. The managers do this for every such parameter of a term.

        Args:
            scene: The compiled scene.
            any_element: The term takes an entity's geoms and sites in place of bodies. `body_ids`
                then holds the bodies that carry them.

        Returns:
            A copy with the ids filled in, since a default argument is shared by all envs built.
        """
        owner = scene[self.name]
        result = copy(self)
        device = scene.sim.device
        kinds: tuple[str, ...] = ("joint", *KINDS)
        if self._patterns and isinstance(owner, ContactSensor):
            result.body_ids = as_index(owner.columns(self._patterns, self.preserve_order), device)
            kinds = ("joint", "geom", "site")
        elif self._patterns and isinstance(owner, Entity) and any_element:
            elements = self.elements(owner)
            # A wide pattern may match a floor that the model file brings, which is on no body.
            fixed_to_bodies = [each for each in elements if _body_of(scene, owner, each)]
            bodies = [_carrier(scene, owner, each) for each in fixed_to_bodies or elements]
            result.body_ids = as_index(list(dict.fromkeys(bodies)), device)
            kinds = ("joint", "geom", "site")
        elif self.body_names is not None and isinstance(owner, Entity):
            self._require_bodies(owner)

        for kind in kinds:
            patterns = getattr(self, f"{kind}_names")
            if patterns is None:
                continue
            if not isinstance(owner, Selectable):
                raise ConfigError(f"'{self.name}' has no {kind} to select. Leave out {kind}_names.")
            ids = owner.find(kind, patterns, self.preserve_order)
            setattr(result, f"{kind}_ids", as_index(ids, device))
        return result

    def elements(self, entity: Entity) -> list[Element]:
        """The bodies, geoms and sites that are selected. All bodies, if none are named."""
        patterns = self._patterns or {"body": ".*"}
        return find_elements(patterns, entity.names, _of(entity), self.preserve_order)

    @property
    def _patterns(self) -> dict[str, str | list[str]]:
        given = {kind: getattr(self, f"{kind}_names") for kind in KINDS}
        return {kind: patterns for kind, patterns in given.items() if patterns is not None}

    def _require_bodies(self, entity: Entity) -> None:
        """A term that indexes bodies would take a foot's geom to be at the knee."""
        for kind, index in find_elements({"body": self.body_names}, entity.names, _of(entity)):
            if kind != "body":
                raise ConfigError(
                    f"'{entity.names[kind][index]}' is a {kind}, and this term's body_names takes "
                    f"bodies alone. Name a body, or use {kind}_names and read `{kind}_ids`."
                )


class Points:
    """Where some bodies, geoms and sites of an entity are: their origins."""

    def __init__(self, scene: Scene, entity: Entity, elements: Sequence[Element]) -> None:
        sim = scene.sim
        self._sim = sim
        self.elements = elements
        bodies = [entity.ids["body"][_carrier(scene, entity, element)] for element in elements]
        self._body_ids = as_index(bodies, sim.device)
        self._tree_roots = as_index(sim.model.body_rootid[bodies].tolist(), sim.device)
        self._offsets: Tensor | None = None  # (points, 3) m, each in its body's frame
        if any(element.kind != "body" for element in elements):
            self._offsets = torch.zeros(len(elements), 3, device=sim.device)
            for row, (kind, index) in enumerate(elements):
                if kind != "body":
                    self._offsets[row] = sim.model_default(f"{kind}_pos")[entity.ids[kind][index]]

    @property
    def pos_w(self) -> Tensor:
        """(N, points, 3) in the world frame, m."""
        origins = self._sim.xpos[:, self._body_ids]
        if self._offsets is None:
            return origins
        axes = self._sim.xmat[:, self._body_ids]
        return origins + (axes * self._offsets.unsqueeze(1)).sum(-1)

    @property
    def lin_vel_w(self) -> Tensor:
        """(N, points, 3) in the world frame, m/s."""
        # MuJoCo keeps a body's velocity at the centre of mass of its whole tree.
        ang_vel, velocity_at_centre = self._sim.cvel[:, self._body_ids].split(3, dim=2)
        lever_arm = self.pos_w - self._sim.subtree_com[:, self._tree_roots]
        return velocity_at_centre + torch.linalg.cross(ang_vel, lever_arm)


def _of(entity: Entity) -> str:
    return f"{{}} of '{entity.name}'"


def _body_of(scene: Scene, entity: Entity, element: Element) -> int:
    """The model's id of the body that an element is, or is fixed to. The world's is 0."""
    model_id = entity.ids[element.kind][element.id]
    if element.kind == "body":
        return model_id
    return int(getattr(scene.sim.model, f"{element.kind}_bodyid")[model_id])


def _carrier(scene: Scene, entity: Entity, element: Element) -> int:
    """The same body by the entity's own id."""
    body = _body_of(scene, entity, element)
    if body not in entity.ids["body"]:
        name = entity.names[element.kind][element.id]
        raise ConfigError(
            f"the {element.kind} '{name}' belongs to the world, and to no body. Leave it out."
        )
    return entity.ids["body"].index(body)
