"""Where a ray meets a terrain."""

from tenonlab.base.kernels import KERNEL_OPTIONS, wp
from tenonlab.sim.terrain.grid import Grid, cell_of, corners_of, height_at, height_in, low_corner

wp.set_module_options(KERNEL_OPTIONS)

_PARALLEL = 1.0e-9


@wp.func
def within_slab(start: float, rate: float, low: float, high: float, span: wp.vec2) -> wp.vec2:
    """The part of `span` in which `start + rate t` is from `low` to `high`. If none, reversed."""
    if wp.abs(rate) < _PARALLEL:
        return wp.where(low <= start and start <= high, span, wp.vec2(wp.inf, -wp.inf))
    first = (low - start) / rate
    second = (high - start) / rate
    return wp.vec2(wp.max(span[0], wp.min(first, second)), wp.min(span[1], wp.max(first, second)))


@wp.func
def _in_cell(corners: wp.vec4, start: wp.vec3, rate: wp.vec3, span: wp.vec2) -> float:
    """x and y go from 0 to 1 across the cell. The ground is flat on each side of its diagonal."""
    diagonal = span[0]
    if wp.abs(rate[0] - rate[1]) > _PARALLEL:
        diagonal = wp.clamp((start[1] - start[0]) / (rate[0] - rate[1]), span[0], span[1])
    stops = wp.vec3(span[0], diagonal, span[1])
    gaps = wp.vec3()
    for index in range(3):
        point = start + rate * stops[index]
        gaps[index] = point[2] - height_in(corners, wp.vec2(point[0], point[1]))
    if gaps[0] <= 0.0:  # It has met a wall.
        return span[0]
    if gaps[1] <= 0.0:
        return wp.lerp(stops[0], stops[1], gaps[0] / (gaps[0] - gaps[1]))
    if gaps[2] <= 0.0:
        return wp.lerp(stops[1], stops[2], gaps[1] / (gaps[1] - gaps[2]))
    return wp.inf


@wp.func
def _over_cells(grid: Grid, start: wp.vec3, direction: wp.vec3, span: wp.vec2) -> float:
    """Walk from cell to cell."""
    entry = start + direction * span[0]
    last = wp.vec2i(grid.corners.shape[0] - 1, grid.corners.shape[1] - 1)
    cell = wp.min(wp.max(cell_of(grid, entry[0], entry[1]), wp.vec2i()), last)
    rate = wp.vec3(direction[0] * grid.per_metre, direction[1] * grid.per_metre, direction[2])
    reached = span[0]
    for _step in range(last[0] + last[1] + 2):
        place = (wp.vec2(start[0], start[1]) - low_corner(grid, cell[0], cell[1])) * grid.per_metre
        exits = wp.vec2(wp.inf)
        for axis in range(2):
            if wp.abs(rate[axis]) > _PARALLEL:
                exits[axis] = (wp.where(rate[axis] > 0.0, 1.0, 0.0) - place[axis]) / rate[axis]
        leaves = wp.clamp(wp.min(exits), reached, span[1])
        corners = corners_of(grid, cell[0], cell[1])
        own_start = wp.vec3(place[0], place[1], start[2])
        distance = _in_cell(corners, own_start, rate, wp.vec2(reached, leaves))
        if distance < wp.inf or leaves >= span[1]:
            return distance
        reached = leaves
        crossed = int(wp.argmin(exits))
        cell[crossed] = cell[crossed] + wp.where(rate[crossed] > 0.0, 1, -1)
    return wp.inf


@wp.func
def ray_to_ground(grid: Grid, start: wp.vec3, direction: wp.vec3, reach: float) -> float:
    """The distance along a unit vector, in m. It is zero from inside, and infinite for a miss."""
    if start[2] <= height_at(grid, start[0], start[1]):
        return 0.0
    over_grid = wp.vec2(0.0, reach)
    for axis in range(2):
        edge = grid.start[axis]
        over_grid = within_slab(start[axis], direction[axis], edge, -edge, over_grid)

    # All round the grid, the ground is level at height 0.
    below_zero = within_slab(start[2], direction[2], -wp.inf, 0.0, wp.vec2(0.0, reach))
    meets_level = below_zero[0] <= below_zero[1]
    if meets_level and (over_grid[0] > over_grid[1] or below_zero[0] < over_grid[0]):
        return below_zero[0]
    low_enough = within_slab(start[2], direction[2], -wp.inf, grid.highest + 0.01, over_grid)
    if low_enough[0] <= low_enough[1]:
        distance = _over_cells(grid, start, direction, low_enough)
        if distance < wp.inf:
            return distance
    if meets_level and over_grid[1] < below_zero[1]:
        return wp.max(below_zero[0], over_grid[1])
    return wp.inf
