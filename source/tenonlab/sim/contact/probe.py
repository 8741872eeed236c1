"""Test moving points against a distance field or a box, and find the planes that they will meet.

Each point is followed along its way, so that it meets the surface that it will really hit, and
passes the edges that it will really miss. All vectors here are in the target's frame.
"""

# mypy: disable-error-code="no-untyped-def"

from tenonlab.base.kernels import wp
from tenonlab.sim.contact.field import Grid, field_distances
from tenonlab.sim.contact.geometry import Geometry
from tenonlab.sim.contact.lanes import (
    Numbers,
    Vectors,
    dots,
    if_positive,
    larger,
    pair_dots,
    repeat,
    roots,
    rotated,
    scaled,
    smaller,
    stack,
    unit,
)
from tenonlab.sim.contact.motion import Motion
from tenonlab.sim.contact.tolerances import Tolerances

_ABSENT = 1.0e6  # m: the gap of a plane that is not there
_PARALLEL = 0.2  # the sine up to which a wall runs along a surface
_STEEPEST = 0.9  # the slant above which the side that a surface faces is lost in the field's error


@wp.struct
class Probe:
    """Points that move by `motion` against a target: a centred box, or else a field."""

    motion: Motion
    reverse: bool  # whether the points are the fixed part's
    grid: Grid  # the field's
    half: wp.vec3  # the box's half sizes; zero if the target is the field


@wp.func
def _box_distances(half: wp.vec3, points: Vectors):
    x = wp.abs(points[0]) - Numbers(half[0])
    y = wp.abs(points[1]) - Numbers(half[1])
    z = wp.abs(points[2]) - Numbers(half[2])
    # From inside, the way out is that of a box shrunk until the point is just outside it.
    shrink = smaller(larger(larger(x, y), z) - Numbers(1.0e-6), Numbers())
    x = larger(x - shrink, Numbers())
    y = larger(y - shrink, Numbers())
    z = larger(z - shrink, Numbers())
    away_x = if_positive(points[0], x, -x)
    away_y = if_positive(points[1], y, -y)
    away_z = if_positive(points[2], z, -z)
    away = stack(away_x, away_y, away_z)
    return roots(pair_dots(away, away)) + shrink, away


@wp.func
def target_distances(geometry: Geometry, probe: Probe, points: Vectors):
    """Signed distances to the target, and the directions in which they grow."""
    if probe.half[0] > 0.0:
        distances, directions = _box_distances(probe.half, points)
    else:
        distances, directions = field_distances(geometry.fields, probe.grid, points)
    return distances, directions


@wp.func
def planes_alongside(
    geometry: Geometry,
    tolerances: Tolerances,
    probe: Probe,
    block: int,
    points: Vectors,
    gaps: Numbers,
    nearest: Vectors,
):
    """The gaps and normals of the walls that the points' own edges and faces slide along.

    To a point on a peg's side, just above the hole, the rim is nearest, and its tangent plane lies
    across the way in. But that side goes on past the rim, so only the hole's wall can stop it.
    """
    downhill = Vectors()
    for index in range(2):
        tangents = rotated(probe.motion.rotation, geometry.tangents[block, index])
        downhill -= scaled(tangents, pair_dots(tangents, nearest))
    slopes = roots(pair_dots(downhill, downhill))
    slanted = slopes - Numbers(tolerances.max_slant)
    if wp.max(slanted) <= 0.0:
        return gaps, nearest

    length = if_positive(slanted, gaps + Numbers(tolerances.look_ahead), Numbers())
    along = scaled(unit(downhill), length)
    there, directions = target_distances(geometry, probe, points + along)
    # A surface that rubs on the wall passes too, so allow for all that it may sink in.
    rubbing = tolerances.graze_depth + tolerances.frictionless_slack + tolerances.braking_depth
    passes = smaller(slanted, there + Numbers(rubbing))

    # The wall's plane keeps a point out of a convex rim too, if the point is on its free side.
    walls = unit(directions)
    to_wall = there - pair_dots(walls, along)
    # What a chamfer meets beyond the rim is no wall to it. It slides on the rim, by its own plane.
    askew = wp.abs(pair_dots(walls, unit(downhill))) - Numbers(_PARALLEL)
    own = unit(nearest + downhill)
    normals = walls + scaled(own - walls, if_positive(askew, Numbers(1.0), Numbers()))
    to_wall = if_positive(askew, wp.cw_mul(gaps, pair_dots(own, nearest)), to_wall)
    passes = smaller(passes, if_positive(askew, Numbers(_STEEPEST) - slopes, passes))
    # A face that is flush with the point's own, and looks the same way, is no wall either.
    facing = -pair_dots(walls, rotated(probe.motion.rotation, geometry.normals[block]))
    passes = smaller(passes, if_positive(askew, passes, facing))
    taken = if_positive(smaller(passes, to_wall + Numbers(rubbing)), Numbers(1.0), Numbers())
    planes = if_positive(taken, larger(to_wall, smaller(gaps, Numbers())), gaps)
    # Further from where its surface passes, a point leaves the contact to its neighbours.
    remote = wp.cw_mul(gaps, slopes) - Numbers(tolerances.look_ahead)
    planes = if_positive(smaller(passes, remote), Numbers(_ABSENT), planes)
    return planes, nearest + scaled(normals - nearest, taken)


@wp.func
def planes_ahead(
    geometry: Geometry,
    tolerances: Tolerances,
    probe: Probe,
    points: Vectors,
    gaps: Numbers,
    nearest: Vectors,
    step: wp.vec3,
):
    """The gaps and normals of the planes that the points will meet as they travel by `step`.

    `gaps` and `nearest` are the distances to, and the normals of, their nearest surfaces.
    """
    stride = wp.length(step)
    closing = -dots(nearest, step)
    # Here and below, a condition holds in the lanes where its number is positive.
    arriving = closing + Numbers(0.3 * stride) - gaps
    more_than_grazing = closing - Numbers(0.5 * tolerances.graze_depth)
    hitting = smaller(arriving, more_than_grazing)
    if wp.max(hitting) <= 0.0:
        return gaps, nearest

    # A tangent plane predicts a hit, or nearly. Near an edge the point may still slip past, so
    # look again from just beyond the plane.
    share = wp.cw_div(larger(gaps, Numbers()), closing) + Numbers(tolerances.look_ahead / stride)
    ahead = scaled(repeat(step), if_positive(hitting, smaller(share, Numbers(1.0)), Numbers()))
    there, directions = target_distances(geometry, probe, points + ahead)
    still_outside = there + Numbers(tolerances.graze_depth)
    missed = if_positive(smaller(hitting, still_outside), Numbers(1.0), Numbers())
    normals = nearest + scaled(unit(directions) - nearest, missed)
    gaps_ahead = larger(there - pair_dots(normals, ahead), smaller(gaps, Numbers()))
    return if_positive(missed, gaps_ahead, gaps), normals


@wp.func
def planes_across(
    geometry: Geometry,
    tolerances: Tolerances,
    probe: Probe,
    points: Vectors,
    gaps: Numbers,
    nearest: Vectors,
    outward: Vectors,
    step: wp.vec3,
):
    """The gaps and normals of planes that lie across the points' way, such as a ledge in a wall.

    A leading point that glides along its nearest surface is blind to the others. `outward` holds
    the points' own normals, in their own part's frame.
    """
    stride = wp.length(step)
    absent = Numbers(_ABSENT)
    leading = dots(outward, step * probe.motion.rotation) - Numbers(0.25 * stride)
    close = Numbers(stride - tolerances.glide_distance) - gaps
    not_head_on = Numbers(0.7 * stride) + dots(nearest, step)
    blind = smaller(leading, smaller(close, not_head_on))
    if wp.max(blind) <= 0.0:
        return absent, nearest

    there, directions = target_distances(geometry, probe, points + repeat(step))
    normals = unit(directions)
    closing = -dots(normals, step)
    opposing = closing - Numbers(0.5 * stride)
    another_surface = Numbers(0.8) - pair_dots(normals, nearest)
    across = smaller(opposing, another_surface)
    gaps_across = larger(there + closing, larger(gaps, Numbers()))
    return if_positive(smaller(blind, across), gaps_across, absent), normals
