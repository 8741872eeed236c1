"""From a model file to an `MjSpec`. The content tells the format, whatever the file is called."""

from itertools import combinations
from pathlib import Path

import mujoco

from tenonlab.base.errors import FileError
from tenonlab.base.files import locate
from tenonlab.base.names import free_name
from tenonlab.base.notices import warn_once
from tenonlab.sim.models.mjcf import read_mjcf
from tenonlab.sim.models.urdf import read_urdf
from tenonlab.sim.models.xml_file import parse_xml

_TERRAIN = (mujoco.mjtGeom.mjGEOM_PLANE, mujoco.mjtGeom.mjGEOM_HFIELD)


def read_model(
    name: str, self_collisions: bool | None = None, collisions: bool = True
) -> mujoco.MjSpec:
    """Read an MJCF or URDF file. A warning lists what had to be repaired in a URDF.

    Args:
        name: A path, `package://PACKAGE/PATH` or `extension://NAME/PATH`.
        self_collisions: Whether the model's bodies may collide with each other. None leaves an
            MJCF as it is. For a URDF it means False, since a URDF cannot exempt the links that
            overlap by design.
        collisions: Whether its shapes collide at all.

    Returns:
        The model, not yet compiled.
    """
    path = locate(name).absolute()
    if not path.is_file():
        raise FileError(f"There is no model file {path}. Name an MJCF or URDF file.")
    root = parse_xml(path)

    repairs: list[str] = []
    try:
        if root.tag == "mujoco":
            spec = read_mjcf(path)
        elif root.tag == "robot":
            spec, repairs = read_urdf(root, path.parent, collisions)
        else:
            raise FileError(
                f"it begins with <{root.tag}>. Name an MJCF (<mujoco>) or a URDF (<robot>) file."
            )
    except ValueError as error:
        raise FileError(f"{path} cannot be used: {str(error).strip()}") from None
    if repairs:
        listed = "".join(f"\n- {repair}" for repair in repairs)
        warn_once(f"Repaired {path} in memory, leaving the file as it is:{listed}")

    spec.compiler.fusestatic = False  # Terms select bodies such as feet by name.
    if not collisions:
        _switch_off_collisions(spec)
    if self_collisions is False:
        _remove_own_pairs(spec, path)
    if self_collisions is None:
        self_collisions = root.tag == "mujoco"
    if not self_collisions:
        _exclude_self_collisions(spec)
    return spec


def _switch_off_collisions(spec: mujoco.MjSpec) -> None:
    for pair in list(spec.pairs):
        spec.delete(pair)
    for geom in spec.geoms:
        geom.contype = 0
        geom.conaffinity = 0


def _is_robot(body: mujoco.MjsBody) -> bool:
    """Not the world, nor a body that holds the file's floor."""
    return body.parent is not None and not any(geom.type in _TERRAIN for geom in body.geoms)


def _remove_own_pairs(spec: mujoco.MjSpec, path: Path) -> None:
    """An `<exclude>` has no effect on a `<pair>`."""
    own = {geom.name for geom in spec.geoms if _is_robot(geom.parent)}
    pairs = [pair for pair in spec.pairs if {pair.geomname1, pair.geomname2} <= own]
    if pairs:
        warn_once(
            f"{path}: `self_collisions: false` drops the <pair>s between its own geoms, such as "
            f"{pairs[0].geomname1} and {pairs[0].geomname2}. To keep them, leave that key out."
        )
    for pair in pairs:
        spec.delete(pair)


def _exclude_self_collisions(spec: mujoco.MjSpec) -> None:
    taken = {body.name for body in spec.bodies}
    colliding = []
    for index, body in enumerate(spec.bodies[1:], start=1):
        if _is_robot(body) and any(geom.contype or geom.conaffinity for geom in body.geoms):
            body.name = body.name or free_name(f"body{index}", taken)
            colliding.append(body.name)
    for first, second in combinations(colliding, 2):
        spec.add_exclude(bodyname1=first, bodyname2=second)
