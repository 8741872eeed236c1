"""Applying overrides of a value. References stay, so that they follow any later override.

Hydra could apply them too, but its `+` would accept a typo, and it suggests no right key.
"""

from __future__ import annotations

from collections.abc import Sequence
from copy import deepcopy
from typing import TYPE_CHECKING

from tenonlab.base.errors import BadKeyError
from tenonlab.base.moved import current_name
from tenonlab.base.names import nearest, suggest
from tenonlab.base.schema import ConfigData, ConfigValue
from tenonlab.config.references import expanded, referred_path, value_at

if TYPE_CHECKING:
    from tenonlab.config.overrides import Override

KeyPath = tuple[str, ...]

_CHECKED_BY_SCHEMA = ("task", "sim", "guard", "robot", "distillation")
_ISAAC_LAB_KEYS = {
    "env": "Isaac Lab's `env.` is `task.` here, and its env.scene.num_envs is num_envs.",
    "agent.max_iterations": "It is max_iterations here, without `agent.`.",
    "agent.seed": "It is seed here, without `agent.`.",
}
_TYPO_LIKENESS = 0.8  # from 0 to 1; a new name this like an old one is taken for a typo of it


def apply_overrides(source: ConfigData, overrides: Sequence[Override]) -> ConfigData:
    """A copy of `source` with the overrides written into it."""
    source = deepcopy(source)
    new_terms = _terms_given_a_func(overrides)
    for override in _originals_first(source, overrides):
        _write(source, override, new_terms)
        if not isinstance(source.get("task", {}), dict):
            raise BadKeyError(
                "task", "must hold the task's keys. Choose a task on the command line: task=NAME."
            )
    return source


def _terms_given_a_func(overrides: Sequence[Override]) -> set[KeyPath]:
    terms = set()
    for override in overrides:
        if override.path[-1] == "func":
            terms.add(override.path[:-1])
        if _is_term(override.value):
            terms.add(override.path)
    return terms


def _originals_first(source: ConfigData, overrides: Sequence[Override]) -> list[Override]:
    """Put the writes through a reference last.

    Such a write copies the original, so it has to wait for the changes to the original. It keeps
    its place if a later, direct write covers it, because the later of the two must win.
    """
    first = []
    last = []
    for index, override in enumerate(overrides):
        later_direct_paths = [
            later.path for later in overrides[index + 1 :] if not _is_indirect(source, later.path)
        ]
        is_covered = any(override.path[: len(path)] == path for path in later_direct_paths)
        if _is_indirect(source, override.path) and not is_covered:
            last.append(override)
        else:
            first.append(override)
    return first + last


def _is_indirect(source: ConfigData, path: KeyPath) -> bool:
    """Whether `path` leads to a reference, or through one."""
    starts = [path[:length] for length in range(1, len(path) + 1)]
    return any(referred_path(value_at(source, start)) for start in starts)


def _write(source: ConfigData, override: Override, new_terms: set[KeyPath]) -> None:
    node: ConfigValue = source
    for depth in range(len(override.path)):
        path = override.path[: depth + 1]
        slot = _slot(node, path)
        if isinstance(node, dict) and slot not in node:
            siblings = {name: expanded(source, value) for name, value in node.items()}
            _refuse_typo(path, siblings, override, new_terms)
            node[slot] = None
        if path == override.path:
            node[slot] = _merged(source, node[slot], override.value)
        else:
            # Writing through `${...}` changes a copy, and leaves the original to its other users.
            section = expanded(source, node[slot])
            node[slot] = {} if section is None else section
            node = node[slot]


def _slot(node: ConfigValue, path: KeyPath) -> str | int:
    """The last step of `path`, as a key or an index of `node`."""
    name = path[-1]
    if isinstance(node, dict):
        return name
    if isinstance(node, list) and name.isdigit() and int(name) < len(node):
        return int(name)
    key = ".".join(path)
    parent = key.rpartition(".")[0]
    raise BadKeyError(key, f"{parent} is {node!r}, which has no '{name}' to set.")


def _refuse_typo(
    path: KeyPath, siblings: ConfigData, override: Override, new_terms: set[KeyPath]
) -> None:
    """Refuse the new key at `path`, unless a schema will judge it when the run is checked."""
    key = ".".join(path)
    name = path[-1]
    hint = _ISAAC_LAB_KEYS.get(key) or suggest(name, siblings)
    has_schema = path[0] in _CHECKED_BY_SCHEMA or (path[0] == "agent" and override.adds)
    if len(path) == 1 or not has_schema:
        raise BadKeyError(key, f"unknown key. {hint}")

    # In a table of named things, the schema would take a mistyped name for a new one.
    entries = [sibling for sibling in siblings.values() if sibling is not None]
    is_table = bool(entries) and all(isinstance(entry, dict) for entry in entries)
    is_given_whole = path == override.path and isinstance(override.value, dict)
    if not is_table or is_given_whole or path in new_terms:
        return
    if all(_is_term(entry) for entry in entries):
        raise BadKeyError(key, f"there is no such term. {hint} A new one needs `func`.")
    is_removed = path == override.path and override.value is None
    if is_removed and all("terms" in entry for entry in entries):
        raise BadKeyError(key, f"there is no such group. {hint}")
    if override.text and nearest(name, siblings, cutoff=_TYPO_LIKENESS):
        raise BadKeyError(key, f"unknown key. {hint} To add it, give all of it: +{key}={{...}}")


def _merged(source: ConfigData, old: ConfigValue, new: ConfigValue) -> ConfigValue:
    """As in Hydra, a mapping is merged into a mapping. Anything else replaces the old value."""
    if not isinstance(new, dict):
        return deepcopy(new)
    old = expanded(source, old)
    if not isinstance(old, dict) or _is_another_term(old, new):
        return deepcopy(new)
    return old | {name: _merged(source, old.get(name), value) for name, value in new.items()}


def _is_another_term(old: ConfigData, new: ConfigData) -> bool:
    """Whether `new` names another `func`. A function that has moved is the same by either name."""
    if "func" not in new:
        return False
    return current_name(str(new["func"])) != current_name(str(old.get("func")))


def _is_term(node: ConfigValue) -> bool:
    return isinstance(node, dict) and "func" in node
