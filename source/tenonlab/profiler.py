"""Where an env's time goes."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Self

import torch

from tenonlab.env import ManagerBasedRLEnv
from tenonlab.managers.observation import ObservationManager
from tenonlab.managers.term import Manager
from tenonlab.patches import Around, Patches

# What the env calls on its managers, its scene and its guard, and the scene on a component.
_MANAGER_METHODS = (
    "process",
    "apply",
    "apply_intervals",
    "compute",
    "measure",
    "advance",
    "peek",
    "latest",
    "report",
    "reset",
)
_SCENE_METHODS = ("step", "forward", "reset")
_COMPONENT_METHODS = ("update", "take_readings", "end_step", "refresh", "reset")
_GUARD_METHODS = ("begin", "check_physics", "reset", "commit", "end")


@dataclass
class Span:
    """The time that was spent under one name."""

    seconds: float = 0.0
    """Without the time of the spans inside it, so that all spans sum to the whole."""
    calls: int = 0


class Profiler:
    """Times the physics, each manager and each term, inside `with Profiler(env) as profiler:`.

    Args:
        env: The env to time. Its methods are wrapped only inside the `with` block.
        synchronize: Wait for the GPU at the edges of each span. Without that, a span holds only
            the time to launch its work.
        annotate: Also name the spans to a running `torch.profiler`.

    Attributes:
        spans: The times so far, by names such as "physics" and "reward_manager/alive".
        wall_seconds: How long the profiler has been on, by a clock of its own.
    """

    def __init__(
        self, env: ManagerBasedRLEnv, synchronize: bool = True, annotate: bool = False
    ) -> None:
        self.spans: dict[str, Span] = {}
        self.wall_seconds = 0.0
        self._env = env
        self._annotate = annotate
        self._waits_for_gpu = synchronize and env.device.type == "cuda"
        self._patches = Patches()
        # For each open span, outermost first, the seconds that spans inside it have taken.
        self._inner_seconds = [0.0]

    def __enter__(self) -> Self:
        env = self._env
        self._patches.replace(env, "_captured_step", None)  # A graph has no spans.
        self.wrap(env, "env", "step", "reset")
        self.wrap(env.sim, "physics", "step")
        self.wrap(env.sim, "physics/forward", "forward")
        for hook in env.scene.blueprint.hooks:
            self.wrap(hook, f"physics/{type(hook).__name__}", "update", "after_substep")
        self.wrap(env.scene, "scene", *_SCENE_METHODS)
        for name, component in env.scene.components.items():
            self.wrap(component, f"scene/{name}", *_COMPONENT_METHODS)
        self.wrap(env.guard, "guard", *_GUARD_METHODS)
        for name, manager in vars(env).items():
            if name.endswith("_manager"):
                self._wrap_manager(manager, name)
        self._started = self._clock()
        return self

    def __exit__(self, *error: object) -> None:
        self._wait_for_gpu()
        self.wall_seconds += time.perf_counter() - self._started
        self._patches.undo()

    def wrap(self, owner: object, name: str, *methods: str) -> None:
        """Time some methods of any object, until the profiler is off.

        Args:
            owner: The object.
            name: The span that they count to.
            methods: Their names. One that `owner` lacks is passed over.
        """
        self._patches.wrap(owner, self._timer(name), *methods)

    @contextmanager
    def span(self, name: str) -> Iterator[None]:
        """Time a block of your own, as the span `name`."""
        started = self._open()
        try:
            with torch.profiler.record_function(name):
                yield
        finally:
            self._close(self.spans.setdefault(name, Span()), started)

    def table(self) -> str:
        """The spans that ran, as text: each part of the env above its terms, the slowest first."""
        ran = {name: span for name, span in self.spans.items() if span.calls}
        part_seconds: dict[str, float] = defaultdict(float)
        for name, span in ran.items():
            part_seconds[_part_of(name)] += span.seconds
        width = max(len(name) for name in [*ran, "wall time"])

        def rank(name: str) -> tuple[float, str, bool, float]:
            part = _part_of(name)
            return -part_seconds[part], part, name != part, -ran[name].seconds

        def row(name: str, seconds: float, calls: int = 0) -> str:
            share = seconds / self.wall_seconds if self.wall_seconds else 0.0
            text = f"{name:<{width}}{seconds:>10.4f}{share:>8.1%}"
            if calls:
                text += f"{calls:>9d}{seconds / calls * 1e6:>11.1f}"
            return text

        lines = [f"{'span':<{width}}{'seconds':>10}{'share':>8}{'calls':>9}{'us/call':>11}"]
        for name in sorted(ran, key=rank):
            lines.append(row(name, ran[name].seconds, ran[name].calls))
        lines.append(row("total", sum(part_seconds.values())))
        lines.append(row("wall time", self.wall_seconds))
        return "\n".join(lines)

    def _wrap_manager(self, manager: Manager | ObservationManager, name: str) -> None:
        self.wrap(manager, name, *_MANAGER_METHODS)
        if isinstance(manager, ObservationManager):
            for group_name, group in manager.groups.items():
                self._wrap_terms(group, f"{name}/{group_name}")
        else:
            self._wrap_terms(manager, name)

    def _wrap_terms(self, manager: Manager, prefix: str) -> None:
        self._patches.wrap_terms(manager, lambda term: self._timer(f"{prefix}/{term}"))

    def _timer(self, name: str) -> Around:
        span = self.spans.setdefault(name, Span())

        def timed(method: Callable[..., object], /, *args: object, **kwargs: object) -> object:
            started = self._open()
            try:
                if not self._annotate:
                    return method(*args, **kwargs)
                with torch.profiler.record_function(name):
                    return method(*args, **kwargs)
            finally:
                self._close(span, started)

        return timed

    def _open(self) -> float:
        self._inner_seconds.append(0.0)
        return self._clock()

    def _close(self, span: Span, started: float) -> None:
        seconds = self._clock() - started
        span.seconds += seconds - self._inner_seconds.pop()
        span.calls += 1
        self._inner_seconds[-1] += seconds

    def _clock(self) -> float:
        if self._waits_for_gpu:
            self._wait_for_gpu()
        return time.perf_counter()

    def _wait_for_gpu(self) -> None:
        device = self._env.device
        if device.type == "cuda" and not torch.cuda.is_current_stream_capturing():
            torch.cuda.synchronize(device)


def _part_of(span_name: str) -> str:
    return span_name.partition("/")[0]
