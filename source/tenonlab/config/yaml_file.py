"""A run's `config.yaml`, and the files of a few keys that `--cfg_path` takes too."""

import logging
from collections.abc import Iterator
from copy import deepcopy
from pathlib import Path
from typing import NamedTuple

import yaml
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from tenonlab.base.errors import FileError
from tenonlab.base.files import check_version, invalid_yaml, write_text
from tenonlab.base.schema import ConfigData
from tenonlab.config.limits import read_yaml_text
from tenonlab.config.references import chosen_number, literal, referred_path, value_at

FORMAT_VERSION = 1


class ConfigFile(NamedTuple):
    data: ConfigData
    was_saved: bool
    """A run wrote it, so it is a whole config, and resolved."""


def write_config_file(path: Path, resolved: ConfigData) -> None:
    write_text(path, OmegaConf.to_yaml({"format_version": FORMAT_VERSION, **literal(resolved)}))


def read_yaml_mapping(path: Path, example: str) -> ConfigData:
    """The keys and values of a YAML file. `example` is a line of one, for a message."""
    try:
        tree = OmegaConf.to_container(OmegaConf.create(read_yaml_text(path)))
    except (yaml.YAMLError, OmegaConfBaseException, AssertionError) as error:
        raise invalid_yaml(path, error) from None
    if not isinstance(tree, dict):
        raise FileError(f"{path} must hold keys and values, such as `{example}`.")
    return {str(key): value for key, value in tree.items()}


def read_config_file(path: Path) -> ConfigFile:
    data = read_yaml_mapping(path, example="num_envs: 64")
    was_saved = "format_version" in data
    check_version(path, data.pop("format_version", FORMAT_VERSION), FORMAT_VERSION)
    return ConfigFile(data, was_saved)


def restore_references(
    before: ConfigData, after: ConfigData, resolved: ConfigData, file: Path
) -> ConfigData:
    """Put back the references that a saved config overwrote with their values.

    Without them, a later override of the original would not reach its copies.

    Args:
        before: The config that the file was merged into.
        after: The result of that merge.
        resolved: `after`, resolved.
        file: The saved config, which a warning names.

    Returns:
        A copy of `after`, with each reference of `before` whose value equals its original's.
    """
    restored = deepcopy(after)
    for path, original in _references(before):
        section = value_at(restored, path[:-1])
        if not isinstance(section, dict) or section.get(path[-1]) is None:
            continue
        stands_in = "oc.select" in value_at(before, path) and value_at(resolved, original) is None
        if stands_in or value_at(resolved, path) == value_at(resolved, original):
            section[path[-1]] = value_at(before, path)
        else:
            logging.getLogger("tenonlab").warning(
                "%s: %s differs from %s, and will not follow it. "
                "To let it follow, delete it there.",
                file,
                ".".join(path),
                ".".join(original),
            )
    _restore_choices(before, restored, resolved)
    return restored


def _restore_choices(before: ConfigData, section: ConfigData, resolved: ConfigData) -> None:
    """The same for the numbers that a key chooses, as a protocol does an episode's length."""
    for name, value in before.items():
        now = section.get(name)
        if isinstance(value, dict) and isinstance(now, dict):
            _restore_choices(value, now, resolved)
        elif now is not None and now == chosen_number(value, resolved):
            section[name] = value


def _references(
    section: ConfigData, path: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], list[str]]]:
    """The path of each reference in `section`, and the path that it refers to."""
    for name, value in section.items():
        original = referred_path(value)
        if original is not None:
            yield (*path, name), original
        elif isinstance(value, dict):
            yield from _references(value, (*path, name))
