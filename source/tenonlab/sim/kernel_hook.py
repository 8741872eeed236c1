"""The base of the hooks that keep tensors of their own, which a scene component reads."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from tenonlab.base.kernels import Launch, wp
from tenonlab.base.state import State
from tenonlab.sim.substep_hook import Engine


class Call(NamedTuple):
    """A kernel over envs, and its arguments after those that `KernelHook` gives it."""

    kernel: wp.Kernel
    args: Sequence[object]


class KernelHook:
    """A `SubstepHook` of one kernel before each substep, one after it, or both.

    Attributes:
        tensors: What `rows` has allocated, by name, for all envs. The copies of a hook that the
            CPU backend makes for its threads share them.
    """

    model_fields: tuple[str, ...] = ()

    def __init__(self) -> None:
        self.tensors: dict[str, Tensor] = {}

    def before(self, engine: Engine) -> Call | None:
        """What runs before a substep or a forward pass. It takes `first, stride, mask` first."""
        return None

    def after(self, engine: Engine) -> Call | None:
        """What runs after a substep. It takes `first, stride` first."""
        return None

    def rows(
        self, engine: Engine, name: str, *shape: int, dtype: torch.dtype = torch.float32
    ) -> wp.array:
        """The engine's envs of the tensor `name`, (num_envs, *shape), which begins as zeros."""
        if name not in self.tensors:
            device = str(engine.device)
            self.tensors[name] = torch.zeros(engine.num_envs, *shape, dtype=dtype, device=device)
        return wp.from_torch(self.tensors[name][engine.envs.start : engine.envs.stop])

    def register(self, state: State) -> None:
        """Make all its tensors part of checkpoints and fault dumps."""
        for name, tensor in self.tensors.items():
            state.register(name, tensor)

    def bind(self, engine: Engine) -> None:
        self._device = str(engine.device)
        self._all_envs = wp.ones(len(engine.envs), dtype=wp.bool, device=self._device)
        self._before = self.before(engine)
        self._launches: dict[int, Launch] = {}
        if self._before is not None:  # Recorded now, since a step may call from several threads.
            self._launch_before(self._before, self._all_envs)
        self._after = None
        if (after := self.after(engine)) is not None:
            self._after = Launch(after.kernel, len(engine.envs), after.args, self._device)

    def update(self, mask: wp.array | None = None, continued: bool = False) -> None:
        if self._before is not None:
            self._launch_before(self._before, self._all_envs if mask is None else mask)()

    def after_substep(self) -> None:
        if self._after is not None:
            self._after()

    def _launch_before(self, call: Call, mask: wp.array) -> Launch:
        key = id(mask)  # The launch keeps the mask alive, so its id is never reused.
        if key not in self._launches:
            self._launches[key] = Launch(call.kernel, len(mask), [mask, *call.args], self._device)
        return self._launches[key]
