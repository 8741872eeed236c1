"""Following one env through its steps, term by term and substep by substep, to see where bad values first appear."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from torch import Tensor

from tenonlab.guard.faults import describe_value
from tenonlab.guard.history import env_tensors
from tenonlab.sim.backend import DIVERGENCES

if TYPE_CHECKING:
    from tenonlab.env import ManagerBasedRLEnv

_METHODS = ("process_actions", "apply_actions", "resample", "update")
_UNWATCHED = "task.metrics"  # A metric may be infinite by design.


@dataclass(frozen=True)
class Sighting:
    step: int
    when: str
    what: str

    def __str__(self) -> str:
        return f"step {self.step}, {self.when}: {self.what}"


class Tracer:
    """Wraps every term of an env on the CPU backend, for good. It changes no result."""

    def __init__(self, env: ManagerBasedRLEnv, index: int) -> None:
        self._env, self._index, self._sim = env, index, env.sim
        self._step = self._substep = 0
        self._trail: dict[str, Sighting] = {}
        rows = {
            name: tensor[index : index + 1].numpy()
            for name, tensor in env_tensors(env.sim, env.state).items()
            if env.state.is_per_env(tensor)
            and tensor.is_floating_point()
            and not name.startswith(_UNWATCHED)
        }
        # State that is infinite in a new env is meant to be.
        self._rows = {
            name: row
            for name, row in rows.items()
            if name.startswith("sim.") or self._bad_entry(name, row) is None
        }
        for owner in (*vars(env).values(), *env.observation_manager.groups.values()):
            self._wrap_terms(owner)
        vars(env.sim)["on_substep"] = self._after_substep

    @property
    def trail(self) -> list[Sighting]:
        """The bad values of the last step, and the older ones that were still there, in order of appearance."""
        return list(self._trail.values())

    def begin(self, step: int, when: str, action: Tensor | None = None) -> None:
        self._step, self._substep = step, 0
        self._trail = {
            name: sighting
            for name, sighting in self._trail.items()
            if name in self._rows and self._bad_entry(name, self._rows[name]) is not None
        }
        self._look(when)
        if action is not None:
            self._note("action", action.numpy(), "from the policy")

    def _wrap_terms(self, owner: Any) -> None:
        terms = vars(owner).get("terms") if hasattr(owner, "active_terms") else None
        for term in (terms or {}).values():
            term.call = partial(self._traced, term.key, term.call)
            for method in _METHODS:
                if hasattr(term.instance, method):
                    setattr(
                        term.instance,
                        method,
                        partial(self._traced, term.key, getattr(term.instance, method)),
                    )
            for part in getattr(
                term.instance, "__dict__", {}
            ).values():  # A term may have managers of its own.
                self._wrap_terms(part)

    def _traced(self, key: str, call: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        self._look(f"before {key}")
        result = call(*args, **kwargs)
        self._look(f"in {key}")
        if (
            isinstance(result, Tensor)
            and self._env.state.is_per_env(result)
            and not key.startswith(_UNWATCHED)
        ):
            self._note(key, result[self._index].double().numpy() * self._weight(key), "as returned")
        return result

    def _weight(self, key: str) -> float:
        """What the guard sees of a reward is what it pays."""
        rewards = self._env.reward_manager
        name = key.removeprefix(f"{rewards.key}.")
        return rewards.get_term_cfg(name).weight * rewards.scale if name in rewards.terms else 1.0

    def _after_substep(self) -> None:
        self._substep += 1
        when = f"in physics substep {self._substep} of {self._env.cfg.task.decimation}"
        self._note("sim.ctrl", self._rows["sim.ctrl"], when)
        for field, flagged in zip(
            DIVERGENCES, self._sim.diverged[self._index].tolist(), strict=True
        ):
            if flagged:
                entry = int(vars(self._sim)["diverged_entry"][self._index])
                what = f"sim.{field}[{entry}] diverged{self._owner(f'sim.{field}', entry)}"
                what = "the engine raised an error" if field == "engine" else what
                self._trail.setdefault(f"sim.{field}", Sighting(self._step, when, what))
        self._look(when)

    def _look(self, when: str) -> None:
        if not (
            np.abs(np.concatenate([*self._rows.values()], axis=None)) <= self._env.guard.cfg.limit
        ).all():
            for name, row in self._rows.items():
                self._note(name, row, when)

    def _note(self, name: str, values: np.ndarray, when: str) -> None:
        if name not in self._trail and (entry := self._bad_entry(name, values)) is not None:
            what = describe_value(name, entry, float(np.ravel(values)[entry])) + self._owner(
                name, entry
            )
            self._trail[name] = Sighting(self._step, when, what)

    def _bad_entry(self, name: str, values: np.ndarray) -> int | None:
        bad = np.flatnonzero(~(np.abs(values) <= self._env.guard.limit_of(name)))
        return int(bad[0]) if len(bad) else None

    def _owner(self, name: str, entry: int) -> str:
        """The joint, actuator or sensor that an entry of a physics field belongs to."""
        model = self._sim.model
        if name in ("sim.qvel", "sim.qacc", "sim.qacc_warmstart", "sim.qfrc_actuator"):
            return f" (joint {model.joint(int(model.dof_jntid[entry])).name})"
        if name == "sim.qpos":
            return f" (joint {model.joint(int(model.jnt_qposadr.searchsorted(entry, 'right')) - 1).name})"
        if name == "sim.sensordata":
            return f" (sensor {model.sensor(int(model.sensor_adr.searchsorted(entry, 'right')) - 1).name})"
        return f" (actuator {model.actuator(entry).name})" if name == "sim.ctrl" else ""
