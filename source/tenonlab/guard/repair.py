"""Taking bad values out of a faulted env, so that no term meets them."""

import torch
from torch import Tensor

from tenonlab.base.state import State
from tenonlab.math.masks import assign, rows
from tenonlab.sim.backend import DERIVED_FIELDS, STATE_FIELDS, Backend


class Repair:
    """Bad values give way to those that the env held when this was built."""

    def __init__(self, sim: Backend, state: State, limit: float) -> None:
        self._state = state
        self._limit = limit
        fields = [getattr(sim, name) for name in STATE_FIELDS + DERIVED_FIELDS]
        self._rest_pose = [(field, field[0].clone()) for field in fields if field.numel()]
        self._initial = {name: tensor.clone() for name, tensor in self._float_state().items()}

    def physics(self, mask: Tensor) -> None:
        """Replace these envs' physics. Derived fields are included, so the engine need not run."""
        for field, at_rest in self._rest_pose:
            assign(field, mask, at_rest)

    def terms(self, mask: Tensor) -> None:
        """Replace the bad entries of these envs' registered state.

        A term's own `reset` may miss them: it may multiply by zero, or keep a value from one
        episode to the next.
        """
        for name, tensor in self._float_state().items():
            if name not in self._initial or self._initial[name].shape != tensor.shape:
                self._initial[name] = torch.zeros_like(tensor)  # Its term was built later.
            is_good = tensor.abs() <= self._limit  # False for NaN too.
            torch.where(rows(mask, tensor) & ~is_good, self._initial[name], tensor, out=tensor)

    def _float_state(self) -> dict[str, Tensor]:
        """The registered per-env tensors on the env's device that can hold a bad value."""
        state = self._state
        found = {}
        for name, tensor in state.tensors.items():
            is_on_device = tensor.device.type == state.device.type
            if is_on_device and state.is_per_env(tensor) and tensor.is_floating_point():
                found[name] = tensor
        return found
