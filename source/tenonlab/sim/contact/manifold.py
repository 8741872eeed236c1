"""Choose the few contacts that stand in for all the candidates, and tell how long that holds.

The choice allows for an unpredicted motion of `search_margin`. So it serves the next substeps too,
while the part has hardly moved.
"""

from tenonlab.base.kernels import wp
from tenonlab.sim.contact.field import Grid
from tenonlab.sim.contact.motion import Motion, carried, travel
from tenonlab.sim.contact.search import Candidate, margin_at
from tenonlab.sim.contact.tolerances import Tolerances

PROXIES = 24  # in the model
CONE_EDGES = 3  # proxies that a contact with friction takes
_MAX_CONES = 4  # contacts with friction


@wp.struct
class Manifold:
    """How many contacts were chosen, and for what motion."""

    count: int
    motion: Motion


@wp.func
def gets_friction(
    tolerances: Tolerances, next_gap: float, cones: int, proxies: int, friction: float
) -> bool:
    """Whether the next contact gets friction, given the `cones` and `proxies` already taken."""
    return (
        next_gap < tolerances.friction_gap
        and cones < _MAX_CONES
        and proxies + CONE_EDGES <= PROXIES
        and friction > 0.0
    )


@wp.func
def still_holds(tolerances: Tolerances, before: Motion, now: Motion, fixed: Grid) -> bool:
    """Whether all points near the fixed part start and end this substep about as searched."""
    half = fixed.last * (0.5 * fixed.cell)
    centre = fixed.origin + half
    radius = wp.length(half)

    turned = now.rotation * wp.transpose(before.rotation)
    sine = 0.5 * wp.vec3(
        turned[2, 1] - turned[1, 2], turned[0, 2] - turned[2, 0], turned[1, 0] - turned[0, 1]
    )
    small_turn = wp.trace(turned) > 2.0  # A half turn has no sine either.

    moved = carried(before, now, centre) - centre
    at_start = wp.length(moved) + radius * wp.length(sine)
    at_end = wp.length(moved + travel(now, centre) - travel(before, centre))
    at_end += radius * wp.length(sine + now.turn - before.turn)
    limit = tolerances.reuse_distance
    return at_start < limit and at_end < limit and small_turn


@wp.func
def _spread(tolerances: Tolerances, one: Candidate, other: Candidate, margin: float) -> float:
    """How differently an unpredicted motion of size `margin` may change the two gaps."""
    by_shift = 2.0 * margin * (1.0 - wp.dot(one.normal, other.normal))
    by_turn = tolerances.turn_margin * wp.length(one.point - other.point)
    return by_shift + by_turn


@wp.func
def choose_contacts(
    tolerances: Tolerances,
    candidates: wp.array[Candidate],
    found: int,
    motion: Motion,
    friction: float,
    contacts: wp.array[Candidate],
) -> int:
    """Take the most needed candidate, lower the others' need by what it does for them, and repeat.

    Fills `contacts` from the first `found` candidates, and returns their number.
    """
    count = int(found)
    best = wp.int32(0)
    for index in range(1, count):
        if candidates[index].need > candidates[best].need:
            best = index

    taken = wp.int32(0)
    cones = wp.int32(0)
    proxies = wp.int32(0)
    while count > 0 and proxies < PROXIES:
        chosen = candidates[best]
        contacts[taken] = chosen
        taken += 1
        cones += int(gets_friction(tolerances, chosen.next_gap, cones, proxies, friction))
        proxies = taken + (CONE_EDGES - 1) * cones

        margin = margin_at(tolerances, wp.length(travel(motion, chosen.point)))
        # Once the cones are used up, a further contact would yield by its slack anyway.
        negligible = wp.where(
            cones < _MAX_CONES, tolerances.prune_depth, 2.0 * tolerances.frictionless_slack
        )
        remaining = wp.int32(0)
        greatest_need = wp.float32(0.0)
        for index in range(count):
            other = candidates[index]
            spread = _spread(tolerances, other, chosen, margin)
            other.need = wp.min(other.need, spread + chosen.next_gap - other.next_gap)
            if other.need > negligible + 0.3 * wp.max(other.next_gap, 0.0):
                candidates[remaining] = other
                if other.need > greatest_need:
                    greatest_need = other.need
                    best = remaining
                remaining += 1
        count = remaining
    return taken
