"""The tensors that outlive a step: allocated once, written in place, and checkpointed."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import torch
from torch import Tensor

from tenonlab.base.errors import FileError
from tenonlab.base.notices import warn_once
from tenonlab.base.resources import require_memory
from tenonlab.base.state_migrations import upgrade_state

_COPIES = 3  # of each tensor: itself, the guard's snapshot and a checkpoint's


class State:
    """The tensors that outlive a step. A term finds it at `env.state`.

    Allocate when the term is built, and write in place afterwards. Checkpoints and fault dumps then
    carry the tensor. A name is prefixed with the key of the term that registers it.
    """

    def __init__(self, num_envs: int, device: torch.device) -> None:
        self.num_envs = num_envs
        self.device = device
        self.revision = 0
        """Goes up with each tensor that is registered."""
        self._tensors: dict[str, Tensor] = {}
        self._prefix = ""
        self._inherited: dict[str, Tensor] = {}
        self._holders: dict[str, tuple[object, dict[str, Tensor]]] = {}

    @property
    def key(self) -> str:
        """The key of the term that is being built."""
        return self._prefix.removesuffix("/")

    @property
    def tensors(self) -> dict[str, Tensor]:
        """The live tensors, by their full names."""
        return dict(self._tensors)

    def is_per_env(self, tensor: Tensor) -> bool:
        """Whether it holds a row for each env. Any other tensor is shared by all."""
        return tensor.shape[:1] == (self.num_envs,)

    @contextmanager
    def scope(self, key: str) -> Iterator[None]:
        """Names that are registered inside belong to the term with this config key."""
        outer = self._prefix
        self._prefix = f"{key}/"
        try:
            yield
        finally:
            self._prefix = outer

    @contextmanager
    def inheriting(self) -> Iterator[None]:
        """A term that is built again inside gets its old tensors, so that its episodes go on."""
        self._inherited = self.tensors
        try:
            yield
        finally:
            self._inherited = {}

    def register(self, name: str, tensor: Tensor) -> Tensor:
        """Make a tensor part of checkpoints and fault dumps. Call it when a term is built.

        Args:
            name: Unique within the term.
            tensor: Of any shape. If its first dimension is `num_envs`, it holds a row for each.

        Returns:
            The tensor to keep and to write in place. It is the old one if the term is built again.
        """
        old = self._inherited.pop(self._prefix + name, tensor)
        if (old.shape, old.dtype) == (tensor.shape, tensor.dtype):
            tensor = old
        self._tensors[self._prefix + name] = tensor
        self.revision += 1
        return tensor

    def zeros(self, name: str, *shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
        """A registered tensor of zeros on the env's device.

        Args:
            name: Unique within the term.
            shape: That of one env's row.
            dtype: The entries' type.

        Returns:
            (num_envs, *shape), to keep and to write in place.
        """
        if self.device.type == "cpu":
            needed = self.num_envs * math.prod(shape) * dtype.itemsize * _COPIES
            require_memory(needed, self.key or "num_envs", f"its state '{name}'")
        return self.register(
            name, torch.zeros(self.num_envs, *shape, dtype=dtype, device=self.device)
        )

    def table(self, name: str, rows: int, dtype: torch.dtype = torch.float32) -> Tensor:
        """A registered tensor of shape (rows, num_envs), for one contiguous row per term."""
        return self.register(
            name, torch.zeros(rows, self.num_envs, dtype=dtype, device=self.device).T
        ).T

    def note_holder(self, holder: object) -> None:
        """Note which attributes of the term that has just been built are registered tensors."""
        registered = {id(tensor) for tensor in self._tensors.values()}
        attributes = getattr(holder, "__dict__", {})
        held = {name: value for name, value in attributes.items() if id(value) in registered}
        self._holders[self.key] = (holder, held)

    def save(self) -> dict[str, Tensor]:
        """A copy of every tensor, on the CPU."""
        self._warn_of_replaced_tensors()
        return snapshot(self._tensors)

    def load(self, saved: Mapping[str, Tensor]) -> None:
        """Write back what `save` returned, in this release or an earlier one."""
        restore(self._tensors, upgrade_state(saved))

    def _warn_of_replaced_tensors(self) -> None:
        for key, (holder, held) in self._holders.items():
            for name, tensor in held.items():
                if getattr(holder, name, None) is not tensor:
                    warn_once(
                        f"{key} has replaced its state `self.{name}` by a new tensor, which no "
                        f"checkpoint holds. Write in place, as in `self.{name}.copy_(value)`."
                    )


def snapshot(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {name: tensor.to("cpu", copy=True).contiguous() for name, tensor in tensors.items()}


def restore(tensors: Mapping[str, Tensor], saved: Mapping[str, Tensor]) -> None:
    """Copy a snapshot back: all of it, or none if it comes from an env of another shape."""
    for name, tensor in tensors.items():
        if name not in saved or saved[name].shape != tensor.shape:
            found = f"shape {tuple(saved[name].shape)}" if name in saved else "nothing"
            raise FileError(
                f"The saved state has {found} for '{name}', and this env needs "
                f"{tuple(tensor.shape)}. Use the config that it was saved with."
            )
    for name, tensor in tensors.items():
        tensor.copy_(saved[name])
