"""Which extensions, tasks and gym ids there are. Nothing here imports torch."""

from dataclasses import dataclass
from pathlib import Path

import yaml

from tenonlab.base.errors import BadKeyError
from tenonlab.base.extension import Extension, builtin_extension
from tenonlab.base.files import read_text
from tenonlab.base.names import suggest


@dataclass(frozen=True)
class Task:
    name: str
    gym_id: str | None
    path: Path


def extensions() -> list[Extension]:
    return [builtin_extension()]


def config_folders() -> list[Path]:
    return [folder for extension in extensions() for folder in extension.config_folders]


def tasks() -> list[Task]:
    """One for each file in a `task/` folder."""
    paths = [path for folder in config_folders() for path in sorted(folder.glob("task/*.yaml"))]
    return [Task(path.stem, _gym_id(path), path) for path in paths]


def find_task(name: str) -> Task:
    """A task by its short name or its gym id."""
    known = {alias: task for task in tasks() for alias in (task.name, task.gym_id) if alias}
    if (task := known.get(name.rpartition(":")[2])) is None:
        raise BadKeyError("task", f"there is no task '{name}'. {suggest(name, known)}")
    return task


def register_tasks() -> None:
    """Give each task's gym id to `gym.make` and `gym.make_vec`."""
    import gymnasium as gym

    for task in tasks():
        if task.gym_id and task.gym_id not in gym.registry:
            entry = "tenonlab:make"
            # The stock wrappers would hide `num_envs`, refuse `reset(mask=...)`, and warn about tensors.
            options = {"order_enforce": False, "disable_env_checker": True}
            gym.register(task.gym_id, entry, vector_entry_point=entry, kwargs={"task": task.name}, **options)  # type: ignore[arg-type]


def _gym_id(path: Path) -> str | None:
    document = yaml.load(read_text(path), getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    return document.get("task", {}).get("gym_id")
