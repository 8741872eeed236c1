"""Turn the chosen contacts into constraints that MuJoCo can solve.

A proxy is a frictionless contact between two spheres, one on each body. Placing the spheres sets
any line of force and any gap, and the solver then keeps `gap + timestep * velocity >= 0` along
that line. A touching contact takes three proxies, the edges of its friction cone. One that is only
near takes one.

MuJoCo's own friction is not used because it cannot act across a gap, and because it lifts a
sliding part off the surface by `friction * speed * timestep`. Here that lift is added to the
edge's gap, so that the part slides on the surface.
"""

# mypy: disable-error-code="no-untyped-def"

from typing import Any

import mujoco
import numpy as np

from tenonlab.base.kernels import wp
from tenonlab.sim.contact.manifold import CONE_EDGES, PROXIES, Manifold, gets_friction
from tenonlab.sim.contact.motion import Motion, carried, travel
from tenonlab.sim.contact.search import Candidate
from tenonlab.sim.contact.tolerances import Tolerances
from tenonlab.sim.hidden import add_proxy_sphere

_RADIUS = 0.01  # m
_SIN_120 = 0.866  # A cone's edges are 120° apart.


@wp.struct
class Spheres:
    """The columns of `geom_pos` at which each body's run of spheres starts."""

    held: int
    fixed: int


def add_proxies(spec: mujoco.MjSpec, held_body: str, fixed_body: str, stiffness: float) -> None:
    """Give each body its spheres, and let each sphere collide with its partner alone."""
    taken = 0  # by the held body's contacts with other bodies
    while spec.geom(_sphere_name(held_body, taken)) is not None:
        taken += PROXIES
    for proxy in range(PROXIES):
        held = _sphere_name(held_body, taken + proxy)
        fixed = _sphere_name(fixed_body, proxy)
        # Off the origin, or the compiler would mark geom_pos as not worth reading.
        add_proxy_sphere(spec.body(held_body), held, _RADIUS, height=_RADIUS)
        add_proxy_sphere(spec.body(fixed_body), fixed, _RADIUS, height=-10 * _RADIUS)
        spec.add_pair(
            geomname1=held,
            geomname2=fixed,
            condim=1,
            margin=0,
            # Only an adhesive contact reaches the solver while it is open. This one barely pulls.
            gap=_RADIUS,
            adhesion=1e-9,
            # An undamped spring far stiffer than the step resolves. The discrete integrator makes
            # it a rigid stop.
            solref=[-stiffness, 0],
            solimp=[0.1, 0.1, 0.001, 0.5, 2],
        )


def find_spheres(model: mujoco.MjModel, fixed_body: str) -> Spheres:
    """Where the spheres of `add_proxies` lie in the compiled model."""
    fixed = model.geom(_sphere_name(fixed_body, 0)).id
    pairs = np.column_stack([model.pair_geom1, model.pair_geom2])
    (pair,) = pairs[(pairs == fixed).any(axis=1)]
    spheres = Spheres()
    spheres.held = 3 * int(pair.sum() - fixed)
    spheres.fixed = 3 * fixed
    return spheres


def set_stiffness(
    model: mujoco.MjModel, spheres: Spheres, pair_solref: wp.array, stiffness: np.ndarray
) -> None:
    """Give the proxies in each row of the engine's `pair_solref` that world's `stiffness`."""
    own = np.arange(PROXIES) + spheres.held // 3
    pairs = np.flatnonzero(np.isin(model.pair_geom1, own) | np.isin(model.pair_geom2, own))
    values = pair_solref.numpy().copy()
    values[:, mujoco.mjNREF * pairs] = -stiffness[:, None]
    pair_solref.assign(values)


def _sphere_name(body: str, proxy: int) -> str:
    return f"{body}_proxy{proxy}"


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
    """Let the held part's `point` move by at most `gap` against `force`, of any length."""
    scale = 1.0 / wp.length(force)
    held = (point + force * (scale * _RADIUS) - motion.position) * motion.rotation
    _write(geom_pos, world, spheres.held + 3 * proxy, held)
    fixed = point - force * (scale * (_RADIUS + gap * scale))
    _write(geom_pos, world, spheres.fixed + 3 * proxy, fixed)


@wp.func
def _slip_direction(slip: wp.vec3, normal: wp.vec3) -> wp.vec3:
    """A unit tangent: along `slip`, or any one for a part at rest."""
    if wp.length_sq(slip) > 1.0e-18:
        return wp.normalize(slip)
    axis = wp.where(wp.abs(normal[0]) < 0.7, wp.vec3(1.0, 0.0, 0.0), wp.vec3(0.0, 1.0, 0.0))
    return wp.normalize(wp.cross(normal, axis))


@wp.func
def place_proxies(
    tolerances: Tolerances,
    contacts: wp.array2d[Candidate],
    manifold: Manifold,
    motion: Motion,
    friction: float,
    geom_pos: wp.array2d[Any],
    spheres: Spheres,
    world: int,
):
    """Place the proxies of the manifold's contacts, for the held part's present `motion`."""
    proxy = wp.int32(0)
    cones = wp.int32(0)
    for index in range(manifold.count):
        if proxy == PROXIES:
            break
        contact = contacts[world, index]
        point = carried(manifold.motion, motion, contact.point)
        normal = contact.normal
        step = travel(motion, point)
        true_gap = contact.gap + wp.dot(normal, point - contact.point)
        next_gap = true_gap + wp.dot(normal, step)
        gap = wp.max(true_gap, -tolerances.max_recovery)
        if gets_friction(tolerances, next_gap, cones, proxy, friction):
            slip = step - normal * wp.dot(step, normal)
            along = _slip_direction(slip, normal) * friction
            lift = friction * wp.length(slip)
            # One edge opposes the slip. The other two hold a part at rest, and straighten as it
            # gathers speed.
            lean = wp.max(0.5 - lift / tolerances.braking_depth, 0.0)
            behind = normal + along * lean
            aside = wp.cross(normal, along) * _SIN_120
            sink = wp.min((0.5 - lean) * lift, tolerances.braking_depth)
            _place(geom_pos, spheres, world, proxy, motion, point, normal - along, gap + lift)
            _place(geom_pos, spheres, world, proxy + 1, motion, point, behind + aside, gap + sink)
            _place(geom_pos, spheres, world, proxy + 2, motion, point, behind - aside, gap + sink)
            proxy += CONE_EDGES
            cones += 1
        else:
            slack = wp.where(cones > 0, tolerances.frictionless_slack, 0.0)
            _place(geom_pos, spheres, world, proxy, motion, point, normal, gap + slack)
            proxy += 1

    # The spheres that are left over are parked far apart.
    for idle in range(proxy, PROXIES):
        _write(geom_pos, world, spheres.held + 3 * idle, wp.vec3(0.0, 0.0, _RADIUS))
        parked = motion.position + wp.vec3(0.0, 0.0, -10.0 * _RADIUS)
        _write(geom_pos, world, spheres.fixed + 3 * idle, parked)
