"""Which of the files that a run was trained with have changed since."""

import logging
import os
from pathlib import Path

from tenonlab.base.inputs import Inputs
from tenonlab.base.schema import ConfigData

_MOST_NAMED = 3  # files, in a message
# These differ between training and evaluation, and choose no file of the env.
_IGNORED_SECTIONS = ("curriculum", "evaluation")


def changed_inputs(then: Inputs | None, now: Inputs, is_same_task: bool) -> list[str]:
    """The files that differ from training. One that an override has put in another's place is not.

    Args:
        then: What the run was built from. None for a run that kept no record.
        now: What the env has just been built from.
        is_same_task: Whether the task's keys are as they were, so that none chose another file.
    """
    if then is None:
        return []
    changed = [path for path in now if path in then and now[path] != then[path]]
    unseen = [path for path in now if path not in then and now[path] not in then.values()]
    unread = [path for path in then if path not in now and then[path] not in now.values()]
    gone = [path for path in unread if not os.path.exists(path)]  # noqa: PTH110
    if is_same_task:
        return changed + (unseen or gone)
    for path in unseen:
        if any(_has_moved(Path(old), Path(path), then, now) for old in gone):
            changed.append(path)
    return changed


def is_same_task(then: ConfigData, now: ConfigData) -> bool:
    """Whether two resolved configs build their envs from the same keys."""
    ignored = dict.fromkeys(_IGNORED_SECTIONS)
    return then["task"] | ignored == now["task"] | ignored


def describe_changes(paths: list[str]) -> str:
    named = ", ".join(paths[:_MOST_NAMED])
    if len(paths) > _MOST_NAMED:
        named += f" and {len(paths) - _MOST_NAMED} more"
    return f"{named} {'has' if len(paths) == 1 else 'have'} changed since training."


def warn_of_changes(paths: list[str]) -> None:
    if paths:
        message = "%s The policy is evaluated with the files as they are now."
        logging.getLogger("tenonlab").warning(message, describe_changes(paths))


def _has_moved(old: Path, new: Path, then: Inputs, now: Inputs) -> bool:
    """Whether `new` is `old` in a folder that was moved: that has its name, or the same files."""
    if old.name != new.name:
        return False
    if old.parent.name == new.parent.name:
        return True
    return not _contents(old.parent, then).isdisjoint(_contents(new.parent, now))


def _contents(folder: Path, inputs: Inputs) -> set[str]:
    return {digest for path, digest in inputs.items() if Path(path).is_relative_to(folder)}
