"""Resolving a config: each `${...}` gives way to its value."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import cast

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException
from omegaconf.resolvers import oc

from tenonlab.base.errors import BadKeyError, ConfigError
from tenonlab.base.origin import Origin
from tenonlab.base.schema import ConfigData, ConfigValue
from tenonlab.base.trust import untrusted


def resolve(source: ConfigData, origin: Origin) -> ConfigData:
    """A copy of `source` without references. A value that is missing (`???`) is an error."""
    with _guarding_the_environment(origin):
        try:
            tree = OmegaConf.create(source)
            resolved = OmegaConf.to_container(tree, resolve=True, throw_on_missing=True)
        except OmegaConfBaseException as error:
            reason = str(error).splitlines()[0]
            raise BadKeyError(error.full_key or "config", f"{reason}. Give it a value.") from None
        except RecursionError:
            raise ConfigError(
                "A ${...} in the config refers to a section that holds it. Give it a value."
            ) from None
    return cast(ConfigData, resolved)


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
