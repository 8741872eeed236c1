"""Find the places where two parts may touch within the next substep.

Each part's points are tested against the other's distance field. A candidate is a plane that one
point must not cross.
"""

# mypy: disable-error-code="no-untyped-def, call-arg"

from tenonlab.base.kernels import wp
from tenonlab.sim.contact.geometry import Geometry, Pair
from tenonlab.sim.contact.lanes import (
    LANES,
    Numbers,
    Vectors,
    dots,
    lane_of,
    repeat,
    rotated,
    smaller,
    unit,
)
from tenonlab.sim.contact.motion import Motion, reversed_motion, travel
from tenonlab.sim.contact.point_tree import Stack
from tenonlab.sim.contact.probe import (
    Probe,
    planes_across,
    planes_ahead,
    planes_alongside,
    target_distances,
)
from tenonlab.sim.contact.tolerances import Tolerances

GPU_SEARCHERS = LANES  # threads for each world: one for each of a branch's blocks of points
ALONE = -1

# The tests of one search, in order.
_HELD_POINTS = 0  # against the fixed part's field
_FIXED_POINTS = 1  # against the held part's field
_GRIPPER_POINTS = 2  # against the fixed part's field
_FIRST_BOX = 3  # From here on, the fixed part's points against each box of the gripper.


@wp.struct
class Candidate:
    """A possible contact, in metres in the fixed part's frame."""

    point: wp.vec3
    normal: wp.vec3  # the way it pushes the held part
    gap: float
    next_gap: float  # after the substep, if the velocity holds
    need: float  # how deep the parts might sink here if it were left out


@wp.func
def margin_at(tolerances: Tolerances, stride: float) -> float:
    """How far a point may stray from a predicted travel of length `stride`."""
    return tolerances.search_margin + tolerances.deflection * stride


@wp.func
def _keep(
    tolerances: Tolerances,
    found: Candidate,
    probe: Probe,
    candidates: wp.array2d[Candidate],
    world: int,
    count: int,
) -> int:
    """Store a candidate given in the target's frame."""
    stored = Candidate(found.point, found.normal, found.gap, found.next_gap, found.need)
    if probe.reverse:
        stored.point = (found.point - probe.motion.position) * probe.motion.rotation
        stored.normal = -(found.normal * probe.motion.rotation)
    return _store(tolerances, stored, candidates, world, count)


@wp.func
def _store(
    tolerances: Tolerances,
    stored: Candidate,
    candidates: wp.array2d[Candidate],
    world: int,
    count: int,
) -> int:
    """Add a candidate to a row. In a full one, the least needed goes."""
    if count < tolerances.max_candidates:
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
    tolerances: Tolerances,
    probe: Probe,
    points: Vectors,
    normals: Vectors,
    gaps: Numbers,
    step: wp.vec3,
    candidates: wp.array2d[Candidate],
    world: int,
    count_before: int,
) -> int:
    """Keep the most needed of a few neighbouring points, and those that it cannot stand in for."""
    count = int(count_before)
    margin = margin_at(tolerances, wp.length(step))
    needs_alone = Numbers(margin) - gaps - dots(normals, step)
    needs = Numbers(needs_alone)
    while wp.max(needs) > tolerances.merge_depth:
        best = int(wp.argmax(needs))
        point = lane_of(points, best)
        normal = lane_of(normals, best)
        if wp.length_sq(normal) > 0.5:  # It is zero where the field has no slope.
            next_gap = gaps[best] + wp.dot(normal, travel(probe.motion, point))
            found = Candidate(point, normal, gaps[best], next_gap, margin - next_gap)
            count = _keep(tolerances, found, probe, candidates, world, count)
            deeper = needs_alone - Numbers(needs_alone[best])
            misaligned = (Numbers(1.0) - dots(normals, normal)) * (2.0 * margin)
            needs = smaller(needs, deeper + misaligned)
        needs[best] = 0.0
    return count


@wp.func
def _search_tree(
    geometry: Geometry,
    tolerances: Tolerances,
    probe: Probe,
    root: int,
    searcher: int,
    candidates: wp.array2d[Candidate],
    world: int,
    count_before: int,
) -> int:
    """Test the points of one tree, depth first. Returns the new number of candidates."""
    count = int(count_before)
    pending = Stack(root)
    top = wp.int32(1)
    rotation = probe.motion.rotation
    position = probe.motion.position
    turn = wp.length(probe.motion.turn)
    while top > 0:
        top -= 1
        block = pending[top]
        centres = geometry.centres[block]
        radii = geometry.radii[block]
        child = geometry.children[block]
        points = rotated(rotation, centres) + repeat(position)
        distances, directions = target_distances(geometry, probe, points)
        clearances = distances - radii
        # Siblings are close, so they travel almost alike.
        step = travel(probe.motion, lane_of(points, 0))
        reach = tolerances.search_margin + wp.length(step)
        if child > 0:
            takes_all = searcher == ALONE or geometry.children[block + child] > 0
            # Every child is pushed and the far ones are overwritten, which takes no branch.
            for lane in range(LANES):
                pending[top] = block + child + lane
                is_near = clearances[lane] < reach + turn * 4.0 * radii[0]
                top += int(is_near) & int(takes_all or lane == searcher)
        elif wp.min(clearances) < reach:
            nearest = unit(directions)
            if tolerances.max_slant < 1.0:
                clearances, nearest = planes_alongside(
                    geometry, tolerances, probe, block, points, clearances, nearest
                )
            gaps, normals = planes_ahead(
                geometry, tolerances, probe, points, clearances, nearest, step
            )
            count = _keep_distinct(
                tolerances, probe, points, normals, gaps, step, candidates, world, count
            )
            if reach > tolerances.search_margin + tolerances.glide_distance:
                outward = geometry.normals[block]
                gaps, normals = planes_across(
                    geometry, tolerances, probe, points, clearances, nearest, outward, step
                )
                count = _keep_distinct(
                    tolerances, probe, points, normals, gaps, step, candidates, world, count
                )
    return count


@wp.func
def find_candidates(
    geometry: Geometry,
    tolerances: Tolerances,
    pair: Pair,
    motion: Motion,
    searcher: int,
    candidates: wp.array2d[Candidate],
    world: int,
) -> int:
    """Fill row `world` of `candidates`, and return their number.

    `motion` is the held part's, in the fixed part's frame. A `searcher` is `ALONE`, or one of
    `GPU_SEARCHERS`. Those walk the same branches in step, and each takes one lane of the last. The
    few points that hang higher up are found by all, and the choice of contacts drops the copies.
    """
    count = wp.int32(0)
    tests = wp.where(pair.boxes > 0, _FIRST_BOX + pair.boxes, _GRIPPER_POINTS)
    # All the tests share one loop, so that the compiler inlines one copy of the search.
    for test in range(tests):
        probe = Probe(motion, False, pair.fixed, wp.vec3())
        root = wp.where(test == _HELD_POINTS, pair.held_root, pair.gripper_root)
        if test == _FIXED_POINTS:
            from_held = reversed_motion(motion, wp.transform_identity())
            probe = Probe(from_held, True, pair.held, wp.vec3())
            root = int(pair.fixed_root)
        if test >= _FIRST_BOX:
            box = geometry.boxes[pair.first_box + test - _FIRST_BOX]
            probe = Probe(reversed_motion(motion, box.pose), True, pair.held, box.half)
            root = int(pair.fixed_root)
        count = _search_tree(geometry, tolerances, probe, root, searcher, candidates, world, count)
    return count


@wp.func
def gather_candidates(
    tolerances: Tolerances, candidates: wp.array2d[Candidate], counts: wp.array[int], row: int
) -> int:
    """Add what the other searchers have found to the first one's `row`, and return the number."""
    count = int(counts[row])
    for other in range(row + 1, row + GPU_SEARCHERS):
        for index in range(counts[other]):
            count = _store(tolerances, candidates[other, index], candidates, row, count)
    return count
