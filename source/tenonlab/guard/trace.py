"""Following one env, term by term and substep by substep, to see where bad values first appear."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Self, cast

import numpy as np
from torch import Tensor

from tenonlab.guard.faults import describe_value
from tenonlab.guard.history import env_tensors
from tenonlab.managers.term import Manager
from tenonlab.patches import Patches
from tenonlab.sim.backend import DIVERGENCES

if TYPE_CHECKING:
    from tenonlab.env import ManagerBasedRLEnv
    from tenonlab.sim.cpu import CpuBackend

_UNCHECKED = "task.metrics"  # A metric may be infinite by design.
_FIELDS_BY_DOF = ("sim.qvel", "sim.qacc", "sim.qacc_warmstart", "sim.qfrc_actuator")


@dataclass(frozen=True)
class Sighting:
    """Where a tensor was first seen to hold a bad value."""

    step: int
    when: str
    what: str

    def __str__(self) -> str:
        return f"step {self.step}, {self.when}: {self.what}"


class Tracer:
    """Inside a `with` block, looks for bad values around every term and after every substep.

    It changes no result.

    Args:
        env: An env on the CPU backend.
        index: The one of its envs to follow.
    """

    def __init__(self, env: ManagerBasedRLEnv, index: int) -> None:
        self._env = env
        self._sim = cast("CpuBackend", env.sim)
        self._index = index
        self._patches = Patches()
        self._step = 0
        self._substep = 0
        self._trail: dict[str, Sighting] = {}
        self._rows: dict[str, np.ndarray] = {}  # Live views of the followed env's tensors.
        for name, tensor in env_tensors(env.sim, env.state).items():
            is_checked = tensor.is_floating_point() and not name.startswith(_UNCHECKED)
            if not is_checked or not env.state.is_per_env(tensor):
                continue
            row = tensor[index : index + 1].numpy()
            # A term's state that is infinite in a new env is meant to be.
            if name.startswith("sim.") or self._bad_entry(name, row) is None:
                self._rows[name] = row

    def __enter__(self) -> Self:
        self._wrap_managers_of(self._env)
        for group in self._env.observation_manager.groups.values():
            self._wrap_manager(group)
        self._patches.replace(self._sim, "on_substep", self._after_substep)
        return self

    def __exit__(self, *error: object) -> None:
        self._patches.undo()

    @property
    def trail(self) -> list[Sighting]:
        """The bad values of the last step, and older ones that were still there, oldest first."""
        return list(self._trail.values())

    def begin(self, step: int, when: str, action: Tensor | None = None) -> None:
        """Start on a step or a reset.

        Args:
            step: Its number in the trail.
            when: What the trail says of the values that are bad already.
            action: The followed env's action, shape (action_dim,).
        """
        self._step = step
        self._substep = 0
        for name in list(self._trail):
            is_still_bad = (
                name in self._rows and self._bad_entry(name, self._rows[name]) is not None
            )
            if not is_still_bad:
                del self._trail[name]
        self._look(when)
        if action is not None:
            self._note("action", action.numpy(), "from the policy")

    def _wrap_managers_of(self, owner: object) -> None:
        for attribute in getattr(owner, "__dict__", {}).values():
            if isinstance(attribute, Manager):
                self._wrap_manager(attribute)

    def _wrap_manager(self, manager: Manager) -> None:
        keys = {name: term.key for name, term in manager.terms.items()}
        self._patches.wrap_terms(manager, lambda name: partial(self._trace_call, keys[name]))
        for term in manager.terms.values():
            self._wrap_managers_of(term.instance)  # A pre-trained policy has managers of its own.

    def _trace_call(
        self, key: str, method: Callable[..., object], /, *args: object, **kwargs: object
    ) -> object:
        self._look(f"before {key}")
        result = method(*args, **kwargs)
        self._look(f"in {key}")
        is_checked = not key.startswith(_UNCHECKED)
        if is_checked and isinstance(result, Tensor) and self._env.state.is_per_env(result):
            values = result[self._index].double().numpy()
            self._note(key, values * self._weight(key), "as returned")
        return result

    def _weight(self, key: str) -> float:
        """What the guard sees of a reward is what it pays."""
        rewards = self._env.reward_manager
        name = key.removeprefix(f"{rewards.key}.")
        if name not in rewards.terms:
            return 1.0
        return rewards.get_term_cfg(name).weight * rewards.scale

    def _after_substep(self) -> None:
        self._substep += 1
        when = f"in physics substep {self._substep} of {self._env.cfg.task.decimation}"
        self._note("sim.ctrl", self._rows["sim.ctrl"], when)
        flags = self._sim.diverged[self._index].tolist()
        for field, diverged in zip(DIVERGENCES, flags, strict=True):
            if diverged:
                sighting = Sighting(self._step, when, self._describe_divergence(field))
                self._trail.setdefault(f"sim.{field}", sighting)
        self._look(when)

    def _describe_divergence(self, field: str) -> str:
        if field == "engine":
            return "the engine raised an error"
        name = f"sim.{field}"
        entry = int(self._sim.diverged_entry[self._index])
        return f"{name}[{entry}] diverged{self._describe_owner(name, entry)}"

    def _look(self, when: str) -> None:
        everything = np.concatenate(list(self._rows.values()), axis=None)
        if (np.abs(everything) <= self._env.guard.cfg.limit).all():
            return
        for name, row in self._rows.items():
            self._note(name, row, when)

    def _note(self, name: str, values: np.ndarray, when: str) -> None:
        if name in self._trail:
            return
        entry = self._bad_entry(name, values)
        if entry is not None:
            what = describe_value(name, entry, float(np.ravel(values)[entry]))
            self._trail[name] = Sighting(self._step, when, what + self._describe_owner(name, entry))

    def _bad_entry(self, name: str, values: np.ndarray) -> int | None:
        is_good = np.abs(values) <= self._env.guard.limit_of(name)  # False for NaN too.
        bad = np.flatnonzero(~is_good)
        return int(bad[0]) if len(bad) else None

    def _describe_owner(self, name: str, entry: int) -> str:
        """The joint, actuator or sensor that an entry of a physics field belongs to."""
        model = self._sim.model
        if name in _FIELDS_BY_DOF:
            return f" (joint {model.joint(int(model.dof_jntid[entry])).name})"
        if name == "sim.qpos":
            return f" (joint {model.joint(_block_of(entry, model.jnt_qposadr)).name})"
        if name == "sim.sensordata":
            return f" (sensor {model.sensor(_block_of(entry, model.sensor_adr)).name})"
        if name == "sim.ctrl":
            return f" (actuator {model.actuator(entry).name})"
        return ""


def _block_of(entry: int, starts: np.ndarray) -> int:
    """Which of the blocks that begin at `starts` holds an entry."""
    return int(starts.searchsorted(entry, "right")) - 1
