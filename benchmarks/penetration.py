"""How deep two meshes overlap, by their triangles. It shares no code with Tenon Lab's contact.

    python -m benchmarks.penetration RUN/evaluation_00015.h5 asset_plug.obj asset_socket.obj

The depth is the greatest distance by which any point of an edge of either mesh lies inside the
other. Edges are bisected until no part of them can be deeper than the deepest point found, give or
take a tolerance. `mesh_crossing.py` spares most poses that search.
"""

import argparse

import h5py
import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

from benchmarks.mesh_crossing import Part, come_apart
from benchmarks.mesh_distance import (
    box_tree,
    compiled,
    corner,
    minus,
    mix,
    moved,
    norm,
    row,
    signed_distance,
    to_box,
    to_triangle,
)

TOLERANCE = 1e-5  # m
_PIECE = 2e-3  # m; edges are cut to this length, so that their boxes are tight
_FLAT_ANGLE = 5e-3  # rad; an edge that bends less only divides a flat face
_FINE = 1e-4  # m; a shorter half-length of edge is always measured afresh
_HINT_REACH = 1e-3  # m within which a remembered nearest triangle is a good first guess
_SAME_POSE = [0.4] * 3 + [2.0] * 4  # times the tolerance: in m, and in the quaternion's components
_BATCH = 64  # poses that are tried with one length of nudge
_STACK = 128  # nodes

# Measured distances are remembered in a hash table, whose rows start with the point.
_MEMORY = 1 << 18  # rows
_DISTANCE = 3
_TRIANGLE = 4  # the nearest one
_EMPTY_ROW = [1e3, 1e3, 1e3, -1e3, 0.0]


class Audit:
    """The overlap between a plug and a socket, in metres.

    Poses are (T, 7): the plug's position and wxyz quaternion in the socket's frame.
    """

    def __init__(self, plug_mesh, socket_mesh, tolerance=TOLERANCE):
        self._plug = _part(plug_mesh)
        self._socket = _part(socket_mesh)
        self._tolerance = tolerance
        self._plug_memory = np.tile(_EMPTY_ROW, (_MEMORY, 1))
        self._socket_memory = np.tile(_EMPTY_ROW, (_MEMORY, 1))
        self._stacks = np.empty(_STACK, np.int64), np.empty(_STACK, np.int64), np.empty((_STACK, 2))

    def depths(self, poses, floor=0.0):
        """(T,): the depth at each pose, or `floor` if that is more. A higher floor is quicker."""
        lowest = [self._both_ways(pose, -floor, -np.inf) for pose in _matrices(poses)]
        return 0.0 - np.array(lowest)  # Negating would give -0.0.

    def deepest(self, poses, floor=0.0):
        """The greatest of `depths(poses, floor)`, but much faster: most are soon ruled out."""
        same = np.multiply(_SAME_POSE, self._tolerance)
        _, distinct = np.unique(np.round(poses / same), axis=0, return_index=True)
        matrices = _matrices(poses[np.random.default_rng(0).permutation(distinct)])
        lowest = -floor
        for start in range(0, len(matrices), _BATCH):
            batch = matrices[start : start + _BATCH]
            shallow = come_apart(self._plug, self._socket, batch[:, 0], self._tolerance - lowest)
            for pose in batch[~shallow]:
                lowest = self._both_ways(pose, lowest, -np.inf)
        return 0.0 - lowest

    def within(self, poses, distance):
        """(T,): whether, at each pose, the meshes overlap or come within `distance`."""
        lowest = [self._both_ways(pose, distance, distance) for pose in _matrices(poses)]
        return np.array(lowest) < distance

    def _both_ways(self, pose, lowest, enough):
        to_socket, to_plug = pose
        for edges, solid, memory, to_solid in (
            (self._plug.edges, self._socket.triangles, self._socket_memory, to_socket),
            (self._socket.edges, self._plug.triangles, self._plug_memory, to_plug),
        ):
            lowest = _lowest(
                edges, solid, memory, self._stacks, to_solid, lowest, enough, self._tolerance
            )
        return lowest


def _part(mesh):
    mesh = trimesh.Trimesh(mesh.vertices, mesh.faces)
    triangles = np.array(mesh.triangles if mesh.volume >= 0 else mesh.triangles[:, ::-1])
    bodies = trimesh.graph.connected_components(mesh.edges_unique)
    seeds = np.array([mesh.vertices[body[0]] for body in bodies])
    return Part(box_tree(triangles), box_tree(_cut_into_pieces(_bent_edges(mesh))), seeds)


def _bent_edges(mesh):
    """(n, 2, 3): the ends of all the edges but those that only divide a flat face."""
    flat_edges = mesh.face_adjacency_edges[mesh.face_adjacency_angles < _FLAT_ANGLE]
    flat = {tuple(edge) for edge in np.sort(flat_edges).tolist()}
    bent = [edge for edge in np.sort(mesh.edges_unique).tolist() if tuple(edge) not in flat]
    return mesh.vertices[bent]


def _cut_into_pieces(ends):
    whole = ends[:, 1] - ends[:, 0]
    counts = np.ceil(np.linalg.norm(whole, axis=1) / _PIECE).astype(int).clip(1)
    place_on_edge = np.concatenate([np.arange(count) for count in counts])
    along = np.repeat(whole / counts[:, None], counts, axis=0)
    starts = np.repeat(ends[:, 0], counts, axis=0) + along * place_on_edge[:, None]
    return np.stack([starts, starts + along], axis=1)


def _matrices(poses):
    """(T, 2, 4, 4): each pose and its inverse."""
    poses = np.asarray(poses, float)
    if not np.isfinite(poses).all():
        raise ValueError("A pose is not finite, so the simulation blew up there.")
    matrices = np.tile(np.eye(4), (len(poses), 1, 1))
    if len(poses):
        matrices[:, :3, :3] = Rotation.from_quat(poses[:, [4, 5, 6, 3]]).as_matrix()
        matrices[:, :3, 3] = poses[:, :3]
    return np.stack([matrices, np.linalg.inv(matrices)], axis=1)


@compiled
def _slot(point, radius):
    """Where to remember a distance: a hash of the point's voxel, whose size goes with `radius`."""
    doublings = (radius > 4 * _FINE) + (radius > 8 * _FINE) + (radius > 16 * _FINE)
    level = 1 + doublings - (radius < 2 * _FINE)
    size = _FINE * (1 << level)
    x = int(np.floor(point[0] / size))
    y = int(np.floor(point[1] / size))
    z = int(np.floor(point[2] / size))
    return (x * 73856093 + y * 19349663 + z * 83492791 + level * 2654435761) & (_MEMORY - 1)


@compiled
def _ends(edges, node, start, end, pose):
    """The ends of a stretch of a leaf's segment, or of the diagonal of another node's box."""
    segments, low, high, _ = edges
    if node < len(segments):
        return moved(pose, row(low, node)), moved(pose, row(high, node))
    one = corner(segments, node - len(segments), 0)
    other = corner(segments, node - len(segments), 1)
    return moved(pose, mix(one, other, start)), moved(pose, mix(one, other, end))


@compiled
def _push(nodes, spans, top, node, start, end):
    nodes[top] = node
    spans[top, 0] = start
    spans[top, 1] = end
    return top + 1


@compiled
def _lowest(edges, solid, memory, stacks, pose, lowest, enough, tolerance):
    """The least signed distance from `edges` at `pose` to `solid`, or `lowest` if that is less.

    It is a branch and bound over balls, which stops once it is below `enough`.
    """
    inner_stack, nodes, spans = stacks
    top = _push(nodes, spans, 0, 1, 0.0, 1.0)
    triangle = 0
    last_centre = (0.0, 0.0, 0.0)
    last_distance = 0.0
    while top and lowest >= enough:
        top -= 1
        node = nodes[top]
        start = spans[top, 0]
        end = spans[top, 1]
        is_leaf = node >= len(edges.items)
        a, b = _ends(edges, node, start, end, pose)
        centre = mix(a, b, 0.5)
        radius = norm(minus(a, b)) / 2
        if np.sqrt(to_box(solid.low, solid.high, 1, centre)) - radius > max(lowest, 0.0):
            continue

        # A distance changes no faster than the point moves, so any remembered one bounds this one.
        slot = _slot(centre, radius)
        remembered = memory[slot, _DISTANCE]
        away = norm(minus(row(memory, slot), centre))
        if remembered - away - radius >= lowest - tolerance:
            continue

        may_be_lowest = is_leaf and (radius < _FINE or remembered - away < lowest)
        if away > 2 * radius or may_be_lowest:
            # Two empty balls that overlap are on the same side of the surface.
            outside_from = away - remembered if remembered > 0 else np.inf
            if last_distance > 0:
                outside_from = min(outside_from, norm(minus(last_centre, centre)) - last_distance)
            if away < _HINT_REACH:
                triangle = int(memory[slot, _TRIANGLE])
            distance, triangle = signed_distance(
                solid, centre, triangle, outside_from + 1e-9, inner_stack
            )
            last_centre = centre
            last_distance = distance
            for axis in range(3):
                memory[slot, axis] = centre[axis]
            memory[slot, _DISTANCE] = distance
            memory[slot, _TRIANGLE] = triangle
            if is_leaf:
                lowest = min(lowest, distance)
                # No point is deeper than its distance to any one triangle. Along a segment, that
                # distance is greatest at an end.
                from_a, _ = to_triangle(solid.items, triangle, a)
                from_b, _ = to_triangle(solid.items, triangle, b)
                if -np.sqrt(max(from_a, from_b)) >= lowest - tolerance:
                    continue
            if distance - radius >= lowest - tolerance:
                continue

        if is_leaf:
            middle = (start + end) / 2
            top = _push(nodes, spans, top, node, start, middle)
            top = _push(nodes, spans, top, node, middle, end)
        else:
            top = _push(nodes, spans, top, 2 * node, 0.0, 1.0)
            top = _push(nodes, spans, top, 2 * node + 1, 0.0, 1.0)
    return lowest


def main(argv=None):
    parser = argparse.ArgumentParser(
        description="Measure the penetration along the paths of an evaluation log."
    )
    parser.add_argument("log", help="an evaluation_<id>.h5, as --log_eval writes it")
    parser.add_argument("plug", help="the plug's mesh file, in metres")
    parser.add_argument("socket", help="the socket's mesh file")
    parser.add_argument(
        "--tolerance", type=float, default=TOLERANCE, help="m by which a depth may be too small"
    )
    args = parser.parse_args(argv)
    if not args.tolerance > 0:
        parser.error("--tolerance must be above 0.")
    with h5py.File(args.log) as log:
        paths = log["held_asset_path"][:].astype(float)
    plug = trimesh.load(args.plug, force="mesh")
    socket = trimesh.load(args.socket, force="mesh")
    audit = Audit(plug, socket, args.tolerance)
    depths_mm = 1e3 * np.array([audit.deepest(path) for path in paths])
    print("| Episodes | Poses | Deepest (mm) | In episode | Median of the episodes' deepest (mm) |")
    print("| --- | --- | --- | --- | --- |")
    print(
        f"| {len(paths)} | {paths[..., 0].size} | {depths_mm.max():.3f} "
        f"| {depths_mm.argmax()} | {np.median(depths_mm):.3f} |"
    )


if __name__ == "__main__":
    main()
