"""The tensors that outlive a step. All are allocated at construction, written in place, and checkpointed."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import torch
from torch import Tensor

from tenonlab.base.errors import FileError


class State:
    """A registry of named tensors. Names are prefixed with the key of the term that is being built."""

    def __init__(self, num_envs: int, device: torch.device) -> None:
        self.num_envs, self.device = num_envs, device
        self._tensors: dict[str, Tensor] = {}
        self._prefix = ""
        self._inherited: dict[str, Tensor] = {}

    @property
    def key(self) -> str:
        """The key of the term that is being built."""
        return self._prefix.removesuffix("/")

    @property
    def tensors(self) -> dict[str, Tensor]:
        return dict(self._tensors)

    def is_per_env(self, tensor: Tensor) -> bool:
        """A tensor whose first dimension is the env's holds a row for each. Any other is shared by all."""
        return tensor.shape[:1] == (self.num_envs,)

    @contextmanager
    def scope(self, key: str) -> Iterator[None]:
        outer, self._prefix = self._prefix, f"{key}/"
        try:
            yield
        finally:
            self._prefix = outer

    @contextmanager
    def inheriting(self) -> Iterator[None]:
        """A term that is built again gets its old tensors, so its episodes go on and others' references hold."""
        self._inherited = self.tensors
        try:
            yield
        finally:
            self._inherited = {}

    def register(self, name: str, tensor: Tensor) -> Tensor:
        old = self._inherited.pop(self._prefix + name, tensor)
        if (old.shape, old.dtype) == (tensor.shape, tensor.dtype):
            tensor = old
        self._tensors[self._prefix + name] = tensor
        return tensor

    def zeros(self, name: str, *shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
        """A registered tensor of shape (num_envs, *shape)."""
        return self.register(
            name, torch.zeros(self.num_envs, *shape, dtype=dtype, device=self.device)
        )

    def table(self, name: str, rows: int, dtype: torch.dtype = torch.float32) -> Tensor:
        """A registered tensor of shape (rows, num_envs), for one contiguous row per term."""
        return self.register(
            name, torch.zeros(rows, self.num_envs, dtype=dtype, device=self.device).T
        ).T

    def save(self) -> dict[str, Tensor]:
        return snapshot(self._tensors)

    def load(self, saved: Mapping[str, Tensor]) -> None:
        restore(self._tensors, saved)


def snapshot(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {name: tensor.to("cpu", copy=True).contiguous() for name, tensor in tensors.items()}


def restore(tensors: Mapping[str, Tensor], saved: Mapping[str, Tensor]) -> None:
    """Copy a snapshot back: all of it, or none if it comes from an env of another shape."""
    for name, tensor in tensors.items():
        if name not in saved or saved[name].shape != tensor.shape:
            found = f"shape {tuple(saved[name].shape)}" if name in saved else "nothing"
            raise FileError(
                f"The saved state has {found} for '{name}', and this env needs {tuple(tensor.shape)}. "
                "Use the config that it was saved with."
            )
    for name, tensor in tensors.items():
        tensor.copy_(saved[name])
