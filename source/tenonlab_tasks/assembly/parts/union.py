"""Several solids as one part."""

from collections.abc import Sequence

import numpy as np
from manifold3d import Manifold, Mesh64, OpType

from tenonlab_tasks.assembly.parts.polygons import Mesh
from tenonlab_tasks.assembly.parts.repair import repair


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
        solids.append(Manifold(Mesh64(surface.vertices, surface.faces.astype(np.uint64))))
    union = Manifold.batch_boolean(solids, OpType.Add).to_mesh64()
    vertices = np.array(union.vert_properties)[:, :3] + origin
    return _unshared(vertices[np.array(union.tri_verts, int)])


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
