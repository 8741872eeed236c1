"""Which extensions, tasks and gym ids there are. Only `load_extensions` runs an extension's code."""

import re
import sys
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path

import yaml

from tenonlab.base.errors import BadKeyError, ConfigError, FileError
from tenonlab.base.extension import MANIFEST, PATH_VARIABLE, Extension, find_extensions
from tenonlab.base.files import read_text
from tenonlab.base.names import suggest
from tenonlab.base.notices import warn_once

_GYM_ID = re.compile(r"([\w-]+/)?[\w.-]+")
_GLOBAL_HEADER = re.compile(r"\s*(#.*\s*)*?#\s*@package\s+_global_\s")


@dataclass(frozen=True)
class Task:
    name: str
    gym_id: str | None
    path: Path
    extension: Extension


def extensions() -> list[Extension]:
    """Those whose manifests are sound. Each of the others is named in a warning, once."""
    found, problems = find_extensions()
    for problem in problems:
        warn_once(problem)
    _refuse_rivals("extension name", [(extension.name, extension.root) for extension in found])
    _refuse_rivals(
        "module", [(module, extension.root) for extension in found for module in extension.modules]
    )
    return found


def config_folders() -> list[Path]:
    return [folder for extension in extensions() for folder in extension.config_folders]


def config_files(extension: Extension, group: str = "*") -> list[Path]:
    # macOS leaves a hidden twin beside each file that it copies to a foreign disk.
    return [
        path
        for folder in extension.config_folders
        for path in sorted(folder.glob(f"{group}/[!.]*.yaml"))
    ]


def tasks() -> list[Task]:
    """One for each sound file in a `task/` folder. Each of the others is named in a warning, once."""
    found, every = [], extensions()
    paths = [path for extension in every for path in config_files(extension)]
    _refuse_rivals("config", [(f"{path.parent.name}={path.stem}", path) for path in paths])
    for extension in every:
        for path in config_files(extension, "task"):
            try:
                found.append(Task(path.stem, _gym_id(path), path, extension))
            except FileError as error:
                warn_once(
                    f"The task '{path.stem}' of the extension '{extension.name}' is left out. {error}"
                )
        for path in (
            path for folder in extension.config_folders for path in folder.glob("*/[!.]*.yml")
        ):
            warn_once(f"{path} is left out, because Hydra reads only .yaml files. Rename it.")
    _refuse_rivals(
        "id", [(alias, task.path) for task in found for alias in {task.name, task.gym_id} if alias]
    )
    return found


def find_task(name: str) -> Task:
    """A task by its short name or its gym id."""
    known = {alias: task for task in tasks() for alias in (task.name, task.gym_id) if alias}
    if (task := known.get(str(name).rpartition(":")[2])) is None:
        raise BadKeyError(
            "task", f"there is no task '{name}'. {_nearby_extension() or suggest(name, known)}"
        )
    return task


def load_extensions(task: str | None = None) -> dict[str, str]:
    """Import every extension's modules, and tell, by name, why any failed. That is an error only for its own `task`."""
    owner = next((each.extension for each in tasks() if each.name == task), None)
    failures = {}
    for extension in extensions():
        try:
            _import_modules(extension)
        except (Exception, SystemExit) as error:
            problem = f"The extension '{extension.name}' in {extension.root} is broken: {_describe(error)}"
            if extension == owner:
                raise ConfigError(f"{problem}. Mend it to use task={task}.") from error
            warn_once(problem)
            failures[extension.name] = problem
    return failures


def register_tasks() -> None:
    """Give the gym id of each extension's each task to `gym.make` and `gym.make_vec`."""
    import gymnasium as gym

    for task in tasks():
        if task.gym_id and task.gym_id not in gym.registry:
            entry = "tenonlab:make"
            # The stock wrappers would hide `num_envs`, refuse `reset(mask=...)`, and warn about tensors.
            options = {"order_enforce": False, "disable_env_checker": True}
            gym.register(
                task.gym_id, entry, vector_entry_point=entry, kwargs={"task": task.name}, **options
            )  # type: ignore[arg-type]


def _import_modules(extension: Extension) -> None:
    for module in extension.modules:
        top = module.partition(".")[0]
        homes = [extension.root / folder for folder in ("src", "source", ".")]
        home = next(
            (home for home in homes if (home / top).is_dir() or (home / f"{top}.py").is_file()),
            None,
        )
        if home is not None and str(home) not in sys.path:
            sys.path.append(
                str(home)
            )  # Last, so that the folder's other files hide nothing that is installed.
        origin = getattr(import_module(module), "__file__", None)
        if (
            home is not None
            and origin
            and not Path(origin).resolve().is_relative_to(extension.root)
        ):
            raise ImportError(
                f"its module '{module}' is hidden by {origin}, and needs another name"
            )


def _describe(error: BaseException) -> str:
    """The error, and the line that raised it."""
    trace = error.__traceback__
    while trace is not None and trace.tb_next is not None:
        trace = trace.tb_next
    file = trace.tb_frame.f_code.co_filename if trace else "<"
    ours = file.startswith("<") or file == __file__
    return f"{type(error).__name__}: {error}" + (
        "" if ours or not trace else f" ({file}, line {trace.tb_lineno})"
    )


def _gym_id(path: Path) -> str | None:
    return _gym_id_in(read_text(path), path)


@cache  # Each check of a config asks again for every task's.
def _gym_id_in(text: str, path: Path) -> str | None:
    try:
        document = yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
    except yaml.YAMLError as error:
        raise FileError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    if not (
        _GLOBAL_HEADER.match(text)
        and isinstance(document, dict)
        and isinstance(document.get("task"), dict)
    ):
        raise FileError(
            f"{path} must begin with `# @package _global_`, and hold the task under the key `task`."
        )
    gym_id = document["task"].get("gym_id")
    if gym_id is not None and not (isinstance(gym_id, str) and _GYM_ID.fullmatch(gym_id)):
        raise FileError(f"{path} has the gym_id {gym_id!r}. Give one such as My-Task-v0.")
    return gym_id


def _refuse_rivals(what: str, claims: list[tuple[str, Path]]) -> None:
    first: dict[str, Path] = {}
    for name, path in claims:
        if first.setdefault(name, path) != path:
            raise ConfigError(
                f"Both {first[name]} and {path} claim the {what} '{name}'. Rename one, or leave one out."
            )


def _nearby_extension() -> str | None:
    """The working directory is never searched, because merely standing in a folder must not run its code."""
    if Path(MANIFEST).is_file() and Path.cwd().resolve() not in [
        extension.root for extension in extensions()
    ]:
        return f"To use the extension in this folder, set {PATH_VARIABLE}={Path.cwd()}"
    return None
