"""The pipeline from overrides to a config. It imports no torch, so a mistake is refused at once."""

from collections.abc import Sequence
from dataclasses import fields

from tenonlab.base.migrations import OWN_PROTOCOLS, upgrade_files
from tenonlab.base.notices import warn_once
from tenonlab.base.origin import Origin
from tenonlab.base.schema import ConfigData, ConfigValue
from tenonlab.config.apply import apply_overrides
from tenonlab.config.choose import Choice, choose_again, merge_files, skill_of
from tenonlab.config.overrides import Override, parse_overrides, split_overrides, take_trust
from tenonlab.config.references import is_read_whole, task_settings, value_at
from tenonlab.config.tree import Config

_PROTOCOL = ("task", "protocol")


def compose(
    overrides: Sequence[str] = (), primary: str = "train", *, stored: Config | None = None
) -> Config:
    """The config that `tenonlab train` would use, given these command-line overrides.

    Args:
        overrides: Choices of a file and overrides of a value, as in `["task=ant", "seed=1"]`.
        primary: The file in `config/` to start from.
        stored: A config to start from instead of the files, such as a checkpoint's. Of its
            groups, only `sim` and `robot` can be chosen again.

    Returns:
        The config, which `tenonlab.make` checks and builds.
    """
    # Parse.
    parsed, trust = take_trust(parse_overrides(overrides))
    choices, values = split_overrides(parsed)
    files = [(choice.key, choice.value) for choice in choices]

    # Choose.
    if stored is None:
        chosen = upgrade_files(_merge_with_skill(primary, files, values))
        settings: frozenset[str] = frozenset()
        earlier = Origin()
    else:
        chosen = choose_again(stored.source, files)
        settings = stored.settings
        earlier = stored.origin

    # Upgrade, as every `Config` does when it is made.
    trust = earlier.trust if trust is None else trust
    origin = Origin(earlier.stored_in, trust, typed=(*earlier.typed, *overrides))
    upgraded = Config(chosen, settings, origin)

    # Apply. `Config.resolved` resolves on first use, because a missing value may yet be given.
    config = upgraded.with_source(apply_overrides(upgraded.source, values))
    _warn_of_unread_settings(config, values)
    return config


def compose_from(config: Config, overrides: Sequence[str]) -> Config:
    """Short for `compose(overrides, stored=config)`."""
    return compose(overrides, stored=config)


def _merge_with_skill(primary: str, files: list[Choice], values: list[Override]) -> ConfigData:
    """The chosen files. A task with a `variant` adds `skill/PROTOCOL.yaml`, if there is one."""
    chosen = merge_files(primary, files)
    if value_at(chosen, ("task", "variant")) is None or "skill" in dict(files):
        return chosen
    skill = skill_of(_setting(_PROTOCOL, chosen, values))
    if skill is None or _setting((*OWN_PROTOCOLS, skill), chosen, values) is not None:
        return chosen
    return merge_files(primary, [*files, ("skill", skill)])


def _warn_of_unread_settings(config: Config, values: list[Override]) -> None:
    """A task's setting acts only through its references, which other overrides may replace."""
    unread = config.settings - task_settings(config.source)
    for path in (override.path for override in values if override.path[0] == "task"):
        setting = ".".join(path[1:3])
        if unread.isdisjoint([setting, *path[1:2]]):
            continue
        from tenonlab.managers.cfg import TaskCfg  # Here, since it imports torch.

        is_of_every_task = path[1] in {field.name for field in fields(TaskCfg)}
        if not is_of_every_task and not is_read_whole(config.source, f"task.{path[1]}"):
            warn_once(
                f"task.{setting} has no effect: each key that referred to it is gone, or has been "
                "given a value of its own. Set it in one of the two places only."
            )


def _setting(path: tuple[str, ...], chosen: ConfigData, values: list[Override]) -> ConfigValue:
    """The last value that the files or the overrides give to `path`, or to a key within it."""
    found = [value_at(chosen, path)]
    for override in values:
        depth = min(len(override.path), len(path))
        if override.path[:depth] == path[:depth]:
            found.append(value_at(override.value, path[depth:]))
    return next((value for value in reversed(found) if value is not None), None)
