"""The nearest ground to a point, with its normal: on a tread, a wall or the edge between them."""

from tenonlab.base.kernels import KERNEL_OPTIONS, wp
from tenonlab.sim.terrain.grid import Grid, cell_of, corners_of, height_in, low_corner, rises

wp.set_module_options(KERNEL_OPTIONS)

NOWHERE = 1.0e9  # m: the distance of no ground
FLUSH = 2.0e-4  # m. Ground that stands less proud of a plane is part of it.
_WAY_OUT = 0.06  # m. A point that has sunk into a wall is looked for this far behind its face.
_TINY = 1.0e-7  # m


@wp.struct
class Touch:
    """In the world frame."""

    point: wp.vec3  # on the ground, m
    normal: wp.vec3  # out of the ground
    distance: float  # m, and negative inside the ground


@wp.func
def no_touch() -> Touch:
    touch = Touch()
    touch.distance = NOWHERE
    return touch


@wp.func
def on_segment(start: wp.vec3, end: wp.vec3, point: wp.vec3) -> wp.vec3:
    span = end - start
    share = wp.dot(point - start, span) / wp.max(wp.length_sq(span), _TINY * _TINY)
    return start + span * wp.clamp(share, 0.0, 1.0)


@wp.func
def _nearer(first: wp.vec3, second: wp.vec3, point: wp.vec3) -> wp.vec3:
    return wp.where(wp.length_sq(first - point) <= wp.length_sq(second - point), first, second)


@wp.func
def _on_triangle(a: wp.vec3, b: wp.vec3, c: wp.vec3, point: wp.vec3) -> wp.vec3:
    normal = wp.cross(b - a, c - a)
    inside_ab = wp.dot(wp.cross(b - a, point - a), normal)
    inside_bc = wp.dot(wp.cross(c - b, point - b), normal)
    inside_ca = wp.dot(wp.cross(a - c, point - c), normal)
    if wp.min(wp.vec3(inside_ab, inside_bc, inside_ca)) >= 0.0:
        return point - normal * wp.dot(point - a, normal) / wp.length_sq(normal)
    nearest = _nearer(on_segment(a, b, point), on_segment(b, c, point), point)
    return _nearer(nearest, on_segment(c, a, point), point)


@wp.func
def _on_column(corners: wp.vec4, side: float, point: wp.vec3) -> wp.vec3:
    """The nearest point of all that lies under one cell, measured from the cell's low corner."""
    place = wp.vec2(wp.clamp(point[0], 0.0, side), wp.clamp(point[1], 0.0, side))
    top = height_in(corners, place / side)
    if point[2] <= top or wp.min(corners) == wp.max(corners):
        return wp.vec3(place[0], place[1], wp.min(point[2], top))
    first = wp.vec3(0.0, 0.0, corners[0])
    last = wp.vec3(side, side, corners[3])
    on_one = _on_triangle(first, wp.vec3(0.0, side, corners[1]), last, point)
    on_other = _on_triangle(first, wp.vec3(side, 0.0, corners[2]), last, point)
    return _nearer(on_one, on_other, point)


@wp.func
def _is_proud(point: wp.vec3, of: Touch) -> bool:
    return of.distance == NOWHERE or wp.dot(point - of.point, of.normal) > FLUSH


@wp.func
def nearest_outside(grid: Grid, point: wp.vec3, reach: float, first: Touch, second: Touch) -> Touch:
    """The nearest ground within `reach` of a point that is outside it.

    Ground behind the planes of `first` and `second` does not count. So the next cell of one tread
    is no new contact, and the wall at its end is.
    """
    best = no_touch()
    least = reach * reach
    low = cell_of(grid, point[0] - reach, point[1] - reach)
    high = cell_of(grid, point[0] + reach, point[1] + reach)
    high = wp.min(high, low + wp.vec2i(int(2.0 * reach * grid.per_metre) + 1))
    for i in range(low[0], high[0] + 1):
        for j in range(low[1], high[1] + 1):
            corners = corners_of(grid, i, j)
            start = low_corner(grid, i, j)
            own = point - wp.vec3(start[0], start[1], 0.0)
            beside_x = wp.max(wp.max(-own[0], own[0] - grid.cell), 0.0)
            beside_y = wp.max(wp.max(-own[1], own[1] - grid.cell), 0.0)
            above = wp.max(own[2] - wp.max(corners), 0.0)
            if wp.length_sq(wp.vec3(beside_x, beside_y, above)) >= least:
                continue
            away = own - _on_column(corners, grid.cell, own)
            found = point - away
            if wp.length_sq(away) < least and _is_proud(found, first) and _is_proud(found, second):
                least = wp.length_sq(away)
                best.point = found
                best.distance = wp.sqrt(least)
                best.normal = wp.where(
                    best.distance > _TINY, wp.normalize(away), wp.vec3(0.0, 0.0, 1.0)
                )
    return best


@wp.func
def way_out(grid: Grid, point: wp.vec3) -> Touch:
    """The shortest way out of the ground, up or through a wall. No touch from outside."""
    home = cell_of(grid, point[0], point[1])
    place = (wp.vec2(point[0], point[1]) - low_corner(grid, home[0], home[1])) * grid.per_metre
    corners = corners_of(grid, home[0], home[1])
    depth = height_in(corners, place) - point[2]
    best = no_touch()
    if not depth >= 0.0:
        return best
    slope = rises(corners, place[0] > place[1]) * grid.per_metre
    best.normal = wp.normalize(wp.vec3(-slope[0], -slope[1], 1.0))
    best.distance = -depth * best.normal[2]

    cells = int(wp.ceil(wp.min(_WAY_OUT, depth) * grid.per_metre))
    for i in range(-cells, cells + 1):
        for j in range(-cells, cells + 1):
            beyond = place - wp.vec2(float(i), float(j))
            there = wp.vec2(wp.clamp(beyond[0], 0.0, 1.0), wp.clamp(beyond[1], 0.0, 1.0))
            is_open = height_in(corners_of(grid, home[0] + i, home[1] + j), there) < point[2]
            step = (there - beyond) * grid.cell
            if is_open and wp.length(step) < -best.distance:
                outwards = wp.where(wp.length(step) > _TINY, step, wp.vec2(float(i), float(j)))
                best.normal = wp.normalize(wp.vec3(outwards[0], outwards[1], 0.0))
                best.distance = -wp.length(step)
    best.point = point - best.normal * best.distance
    return best


@wp.func
def nearest(grid: Grid, point: wp.vec3, reach: float) -> Touch:
    inside = way_out(grid, point)
    if inside.distance < NOWHERE:
        return inside
    return nearest_outside(grid, point, reach, inside, inside)
