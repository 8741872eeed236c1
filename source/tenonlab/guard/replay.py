"""Simulating a dump again."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from tenonlab.base.errors import FileError
from tenonlab.guard.dump import Dump
from tenonlab.guard.faults import Fault
from tenonlab.guard.history import RECORDED_FIELDS, env_tensors
from tenonlab.guard.report import logger
from tenonlab.guard.trace import Sighting, Tracer

if TYPE_CHECKING:
    from tenonlab.env import ManagerBasedRLEnv


@dataclass
class Replay:
    fault: Fault | None = None
    """What the guard found this time, in the dump's env and step."""
    deviation: float = 0.0
    """The largest difference between a simulated state and the recorded one."""
    trail: list[Sighting] = field(default_factory=list)
    """The bad values in order of appearance."""
    skipped: list[str] = field(default_factory=list)
    """The dump's tensors that this env lacks, or has in another shape."""

    def is_exact(self, dump: Dump) -> bool:
        again, first = self.fault, dump.fault
        # As text, since NaN differs from itself.
        return again is not None and (str(again), repr(again.value), self.deviation) == (
            str(first),
            repr(first.value),
            0,
        )


def replay_config(dump: Dump) -> dict[str, Any]:
    """The dump's config, on the CPU backend, with a guard that neither stops nor dumps."""
    sim = dump.config.get("sim", {}) | {"backend": "cpu", "device": None}
    quiet = {"mode": "contain", "max_dumps": 0, "poll_interval": 2**62}
    return dump.config | {"sim": sim, "guard": dump.config.get("guard", {}) | quiet}


@torch.no_grad()
def replay(env: ManagerBasedRLEnv, dump: Dump) -> Replay:
    """Take an env of `replay_config(dump)` from the dump's snapshot to its fault. The other envs get zero actions.

    Each step starts from its recorded physics state, so that a dump from another backend does not drift.
    """
    result, recording, index, last_step = Replay(), dump.recording, dump.fault.env, dump.fault.step
    if (
        index >= env.num_envs
        or recording.recent["action"].shape[1] != env.action_manager.total_action_dim
    ):
        raise FileError(
            f"{dump.fault.dump} is of an env with other sizes. Keep its num_envs and its actions."
        )
    known = env_tensors(env.sim, env.state)
    for name in recording.snapshot.keys() - known.keys():
        if name.startswith("sim.") and hasattr(env.sim.model, name[4:]):
            env.sim.model_field(name[4:])
    tensors, tracer = env_tensors(env.sim, env.state), Tracer(env, index)
    own = {name: tensor[index] for name, tensor in tensors.items() if env.state.is_per_env(tensor)}
    mask = torch.arange(env.num_envs) == index
    _drain(env)
    result.skipped = _load(own, recording.snapshot)
    env.sim.update_model(mask)

    for back in range(recording.since_snapshot, 0, -1):
        _load(tensors, {name: past[-back] for name, past in recording.shared.items()})
        for name in RECORDED_FIELDS:
            live, recorded = own[f"sim.{name}"], recording.recent[name][-back]
            if live.numel() and live.numel() == recorded.numel():
                result.deviation = max(result.deviation, _difference(live.flatten(), recorded))
                live.copy_(recorded.view_as(live))
        action = recording.recent["action"][-back]
        tracer.begin(last_step - back + 1, "before it began", action)
        env.step(torch.where(mask.unsqueeze(1), action, 0.0))
    if not recording.since_snapshot:
        tensors["steps"].fill_(last_step)
        env.guard.faulted.zero_()
        env.rng.tick(mask, -1)  # The snapshot followed the reset, whose draws are to be made again.
        tracer.begin(last_step, "after reset()")
        env.reset(mask=mask)

    result.fault = next(
        (fault for fault in _drain(env) if (fault.env, fault.step) == (index, last_step)), None
    )
    result.trail = tracer.trail
    return result


def _load(tensors: Mapping[str, Tensor], saved: Mapping[str, Tensor]) -> list[str]:
    skipped = sorted(
        name
        for name, value in saved.items()
        if name not in tensors or tensors[name].shape != value.shape
    )
    for name in saved.keys() - skipped:
        tensors[name].copy_(saved[name])
    return skipped


def _difference(first: Tensor, second: Tensor) -> float:
    same = (first == second) | (first.isnan() & second.isnan())
    return float((first - second).abs().nan_to_num(torch.inf, torch.inf).masked_fill(same, 0).max())


def _drain(env: ManagerBasedRLEnv) -> list[Fault]:
    with _no_warnings():
        return env.guard.drain()


@contextmanager
def _no_warnings() -> Iterator[None]:
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)
