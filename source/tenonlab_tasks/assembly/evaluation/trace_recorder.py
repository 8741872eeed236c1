"""The true depth and contact force of simulated episodes, to set beside a deployment's."""

import numpy as np
import torch
from torch import Tensor

from tenonlab.env import ManagerBasedRLEnv
from tenonlab.observer import Observer
from tenonlab_tasks.assembly.cell.parts import Parts
from tenonlab_tasks.assembly.evaluation.traces import Trace


class TraceRecorder(Observer):
    """Keeps each env's first episode of a round in `traces`."""

    def __init__(self) -> None:
        self.traces: list[Trace] = []

    def begin(self, env: ManagerBasedRLEnv) -> None:
        self._parts = env.scene.get("parts", Parts)
        self._depths = [self._depth()]
        self._forces = [torch.zeros_like(self._depths[0])]
        self._running = torch.ones(env.num_envs, dtype=torch.bool, device=env.device)
        self._lengths = self._running.long()

    def step(self, env: ManagerBasedRLEnv) -> None:
        self._depths.append(self._depth())
        self._forces.append(self._parts.contact_force().norm(dim=1))
        self._lengths += self._running
        self._running = self._running & ~env.termination_manager.dones

    def end(self, env: ManagerBasedRLEnv) -> None:
        depths = torch.stack(self._depths, dim=1).cpu().numpy()
        forces = torch.stack(self._forces, dim=1).cpu().numpy()
        seat_depths = self._parts.plan.disassembly_distance.tolist()
        for index, length in enumerate(self._lengths.tolist()):
            time = env.step_dt * np.arange(length)
            trace = Trace(time, depths[index, :length], forces[index, :length], seat_depths[index])
            self.traces.append(trace)

    def _depth(self) -> Tensor:
        return self._parts.plan.disassembly_distance - self._parts.offset[:, 2]
