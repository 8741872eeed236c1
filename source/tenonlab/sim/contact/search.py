"""Find the places where two parts may touch within the next substep.

Each part's points are tested against the other's distance field. A candidate is a plane that one point must not
cross. The search follows each point along its way, so that it meets the surface that it will really hit, and
passes the edges that it will really miss.
"""

# mypy: disable-error-code="no-untyped-def, call-arg"

from tenonlab.base.kernels import wp
from tenonlab.sim.contact.field import Grid, field_distances
from tenonlab.sim.contact.geometry import Geometry, Pair
from tenonlab.sim.contact.lanes import (
    LANES,
    Numbers,
    Vectors,
    dots,
    if_positive,
    lane_of,
    larger,
    pair_dots,
    repeat,
    roots,
    scaled,
    smaller,
    stack,
    unit,
)

MOST_CANDIDATES = 256
SURPRISE = (
    0.3e-3  # m that forces may move the part within a substep, beyond what its velocity foretells
)
_DEFLECTION = 0.5  # share of a substep's travel that an impact may turn in another direction
_TURN = 5e-3  # rad by which the part may turn unforeseen
_ALIKE = 0.05e-3  # m by which a point may sink because a neighbour stands in for it
_GRAZE = 0.04e-3  # m of overlap with which a point still slips past an edge
_BEYOND = 0.25e-3  # m past a foretold hit from which it is checked
_GLIDING = 0.15e-3  # m of travel from which a second surface is looked for

_Stack = wp.types.vector(LANES * 8, int)  # enough for LANES ** 8 points


@wp.struct
class Motion:
    """One frame seen from another: a point at `x` there moves by `shift + cross(turn, x)` in a substep."""

    rotation: wp.mat33
    position: wp.vec3
    shift: wp.vec3
    turn: wp.vec3


@wp.struct
class Candidate:
    """A possible contact, in the fixed part's frame."""

    point: wp.vec3
    normal: wp.vec3  # the way it pushes the held part
    gap: float
    next_gap: float  # after the substep, if the velocity holds
    need: float  # how deep the parts might sink here if it were left out


@wp.struct
class _Probe:
    """Points that move by `motion`, against a target: a centred box if `half` is not zero, and the field otherwise."""

    motion: Motion
    reverse: bool  # whether the points are the fixed part's
    grid: Grid
    half: wp.vec3


@wp.func
def travel(motion: Motion, point: wp.vec3) -> wp.vec3:
    return motion.shift + wp.cross(motion.turn, point)


@wp.func
def surprise_at(stride: float) -> float:
    """How far a point may stray from its foreseen travel of length `stride`."""
    return SURPRISE + _DEFLECTION * stride


@wp.func
def spread(one: Candidate, other: Candidate, surprise: float) -> float:
    """How differently an unforeseen motion of size `surprise` may change the two gaps."""
    return 2.0 * surprise * (1.0 - wp.dot(one.normal, other.normal)) + _TURN * wp.length(
        one.point - other.point
    )


@wp.func
def _reverse(motion: Motion, mount: wp.transform) -> Motion:
    """The fixed frame seen from a frame that is mounted on the held part."""
    origin = motion.rotation * wp.transform_get_translation(mount) + motion.position
    back = Motion()
    back.rotation = wp.transpose(
        motion.rotation * wp.quat_to_matrix(wp.transform_get_rotation(mount))
    )
    back.position = -(back.rotation * origin)
    back.shift = -(back.rotation * travel(motion, origin))
    back.turn = -(back.rotation * motion.turn)
    return back


@wp.func
def _box_distances(half: wp.vec3, points: Vectors):
    x, y, z = (
        wp.abs(points[0]) - Numbers(half[0]),
        wp.abs(points[1]) - Numbers(half[1]),
        wp.abs(points[2]) - Numbers(half[2]),
    )
    # From inside, the way out is that of a box shrunk until the point is just outside it.
    shrink = smaller(larger(larger(x, y), z) - Numbers(1.0e-6), Numbers())
    x, y, z = (
        larger(x - shrink, Numbers()),
        larger(y - shrink, Numbers()),
        larger(z - shrink, Numbers()),
    )
    away = stack(
        if_positive(points[0], x, -x), if_positive(points[1], y, -y), if_positive(points[2], z, -z)
    )
    return roots(pair_dots(away, away)) + shrink, away


@wp.func
def _distances(geometry: Geometry, probe: _Probe, points: Vectors):
    """Signed distances to the target, and the directions in which they grow."""
    if probe.half[0] > 0.0:
        distances, directions = _box_distances(probe.half, points)
    else:
        distances, directions = field_distances(geometry.fields, probe.grid, points)
    return distances, directions


@wp.func
def _keep(
    found: Candidate, probe: _Probe, candidates: wp.array2d[Candidate], world: int, count: int
) -> int:
    """Store a candidate that is given in the target's frame. If the row is full, the least needed one goes."""
    stored = Candidate(found.point, found.normal, found.gap, found.next_gap, found.need)
    if probe.reverse:
        stored.point = (found.point - probe.motion.position) * probe.motion.rotation
        stored.normal = -(found.normal * probe.motion.rotation)
    if count < MOST_CANDIDATES:
        candidates[world, count] = stored
        return count + 1
    slot = wp.int32(0)
    for index in range(1, count):
        if candidates[world, index].need < candidates[world, slot].need:
            slot = index
    if stored.need > candidates[world, slot].need:
        candidates[world, slot] = stored
    return count


@wp.func
def _keep_distinct(
    points: Vectors,
    normals: Vectors,
    gaps: Numbers,
    step: wp.vec3,
    probe: _Probe,
    candidates: wp.array2d[Candidate],
    world: int,
    before: int,
) -> int:
    """Keep the most needed of a few neighbouring points, and those that it cannot stand in for."""
    count, surprise = int(before), surprise_at(wp.length(step))
    own = Numbers(surprise) - gaps - dots(normals, step)
    needs = Numbers(own)
    while wp.max(needs) > _ALIKE:
        best = int(wp.argmax(needs))
        point, normal = lane_of(points, best), lane_of(normals, best)
        if wp.length_sq(normal) > 0.5:
            next_gap = gaps[best] + wp.dot(normal, travel(probe.motion, point))
            found = Candidate(point, normal, gaps[best], next_gap, surprise - next_gap)
            count = _keep(found, probe, candidates, world, count)
            needs = smaller(
                needs,
                own
                - Numbers(own[best])
                + (Numbers(1.0) - dots(normals, normal)) * (2.0 * surprise),
            )
        needs[best] = 0.0
    return count


@wp.func
def _planes_ahead(
    geometry: Geometry,
    probe: _Probe,
    points: Vectors,
    gaps: Numbers,
    nearest: Vectors,
    step: wp.vec3,
):
    """The gaps and normals of the planes that the points will meet, given those of their nearest surfaces."""
    stride, closing = wp.length(step), -dots(nearest, step)
    hitting = smaller(closing + Numbers(0.3 * stride) - gaps, closing - Numbers(0.5 * _GRAZE))
    if wp.max(hitting) <= 0.0:
        return gaps, nearest
    # A tangent plane foretells a hit, or nearly. Look from just beyond it: near an edge, the point may slip past.
    share = wp.cw_div(larger(gaps, Numbers()), closing) + Numbers(_BEYOND / stride)
    ahead = scaled(repeat(step), if_positive(hitting, smaller(share, Numbers(1.0)), Numbers()))
    there, directions = _distances(geometry, probe, points + ahead)
    missed = if_positive(smaller(hitting, there + Numbers(_GRAZE)), Numbers(1.0), Numbers())
    normals = nearest + scaled(unit(directions) - nearest, missed)
    return if_positive(
        missed, larger(there - pair_dots(normals, ahead), smaller(gaps, Numbers())), gaps
    ), normals


@wp.func
def _planes_across(
    geometry: Geometry,
    probe: _Probe,
    points: Vectors,
    gaps: Numbers,
    nearest: Vectors,
    outward: Vectors,
    step: wp.vec3,
):
    """The planes across the way of leading points that glide along their nearest surface, which hides the rest."""
    stride, absent = wp.length(step), Numbers(1.0e6)
    leading = dots(outward, step * probe.motion.rotation) - Numbers(0.25 * stride)
    gliding = smaller(
        Numbers(stride - _GLIDING) - gaps, Numbers(0.7 * stride) + dots(nearest, step)
    )
    blind = smaller(leading, gliding)
    if wp.max(blind) <= 0.0:
        return absent, nearest
    there, directions = _distances(geometry, probe, points + repeat(step))
    normals = unit(directions)
    closing = -dots(normals, step)
    across = smaller(closing - Numbers(0.5 * stride), Numbers(0.8) - pair_dots(normals, nearest))
    return if_positive(
        smaller(blind, across), larger(there + closing, larger(gaps, Numbers())), absent
    ), normals


@wp.func
def _search(
    geometry: Geometry,
    probe: _Probe,
    root: int,
    candidates: wp.array2d[Candidate],
    world: int,
    before: int,
):
    """Test the points of one tree. Returns the new number of candidates."""
    count, top, blocks = int(before), wp.int32(1), _Stack(root)
    rotation, position, turn = (
        probe.motion.rotation,
        probe.motion.position,
        wp.length(probe.motion.turn),
    )
    while top > 0:
        top -= 1
        block = blocks[top]
        own, radii, child = geometry.centres[block], geometry.radii[block], geometry.children[block]
        points = stack(
            dots(own, rotation[0]), dots(own, rotation[1]), dots(own, rotation[2])
        ) + repeat(position)
        distances, directions = _distances(geometry, probe, points)
        clearances = distances - radii
        step = travel(
            probe.motion, lane_of(points, 0)
        )  # Siblings are close, so they travel almost alike.
        reach = SURPRISE + wp.length(step)
        if child > 0:
            # Every child is pushed and the far ones are overwritten, which takes no branch.
            for lane in range(LANES):
                blocks[top] = block + child + lane
                top += int(clearances[lane] < reach + turn * 4.0 * radii[0])
        elif wp.min(clearances) < reach:
            nearest = unit(directions)
            gaps, normals = _planes_ahead(geometry, probe, points, clearances, nearest, step)
            count = _keep_distinct(points, normals, gaps, step, probe, candidates, world, count)
            if reach > SURPRISE + _GLIDING:
                gaps, normals = _planes_across(
                    geometry, probe, points, clearances, nearest, geometry.normals[block], step
                )
                count = _keep_distinct(points, normals, gaps, step, probe, candidates, world, count)
    return count


@wp.func
def find_candidates(
    geometry: Geometry, pair: Pair, motion: Motion, candidates: wp.array2d[Candidate], world: int
):
    """Fill row `world` of `candidates`, given the held part's motion in the fixed frame. Returns their number."""
    count = wp.int32(0)
    # The plug's points, the socket's, the boxes' edges, and the socket's against each box: one loop, so one copy.
    for test in range(2 + wp.where(pair.boxes > 0, 1 + pair.boxes, 0)):
        probe, root = (
            _Probe(motion, False, pair.fixed, wp.vec3()),
            wp.where(test == 0, pair.held_root, pair.gripper_root),
        )
        if test == 1:
            probe, root = (
                _Probe(_reverse(motion, wp.transform_identity()), True, pair.held, wp.vec3()),
                int(pair.fixed_root),
            )
        if test > 2:
            box = geometry.boxes[pair.first_box + test - 3]
            probe, root = (
                _Probe(_reverse(motion, box.pose), True, pair.held, box.half),
                int(pair.fixed_root),
            )
        count = _search(geometry, probe, root, candidates, world, count)
    return count
