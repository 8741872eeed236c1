"""What a stock term declares of itself, so that a setting with no effect is refused at the build.

A declaration holds for the function or class that it decorates, and not for a subclass.
"""

from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple, TypeVar

from tenonlab.base.errors import BadKeyError
from tenonlab.base.origin import refuse_unless_stored
from tenonlab.sim.elements import KINDS
from tenonlab.sim.selection import SceneEntityCfg

Target = TypeVar("Target", bound=Callable[..., object])


class Write(NamedTuple):
    """A part of the simulation that an event changes."""

    field: str
    ids: Collection[int]
    """The model's ids of the joints, bodies or geoms."""
    replaces: bool
    """Whether what was there before is lost."""


Writes = Callable[..., list[Write]]

SELECTORS: dict[object, tuple[str, ...]] = {}
"""For each term that has declared them, the kinds of element that it selects."""
STATE_WRITES: dict[object, Writes] = {}
"""For each event that sets or disturbs the state, the function given to `writes_state`."""


def selects(*kinds: str) -> Callable[[Target], Target]:
    """The term uses these `*_names` of its `SceneEntityCfg`, and no others.

    One that selects bodies, geoms and sites reads `elements`, or a sensor's `body_ids`.
    """

    def declare(target: Target) -> Target:
        SELECTORS[target] = kinds
        return target

    return declare


def writes_state(writes: Writes) -> Callable[[Target], Target]:
    """The event changes the state, which lasts until the next reset.

    Args:
        writes: Called once, with the env and the event's parameters by name. It returns what the
            event writes, and refuses one that can do nothing.
    """

    def declare(target: Target) -> Target:
        STATE_WRITES[target] = writes
        return target

    return declare


def check_selectors(target: object, selection: SceneEntityCfg, key: str) -> None:
    """Refuse the `*_names` of a selection that `target` has declared that it does not use."""
    used = SELECTORS.get(target)
    if used is None:
        return
    for kind in ("joint", *KINDS):
        if kind in used or getattr(selection, f"{kind}_names") is None:
            continue
        if used:
            usable = " or ".join(f"{each}_names" for each in used)
            problem = f"this term would ignore it. Remove it, or select with {usable}."
        else:
            problem = "this term reads the root alone, and would ignore it. Remove it."
        refuse_unless_stored(BadKeyError(f"{key}.{kind}_names", problem))


def refuse_if_replaced(key: str, writes: list[Write], later: Mapping[str, list[Write]]) -> None:
    """Refuse an event all of whose `writes` are lost to events that always follow it."""
    left = {(write.field, index) for write in writes for index in write.ids}
    culprits = []
    for other_key, other_writes in later.items():
        replacing = [write for write in other_writes if write.replaces]
        lost = left & {(write.field, index) for write in replacing for index in write.ids}
        if lost:
            culprits.append(other_key)
            left -= lost
    if culprits and not left:
        problem = (
            f"it has no effect, because {' and '.join(culprits)} runs after it and replaces what "
            "it sets. Remove one, or let this one run later."
        )
        refuse_unless_stored(BadKeyError(key, problem))
