"""Selecting parts of the scene by name and pattern."""

from copy import copy
from dataclasses import dataclass, field

from tenonlab.base.errors import ConfigError
from tenonlab.math.masks import Index, as_index
from tenonlab.sim.scene import Scene


@dataclass
class SceneEntityCfg:
    """A term parameter that names an entity or a sensor, and some of its elements.

    When the term is built, each `*_names` becomes the `*_ids` beside it. Without names, the ids select everything.
    """

    name: str = "robot"
    joint_names: str | list[str] | None = None
    body_names: str | list[str] | None = None
    geom_names: str | list[str] | None = None
    site_names: str | list[str] | None = None
    preserve_order: bool = False
    """Keep the order of the patterns instead of the model's."""

    joint_ids: Index = field(init=False, default_factory=lambda: slice(None))
    body_ids: Index = field(init=False, default_factory=lambda: slice(None))
    geom_ids: Index = field(init=False, default_factory=lambda: slice(None))
    site_ids: Index = field(init=False, default_factory=lambda: slice(None))

    def resolved(self, scene: Scene) -> "SceneEntityCfg":
        result, owner = copy(self), scene[self.name]
        for kind in ("joint", "body", "geom", "site"):
            if (patterns := getattr(self, f"{kind}_names")) is not None:
                if not hasattr(owner, "find"):
                    raise ConfigError(
                        f"'{self.name}' has no {kind} to select. Leave out {kind}_names."
                    )
                ids = owner.find(kind, patterns, self.preserve_order)
                setattr(result, f"{kind}_ids", as_index(ids, scene.sim.device))
        return result
