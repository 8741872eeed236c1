"""Making a config's paths absolute, so that a run can be resumed from any working directory."""

import os
import re

from tenonlab.base.schema import ConfigValue
from tenonlab.config.references import literal
from tenonlab.config.tree import Config
from tenonlab_rl.run_folder import absolute

_PATH_KEY = re.compile(
    r"(\w+_)?(dir|path|file|folder|checkpoint|resume|policy|teacher|demonstrations)"
)
_ESCAPED = re.compile(r"(\\*)\1\\\$\{")  # What `literal` makes of `${`.


def anchor_paths(config: Config) -> Config:
    """The config with its relative paths made absolute."""
    return config.with_source(_anchored(config.source, ""))


def _anchored(value: ConfigValue, key: str) -> ConfigValue:
    if isinstance(value, dict):
        return {name: _anchored(item, str(name)) for name, item in value.items()}
    if isinstance(value, list):
        return [_anchored(item, key) for item in value]
    if isinstance(value, str):
        text = _ESCAPED.sub(r"\1${", value)
        if literal(text) == value and _is_path(text, key):
            return literal(str(absolute(text)))
    return value


def _is_path(value: str, key: str) -> bool:
    """It exists, and its key or its form says so. A folder called `cpu` changes nothing."""
    if not value:
        return False
    path = absolute(value)
    if not os.path.exists(path):  # noqa: PTH110 (pathlib raises for text that is too long)
        return False
    if _PATH_KEY.fullmatch(key) or "/" in value or "\\" in value:
        return True
    return bool(path.suffix) and path.is_file()
