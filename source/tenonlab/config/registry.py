"""Which extensions, tasks and gym ids there are. Only `load_extensions` runs extensions' code."""

import re
import sys
import traceback
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path

import yaml

from tenonlab.base.errors import BadKeyError, ConfigError, FileError
from tenonlab.base.extension import MANIFEST, PATH_VARIABLE, Extension, find_extensions
from tenonlab.base.files import invalid_yaml
from tenonlab.base.names import suggest
from tenonlab.base.notices import warn_once
from tenonlab.config.header import package_in
from tenonlab.config.limits import YAML_LOADER, read_yaml_text

_GYM_ID = re.compile(r"([\w-]+/)?[\w.-]+")


@dataclass(frozen=True)
class Task:
    name: str
    gym_id: str | None
    path: Path
    extension: Extension

    @property
    def aliases(self) -> list[str]:
        """What `task=` takes for it."""
        return [self.name, self.gym_id] if self.gym_id else [self.name]


def extensions() -> list[Extension]:
    """The extensions whose manifests are sound. Each of the others is named in a warning, once."""
    found, problems = find_extensions()
    for problem in problems:
        warn_once(problem)
    names = _Claims("extension name")
    for extension in found:
        names.claim(extension.name, extension.root)
    modules = _Claims("module")
    for extension in found:
        for module in extension.modules:
            modules.claim(module, extension.root)
    return found


def config_folders() -> list[Path]:
    """Every extension's config folders. Tenon Lab's own is the first."""
    folders: list[Path] = []
    for extension in extensions():
        folders += extension.config_folders
    return folders


def config_groups() -> set[str]:
    """The names of the folders that a file can be chosen from, such as `task` and `sim`."""
    groups: set[str] = set()
    for folder in config_folders():
        groups.update(path.parent.name for path in folder.glob("*/*.yaml"))
    return groups


def config_files(extension: Extension, group: str = "*", suffix: str = ".yaml") -> list[Path]:
    """An extension's files in one group, or in all."""
    files = []
    for folder in extension.config_folders:
        # macOS leaves a hidden twin beside each file that it copies to a foreign disk.
        files += sorted(folder.glob(f"{group}/[!.]*{suffix}"))
    return files


def tasks() -> list[Task]:
    """A task for each sound file in a `task/` folder. The others are named in a warning, once."""
    found_extensions = extensions()
    files = _Claims("config")
    for extension in found_extensions:
        for path in config_files(extension):
            files.claim(f"{path.parent.name}={path.stem}", path)

    found = []
    for extension in found_extensions:
        found += _tasks_of(extension)
        for path in config_files(extension, suffix=""):
            if path.suffix != ".yaml" and path.suffix.lower() in (".yaml", ".yml"):
                warn_once(f"{path} is left out, because Hydra reads only .yaml files. Rename it.")

    ids = _Claims("id")
    for task in found:
        for alias in task.aliases:
            ids.claim(alias, task.path)
    return found


def find_task(name: str) -> Task:
    """A task by its short name or its gym id, which may follow a `module:` as in `gym.make`."""
    known: dict[str, Task] = {}
    for task in tasks():
        known |= dict.fromkeys(task.aliases, task)
    alias = str(name).rpartition(":")[2]
    if alias not in known:
        hint = _hint_at_nearby_extension() or suggest(name, known)
        raise BadKeyError("task", f"there is no task '{name}'. {hint}")
    return known[alias]


def load_extensions(task: str | None = None) -> dict[str, str]:
    """Import every extension's modules.

    Args:
        task: The task that is about to be built. A failure of its own extension is an error,
            and that of any other is a warning.

    Returns:
        What went wrong, by the name of each extension that failed.
    """
    needed = [each.extension for each in tasks() if each.name == task]
    failures = {}
    for extension in extensions():
        try:
            for module in extension.modules:
                _import_from(extension, module)
        except (Exception, SystemExit) as error:
            problem = (
                f"The extension '{extension.name}' in {extension.root} is broken: "
                f"{_describe(error)}"
            )
            if extension in needed:
                raise ConfigError(f"{problem}. Mend it to use task={task}.") from error
            warn_once(problem)
            failures[extension.name] = problem
    return failures


def register_tasks() -> None:
    """Give the gym id of every extension's tasks to `gym.make` and `gym.make_vec`."""
    from tenonlab.config import gym_ids  # Gymnasium's import would slow every command's --help.

    gym_ids.register({task.gym_id: task.name for task in tasks() if task.gym_id})


class _Claims:
    """Names of one kind, each of which only one file or folder may claim."""

    def __init__(self, kind: str) -> None:
        self._kind = kind
        self._owners: dict[str, Path] = {}

    def claim(self, name: str, path: Path) -> None:
        owner = self._owners.setdefault(name, path)
        if owner != path:
            raise ConfigError(
                f"Both {owner} and {path} claim the {self._kind} '{name}'. "
                "Rename one, or leave one out."
            )


def _tasks_of(extension: Extension) -> list[Task]:
    found = []
    for path in config_files(extension, "task"):
        try:
            gym_id = _gym_id_in(read_yaml_text(path), path)
        except FileError as error:
            warn_once(
                f"The task '{path.stem}' of the extension '{extension.name}' is left out. {error}"
            )
        else:
            found.append(Task(path.stem, gym_id, path, extension))
    return found


@cache  # Each check of a config asks again for every task's.
def _gym_id_in(text: str, path: Path) -> str | None:
    try:
        document = yaml.load(text, YAML_LOADER)
    except yaml.YAMLError as error:
        raise invalid_yaml(path, error) from None
    holds_task = isinstance(document, dict) and isinstance(document.get("task"), dict)
    if not (holds_task and package_in(text) == "_global_"):
        raise FileError(
            f"{path} must begin with `# @package _global_`, and hold the task under the key `task`."
        )
    gym_id = document["task"].get("gym_id")
    if gym_id is not None and not (isinstance(gym_id, str) and _GYM_ID.fullmatch(gym_id)):
        raise FileError(f"{path} has the gym_id {gym_id!r}. Give one such as My-Task-v0.")
    return gym_id


def _import_from(extension: Extension, module: str) -> None:
    folder = _folder_holding(extension, module)
    if folder is None:  # It is installed.
        import_module(module)
        return
    if str(folder) not in sys.path:
        # Last, so that the folder's other files hide nothing that is installed.
        sys.path.append(str(folder))
    origin = getattr(import_module(module), "__file__", None)
    if origin and not Path(origin).resolve().is_relative_to(extension.root):
        raise ImportError(f"its module '{module}' is hidden by {origin}, and needs another name")


def _folder_holding(extension: Extension, module: str) -> Path | None:
    package = module.partition(".")[0]
    for name in ("src", "source", "."):
        folder = extension.root / name
        if (folder / package).is_dir() or (folder / f"{package}.py").is_file():
            return folder
    return None


def _describe(error: BaseException) -> str:
    """The error, and the line that raised it unless that is ours or the import system's."""
    description = f"{type(error).__name__}: {error}"
    frame = traceback.extract_tb(error.__traceback__)[-1]
    if frame.filename.startswith("<") or frame.filename == __file__:
        return description
    return f"{description} ({frame.filename}, line {frame.lineno})"


def _hint_at_nearby_extension() -> str | None:
    """The working directory is never searched: standing in a folder must not run its code."""
    if not Path(MANIFEST).is_file():
        return None
    if Path.cwd().resolve() in [extension.root for extension in extensions()]:
        return None
    return f"To use the extension in this folder, set {PATH_VARIABLE}={Path.cwd()}"
