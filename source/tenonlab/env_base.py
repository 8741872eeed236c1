"""An env apart from its steps: its config, its saved state, and the end of its life."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import gymnasium as gym
import torch
from torch import Tensor

from tenonlab.base.errors import BadKeyError, ClosedError, ConfigError
from tenonlab.base.schema import require_positive
from tenonlab.base.state import State
from tenonlab.guard import Fault
from tenonlab.guard.cfg import GuardCfg
from tenonlab.guard.guard import Guard
from tenonlab.managers.cfg import TaskCfg
from tenonlab.sim.backend import Backend
from tenonlab.sim.cfg import SimCfg


@dataclass(kw_only=True)
class EnvCfg:
    task: TaskCfg
    sim: SimCfg = field(default_factory=SimCfg)
    guard: GuardCfg = field(default_factory=GuardCfg)
    num_envs: int = 1
    seed: int = 0

    def __post_init__(self) -> None:
        require_positive(self, "num_envs")
        if self.seed < 0:
            raise BadKeyError("seed", f"must be 0 or more, and is {self.seed}.")


class EnvBase(gym.Env):
    sim: Backend
    state: State
    guard: Guard
    device: torch.device
    closed = False

    def poll_finite_validation(self) -> list[Fault]:
        """Report the faults since the last poll, and return them. Raises if contacts were lost, or faults too many."""
        self._require_open()
        return self.guard.poll()

    def state_dict(self) -> dict[str, dict[str, Tensor]]:
        """Everything that the next step depends on, as CPU tensors."""
        self._require_open()
        self.guard.drain()
        return {"sim": self.sim.state_dict(), "terms": self.state.save()}

    @torch.no_grad()
    def load_state_dict(self, saved: Mapping[str, Mapping[str, Tensor]]) -> None:
        self._require_open()
        self.guard.drain()
        self.state.load(saved["terms"])
        self.sim.load_state_dict(saved["sim"])

    def close(self) -> None:
        """Poll the guard for the last time, and free threads and memory. The config, spaces and counts remain."""
        if not self.closed:
            try:
                self.guard.close()
            finally:
                self._release()

    @contextmanager
    def building(self) -> Iterator[None]:
        """Tensors that are made inside can be written later in any grad mode, whichever holds now."""
        with torch.inference_mode(False), torch.no_grad():
            yield

    def _release(self) -> None:
        """Let go of the parts. They refer back to the env, and would else wait for the garbage collector."""
        self.closed = True
        if "sim" in vars(self):
            self.sim.close()
        for name in filter(_is_part, list(vars(self))):
            delattr(self, name)

    def _as_batch(self, value: Any, name: str, like: Tensor) -> Tensor:
        tensor = torch.as_tensor(value, device=self.device)
        if tensor.shape != like.shape or (like.dtype == torch.bool and tensor.dtype != torch.bool):
            wanted = f"{like.dtype} of shape {tuple(like.shape)}"
            raise ConfigError(
                f"{name} must be {wanted}, one row per env; got {tensor.dtype}, {tuple(tensor.shape)}."
            )
        return tensor

    def _require_open(self) -> None:
        if self.closed:
            raise ClosedError("This env is closed. Build a new one with tenonlab.make.")

    if not TYPE_CHECKING:  # A type checker would take it to allow any attribute.

        def __getattr__(self, name: str) -> Any:
            if _is_part(name):
                self._require_open()
            return object.__getattribute__(self, name)


def _is_part(name: str) -> bool:
    return name.endswith("_manager") or name in (
        "scene",
        "sim",
        "state",
        "rng",
        "episode_length_buf",
    )
