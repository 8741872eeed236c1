"""Masses and inertias that a real body could have."""

from xml.etree.ElementTree import Element, SubElement

import numpy as np

from tenonlab.base.errors import FileError

_ENTRIES = {
    "ixx": (0, 0),
    "iyy": (1, 1),
    "izz": (2, 2),
    "ixy": (0, 1),
    "ixz": (0, 2),
    "iyz": (1, 2),
}
_LEAST_MASS = 1e-3
_POINT_RADIUS = 0.01


def repair_inertias(robot: Element) -> list[str]:
    links = {link.get("name", ""): link for link in robot.findall("link")}
    masses = {name: _mass(link) for name, link in links.items()}
    repairs = [
        repair
        for name, link in links.items()
        if masses[name] and (repair := _repair(link, masses[name]))
    ]
    for group in _welded_groups(robot, list(links)):
        massless = [links[name] for name in group if not masses[name] and name != "world"]
        solid = [link for link in massless if link.find("collision") is not None]
        for link in (
            massless
        ):  # In URDF such a link weighs nothing. MuJoCo would fill its shapes with water.
            _write(link, 0.0, np.zeros((3, 3)))
        if len(massless) < len(group):
            continue
        if solid:
            for link in solid:
                link[:] = [child for child in link if child.tag != "inertial"]
            repairs.append(
                f"link '{group[0]}' has no mass: took it from its collision shapes, at 1000 kg/m^3"
            )
        else:
            _write(massless[0], _LEAST_MASS, _ball(_LEAST_MASS))
            repairs.append(
                f"link '{group[0]}' has no mass: gave it {_LEAST_MASS * 1e3:g} g, so that it can move"
            )
    return repairs


def realizable(inertia: np.ndarray) -> np.ndarray | None:
    """The nearest inertia that some spread of mass has, or None if `inertia` is one.

    The second moments of the mass, `tr(I)/2 - I`, cannot be negative along any axis. That is the triangle inequality
    of the principal moments, and the repair raises those that break it to just above zero.
    """
    moments, axes = np.linalg.eigh(np.trace(inertia) / 2 * np.eye(3) - inertia)
    least = 1e-6 * np.abs(moments).max()
    if moments.min() >= least / 2:
        return None
    spread = axes * moments.clip(min=least) @ axes.T
    return np.trace(spread) * np.eye(3) - spread


def _repair(link: Element, mass: float) -> str | None:
    inertia, name = np.zeros((3, 3)), link.get("name")
    for entry, (row, column) in _ENTRIES.items():
        inertia[row, column] = inertia[column, row] = _number(link, "inertia", entry)
    if np.abs(inertia).max() < 1e-14:
        _write(link, mass, _ball(mass))
        return f"link '{name}' has mass and no inertia: gave it that of a ball of radius {_POINT_RADIUS * 100:g} cm"
    repaired = realizable(inertia)
    _write(link, mass, inertia if repaired is None else repaired)
    # A thin plate or rod lies on the edge of the possible, and is no mistake.
    if repaired is None or np.abs(repaired - inertia).max() < 1e-5 * np.abs(inertia).max():
        return None
    return f"link '{name}' has an impossible inertia: changed its principal moments {_moments(inertia, repaired)}"


def _moments(before: np.ndarray, after: np.ndarray) -> str:
    old, new = (
        ", ".join(f"{moment + 0:.3g}" for moment in np.linalg.eigvalsh(i).round(14))
        for i in (before, after)
    )
    return f"from ({old}) to ({new}) kg m^2"


def _mass(link: Element) -> float:
    if (mass := _number(link, "mass", "value")) < 0:
        raise FileError(f"link '{link.get('name')}' has the mass {mass}. Give it one of 0 or more.")
    return mass


def _number(link: Element, tag: str, attribute: str) -> float:
    element = link.find(f"inertial/{tag}")
    text = "0" if element is None else element.get(attribute, "0")
    try:
        if np.isfinite(value := float(text)):
            return value
    except ValueError:
        pass
    raise FileError(
        f"""link '{link.get("name")}' has <{tag} {attribute}="{text}">. Give it a number."""
    )


def _ball(mass: float) -> np.ndarray:
    return 0.4 * mass * _POINT_RADIUS**2 * np.eye(3)


def _write(link: Element, mass: float, inertia: np.ndarray) -> None:
    inertial = link.find("inertial")
    inertial = SubElement(link, "inertial") if inertial is None else inertial
    inertial[:] = inertial.findall("origin")
    SubElement(inertial, "mass", value=repr(mass))
    SubElement(
        inertial,
        "inertia",
        {entry: repr(float(inertia[index])) for entry, index in _ENTRIES.items()},
    )


def _welded_groups(robot: Element, names: list[str]) -> list[list[str]]:
    """The links that fixed joints hold together, each group led by the one nearest to the root."""
    groups = {name: [name] for name in names}
    for joint in robot.findall("joint[@type='fixed']"):
        ends = [end.get("link", "") for tag in ("parent", "child") for end in joint.findall(tag)]
        if len(ends) == 2 and set(ends) <= set(
            groups
        ):  # MuJoCo names what is wrong with any other joint.
            merged = list(dict.fromkeys(groups[ends[0]] + groups[ends[1]]))
            groups.update(dict.fromkeys(merged, merged))
    return [group for name, group in groups.items() if group[0] == name]
