"""A robot file's `contacts`: the friction and the softness of some geoms, and which collide."""

import mujoco
import numpy as np

from tenonlab.base.errors import ConfigError
from tenonlab.base.schema import blame
from tenonlab.sim.cfg import ContactSettingsCfg
from tenonlab.sim.elements import find_elements
from tenonlab.sim.model_file import ModelFile
from tenonlab.sim.touching import WITH_FRICTION

_WITH_ROLLING = 6  # `condim`


def set_contacts(file: ModelFile) -> None:
    for name, cfg in file.cfg.contacts.items():
        with blame(f"task.scene.entities.{file.name}.contacts.{name}"):
            _apply(file, cfg)


def _apply(file: ModelFile, cfg: ContactSettingsCfg) -> None:
    has_material = any(
        value is not None for value in (cfg.friction, cfg.condim, cfg.solref, cfg.solimp)
    )
    says_nothing = cfg.collides is None and not has_material
    contradicts_itself = cfg.collides is False and has_material
    if says_nothing or contradicts_itself:
        raise ConfigError("give `collides`, or for geoms that collide, a friction or a softness.")
    spec = file.spec
    # Without priority, MuJoCo would take the larger of two frictions, and the mean softness.
    priority = max(geom.priority for geom in spec.geoms) + 1 if spec.geoms else 1
    for geom in _selected(file, cfg):
        pairs = [pair for pair in spec.pairs if geom.name in (pair.geomname1, pair.geomname2)]
        if cfg.collides is False:
            geom.contype = 0
            geom.conaffinity = 0
            for pair in pairs:
                spec.delete(pair)
        elif cfg.collides:
            geom.contype |= 1
        if has_material:
            geom.priority = priority
            for each in (geom, *pairs):
                _set_material(each, cfg)


def _selected(file: ModelFile, cfg: ContactSettingsCfg) -> list[mujoco.MjsGeom]:
    """A body stands for its colliding geoms. One that has none and is to collide stands for all."""
    spec = file.spec
    bodies = spec.bodies[1:]
    paired = {name for pair in spec.pairs for name in (pair.geomname1, pair.geomname2)}
    names = {"body": [body.name for body in bodies], "geom": [geom.name for geom in spec.geoms]}
    selected: list[mujoco.MjsGeom] = []
    for kind, index in find_elements({"body": cfg.names}, names | {"site": []}, "{}"):
        geoms = bodies[index].geoms if kind == "body" else [spec.geoms[index]]
        solid = [geom for geom in geoms if geom.contype or geom.conaffinity or geom.name in paired]
        selected += solid or (geoms if cfg.collides else [])
    if not selected:
        raise ConfigError("`names` selects no geom that collides. Name others, or add `collides`.")
    return selected


def _set_material(element: mujoco.MjsGeom | mujoco.MjsPair, cfg: ContactSettingsCfg) -> None:
    if cfg.friction is not None:
        given = np.atleast_1d(cfg.friction)
        # A pair has two directions of sliding, and two of rolling.
        spread = np.repeat(given, [2, 1, 2][: len(given)])
        friction = spread if isinstance(element, mujoco.MjsPair) else given
        element.friction[: len(friction)] = friction
        element.condim = max(element.condim, WITH_FRICTION if len(given) == 1 else _WITH_ROLLING)
    if cfg.condim is not None:
        element.condim = cfg.condim
    if cfg.solref is not None:
        element.solref = cfg.solref
    if cfg.solimp is not None:
        element.solimp[:3] = cfg.solimp
