"""Exact signed distances to a triangle mesh, for `penetration.py`.

Vectors are tuples of three numbers, since the compiled functions may allocate nothing. Numba's
cache sees edits to a function's own file only: after changing this one, delete `__pycache__`.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

# Without Numba's runtime, no time goes on counting references to arrays.
compiled = njit(cache=True, fastmath={"contract", "reassoc"}, error_model="numpy", _nrt=False)


class BoxTree(NamedTuple):
    """A balanced tree of boxes over triangles or segments.

    The root is node 1, node i has the children 2i and 2i + 1, and item j is node `len(items) + j`.
    """

    items: np.ndarray  # (leaves, corners, 3)
    low: np.ndarray  # (nodes, 3): each box's least corner
    high: np.ndarray  # (nodes, 3): its greatest
    area: np.ndarray  # (nodes, 3): the sum of its triangles' area vectors


def box_tree(items):
    """The tree of triangles (n, 3, 3) or of segments (n, 2, 3)."""
    depth = int(np.ceil(np.log2(max(len(items), 2))))
    leaves = 2**depth
    # Fill up with repeats that have shrunk to a corner: they change no distance and no solid angle.
    repeated = np.linspace(0, len(items) - 1, leaves - len(items)).astype(int)
    items = np.vstack([items, np.repeat(items[repeated, :1], items.shape[1], axis=1)])

    # At each level, sort every node's items along its widest axis.
    for level in range(depth):
        nodes = 2**level
        centres = items.mean(axis=1).reshape(nodes, -1, 3)
        widest = np.ptp(centres, axis=1).argmax(axis=1)
        order = centres[np.arange(nodes), :, widest].argsort(axis=1)
        first_item = np.arange(0, leaves, leaves // nodes)
        items = items[(order + first_item[:, None]).ravel()]

    areas = np.cross(items[:, 1] - items[:, 0], items[:, -1] - items[:, 0]) / 2
    return BoxTree(
        items=items,
        low=_merged_upwards(items.min(axis=1), np.minimum),
        high=_merged_upwards(items.max(axis=1), np.maximum),
        area=_merged_upwards(areas, np.add),
    )


def _merged_upwards(leaf_values, merge):
    levels = [leaf_values]
    while len(levels[0]) > 1:
        levels.insert(0, merge(levels[0][::2], levels[0][1::2]))
    return np.vstack([levels[0], *levels])  # There is no node 0.


@compiled
def minus(a, b):
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@compiled
def dot(a, b):
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@compiled
def norm(a):
    return np.sqrt(dot(a, a))


@compiled
def cross(a, b):
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@compiled
def mix(a, b, share):
    return a[0] + (b[0] - a[0]) * share, a[1] + (b[1] - a[1]) * share, a[2] + (b[2] - a[2]) * share


@compiled
def row(array, i):
    return array[i, 0], array[i, 1], array[i, 2]


@compiled
def corner(items, i, which):
    return items[i, which, 0], items[i, which, 1], items[i, which, 2]


@compiled
def moved(pose, point):
    x = dot(row(pose, 0), point) + pose[0, 3]
    y = dot(row(pose, 1), point) + pose[1, 3]
    z = dot(row(pose, 2), point) + pose[2, 3]
    return x, y, z


@compiled
def _corners_from(triangles, i, point):
    """The corners of triangle `i`, as seen from `point`."""
    a = minus(corner(triangles, i, 0), point)
    b = minus(corner(triangles, i, 1), point)
    c = minus(corner(triangles, i, 2), point)
    return a, b, c


@compiled
def _to_segment(a, b):
    """The squared distance from the origin."""
    along = minus(b, a)
    share = -dot(a, along) / max(dot(along, along), 1e-30)
    nearest = mix(a, b, min(max(share, 0.0), 1.0))
    return dot(nearest, nearest)


@compiled
def to_triangle(triangles, i, point):
    """The squared distance, and whether the point lies straight in front of the triangle."""
    a, b, c = _corners_from(triangles, i, point)
    normal = cross(minus(b, a), minus(c, a))
    within_ab = dot(cross(a, b), normal)
    within_bc = dot(cross(b, c), normal)
    within_ca = dot(cross(c, a), normal)
    if min(within_ab, within_bc, within_ca) > 1e-34:
        return dot(a, normal) ** 2 / dot(normal, normal), dot(a, normal) < 0
    return min(_to_segment(a, b), _to_segment(b, c), _to_segment(c, a)), False


@compiled
def to_box(low, high, node, point):
    """The squared distance to a node's box."""
    total = 0.0
    for axis in range(3):
        total += max(low[node, axis] - point[axis], point[axis] - high[node, axis], 0.0) ** 2
    return total


@compiled
def _solid_angle(triangles, i, point):
    a, b, c = _corners_from(triangles, i, point)
    to_a = norm(a)
    to_b = norm(b)
    to_c = norm(c)
    denominator = to_a * to_b * to_c + dot(a, b) * to_c + dot(b, c) * to_a + dot(c, a) * to_b
    return 2 * np.arctan2(dot(a, cross(b, c)), denominator)


@compiled
def is_inside(solid, point, stack):
    """By the winding number. Near triangles count exactly, and far groups as dipoles."""
    triangles, low, high, area = solid
    angle = 0.0
    stack[0] = 1
    top = 1
    while top:
        top -= 1
        node = stack[top]
        centre = minus(mix(row(low, node), row(high, node), 0.5), point)
        diagonal = minus(row(high, node), row(low, node))
        if dot(centre, centre) > 2 * dot(diagonal, diagonal):
            angle += dot(centre, row(area, node)) / dot(centre, centre) ** 1.5
        elif node < len(triangles):
            stack[top] = 2 * node
            stack[top + 1] = 2 * node + 1
            top += 2
        else:
            angle += _solid_angle(triangles, node - len(triangles), point)
    return angle > 2 * np.pi


@compiled
def signed_distance(solid, point, hint, outside_from, stack):
    """The distance from `point` to the tree `solid`, negative inside, and the nearest triangle.

    `hint` is any triangle, the nearer the better. A distance over `outside_from` is known to be
    positive. `stack` is scratch memory.
    """
    triangles, low, high, _ = solid
    nearest = hint
    least, in_front = to_triangle(triangles, nearest, point)
    stack[0] = 1
    top = 1
    while top:
        top -= 1
        node = stack[top]
        if to_box(low, high, node, point) >= least:
            continue
        if node < len(triangles):
            first = 2 * node
            nearer = first + (to_box(low, high, first + 1, point) < to_box(low, high, first, point))
            stack[top] = nearer ^ 1
            stack[top + 1] = nearer
            top += 2
        else:
            squared, front = to_triangle(triangles, node - len(triangles), point)
            if squared < least:
                least = squared
                in_front = front
                nearest = node - len(triangles)
    distance = np.sqrt(least)
    if not in_front and distance <= outside_from and is_inside(solid, point, stack):
        return -distance, nearest
    return distance, nearest
