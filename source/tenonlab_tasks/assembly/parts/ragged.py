"""Loops of uneven length, as arrays."""

import numpy as np


def spread(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every pair (i, k) with 0 <= k < counts[i], as an array of each.

    For the counts [2, 0, 3], they are [0, 0, 2, 2, 2] and [0, 1, 0, 1, 2].
    """
    owner = np.repeat(np.arange(len(counts)), counts)
    starts = np.cumsum(counts) - counts
    return owner, np.arange(len(owner)) - starts[owner]


def sample_segments(
    starts: np.ndarray, ends: np.ndarray, spacing: float, first: float = 0.0
) -> tuple[np.ndarray, np.ndarray]:
    """Evenly spaced points along segments, short of their ends, and the segment of each.

    Args:
        starts: (N, 2) or (N, 3).
        ends: Likewise.
        spacing: The greatest distance between neighbours, in x and y alone.
        first: How far a segment's first point is from its start, as a share of a step.
    """
    spans = ends - starts
    counts = (np.linalg.norm(spans[:, :2], axis=1) / spacing).astype(int) + 1
    segment, step = spread(counts)
    share = (step + first) / counts[segment]
    return starts[segment] + spans[segment] * share[:, None], segment
