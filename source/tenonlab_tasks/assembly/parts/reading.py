"""The two meshes of an assembly, as triangles in metres. What cannot be a part is refused."""

from pathlib import Path

import numpy as np

from tenonlab.base.errors import ConfigError, FileError
from tenonlab_tasks.assembly.parts import built_in, formats
from tenonlab_tasks.assembly.parts.catalogue import Source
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
    return _read_part(source.plug, "plug", unit), _read_part(source.socket, "socket", unit)


def _read_part(path: Path, role: str, unit: str) -> Mesh:
    polygons = formats.read(path)
    with np.errstate(over="ignore"):  # A size that overflows is refused like any other.
        size_in_file = float(np.ptp(polygons.vertices[polygons.corners], axis=0).max())
    _check_size(path, role, size_in_file, unit)

    scale = _METRES_PER_UNIT[unit]
    vertices = polygons.vertices * scale
    faces = triangulate(vertices, polygons.corners, polygons.sizes)
    if surface_area(vertices[faces]) > _MAX_AREA * (size_in_file * scale) ** 2:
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


def _check_size(path: Path, role: str, size_in_file: float, unit: str) -> None:
    """Refuse a part of an impossible size, naming the units in which it would be possible."""
    sizes = {other: size_in_file * _METRES_PER_UNIT[other] for other in _LIKELIEST_UNITS}
    possible = [other for other, size in sizes.items() if _MIN_SIZE <= size <= _MAX_SIZE[role]]
    if unit in possible:
        return

    cure = "Check its scale."
    if possible:
        cause = "It looks like millimetres" if possible[0] == "mm" else "Its units look different"
        settings = [f"task.units={other} ({sizes[other] * 1e3:.3g} mm)" for other in possible]
        cure = f"{cause}: set {' or '.join(settings)}."
    raise ConfigError(
        f"{path} is {sizes[unit]:.3g} m across with task.units={unit}, "
        f"and a {role} must be {_MIN_SIZE * 1e3:g} to {_MAX_SIZE[role] * 1e3:g} mm. {cure}"
    )
