"""Surface points in a tree of bounding spheres, so that a search skips those that are far away."""

from dataclasses import dataclass

import numpy as np

from tenonlab.base.kernels import wp
from tenonlab.sim.contact.lanes import LANES

_UNUSED_RADIUS = -1e6  # m; such a sphere is far from everything

Stack = wp.types.vector(LANES * 8, int)
"""The blocks that a walk through a tree has yet to visit. It serves for LANES ** 8 points."""


@dataclass(frozen=True)
class PointTree:
    """Blocks of sibling spheres, the topmost first. In a block with no children, they are points.

    The children of a block's lanes are consecutive blocks.
    """

    centres: np.ndarray  # (blocks, 3, LANES) float32, m
    radii: np.ndarray  # (blocks, LANES) float32, m; hugely negative in a lane that is not used
    normals: np.ndarray  # (blocks, 3, LANES) float32: the points' outward directions
    tangents: np.ndarray  # (blocks, 2, 3, LANES) float32: see `point_tree`
    children: np.ndarray  # (blocks,) int32: blocks from this one to its first child, or 0 for none

    @property
    def blocks(self) -> int:
        return len(self.children)


def point_tree(
    points: np.ndarray, normals: np.ndarray, tangents: np.ndarray | None = None
) -> PointTree:
    """The tree of `points` (n, 3) with their `normals` (n, 3).

    `tangents` (n, 2, 3) are the directions in which the surface runs straight on from each point:
    two on a face, one on an edge, and none at a corner or by default. The others are zero.
    """
    if tangents is None:
        tangents = np.zeros((len(points), 2, 3))
    groups, children = _group(points)
    tree = PointTree(
        centres=np.zeros((len(groups), 3, LANES), np.float32),
        radii=np.full((len(groups), LANES), _UNUSED_RADIUS, np.float32),
        normals=np.zeros((len(groups), 3, LANES), np.float32),
        tangents=np.zeros((len(groups), 2, 3, LANES), np.float32),
        children=np.zeros(len(groups), np.int32),
    )
    for block, group in enumerate(groups):
        if not children[block]:
            tree.centres[block, :, : len(group)] = points[group].T
            tree.radii[block, : len(group)] = 0.0
            tree.normals[block, :, : len(group)] = normals[group].T
            tree.tangents[block, :, :, : len(group)] = np.moveaxis(tangents[group], 0, -1)
            continue
        tree.children[block] = children[block].start - block
        for lane, child in enumerate(children[block]):
            below = points[groups[child]]
            centre = (below.min(axis=0) + below.max(axis=0)) / 2
            tree.centres[block, :, lane] = centre
            tree.radii[block, lane] = np.linalg.norm(below - centre, axis=1).max()
    return tree


def _group(points: np.ndarray) -> tuple[list[np.ndarray], list[range]]:
    """For each block, breadth first: the indices of the points below it, and its child blocks."""
    groups = [np.arange(len(points))]
    children = []
    for group in groups:  # The list grows as it is walked.
        first_child = len(groups)
        if len(group) > LANES:
            levels_below = int(np.log(len(group) - 0.5) / np.log(LANES))
            groups += _split(points, group, LANES**levels_below)
        children.append(range(first_child, len(groups)))
    return groups, children


def _split(points: np.ndarray, group: np.ndarray, size: int) -> list[np.ndarray]:
    """Compact parts of `group`, all but the last of `size` points."""
    if len(group) <= size:
        return [group]
    widest_axis = np.ptp(points[group], axis=0).argmax()
    group = group[np.argsort(points[group, widest_axis], kind="stable")]
    middle = (len(group) + 2 * size - 1) // (2 * size) * size
    return _split(points, group[:middle], size) + _split(points, group[middle:], size)
