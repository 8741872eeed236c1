"""Contact friction and joint springs, which URDF lacks and Gazebo's and Bullet's tags state."""

import math
from xml.etree.ElementTree import Element

import mujoco

from tenonlab.sim.models.urdf.attributes import listed, to_number

# Files write 100 or 1e6 for "never slips". From about 5 on, MuJoCo's contacts go soft and sink.
_MAX_FRICTION = 2.0
_GAZEBO_FRICTION = ("mu1", ".//friction/*/mu", "mu2", ".//friction/*/mu2")
_SPRING_JOINTS = ("revolute", "continuous", "prismatic")


class SimulatorTags:
    """Reads those tags, and gives their values to the model.

    Attributes:
        honoured: The elements whose values the model gets. The rest are to be named as ignored.
    """

    def __init__(self, robot: Element) -> None:
        self.honoured: set[Element] = set()
        self._robot = robot
        self._frictions: dict[str, float] = {}  # By link.
        self._springs: dict[str, tuple[float, float]] = {}  # Stiffness and rest position, by joint.
        for link in robot.findall("link"):
            self._read_friction(link)
        for joint in robot.findall("joint"):
            if joint.get("type") in _SPRING_JOINTS:
                self._read_spring(joint)

    def sentences(self) -> list[str]:
        lowered = [link for link, friction in self._frictions.items() if friction > _MAX_FRICTION]
        if not lowered:
            return []
        return [
            f"lowered the friction of {listed(lowered)} to {_MAX_FRICTION:g}: "
            "with much more, a link sinks into what it touches"
        ]

    def complete(self, spec: mujoco.MjSpec) -> None:
        for link, friction in self._frictions.items():
            for geom in spec.body(link).geoms:
                geom.priority = 1  # Or the larger friction would win, which is often the ground's.
                if friction == 0:
                    geom.condim = 1
                else:
                    geom.friction[0] = min(friction, _MAX_FRICTION)
        for name, (stiffness, rest_position) in self._springs.items():
            spec.joint(name).stiffness[0] = stiffness
            spec.joint(name).springref = rest_position

    def _read_friction(self, link: Element) -> None:
        tags = self._gazebo_tags(link, *_GAZEBO_FRICTION) + link.findall("contact/lateral_friction")
        friction = self._honour(tags, least=0.0)
        if friction is not None:
            self._frictions[link.get("name", "")] = friction

    def _read_spring(self, joint: Element) -> None:
        stiffness = self._honour(self._gazebo_tags(joint, "springStiffness"), least=0.0)
        if stiffness is not None:
            rest_position = self._honour(self._gazebo_tags(joint, "springReference"))
            self._springs[joint.get("name", "")] = (stiffness, rest_position or 0.0)

    def _gazebo_tags(self, owner: Element, *paths: str) -> list[Element]:
        blocks = [
            block
            for block in self._robot.findall("gazebo")
            if block.get("reference") == owner.get("name")
        ]
        return [tag for path in paths for block in blocks for tag in block.findall(path)]

    def _honour(self, tags: list[Element], least: float = -math.inf) -> float | None:
        """The first usable value of tags that state one thing. Those that agree are honoured."""
        values = {tag: to_number(tag.get("value") or tag.text or "") for tag in tags}
        usable = [value for value in values.values() if math.isfinite(value) and value >= least]
        if not usable:
            return None
        self.honoured.update(tag for tag, value in values.items() if value == usable[0])
        return usable[0]
