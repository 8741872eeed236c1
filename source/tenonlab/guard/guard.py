"""The guard's part in a step, and its polls."""

import sys
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from tenonlab.base.errors import ClosedError
from tenonlab.base.state import State
from tenonlab.guard.cfg import GuardCfg
from tenonlab.guard.dump import Dump
from tenonlab.guard.faults import CapacityError, Fault, FaultError, FaultRateError
from tenonlab.guard.history import History
from tenonlab.guard.latch import Latch, Watch
from tenonlab.guard.repair import Repair
from tenonlab.guard.report import Reporter, logger
from tenonlab.sim.backend import DIVERGENCES, Backend

_ACCELERATIONS = ("sim.qacc", "sim.qacc_warmstart")
_RESULTS = ("ctrl", "qvel", "qpos", "act", "qacc", "sensordata")
_FROZEN_PER_POLL = 8
_LEAST_BURST = 16


class Guard:
    """Checks latch what they find on the device, and `poll` brings it to the host.

    A step calls `begin`, `check_physics`, the watches of its rewards and observations, `commit` and `end`.
    """

    def __init__(
        self,
        cfg: GuardCfg,
        sim: Backend,
        state: State,
        actions: Mapping[str, int],
        config: Any,
        auto_reset: bool,
    ) -> None:
        self.cfg, self.enabled, self._sim, self._state = cfg, cfg.mode != "off", sim, state
        self.faulted = state.zeros("guard/faulted", dtype=torch.bool)
        """The envs whose episode has met a bad value, and is yet to be reset."""
        # Faults so far, and those of them that the allowed rate has not yet paid off.
        self._tally = state.register(
            "guard/tally", torch.zeros(1, 2, dtype=torch.float64, device="cpu")
        ).numpy()[0]
        self._latch = Latch(sim, self.faulted)
        self._reporter = Reporter(
            cfg.max_dumps, partial(Dump, config=config, auto_reset=auto_reset), self._contains
        )
        self._unpolled: list[Fault] = []
        self._steps_since_poll = self._steps_since_drain = 0
        self._closed = False
        if self.enabled:
            self._action_dim = sum(actions.values())
            self._history, self._repair = self._new_history(), Repair(sim, state, cfg.limit)
            before = {
                f"sim.{name}": size
                for name, size in self._history.sizes.items()
                if name != "action"
            }
            self._watch_inputs = self._watch(
                before | {f"action.{name}": size for name, size in actions.items()}
            )
            self._watch_engine = self._watch({f"sim.{name}": None for name in DIVERGENCES})
            self._watch_results = self._watch(_result_sizes(sim))
            self._results = [getattr(sim, name) for name in _RESULTS]

    @property
    def faults(self) -> int:
        """The number of faults so far. Reading it costs a host sync."""
        return int(self._tally[0]) + (0 if self._closed else int(self._latch.count))

    @property
    def dump_dir(self) -> Path:
        """Where dumps go: at first a new folder in the cache. It is made when the first is written."""
        return self._reporter.folder

    @dump_dir.setter
    def dump_dir(self, folder: str | Path) -> None:
        self._reporter.folder = Path(folder).expanduser().absolute()

    def limit_of(self, source: str) -> float:
        """The largest sound magnitude. An acceleration is absurd if one substep of it gives an absurd velocity."""
        return (
            self.cfg.limit / self._sim.model.opt.timestep
            if source in _ACCELERATIONS
            else self.cfg.limit
        )

    def watch(self, sizes: Mapping[str, int]) -> Watch | None:
        """A check for rows that join these sources, or None when the guard is off."""
        return self._watch(sizes) if self.enabled else None

    def begin(self, action: Tensor) -> Tensor:
        """Record the start of a step, and return the action without bad rows. Writes between steps are checked too."""
        if not self.enabled:
            return action
        if self._history.needs_snapshot():
            self._snapshot()
        if (bad := self._watch_inputs(self._history.record(action.float()))) is None:
            return action
        self._repair.physics(bad)
        return action.masked_fill(bad.unsqueeze(1), 0)

    def check_physics(self) -> None:
        """Fault the envs that have blown up, and put them at rest, so that terms read only good values."""
        if not self.enabled:
            return
        diverged = self.check_engine()
        if self._watch_results(torch.cat(self._results, dim=1)) is not None or diverged:
            self._repair.physics(self.faulted)

    def check_engine(self) -> bool:
        """Fault the envs in which the engine met a bad value, and may have hidden it. False if there were none."""
        if not self.enabled or not self._sim.may_be_any(self._sim.diverged):
            return False
        self._watch_engine(torch.where(self._sim.diverged, torch.inf, 0.0))
        self._sim.diverged.zero_()
        return True

    def reset(self, mask: Tensor) -> None:
        """These envs begin a new episode. Call it before any term hears of that, since terms read all envs."""
        if self.enabled and self._sim.may_be_any(self.faulted):
            self._repair.terms(self.faulted)
        self.faulted.masked_fill_(mask, False)

    def commit(self, step: int, stepped: bool) -> Tensor | None:
        """Queue the faults of this step or reset, and freeze their envs' past. Returns those envs, if there are any."""
        if not self.enabled or not self._sim.may_be_any(self._latch.fresh):
            return None
        if not stepped:
            self._snapshot()
        fresh, places = self._latch.commit(step)
        self._history.freeze(places)
        return fresh

    def end(self, stepped: bool) -> None:
        """Poll if it is time. The step or reset is complete, so the env can go on after an error."""
        self._steps_since_poll += stepped
        self._steps_since_drain += stepped
        if self.enabled and stepped:
            self._history.rest()
        if self.cfg.mode == "raise" or self._steps_since_poll >= self.cfg.poll_interval:
            self.poll()

    def poll(self) -> list[Fault]:
        """Report what was latched since the last poll, and return it. Raises if the run must stop."""
        self.drain()
        self._steps_since_poll = 0
        self._check_capacity()
        faults, self._unpolled = self._unpolled, []
        if faults and not self._contains:
            raise FaultError(f"{faults[0]}. {self._reporter.advice(faults[0])}", faults[0])
        burst = max(_LEAST_BURST, self._sim.num_envs) if self.cfg.burst is None else self.cfg.burst
        if self._tally[1] > burst:
            self._tally[1] = 0  # A run that is resumed starts without the debt.
            raise FaultRateError(
                f"Faults come faster than guard.max_fault_rate={self.cfg.max_fault_rate:g} per env step: "
                f"{self.faults} so far. Mend their source, or raise that key. {self._reporter.commonest()}"
            )
        return faults

    def drain(self) -> list[Fault]:
        """Count, report and dump what was latched, and leave the verdict to the next poll."""
        if self._closed:
            raise ClosedError("This env is closed. Build a new one with tenonlab.make.")
        if not self.enabled:
            return []
        faults, count = self._latch.drain()
        allowed = self.cfg.max_fault_rate * self._steps_since_drain * self._sim.num_envs
        self._tally[:] = self._tally[0] + count, max(0.0, self._tally[1] + count - allowed)
        self._steps_since_drain = 0
        faults = self._reporter.report(faults, self._history.thaw(count))
        self._unpolled += faults
        return faults

    def close(self) -> None:
        """Poll for the last time. There is no run left to stop, but lost contacts still make its results wrong."""
        unwinding = sys.exception() is not None
        try:
            self.drain()
            self._check_capacity()
        except CapacityError as error:
            if not unwinding:
                raise
            logger.error(error)  # A second exception would bury the one that is closing the env.
        finally:
            kept = {
                name: vars(self)[name]
                for name in ("cfg", "enabled", "faulted", "_tally", "_reporter")
            }
            self.__dict__ = kept | {"_closed": True}

    @property
    def _contains(self) -> bool:
        return self.cfg.mode != "raise"

    def _check_capacity(self) -> None:
        if self._sim.overflow.any():
            explanation = self._sim.explain_overflow()
            self._sim.overflow.zero_()
            raise CapacityError(explanation)

    def _watch(self, sizes: Mapping[str, int | None]) -> Watch:
        return Watch(self._latch, sizes, self.limit_of)

    def _snapshot(self) -> None:
        if not self._history.fits():
            self.drain()
            with torch.inference_mode(False), torch.no_grad():
                self._history = self._new_history()
        self._history.snapshot()

    def _new_history(self) -> History:
        slots = min(self.cfg.max_dumps, _FROZEN_PER_POLL)
        return History(self._sim, self._state, self._action_dim, self.cfg.history, slots)


def _result_sizes(sim: Backend) -> dict[str, int]:
    sensors = map(sim.model.sensor, range(sim.model.nsensor))
    fields = {f"sim.{name}": getattr(sim, name).shape[1] for name in _RESULTS[:-1]}
    return fields | {f"sensor.{sensor.name}": int(sensor.dim[0]) for sensor in sensors}
