"""Success rates, with Wilson's confidence interval, which stays true near 0 and 1."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tenonlab_tasks.assembly.report.episodes import Episode

Z_95 = 1.959964  # standard deviations that hold 95% of a normal distribution
MOST_BINS = 6
FEWEST_IN_A_BIN = 20


class Rate(NamedTuple):
    successes: int
    trials: int

    @classmethod
    def of(cls, episodes: Sequence[Episode]) -> "Rate":
        return cls(sum(episode.seated for episode in episodes), len(episodes))

    @property
    def share(self) -> float:
        return self.successes / self.trials

    @property
    def interval(self) -> tuple[float, float]:
        """The lowest and the highest true rate, at 95% confidence."""
        added = Z_95**2
        middle = (self.successes + added / 2) / (self.trials + added)
        spread = Z_95 * math.sqrt(self.successes * (1 - self.share) + added / 4)
        half_width = spread / (self.trials + added)
        return max(middle - half_width, 0.0), min(middle + half_width, 1.0)


def by_goal_error(episodes: Sequence[Episode]) -> list[tuple[float, Rate]]:
    """The mean error in m and the rate of each bin. The bins hold equal numbers of episodes."""
    errors = np.array([episode.goal_error for episode in episodes])
    count = min(len(errors) // FEWEST_IN_A_BIN, MOST_BINS, len(np.unique(errors.round(6))))
    bins = np.array_split(errors.argsort(kind="stable"), max(count, 1))
    return [(float(errors[own].mean()), Rate.of([episodes[i] for i in own])) for own in bins]
