"""Several solids as one part."""

from collections.abc import Sequence

import numpy as np
from manifold3d import Manifold, Mesh64, OpType
from trimesh.graph import connected_component_labels
from trimesh.intersections import slice_faces_plane

from tenonlab_tasks.assembly.parts.edges import Edges
from tenonlab_tasks.assembly.parts.polygons import Mesh, vector_areas
from tenonlab_tasks.assembly.parts.repair import Surface, repair

_WIDEST_CRACK = 0.1e-3  # m


def unite(meshes: Sequence[Mesh]) -> Mesh:
    """The union of meshes in metres. It has no face where two of them touch or overlap.

    If one is not closed, as when each is a face of one body, they are only put together.
    """
    if len(meshes) == 1:
        return meshes[0]
    # Repair works best near the origin, and the files' may be far away.
    origin = meshes[0].triangles[0, 0].round(3)
    solids = []
    for mesh in meshes:
        surface = repair(mesh.vertices - origin, mesh.faces, fill=False)
        if not _is_closed(surface.faces):
            return _unshared(np.concatenate([mesh.triangles for mesh in meshes]))
        solids.append(_solid(surface))
    union = Mesh.of(Manifold.batch_boolean(solids, OpType.Add))
    if not len(union.faces):  # The solids are flat, for which they are refused later.
        return meshes[0]
    return _unshared(union.triangles[~_in_crack(union)] + origin)


def within_box(mesh: Mesh, bounds: np.ndarray) -> Mesh:
    """What lies of a mesh within `bounds`, (2, 3). One that is not closed is cut open."""
    surface = repair(mesh.vertices, mesh.faces)
    low, high = bounds
    if _is_closed(surface.faces):
        return Mesh.of(_solid(surface) ^ Manifold.cube(high - low).translate(low))
    cut = Mesh(surface.vertices, surface.faces)
    for inwards, corner in zip([*np.eye(3), *-np.eye(3)], [low] * 3 + [high] * 3, strict=True):
        cut = Mesh(*slice_faces_plane(*cut, inwards, corner)[:2])
    return cut


def _solid(surface: Surface) -> Manifold:
    return Manifold(Mesh64(surface.vertices, surface.faces.astype(np.uint64)))


def _in_crack(mesh: Mesh) -> np.ndarray:
    """(F,) the faces of thin voids, as between the facets of a bore and of its shaft."""
    labels = connected_component_labels(Edges.of(mesh.faces).vertices, len(mesh.vertices))
    shell = labels[mesh.faces[:, 0]]
    areas = vector_areas(mesh.triangles)
    volume = np.bincount(shell, np.einsum("ij,ij->i", mesh.triangles[:, 0], areas) / 3)
    area = np.bincount(shell, np.linalg.norm(areas, axis=1))
    return ((volume < 0) & (-volume < _WIDEST_CRACK * area / 2))[shell]


def _is_closed(faces: np.ndarray) -> bool:
    """Whether each edge is run along once each way."""
    edges = np.stack([faces, np.roll(faces, 1, axis=1)], axis=2).reshape(-1, 2)
    forwards = np.unique(edges, axis=0)
    backwards = np.unique(edges[:, ::-1], axis=0)
    return 0 < len(forwards) == len(edges) and np.array_equal(forwards, backwards)


def _unshared(triangles: np.ndarray) -> Mesh:
    """With corners of its own for each face, as in an STL, so that welding is no defect."""
    vertices = triangles.reshape(-1, 3)
    return Mesh(vertices, np.arange(len(vertices)).reshape(-1, 3))
