"""Randomisers, and how those of one field compose.

A field's value is the model's own, changed by each randomiser's latest draw in turn. It is worked
out again from those draws whenever one of them is renewed, so nothing compounds over episodes.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import torch
from torch import Tensor

from tenonlab.base.errors import ConfigError
from tenonlab.base.origin import refuse_unless_stored
from tenonlab.managers.declarations import Write
from tenonlab.math.masks import as_index, assign
from tenonlab.sim.backend import Backend

Operation = Literal["add", "scale", "abs"]
"""Whether a draw is added to the value so far, multiplies it, or replaces it."""


class Field(NamedTuple):
    """A physical parameter that each env has its own values of."""

    values: Tensor
    """(num_envs, elements, ...) live."""
    default: Tensor
    """(elements, ...) as the model was compiled."""


@dataclass(eq=False)
class Layer:
    """One randomiser's part in one field.

    Attributes:
        name: The field's, in the user's words. Layers of one name compose.
        target: The field.
        ids: The elements of the field that it draws for.
        operation: What a draw does.
        least: The least value that it leaves.
        follower: A field that changes in proportion, as inertia does with mass.
    """

    name: str
    target: Field
    ids: list[int]
    operation: Operation
    least: float | None = None
    follower: Field | None = None

    _stack: list["Layer"] = field(init=False, default_factory=list)
    _drops: list["Layer"] = field(init=False, default_factory=list)
    _drawn: Tensor = field(init=False)  # (num_envs, len(ids), ...) the latest draw
    _holds: Tensor = field(init=False)  # (num_envs, all elements) booleans: where it is in force

    def __post_init__(self) -> None:
        self._index = as_index(self.ids, self.target.values.device)
        self._default = self.target.default[self._index]

    @property
    def write(self) -> Write:
        return Write(self.name, self.ids, replaces=self.operation == "abs")

    def set(self, mask: Tensor, drawn: Tensor) -> None:
        """Take a new draw, which broadcasts to (num_envs, len(ids), ...), for the masked envs."""
        if self._stack:
            self._set_in_stack(mask, drawn)
            return
        values = self._apply(self._default, drawn)
        assign(self.target.values, mask, values, self._index)
        if self.follower is not None:
            follows = self.follower.default[self._index] * _ratio(values, self._default)
            assign(self.follower.values, mask, follows, self._index)

    def _set_in_stack(self, mask: Tensor, drawn: Tensor) -> None:
        assign(self._drawn, mask, drawn)
        assign(self._holds, mask, True, self._index)
        for layer in self._drops:
            assign(layer._holds, mask, False, self._index)

        values = self.target.default.expand_as(self.target.values).clone()
        follower = next((layer.follower for layer in self._stack if layer.follower), None)
        ratio = torch.ones_like(values).unsqueeze(-1)
        for layer in self._stack:
            old = values[:, layer._index]
            holds = layer._holds[:, layer._index].view(*old.shape[:2], *[1] * (old.ndim - 2))
            new = torch.where(holds, layer._apply(old, layer._drawn), old)
            if layer.follower is not None:
                ratio[:, layer._index] *= _ratio(new, old)
            values[:, layer._index] = new
        assign(self.target.values, mask, values[:, self._index], self._index)
        if follower is not None:
            follows = (follower.default * ratio)[:, self._index]
            assign(follower.values, mask, follows, self._index)

    def _apply(self, old: Tensor, drawn: Tensor) -> Tensor:
        new = drawn
        if self.operation == "add":
            new = old + drawn
        elif self.operation == "scale":
            new = old * drawn
        return new if self.least is None else new.clamp(min=self.least)


class Randomizer:
    """An event that changes physical parameters through `layers`."""

    layers: list[Layer]

    def link(self, earlier: Sequence["Randomizer"], later: Sequence["Randomizer"]) -> None:
        """Meet the task's other randomisers, and refuse to be one that can have no effect.

        It is called for each in the order in which they run, and again whenever one is changed.
        """
        for layer in self.layers:
            others = [other for each in earlier for other in each.layers if _overlap(layer, other)]
            stays_zero = all(other.operation == "scale" for other in others)
            if layer.operation == "scale" and stays_zero and not layer._default.any():
                error = ConfigError(
                    f"it has no effect on the {layer.name}, because it scales a value of 0. "
                    "Use `operation: abs` or `operation: add`, or remove that parameter."
                )
                refuse_unless_stored(error)


def compose(sim: Backend, layers: Mapping[str, Layer], modes: Mapping[str, str]) -> None:
    """Let the layers that share elements of a field compose.

    Args:
        sim: It keeps their draws, for checkpoints and fault dumps.
        layers: By a unique key, in the order in which they run.
        modes: The mode of each one's event, by the same key.
    """
    for key, layer in layers.items():
        stack = {name: other for name, other in layers.items() if other.name == layer.name}
        # Where each draw replaces the last, or meets no other, nothing has to be remembered.
        needs_draws = any(
            first is not second and first.operation != "abs" and _overlap(first, second)
            for first in stack.values()
            for second in stack.values()
        )
        layer._stack = list(stack.values()) if needs_draws else []
        if not needs_draws:
            continue
        layer._drawn = sim.kept_draws(f"{key}/drawn", layer._default.shape, torch.float32)
        layer._holds = sim.kept_draws(f"{key}/holds", layer.target.default.shape[:1], torch.bool)
        # An old draw of a later mode belongs to the last episode, and one of `abs` would hide this.
        later = list(stack)[list(stack).index(key) + 1 :]
        layer._drops = [
            stack[name]
            for name in later
            if modes[name] != modes[key] or stack[name].operation == "abs"
        ]


def _overlap(first: Layer, second: Layer) -> bool:
    return first.name == second.name and not set(first.ids).isdisjoint(second.ids)


def _ratio(new: Tensor, old: Tensor) -> Tensor:
    return torch.where(old > 0, new / old, 1.0).unsqueeze(-1)
