"""Released names that have moved. They keep working in configs, stored files and imports.

So does a user's own term that has the released signature of the stock term that it replaces.

A key of `MOVED_NAMES` is a module or a name in one. The longest key that begins a dotted name
decides where that name now lives. New code uses the new names, and never needs this module.
"""

import sys
import weakref
from collections.abc import Mapping, Sequence
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from inspect import Parameter
from operator import attrgetter
from types import ModuleType
from typing import TYPE_CHECKING

from tenonlab.base.errors import BadKeyError, ConfigError
from tenonlab.base.notices import warn_once

_OURS = ("tenonlab.", "tenonlab_tasks.")

_MOVED_WITHIN_ASSEMBLY = {
    "actions": "mdp.actions",
    "descent": "mdp.skill_state",
    "descent.Descent": "mdp.skill_state.DescentTracker",
    "evaluation_log": "evaluation.log",
    "evaluation_plot": "evaluation.plot",
    "events": "mdp.events",
    "events.StartHeightCurriculum": "mdp.curricula.StartHeightCurriculum",
    "guide": "scripted.teacher",
    "guide.Guide": "scripted.teacher.PrivilegedTeacher",
    "observations": "mdp.actor_observations",
    "observations.seen_pose": "mdp.actor_observations.estimated_pose",
    "observations.seen_shift": "mdp.actor_observations.estimated_shift",
    "observations.touch": "mdp.actor_observations.contact_features",
    "observations.true_pose": "mdp.critic_observations.true_pose",
    "parts.assembly": "cell.assembly",
    "pull_out": "scripted.pull_out",
    "rewards": "mdp.rewards",
    "scene": "cell.parts",
    "spiral": "scripted.baseline",
    "success": "mdp.success",
    "success.SecondsToSeat": "mdp.metrics.SecondsToSeat",
    "success.contact_force": "mdp.metrics.contact_force",
    "success.settled": "mdp.terminations.settled",
    "touch": "mdp.skill_state",
    "touch.Touch": "mdp.skill_state.ContactMemory",
}
MOVED_NAMES = {
    "tenonlab.sim.contact_sensor": "tenonlab.sim.sensors.contact",
    **{
        f"tenonlab_tasks.assembly.{old}": f"tenonlab_tasks.assembly.{new}"
        for old, new in _MOVED_WITHIN_ASSEMBLY.items()
    },
}

# What users' own terms read from the assembly's scene: the component and its attribute today.
MOVED_ATTRIBUTES = {
    "Parts.lift": "parts.plan.disassembly_distance",
    "Parts.grasp_pos": "parts.plan.grasp_pos",
    "Parts.grasp_quat": "parts.plan.grasp_quat",
    "Parts.tip_pos": "parts.tool_pos",
    "Parts.goal_pos": "sensor_model.goal.pos",
    "Parts.goal_quat": "sensor_model.goal.quat",
    "Parts.tell_goal": "sensor_model.tell_goal",
    "Parts.seen_offset": "pose_estimator.estimate.offset",
    "Parts.seen_tilt": "pose_estimator.estimate.tilt",
    "Parts.seen_shift": "pose_estimator.estimate.shift",
    "Parts.wrench": "pose_estimator.estimate.wrench",
    "DescentTracker.deepest": "descent.descent.deepest",
    "DescentTracker.stalled": "descent.descent.stalled",
    "DescentTracker.arrived": "descent.seems_seated",
    "ContactMemory.now": "touch.features.now",
    "ContactMemory.memory": "touch.features.memory",
    "ContactMemory.rim": "touch.features.rim",
}

_USE_A_COMPONENT = "do so in a component of your own, listed after"
# Methods that a user's subclass may have overridden, and that no longer do what they did.
_OUTDATED_OVERRIDES = {
    "Parts.update": (
        "runs before this step's pose and wrench are estimated. "
        f"To read or change those, {_USE_A_COMPONENT} pose_estimator"
    ),
    "PlugStepAction._target": "is never called. Override `act` in its place",
}

_ANY = object()
# The params that stock configs have gained, each with the value that asks for nothing new.
_ADDED_PARAMS: dict[str, dict[str, object]] = {
    "task.events.reset_parts": {"socket_rpy_degrees": [0, 0, 0]},
    # These two terms are new, and a user's own of such a name is merged into it.
    "task.rewards.lin_vel_error": {"command_name": "base_velocity"},
    "task.rewards.ang_vel_error": {"command_name": "base_velocity"},
    "task.scene.components.parts": {
        "density": None,
        "fixtures": {},
        "grasp": None,
        "mass": None,
        "mate": {"type": None, "pitch": None},
        "reset": _ANY,  # It is no setting, but a copy of the reset's params.
        "symmetry": None,
        "tolerances": dict.fromkeys(["sideways", "depth", "tilt_degrees", "yaw_degrees"]),
    },
}


def is_added_param(key: str) -> bool:
    """Whether `key` is one of those params, of which a user's released term can know nothing."""
    term, _, name = key.partition(".params.")
    return name in _ADDED_PARAMS.get(term, {})


def without_idle_additions(
    params: Mapping[str, object], key: str, parameters: Sequence[Parameter]
) -> dict[str, object]:
    """The `params` of the term at `key`, less the newer ones that it lacks and nobody has set."""
    kept = dict(params)
    if any(parameter.kind == parameter.VAR_KEYWORD for parameter in parameters):
        return kept
    taken = {parameter.name for parameter in parameters}
    for name, unset in _ADDED_PARAMS.get(key, {}).items():
        if name in taken:
            continue
        value = kept.pop(name, unset)
        if unset is not _ANY and value != unset:
            problem = f"is set, but {key}.func takes no `{name}`. Give it that parameter."
            raise BadKeyError(f"{key}.params.{name}", problem)
    return kept


def warn_of_outdated_overrides(instance: object) -> None:
    """Tell a user's subclass of a stock class where its work now belongs."""
    kind = type(instance)
    ancestors = [base.__name__ for base in kind.__mro__[1:]]
    own_classes = [base for base in kind.__mro__ if not base.__module__.startswith(_OURS)]
    for row, problem in _OUTDATED_OVERRIDES.items():
        ancestor, _, method = row.partition(".")
        if ancestor in ancestors and any(method in vars(base) for base in own_classes):
            warn_once(f"{kind.__name__}.{method} {problem}.")


def current_name(dotted: str) -> str:
    """Where a released name lives now. Any other name is returned as it is."""
    steps = dotted.replace(":", ".").split(".")
    for length in range(len(steps), 0, -1):
        start = ".".join(steps[:length])
        if start in MOVED_NAMES:
            return ".".join([MOVED_NAMES[start], *steps[length:]])
    return dotted


class HasMovedAttributes:
    """For a scene component that has rows in `MOVED_ATTRIBUTES`. A new one has no use for it."""

    def follow_moves_into(self, scene: object) -> None:
        self._scene = weakref.proxy(scene)  # A cycle would keep a closed env's memory.
        warn_of_outdated_overrides(self)

    if not TYPE_CHECKING:  # A type checker would take it to allow any attribute.

        def __getattr__(self, name: str) -> object:
            for kind in type(self).__mro__:
                if moved := MOVED_ATTRIBUTES.get(f"{kind.__name__}.{name}"):
                    component, _, path = moved.partition(".")
                    holder = self._scene[component]
                    if holder is not self and "plan" not in vars(holder):  # Each binds a plan.
                        raise ConfigError(
                            f"`{name}` belongs to '{component}', which is bound later. "
                            f"To keep it in `bind`, {_USE_A_COMPONENT} that one."
                        )
                    return attrgetter(path)(holder)
            return object.__getattribute__(self, name)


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
