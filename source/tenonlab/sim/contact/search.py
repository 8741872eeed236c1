"""Find the places where two parts may touch within the next substep.

Each part's points are tested against the other's distance field. A candidate is a plane that one point must not
cross. The search follows each point along its way, so that it meets the surface that it will really hit, and
passes the edges that it will really miss.
"""

from tenonlab.base.kernels import wp
from tenonlab.sim.contact.field import Grid, field_distance
from tenonlab.sim.contact.geometry import Geometry

wp.set_module_options({"enable_backward": False})

MOST_CANDIDATES = 256
SURPRISE = 0.35e-3  # m that forces may move the part within a substep, beyond what its velocity foretells
_DEFLECTION = 0.5  # share of a substep's travel that an impact may turn in another direction
_TURN = 5e-3  # rad by which the part may turn unforeseen
_ALIKE = 0.02e-3  # m of spread below which two neighbours are one candidate
_ARRIVED = 0.03e-3  # m from a surface at which a point has met it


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


@wp.func
def travel(motion: Motion, point: wp.vec3) -> wp.vec3:
    return motion.shift + wp.cross(motion.turn, point)


@wp.func
def spread(one: Candidate, other: Candidate, surprise: float) -> float:
    """How differently an unforeseen motion of size `surprise` may change the two gaps."""
    return 2.0 * surprise * (1.0 - wp.dot(one.normal, other.normal)) + _TURN * wp.length(one.point - other.point)


@wp.func
def _reverse(motion: Motion, mount: wp.transform) -> Motion:
    """The fixed frame seen from a frame that is mounted on the held part."""
    origin = motion.rotation * wp.transform_get_translation(mount) + motion.position
    back = Motion()
    back.rotation = wp.transpose(motion.rotation * wp.quat_to_matrix(wp.transform_get_rotation(mount)))
    back.position = -(back.rotation * origin)
    back.shift = -(back.rotation * travel(motion, origin))
    back.turn = -(back.rotation * motion.turn)
    return back


@wp.func
def _distance(geometry: Geometry, grid: Grid, half: wp.vec3, point: wp.vec3):  # type: ignore[no-untyped-def]
    """Signed distance and its direction, to a centred box if `half` is not zero and to the field otherwise."""
    if half[0] == 0.0:
        distance, direction = field_distance(geometry.fields, grid, point)
        return distance, direction
    beyond = wp.abs(point) - half
    outside = wp.max(beyond, wp.vec3())
    length = wp.length(outside)
    if length == 0.0:
        length = wp.max(beyond)
        outside = wp.vec3(float(beyond[0] == length), float(beyond[1] == length), float(beyond[2] == length))
    return length, wp.cw_mul(outside, wp.sign(point))


@wp.func
def _candidate(
    motion: Motion, reverse: bool, point: wp.vec3, normal: wp.vec3, gap: float, step: wp.vec3, surprise: float
) -> Candidate:
    next_gap = gap + wp.dot(normal, step)
    if reverse:
        fixed_point, on_held = (point - motion.position) * motion.rotation, -(normal * motion.rotation)
        return Candidate(fixed_point, on_held, gap, next_gap, surprise - next_gap)
    return Candidate(point, normal, gap, next_gap, surprise - next_gap)


@wp.func
def _keep(found: Candidate, candidates: wp.array2d[Candidate], world: int, count: int, cluster: int) -> int:
    """Store a candidate, unless a like one from its cluster (entries from `cluster` on) stands for it."""
    slot = int(count)
    for index in range(cluster, count):
        other = candidates[world, index]
        if spread(found, other, SURPRISE) < _ALIKE + wp.abs(found.need - other.need):
            slot = index
            break
    if slot == MOST_CANDIDATES:
        slot = int(0)
        for index in range(1, count):
            if candidates[world, index].need < candidates[world, slot].need:
                slot = index
    if slot == count or found.need > candidates[world, slot].need:
        candidates[world, slot] = found
    return wp.max(count, slot + 1)


@wp.func
def _search(
    geometry: Geometry,
    nodes: wp.vec2i,
    grid: Grid,
    half: wp.vec3,
    motion: Motion,
    reverse: bool,
    candidates: wp.array2d[Candidate],
    world: int,
    found_before: int,
) -> int:
    """Test the points in `nodes`, which move by `motion`, against a field or a box. Returns the new count."""
    count, cluster, node = int(found_before), int(found_before), int(nodes[0])
    swing = 1.0 + wp.length(motion.turn)
    while node < nodes[1]:
        sphere = geometry.spheres[node]
        point = motion.rotation * wp.vec3(sphere[0], sphere[1], sphere[2]) + motion.position
        step = travel(motion, point)
        stride = wp.length(step)
        distance, direction = _distance(geometry, grid, half, point)
        if distance > sphere[3] * swing + stride + SURPRISE:
            node += geometry.sizes[node]
            continue
        node += 1
        if sphere[3] > 0.0:
            cluster = count
            continue

        normal = wp.normalize(direction)
        gap, closing = float(distance), -wp.dot(normal, step)
        if distance > _ARRIVED and closing > distance:
            # The tangent plane foretells a hit. Look again from there: near an edge, the point may slip past.
            ahead = step * (distance / closing)
            there, direction = _distance(geometry, grid, half, point + ahead)
            if there > _ARRIVED:
                normal = wp.normalize(direction)
                gap, closing = wp.max(there - wp.dot(normal, ahead), 0.0), -wp.dot(normal, step)
        surprise = SURPRISE + _DEFLECTION * stride
        if gap - closing < surprise and wp.length_sq(normal) > 0.5:
            found = _candidate(motion, reverse, point, normal, gap, step, surprise)
            count = _keep(found, candidates, world, count, cluster)

        if stride > distance + 0.1e-3 and stride > 0.1e-3 and closing < 0.7 * stride:
            # The point glides along the nearest surface, which may hide a second one across its way.
            there, direction = _distance(geometry, grid, half, point + step)
            across = wp.normalize(direction)
            if there < SURPRISE and wp.dot(across, step) < -0.5 * stride and wp.dot(across, normal) < 0.8:
                gap = wp.max(there - wp.dot(across, step), wp.max(distance, 0.0))
                found = _candidate(motion, reverse, point, across, gap, step, surprise)
                count = _keep(found, candidates, world, count, cluster)
    return count


@wp.func
def find_candidates(geometry: Geometry, motion: Motion, candidates: wp.array2d[Candidate], world: int) -> int:
    """Fill row `world` of `candidates`, given the held part's motion in the fixed frame. Returns their number."""
    pair = geometry.pairs[geometry.pair_of_world[world]]
    back = _reverse(motion, wp.transform_identity())
    count = _search(geometry, pair.held_nodes, pair.fixed, wp.vec3(), motion, False, candidates, world, 0)
    count = _search(geometry, pair.fixed_nodes, pair.held, wp.vec3(), back, True, candidates, world, count)
    for index in range(pair.boxes[0], pair.boxes[1]):
        box = geometry.boxes[index]
        back = _reverse(motion, box.pose)
        count = _search(geometry, pair.fixed_nodes, pair.held, box.half, back, True, candidates, world, count)
    return count
