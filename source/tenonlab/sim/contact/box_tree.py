"""Triangles in a tree of oriented boxes, which fit long thin ones closely whichever way they lie.

Warp's own tree has boxes along the axes. Those of slivers overlap by the hundred, and its winding
number visits every triangle that is long against its distance.
"""

# mypy: disable-error-code="no-untyped-def"

from collections.abc import Iterator

import numpy as np

from tenonlab.base.kernels import KERNEL_OPTIONS, load, wp

wp.set_module_options(KERNEL_OPTIONS)

_LEAF_SIZE = 4  # triangles
_MAX_DEPTH = 48  # A search's stack holds one node for each level.
_PADDING = 1e-6  # of the largest coordinate: more than float32 can misplace a box by
_SLACK = 5e-4  # by which a distance may be too long. Without it, every box of a flat fan would tie.
_SKEW = np.array([0.5377, 0.3188, 0.7806])  # square to no edge of a regular mesh


class _Stack(wp.types.vector(_MAX_DEPTH + 1, wp.int32)):  # type: ignore[misc]
    pass


class _Gaps(wp.types.vector(_MAX_DEPTH + 1, wp.float32)):  # type: ignore[misc]
    pass


@wp.struct
class Node:
    axes: wp.mat33  # rows
    centre: wp.vec3  # along those axes
    half: wp.vec3
    first: int  # A leaf's first triangle, or else the first of two children.
    count: int  # of a leaf's triangles, or else 0


@wp.struct
class Triangle:
    """Its longest edge runs from `a` to `b`."""

    a: wp.vec3
    b: wp.vec3
    c: wp.vec3
    axes: wp.mat33  # rows: along that edge, towards `c`, and the normal
    length: float  # of that edge
    apex: wp.vec2  # `c` from `a`, along the first two axes


@wp.struct
class BoxTree:
    nodes: wp.array[Node]  # The root is the first.
    triangles: wp.array[Triangle]


def box_tree(triangles: np.ndarray) -> BoxTree:
    """The tree of `triangles` (F, 3, 3), on the CPU. Each must have some area."""
    lengths = np.linalg.norm(np.roll(triangles, -1, axis=1) - triangles, axis=2)
    from_longest = (lengths.argmax(axis=1)[:, None] + np.arange(3)) % 3
    triangles = np.take_along_axis(triangles, from_longest[:, :, None], axis=1)

    order = np.arange(len(triangles))
    starts, counts, children = np.hstack(list(_levels(_longest_edges(triangles), order)))
    nodes = wp.zeros(len(starts), Node, device="cpu").numpy()
    nodes["first"] = starts
    nodes["count"] = counts

    tree = BoxTree()
    tree.triangles = wp.array(_with_frames(triangles[order]), dtype=Triangle, device="cpu")
    tree.nodes = wp.array(nodes, dtype=Node, device="cpu")
    padding = _PADDING * float(np.abs(triangles).max())
    arguments = [tree, wp.array(children, dtype=int, device="cpu"), padding]
    load(_fit_boxes, "cpu", block=1)
    wp.launch(_fit_boxes, len(nodes), arguments, device="cpu")
    return tree


def _longest_edges(triangles: np.ndarray) -> np.ndarray:
    """(F, 6) their ends. Slivers lie side by side only if both ends are near."""
    ends = triangles[:, :2]
    is_backwards = (ends[:, 1] - ends[:, 0]) @ _SKEW < 0
    return np.where(is_backwards[:, None, None], ends[:, ::-1], ends).reshape(-1, 6)


def _levels(keys: np.ndarray, order: np.ndarray) -> Iterator[np.ndarray]:
    """Halve the widest range of `keys` again and again, and sort `order` to match.

    Yields:
        For each level, (3, nodes): where each node starts in `order`, its number of triangles, and
        its first child, or 0.
    """
    starts = np.zeros(1, int)
    counts = np.array([len(keys)])
    num_nodes = 1
    for depth in range(_MAX_DEPTH + 1):
        offsets = np.cumsum(counts) - counts
        node = np.repeat(np.arange(len(counts)), counts)
        places = (starts - offsets)[node] + np.arange(len(node))
        own = keys[order[places]]
        low = np.minimum.reduceat(own, offsets)
        high = np.maximum.reduceat(own, offsets)
        beyond_middle = own > ((low + high) / 2)[node]
        is_upper = beyond_middle[np.arange(len(node)), (high - low).argmax(axis=1)[node]]
        order[places] = order[places[np.argsort(2 * node + is_upper, kind="stable")]]

        upper = np.add.reduceat(is_upper, offsets)
        splits = (counts > _LEAF_SIZE) & (upper > 0) & (depth < _MAX_DEPTH)
        children = np.where(splits, num_nodes + 2 * (np.cumsum(splits) - 1), 0)
        yield np.stack([starts, counts, children])
        if not splits.any():
            return
        lower = counts - upper
        starts = np.column_stack([starts, starts + lower])[splits].ravel()
        counts = np.column_stack([lower, upper])[splits].ravel()
        num_nodes += len(counts)


def _with_frames(triangles: np.ndarray) -> np.ndarray:
    """As `Triangle`s. Barycentric coordinates would lose most of float32's digits on a sliver."""
    a, b, c = triangles.transpose(1, 0, 2)
    normals = np.cross(b - a, c - a)
    axes = np.stack([b - a, np.cross(normals, b - a), normals], axis=1)
    axes /= np.linalg.norm(axes, axis=2, keepdims=True)
    stored = wp.zeros(len(triangles), Triangle, device="cpu").numpy()
    stored["a"] = a
    stored["b"] = b
    stored["c"] = c
    stored["axes"] = axes
    stored["length"] = np.linalg.norm(b - a, axis=1)
    stored["apex"] = np.einsum("fij,fj->fi", axes[:, :2], c - a)
    return stored


@wp.func
def _axes_of(tree: BoxTree, first: int, count: int) -> wp.mat33:
    """Along the triangles' mean longest edge, and square to their mean plane."""
    model = tree.triangles[first].axes
    along = wp.vec3()
    normal = wp.vec3()
    for index in range(first, first + count):
        triangle = tree.triangles[index]
        # Flipped to agree, so that neither sum can cancel.
        edge = triangle.axes[0] * wp.sign(wp.dot(triangle.axes[0], along))
        facing = triangle.axes[2] * wp.sign(wp.dot(triangle.axes[2], normal))
        along += edge * triangle.length
        normal += facing * triangle.length * triangle.apex[1]
    along = wp.normalize(along)
    across = wp.cross(wp.normalize(normal), along)
    if wp.length(across) < 0.5:
        return model
    across = wp.normalize(across)
    return wp.matrix_from_rows(along, across, wp.cross(along, across))


@wp.kernel
def _fit_boxes(tree: BoxTree, children: wp.array[int], padding: float):
    """Each node comes with all the triangles below it, and leaves as `Node` describes it."""
    node = tree.nodes[wp.tid()]
    node.axes = _axes_of(tree, node.first, node.count)
    low = wp.vec3(wp.inf)
    high = wp.vec3(-wp.inf)
    for index in range(node.first, node.first + node.count):
        triangle = tree.triangles[index]
        a = node.axes * triangle.a
        b = node.axes * triangle.b
        c = node.axes * triangle.c
        low = wp.min(wp.min(low, a), wp.min(b, c))
        high = wp.max(wp.max(high, a), wp.max(b, c))
    node.centre = (low + high) / 2.0
    node.half = (high - low) / 2.0 + wp.vec3(padding)
    if children[wp.tid()] > 0:
        node.first = children[wp.tid()]
        node.count = 0
    tree.nodes[wp.tid()] = node


@wp.func
def _box_gap_squared(node: Node, point: wp.vec3) -> float:
    return wp.length_sq(wp.max(wp.abs(node.axes * point - node.centre) - node.half, wp.vec3()))


@wp.func
def _edge_gap_squared(edge: wp.vec2, point: wp.vec2) -> float:
    along = wp.clamp(wp.dot(point, edge) / wp.length_sq(edge), 0.0, 1.0)
    return wp.length_sq(point - along * edge)


@wp.func
def _triangle_gap_squared(triangle: Triangle, point: wp.vec3) -> float:
    local = triangle.axes * (point - triangle.a)
    base = wp.vec2(triangle.length, 0.0)
    from_a = wp.vec2(local[0], local[1])
    from_b = from_a - base
    left = triangle.apex
    right = triangle.apex - base
    gap = 0.0
    if local[1] <= 0.0:
        gap = _edge_gap_squared(base, from_a)
    elif left[0] * from_a[1] > left[1] * from_a[0] or right[0] * from_b[1] < right[1] * from_b[0]:
        gap = wp.min(_edge_gap_squared(left, from_a), _edge_gap_squared(right, from_b))
    return gap + local[2] * local[2]


@wp.func
def nearest_distance(tree: BoxTree, point: wp.vec3, limit: float) -> float:
    """The distance to the nearest triangle, or `limit` if that is less."""
    best = limit * limit
    worth_a_visit = best
    stack = _Stack()
    gaps = _Gaps()
    size = wp.int32(1)
    while size > 0:
        size -= 1
        if gaps[size] >= worth_a_visit:
            continue
        first = tree.nodes[stack[size]].first
        count = tree.nodes[stack[size]].count
        for index in range(first, first + count):
            best = wp.min(best, _triangle_gap_squared(tree.triangles[index], point))
        if count > 0:
            shorter = wp.max(wp.sqrt(best) - _SLACK, 0.0)
            worth_a_visit = shorter * shorter
        else:
            one = _box_gap_squared(tree.nodes[first], point)
            other = _box_gap_squared(tree.nodes[first + 1], point)
            nearer = wp.where(one < other, 0, 1)
            stack[size] = first + 1 - nearer
            gaps[size] = wp.max(one, other)
            stack[size + 1] = first + nearer
            gaps[size + 1] = wp.min(one, other)
            size += 2
    return wp.where(best < limit * limit, wp.sqrt(best), limit)


@wp.func
def _line_misses(node: Node, point: wp.vec3, direction: wp.vec3) -> bool:
    along = node.axes * direction
    moment = wp.abs(wp.cross(node.axes * point - node.centre, along))
    along = wp.abs(along)
    half = node.half
    reach = wp.vec3(
        half[1] * along[2] + half[2] * along[1],
        half[2] * along[0] + half[0] * along[2],
        half[0] * along[1] + half[1] * along[0],
    )
    return wp.max(moment - reach) > 0.0


@wp.func
def _crossing(triangle: Triangle, point: wp.vec3d, direction: wp.vec3d) -> wp.vec2i:
    """What one triangle adds to `windings`. In float64, no line slips between two neighbours."""
    a = wp.vec3d(triangle.a) - point
    b = wp.vec3d(triangle.b) - point
    c = wp.vec3d(triangle.c) - point
    forwards = wp.dot(direction, wp.cross(a, b)) > wp.float64(0.0)
    if (wp.dot(direction, wp.cross(b, c)) > wp.float64(0.0)) != forwards:
        return wp.vec2i()
    if (wp.dot(direction, wp.cross(c, a)) > wp.float64(0.0)) != forwards:
        return wp.vec2i()
    is_behind_face = wp.dot(c, wp.cross(a, b)) > wp.float64(0.0)
    exits = wp.where(is_behind_face, 1, -1)
    return wp.where(is_behind_face == forwards, wp.vec2i(exits, 0), wp.vec2i(0, exits))


@wp.func
def windings(tree: BoxTree, point: wp.vec3, direction: wp.vec3) -> wp.vec2i:
    """Exits less entries, along a ray from `point` and along its opposite.

    For a closed mesh, both are the winding number.
    """
    found = wp.vec2i()
    stack = _Stack()
    size = wp.int32(1)
    while size > 0:
        size -= 1
        node = tree.nodes[stack[size]]
        if _line_misses(node, point, direction):
            continue
        for index in range(node.first, node.first + node.count):
            found += _crossing(tree.triangles[index], wp.vec3d(point), wp.vec3d(direction))
        if node.count == 0:
            stack[size] = node.first
            stack[size + 1] = node.first + 1
            size += 2
    return found
