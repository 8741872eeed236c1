"""Which side of each face is outside, judged from the shape: a file's normals cannot be trusted.

A patch is a set of faces that are joined by edges of exactly two faces. trimesh's `fix_normals`
would not do: it needs networkx, turns a cavity into a body, and leaves open patches undecided.
"""

import numpy as np
from trimesh.graph import connected_component_labels

from tenonlab_tasks.assembly.parts.edges import Edges
from tenonlab_tasks.assembly.parts.polygons import bounds_of, vector_areas

_PROBES_PER_PATCH = 5
# Past this many rays times faces, the smallest patches keep the winding that they came with.
_MAX_RAY_TESTS = 20_000_000
_MIN_PATCHES_TESTED = 8
# These two keep a ray off the edges of a regular mesh.
_SKEW = np.array([0.0213, 0.0371, 0.0289])
_NEAR_CENTRE = np.array([0.31, 0.33, 0.36])  # weights of a face's corners
_OWN_FACE = 1e-6  # m. A crossing this near is the face from which the ray starts.


def flip(faces: np.ndarray, which: np.ndarray) -> np.ndarray:
    """The faces (F, 3), with those of the mask `which` (F,) wound the other way."""
    return np.where(which[:, None], faces[:, ::-1], faces)


def patches(faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each of the faces (F, 3): its patch, and whether it is wound against most of that."""
    edges = Edges.of(faces)
    shared = np.flatnonzero(edges.uses == 2)
    edge, twin = shared[np.argsort(edges.ids[shared], kind="stable")].reshape(-1, 2).T
    # Neighbours that are wound alike run along their edge in opposite directions.
    disagree = edges.starts[edge] == edges.starts[twin]

    # Node f is a face as it is, and node f + F the same face flipped. Links join nodes that agree.
    num_faces = len(faces)
    num_nodes = 2 * num_faces
    links = np.column_stack([edge // 3, twin // 3 + num_faces * disagree])
    flipped_links = (links + num_faces) % num_nodes
    side = connected_component_labels(np.vstack([links, flipped_links]), num_nodes)
    side_as_given = side[:num_faces]
    side_if_flipped = side[num_faces:]

    _, patch = np.unique(np.minimum(side_as_given, side_if_flipped), return_inverse=True)
    on_second_side = side_as_given > side_if_flipped
    second_side_is_larger = np.bincount(patch, on_second_side) > np.bincount(patch) / 2
    return patch, on_second_side ^ second_side_is_larger[patch]


def inside_out(
    vertices: np.ndarray, faces: np.ndarray, patch: np.ndarray
) -> tuple[np.ndarray, int]:
    """Find the faces that point into the material.

    A closed patch is a body, or a cavity if it lies wholly inside an odd number of others. Bodies
    may overlap. An open patch points outwards if rays along its normals cross the surface an even
    number of times.

    Args:
        vertices: (V, 3) in metres.
        faces: (F, 3) indices of vertices. Each patch is wound one way.
        patch: (F,) the patch of each face.

    Returns:
        A mask (F,) of those faces, and the number of cavities.
    """
    triangles = vertices[faces]
    normals = vector_areas(triangles)
    is_closed = _closed_patches(faces, patch, len(vertices))
    signed_volumes = np.bincount(patch, np.einsum("ij,ij->i", triangles[:, 0], normals))
    inwards = is_closed & (signed_volumes < 0)
    if len(is_closed) == 1 and is_closed[0]:
        return inwards[patch], 0

    faces_of = np.split(np.argsort(patch, kind="stable"), np.cumsum(np.bincount(patch))[:-1])
    lows, highs = np.stack([bounds_of(triangles[own]) for own in faces_of], axis=1)
    open_surface = triangles[~is_closed[patch]]
    areas = np.linalg.norm(normals, axis=1)
    largest_first = np.argsort(-np.bincount(patch, areas), kind="stable")
    num_tested = max(_MAX_RAY_TESTS // (_PROBES_PER_PATCH * len(faces)), _MIN_PATCHES_TESTED)

    num_cavities = 0
    for index in largest_first[:num_tested]:
        own = faces_of[index]
        if not is_closed[index]:
            inwards[index] = _points_inwards(triangles, own, areas[own])
            continue
        bounds_enclose = (lows < lows[index]).all(axis=1) & (highs > highs[index]).all(axis=1)
        around = np.flatnonzero(is_closed & bounds_enclose)
        shells = [open_surface, *(triangles[faces_of[other]] for other in around)]
        if _is_cavity(triangles[own], shells):
            inwards[index] = not inwards[index]
            num_cavities += 1
    return inwards[patch], num_cavities


def _closed_patches(faces: np.ndarray, patch: np.ndarray, num_vertices: int) -> np.ndarray:
    # With a copy of each vertex for each patch, an edge has only one patch's faces on it.
    copies = patch[:, None].astype(np.int64) * num_vertices + faces
    _, separated_faces = np.unique(copies, return_inverse=True)
    is_unpaired = Edges.of(separated_faces.reshape(-1, 3)).uses % 2
    return np.bincount(np.repeat(patch, 3), is_unpaired) == 0


def _is_cavity(triangles: np.ndarray, shells: list[np.ndarray]) -> bool:
    """Whether an odd number of the shells enclose the triangles, judging by their extremes."""
    points = triangles.reshape(-1, 3)
    extremes = points[np.append(points.argmin(axis=0), points.argmax(axis=0))]
    return sum(_encloses(shell, extremes) for shell in shells) % 2 == 1


def _encloses(shell: np.ndarray, points: np.ndarray) -> bool:
    return all((_crossings(shell, point, _SKEW) > 0).sum() % 2 for point in points)


def _points_inwards(triangles: np.ndarray, own: np.ndarray, own_areas: np.ndarray) -> bool:
    """A vote among a few of the faces `own`, which are spread evenly over their area."""
    area_so_far = np.cumsum(own_areas)
    marks = area_so_far[-1] * (np.arange(_PROBES_PER_PATCH) + 0.5) / _PROBES_PER_PATCH
    probes = np.searchsorted(area_so_far, marks)
    return sum(_outwardness(triangles, own[probe]) for probe in probes if own_areas[probe] > 0) < 0


def _outwardness(triangles: np.ndarray, face: int) -> int:
    """1 if the face has air in front and material behind, -1 for the reverse, and else 0."""
    normal = vector_areas(triangles[face, None])[0]
    direction = normal / np.linalg.norm(normal) + _SKEW
    distances = _crossings(triangles, _NEAR_CENTRE @ triangles[face], direction)
    material_behind = (distances < -_OWN_FACE).sum() % 2
    material_in_front = (distances > _OWN_FACE).sum() % 2
    return int(material_behind - material_in_front)


def _crossings(triangles: np.ndarray, point: np.ndarray, direction: np.ndarray) -> np.ndarray:
    """The signed distances from `point` at which a line crosses the triangles."""
    # A frame whose first axis is the line. The SVD supplies two more that are square to it.
    _, _, frame = np.linalg.svd(direction[None])
    frame[0] = direction / np.linalg.norm(direction)
    along, x, y = (frame @ (triangles - point).reshape(-1, 3).T).reshape(3, -1, 3)

    # The line's barycentric weights in each triangle, unscaled. Inside it, they share a sign.
    following = [1, 2, 0]
    preceding = [2, 0, 1]
    weights = x[:, following] * y[:, preceding] - x[:, preceding] * y[:, following]
    hit = np.abs(np.sign(weights).sum(axis=1)) == 3
    return (weights[hit] * along[hit]).sum(axis=1) / weights[hit].sum(axis=1)
