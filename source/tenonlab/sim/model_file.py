"""An entity's model file on its way into the scene."""

import warnings
from collections.abc import Iterable
from functools import cached_property

import mujoco

from tenonlab.base.errors import FileError
from tenonlab.base.names import free_name
from tenonlab.base.notices import warn_once
from tenonlab.sim.cfg import EntityCfg
from tenonlab.sim.models import read_model

_MOST_LISTED = 6  # names in one message


class ModelFile:
    """The model that is edited and attached, and the same as plain MuJoCo would load it.

    Attributes:
        name: The entity's key in `task.scene.entities`.
        cfg: The keys of its robot file.
        prefix: What its elements' names begin with in the scene.
        spec: The model to edit. Every element that can be referred to has a name.
    """

    def __init__(self, name: str, cfg: EntityCfg) -> None:
        self.name = name
        self.cfg = cfg
        self.prefix = f"{name}/"
        self.spec = read_model(cfg.model, cfg.self_collisions, cfg.collisions)
        _name_unnamed_elements(self.spec)
        self._unedited = self.spec.copy()

    @cached_property
    def alone(self) -> mujoco.MjModel:
        """The file compiled by itself, before any edit. That takes time, so ask only if needed."""
        self._unedited.compiler.discardvisual = False  # As in the scene, so that names are found.
        for key in list(self._unedited.keys):
            if key.name != self.cfg.keyframe:  # It may be of another size than the model.
                self._unedited.delete(key)
        try:
            with warnings.catch_warnings(action="ignore"):  # Those of deprecated attributes.
                return self._unedited.compile()
        except ValueError as error:
            raise FileError(
                f"MuJoCo cannot compile {self.cfg.model}. Mend the model: {str(error).strip()}"
            ) from None

    def warn(self, problem: str) -> None:
        """Say what of the file is not honoured, and which key changes that."""
        warn_once(f"'{self.name}' ({self.cfg.model}): {problem}")


def listed(names: Iterable[str]) -> str:
    """Names for a message: the first few, and how many more there are."""
    every = list(names)
    shown = ", ".join(every[:_MOST_LISTED])
    more = len(every) - _MOST_LISTED
    return f"{shown} and {more} more" if more > 0 else shown


def _name_unnamed_elements(spec: mujoco.MjSpec) -> None:
    """Names are how terms select, and how an element is known to be an entity's."""
    elements_by_kind = {
        "body": spec.bodies,
        "joint": spec.joints,
        "site": spec.sites,
        "actuator": spec.actuators,
        "tendon": spec.tendons,
        "equality": spec.equalities,
        "key": spec.keys,
        "geom": spec.geoms,
    }
    for kind, elements in elements_by_kind.items():
        taken = {element.name for element in elements}
        for index, element in enumerate(elements):
            if element.name:
                continue
            name = f"{element.parent.name}:geom{index}" if kind == "geom" else f"{kind}{index}"
            element.name = free_name(name, taken)
