"""Taking bad values out of a faulted env, so that no term meets them."""

import torch
from torch import Tensor

from tenonlab.base.state import State
from tenonlab.math.masks import assign, rows
from tenonlab.sim.backend import DERIVED_FIELDS, STATE_FIELDS, Backend


class Repair:
    """Bad values give way to those that the env held when this was built."""

    def __init__(self, sim: Backend, state: State, limit: float) -> None:
        self._state, self._limit = state, limit
        fields = [getattr(sim, name) for name in STATE_FIELDS + DERIVED_FIELDS]
        self._rest_pose = [(field, field[0].clone()) for field in fields if field.numel()]
        self._initial = {name: tensor.clone() for name, tensor in self._real_state().items()}

    def physics(self, mask: Tensor) -> None:
        """Replace these envs' whole physics, derived fields included, which costs no pass through the engine."""
        for field, at_rest in self._rest_pose:
            assign(field, mask, at_rest)

    def terms(self, mask: Tensor) -> None:
        """Replace the bad entries of these envs' registered state.

        A term's own `reset` may miss them: it may multiply by zero, or keep a value from one episode to the next.
        """
        for name, tensor in self._real_state().items():
            initial = self._initial.get(name)
            if initial is None or initial.shape != tensor.shape:
                initial = self._initial[name] = torch.zeros_like(tensor)
            torch.where(
                rows(mask, tensor) & ~(tensor.abs() <= self._limit), initial, tensor, out=tensor
            )

    def _real_state(self) -> dict[str, Tensor]:
        state = self._state
        return {
            name: tensor
            for name, tensor in state.tensors.items()
            if state.is_per_env(tensor)
            and tensor.is_floating_point()
            and tensor.device.type == state.device.type
        }
