"""A mesh made ready for contact, and its entry in the cache."""

import hashlib
import math
from dataclasses import dataclass, field, fields
from pathlib import Path

import numpy as np
import trimesh

from tenonlab.base.errors import ConfigError
from tenonlab.base.files import cached, check_version
from tenonlab.base.notices import warn_once
from tenonlab.base.origin import refuse_unless_stored
from tenonlab.base.progress import progress_bar
from tenonlab.sim.contact.cfg import BAKE_FIELDS, DEFAULT_CFG, ContactCfg
from tenonlab.sim.contact.field import Field
from tenonlab.sim.contact.measure import bake_field, grid_volume
from tenonlab.sim.contact.point_tree import PointTree, point_tree
from tenonlab.sim.contact.surface import surface_points

_VERSION = 7  # Raise it when the stored arrays, or the way they are made, change.
_MAX_SIZE = 2.0  # m
_MOST_NODES = 50_000_000  # A bake takes about 60 bytes for each, besides the refined cells.
_MIN_FACE_AREA = 1e-16  # m²
_LARGE_CELL = 1e-3  # m; a part whose size forces larger cells than this gets sparser points too


@dataclass(frozen=True, eq=False)
class Shape:
    """The distance field and the surface points of one mesh, in the mesh's own frame."""

    field: Field
    points: PointTree


@dataclass(frozen=True, eq=False)
class PartPair:
    """Two parts that collide.

    Args:
        held: The part that moves.
        fixed: The part at rest.
        held_boxes: (n, 10) boxes that move with the held part and collide with the fixed one, as a
            gripper does: centre (m), wxyz quaternion and half sizes (m), in the held mesh's frame.
        cfg: This pair's own tolerances. None: those that `PartContact` is given.
    """

    held: Shape
    fixed: Shape
    held_boxes: np.ndarray = field(default_factory=lambda: np.empty((0, 10)))
    cfg: ContactCfg | None = None

    def __post_init__(self) -> None:
        if not _are_boxes(self.held_boxes):
            raise ConfigError(
                "held_boxes must be (n, 10) and finite: "
                "centre, wxyz quaternion, positive half sizes."
            )


def bake(vertices: np.ndarray, faces: np.ndarray, cfg: ContactCfg = DEFAULT_CFG) -> Shape:
    """Make a triangle mesh ready for contact. It need not be watertight.

    Args:
        vertices: (V, 3) positions, in metres.
        faces: (F, 3) indices into `vertices`.
        cfg: The resolution of the field and of the surface points.

    Returns:
        The shape, in the mesh's frame. It comes from the cache if this mesh has been baked at this
        resolution before.
    """
    vertices = np.ascontiguousarray(vertices, "<f8")
    faces = np.ascontiguousarray(faces, "<i8")
    _check_mesh(vertices, faces)
    _check_resolution(np.ptp(vertices[faces.ravel()], axis=0), cfg)
    name = f"shapes/{_digest(vertices, faces, cfg)}-v{_VERSION}.npz"
    return cached(name, lambda path: _write(path, _make_shape(vertices, faces, cfg)), _read)


def _are_boxes(boxes: np.ndarray) -> bool:
    if boxes.shape[1:] != (10,) or not np.isfinite(boxes).all():
        return False
    quats = boxes[:, 3:7]
    half_sizes = boxes[:, 7:]
    return bool(quats.any(axis=1).all() and (half_sizes > 0).all())


def _check_mesh(vertices: np.ndarray, faces: np.ndarray) -> None:
    if vertices.shape[1:] != (3,) or faces.shape[1:] != (3,) or not len(faces):
        raise ConfigError(
            "A mesh needs (V, 3) vertices and (F, 3) faces, "
            f"not {vertices.shape} and {faces.shape}."
        )
    if not np.isfinite(vertices).all() or faces.min() < 0 or faces.max() >= len(vertices):
        raise ConfigError(
            "The mesh has a non-finite vertex, or a face that names no vertex. Export it again."
        )
    size = np.ptp(vertices[faces.ravel()], axis=0).max()
    if size > _MAX_SIZE:
        raise ConfigError(
            f"The mesh is {size:.3g} m across, and the limit is {_MAX_SIZE:g} m. Give it in metres."
        )


def _check_resolution(extents: np.ndarray, cfg: ContactCfg) -> None:
    """Refuse a grid that is too large, and tell of a chosen `cell_size` that will not be met."""
    volume = grid_volume(extents, cfg)
    too_many = volume > _MOST_NODES * cfg.cell_size**3
    part = "A part of {:.0f} x {:.0f} x {:.0f} mm".format(*extents * 1e3)
    if too_many and cfg.max_nodes > _MOST_NODES:
        refuse_unless_stored(
            ConfigError(
                f"{part} needs more than the limit of {_MOST_NODES:,} nodes at "
                f"cell_size={cfg.cell_size:g}. Set max_nodes={_MOST_NODES} or less."
            )
        )
    cell = (volume / cfg.max_nodes) ** (1 / 3)
    if cell <= cfg.cell_size or cfg.cell_size == DEFAULT_CFG.cell_size:
        return
    cure = f"Raise cell_size: it would take more than the limit of {_MOST_NODES:,} nodes."
    if not too_many:
        cure = f"Set max_nodes={math.floor(volume / cfg.cell_size**3) + 1}, or raise cell_size."
    warn_once(
        f"{part} gets cells of {cell:.3g} m, not the contact's cell_size={cfg.cell_size:g}, "
        f"because max_nodes is {cfg.max_nodes:,}. {cure}"
    )


def _digest(vertices: np.ndarray, faces: np.ndarray, cfg: ContactCfg) -> str:
    resolution = np.array([getattr(cfg, name) for name in BAKE_FIELDS], "<f8")
    digest = hashlib.sha256(resolution.tobytes())
    digest.update(len(vertices).to_bytes(8))
    digest.update(vertices.tobytes())
    digest.update(faces.tobytes())
    return digest.hexdigest()[:32]


def _make_shape(vertices: np.ndarray, faces: np.ndarray, cfg: ContactCfg) -> Shape:
    mesh = outward_mesh(vertices, faces)
    # The field advances the bar by 1, and the rest stands for the surface points.
    with progress_bar("Baking a part's distance field", 1.1) as advance:
        distances = bake_field(mesh, cfg, advance)
        # Against `cell_size` alone, asking for finer cells than fit would thin the points out.
        stretch = max(1.0, float(distances.cell) / max(cfg.cell_size, _LARGE_CELL))
        points = point_tree(*surface_points(mesh, cfg, stretch))
    return Shape(distances, points)


def outward_mesh(vertices: np.ndarray, faces: np.ndarray) -> trimesh.Trimesh:
    """The mesh as it is baked: merged, without faces of no area, and facing outwards."""
    mesh = trimesh.Trimesh(vertices, faces)
    mesh.update_faces(mesh.area_faces > _MIN_FACE_AREA)
    if not len(mesh.faces):
        raise ConfigError("No face of the mesh has any area. Export it again, in metres.")
    mesh.remove_unreferenced_vertices()
    signed_volume = np.linalg.det(mesh.triangles - mesh.vertices.mean(axis=0)).sum() / 6
    if signed_volume < 0:
        mesh.invert()
    return mesh


def _write(path: Path, shape: Shape) -> None:
    with path.open("wb") as file:
        np.savez(file, version=_VERSION, **vars(shape.field), **vars(shape.points))


def _read(path: Path) -> Shape:
    # The kernels trust the indices, and could not survive damage. The archive's checksums catch it.
    with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
        check_version(path, int(arrays["version"]), _VERSION)
        distances = Field(*(arrays[entry.name] for entry in fields(Field)))
        points = PointTree(*(arrays[entry.name] for entry in fields(PointTree)))
    return Shape(distances, points)
