"""Which faces of a mesh meet."""

from dataclasses import dataclass

import numpy as np
from trimesh.geometry import faces_to_edges
from trimesh.grouping import unique_rows


@dataclass(frozen=True, eq=False)
class Edges:
    """The three directed edges of every face, so that edge i belongs to face i // 3."""

    vertices: np.ndarray  # (3F, 2) the vertex at which each edge starts, and the one where it ends
    ids: np.ndarray  # (3F,) equal for edges that join the same two vertices
    uses: np.ndarray  # (3F,) how many faces share the edge: 2 in a sound surface, 1 at a rim

    @classmethod
    def of(cls, faces: np.ndarray) -> "Edges":
        """The edges of faces (F, 3)."""
        vertices = faces_to_edges(faces)
        _, ids = unique_rows(np.sort(vertices, axis=1))
        return cls(vertices, ids, np.bincount(ids)[ids])

    @property
    def starts(self) -> np.ndarray:
        return self.vertices[:, 0]

    @property
    def ends(self) -> np.ndarray:
        return self.vertices[:, 1]
