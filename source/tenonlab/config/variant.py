"""A task's `variant`: a function that adds terms to it, by the values of its settings.

What it adds is never stored. So it follows those settings wherever they are given, also for a
checkpoint that is played with others.
"""

from dataclasses import dataclass
from typing import ClassVar

from tenonlab.base.schema import CallCfg, ConfigData, ConfigValue, parse

KEY = "task.variant"


@dataclass(kw_only=True)
class VariantCfg(CallCfg):
    """Called as `func(task_keys, **params)`. It returns keys to merge beneath those."""

    supplied: ClassVar[tuple[str, ...]] = ("task_keys",)


@dataclass(frozen=True)
class Instead:
    """A variant's value that replaces the task's own. It is for a default that does not suit."""

    value: ConfigValue


def with_variant(task: ConfigData) -> ConfigData:
    """The resolved keys of a task, with what its `variant` adds in place of that key."""
    own = {key: value for key, value in task.items() if key != "variant"}
    if task.get("variant") is None:
        return own
    func, params = parse(VariantCfg, task["variant"], KEY).bind(KEY)
    merged: ConfigData = _beneath(own, func(own, **params))
    return merged


def _beneath(own: ConfigValue, added: ConfigValue) -> ConfigValue:
    """The task's own values win, null included.

    Terms run in the order of their keys. A new key goes before the next of `added` that the task
    has too, or else last.
    """
    if isinstance(added, Instead):
        return added.value
    if not isinstance(own, dict) or not isinstance(added, dict):
        return own
    order = list(own)
    place = len(order)
    for key in reversed(added):
        if key in own:
            place = order.index(key)
        else:
            order.insert(place, key)
    merged = {key: own[key] if key in own else _plain(added[key]) for key in order}
    return merged | {key: _beneath(own[key], added[key]) for key in own if key in added}


def _plain(added: ConfigValue) -> ConfigValue:
    if isinstance(added, dict):
        return {key: _plain(value) for key, value in added.items()}
    return added.value if isinstance(added, Instead) else added
