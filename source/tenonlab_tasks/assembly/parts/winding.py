"""Which side of each face is outside, judged from the shape, since a file's normals cannot be trusted."""

import numpy as np

from tenonlab_tasks.assembly.parts.edges import Edges, components
from tenonlab_tasks.assembly.parts.polygons import vector_areas

_PROBES = 5  # faces per patch
_MOST_RAY_TESTS = 20_000_000  # Past this many rays times faces, the smallest patches keep the winding they came with.
_SKEW = np.array(
    [0.0213, 0.0371, 0.0289]
)  # Keeps a ray along a normal off the edges of a regular mesh.


def flip(faces: np.ndarray, which: np.ndarray) -> np.ndarray:
    return np.where(which[:, None], faces[:, ::-1], faces)


def patches(faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each face: its patch, which extends over edges of two faces, and whether it is wound against most of it."""
    edges, count = Edges.of(faces), len(faces)
    shared = np.flatnonzero(edges.uses == 2)
    one, other = shared[np.argsort(edges.ids[shared], kind="stable")].reshape(-1, 2).T
    clash = edges.starts[one] == edges.starts[other]
    # Node f is a face as it is, and node f + count the same face flipped. Links join nodes that agree.
    ones, others = one // 3, other // 3 + count * clash
    side = components(
        2 * count, np.append(ones, ones + count), np.append(others, (others + count) % (2 * count))
    )
    patch = np.unique(np.minimum(side[:count], side[count:]), return_inverse=True)[1]
    against = side[:count] > side[count:]
    return patch, against ^ (np.bincount(patch, against) > np.bincount(patch) / 2)[patch]


def inside_out(
    vertices: np.ndarray, faces: np.ndarray, patch: np.ndarray
) -> tuple[np.ndarray, int]:
    """Which faces point into the material, given that each patch is wound one way; and the number of cavities.

    A closed shell is a body, or a cavity if it lies wholly inside an odd number of others. Bodies may overlap.
    An open patch points outwards if rays along its normals cross the surface an even number of times.
    """
    triangles = vertices[faces]
    areas = vector_areas(triangles)
    members = np.split(np.argsort(patch, kind="stable"), np.cumsum(np.bincount(patch))[:-1])
    # An index of its own for each patch's use of a vertex leaves only that patch's faces on an edge.
    apart = np.unique(patch[:, None].astype(np.int64) * len(vertices) + faces, return_inverse=True)[
        1
    ].reshape(-1, 3)
    closed = np.bincount(np.repeat(patch, 3), Edges.of(apart).uses % 2) == 0
    volume = np.bincount(patch, np.einsum("ij,ij->i", triangles[:, 0], areas))
    wrong, cavities = closed & (volume < 0), 0
    if len(members) == 1 and closed[0]:
        return wrong[patch], 0

    boxes = np.array(
        [[triangles[own].min(axis=(0, 1)), triangles[own].max(axis=(0, 1))] for own in members]
    )
    size = np.linalg.norm(areas, axis=1)
    largest = np.argsort(-np.bincount(patch, size), kind="stable")
    for index in largest[: max(_MOST_RAY_TESTS // (_PROBES * len(faces)), 8)]:
        own = members[index]
        if closed[index]:
            around = (
                closed
                & (boxes[:, 0] < boxes[index, 0]).all(axis=1)
                & (boxes[:, 1] > boxes[index, 1]).all(axis=1)
            )
            points = triangles[own].reshape(-1, 3)
            extremes = points[np.append(points.argmin(axis=0), points.argmax(axis=0))]
            shells = [
                triangles[~closed[patch]],
                *(triangles[members[other]] for other in np.flatnonzero(around)),
            ]
            if sum(_encloses(shell, extremes) for shell in shells) % 2:
                wrong[index], cavities = not wrong[index], cavities + 1
        else:
            total = np.cumsum(size[own])
            probes = own[np.searchsorted(total, total[-1] * (np.arange(_PROBES) + 0.5) / _PROBES)]
            wrong[index] = (
                sum(_outwardness(triangles, face) for face in probes if size[face] > 0) < 0
            )
    return wrong[patch], cavities


def _encloses(shell: np.ndarray, points: np.ndarray) -> bool:
    return all((_crossings(shell, point, _SKEW) > 0).sum() % 2 for point in points)


def _outwardness(triangles: np.ndarray, face: int) -> int:
    """1 if the face has air in front and material behind, -1 for the reverse, and 0 if the two sides are alike."""
    normal = vector_areas(triangles[face, None])[0]
    distances = _crossings(
        triangles, (0.31, 0.33, 0.36) @ triangles[face], normal / np.linalg.norm(normal) + _SKEW
    )
    return int((distances < -1e-6).sum() % 2 - (distances > 1e-6).sum() % 2)


def _crossings(triangles: np.ndarray, point: np.ndarray, direction: np.ndarray) -> np.ndarray:
    """The signed distances from `point` at which a line crosses the triangles."""
    frame = np.linalg.svd(direction[None])[2]
    frame[0] = direction / np.linalg.norm(direction)
    along, x, y = (frame @ (triangles - point).reshape(-1, 3).T).reshape(3, -1, 3)
    weights = x[:, [1, 2, 0]] * y[:, [2, 0, 1]] - x[:, [2, 0, 1]] * y[:, [1, 2, 0]]
    hit = np.abs(np.sign(weights).sum(axis=1)) == 3
    return (weights[hit] * along[hit]).sum(axis=1) / weights[hit].sum(axis=1)
