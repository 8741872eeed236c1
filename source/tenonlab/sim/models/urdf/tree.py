"""How a URDF's links hang on the world."""

from xml.etree.ElementTree import Element

from tenonlab.base.errors import FileError
from tenonlab.base.origin import refuse_unless_stored
from tenonlab.sim.models.urdf.attributes import listed

WORLD = "world"
"""The link of this name is the world itself, to MuJoCo as to Gazebo."""


def repair_tree(robot: Element) -> list[str]:
    """Hang floating joints on the world, and return a sentence on links that no joint holds."""
    children = {child.get("link") for child in robot.iterfind("joint/child")}
    if WORLD in children:
        refuse_unless_stored(
            FileError("the link 'world' is the child of a joint. Give that link another name.")
        )
    roots = [link for link in robot.findall("link") if link.get("name") not in children]
    for joint in robot.findall("joint[@type='floating']"):
        _hang_on_world(robot, joint, roots)

    if len(roots) < 2:
        return []
    names = [root.get("name", "") for root in roots]
    return [
        f"fixed {listed(names)} to the world, as no joint connects them: "
        "the robot's keys `floating`, `pos` and `quat` move only the first body"
    ]


def _hang_on_world(robot: Element, joint: Element, roots: list[Element]) -> None:
    """MuJoCo's free joints hang on the world, which an empty root such as `odom` stands for."""
    parent = joint.find("parent")
    if parent is None or parent.get("link") == WORLD:
        return
    name = parent.get("link")
    if len(roots) != 1 or roots[0].get("name") != name or len(roots[0]):
        raise FileError(
            f"joint '{joint.get('name')}' floats on the link '{name}', and a joint can float only "
            "on the world. Make its parent a link called 'world', or give it another type."
        )
    roots[0].set("name", WORLD)
    for end in robot.iterfind("joint/parent"):
        if end.get("link") == name:
            end.set("link", WORLD)
