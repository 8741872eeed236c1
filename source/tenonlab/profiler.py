"""Where an env's time goes. The profiler wraps methods while it is on, so the env holds no trace of it otherwise."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch

from tenonlab.env import ManagerBasedRLEnv
from tenonlab.managers.observation import ObservationManager

# What the env calls on a manager or the guard, and what a manager or the scene calls on the objects that it holds.
_MANAGER_METHODS = (
    *(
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
    ),
    *("begin", "check_physics", "commit", "end"),
)
_TERM_METHODS = ("process_actions", "apply_actions", "resample", "update", "metrics")
_ABSENT = object()


@dataclass
class Span:
    seconds: float = 0.0
    """Without the time of the spans inside it, so that all spans sum to the whole."""
    calls: int = 0


class Profiler:
    """Inside `with Profiler(env) as profiler:`, physics, each manager and each term is timed under its own name.

    `synchronize` waits for the GPU at the edges of each span; without it, a span holds only the time to launch its
    work. `annotate` also names the spans to a running `torch.profiler`.
    """

    def __init__(
        self, env: ManagerBasedRLEnv, synchronize: bool = True, annotate: bool = False
    ) -> None:
        self._env, self._annotate = env, annotate
        self._waits = synchronize and env.device.type == "cuda"
        self.spans: dict[str, Span] = {}
        self.wall_seconds = 0.0
        """How long the profiler has been on, by a clock of its own."""
        self._inside = [0.0]
        self._replaced: dict[tuple[int, str], tuple[object, object]] = {}

    def __enter__(self) -> Profiler:
        env = self._env
        self.wrap(env, "env", "step", "reset")
        self.wrap(env.sim, "physics", "step")
        self.wrap(env.sim, "physics/forward", "forward")
        for hook in env.scene.blueprint.hooks:
            self.wrap(hook, f"physics/{type(hook).__name__}", "update")
        self.wrap(env.scene, "scene", "step", "end_step", "forward", "reset")
        for name, component in env.scene.components.items():
            self.wrap(component, f"scene/{name}", "update", "end_step", "reset")
        self.wrap(env.guard, "guard", *_MANAGER_METHODS)
        for name, manager in vars(env).items():
            if name.endswith("_manager"):
                self.wrap(manager, name, *_MANAGER_METHODS)
                groups = (
                    manager.groups if isinstance(manager, ObservationManager) else {"": manager}
                )
                for group, holder in groups.items():
                    self._wrap_terms(holder, f"{name}/{group}".rstrip("/"))
        self._started = self._clock()
        return self

    def __exit__(self, *error: object) -> None:
        self._wait()
        self.wall_seconds += time.perf_counter() - self._started
        for (_, method), (owner, before) in self._replaced.items():
            if before is _ABSENT:
                vars(owner).pop(method, None)
            else:
                vars(owner)[method] = before
        self._replaced.clear()

    def wrap(self, owner: object, name: str, *methods: str) -> None:
        """Until the profiler is off, time those of these methods that `owner` has, as the span `name`."""
        for method in methods:
            if callable(function := getattr(owner, method, None)):
                self._replace(owner, method, self._timed(function, name))

    @contextmanager
    def span(self, name: str) -> Iterator[None]:
        """Time a block of one's own."""
        started = self._open()
        try:
            with torch.profiler.record_function(name):
                yield
        finally:
            self._close(self.spans.setdefault(name, Span()), started)

    def table(self) -> str:
        """The spans that ran, each part of the env with its terms, the dearest first."""
        ran = {name: span for name, span in self.spans.items() if span.calls}
        parts: dict[str, float] = {}
        for name, span in ran.items():
            parts[_part(name)] = parts.get(_part(name), 0.0) + span.seconds
        order = sorted(
            ran,
            key=lambda name: (-parts[_part(name)], _part(name), "/" in name, -ran[name].seconds),
        )
        width, wall = max(map(len, [*ran, "wall time"])), self.wall_seconds

        def row(name: str, seconds: float, calls: int = 0) -> str:
            each = f"{calls:>9d}{seconds / calls * 1e6:>11.1f}" if calls else ""
            return f"{name:<{width}}{seconds:>10.4f}{seconds / wall if wall else 0:>8.1%}{each}"

        head = f"{'span':<{width}}{'seconds':>10}{'share':>8}{'calls':>9}{'us/call':>11}"
        rows = [row(name, ran[name].seconds, ran[name].calls) for name in order]
        return "\n".join([head, *rows, row("total", sum(parts.values())), row("wall time", wall)])

    def _wrap_terms(self, manager: Any, prefix: str) -> None:
        def wrap(name: str) -> None:
            term = manager.terms[name]
            self.wrap(term, f"{prefix}/{name}", "call", "_reset")
            if not callable(
                term.instance
            ):  # An action or a command, which its manager drives method by method.
                self.wrap(term.instance, f"{prefix}/{name}", *_TERM_METHODS)

        def set_term_cfg(
            name: str, cfg: Any, unwrapped: Callable[..., None] = manager.set_term_cfg
        ) -> None:
            unwrapped(name, cfg)
            wrap(name)  # A curriculum may have built the term again.

        for name in manager.terms:
            wrap(name)
        self._replace(manager, "set_term_cfg", set_term_cfg)

    def _replace(self, owner: object, method: str, function: Callable[..., Any]) -> None:
        if (id(owner), method) not in self._replaced:
            self._replaced[id(owner), method] = owner, vars(owner).get(method, _ABSENT)
            vars(owner)[method] = function

    def _timed(self, function: Callable[..., Any], name: str) -> Callable[..., Any]:
        span = self.spans.setdefault(name, Span())

        def timed(*args: Any, **kwargs: Any) -> Any:
            started = self._open()
            try:
                if not self._annotate:
                    return function(*args, **kwargs)
                with torch.profiler.record_function(name):
                    return function(*args, **kwargs)
            finally:
                self._close(span, started)

        return timed

    def _open(self) -> float:
        self._inside.append(0.0)
        return self._clock()

    def _close(self, span: Span, started: float) -> None:
        seconds = self._clock() - started
        span.seconds += seconds - self._inside.pop()
        span.calls += 1
        self._inside[-1] += seconds

    def _clock(self) -> float:
        if self._waits:
            self._wait()
        return time.perf_counter()

    def _wait(self) -> None:
        device = self._env.device
        if device.type == "cuda" and not torch.cuda.is_current_stream_capturing():
            torch.cuda.synchronize(device)


def _part(name: str) -> str:
    return name.partition("/")[0]
