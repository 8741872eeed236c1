"""The parts and the cell that a skill was trained in, from the config that its run saved."""

from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tenonlab.base.errors import ConfigError, FileError
from tenonlab.base.names import in_order
from tenonlab.base.schema import parse
from tenonlab.config.yaml_file import read_config_file
from tenonlab_deploy import Skill
from tenonlab_deploy.driver import Array
from tenonlab_tasks.assembly.cell.assembly import load_once
from tenonlab_tasks.assembly.cell.layout import Layout
from tenonlab_tasks.assembly.cell.mate import StraightMate
from tenonlab_tasks.assembly.cell.staging import stage
from tenonlab_tasks.assembly.parts import catalogue
from tenonlab_tasks.assembly.parts.settings import PartSettings, settle
from tenonlab_tasks.assembly.rehearsal.arm import Arm
from tenonlab_tasks.assembly.rehearsal.places import Places, choose_places
from tenonlab_tasks.assembly.rehearsal.stand_in import StandIn, stand_in

_stand_in_once = lru_cache(maxsize=8)(stand_in)

_SEAT_KEYS = ("symmetry", "tolerances")


class Workplace(NamedTuple):
    parts: StandIn
    arm: Arm
    places: Places
    fixtures: list[str]
    """The names of the run's, which a rehearsal leaves out."""

    def describe(self) -> str:
        text = self.parts.describe()
        if self.fixtures:
            text += f" Its fixtures are left out: {', '.join(self.fixtures)}."
        return text


def workplace_of(skill: Skill) -> Workplace:
    """What a skill is rehearsed with. The blocks are remembered until a mesh file changes.

    Raises:
        FileError: If the run's config is not beside the skill, or the meshes have changed.
        ConfigError: If the meshes are gone, or cannot be rehearsed.
    """
    if skill.part.turning is not None:
        raise ConfigError(
            f"{skill.part.name} must be turned, and a rehearsal's blocks have no thread or groove. "
            "Judge it with `tenonlab play`."
        )
    path = skill.path.with_name("config.yaml")
    if not path.is_file():
        raise FileError(
            f"There is no {path}, from which a rehearsal learns where the part's meshes are. "
            "Name the run's folder, and not a copy of its skill."
        )
    config = read_config_file(path).data
    try:
        params = config["task"]["scene"]["components"]["parts"]["params"]
        assembly_id = params["assembly_id"]
    except (KeyError, TypeError):
        raise FileError(f"{path} names no assembly. Restore the one that the run wrote.") from None

    name = skill.part.name
    try:
        sources = catalogue.find(assembly_id, params.get("assets_dir"))
    except ConfigError as error:
        raise ConfigError(f"A rehearsal needs the meshes that {path} names. {error}") from None
    layout = stage(config["task"])
    mate = StraightMate(params.get("axis", "+z"))
    of_the_seat = parse(PartSettings, {key: params[key] for key in _SEAT_KEYS if params.get(key)})
    for source in (source for source in sources if source.name == name):
        assembly = load_once(source, params.get("units", "m"), mate, layout.gripper)
        stance = layout.stance(assembly, outwards=False)
        if stance.assembly.digest == skill.part.digest:
            as_trained = stance.assembly.with_settings(settle(source, of_the_seat))
            as_trained = replace(as_trained, mass=skill.part.plug_mass)
            parts = replace(_stand_in_once(stance.assembly), assembly=as_trained)
            arm = _arm(layout, layout.reach.home if stance.posture is None else stance.posture)
            return Workplace(parts, arm, choose_places(layout, stance), list(layout.fixtures.cfgs))
    raise FileError(
        f"The meshes that {path} names are not those of the skill's part '{name}'. "
        "Restore them as they were in training, or train again."
    )


def _arm(layout: Layout, ready: Array) -> Arm:
    given = layout.robot_cfg.datasheet.joint_friction
    friction = None
    if given is not None:
        joints = layout.reach.joint_names
        friction = np.array(in_order("robot.datasheet.joint_friction", given, joints, "joint", 0.0))
    return Arm(layout.reach.model, layout.site, ready, friction)
