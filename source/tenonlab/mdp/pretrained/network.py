"""Loading and running a TorchScript policy."""

import warnings
from operator import attrgetter
from pathlib import Path

import torch
from torch import Tensor

from tenonlab.base.errors import ConfigError, FileError
from tenonlab.base.state import State

_STATE_BUFFERS = ("hidden_state", "cell_state")
"""Where recurrent exports of Tenon Lab, Isaac Lab and rsl_rl keep their (layers, batch, size)."""


class Network:
    """A TorchScript policy for all envs at once.

    Its recurrent state is registered with the env's, so it is reset and checkpointed with the rest.
    """

    def __init__(self, path: Path, state: State) -> None:
        self.path = path
        self._module = _load(path, state.device)
        self._recurrent_states: dict[str, Tensor] = {}
        for name, buffer in self._module.named_buffers():
            if name.rpartition(".")[2] in _STATE_BUFFERS and buffer.ndim == 3:
                layers, _, size = buffer.shape
                layers_first = buffer.new_zeros(layers, state.num_envs, size)
                envs_first = state.register(name, layers_first.transpose(0, 1))
                self._recurrent_states[name] = envs_first.transpose(0, 1)

    @torch.no_grad()
    def __call__(self, obs: Tensor) -> Tensor:
        """From observations of shape (num_envs, inputs), actions of shape (num_envs, outputs)."""
        for name, state in self._recurrent_states.items():
            self._set_buffer(name, state)
        # The optimiser swaps kernels after a few calls, so a resumed run would round differently.
        with torch.jit.optimized_execution(False):
            actions = self._module(obs)
        for name, state in self._recurrent_states.items():
            state.copy_(attrgetter(name)(self._module))
        return actions

    def reset(self, mask: Tensor) -> None:
        for state in self._recurrent_states.values():
            state.masked_fill_(mask.view(1, -1, 1), 0.0)

    def check(self, input_sizes: dict[str, int], output_sizes: dict[str, int], obs: Tensor) -> None:
        """Run once, and refuse a network that does not fit the terms.

        Args:
            input_sizes: The columns of each observation term.
            output_sizes: The columns of each action term.
            obs: A batch of observations, for its shape and device.
        """
        other_buffers = {}
        for name, buffer in self._module.named_buffers():
            if name not in self._recurrent_states:
                other_buffers[name] = buffer.clone()

        num_envs = len(obs)
        try:
            actions = self(torch.ones_like(obs))
        except (RuntimeError, AttributeError, torch.jit.Error) as error:
            raise ConfigError(
                f"{self.path} cannot take {num_envs} rows of {_itemised(input_sizes)} "
                f"observations: {_last_line(error)}. "
                "Give low_level_observations as in its training."
            ) from None
        self._require_shape(actions, num_envs, output_sizes)
        self._require_finite(actions)
        self._require_unchanged(other_buffers)
        self.reset(torch.ones(num_envs, dtype=torch.bool, device=obs.device))

    def _set_buffer(self, dotted_name: str, value: Tensor) -> None:
        owner_name, _, name = dotted_name.rpartition(".")
        owner = attrgetter(owner_name)(self._module) if owner_name else self._module
        setattr(owner, name, value)

    def _require_shape(self, actions: object, num_envs: int, sizes: dict[str, int]) -> None:
        if not isinstance(actions, Tensor):
            found = f"a {type(actions).__name__}"
        elif actions.shape != (num_envs, sum(sizes.values())):
            found = f"shape {tuple(actions.shape)}"
        else:
            return
        raise ConfigError(
            f"{self.path} returns {found}, and {num_envs} envs need {_itemised(sizes)} "
            "actions each. Give low_level_actions as in its training."
        )

    def _require_finite(self, actions: Tensor) -> None:
        for values in (actions, *self._module.parameters()):
            if not values.isfinite().all():
                raise FileError(
                    f"{self.path} gives NaN or infinity. Export it from a run that did not diverge."
                )

    def _require_unchanged(self, buffers_before: dict[str, Tensor]) -> None:
        for name, buffer in self._module.named_buffers():
            if name in buffers_before and not torch.equal(buffer, buffers_before[name]):
                raise FileError(
                    f"{self.path} keeps state in '{name}', which cannot be reset for single envs. "
                    f"Export it with its state in {' and '.join(_STATE_BUFFERS)}, "
                    "of shape (layers, batch, size)."
                )


def _load(path: Path, device: torch.device) -> torch.jit.ScriptModule:
    no_deprecation_notice = warnings.catch_warnings(action="ignore", category=DeprecationWarning)
    try:
        with path.open("rb") as file, no_deprecation_notice:
            return torch.jit.load(file, map_location=device).eval()
    except (RuntimeError, ValueError) as error:
        raise FileError(
            f"Torch cannot load {path} ({_last_line(error)}). Export the policy again."
        ) from None


def _itemised(sizes: dict[str, int]) -> str:
    """Such as `5 (joint_pos 2, command 3)`."""
    items = ", ".join(f"{name} {size}" for name, size in sizes.items())
    return f"{sum(sizes.values())} ({items})"


def _last_line(error: Exception) -> str:
    """The message itself, which follows TorchScript's traceback."""
    line = str(error).strip().rpartition("\n")[2]
    return line.removeprefix("RuntimeError: ").rstrip(".")
