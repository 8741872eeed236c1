"""Simulating a dump again."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from tenonlab.base.errors import FileError
from tenonlab.base.schema import ConfigData
from tenonlab.base.state_migrations import upgrade_state, with_collada_geoms
from tenonlab.guard.dump import Dump
from tenonlab.guard.faults import Fault
from tenonlab.guard.history import RECORDED_FIELDS, env_tensors
from tenonlab.guard.report import logger
from tenonlab.guard.trace import Sighting, Tracer
from tenonlab.sim.backend import GRAVITY

if TYPE_CHECKING:
    from tenonlab.env import ManagerBasedRLEnv

_NEVER = 2**62  # steps


@dataclass
class Replay:
    """What simulating a dump again has shown."""

    fault: Fault | None = None
    """What the guard found this time, in the dump's env and step."""
    deviation: float = 0.0
    """The largest difference between a simulated state and the recorded one."""
    trail: list[Sighting] = field(default_factory=list)
    """The bad values in order of appearance."""
    skipped: list[str] = field(default_factory=list)
    """The dump's tensors that this env lacks, or has in another shape."""

    def is_exact(self, dump: Dump) -> bool:
        """Whether the same states led to the same fault."""
        if self.fault is None or self.deviation != 0:
            return False
        # As text, since NaN differs from itself.
        same_value = repr(self.fault.value) == repr(dump.fault.value)
        return same_value and str(self.fault) == str(dump.fault)


def replay_config(dump: Dump) -> ConfigData:
    """The dump's config, on the CPU backend, with a guard that neither stops nor dumps."""
    on_cpu = {"backend": "cpu", "device": None}
    quiet = {"mode": "contain", "max_dumps": 0, "poll_interval": _NEVER}
    config = dump.config
    sim = config.get("sim", {}) | on_cpu
    guard = config.get("guard", {}) | quiet
    return config | {"sim": sim, "guard": guard}


@torch.no_grad()
def replay(env: ManagerBasedRLEnv, dump: Dump) -> Replay:
    """Take the dump's env from its snapshot to its fault. The other envs get zero actions.

    Args:
        env: A new env, built from `replay_config(dump)`.
        dump: What to simulate again.

    Returns:
        What was found on the way.
    """
    recording = dump.recording
    index = dump.fault.env
    action_dim = recording.recent["action"].shape[1]
    if index >= env.num_envs or action_dim != env.action_manager.total_action_dim:
        raise FileError(
            f"{dump.fault.dump} is of an env with other sizes. Keep its num_envs and its actions."
        )
    snapshot = upgrade_state(recording.snapshot)
    _add_model_fields(env, snapshot)
    mask = torch.arange(env.num_envs) == index

    result = Replay()
    with Tracer(env, index) as tracer:
        _drain_quietly(env)
        rows = _rows_of(env, index)
        result.skipped = _load(rows, with_collada_geoms(snapshot, rows, env.sim.model))
        env.sim.update_model(mask)
        if recording.since_snapshot:
            result.deviation = _replay_steps(env, dump, mask, tracer)
        else:
            _replay_reset(env, dump, mask, tracer)
    result.trail = tracer.trail
    for fault in _drain_quietly(env):
        if fault.env == index and fault.step == dump.fault.step:
            result.fault = fault
            break
    return result


def _replay_steps(env: ManagerBasedRLEnv, dump: Dump, mask: Tensor, tracer: Tracer) -> float:
    """Make the steps since the snapshot, and return the largest deviation from the recording.

    Each step starts from its recorded physics state, so that a dump from another backend does not
    drift.
    """
    recording = dump.recording
    tensors = env_tensors(env.sim, env.state)
    rows = _rows_of(env, dump.fault.env)
    deviation = 0.0
    for back in range(recording.since_snapshot, 0, -1):
        _load(tensors, {name: past[-back] for name, past in recording.shared.items()})
        for name in RECORDED_FIELDS:
            live = rows[f"sim.{name}"]
            recorded = recording.recent[name][-back]
            if live.numel() and live.numel() == recorded.numel():
                deviation = max(deviation, _largest_difference(live.flatten(), recorded))
                live.copy_(recorded.view_as(live))
        action = recording.recent["action"][-back]
        tracer.begin(dump.fault.step - back + 1, "before it began", action)
        env.step(torch.where(mask.unsqueeze(1), action, 0.0))
    return deviation


def _replay_reset(env: ManagerBasedRLEnv, dump: Dump, mask: Tensor, tracer: Tracer) -> None:
    env.state.tensors["steps"].fill_(dump.fault.step)
    env.guard.faulted.zero_()
    env.rng.tick(mask, -1)  # The snapshot followed the reset, whose draws are to be made again.
    tracer.begin(dump.fault.step, "after reset()")
    env.reset(mask=mask)


def _add_model_fields(env: ManagerBasedRLEnv, snapshot: Mapping[str, Tensor]) -> None:
    """Make those model fields per-env that became so after the dump's env was built."""
    for name in snapshot.keys() - env_tensors(env.sim, env.state).keys():
        model_field = name.removeprefix("sim.")
        is_field = model_field == GRAVITY or hasattr(env.sim.model, model_field)
        if name.startswith("sim.") and is_field:
            env.sim.model_field(model_field)


def _rows_of(env: ManagerBasedRLEnv, index: int) -> dict[str, Tensor]:
    """Live views of one env's row of every per-env tensor."""
    tensors = env_tensors(env.sim, env.state)
    return {name: tensor[index] for name, tensor in tensors.items() if env.state.is_per_env(tensor)}


def _load(tensors: Mapping[str, Tensor], saved: Mapping[str, Tensor]) -> list[str]:
    """Copy the saved tensors that fit, and return the names of the others."""
    skipped = []
    for name, value in saved.items():
        if name in tensors and tensors[name].shape == value.shape:
            tensors[name].copy_(value)
        else:
            skipped.append(name)
    return sorted(skipped)


def _largest_difference(first: Tensor, second: Tensor) -> float:
    """NaN is the same as NaN, and infinitely far from any number."""
    same = (first == second) | (first.isnan() & second.isnan())
    difference = (first - second).abs().nan_to_num(nan=torch.inf, posinf=torch.inf)
    return float(difference.masked_fill(same, 0).max())


def _drain_quietly(env: ManagerBasedRLEnv) -> list[Fault]:
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        return env.guard.drain()
    finally:
        logger.setLevel(level)
