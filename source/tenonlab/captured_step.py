"""An env's step on a GPU, replayed from CUDA graphs.

The managers launch about a thousand small kernels a step, and Python needs longer to launch them
than a GPU to run them. So a step is recorded once, and again whenever its Python would differ.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, cast

import torch
from torch import Tensor

from tenonlab.base.errors import BadKeyError
from tenonlab.base.notices import warn_once
from tenonlab.base.tape import CaptureError, Tape, between_graphs
from tenonlab.managers.action import ActionManager
from tenonlab.managers.command import CommandManager
from tenonlab.managers.curriculum import CurriculumManager
from tenonlab.managers.log import Log
from tenonlab.managers.term import Manager
from tenonlab.patches import Patches

if TYPE_CHECKING:
    from tenonlab.env import ManagerBasedRLEnv, StepResult

_STOCK_PACKAGES = ("tenonlab", "tenonlab_tasks")  # Their terms are tested under capture.
_SHARING_MANAGERS = (ActionManager, CommandManager, CurriculumManager)
"""Other code reads the Python objects of their terms, or has its own changed by them."""


def can_capture(env: ManagerBasedRLEnv) -> bool:
    return env.device.type == "cuda" and env.cfg.sim.capture != "physics"


class CapturedStep:
    """Stands in for `step`, a function from an action on the device to what `env.step` returns."""

    def __init__(self, env: ManagerBasedRLEnv, step: Callable[[Tensor], StepResult]) -> None:
        self._env = env
        self._step = step
        self._action = torch.zeros_like(env.action_manager.action)
        self._settings: list[object] = []
        self._tape: Tape[StepResult] | None = None
        self._kept_alive: list[object] = []
        self._is_hindered = False

    def __call__(self, action: Tensor) -> StepResult:
        settings = self._present_settings()
        if settings != self._settings:
            # One plain step comes first, for whatever terms and libraries set up at first use.
            self._settings = settings
            self._tape = None
            self._is_hindered = self._has_users_shared_objects()
            return self._step(action)
        env = self._env
        is_watching = env.termination_manager.is_watching_first_steps
        if self._is_hindered or is_watching or env.paused is not None:
            return self._step(action)

        self._action.copy_(action)
        if self._tape is None:
            self._tape = self._record()
        else:
            self._tape.replay()
        return _fresh_copy(self._tape.result)

    def _present_settings(self) -> list[object]:
        """All that decides which kernels a step launches, and on which tensors."""
        env = self._env
        return [
            env.auto_reset,
            env.state.revision,
            len(env.sim.model_fields),
            env.guard.revision,
            env.reward_manager.weights,
            [id(observer) for observer in env.observers],
            [manager.revision for manager in _managers(env)],
        ]

    def _record(self) -> Tape[StepResult]:
        env = self._env
        # A term that is changed in the middle of a replay must not take its tensors with it.
        self._kept_alive = [(vars(each).copy(), each.terms.copy()) for each in _managers(env)]
        patches = Patches()
        for manager in _managers(env):
            for term in manager.terms.values():
                if not self._is_trusted(term.target):
                    patches.wrap(term, self._call_users_term, "call", "call_reset")
        try:
            return Tape(partial(self._step, self._action), env.device)
        except CaptureError as error:
            cure = "auto" if env.cfg.sim.capture == "all" else "physics"
            reason = str(error.__cause__).partition("\n")[0]
            raise BadKeyError(
                "sim.capture",
                f"a term does what a CUDA graph cannot hold, such as waiting for the GPU "
                f"({reason}). Set sim.capture={cure}.",
            ) from error.__cause__
        finally:
            patches.undo()

    def _call_users_term(self, call: Callable[..., object], *args: object) -> object:
        rng = self._env.rng
        key = rng.key

        @between_graphs
        def with_its_random_stream() -> object:
            rng.enter(key)
            return call(*args)

        return with_its_random_stream()

    def _has_users_shared_objects(self) -> bool:
        """A graph would miss what such an object changes in Python, and give no sign of it."""
        env = self._env
        targets: dict[str, object] = {}
        for name, component in env.scene.components.items():
            targets[f"task.scene.components.{name}"] = type(component)
        for manager in _managers(env):
            if isinstance(manager, _SHARING_MANAGERS):
                targets |= {term.key: term.target for term in manager.terms.values()}
        keys = [key for key, target in targets.items() if not self._is_trusted(target)]
        if keys:
            warn_once(
                f"Only the physics runs from CUDA graphs, which is slower, because of "
                f"{' and '.join(keys)}. If such code changes nothing but tensors in place, set "
                "sim.capture=all. Otherwise sim.capture=physics ends this notice."
            )
        return bool(keys)

    def _is_trusted(self, target: object) -> bool:
        package = str(getattr(target, "__module__", "")).partition(".")[0]
        return package in _STOCK_PACKAGES or self._env.cfg.sim.capture == "all"


def _managers(env: ManagerBasedRLEnv) -> Iterator[Manager]:
    yield from _action_managers(env.action_manager)
    yield from env.observation_manager.groups.values()
    yield env.command_manager
    yield env.event_manager
    yield env.termination_manager
    yield env.reward_manager
    yield env.metrics_manager
    yield env.curriculum_manager


def _action_managers(manager: Manager) -> Iterator[Manager]:
    """The manager, and those inside its terms, as a pre-trained policy has them."""
    yield manager
    for term in manager.terms.values():
        for part in getattr(term.instance, "__dict__", {}).values():
            if isinstance(part, Manager):
                yield from _action_managers(part)


def _fresh_copy(result: StepResult) -> StepResult:
    """A copy that the next replay leaves alone, for one launch of each dtype."""
    sources: dict[torch.dtype, list[Tensor]] = defaultdict(list)
    copies: dict[torch.dtype, list[Tensor]] = defaultdict(list)

    def copy_of(tensor: Tensor) -> Tensor:
        sources[tensor.dtype].append(tensor)
        copies[tensor.dtype].append(torch.empty_like(tensor))
        return copies[tensor.dtype][-1]

    def copy_all(value: object) -> object:
        if isinstance(value, Log):
            return value.map(copy_of)
        if isinstance(value, dict):
            return {name: copy_all(entry) for name, entry in value.items()}
        return copy_of(cast(Tensor, value))

    fresh = tuple(copy_all(value) for value in result)
    for dtype, tensors in sources.items():
        torch._foreach_copy_(copies[dtype], tensors)
    return cast("StepResult", fresh)
