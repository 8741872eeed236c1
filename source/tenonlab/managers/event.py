"""Events: changes to the world, such as domain randomisation, start states and pushes."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Literal

import torch
from torch import Tensor

from tenonlab.base.errors import BadKeyError
from tenonlab.base.origin import refuse_unless_stored
from tenonlab.base.schema import CallCfg, Range, blame
from tenonlab.managers.declarations import STATE_WRITES, Write, refuse_if_replaced
from tenonlab.managers.randomizer import Randomizer, compose
from tenonlab.managers.term import Manager, Term
from tenonlab.managers.timer import Timer, check_period

if TYPE_CHECKING:
    from tenonlab.env import ManagerBasedRLEnv

_MODES = ("startup", "reset", "interval")  # in the order in which they first run


@dataclass(kw_only=True)
class EventTermCfg(CallCfg):
    """An event is called with a mask, and must leave the other envs as they are."""

    mode: Literal["startup", "reset", "interval"]
    interval_range_s: Range | None = None
    """The least and the most time between two calls for an env, in s."""

    supplied: ClassVar[tuple[str, ...]] = ("env", "mask")

    def __post_init__(self) -> None:
        if (self.mode == "interval") != (self.interval_range_s is not None):
            raise BadKeyError(
                "interval_range_s", "goes with `mode: interval`. Give both or neither."
            )
        if self.interval_range_s is not None:
            check_period("interval_range_s", self.interval_range_s)


class EventManager(Manager[EventTermCfg]):
    """Runs each event at start-up, at a reset, or at intervals."""

    def __init__(self, env: ManagerBasedRLEnv, cfgs: Mapping[str, EventTermCfg], key: str) -> None:
        super().__init__(env, cfgs, key)
        self._timers = {name: Timer(env, term.key) for name, term in self.terms.items()}
        for term in self.terms.values():
            term.probe_with_empty_mask()
        # A curriculum may change one event at every reset, so the others' checks are not repeated.
        self._writes: dict[Term[EventTermCfg], list[Write]] = {}
        self._linked: list[tuple[Randomizer, str]] = []
        self._configure()

    def apply(self, mode: Literal["startup", "reset"], mask: Tensor) -> None:
        """Run the events of one mode for the envs of `mask`."""
        for term in self.terms.values():
            if term.cfg.mode == mode:
                term(mask)

    def apply_intervals(self) -> Tensor:
        """Run the interval events that are due, and tell which envs they touched."""
        touched = torch.zeros(self._env.num_envs, dtype=torch.bool, device=self._env.device)
        for name, term in self.terms.items():
            if term.cfg.interval_range_s is None:
                continue
            timer = self._timers[name]
            due = timer.advance()
            if self._env.sim.may_be_any(due):
                term(due)
                timer.start(due, term.cfg.interval_range_s)
                touched |= due
        return touched

    def reset(self, mask: Tensor) -> None:
        super().reset(mask)
        for name, term in self.terms.items():
            if term.cfg.interval_range_s is not None:
                self._timers[name].start(mask, term.cfg.interval_range_s)

    def _configure(self) -> None:
        in_order = sorted(self.terms.values(), key=lambda term: _MODES.index(term.cfg.mode))
        with self._env.building():
            self._check_effects(in_order)
            self._link([term for term in in_order if isinstance(term.instance, Randomizer)])

    def _check_effects(self, in_order: list[Term[EventTermCfg]]) -> None:
        """Refuse the events whose work is always undone before the physics could feel it."""
        self._writes = {term: self._writes_of(term) for term in in_order}
        for place, term in enumerate(in_order):
            if term.cfg.mode == "startup" and term.target in STATE_WRITES:
                problem = (
                    "at start-up this event has no effect, because every episode begins from the "
                    "default state. Use `mode: reset`."
                )
                refuse_unless_stored(BadKeyError(f"{term.key}.mode", problem))
                continue
            later = [other for other in in_order[place + 1 :] if other.cfg.mode != "interval"]
            later_writes = {other.key: self._writes[other] for other in later}
            refuse_if_replaced(term.key, self._writes[term], later_writes)

    def _writes_of(self, term: Term[EventTermCfg]) -> list[Write]:
        if term in self._writes:
            return self._writes[term]
        if isinstance(term.instance, Randomizer):
            return [layer.write for layer in term.instance.layers]
        if term.target not in STATE_WRITES:
            return []
        with blame(term.key):
            return STATE_WRITES[term.target](self._env, **term.params)

    def _link(self, in_order: list[Term[EventTermCfg]]) -> None:
        chain: list[tuple[Randomizer, str]] = [(term.instance, term.cfg.mode) for term in in_order]
        if chain == self._linked:
            return
        self._linked = []
        randomizers: list[Randomizer] = [term.instance for term in in_order]
        layers = {}
        modes: dict[str, str] = {}
        for place, term in enumerate(in_order):
            with blame(term.key):
                term.instance.link(randomizers[:place], randomizers[place + 1 :])
            for layer in term.instance.layers:
                layers[f"{term.key}/{layer.name}"] = layer
                modes[f"{term.key}/{layer.name}"] = term.cfg.mode
        compose(self._env.sim, layers, modes)
        self._linked = chain
