"""Exact nearest-point search inside a kernel: one balanced tree of bounding boxes for each group of points."""

import numpy as np
import torch
from torch import Tensor

from tenonlab.base.kernels import wp

wp.set_module_options({"enable_backward": False})

_LEAF_SIZE = 16


@wp.struct
class PointTree:
    """Node 1 is the root, node k has the children 2k and 2k + 1, and the second half of the nodes are the leaves."""

    lower: wp.array2d[wp.vec3]  # (groups, nodes)
    upper: wp.array2d[wp.vec3]
    points: wp.array3d[wp.vec3]  # (groups, leaves, points a leaf)
    indices: wp.array3d[int]  # where each of those points stood in its group


def build_tree(points: Tensor) -> PointTree:
    """The trees of float32 `points` (groups, count, 3), on their device."""
    clouds = points.cpu().numpy()
    # Paths that share a stretch repeat its points, and a search would have to visit every copy.
    distinct = [_first_occurrences(cloud) for cloud in clouds]
    count = max(map(len, distinct))
    depth = ((count - 1) // _LEAF_SIZE).bit_length()
    indices = np.stack(
        [np.resize(kept, (1, -(-count // 2**depth) * 2**depth)) for kept in distinct]
    )
    groups = np.arange(len(clouds))[:, None, None]
    lower, upper = [clouds[:, :1]], [clouds[:, :1]]  # There is no node 0.
    for level in range(depth + 1):
        nodes = torch.from_numpy(clouds[groups, indices])
        lower.append(nodes.amin(2).numpy())
        upper.append(nodes.amax(2).numpy())
        if level < depth:
            widest = (upper[-1] - lower[-1]).argmax(2)
            order = np.take_along_axis(nodes.numpy(), widest[..., None, None], 3)[..., 0].argsort(2)
            indices = np.take_along_axis(indices, order, 2).reshape(len(clouds), 2 << level, -1)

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
    return order[np.r_[True, np.diff(cloud[order], axis=0).any(1)]]


@wp.func
def _box_distance(tree: PointTree, group: int, node: int, query: wp.vec3) -> float:
    return wp.length_sq(
        query - wp.min(wp.max(query, tree.lower[group, node]), tree.upper[group, node])
    )


@wp.func
def nearest_point(tree: PointTree, group: int, query: wp.vec3) -> int:
    """The index of the group's point nearest `query`: the first if there are several, and 0 if it is not finite."""
    leaves = tree.points.shape[1]
    best, nearest = float(3e38), int(0)  # noqa: RUF046, UP018 (the casts make Warp variables)
    node, pending = int(1), int(0)  # noqa: RUF046, UP018
    # Bit b of `pending` says that the sibling of the ancestor b levels up is still to be seen, so no stack is needed.
    while node > 0:
        if _box_distance(tree, group, node, query) <= best:
            if node < leaves:
                node *= 2
                if _box_distance(tree, group, node + 1, query) < _box_distance(
                    tree, group, node, query
                ):
                    node += 1
                pending = 2 * pending + 1
                continue
            for slot in range(tree.points.shape[2]):
                distance = wp.length_sq(query - tree.points[group, node - leaves, slot])
                if distance <= best:
                    index = tree.indices[group, node - leaves, slot]
                    nearest = wp.where(distance < best, index, wp.min(index, nearest))
                    best = distance
        if pending == 0:
            break
        while pending & 1 == 0:
            node >>= 1
            pending >>= 1
        node ^= 1
        pending ^= 1
    return nearest
