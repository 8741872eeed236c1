"""Rule out a deep overlap without measuring it, for `penetration.py`.

No point's depth changes by more than the point moves. So if a nudge of some length leaves two
meshes apart, they overlapped by no more than that. They are apart if no edge of either crosses a
triangle of the other, and no body of either is inside the other. That takes meshes without a hole
that an edge could enter by; cracks do no harm.
"""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from benchmarks.mesh_distance import (
    BoxTree,
    compiled,
    corner,
    cross,
    dot,
    is_inside,
    minus,
    mix,
    moved,
    norm,
    row,
    to_box,
)

_NUDGES = 4  # that share the allowed length
_STACK = 128  # nodes


class Part(NamedTuple):
    triangles: BoxTree  # facing outwards
    edges: BoxTree
    seeds: np.ndarray  # (bodies, 3): a vertex of each


def come_apart(plug, socket, poses, length):
    """(T,): whether a nudge of at most `length` was found that frees the plug at `poses` (T, 4, 4).

    Each nudge follows the push of the triangles that are crossed.
    """
    poses = poses.copy()
    centres, radii = _shared_balls(plug, socket, poses)
    radii = radii + length
    stuck = np.arange(len(poses))
    for _ in range(_NUDGES + 1):
        pushes = _pushes(plug, socket, poses[stuck], centres[stuck])
        still_stuck = pushes[:, 6] > 0
        stuck = stuck[still_stuck]
        if not len(stuck):
            break
        nudges = _nudges(pushes[still_stuck], centres[stuck], radii[stuck], length / _NUDGES)
        poses[stuck] = nudges @ poses[stuck]
    return ~np.isin(np.arange(len(poses)), stuck)


def _shared_balls(plug, socket, poses):
    """The centre and the radius of a ball round all that can be in both parts, at each pose."""
    low, high = plug.triangles.low[1], plug.triangles.high[1]
    middles = poses[:, :3, :3] @ ((low + high) / 2) + poses[:, :3, 3]
    halves = np.abs(poses[:, :3, :3]) @ ((high - low) / 2)
    lows = np.maximum(middles - halves, socket.triangles.low[1])
    highs = np.minimum(middles + halves, socket.triangles.high[1])
    return (lows + highs) / 2, np.linalg.norm(highs - lows, axis=1) / 2


def _nudges(pushes, centres, radii, length):
    """(n, 4, 4): motions that yield to the pushes, and move no point of a ball beyond `length`."""
    shifts = pushes[:, :3]
    turns = pushes[:, 3:6] / radii[:, None] ** 2
    reach = np.linalg.norm(shifts, axis=1) + np.linalg.norm(turns, axis=1) * radii
    scale = length / np.maximum(reach, 1e-9)[:, None]
    nudges = np.tile(np.eye(4), (len(pushes), 1, 1))
    rotations = Rotation.from_rotvec(turns * scale)
    nudges[:, :3, :3] = rotations.as_matrix()
    nudges[:, :3, 3] = centres - rotations.apply(centres) + shifts * scale
    return nudges


def _pushes(plug, socket, poses, centres):
    """(n, 7): the force on the plug, its torque about `centres`, and the number of crossings."""
    stack = np.empty(_STACK, np.int64)
    on_plug = np.zeros((len(poses), 7))
    _add_pushes(plug, socket.triangles, poses, stack, on_plug)
    on_socket = np.zeros((len(poses), 7))  # in the plug's frame
    _add_pushes(socket, plug.triangles, np.linalg.inv(poses), stack, on_socket)

    force, torque = np.einsum("nij,nkj->kni", poses[:, :3, :3], on_socket[:, :6].reshape(-1, 2, 3))
    on_plug[:, :3] -= force
    on_plug[:, 3:6] -= torque + np.cross(poses[:, :3, 3], force)
    on_plug[:, 3:6] -= np.cross(centres, on_plug[:, :3])
    on_plug[:, 6] += on_socket[:, 6]
    return on_plug


@compiled
def _add_pushes(part, solid, poses, stack, pushes):
    """Each crossing pushes `part` along the triangle's normal. Torques are about the origin."""
    for index in range(len(poses)):
        _add_crossings(part.edges, solid, poses[index], stack, pushes[index])
        for body in range(len(part.seeds)):
            seed = moved(poses[index], row(part.seeds, body))
            if to_box(solid.low, solid.high, 1, seed) == 0 and is_inside(solid, seed, stack):
                pushes[index, 6] += 1


@compiled
def _add_crossings(edges, solid, pose, stack, push):
    """Walk both trees at once. The stack holds pairs of nodes."""
    stack[0] = 1
    stack[1] = 1
    top = 2
    while top:
        top -= 2
        edge = stack[top]
        face = stack[top + 1]
        if not _boxes_meet(edges, edge, pose, solid, face):
            continue
        is_segment = edge >= len(edges.items)
        is_triangle = face >= len(solid.items)
        if is_segment and is_triangle:
            a = moved(pose, corner(edges.items, edge - len(edges.items), 0))
            b = moved(pose, corner(edges.items, edge - len(edges.items), 1))
            _add_crossing(a, b, solid.items, face - len(solid.items), push)
            continue
        opens_edge = is_triangle or (not is_segment and _size(edges, edge) > _size(solid, face))
        for child in range(2):
            stack[top] = 2 * edge + child if opens_edge else edge
            stack[top + 1] = face if opens_edge else 2 * face + child
            top += 2


@compiled
def _size(tree, node):
    diagonal = minus(row(tree.high, node), row(tree.low, node))
    return dot(diagonal, diagonal)


@compiled
def _boxes_meet(edges, edge, pose, solid, face):
    middle = mix(row(edges.low, edge), row(edges.high, edge), 0.5)
    half = minus(row(edges.high, edge), middle)
    for axis in range(3):
        x, y, z = row(pose, axis)
        at = dot((x, y, z), middle) + pose[axis, 3]
        reach = dot((abs(x), abs(y), abs(z)), half)
        if at - reach > solid.high[face, axis] or at + reach < solid.low[face, axis]:
            return False
    return True


@compiled
def _add_crossing(a, b, triangles, i, push):
    p = minus(corner(triangles, i, 0), a)
    q = minus(corner(triangles, i, 1), a)
    r = minus(corner(triangles, i, 2), a)
    normal = cross(minus(q, p), minus(r, p))
    along = minus(b, a)
    rate = dot(normal, along)
    if rate == 0 or not 0 <= dot(normal, p) / rate <= 1:
        return
    sides = dot(cross(p, q), along), dot(cross(q, r), along), dot(cross(r, p), along)
    if min(sides) < 0 < max(sides):
        return
    torque = cross(mix(a, b, dot(normal, p) / rate), normal)
    for axis in range(3):
        push[axis] += normal[axis] / norm(normal)
        push[3 + axis] += torque[axis] / norm(normal)
    push[6] += 1
