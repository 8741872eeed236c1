"""Turn the chosen contacts into constraints that MuJoCo can solve.

A proxy is a frictionless contact between two spheres, one on each body. Placing the spheres sets any line of force
and any gap, and the solver then keeps `gap + timestep * velocity >= 0` along that line. A contact that is touching
takes several proxies, the edges of its friction cone; one that is only near takes one.

MuJoCo's own friction is not used because it cannot act across a gap, and because it lifts a sliding part off the
surface by `friction * speed * timestep`. Here that lift is added to the edge's gap, so that the part slides on it.
"""

# mypy: disable-error-code="no-untyped-def"

from typing import Any

from tenonlab.base.kernels import wp
from tenonlab.sim.contact.manifold import GIVE, PROXIES, carried, grips
from tenonlab.sim.contact.search import Candidate, Motion, travel

RADIUS = 0.01  # m
_BRAKING = 0.1e-3  # m by which a sliding contact may sink as it slows down
_RECOVERY = 0.2e-3  # m of overlap undone in one substep, at most


@wp.struct
class Spheres:
    """The columns of `geom_pos` at which each body's run of spheres starts."""

    held: int
    fixed: int


@wp.func
def _write(geom_pos: wp.array2d[Any], world: int, column: int, position: wp.vec3):
    for axis in range(3):
        geom_pos[world, column + axis] = geom_pos.dtype(position[axis])


@wp.func
def _place(
    geom_pos: wp.array2d[Any],
    spheres: Spheres,
    world: int,
    proxy: int,
    motion: Motion,
    point: wp.vec3,
    force: wp.vec3,
    gap: float,
):
    """Let the held part's `point` move by no more than `gap` against `force`, which need not be of unit length."""
    scale = 1.0 / wp.length(force)
    held = (point + force * (scale * RADIUS) - motion.position) * motion.rotation
    _write(geom_pos, world, spheres.held + 3 * proxy, held)
    _write(
        geom_pos, world, spheres.fixed + 3 * proxy, point - force * (scale * (RADIUS + gap * scale))
    )


@wp.func
def _slip_direction(slip: wp.vec3, normal: wp.vec3) -> wp.vec3:
    if wp.length_sq(slip) > 1.0e-18:
        return wp.normalize(slip)
    return wp.normalize(
        wp.cross(
            normal,
            wp.where(wp.abs(normal[0]) < 0.7, wp.vec3(1.0, 0.0, 0.0), wp.vec3(0.0, 1.0, 0.0)),
        )
    )


@wp.func
def place_proxies(
    contacts: wp.array2d[Candidate],
    count: int,
    chosen_at: Motion,
    motion: Motion,
    friction: float,
    geom_pos: wp.array2d[Any],
    spheres: Spheres,
    world: int,
):
    """Place the proxies of contacts that were chosen when the part was at `chosen_at`, for its present `motion`."""
    proxy, gripping = wp.int32(0), wp.int32(0)
    for index in range(count):
        if proxy == PROXIES:
            break
        contact = contacts[world, index]
        point, normal = carried(chosen_at, motion, contact.point), contact.normal
        step, gap = travel(motion, point), contact.gap + wp.dot(normal, point - contact.point)
        next_gap, gap = gap + wp.dot(normal, step), wp.max(gap, -_RECOVERY)
        if grips(next_gap, gripping, proxy, friction):
            slip = step - normal * wp.dot(step, normal)
            along = _slip_direction(slip, normal) * friction
            lift = friction * wp.length(slip)
            # One edge opposes the slip. The other two hold a part at rest, and straighten as it gathers speed.
            lean = wp.max(0.5 - lift / _BRAKING, 0.0)
            behind, aside = normal + along * lean, wp.cross(normal, along) * 0.866
            sink = wp.min((0.5 - lean) * lift, _BRAKING)
            _place(geom_pos, spheres, world, proxy, motion, point, normal - along, gap + lift)
            _place(geom_pos, spheres, world, proxy + 1, motion, point, behind + aside, gap + sink)
            _place(geom_pos, spheres, world, proxy + 2, motion, point, behind - aside, gap + sink)
            proxy += 3
            gripping += 1
        else:
            _place(
                geom_pos,
                spheres,
                world,
                proxy,
                motion,
                point,
                normal,
                gap + wp.where(gripping > 0, GIVE, 0.0),
            )
            proxy += 1

    for idle in range(proxy, PROXIES):
        _write(geom_pos, world, spheres.held + 3 * idle, wp.vec3(0.0, 0.0, RADIUS))
        _write(
            geom_pos,
            world,
            spheres.fixed + 3 * idle,
            motion.position + wp.vec3(0.0, 0.0, -10.0 * RADIUS),
        )
