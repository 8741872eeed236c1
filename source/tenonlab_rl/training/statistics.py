"""Logged statistics as sums and counts, so that ranks and rounds pool into exact means."""

from collections.abc import Iterable

REWARD = "Training/mean_reward"
EPISODE_LENGTH = "Training/mean_episode_length"

Totals = dict[str, tuple[float, float]]
"""A sum and a count for each log key."""


def pooled(tables: Iterable[Totals]) -> Totals:
    result: Totals = {}
    for table in tables:
        for key, (total, count) in table.items():
            total_so_far, count_so_far = result.get(key, (0.0, 0.0))
            result[key] = (total_so_far + total, count_so_far + count)
    return result


def means(totals: Totals) -> dict[str, float]:
    return {key: total / count for key, (total, count) in totals.items()}
