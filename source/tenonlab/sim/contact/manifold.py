"""Choose the few contacts that stand in for all the candidates, and tell how long that choice holds.

The choice allows for a surprise of 0.3 mm. So it serves the next substeps too, while the part has hardly moved.
"""

# mypy: disable-error-code="no-untyped-def"

from tenonlab.base.kernels import wp
from tenonlab.sim.contact.field import Grid
from tenonlab.sim.contact.search import Candidate, Motion, spread, surprise_at, travel

PROXIES = 24
GIVE = (
    0.03e-3  # m by which a frictionless contact yields, so that those with friction bear the load
)
_MOST_GRIPPING = 4  # contacts with friction
_TOUCHING = 0.12e-3  # m of gap within which a contact gets friction
_NEEDLESS = 0.01e-3  # m; a touching candidate that could sink by no more is left out
_DRIFT = 0.1e-3  # m by which any point's way may differ from the way that was searched


@wp.struct
class Manifold:
    """How many contacts were chosen, and for what motion."""

    count: int
    motion: Motion


@wp.func
def grips(next_gap: float, gripping: int, proxies_taken: int, friction: float) -> bool:
    """Whether the next contact gets friction, which takes three proxies."""
    return (
        next_gap < _TOUCHING
        and gripping < _MOST_GRIPPING
        and proxies_taken + 3 <= PROXIES
        and friction > 0.0
    )


@wp.func
def carried(before: Motion, now: Motion, point: wp.vec3) -> wp.vec3:
    """Where the held part has taken what was at `point`."""
    return now.rotation * ((point - before.position) * before.rotation) + now.position


@wp.func
def still_holds(before: Motion, now: Motion, fixed: Grid) -> bool:
    """Whether every point near the fixed part starts and ends this substep about where it did in the searched one."""
    half = fixed.last * (0.5 * fixed.cell)
    centre, radius = fixed.origin + half, wp.length(half)
    turned = now.rotation * wp.transpose(before.rotation)
    angle = 0.5 * wp.vec3(
        turned[2, 1] - turned[1, 2], turned[0, 2] - turned[2, 0], turned[1, 0] - turned[0, 1]
    )
    moved = carried(before, now, centre) - centre
    start = wp.length(moved) + radius * wp.length(angle)
    end = wp.length(moved + travel(now, centre) - travel(before, centre))
    end += radius * wp.length(angle + now.turn - before.turn)
    return (
        start < _DRIFT and end < _DRIFT and wp.trace(turned) > 2.0
    )  # A half turn has no sine either.


@wp.func
def choose_contacts(
    candidates: wp.array2d[Candidate],
    found: int,
    motion: Motion,
    friction: float,
    contacts: wp.array2d[Candidate],
    world: int,
) -> int:
    """Take the most needed candidate, lower the others' need by what it does for them, and repeat."""
    count, taken, proxies, gripping, best = (
        int(found),
        wp.int32(0),
        wp.int32(0),
        wp.int32(0),
        wp.int32(0),
    )
    for index in range(1, count):
        if candidates[world, index].need > candidates[world, best].need:
            best = index
    while count > 0 and proxies < PROXIES:
        chosen = candidates[world, best]
        contacts[world, taken] = chosen
        taken += 1
        gripping += int(grips(chosen.next_gap, gripping, proxies, friction))
        proxies = taken + 2 * gripping

        surprise = surprise_at(wp.length(travel(motion, chosen.point)))
        needless = wp.where(gripping < _MOST_GRIPPING, _NEEDLESS, 2.0 * GIVE)
        left, most = wp.int32(0), wp.float32(0.0)
        for index in range(count):
            other = candidates[world, index]
            other.need = wp.min(
                other.need, spread(other, chosen, surprise) + chosen.next_gap - other.next_gap
            )
            if other.need > needless + 0.3 * wp.max(other.next_gap, 0.0):
                candidates[world, left] = other
                if other.need > most:
                    most = other.need
                    best = left
                left += 1
        count = left
    return taken
