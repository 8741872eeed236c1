"""Naming all that a URDF states and the model does not get.

What is read is listed here, and everything else is named. So a misspelt tag is named too.
"""

from collections import defaultdict
from collections.abc import Iterator
from xml.etree.ElementTree import Element

_READ_CHILDREN = {
    "robot": ("link", "joint", "material", "mujoco", "gazebo"),
    "link": ("inertial", "visual", "collision", "contact"),
    "inertial": ("origin", "mass", "inertia"),
    "visual": ("origin", "geometry", "material"),
    "collision": ("origin", "geometry", "material"),
    "geometry": ("box", "cylinder", "sphere", "capsule", "mesh"),
    "material": ("color",),
    "joint": ("origin", "parent", "child", "axis", "limit", "dynamics", "mimic"),
}
_READ_ATTRIBUTES = {  # Besides `name`.
    "origin": ("xyz", "rpy"),
    "mass": ("value",),
    "inertia": ("ixx", "ixy", "ixz", "iyy", "iyz", "izz"),
    "box": ("size",),
    "cylinder": ("radius", "length"),
    "sphere": ("radius",),
    "capsule": ("radius", "length"),
    "mesh": ("filename", "scale"),
    "color": ("rgba",),
    "joint": ("type",),
    "parent": ("link",),
    "child": ("link",),
    "axis": ("xyz",),
    "limit": ("lower", "upper", "effort", "velocity"),  # The joints have a sentence on `velocity`.
    "dynamics": ("damping", "friction"),
    "mimic": ("joint", "multiplier", "offset"),
}
_SIMULATORS_BLOCKS = ("gazebo", "contact", "mujoco")
_READ_BY_MUJOCO = ("compiler", "option", "size")

_KEYS = {
    "<safety_controller>": "soft_joint_pos_limit_factor",
    "<transmission>": "actuators",
    "<ros2_control>": "actuators",
    "<mujoco><actuator>": "actuators",
    "<dynamics armature>": "actuators.GROUP.armature",
    "<mujoco><keyframe>": "joint_pos",
    "<gazebo><selfCollide>": "self_collisions",
    "<gazebo><self_collide>": "self_collisions",
    "<mujoco><contact>": "self_collisions",
    "<gazebo><static>": "floating",
    "<gazebo><gravity>": "gravity_compensation",
    "<gazebo><turnGravityOff>": "gravity_compensation",
}


def name_ignored(robot: Element, honoured: set[Element]) -> list[str]:
    """A sentence for each robot key that takes the place of something, and one for the rest.

    Args:
        robot: The URDF's root element.
        honoured: The tags of other simulators that the model does get.
    """
    by_key: dict[str | None, list[str]] = defaultdict(list)
    for item in dict.fromkeys(_ignored_within(robot, honoured)):
        by_key[_KEYS.get(item)].append(item)
    keyless = by_key.pop(None, [])
    sentences = [
        f"ignored {', '.join(items)}: use the robot's key `{key}`" for key, items in by_key.items()
    ]
    if keyless:
        sentences.append(f"ignored what no key sets: {', '.join(keyless)}")
    return sentences


def _ignored_within(element: Element, honoured: set[Element]) -> Iterator[str]:
    seen: list[str] = []
    for child in element:
        if child.tag not in _READ_CHILDREN.get(element.tag, ()):
            yield f"<{child.tag}>"
        elif child.tag in _SIMULATORS_BLOCKS:
            yield from _ignored_in_block(child, honoured)
        elif element.tag == "geometry" and seen:
            yield "all but one shape of a <geometry>"
        elif element.tag == "inertial" and child.tag in seen:
            yield f"a second <{child.tag}>"
        else:
            seen.append(child.tag)
            known = ("name", *_READ_ATTRIBUTES.get(child.tag, ()))
            for attribute in child.attrib:
                if attribute not in known and not attribute.startswith("xmlns"):
                    yield f"<{child.tag} {attribute}>"
            yield from _ignored_within(child, honoured)


def _ignored_in_block(block: Element, honoured: set[Element]) -> Iterator[str]:
    for child in block:
        if block.tag == "mujoco" and child.tag in _READ_BY_MUJOCO:
            continue
        leaves = {element for element in child.iter() if not len(element)}
        if not leaves <= honoured:
            yield f"<{block.tag}><{child.tag}>"
