"""Noticing a task whose episodes end as soon as they begin, and so could teach nothing."""

from collections.abc import Sequence

import torch
from torch import Tensor

from tenonlab.base.notices import warn_once
from tenonlab.sim.backend import Backend

_LEAST_EPISODES = 8  # before any verdict
_NEARLY_ALL = 0.9  # of the episodes
_ENOUGH_SURVIVORS = 4  # episodes that clear a task, if they are the greater part
_MOST_STEPS = 1000  # after which the watch ends with no verdict


class FirstStepWatch:
    """Counts the first episodes that end at their first step, until it can tell.

    Args:
        sim: It brings the counts to the host. On a GPU they arrive a step or two late.
        keys: The config key of each termination.
    """

    def __init__(self, sim: Backend, keys: Sequence[str]) -> None:
        self.is_over = not keys
        self._keys = keys
        self._steps = 0
        # Episodes that took a first step, those that ended there, and those by each term.
        self._counts = torch.zeros(2 + len(keys), dtype=torch.long, device=sim.device)
        self._read_counts = sim.host_reader(self._counts)

    def count(self, episode_length: Tensor, values: Tensor) -> None:
        """Take a step's episode lengths, (num_envs,), and terminations, (terms, num_envs)."""
        is_first = (episode_length == 1).unsqueeze(0)
        by_term = values & is_first
        self._counts += torch.cat([is_first, by_term.any(0, keepdim=True), by_term]).sum(1)
        self._steps += 1

        begun, ended, *ended_by_term = self._read_counts().tolist()
        is_doomed = begun >= _LEAST_EPISODES and ended >= _NEARLY_ALL * begun
        is_ordinary = begun - ended >= max(_ENOUGH_SURVIVORS, ended)
        self.is_over = is_doomed or is_ordinary or self._steps >= _MOST_STEPS
        if is_doomed:
            self._warn(ended_by_term)

    def _warn(self, ended_by_term: list[int]) -> None:
        shares = zip(self._keys, ended_by_term, strict=True)
        culprits = [key for key, count in shares if 2 * count >= max(ended_by_term)]
        warn_once(
            f"Nearly all episodes end at their first step, by {' and '.join(culprits)}. "
            "Change that termination, or the start: the robot's `pos` and `joint_pos`, and the "
            "reset events."
        )
