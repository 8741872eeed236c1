"""Which faces of a mesh meet."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components


@dataclass(frozen=True, eq=False)
class Edges:
    """The three directed edges of every face, so that edge i belongs to face i // 3."""

    starts: np.ndarray
    ends: np.ndarray
    ids: np.ndarray  # equal for edges that join the same two vertices
    uses: np.ndarray  # how many faces share the edge

    @classmethod
    def of(cls, faces: np.ndarray) -> "Edges":
        starts, ends = faces.ravel().astype(np.int64), np.roll(faces, -1, axis=1).ravel()
        keys = (np.minimum(starts, ends) << 32) + np.maximum(starts, ends)
        _, ids, counts = np.unique(keys, return_inverse=True, return_counts=True)
        return cls(starts, ends, ids, counts[ids])


def components(count: int, ones: np.ndarray, others: np.ndarray) -> np.ndarray:
    """A label for each of `count` nodes, shared by the nodes that the links from `ones` to `others` connect."""
    links = coo_array((np.ones(len(ones), bool), (ones, others)), shape=(count, count))
    return connected_components(links, directed=False)[1]
