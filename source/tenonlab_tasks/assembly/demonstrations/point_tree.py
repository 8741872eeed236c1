"""Exact nearest-point search in a kernel: a balanced tree of boxes for each group of points."""

import math

import numpy as np
import torch
from torch import Tensor

from tenonlab.base.kernels import KERNEL_OPTIONS, wp

wp.set_module_options(KERNEL_OPTIONS)

_LEAF_SIZE = 16  # points, at most


@wp.struct
class PointTree:
    """Node 1 is the root, and node k has the children 2k and 2k + 1. The last half are leaves."""

    lower: wp.array2d[wp.vec3]  # (groups, nodes): each box's least corner
    upper: wp.array2d[wp.vec3]  # (groups, nodes): its greatest
    points: wp.array3d[wp.vec3]  # (groups, leaves, points a leaf)
    indices: wp.array3d[int]  # where each of those points stood in its group


def build_tree(points: Tensor) -> PointTree:
    """The trees of float32 `points` (groups, count, 3), on their device."""
    clouds = points.cpu().numpy()
    groups = np.arange(len(clouds))[:, None, None]
    # Paths that share a stretch repeat its points, and a search would have to visit every copy.
    distinct = [_first_occurrences(cloud) for cloud in clouds]
    count = max(len(kept) for kept in distinct)
    depth = ((count - 1) // _LEAF_SIZE).bit_length()
    leaves = 2**depth
    # (groups, nodes of a level, points a node). Repeats fill every leaf of every tree.
    slots = math.ceil(count / leaves) * leaves
    indices = np.stack([np.resize(kept, (1, slots)) for kept in distinct])

    lower = [clouds[:, :1]]  # There is no node 0.
    upper = [clouds[:, :1]]
    for level in range(depth + 1):
        nodes = torch.from_numpy(clouds[groups, indices])
        lower.append(nodes.amin(2).numpy())
        upper.append(nodes.amax(2).numpy())
        if level < depth:
            # Each node is halved across its widest axis.
            widest = (upper[-1] - lower[-1]).argmax(2)
            along = np.take_along_axis(nodes.numpy(), widest[..., None, None], 3)[..., 0]
            indices = np.take_along_axis(indices, along.argsort(2), 2)
            indices = indices.reshape(len(clouds), 2 ** (level + 1), -1)

    def on_device(array: np.ndarray, dtype: type) -> wp.array:
        return wp.from_torch(torch.from_numpy(array).to(points.device), dtype)

    tree = PointTree()
    tree.lower = on_device(np.concatenate(lower, 1), wp.vec3)
    tree.upper = on_device(np.concatenate(upper, 1), wp.vec3)
    tree.points = on_device(clouds[groups, indices], wp.vec3)
    tree.indices = on_device(indices.astype(np.int32), wp.int32)
    return tree


def _first_occurrences(cloud: np.ndarray) -> np.ndarray:
    order = np.lexsort(cloud.T)
    differs_from_previous = np.diff(cloud[order], axis=0).any(1)
    return order[np.r_[True, differs_from_previous]]


@wp.func
def _to_box(tree: PointTree, group: int, node: int, query: wp.vec3) -> float:
    """The squared distance to a node's box."""
    closest = wp.min(wp.max(query, tree.lower[group, node]), tree.upper[group, node])
    return wp.length_sq(query - closest)


@wp.func
def nearest_point(tree: PointTree, group: int, query: wp.vec3) -> int:
    """The index of the group's point nearest `query`.

    It is the first if several are equally near, and 0 if `query` is not finite.
    """
    leaves = tree.points.shape[1]
    best = wp.float32(3e38)  # squared distance
    nearest = wp.int32(0)
    node = wp.int32(1)
    # In place of a stack: bit b says that the sibling of the ancestor b levels up is yet to visit.
    pending = wp.int32(0)
    while node > 0:
        if _to_box(tree, group, node, query) <= best:
            if node < leaves:
                # Descend to the nearer child.
                node *= 2
                if _to_box(tree, group, node + 1, query) < _to_box(tree, group, node, query):
                    node += 1
                pending = 2 * pending + 1
                continue
            leaf = node - leaves
            for slot in range(tree.points.shape[2]):
                distance = wp.length_sq(query - tree.points[group, leaf, slot])
                if distance <= best:
                    index = tree.indices[group, leaf, slot]
                    nearest = wp.where(distance < best, index, wp.min(index, nearest))
                    best = distance
        if pending == 0:
            break
        # Climb to the lowest ancestor whose sibling is pending, and cross over to that.
        while pending & 1 == 0:
            node >>= 1
            pending >>= 1
        node ^= 1
        pending ^= 1
    return nearest
