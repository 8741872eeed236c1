"""Resolving a config: each `${...}` gives way to its value."""

from typing import cast

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from tenonlab.base.errors import BadKeyError
from tenonlab.base.schema import ConfigData


def resolve(source: ConfigData) -> ConfigData:
    """A copy of `source` without references. A value that is missing (`???`) is an error."""
    try:
        tree = OmegaConf.create(source)
        resolved = OmegaConf.to_container(tree, resolve=True, throw_on_missing=True)
    except OmegaConfBaseException as error:
        reason = str(error).splitlines()[0]
        raise BadKeyError(error.full_key or "config", f"{reason}. Give it a value.") from None
    return cast(ConfigData, resolved)
