"""The points of a surface that are tested against the other part, in a tree of bounding spheres.

Two parts first touch where at least one of them is convex, and both are tested. So points crowd along sharp edges,
thin out as the surface flattens, and are sparse on flat and hollow faces.
"""

import itertools
from dataclasses import dataclass

import numpy as np
import trimesh
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from tenonlab.sim.contact.lanes import LANES

_CLOSEST, _FARTHEST = (
    0.2e-3,
    3e-3,
)  # m between points on a blade and on a flat face; a square edge gets 0.4 mm
_SAG = 0.06e-3  # m by which the surface may stand proud of a point that stands for it
_BEND_RADIUS = 0.8e-3  # m over which curvature is averaged
_CORNER = 0.5  # rad of angle defect
_BOX_SPACING = 1.5e-3


@dataclass(frozen=True)
class PointTree:
    """Blocks of sibling spheres, the topmost first. In a block without children, the spheres are the points."""

    centres: np.ndarray  # (n, 3, LANES) float32
    radii: np.ndarray  # (n, LANES) float32; hugely negative in a lane that is not used
    normals: np.ndarray  # (n, 3, LANES) float32 outward directions of points
    children: (
        np.ndarray
    )  # (n,) int32 blocks from this one to its first lane's child, which the others follow; or 0


def point_tree(points: np.ndarray, normals: np.ndarray) -> PointTree:
    def split(group: np.ndarray, size: int) -> list[np.ndarray]:
        """Compact parts, all but the last of `size` points."""
        if len(group) <= size:
            return [group]
        group = group[
            np.argsort(points[group, np.ptp(points[group], axis=0).argmax()], kind="stable")
        ]
        middle = (len(group) + 2 * size - 1) // (2 * size) * size
        return split(group[:middle], size) + split(group[middle:], size)

    groups, blocks = [np.arange(len(points))], []
    for block, group in enumerate(groups):  # The list grows as it is walked.
        centres, radii, outward, child = (
            np.zeros((3, LANES)),
            np.full(LANES, -1e6),
            np.zeros((3, LANES)),
            0,
        )
        if len(group) <= LANES:
            centres[:, : len(group)], radii[: len(group)] = points[group].T, 0.0
            outward[:, : len(group)] = normals[group].T
        else:
            child, parts = (
                len(groups) - block,
                split(group, LANES ** (int(np.log(len(group) - 0.5) / np.log(LANES)))),
            )
            groups += parts
            for lane, part in enumerate(parts):
                centres[:, lane] = (points[part].min(axis=0) + points[part].max(axis=0)) / 2
                radii[lane] = np.linalg.norm(points[part] - centres[:, lane], axis=1).max()
        blocks.append((centres, radii, outward, child))
    kinds = (np.float32, np.float32, np.float32, np.int32)
    return PointTree(
        *(
            np.array(column, kind)
            for column, kind in zip(zip(*blocks, strict=True), kinds, strict=True)
        )
    )


def box_points(boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Points along the edges of boxes (centre, wxyz, half sizes), and their normals."""
    points, normals = [np.empty((0, 3))], [np.empty((0, 3))]
    for box in boxes:
        half, edges = box[7:], []
        for axis, signs in itertools.product(range(3), itertools.product((-1.0, 1.0), repeat=2)):
            along = np.linspace(-1, 1, int(np.ceil(2 * half[axis] / _BOX_SPACING)) + 1)
            edges.append(np.insert(np.tile(signs, (len(along), 1)), axis, along, axis=1))
        unit, turn = np.unique(np.vstack(edges), axis=0), Rotation.from_quat(box[[4, 5, 6, 3]])
        points.append(turn.apply(unit * half) + box[:3])
        normals.append(turn.apply(trimesh.unitize(np.trunc(unit))))
    return np.vstack(points), np.vstack(normals)


def surface_points(mesh: trimesh.Trimesh, scale: float) -> tuple[np.ndarray, np.ndarray]:
    """Points and normals of an outward-facing, merged mesh. `scale` stretches all spacings, for a large part."""
    ridge, ridge_normals, bend = _ridges(mesh, scale * _CLOSEST / 2)
    radius = 1 / np.maximum(_curvature(ridge, bend, scale * _BEND_RADIUS), 1e-9)
    corner = np.flatnonzero(mesh.vertex_defects > _CORNER)
    face, owner = trimesh.sample.sample_surface(
        mesh, int(mesh.area / (scale * _FARTHEST / 3) ** 2) + 1, seed=0
    )[:2]

    points = np.vstack([mesh.vertices[corner], ridge, face])
    normals = np.vstack([mesh.vertex_normals[corner], ridge_normals, mesh.face_normals[owner]])
    reach = np.concatenate([np.zeros(len(corner)), radius / 2, np.full(len(face), np.inf)])
    reach = np.clip(reach, scale * _CLOSEST, scale * _FARTHEST)
    # Sharpest first, and then in a sweep, which spaces the points more evenly than a random order would.
    rank = np.concatenate(
        [np.full(len(corner), -np.inf), np.round(np.log2(reach[len(corner) :] / _CLOSEST))]
    )
    rank[-len(face) :] = np.inf
    order = np.lexsort((points @ [0.03, 0.17, 1.0], rank))

    tree, covered, kept = KDTree(points), np.zeros(len(points), bool), []
    for index in order.tolist():
        if not covered[index]:
            kept.append(index)
            near = np.array(tree.query_ball_point(points[index], reach[index]))
            proud = np.einsum("ij,ij->i", normals[near], points[near] - points[index])
            covered[near[proud < scale * _SAG]] = True
    return points[kept], normals[kept]


def _ridges(mesh: trimesh.Trimesh, step: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Dense points on convex and open edges, with their normals and their shares of angle times length."""
    convex = mesh.face_adjacency_convex & (mesh.face_adjacency_angles > 0.01)
    # An edge without exactly two faces has no angle to go by, so it counts as sharp.
    odd = np.flatnonzero(np.bincount(mesh.edges_unique_inverse)[mesh.edges_unique_inverse] != 2)
    ends = mesh.vertices[np.vstack([mesh.face_adjacency_edges[convex], mesh.edges[odd]])]
    angles = np.concatenate([mesh.face_adjacency_angles[convex], np.full(len(odd), np.pi / 4)])
    normals = np.vstack(
        [mesh.face_normals[mesh.face_adjacency[convex]].sum(axis=1), mesh.face_normals[odd // 3]]
    )
    normals /= np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), 1e-9)

    lengths = np.linalg.norm(ends[:, 1] - ends[:, 0], axis=1)
    counts = np.maximum(np.ceil(lengths / step).astype(int), 1)
    edge = np.repeat(np.arange(len(ends)), counts)
    along = (np.arange(len(edge)) - (np.cumsum(counts) - counts)[edge] + 0.5) / counts[edge]
    points = ends[edge, 0] + along[:, None] * (ends[edge, 1] - ends[edge, 0])
    return points, normals[edge], (angles * lengths / counts)[edge]


def _curvature(points: np.ndarray, bend: np.ndarray, radius: float) -> np.ndarray:
    """The bend within `radius` of each point, over a disc's area: 1/R on a cylinder, however it is meshed."""
    # Pooling in voxels first bounds the number of neighbours on a finely meshed fillet.
    voxels = np.floor(points / (radius / 2)).astype(np.int64)
    _, member, voxel = np.unique(
        voxels @ [1 << 40, 1 << 20, 1], return_index=True, return_inverse=True
    )
    own = np.bincount(voxel, bend)
    one, other = KDTree(points[member]).query_pairs(radius, output_type="ndarray").T
    total = own + np.bincount(one, own[other], len(own)) + np.bincount(other, own[one], len(own))
    return total[voxel] / (np.pi * radius**2)
