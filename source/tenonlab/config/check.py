"""Checking a config: from plain data to the env's typed config."""

from __future__ import annotations

from dataclasses import fields
from typing import TYPE_CHECKING

from tenonlab.base.errors import BadKeyError
from tenonlab.base.names import suggest
from tenonlab.base.origin import refuse_unless_stored
from tenonlab.base.schema import ConfigData, parse
from tenonlab.base.trust import refuse_untrusted_names
from tenonlab.config import registry
from tenonlab.config.references import is_read_whole
from tenonlab.config.variant import with_variant
from tenonlab.env import EnvCfg
from tenonlab.managers.cfg import TaskCfg

if TYPE_CHECKING:
    from tenonlab.config.tree import Config

_TASK_KEYS = [field.name for field in fields(TaskCfg)]


def check(config: Config) -> EnvCfg:
    """The env's typed config. Every key, type and term signature is checked. Nothing is built."""
    # A stored config was not composed in this process, so its terms' modules may not be loaded.
    registry.load_extensions(config.source["task"].get("name"))
    resolved = config.resolved
    refuse_untrusted_names(resolved, config.origin)
    with config.tracing_keys():
        # `variant` may be a setting of the task's own, which is older than the key.
        varied = (
            resolved["task"] if "variant" in config.settings else with_variant(resolved["task"])
        )
        _refuse_unread_keys(config)
    task = _without_settings(varied, frozenset(key for key in config.settings if "." not in key))
    if "guard" in resolved and resolved["guard"] is None:
        raise BadKeyError("guard", "cannot be removed. To turn it off, set guard.mode=off.")
    # The other keys at the top are the trainer's, which checks them itself.
    env_keys = [field.name for field in fields(EnvCfg)]
    data = {key: resolved[key] for key in env_keys if key in resolved}
    with config.tracing_keys():
        return parse(EnvCfg, data | {"task": task})


def _refuse_unread_keys(config: Config) -> None:
    """Refuse a key that no `${...}` reads, in a section such as `task.socket`.

    References read such a section key by key, so no schema sees a typo in it.
    """
    for name, section in config.resolved["task"].items():
        prefix = f"{name}."
        known = sorted(key[len(prefix) :] for key in config.settings if key.startswith(prefix))
        if name in _TASK_KEYS or not known or not isinstance(section, dict):
            continue
        unread = [str(key) for key in section if str(key) not in known]
        if not unread or is_read_whole(config.source, f"task.{name}"):
            continue
        error = BadKeyError(f"task.{name}.{unread[0]}", f"unknown key. {suggest(unread[0], known)}")
        if any(f"task.{name}" in text for text in config.origin.typed):
            raise error
        refuse_unless_stored(error)


def _without_settings(task: ConfigData, settings: frozenset[str]) -> ConfigData:
    """The keys that every task has. Any other must be a setting of this task's own."""
    for key in task:
        if key not in _TASK_KEYS and key not in settings:
            hint = suggest(key, [*sorted(settings), *_TASK_KEYS])
            raise BadKeyError(f"task.{key}", f"unknown key. {hint}")
    return {key: value for key, value in task.items() if key in _TASK_KEYS}
