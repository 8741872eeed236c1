"""Resolving a config: each `${...}` gives way to its value."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import cast

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException
from omegaconf.resolvers import oc

from tenonlab.base.errors import BadKeyError, ConfigError
from tenonlab.base.migrations import as_references_see_it
from tenonlab.base.origin import Origin
from tenonlab.base.schema import ConfigData, ConfigValue
from tenonlab.base.trust import untrusted
from tenonlab.config.references import referred_paths, value_at


def resolve(source: ConfigData, origin: Origin) -> ConfigData:
    """A copy of `source` without references. A value that is missing (`???`) is an error."""
    with _guarding_the_environment(origin):
        try:
            tree = OmegaConf.create(as_references_see_it(source))
            resolved = OmegaConf.to_container(tree, resolve=True, throw_on_missing=True)
        except OmegaConfBaseException as error:
            _require_sections(source)
            reason = str(error).splitlines()[0]
            cure = "Give it a value."
            if "'robot." in reason:
                cure = "Give it in the robot's file, or choose a task= and a robot= that match."
            raise BadKeyError(error.full_key or "config", f"{reason}. {cure}") from None
        except RecursionError:
            raise ConfigError(
                "A ${...} in the config refers to a section that holds it. Give it a value."
            ) from None
    nulls = {key: None for key, value in source.items() if value is None}
    return cast(ConfigData, resolved) | nulls


def _require_sections(source: ConfigData) -> None:
    """Blame a section that was replaced by one value, and not the key that refers into it."""
    paths = referred_paths(source)
    for *parent, name in paths:
        section = value_at(source, parent)
        if not parent or isinstance(section, dict) or name.isdecimal() or "${" in str(section):
            continue
        key = ".".join(parent)
        holder = value_at(source, parent[:-1])
        is_needed = f"${{{key}.{name}}}" in repr(source)  # `oc.select` can do without it.
        if is_needed and isinstance(holder, dict) and parent[-1] in holder:
            names = ", ".join(dict.fromkeys(path[-1] for path in paths if path[:-1] == parent))
            problem = f"must keep its keys ({names}), and is {section!r}."
            raise BadKeyError(key, f"{problem} Set one of them, as in {key}.{name}=...") from None


@contextmanager
def _guarding_the_environment(origin: Origin) -> Iterator[None]:
    """Keep a stored file from reading an environment variable, which may hold a secret.

    The resolver itself is replaced, because other resolvers can spell its name in many ways.
    """
    if origin.stored_in is None or origin.trust:
        yield
        return
    typed = re.findall(r"\$\{\s*oc\.env\s*:\s*['\"]?(\w+)", " ".join(origin.typed))
    refused = []

    def read_variable(name: str, *default: ConfigValue) -> str | None:
        if name not in typed:
            refused.append(name)
            raise KeyError(name)
        return oc.env(name, *default)

    OmegaConf.register_new_resolver("oc.env", read_variable, replace=True)
    try:
        yield
    finally:
        OmegaConf.register_new_resolver("oc.env", oc.env, replace=True)
        if refused:
            raise untrusted(origin.stored_in, f"reads the environment variable {refused[0]}")
