"""A mesh made ready for contact, and its entry in the cache."""

import hashlib
from dataclasses import dataclass, field, fields
from pathlib import Path

import numpy as np
import trimesh

from tenonlab.base.errors import ConfigError
from tenonlab.base.files import cached, check_version
from tenonlab.base.progress import progress_bar
from tenonlab.sim.contact.field import Field
from tenonlab.sim.contact.measure import CELL, bake_field
from tenonlab.sim.contact.surface import PointTree, point_tree, surface_points

_VERSION = 4  # Raise it when the stored arrays, or the way they are made, change.
_LARGEST = 2.0  # m


@dataclass(frozen=True, eq=False)
class Shape:
    """The distance field and the surface points of one mesh, in the mesh's own frame."""

    field: Field
    points: PointTree


@dataclass(frozen=True, eq=False)
class PartPair:
    """Two parts that collide, and boxes that move with the held one (a gripper) and collide with the fixed one.

    `held_boxes` is (n, 10): centre, wxyz quaternion and half sizes, in the held mesh's frame.
    """

    held: Shape
    fixed: Shape
    held_boxes: np.ndarray = field(default_factory=lambda: np.empty((0, 10)))

    def __post_init__(self) -> None:
        boxes = self.held_boxes
        shaped = boxes.shape[1:] == (10,) and np.isfinite(boxes).all()
        if not (shaped and boxes[:, 3:7].any(axis=1).all() and (boxes[:, 7:] > 0).all()):
            raise ConfigError(
                "held_boxes must be (n, 10) and finite: centre, wxyz quaternion, positive half sizes."
            )


def bake(vertices: np.ndarray, faces: np.ndarray) -> Shape:
    """The shape of a triangle mesh in metres, from the cache if this mesh has been baked before."""
    vertices, faces = np.ascontiguousarray(vertices, "<f8"), np.ascontiguousarray(faces, "<i8")
    _check(vertices, faces)
    digest = hashlib.sha256(
        len(vertices).to_bytes(8) + vertices.tobytes() + faces.tobytes()
    ).hexdigest()[:32]
    return cached(
        f"shapes/{digest}-v{_VERSION}.npz", lambda path: _write(path, vertices, faces), _read
    )


def _check(vertices: np.ndarray, faces: np.ndarray) -> None:
    if vertices.shape[1:] != (3,) or faces.shape[1:] != (3,) or not len(faces):
        raise ConfigError(
            f"A mesh needs (V, 3) vertices and (F, 3) faces, not {vertices.shape} and {faces.shape}."
        )
    if not np.isfinite(vertices).all() or faces.min() < 0 or faces.max() >= len(vertices):
        raise ConfigError(
            "The mesh has a non-finite vertex, or a face that names no vertex. Export it again."
        )
    size = np.ptp(vertices[faces.ravel()], axis=0).max()
    if size > _LARGEST:
        raise ConfigError(
            f"The mesh is {size:.3g} m across, and the limit is {_LARGEST:g} m. Give it in metres."
        )


def _write(path: Path, vertices: np.ndarray, faces: np.ndarray) -> None:
    mesh = trimesh.Trimesh(vertices, faces)
    mesh.update_faces(mesh.area_faces > 1e-16)
    if not len(mesh.faces):
        raise ConfigError("No face of the mesh has any area. Export it again, in metres.")
    mesh.remove_unreferenced_vertices()
    if np.linalg.det(mesh.triangles - mesh.vertices.mean(axis=0)).sum() < 0:
        mesh.invert()
    with progress_bar("Baking a part's distance field", 1.1) as advance:
        distances = bake_field(mesh, advance)
        points = point_tree(*surface_points(mesh, scale=float(distances.cell) / CELL))
    with path.open("wb") as file:
        np.savez(file, version=_VERSION, **vars(distances), **vars(points))


def _read(path: Path) -> Shape:
    # The archive's checksums catch damage, which the kernels could not survive: they trust the indices.
    with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
        check_version(path, int(arrays["version"]), _VERSION)
        stored = [
            {entry.name: arrays[entry.name] for entry in fields(kind)}
            for kind in (Field, PointTree)
        ]
    return Shape(Field(**stored[0]), PointTree(**stored[1]))
