"""Loops of uneven length, as arrays."""

import numpy as np


def spread(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every pair (i, k) with 0 <= k < counts[i], as an array of each.

    For the counts [2, 0, 3], they are [0, 0, 2, 2, 2] and [0, 1, 0, 1, 2].
    """
    owner = np.repeat(np.arange(len(counts)), counts)
    starts = np.cumsum(counts) - counts
    return owner, np.arange(len(owner)) - starts[owner]


def points_along(starts: np.ndarray, ends: np.ndarray, spacing: float) -> np.ndarray:
    """Points along segments, from each start to just short of its end.

    Args:
        starts: (N, 2) or (N, 3).
        ends: Likewise.
        spacing: The greatest distance between neighbours, in x and y alone.
    """
    spans = ends - starts
    counts = (np.linalg.norm(spans[:, :2], axis=1) / spacing).astype(int) + 1
    segment, step = spread(counts)
    return starts[segment] + spans[segment] * (step / counts[segment])[:, None]
