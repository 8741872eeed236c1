"""Giving a URDF's links masses and inertias that real bodies could have."""

import math
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from tenonlab.base.errors import FileError
from tenonlab.sim.models.urdf.attributes import listed, to_number
from tenonlab.sim.models.urdf.tree import WORLD

_INERTIA_ENTRIES = {
    "ixx": (0, 0),
    "iyy": (1, 1),
    "izz": (2, 2),
    "ixy": (0, 1),
    "ixz": (0, 2),
    "iyz": (1, 2),
}
_PLACEHOLDER_MASS = 1e-3  # kg, for a link that moves and has neither mass nor shape
_POINT_MASS_RADIUS = 0.01  # m
_ZERO_INERTIA = 1e-14  # kg m^2
_MIN_SECOND_MOMENT = 1e-6  # of the largest
_NEGLIGIBLE_REPAIR = 1e-5  # of the inertia's largest entry


def repair_inertias(robot: Element) -> list[str]:
    """Repair the links in place, and return a sentence on each repair."""
    links = {link.get("name", ""): link for link in robot.findall("link")}
    masses = {name: _read_mass(link) for name, link in links.items()}

    repairs = []
    for name, link in links.items():
        if masses[name]:
            repairs += _repair_inertia(link, masses[name])

    inertia_only = []
    for group in _welded_groups(robot, list(links)):
        massless = [links[name] for name in group if not masses[name] and name != WORLD]
        for link in massless:
            if len(massless) < len(group) and _has_inertia(link):
                inertia_only.append(link.attrib["name"])
            # In URDF such a link weighs nothing. MuJoCo would fill its shapes with water.
            _write_inertial(link, 0.0, np.zeros((3, 3)))
        if len(massless) == len(group):
            repairs.append(f"link '{group[0]}' has no mass: {_give_mass(massless)}")
    if inertia_only:
        repairs.append(f"ignored the inertia of {listed(inertia_only)}: the mass is 0")
    return repairs


def realizable(inertia: np.ndarray) -> np.ndarray | None:
    """The nearest inertia that some distribution of mass has.

    The second moments of the mass, `tr(I)/2 - I`, cannot be negative along any axis. That is the
    triangle inequality of the principal moments. The repair raises those that break it to just
    above zero.

    Args:
        inertia: (3, 3) a symmetric matrix, kg m^2.

    Returns:
        (3, 3) the repaired matrix, or None if `inertia` needs no repair.
    """
    moments, axes = np.linalg.eigh(np.trace(inertia) / 2 * np.eye(3) - inertia)
    least = _MIN_SECOND_MOMENT * np.abs(moments).max()
    if moments.min() >= least / 2:
        return None
    second_moments = (axes * moments.clip(min=least)) @ axes.T
    return np.trace(second_moments) * np.eye(3) - second_moments


def _repair_inertia(link: Element, mass: float) -> list[str]:
    name = link.get("name")
    inertia = _read_inertia(link)
    largest = np.abs(inertia).max()
    if largest < _ZERO_INERTIA:
        _write_inertial(link, mass, _ball_inertia(mass))
        return [
            f"link '{name}' has mass and no inertia: "
            f"gave it that of a ball of radius {_POINT_MASS_RADIUS * 100:g} cm"
        ]

    repaired = realizable(inertia)
    if repaired is None:
        _write_inertial(link, mass, inertia)  # MuJoCo wants all six entries.
        return []
    _write_inertial(link, mass, repaired)
    if np.abs(repaired - inertia).max() < _NEGLIGIBLE_REPAIR * largest:
        return []  # A thin plate or rod lies on the edge of the possible, and is no mistake.
    return [
        f"link '{name}' has an impossible inertia: changed its principal moments "
        f"from ({_principal_moments(inertia)}) to ({_principal_moments(repaired)}) kg m^2"
    ]


def _give_mass(links: list[Element]) -> str:
    """Give mass to welded links of which none has any, and say how."""
    solid = [link for link in links if link.find("collision") is not None]
    if not solid:
        _write_inertial(links[0], _PLACEHOLDER_MASS, _ball_inertia(_PLACEHOLDER_MASS))
        return f"gave it {_PLACEHOLDER_MASS * 1e3:g} g, so that it can move"
    for link in solid:
        link[:] = [child for child in link if child.tag != "inertial"]
    return "took it from its collision shapes, at 1000 kg/m^3"


def _principal_moments(inertia: np.ndarray) -> str:
    moments = np.linalg.eigvalsh(inertia).round(14) + 0.0  # Adding zero turns -0 into 0.
    return ", ".join(f"{moment:.3g}" for moment in moments)


def _ball_inertia(mass: float) -> np.ndarray:
    return 0.4 * mass * _POINT_MASS_RADIUS**2 * np.eye(3)


def _read_mass(link: Element) -> float:
    mass = _read_number(link, "mass", "value")
    if mass < 0:
        raise FileError(f"link '{link.get('name')}' has the mass {mass}. Give it one of 0 or more.")
    return mass


def _has_inertia(link: Element) -> bool:
    entries = link.find("inertial/inertia")
    return entries is not None and any(to_number(text) > 0 for text in entries.attrib.values())


def _read_inertia(link: Element) -> np.ndarray:
    inertia = np.zeros((3, 3))
    for entry, (row, column) in _INERTIA_ENTRIES.items():
        value = _read_number(link, "inertia", entry)
        inertia[row, column] = value
        inertia[column, row] = value
    return inertia


def _read_number(link: Element, tag: str, attribute: str) -> float:
    """An attribute within the link's `<inertial>`. What is left out is 0."""
    element = link.find(f"inertial/{tag}")
    if element is None:
        return 0.0
    text = element.get(attribute, "0")
    value = to_number(text)
    if not math.isfinite(value):
        name = link.get("name")
        raise FileError(f"link '{name}' has <{tag} {attribute}=\"{text}\">. Give it a number.")
    return value


def _write_inertial(link: Element, mass: float, inertia: np.ndarray) -> None:
    inertial = link.find("inertial")
    if inertial is None:
        inertial = SubElement(link, "inertial")
    inertial[:] = inertial.findall("origin")
    entries = {entry: repr(float(inertia[index])) for entry, index in _INERTIA_ENTRIES.items()}
    SubElement(inertial, "mass", value=repr(mass))
    SubElement(inertial, "inertia", entries)


def _welded_groups(robot: Element, names: list[str]) -> list[list[str]]:
    """The links that fixed joints hold together, each group led by the one nearest to the root."""
    group_of = {name: [name] for name in names}
    for joint in robot.findall("joint[@type='fixed']"):
        ends = [end.get("link", "") for end in joint.findall("parent") + joint.findall("child")]
        if len(ends) != 2 or not all(end in group_of for end in ends):
            continue  # MuJoCo will say what is wrong with this joint.
        parent, child = ends
        merged = list(dict.fromkeys(group_of[parent] + group_of[child]))
        for name in merged:
            group_of[name] = merged
    return [group for name, group in group_of.items() if group[0] == name]
