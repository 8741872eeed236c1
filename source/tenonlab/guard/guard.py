"""The guard's part in a step, and its polls."""

import sys
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from tenonlab.base.errors import ClosedError
from tenonlab.base.schema import ConfigValue
from tenonlab.base.state import State
from tenonlab.base.tape import between_graphs
from tenonlab.guard.cfg import GuardCfg
from tenonlab.guard.check import ValueCheck
from tenonlab.guard.faults import CapacityError, Fault, FaultError, FaultRateError
from tenonlab.guard.history import RECORDED_FIELDS, History
from tenonlab.guard.latch import Latch
from tenonlab.guard.repair import Repair
from tenonlab.guard.report import Reporter, logger
from tenonlab.sim.backend import DIVERGENCES, Backend

_ACCELERATIONS = ("sim.qacc", "sim.qacc_warmstart")
_RESULT_FIELDS = ("ctrl", "qvel", "qpos", "act", "qacc")  # Checked after the physics.
_MAX_DUMPS_PER_POLL = 8
_MIN_BURST = 16  # faults
_KEPT_ON_CLOSE = ("cfg", "enabled", "faulted", "_tally", "_reporter")

# The entries of the tally.
_TOTAL = 0  # Faults so far.
_EXCESS = 1  # Those of them that `max_fault_rate` has not yet allowed for.


class Guard:
    """Contains the bad values of an env. Checks latch them on the device, and `poll` reports them.

    A step calls `begin`, `check_physics`, the checks of its rewards and observations, `commit`
    and `end`.

    Attributes:
        faulted: The envs whose episode has met a bad value and is yet to be reset, shape
            (num_envs,).
        revision: Goes up whenever the guard has replaced tensors that a step writes to.
    """

    def __init__(
        self,
        cfg: GuardCfg,
        sim: Backend,
        state: State,
        action_sizes: Mapping[str, int],
        config: Mapping[str, ConfigValue],
        auto_reset: bool,
    ) -> None:
        self.cfg = cfg
        self.enabled = cfg.mode != "off"
        self.faulted = state.zeros("guard/faulted", dtype=torch.bool)
        self.revision = 0
        self._sim = sim
        self._state = state
        tally_on_host = torch.zeros(1, 2, dtype=torch.float64, device="cpu")
        self._tally = state.register("guard/tally", tally_on_host).numpy()[0]
        self._latch = Latch(sim, self.faulted)
        self._reporter = Reporter(cfg, config, auto_reset)
        self._unpolled: list[Fault] = []
        self._steps_since_poll = 0
        self._steps_since_drain = 0
        self._closed = False
        if not self.enabled:
            return

        self._action_dim = sum(action_sizes.values())
        self._history = self._new_history()
        self._repair = Repair(sim, state, cfg.limit)
        inputs = {f"sim.{name}": self._history.sizes[name] for name in RECORDED_FIELDS}
        inputs |= {f"action.{name}": size for name, size in action_sizes.items()}
        flags = {f"sim.{name}": None for name in DIVERGENCES}
        self._check_inputs = ValueCheck(self._latch, inputs, self.limit_of)
        self._check_flags = ValueCheck(self._latch, flags, self.limit_of)
        self._check_results = ValueCheck(self._latch, _result_sizes(sim), self.limit_of)
        self._results = [getattr(sim, name) for name in (*_RESULT_FIELDS, "sensordata")]

    @property
    def faults(self) -> int:
        """The number of faults so far. Reading it costs a host sync."""
        queued = 0 if self._closed else int(self._latch.count)
        return int(self._tally[_TOTAL]) + queued

    @property
    def dump_dir(self) -> Path:
        """Where dumps go: at first a new folder in the cache. The first dump makes the folder."""
        return self._reporter.folder

    @dump_dir.setter
    def dump_dir(self, folder: str | Path) -> None:
        self._reporter.folder = Path(folder).expanduser().absolute()

    def limit_of(self, source: str) -> float:
        """The largest magnitude that is no fault."""
        if source in _ACCELERATIONS:
            # An acceleration is absurd if one substep of it gives an absurd velocity.
            return self.cfg.limit / self._sim.model.opt.timestep
        return self.cfg.limit

    def new_check(self, sizes: Mapping[str, int]) -> ValueCheck | None:
        """A check for rows that join sources of these sizes, or None if the guard is off."""
        return ValueCheck(self._latch, sizes, self.limit_of) if self.enabled else None

    def begin(self, action: Tensor) -> Tensor:
        """Record the start of a step, and check the action and any writes since the last step.

        Args:
            action: The raw action, shape (num_envs, action_dim).

        Returns:
            The action, with zeros for the envs that have a bad value.
        """
        if not self.enabled:
            return action
        bad = self._check_inputs(self._record(action))
        if bad is None:
            return action
        self._repair.physics(bad)
        return action.masked_fill(bad.unsqueeze(1), 0)

    def check_physics(self) -> None:
        """Fault the envs that have blown up, and put them at rest, so terms read good values."""
        if not self.enabled:
            return
        diverged = self.check_engine()
        bad = self._check_results(torch.cat(self._results, dim=1))
        if diverged or bad is not None:
            self._repair.physics(self.faulted)

    def check_engine(self) -> bool:
        """Fault the envs in which the engine met a bad value, which it may have hidden.

        Returns:
            False if it is known that there were none.
        """
        if not self.enabled or not self._sim.may_be_any(self._sim.diverged):
            return False
        self._check_flags(torch.where(self._sim.diverged, torch.inf, 0.0))
        self._sim.diverged.zero_()
        return True

    def reset(self, mask: Tensor) -> None:
        """These envs begin a new episode. Call it before any term runs: terms read all envs."""
        if self.enabled and self._sim.may_be_any(self.faulted):
            self._repair.terms(self.faulted)
        self.faulted.masked_fill_(mask, False)

    def commit(self, step_counter: np.ndarray, stepped: bool) -> Tensor | None:
        """Queue the new faults, and freeze their envs' past for the dumps.

        Args:
            step_counter: The env's own, shape (1,), so that a replayed step reads it anew.
            stepped: True at the end of a step, and false at the end of a reset.

        Returns:
            The mask of the envs with a new fault, or None if it is known that there are none.
        """
        if not self.enabled or not self._sim.may_be_any(self._latch.uncommitted):
            return None
        if not stepped:
            self._snapshot()
        self._note_moment(step_counter)
        new_faults, places = self._latch.commit()
        self._history.freeze(places)
        return new_faults

    @between_graphs
    def end(self, stepped: bool) -> None:
        """Poll if it is time. The step or reset is complete, so the env can go on if it raises."""
        if stepped:
            self._steps_since_poll += 1
            self._steps_since_drain += 1
            if self.enabled:
                self._history.end_step()
        if self.cfg.mode == "raise" or self._steps_since_poll >= self.cfg.poll_interval:
            self.poll()

    def poll(self) -> list[Fault]:
        """Report and return the faults since the last poll.

        Raises:
            CapacityError: The engine dropped contacts or constraints.
            FaultError: There was a fault, and the mode is `raise`.
            FaultRateError: Faults have outrun `max_fault_rate` by more than `burst`.
        """
        self.drain()
        self._steps_since_poll = 0
        self._check_capacity()
        faults = self._unpolled
        self._unpolled = []
        if faults and self.cfg.mode == "raise":
            raise FaultError(f"{faults[0]}. {self._reporter.advice(faults[0])}", faults[0])
        self._check_fault_rate()
        return faults

    def drain(self) -> list[Fault]:
        """Count, report and dump what was latched. The next poll decides whether the run stops."""
        if self._closed:
            raise ClosedError("This env is closed. Build a new one with tenonlab.make.")
        if not self.enabled:
            return []
        faults, count = self._latch.drain()
        allowed = self.cfg.max_fault_rate * self._steps_since_drain * self._sim.num_envs
        self._tally[_TOTAL] += count
        self._tally[_EXCESS] = max(0.0, self._tally[_EXCESS] + count - allowed)
        self._steps_since_drain = 0
        faults = self._reporter.report(faults, self._history.thaw(count))
        self._unpolled += faults
        return faults

    def close(self) -> None:
        """Poll for the last time, and free the memory.

        There is no run left for faults to stop, but lost contacts still make its results wrong.
        """
        unwinding = sys.exception() is not None
        try:
            self.drain()
            self._check_capacity()
        except CapacityError as error:
            if not unwinding:
                raise
            logger.error(error)  # A second exception would bury the one that is closing the env.
        finally:
            self.__dict__ = {name: vars(self)[name] for name in _KEPT_ON_CLOSE}
            self._closed = True

    @between_graphs
    def _record(self, action: Tensor) -> Tensor:
        if self._history.needs_snapshot():
            self._snapshot()
        return self._history.record(action.float())

    @between_graphs
    def _note_moment(self, step_counter: np.ndarray) -> None:
        self._latch.step.fill_(int(step_counter[0]))
        self._history.note_moment()

    def _check_capacity(self) -> None:
        if self._sim.overflow.any():
            explanation = self._sim.explain_overflow()
            self._sim.overflow.zero_()
            raise CapacityError(explanation)

    def _check_fault_rate(self) -> None:
        burst = self.cfg.burst
        if burst is None:
            burst = max(_MIN_BURST, self._sim.num_envs)
        if self._tally[_EXCESS] > burst:
            self._tally[_EXCESS] = 0  # A run that is resumed starts without the excess.
            raise FaultRateError(
                f"Faults come faster than guard.max_fault_rate={self.cfg.max_fault_rate:g} "
                f"per env step: {self.faults} so far. Mend their source, or raise that key. "
                f"{self._reporter.commonest()}"
            )

    def _snapshot(self) -> None:
        if not self._history.fits():
            self.drain()
            with torch.inference_mode(False), torch.no_grad():
                self._history = self._new_history()
            self.revision += 1
        self._history.snapshot()

    def _new_history(self) -> History:
        slots = min(self.cfg.max_dumps, _MAX_DUMPS_PER_POLL)
        return History(self._sim, self._state, self._action_dim, self.cfg.history, slots)


def _result_sizes(sim: Backend) -> dict[str, int]:
    sizes = {f"sim.{name}": getattr(sim, name).shape[1] for name in _RESULT_FIELDS}
    for index in range(sim.model.nsensor):
        sensor = sim.model.sensor(index)
        sizes[f"sensor.{sensor.name}"] = int(sensor.dim[0])
    return sizes
