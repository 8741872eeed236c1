"""A composed config, with its interpolations kept, so that dependants follow any later override."""

import logging
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from tenonlab.base.errors import BadKeyError, ConfigError, FileError
from tenonlab.base.files import check_version, read_text, write_text
from tenonlab.base.names import nearest, suggest
from tenonlab.config.overrides import Override, overrides_from, parse_overrides

FORMAT_VERSION = 1
_REFERENCE = re.compile(r"\$\{([\w.]+)\}")
_CHECKED_BY_SCHEMA = ("task", "sim", "guard", "robot")


class Config:
    """Never changed in place: each override gives a new one."""

    def __init__(self, source: dict[str, Any], declared: frozenset[str] | None = None) -> None:
        self.source = source
        """Plain data with `${...}` unresolved. This is what a checkpoint stores."""
        self.settings = (declared or frozenset()) | {
            key.split(".")[1] for key in _REFERENCE.findall(repr(source)) if key.startswith("task.")
        }
        """The keys under `task` that something refers to: the task's own settings, such as `assembly_id`."""

    @cached_property
    def resolved(self) -> dict[str, Any]:
        try:
            resolved: Any = OmegaConf.to_container(
                OmegaConf.create(self.source), resolve=True, throw_on_missing=True
            )
        except OmegaConfBaseException as error:
            raise BadKeyError(
                error.full_key or "config", f"{str(error).splitlines()[0]}. Give it a value."
            ) from None
        return resolved

    def override(self, *overrides: str) -> "Config":
        return self.apply(parse_overrides(overrides))

    def merge(self, tree: Mapping[str, Any]) -> "Config":
        """Override with a nested mapping, which needs no quoting: `merge({"task.assets_dir": folder})`."""
        return self.apply(overrides_from(tree))

    def merge_file(self, path: Path) -> "Config":
        """Override with a YAML file: a few keys, or a run's whole `config.yaml`."""
        try:
            tree = OmegaConf.to_container(OmegaConf.create(read_text(path)))
        except (yaml.YAMLError, OmegaConfBaseException, AssertionError) as error:
            raise FileError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
        if not isinstance(tree, dict):
            raise FileError(f"{path} must hold keys and values, such as `num_envs: 64`.")
        was_saved = "format_version" in tree
        check_version(path, tree.pop("format_version", FORMAT_VERSION), FORMAT_VERSION)
        merged = self.merge({str(key): value for key, value in tree.items()})
        return self._relinked(merged, path) if was_saved else merged

    def apply(self, overrides: Iterable[Override]) -> "Config":
        source, overrides = deepcopy(self.source), list(overrides)
        new_terms = {o.path[:-1] for o in overrides if o.path[-1] == "func"}
        new_terms |= {o.path for o in overrides if _is_term(o.value)}
        for override in _originals_first(source, overrides):
            _write(source, override, new_terms)
            if not isinstance(source.get("task", {}), dict):
                raise BadKeyError(
                    "task",
                    "must hold the task's keys. Choose a task on the command line: task=NAME.",
                )
        return Config(source, self.settings)

    def save(self, path: Path) -> None:
        write_text(path, OmegaConf.to_yaml({"format_version": FORMAT_VERSION, **self.resolved}))

    @contextmanager
    def tracing_keys(self) -> Iterator[None]:
        """Let an error in a value that came by interpolation name the key that it came from."""
        try:
            yield
        except BadKeyError as error:
            if (origin := self._origin(error.key.split("."))) == error.key:
                raise
            raise BadKeyError(origin, error.problem) from None

    def _relinked(self, merged: "Config", file: Path) -> "Config":
        """A saved config is resolved. Its copies of a value must follow that value again, or an override is lost."""
        source = deepcopy(merged.source)
        for leaf in overrides_from(self.source, whole_terms=False):
            holder, name = _at(source, leaf.path[:-1]), leaf.path[-1]
            if (
                (original := _referred_to(leaf.value))
                and isinstance(holder, dict)
                and holder.get(name) is not None
            ):
                if _at(merged.resolved, leaf.path) == _at(merged.resolved, original):
                    holder[name] = leaf.value
                else:
                    said = "%s: %s differs from %s, and will not follow it. To let it follow, delete it there."
                    logging.getLogger("tenonlab").warning(said, file, leaf.key, ".".join(original))
        return Config(source, merged.settings)

    def _origin(self, path: list[str]) -> str:
        node: Any = self.source
        for depth, name in enumerate(path):
            name, bracket, index = name.partition("[")
            if not isinstance(node, dict) or name not in node:
                break
            node = node[name]
            if isinstance(node, str) and (reference := _REFERENCE.fullmatch(node)):
                return self._origin(
                    [*(reference[1] + bracket + index).split("."), *path[depth + 1 :]]
                )
        return ".".join(path)


def _originals_first(source: dict[str, Any], overrides: list[Override]) -> list[Override]:
    """A write through `${...}` takes a copy. It waits for the changes to the original, unless a later one covers it."""

    def copies(path: tuple[str, ...]) -> bool:
        return any(_referred_to(_at(source, path[:depth])) for depth in range(1, len(path) + 1))

    def waits(index: int) -> bool:
        path, later = overrides[index].path, (override.path for override in overrides[index + 1 :])
        return copies(path) and all(copies(other) for other in later if path[: len(other)] == other)

    return [overrides[index] for index in sorted(range(len(overrides)), key=waits)]


def _write(source: dict[str, Any], override: Override, new_terms: set[tuple[str, ...]]) -> None:
    node: Any = source
    for depth, name in enumerate(override.path):
        key, last = ".".join(override.path[: depth + 1]), depth == len(override.path) - 1
        slot: Any = name
        if isinstance(node, list) and name.isdigit() and int(name) < len(node):
            slot = int(name)
        elif not isinstance(node, dict):
            raise BadKeyError(
                key, f"{key.rpartition('.')[0]} is {node!r}, which has no '{name}' to set."
            )
        elif name not in node:
            _admit(
                {each: _followed(source, value) for each, value in node.items()},
                override,
                depth,
                new_terms,
            )
            node[name] = None
        if last:
            node[slot] = _merged(source, node[slot], override.value)
        else:
            # Writing through `${...}` changes a copy, and leaves the original to its other users.
            node[slot] = _followed(source, node[slot])
            if node[slot] is None:
                node[slot] = {}
            node = node[slot]


def _admit(
    siblings: dict[str, Any], override: Override, depth: int, new_terms: set[tuple[str, ...]]
) -> None:
    """Refuse a new key, unless a schema will judge it when the env or the learner is built."""
    path, name = override.path[: depth + 1], override.path[depth]
    key, hint, whole = ".".join(path), suggest(name, siblings), path == override.path
    if depth == 0 or not (path[0] in _CHECKED_BY_SCHEMA or (path[0] == "agent" and override.adds)):
        raise BadKeyError(key, f"unknown key. {hint}")
    # In a table of named things, the schema would take a mistyped name for a new one.
    entries = [sibling for sibling in siblings.values() if sibling is not None]
    if path in new_terms or not entries or (whole and isinstance(override.value, dict)):
        return
    if all(_is_term(entry) for entry in entries):
        raise BadKeyError(key, f"there is no such term. {hint} A new one needs `func`.")
    if (
        whole
        and override.value is None
        and all(isinstance(entry, dict) and "terms" in entry for entry in entries)
    ):
        raise BadKeyError(key, f"there is no such group. {hint}")
    if (
        override.text
        and all(isinstance(entry, dict) for entry in entries)
        and nearest(name, siblings, cutoff=0.8)
    ):
        raise BadKeyError(key, f"unknown key. {hint} To add it, give all of it: +{key}={{...}}")


def _is_term(node: Any) -> bool:
    return isinstance(node, dict) and "func" in node


def _referred_to(value: Any) -> list[str] | None:
    reference = _REFERENCE.fullmatch(value) if isinstance(value, str) else None
    return reference[1].split(".") if reference else None


def _at(node: Any, path: Iterable[str]) -> Any:
    for name in path:
        node = node.get(name) if isinstance(node, dict) else None
    return node


def _followed(source: dict[str, Any], value: Any) -> Any:
    """A copy of the mapping or list that `value` refers to, if it refers to one, and else `value`."""
    target = value
    for _ in range(16):
        if not (path := _referred_to(target)):
            return (
                deepcopy(target)
                if target is not value and isinstance(target, dict | list)
                else value
            )
        target = _at(source, path)
    raise ConfigError(f"{value} refers to itself. Give it a value.")


def _merged(source: dict[str, Any], old: Any, new: Any) -> Any:
    """As in Hydra, a mapping is merged into a mapping. One that names another `func` is another term."""
    old = _followed(source, old) if isinstance(new, dict) else old
    if not (isinstance(old, dict) and isinstance(new, dict)) or new.get(
        "func", old.get("func")
    ) != old.get("func"):
        return deepcopy(new)
    return old | {name: _merged(source, old.get(name), value) for name, value in new.items()}
