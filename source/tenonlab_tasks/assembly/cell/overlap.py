"""`overlap`: how deep plug and socket sank into each other in an evaluation."""

from __future__ import annotations

import logging
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from tenonlab.observer import Observer
from tenonlab.sim.contact.overlap import OverlapGauge
from tenonlab_tasks.assembly.cell.assembly import Assembly
from tenonlab_tasks.assembly.cell.resolution import RESOLUTIONS, tightness

if TYPE_CHECKING:
    from tenonlab.env import ManagerBasedRLEnv
    from tenonlab.sim.contact import ContactCfg
    from tenonlab_tasks.assembly.cell.parts import Parts

LARGE_SHARE = 0.5  # of the clearance
_MM = 1e-3
_SETTING = "+task.scene.components.parts.params.contact"

_log = logging.getLogger("tenonlab")


class OverlapMeter(Observer):
    """Keeps the plug's pose at each step of each env's first episode, and measures them at last."""

    def __init__(self, parts: Parts) -> None:
        self._parts = parts
        self._poses: list[Tensor] = []  # each (num_envs, 3, 4); NaN where it does not count

    def begin(self, env: ManagerBasedRLEnv) -> None:
        self._running = torch.ones(env.num_envs, dtype=torch.bool, device=env.device)

    def step(self, env: ManagerBasedRLEnv) -> None:
        poses = torch.cat([self._parts.rotation, self._parts.offset.unsqueeze(2)], dim=2)
        counts = self._running & ~env.guard.faulted
        self._poses.append(poses.where(counts[:, None, None], torch.nan))
        self._running &= ~env.termination_manager.dones

    def summary_entries(self) -> dict[str, float]:
        """The greatest overlap of any assembly, in m. It warns of each one that is large."""
        parts = self._parts
        poses = torch.stack(self._poses, dim=1)
        overlaps = []
        for index, assembly in enumerate(parts.assemblies):
            own = poses[parts.assembly_of_env == index].flatten(end_dim=1).cpu().numpy()
            gauge = OverlapGauge(parts.contact.pairs[index], assembly.plug, assembly.socket)
            overlaps.append(gauge.deepest(_square(own[np.isfinite(own).all(axis=(1, 2))])))
            _warn_if_large(assembly, overlaps[-1], parts.contact.cfg_of(index))
        return {"overlap": max(overlaps)}


def _square(poses: np.ndarray) -> np.ndarray:
    matrices = np.tile(np.eye(4), (len(poses), 1, 1))
    matrices[:, :3] = poses
    return matrices


def _warn_if_large(assembly: Assembly, overlap: float, cfg: ContactCfg) -> None:
    clearance = tightness(assembly).clearance
    if overlap <= LARGE_SHARE * clearance:
        return
    cure = f"Set {_SETTING}=finest."
    if cfg == RESOLUTIONS["finest"]:
        cure = "The contact is at its finest; smaller action steps lessen the overlap."
    _log.warning(
        "%s: the meshes overlapped by %.3f mm, which is large beside their clearance of %.3f mm, "
        "so the fit was looser than the real one. %s",
        assembly.name,
        overlap / _MM,
        clearance / _MM,
        cure,
    )
