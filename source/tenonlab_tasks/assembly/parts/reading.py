"""The two meshes of an assembly, as triangles in metres. What cannot be a part is refused."""

from pathlib import Path

import numpy as np

from tenonlab.base.errors import ConfigError, FileError
from tenonlab_tasks.assembly.parts import built_in, formats
from tenonlab_tasks.assembly.parts.catalogue import Source
from tenonlab_tasks.assembly.parts.formats.common import Polygons
from tenonlab_tasks.assembly.parts.polygons import Mesh, surface_area, triangulate
from tenonlab_tasks.assembly.parts.repair import is_cut_short

_METRES_PER_UNIT = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254}
_LIKELIEST_UNITS = ("mm", "m", "in", "cm")
_MIN_SIZE = 2e-3  # m, of a part's longest side
_MAX_SIZE = {"plug": 0.3, "socket": 1.0}  # m, likewise
_MAX_AREA = 200  # times the longest side squared. A cube has 6, and a dense heat sink about 60.


def read_pair(source: Source, units: str) -> tuple[Mesh, Mesh]:
    """Read an assembly's files, or build its built-in parts.

    Args:
        source: Where the assembly comes from.
        units: The files' unit of length: "m", "cm", "mm" or "in". Built-in parts ignore it.

    Returns:
        The plug and the socket in the files' frame, in metres, not yet repaired.
    """
    unit = str(units).strip().lower()
    if unit not in _METRES_PER_UNIT:
        choices = ", ".join(_METRES_PER_UNIT)
        raise ConfigError(f"task.units cannot be '{units}'. Choose from: {choices}.")
    if source.plug is None or source.socket is None:
        return built_in.build(source.name)
    plug = formats.read(source.plug)
    socket = formats.read(source.socket)
    _check_sizes(source, {"plug": _longest_side(plug), "socket": _longest_side(socket)}, unit)
    return _in_metres(source.plug, plug, unit), _in_metres(source.socket, socket, unit)


def _longest_side(polygons: Polygons) -> float:
    with np.errstate(over="ignore"):  # A size that overflows is refused like any other.
        return float(np.ptp(polygons.vertices[polygons.corners], axis=0).max())


def _in_metres(path: Path, polygons: Polygons, unit: str) -> Mesh:
    scale = _METRES_PER_UNIT[unit]
    vertices = polygons.vertices * scale
    faces = triangulate(vertices, polygons.corners, polygons.sizes)
    if surface_area(vertices[faces]) > _MAX_AREA * (_longest_side(polygons) * scale) ** 2:
        raise FileError(
            f"{path} is a tangle of crossing faces, not the surface of a part. Export it again."
        )
    # Repair works best near the origin, and the file's may be far away.
    first_corner = vertices[faces[0, 0]]
    if polygons.ends_abruptly and is_cut_short(vertices - first_corner, faces):
        raise FileError(
            f"{path} is not a whole mesh: it ends early, with its surface open. "
            "Export or copy it again."
        )
    return Mesh(vertices, faces)


def _possible_units(role: str, size_in_file: float) -> list[str]:
    sizes = {unit: size_in_file * _METRES_PER_UNIT[unit] for unit in _LIKELIEST_UNITS}
    return [unit for unit, size in sizes.items() if _MIN_SIZE <= size <= _MAX_SIZE[role]]


def _check_sizes(source: Source, sizes: dict[str, float], unit: str) -> None:
    """Refuse a part of an impossible size, naming the units in which both would be possible."""
    possible = {role: _possible_units(role, size) for role, size in sizes.items()}
    for role, path in (("plug", source.plug), ("socket", source.socket)):
        if unit not in possible[role]:
            raise ConfigError(
                f"{path} is {sizes[role] * _METRES_PER_UNIT[unit]:.3g} m across with "
                f"task.units={unit}, and a {role} must be {_MIN_SIZE * 1e3:g} to "
                f"{_MAX_SIZE[role] * 1e3:g} mm. {_size_cure(sizes, possible, role, unit)}"
            )


def _size_cure(
    sizes: dict[str, float], possible: dict[str, list[str]], role: str, unit: str
) -> str:
    as_socket = _possible_units("socket", sizes["plug"])
    as_plug = _possible_units("plug", sizes["socket"])
    if unit in as_socket and unit in as_plug:
        return "The two files look swapped: exchange them. The plug is the part that is held."
    for_both = [other for other in possible["plug"] if other in possible["socket"]]
    if for_both:
        cause = "It looks like millimetres" if for_both[0] == "mm" else "Its units look different"
        settings = [
            f"task.units={other} ({sizes[role] * _METRES_PER_UNIT[other] * 1e3:.3g} mm)"
            for other in for_both
        ]
        return f"{cause}: set {' or '.join(settings)}."
    if possible["plug"] and possible["socket"]:
        return (
            f"No unit suits both: the plug looks like {possible['plug'][0]}, and the socket like "
            f"{possible['socket'][0]}. Export both in one unit."
        )
    return "Check its scale."
