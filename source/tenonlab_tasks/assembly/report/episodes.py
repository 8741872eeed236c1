"""What a report keeps of each evaluated episode."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from tenonlab.env import ManagerBasedRLEnv
from tenonlab.observer import Observer
from tenonlab_tasks.assembly.cell.parts import Parts
from tenonlab_tasks.assembly.evaluation.log import goal_error
from tenonlab_tasks.assembly.mdp.success import seated


class Episode(NamedTuple):
    """Lengths are in m, in the socket's working frame. The episode has T steps."""

    part: int
    """The index of its assembly."""
    goal_error: float
    """Across the axis."""
    forces: np.ndarray
    """(T,) N: the greatest of each step."""
    heights: np.ndarray
    """(T,) above the seat."""
    pose: np.ndarray
    """(4, 4) the plug's, at the end."""
    seconds_to_seat: float | None
    """From when on it stayed seated. None if it did not end so."""
    faulted: bool

    @property
    def seated(self) -> bool:
        return self.seconds_to_seat is not None


class EpisodeRecorder(Observer):
    """Keeps each env's first episode of a round in `episodes`."""

    def __init__(self) -> None:
        self.episodes: list[Episode] = []

    def begin(self, env: ManagerBasedRLEnv) -> None:
        self._parts = env.scene.get("parts", Parts)
        self._goal_errors = goal_error(env)[:, :2].norm(dim=1)
        self._steps: list[Tensor] = []
        self._running = torch.ones(env.num_envs, dtype=torch.bool, device=env.device)
        self._lengths = torch.zeros_like(self._running, dtype=torch.long)
        self._faulted = torch.zeros_like(self._running)
        self._poses = torch.eye(4, device=env.device).repeat(env.num_envs, 1, 1)

    def step(self, env: ManagerBasedRLEnv) -> None:
        parts = self._parts
        self._steps.append(torch.stack([parts.peak_force, parts.offset[:, 2], seated(env)], dim=1))
        poses = torch.cat([parts.rotation, parts.offset.unsqueeze(2)], dim=2)
        self._poses[:, :3] = poses.where(self._running[:, None, None], self._poses[:, :3])
        self._faulted |= self._running & env.guard.faulted
        self._lengths += self._running
        self._running &= ~env.termination_manager.dones

    def end(self, env: ManagerBasedRLEnv) -> None:
        steps = torch.stack(self._steps, dim=2).cpu().numpy()
        poses = self._poses.cpu().numpy()
        part_of_env = self._parts.assembly_of_env.tolist()
        goal_errors = self._goal_errors.tolist()
        faulted = self._faulted.tolist()
        for index, length in enumerate(self._lengths.tolist()):
            forces, heights, is_seated = steps[index, :, :length]
            seconds = None
            if is_seated[-1] and not faulted[index]:
                seated_at_the_end = int(is_seated[::-1].cumprod().sum())
                seconds = (length - seated_at_the_end + 1) * env.step_dt
            episode = Episode(
                part=part_of_env[index],
                goal_error=goal_errors[index],
                forces=forces,
                heights=heights,
                pose=poses[index],
                seconds_to_seat=seconds,
                faulted=faulted[index],
            )
            self.episodes.append(episode)
