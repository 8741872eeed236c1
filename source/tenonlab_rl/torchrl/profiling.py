"""Profiling a TorchRL `Collector`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import torch
from tensordict import TensorDictBase
from tensordict.nn import TensorDictModuleBase
from torchrl.collectors import Collector
from torchrl.data import TensorSpec

from tenonlab.base.files import atomic_path
from tenonlab.profiler import Profiler


class StandInPolicy(TensorDictModuleBase):
    """Random actions, or zeros: a policy that costs next to nothing."""

    def __init__(self, spec: TensorSpec, random: bool) -> None:
        super().__init__()
        self.in_keys: list[str] = []
        self.out_keys = ["action"]
        self.draw = spec.rand if random else spec.zero

    def forward(self, tensordict: TensorDictBase) -> TensorDictBase:
        return tensordict.set("action", self.draw())


class CollectorProfile:
    """Runs a collector over a `TorchRLEnv` with a `StandInPolicy`."""

    def __init__(self, collector: Collector, policy: StandInPolicy) -> None:
        self._collector = collector
        self._policy = policy
        self._batches = iter(collector)

    def warm_up(self, batches: int) -> None:
        """Collect some batches without timing them."""
        for _ in range(batches):
            next(self._batches)

    def measure(self, batches: int) -> tuple[Profiler, int]:
        """Time some batches. Returns the profiler, and their number of frames."""
        with self._profiler(annotate=False) as profiler:
            frames = sum(self._collect(profiler) for _ in range(batches))
        return profiler, frames

    def trace(self, path: Path, activities: Sequence[str]) -> None:
        """Write a Chrome trace of a reset and one batch.

        It is kept apart from `measure`, because tracing slows every operation.

        Args:
            path: The file to write.
            activities: What to trace: "cpu", "cuda" or both.
        """
        kinds = [getattr(torch.profiler.ProfilerActivity, name.upper()) for name in activities]
        with (
            torch.profiler.profile(activities=kinds) as tracer,
            self._profiler(annotate=True) as profiler,
        ):
            self._collector.reset()
            self._collect(profiler)
        with atomic_path(path) as partial:
            tracer.export_chrome_trace(str(partial))

    def _collect(self, profiler: Profiler) -> int:
        with profiler.span("collector"):
            return next(self._batches).numel()

    @contextmanager
    def _profiler(self, annotate: bool) -> Iterator[Profiler]:
        adapter = self._collector.env
        synchronize = not self._collector.no_cuda_sync
        with Profiler(adapter.env, synchronize, annotate) as profiler:
            profiler.wrap(adapter, "collector/TorchRLEnv", "step_and_maybe_reset")
            profiler.wrap(self._policy, "policy", "draw")
            yield profiler
