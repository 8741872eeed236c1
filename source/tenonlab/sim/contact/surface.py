"""Choose the points of a surface that are tested against the other part.

Two parts first touch where at least one of them is convex, and both are tested. So points crowd
along sharp edges, thin out as the surface flattens, and are sparse on flat and hollow faces.
"""

import itertools

import numpy as np
import trimesh
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from tenonlab.sim.contact.cfg import ContactCfg
from tenonlab.sim.contact.slivers import is_slender

_FLAT_ANGLE = 0.01  # rad; an edge that bends less only divides a flat face
_OPEN_EDGE_ANGLE = np.pi / 4  # rad; an edge without exactly two faces counts as sharp
_SHARP_ANGLE = 0.2  # rad; among slivers, an edge that bends less gets points in proportion
_GOLDEN = 0.6180339887  # Its multiples spread evenly, modulo 1.
_SWEEP_DIRECTION = (0.03, 0.17, 1.0)  # skewed, so that few points tie


def box_points(boxes: np.ndarray, spacing: float) -> tuple[np.ndarray, np.ndarray]:
    """Points at most `spacing` metres apart on the edges of `boxes`, and their normals.

    `boxes` is (n, 10): centre, wxyz quaternion and half sizes.
    """
    points = [np.empty((0, 3))]
    normals = [np.empty((0, 3))]
    for box in boxes:
        centre = box[:3]
        rotation = Rotation.from_quat(box[[4, 5, 6, 3]])
        half = box[7:]
        on_cube = _cube_edge_points(np.ceil(2 * half / spacing).astype(int) + 1)
        points.append(rotation.apply(on_cube * half) + centre)
        normals.append(rotation.apply(trimesh.unitize(np.trunc(on_cube))))
    return np.vstack(points), np.vstack(normals)


def surface_points(
    mesh: trimesh.Trimesh, cfg: ContactCfg, stretch: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Points (n, 3), normals (n, 3) and tangents (n, 2, 3) of an outward-facing, merged mesh.

    `stretch` multiplies all the lengths in `cfg`, for a large part.
    """
    min_spacing = stretch * cfg.min_point_spacing
    max_spacing = stretch * cfg.max_point_spacing

    # Far more points than are needed: on corners, on ridges and on faces.
    corners = np.flatnonzero(mesh.vertex_defects > cfg.corner_angle)
    on_ridges, ridge_normals, ridge_tangents, bends = _ridges(mesh, min_spacing / 2)
    face_samples = int(mesh.area / (max_spacing / 3) ** 2) + 1
    on_faces, faces = trimesh.sample.sample_surface(mesh, face_samples, seed=0)[:2]
    points = np.vstack([mesh.vertices[corners], on_ridges, on_faces])
    normals = np.vstack([mesh.vertex_normals[corners], ridge_normals, mesh.face_normals[faces]])
    at_corners = np.zeros((len(corners), 2, 3))
    tangents = np.vstack([at_corners, ridge_tangents, _face_tangents(mesh, faces)])

    curvatures = _curvature(on_ridges, bends, stretch * cfg.curvature_radius)
    ridge_radii = 1 / np.maximum(curvatures, 1e-9)
    ridge_spacings = np.clip(ridge_radii / 2, min_spacing, max_spacing)
    spacings = np.concatenate(
        [np.full(len(corners), min_spacing), ridge_spacings, np.full(len(faces), max_spacing)]
    )

    # Sharpest first, and then in a sweep, which spaces the points more evenly than a random order.
    ridge_ranks = np.round(np.log2(ridge_spacings / cfg.min_point_spacing))
    ranks = np.concatenate(
        [np.full(len(corners), -np.inf), ridge_ranks, np.full(len(faces), np.inf)]
    )
    order = np.lexsort((points @ _SWEEP_DIRECTION, ranks))

    kept = _thin_out(points, normals, spacings, order, stretch * cfg.max_point_sag)
    return points[kept], normals[kept], tangents[kept]


def _face_tangents(mesh: trimesh.Trimesh, faces: np.ndarray) -> np.ndarray:
    along = trimesh.unitize(mesh.triangles[faces, 1] - mesh.triangles[faces, 0])
    return np.stack([along, np.cross(mesh.face_normals[faces], along)], axis=1)


def _cube_edge_points(counts: np.ndarray) -> np.ndarray:
    """Distinct points on the edges of the cube from -1 to 1, `counts[axis]` on each edge."""
    edges = []
    for axis in range(3):
        along = np.linspace(-1, 1, counts[axis])
        for signs in itertools.product((-1.0, 1.0), repeat=2):
            across = np.tile(signs, (len(along), 1))
            edges.append(np.insert(across, axis, along, axis=1))
    return np.unique(np.vstack(edges), axis=0)


def _thin_out(
    points: np.ndarray, normals: np.ndarray, spacings: np.ndarray, order: np.ndarray, max_sag: float
) -> list[int]:
    """Keep each point in `order` unless one that was kept before represents it."""
    tree = KDTree(points)
    covered = np.zeros(len(points), bool)
    kept = []
    for index in order.tolist():
        if covered[index]:
            continue
        kept.append(index)
        near = np.array(tree.query_ball_point(points[index], spacings[index]))
        sags = np.einsum("ij,ij->i", normals[near], points[near] - points[index])
        covered[near[sags < max_sag]] = True
    return kept


def _ridges(mesh: trimesh.Trimesh, step: float) -> tuple[np.ndarray, ...]:
    """Points `step` apart on the sharp edges, with normals, tangents and bends (angle × length)."""
    ends, angles, normals = _sharp_edges(mesh)
    lengths = np.linalg.norm(ends[:, 1] - ends[:, 0], axis=1)
    steps = np.full(len(ends), step)
    phases = np.full(len(ends), 0.5)
    if is_slender(mesh):
        # A cylinder then gets as many points from 600 sides as from 30, and not in rings.
        steps *= np.maximum(_SHARP_ANGLE / angles, 1)
        phases = np.where(angles < _SHARP_ANGLE, np.arange(len(ends)) * _GOLDEN % 1, phases)
    counts = np.maximum(np.ceil(lengths / steps).astype(int), 1)
    first_point = np.cumsum(counts) - counts

    edge = np.repeat(np.arange(len(ends)), counts)
    along = (np.arange(len(edge)) - first_point[edge] + phases[edge]) / counts[edge]
    points = ends[edge, 0] + along[:, None] * (ends[edge, 1] - ends[edge, 0])
    bends = angles * lengths / counts
    tangents = np.zeros((len(ends), 2, 3))
    tangents[:, 0] = trimesh.unitize(ends[:, 1] - ends[:, 0])
    return points, normals[edge], tangents[edge], bends[edge]


def _sharp_edges(mesh: trimesh.Trimesh) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The ends (n, 2, 3), angles (n,) and normals (n, 3) of the convex and the open edges."""
    convex = mesh.face_adjacency_convex & (mesh.face_adjacency_angles > _FLAT_ANGLE)
    faces_on_edge = np.bincount(mesh.edges_unique_inverse)[mesh.edges_unique_inverse]
    open_edges = np.flatnonzero(faces_on_edge != 2)

    ends = mesh.vertices[np.vstack([mesh.face_adjacency_edges[convex], mesh.edges[open_edges]])]
    open_angles = np.full(len(open_edges), _OPEN_EDGE_ANGLE)
    angles = np.concatenate([mesh.face_adjacency_angles[convex], open_angles])
    convex_normals = mesh.face_normals[mesh.face_adjacency[convex]].sum(axis=1)
    normals = np.vstack([convex_normals, mesh.face_normals[open_edges // 3]])
    normals /= np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-9)
    return ends, angles, normals


def _curvature(points: np.ndarray, bends: np.ndarray, radius: float) -> np.ndarray:
    """The bend within `radius` of each point, over a disc's area: 1/R on any mesh of a cylinder."""
    # Pooling in voxels first bounds the number of neighbours on a finely meshed fillet.
    coordinates = np.floor(points / (radius / 2)).astype(np.int64)
    keys = coordinates @ [1 << 40, 1 << 20, 1]
    _, first_in_voxel, voxel_of_point = np.unique(keys, return_index=True, return_inverse=True)
    own = np.bincount(voxel_of_point, bends)
    one, other = KDTree(points[first_in_voxel]).query_pairs(radius, output_type="ndarray").T
    total = own + np.bincount(one, own[other], len(own)) + np.bincount(other, own[one], len(own))
    return total[voxel_of_point] / (np.pi * radius**2)
