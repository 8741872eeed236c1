"""Selecting parts of the scene by name and pattern."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, field
from typing import Protocol, runtime_checkable

from tenonlab.base.errors import ConfigError
from tenonlab.math.masks import Index, as_index
from tenonlab.sim.scene import Scene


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
        body_names: The same for bodies. For a contact sensor, among those that it senses.
        geom_names: The same for geoms.
        site_names: The same for sites.
        preserve_order: Keep the order of the patterns instead of the model's.

    Attributes:
        joint_ids: The selected joints, among the entity's own. It is a slice where the ids are
            evenly spaced, and else a tensor on the env's device. Either indexes with no host sync.
        body_ids: The same for bodies.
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

    def resolved(self, scene: Scene) -> "SceneEntityCfg":
        """Look the names up. The managers do this for every such parameter of a term.

        Args:
            scene: The compiled scene.

        Returns:
            A copy with the ids filled in, since a default argument is shared by all envs built.
        """
        owner = scene[self.name]
        result = copy(self)
        for kind in ("joint", "body", "geom", "site"):
            patterns = getattr(self, f"{kind}_names")
            if patterns is None:
                continue
            if not isinstance(owner, Selectable):
                raise ConfigError(f"'{self.name}' has no {kind} to select. Leave out {kind}_names.")
            ids = owner.find(kind, patterns, self.preserve_order)
            setattr(result, f"{kind}_ids", as_index(ids, scene.sim.device))
        return result
