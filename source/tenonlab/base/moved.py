"""Released names that have moved. They keep working in configs, stored files and imports.

This table is the only place that knows of them. A key is a module or a name in one, and the
longest key that begins a dotted name decides where that name now lives.
"""

import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

_ASSEMBLY = "tenonlab_tasks.assembly"

MOVED_NAMES = {
    "tenonlab.sim.contact_sensor": "tenonlab.sim.sensors.contact",
    f"{_ASSEMBLY}.actions": f"{_ASSEMBLY}.mdp.actions",
    f"{_ASSEMBLY}.descent": f"{_ASSEMBLY}.skill.descent",
    f"{_ASSEMBLY}.evaluation_log": f"{_ASSEMBLY}.evaluation.log",
    f"{_ASSEMBLY}.evaluation_plot": f"{_ASSEMBLY}.evaluation.plot",
    f"{_ASSEMBLY}.events": f"{_ASSEMBLY}.mdp.events",
    f"{_ASSEMBLY}.guide": f"{_ASSEMBLY}.scripted.teacher",
    f"{_ASSEMBLY}.observations": f"{_ASSEMBLY}.mdp.observations",
    f"{_ASSEMBLY}.parts.assembly": f"{_ASSEMBLY}.cell.assembly",
    f"{_ASSEMBLY}.pull_out": f"{_ASSEMBLY}.scripted.pull_out",
    f"{_ASSEMBLY}.rewards": f"{_ASSEMBLY}.mdp.rewards",
    f"{_ASSEMBLY}.scene": f"{_ASSEMBLY}.cell.parts",
    f"{_ASSEMBLY}.spiral": f"{_ASSEMBLY}.scripted.spiral",
    f"{_ASSEMBLY}.success": f"{_ASSEMBLY}.mdp.success",
    f"{_ASSEMBLY}.touch": f"{_ASSEMBLY}.skill.contact_features",
}


def current_name(dotted: str) -> str:
    """Where a released name lives now. Any other name is returned as it is."""
    steps = dotted.replace(":", ".").split(".")
    for length in range(len(steps), 0, -1):
        start = ".".join(steps[:length])
        if start in MOVED_NAMES:
            return ".".join([MOVED_NAMES[start], *steps[length:]])
    return dotted


def allow_released_imports() -> None:
    """Let `import` find the modules that have moved. It is asked last, and only for these."""
    if not any(isinstance(finder, _ReleasedModules) for finder in sys.meta_path):
        sys.meta_path.append(_ReleasedModules())


class _ReleasedModules(MetaPathFinder, Loader):
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in MOVED_NAMES else None

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _ReleasedModule(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        """There is no code to run: each name is looked up when it is asked for."""


class _ReleasedModule(ModuleType):
    def __getattr__(self, name: str) -> object:
        if name.startswith("__"):
            raise AttributeError(name)
        home, _, attribute = current_name(f"{self.__name__}.{name}").rpartition(".")
        return getattr(import_module(home), attribute)

    def __dir__(self) -> list[str]:
        return dir(import_module(current_name(self.__name__)))
