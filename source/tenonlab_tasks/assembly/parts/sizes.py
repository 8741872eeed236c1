"""The sizes that a part can have, and the unit that would give it one."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from tenonlab.base.errors import ConfigError

METRES_PER_UNIT = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254}

_LIKELIEST_UNITS = ("mm", "m", "in", "cm")
SMALLEST = 2e-3  # m, of a part's longest side
_MAX_SIZE = {"plug": 0.3, "socket": 1.0}  # m, likewise


class Size(NamedTuple):
    """The longest side of what one file gives to one role, in the numbers that were read."""

    role: str
    path: Path
    length: float


def is_possible(role: str, metres: float) -> bool:
    return SMALLEST <= metres <= _MAX_SIZE[role]


def allowed(role: str) -> str:
    return f"a {role} must be {SMALLEST * 1e3:g} to {_MAX_SIZE[role] * 1e3:g} mm"


def check_unit(sizes: Sequence[Size], unit: str) -> None:
    """Refuse a file that is impossible in `unit`, naming the units in which all are possible."""
    for size in sizes:
        metres = size.length * METRES_PER_UNIT[unit]
        if not is_possible(size.role, metres):
            raise ConfigError(
                f"{size.path} is {metres:.3g} m across with task.units={unit}, and "
                f"{allowed(size.role)}. {_cure(sizes, size, unit)}"
            )


def _possible_units(role: str, length: float) -> list[str]:
    return [unit for unit in _LIKELIEST_UNITS if is_possible(role, length * METRES_PER_UNIT[unit])]


def _cure(sizes: Sequence[Size], refused: Size, unit: str) -> str:
    is_pair = [size.role for size in sizes] == ["plug", "socket"]
    if is_pair:
        plug, socket = sizes
        as_socket = _possible_units("socket", plug.length)
        as_plug = _possible_units("plug", socket.length)
        if unit in as_socket and unit in as_plug:
            return "The two files look swapped: exchange them. The plug is the part that is held."
    possible = [_possible_units(size.role, size.length) for size in sizes]
    for_all = [other for other in _LIKELIEST_UNITS if all(other in each for each in possible)]
    if for_all:
        cause = "It looks like millimetres" if for_all[0] == "mm" else "Its units look different"
        settings = [
            f"task.units={other} ({refused.length * METRES_PER_UNIT[other] * 1e3:.3g} mm)"
            for other in for_all
        ]
        return f"{cause}: set {' or '.join(settings)}."
    if not all(possible):
        return "Check its scale."
    if is_pair:
        return (
            f"No unit suits both: the plug looks like {possible[0][0]}, and the socket like "
            f"{possible[1][0]}. Export both in one unit."
        )
    looks = [f"{size.path.name} like {each[0]}" for size, each in zip(sizes, possible, strict=True)]
    return f"No unit suits all. They look so: {', '.join(looks)}. Export all in one unit."
