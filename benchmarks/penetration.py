"""How deep two meshes overlap, measured on their triangles by code that shares nothing with Tenon Lab's contact.

    python -m benchmarks.penetration RUN/evaluation_00015.h5 asset_plug.obj asset_socket.obj

The depth is the greatest distance by which any point of an edge of either mesh lies inside the other. Edges are
bisected until no part of them can be deeper than the deepest point found, give or take `TOLERANCE`.
"""

import argparse
from typing import NamedTuple

import h5py
import numpy as np
import trimesh
from numba import njit
from scipy.spatial.transform import Rotation

TOLERANCE = 1e-5  # m
_PIECE = 2e-3  # m; edges are cut to this length, so that their boxes are tight
_STACK = 128
_MEMORY = 1 << 18  # distances remembered per mesh
_FINE = 1e-4  # m; a shorter half-length of edge is always measured afresh
# Without Numba's runtime nothing can be allocated, and no time goes on counting references to arrays.
_compiled = njit(cache=True, fastmath={"contract", "reassoc"}, error_model="numpy", _nrt=False)


class _Tree(NamedTuple):
    """A balanced tree of boxes over triangles or segments. Node i has children 2i and 2i + 1; the root is 1."""

    items: np.ndarray  # (leaves, corners, 3); item j is node leaves + j
    low: np.ndarray
    high: np.ndarray
    area: np.ndarray  # sum of the triangles' area vectors


def _tree(items):
    leaves = 1 << int(np.ceil(np.log2(max(len(items), 2))))
    # Fill up with repeats that have shrunk to a corner: they change no distance and no solid angle.
    spare = items[np.linspace(0, len(items) - 1, leaves - len(items)).astype(int), :1]
    items = np.vstack([items, np.repeat(spare, items.shape[1], axis=1)])
    for level in range(leaves.bit_length() - 1):
        centres = items.mean(axis=1).reshape(1 << level, -1, 3)
        keys = centres[np.arange(1 << level), :, np.ptp(centres, axis=1).argmax(axis=1)]
        items = items[
            (keys.argsort(axis=1) + np.arange(0, leaves, leaves >> level)[:, None]).ravel()
        ]

    def pooled(values, merge):
        levels = [values]
        while len(levels[0]) > 1:
            levels.insert(0, merge(levels[0][::2], levels[0][1::2]))
        return np.vstack([levels[0], *levels])

    area = np.cross(items[:, 1] - items[:, 0], items[:, -1] - items[:, 0]) / 2
    low, high = pooled(items.min(axis=1), np.minimum), pooled(items.max(axis=1), np.maximum)
    return _Tree(items, low, high, pooled(area, np.add))


def _trees(mesh):
    """The mesh's triangles, and its edges but for those that only divide a flat face."""
    mesh = trimesh.Trimesh(mesh.vertices, mesh.faces)
    flat = {
        tuple(edge)
        for edge in np.sort(mesh.face_adjacency_edges[mesh.face_adjacency_angles < 5e-3]).tolist()
    }
    ends = mesh.vertices[
        [edge for edge in np.sort(mesh.edges_unique).tolist() if tuple(edge) not in flat]
    ]
    counts = np.ceil(np.linalg.norm(ends[:, 1] - ends[:, 0], axis=1) / _PIECE).astype(int).clip(1)
    start, along = (
        np.repeat(ends[:, 0], counts, axis=0),
        np.repeat(np.diff(ends, axis=1)[:, 0] / counts[:, None], counts, 0),
    )
    start += along * np.concatenate([np.arange(count) for count in counts])[:, None]
    triangles = np.array(mesh.triangles if mesh.volume >= 0 else mesh.triangles[:, ::-1])
    return _tree(triangles), _tree(np.stack([start, start + along], axis=1))


@_compiled
def _minus(a, b):
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@_compiled
def _dot(a, b):
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@_compiled
def _cross(a, b):
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@_compiled
def _mix(a, b, share):
    return a[0] + (b[0] - a[0]) * share, a[1] + (b[1] - a[1]) * share, a[2] + (b[2] - a[2]) * share


@_compiled
def _row(array, i):
    return array[i, 0], array[i, 1], array[i, 2]


@_compiled
def _corner(items, i, corner):
    return items[i, corner, 0], items[i, corner, 1], items[i, corner, 2]


@_compiled
def _to_segment(a, b):
    """Squared distance from the origin."""
    along = _minus(b, a)
    nearest = _mix(a, b, min(max(-_dot(a, along) / max(_dot(along, along), 1e-30), 0.0), 1.0))
    return _dot(nearest, nearest)


@_compiled
def _to_triangle(items, i, point):
    """Squared distance, and whether the point lies straight in front of the triangle."""
    a, b, c = (
        _minus(_corner(items, i, 0), point),
        _minus(_corner(items, i, 1), point),
        _minus(_corner(items, i, 2), point),
    )
    normal = _cross(_minus(b, a), _minus(c, a))
    if (
        min(_dot(_cross(a, b), normal), _dot(_cross(b, c), normal), _dot(_cross(c, a), normal))
        > 1e-34
    ):
        return _dot(a, normal) ** 2 / _dot(normal, normal), _dot(a, normal) < 0
    return min(_to_segment(a, b), _to_segment(b, c), _to_segment(c, a)), False


@_compiled
def _to_box(low, high, node, point):
    total = 0.0
    for axis in range(3):
        total += max(low[node, axis] - point[axis], point[axis] - high[node, axis], 0.0) ** 2
    return total


@_compiled
def _is_inside(solid, point, stack):
    """By the winding number: solid angles of near triangles exactly, and of far groups as dipoles."""
    items, low, high, area = solid
    angle, top, stack[0] = 0.0, 1, 1
    while top:
        top -= 1
        node = stack[top]
        centre = _minus(_mix(_row(low, node), _row(high, node), 0.5), point)
        diagonal = _minus(_row(high, node), _row(low, node))
        if _dot(centre, centre) > 2 * _dot(diagonal, diagonal):
            angle += _dot(centre, _row(area, node)) / _dot(centre, centre) ** 1.5
        elif node < len(items):
            stack[top], stack[top + 1], top = 2 * node, 2 * node + 1, top + 2
        else:
            i = node - len(items)
            a, b = _minus(_corner(items, i, 0), point), _minus(_corner(items, i, 1), point)
            c = _minus(_corner(items, i, 2), point)
            la, lb, lc = np.sqrt(_dot(a, a)), np.sqrt(_dot(b, b)), np.sqrt(_dot(c, c))
            below = la * lb * lc + _dot(a, b) * lc + _dot(b, c) * la + _dot(c, a) * lb
            angle += 2 * np.arctan2(_dot(a, _cross(b, c)), below)
    return angle > 2 * np.pi


@_compiled
def _signed_distance(solid, point, hint, outside_from, stack):
    """The distance, negative inside, and the nearest triangle.

    `hint` is any triangle, the nearer the better. A distance over `outside_from` is known to be positive.
    """
    items, low, high, _ = solid
    least, in_front = _to_triangle(items, hint, point)
    top, stack[0] = 1, 1
    while top:
        top -= 1
        node = stack[top]
        if _to_box(low, high, node, point) >= least:
            continue
        if node < len(items):
            nearer = 2 * node + (
                _to_box(low, high, 2 * node + 1, point) < _to_box(low, high, 2 * node, point)
            )
            stack[top], stack[top + 1], top = nearer ^ 1, nearer, top + 2
        else:
            squared, front = _to_triangle(items, node - len(items), point)
            if squared < least:
                least, in_front, hint = squared, front, node - len(items)
    inside = not in_front and np.sqrt(least) <= outside_from and _is_inside(solid, point, stack)
    return (-np.sqrt(least) if inside else np.sqrt(least)), hint


@_compiled
def _moved(pose, point):
    x, y, z = _dot(_row(pose, 0), point), _dot(_row(pose, 1), point), _dot(_row(pose, 2), point)
    return x + pose[0, 3], y + pose[1, 3], z + pose[2, 3]


@_compiled
def _slot(point, radius):
    """Where to remember a distance: a hash of the point's voxel, whose size goes with `radius`."""
    level = (
        1
        + (radius > 4 * _FINE)
        + (radius > 8 * _FINE)
        + (radius > 16 * _FINE)
        - (radius < 2 * _FINE)
    )
    size = _FINE * (1 << level)
    x, y, z = (
        int(np.floor(point[0] / size)),
        int(np.floor(point[1] / size)),
        int(np.floor(point[2] / size)),
    )
    return (x * 73856093 + y * 19349663 + z * 83492791 + level * 2654435761) & (_MEMORY - 1)


@_compiled
def _lowest(edges, solid, memory, stacks, pose, lowest, enough):
    """The least signed distance from `edges` at `pose` to `solid`, if below `lowest`. Stops once below `enough`."""
    segments, low, high, _ = edges
    inner, nodes, spans = stacks
    top, hint, nodes[0], spans[0, 0], spans[0, 1] = 1, 0, 1, 0.0, 1.0
    last, last_distance = (0.0, 0.0, 0.0), 0.0
    while top and lowest >= enough:
        top -= 1
        node, start, end = nodes[top], spans[top, 0], spans[top, 1]
        leaf = node >= len(segments)
        if leaf:
            one, other = (
                _corner(segments, node - len(segments), 0),
                _corner(segments, node - len(segments), 1),
            )
            a, b = _moved(pose, _mix(one, other, start)), _moved(pose, _mix(one, other, end))
        else:
            a, b = _moved(pose, _row(low, node)), _moved(pose, _row(high, node))
        radius, centre = np.sqrt(_dot(_minus(a, b), _minus(a, b))) / 2, _mix(a, b, 0.5)
        if np.sqrt(_to_box(solid.low, solid.high, 1, centre)) - radius > max(lowest, 0.0):
            continue
        # A distance changes no faster than the point moves, so any remembered one bounds this one.
        slot = _slot(centre, radius)
        offset = _minus(_row(memory, slot), centre)
        away = np.sqrt(_dot(offset, offset))
        if memory[slot, 3] - away - radius >= lowest - TOLERANCE:
            continue
        if away > 2 * radius or (leaf and (radius < _FINE or memory[slot, 3] - away < lowest)):
            # Two empty balls that overlap are on the same side of the surface.
            outside_from = away - memory[slot, 3] if memory[slot, 3] > 0 else np.inf
            if last_distance > 0:
                outside_from = min(
                    outside_from,
                    np.sqrt(_dot(_minus(last, centre), _minus(last, centre))) - last_distance,
                )
            hint = int(memory[slot, 4]) if away < 1e-3 else hint
            distance, hint = _signed_distance(solid, centre, hint, outside_from + 1e-9, inner)
            last, last_distance = centre, distance
            memory[slot, 0], memory[slot, 1], memory[slot, 2] = centre
            memory[slot, 3], memory[slot, 4] = distance, hint
            if leaf:
                lowest = min(lowest, distance)
                # No point is deeper than its distance to one triangle, which along a segment is greatest at an end.
                farthest = np.sqrt(
                    max(
                        _to_triangle(solid.items, hint, a)[0], _to_triangle(solid.items, hint, b)[0]
                    )
                )
                if -farthest >= lowest - TOLERANCE:
                    continue
            if distance - radius >= lowest - TOLERANCE:
                continue
        if leaf:
            middle = (start + end) / 2
            nodes[top + 1], spans[top, 1], spans[top + 1, 0], spans[top + 1, 1] = (
                node,
                middle,
                middle,
                end,
            )
        else:
            nodes[top], spans[top, 0], spans[top, 1] = 2 * node, 0.0, 1.0
            nodes[top + 1], spans[top + 1, 0], spans[top + 1, 1] = 2 * node + 1, 0.0, 1.0
        top += 2
    return lowest


class Audit:
    """Overlap between a plug and a socket. Poses are (T, 7): the plug's position and wxyz in the socket's frame."""

    def __init__(self, plug_mesh, socket_mesh):
        (self._plug, self._plug_edges), (self._socket, self._socket_edges) = (
            _trees(plug_mesh),
            _trees(socket_mesh),
        )
        self._memory = np.tile(
            [1e3, 1e3, 1e3, -1e3, 0.0], (2, _MEMORY, 1)
        )  # point, distance, nearest triangle
        self._stacks = np.empty(_STACK, np.int64), np.empty(_STACK, np.int64), np.empty((_STACK, 2))

    def depths(self, poses, floor=0.0):
        """The depth at each pose, in metres, or `floor` if that is more. A higher floor is quicker to measure."""
        return np.array([0.0 - self._both_ways(pose, -floor, -np.inf) for pose in _matrices(poses)])

    def deepest(self, poses, floor=0.0):
        """The greatest of `depths(poses)` and `floor`. Much faster: most poses are soon shown to be less deep."""
        lowest = -floor
        distinct = np.unique(
            np.round(poses / ([4e-6] * 3 + [2e-5] * 4)), axis=0, return_index=True
        )[1]
        for pose in _matrices(poses[np.random.default_rng(0).permutation(distinct)]):
            lowest = self._both_ways(pose, lowest, -np.inf)
        return 0.0 - lowest

    def within(self, poses, distance):
        """Whether, at each pose, the meshes overlap or come within `distance` of each other."""
        return np.array(
            [self._both_ways(pose, distance, distance) < distance for pose in _matrices(poses)],
            bool,
        )

    def _both_ways(self, pose, lowest, enough):
        lowest = _lowest(
            self._plug_edges, self._socket, self._memory[0], self._stacks, pose[0], lowest, enough
        )
        return _lowest(
            self._socket_edges, self._plug, self._memory[1], self._stacks, pose[1], lowest, enough
        )


def _matrices(poses):
    """(T, 2, 4, 4): each pose and its inverse."""
    poses = np.asarray(poses, float)
    if not np.isfinite(poses).all():
        raise ValueError("A pose is not finite, so the simulation blew up there.")
    matrices = np.tile(np.eye(4), (len(poses), 1, 1))
    if len(poses):
        matrices[:, :3, :3], matrices[:, :3, 3] = (
            Rotation.from_quat(poses[:, [4, 5, 6, 3]]).as_matrix(),
            poses[:, :3],
        )
    return np.stack([matrices, np.linalg.inv(matrices)], axis=1)


def main(argv=None):
    parser = argparse.ArgumentParser(
        description="Measure the penetration along the paths of an evaluation log."
    )
    parser.add_argument("log", help="an evaluation_<id>.h5, as --log_eval writes it")
    parser.add_argument("plug", help="the plug's mesh file, in metres")
    parser.add_argument("socket", help="the socket's mesh file")
    args = parser.parse_args(argv)
    with h5py.File(args.log) as log:
        paths = log["held_asset_path"][:].astype(float)
    audit = Audit(trimesh.load(args.plug, force="mesh"), trimesh.load(args.socket, force="mesh"))
    depths = 1e3 * np.array([audit.deepest(path) for path in paths])
    print("| Episodes | Poses | Deepest (mm) | In episode | Median of the episodes' deepest (mm) |")
    print("| --- | --- | --- | --- | --- |")
    print(
        f"| {len(paths)} | {paths[..., 0].size} | {depths.max():.3f} | {depths.argmax()} | {np.median(depths):.3f} |"
    )


if __name__ == "__main__":
    main()
