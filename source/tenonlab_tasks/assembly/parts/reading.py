"""The files of an assembly, as two meshes in metres. What cannot be a part is refused."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tenonlab.base.errors import ConfigError, FileError
from tenonlab.base.notices import warn_once
from tenonlab_tasks.assembly.parts import built_in, formats, selection, sizes, suffixes
from tenonlab_tasks.assembly.parts.formats.common import Polygons, Solid
from tenonlab_tasks.assembly.parts.pair import Pair, Provenance
from tenonlab_tasks.assembly.parts.polygons import Mesh, surface_area, triangulate
from tenonlab_tasks.assembly.parts.repair import is_cut_short
from tenonlab_tasks.assembly.parts.settings import names_of_solids
from tenonlab_tasks.assembly.parts.sizes import METRES_PER_UNIT, Size
from tenonlab_tasks.assembly.parts.source import Source
from tenonlab_tasks.assembly.parts.tessellation import fine_enough
from tenonlab_tasks.assembly.parts.union import unite

_SOLID_DEVIATION = 0.05e-3  # m from the surfaces of a STEP file that is no part
_MAX_AREA = 200  # times the longest side squared. A cube has 6, and a dense heat sink about 60.


class _Share(NamedTuple):
    """What one file gives to one role."""

    role: str
    path: Path
    pieces: list[Polygons]

    @property
    def unit(self) -> str | None:
        return self.pieces[0].unit

    @property
    def points(self) -> np.ndarray:
        return np.concatenate([piece.vertices[piece.corners] for piece in self.pieces])

    @property
    def size(self) -> Size:
        return Size(self.role, self.path, _longest_side(self.points))


def read_pair(source: Source, units: str, axis: str = "+z") -> Pair:
    """Read an assembly's files, or build its built-in parts.

    Args:
        source: Where the assembly comes from.
        units: The unit of length of the files that state none: "m", "cm", "mm" or "in".
        axis: The way out. STEP is tessellated to suit the clearance across it.
    """
    unit = str(units).strip().lower()
    if unit not in METRES_PER_UNIT:
        choices = ", ".join(METRES_PER_UNIT)
        raise ConfigError(f"task.units cannot be '{units}'. Choose from: {choices}.")
    if source.is_built_in:
        return Pair(*built_in.build(source.name), Provenance())
    if any(map(suffixes.is_step, source.files)):
        return fine_enough(source.name, partial(_read, source, unit), axis)
    return _read(source, unit, deviation=None)


def read_solid(path: Path, units: str | None, largest: float) -> Mesh:
    """All that one file holds, as one mesh in metres.

    Args:
        path: The file.
        units: Its unit of length, if it states none. None: metres.
        largest: m. A longer mesh is refused, as is one of under 2 mm.
    """
    polygons = formats.read(path, _SOLID_DEVIATION)
    length = _longest_side(polygons.vertices[polygons.corners])
    pieces = _all_pieces(polygons)
    stated = polygons.unit
    if suffixes.is_gltf(path) and length > largest:  # See `_doubting_gltf`.
        stated = None
        pieces = [replace(piece, unit=None) for piece in pieces]
    if stated and units not in (None, stated):
        warn_once(f"{path} states its unit, {stated}, so `units: {units}` is not used.")
    metres = length * _scale(stated, units or "m")
    if not sizes.SMALLEST <= metres <= largest:
        cure = "Export it again." if stated else "Give it `units`: m, cm, mm or in."
        raise ConfigError(
            f"{path} is {metres:.3g} m across, and must be {sizes.SMALLEST:g} to {largest:g} m. "
            f"{cure}"
        )
    return unite([_in_metres(path, piece, units or "m") for piece in pieces])


def _read(source: Source, unit: str, deviation: float | None) -> Pair:
    shares, names = _shares(source, deviation)
    shares = _doubting_gltf(shares)
    sizes.check_unit([share.size for share in shares if share.unit is None], unit)
    parts = {}
    for role in ("plug", "socket"):
        own = [share for share in shares if share.role == role]
        _check_size(own, unit)
        meshes = [_in_metres(share.path, piece, unit) for share in own for piece in share.pieces]
        parts[role] = unite(meshes)
    units = {share.path: share.unit for share in shares}
    return Pair(parts["plug"], parts["socket"], Provenance(units, names, deviation))


def _shares(source: Source, deviation: float | None) -> tuple[list[_Share], dict[str, str]]:
    """The plug's share and the socket's, and the names of their solids if one file holds both."""
    plug_names, socket_names = names_of_solids(source)
    read = formats.read if deviation is None else partial(formats.read, deviation=deviation)
    if not source.is_one_file:
        roles = ["plug"] + ["socket"] * len(source.sockets)
        files = zip(roles, source.files, strict=True)
        return [_Share(role, path, _all_pieces(read(path))) for role, path in files], {}

    (path,) = source.files
    polygons = read(path)
    plug, socket = selection.split(path, polygons.solids, plug_names, socket_names)
    chosen = {"plug": plug, "socket": socket}
    shares = [_Share(role, path, _pieces(polygons, solids)) for role, solids in chosen.items()]
    names = {role: selection.listing(solids, polygons.solids) for role, solids in chosen.items()}
    return shares, names


def _all_pieces(polygons: Polygons) -> list[Polygons]:
    # A mesh's groups may be anything, such as its colours, so it is taken whole.
    return [polygons] if polygons.unit is None else _pieces(polygons, list(polygons.solids))


def _pieces(polygons: Polygons, solids: list[Solid]) -> list[Polygons]:
    return [polygons.only(solid.start, solid.stop) for solid in solids]


def _doubting_gltf(shares: list[_Share]) -> list[_Share]:
    """Many exporters write millimetres as glTF's metres. Such a file states no unit after all."""
    doubted = {
        share.path
        for share in shares
        if suffixes.is_gltf(share.path) and not sizes.is_possible(share.role, share.size.length)
    }
    return [
        share._replace(pieces=[replace(piece, unit=None) for piece in share.pieces])
        if share.path in doubted
        else share
        for share in shares
    ]


def _scale(stated: str | None, given: str) -> float:
    """To metres. A file that states its unit has been read in those already."""
    return 1.0 if stated else METRES_PER_UNIT[given]


def _longest_side(points: np.ndarray) -> float:
    with np.errstate(over="ignore"):  # A size that overflows is refused like any other.
        return float(np.ptp(points, axis=0).max())


def _in_metres(path: Path, polygons: Polygons, unit: str) -> Mesh:
    vertices = polygons.vertices * _scale(polygons.unit, unit)
    faces = triangulate(vertices, polygons.corners, polygons.sizes)
    if surface_area(vertices[faces]) > _MAX_AREA * _longest_side(vertices[polygons.corners]) ** 2:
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


def _check_size(shares: list[_Share], unit: str) -> None:
    """Refuse a part of an impossible size, where no setting of the unit would help."""
    role = shares[0].role
    size = _longest_side(
        np.concatenate([share.points * _scale(share.unit, unit) for share in shares])
    )
    if sizes.is_possible(role, size):
        return
    if len(shares) > 1:
        cure = "Export all its files in the assembled pose, about one origin."
    else:
        cure = (
            f"The file states its unit, {shares[0].unit}. If that is wrong, export it again. "
            "If not, export only the plug and the parts round it."
        )
    files = ", ".join(str(share.path) for share in shares)
    raise ConfigError(
        f"{files}: the {role} is {size:.3g} m across, and {sizes.allowed(role)}. {cure}"
    )
