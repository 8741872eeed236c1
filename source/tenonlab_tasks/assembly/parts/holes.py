"""Lids for the small holes in a surface.

trimesh's `fill_holes` would not do: it needs networkx, and goes by a hole's number of edges, not by
its area or by whether it is a crack round a real bore.
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from tenonlab_tasks.assembly.parts.edges import Edges
from tenonlab_tasks.assembly.parts.polygons import triangulate, vector_areas
from tenonlab_tasks.assembly.parts.ragged import spread

_MAX_HOLE = 0.02  # of the area of the patch around it
_MAX_MISSING_FACE = 0.25  # likewise, for a hole of three or four edges
# A rim with another this near all round borders a crack, and may ring a real bore.
_CRACK_WIDTH = 0.1  # of the rim's width
_MAX_POINTS_PER_EDGE = 63


@dataclass(frozen=True, eq=False)
class Lids:
    """The faces that would close a surface's small holes."""

    faces: np.ndarray  # (L, 3) indices of the surface's vertices
    patch: np.ndarray  # (L,) the patch that each face joins
    count: int  # of the holes that they close
    open_area: float  # m², of the holes that are too large to close


def make_lids(vertices: np.ndarray, faces: np.ndarray, patch: np.ndarray) -> Lids:
    """Find the holes of a surface, and make a lid for each small one.

    Args:
        vertices: (V, 3) in metres.
        faces: (F, 3) indices of vertices. Each patch is wound one way.
        patch: (F,) the patch of each face.
    """
    edges = Edges.of(faces)
    open_edges = np.flatnonzero(edges.uses == 1)
    # A lid runs against its rim, so the edges are followed from end to start.
    loops = _loops(edges.ends[open_edges], edges.starts[open_edges])
    rims = [open_edges[loop] for loop in loops]
    outlines = [vertices[edges.ends[rim]] for rim in rims]
    normals = np.reshape([_vector_area(outline) for outline in outlines], (-1, 3))
    areas = np.linalg.norm(normals, axis=1)
    cracks = _are_cracks(outlines, areas)
    patch_areas = np.bincount(patch, np.linalg.norm(vector_areas(vertices[faces]), axis=1))

    lid_faces = [np.zeros((0, 3), int)]
    lid_patches = [np.zeros(0, int)]
    num_lids = 0
    open_area = 0.0
    crack_normal = np.zeros(3)
    for rim, normal, area, is_crack in zip(rims, normals, areas, cracks, strict=True):
        around = patch[rim // 3]
        max_share = _MAX_MISSING_FACE if len(rim) <= 4 else _MAX_HOLE
        if is_crack:
            crack_normal += normal  # The two sides of a true crack cancel.
        elif area > max_share * patch_areas[around].min():
            open_area += area
        elif len(rim) >= 3:
            lid = triangulate(vertices, edges.ends[rim], np.array([len(rim)]))
            lid_faces.append(lid)
            lid_patches.append(np.full(len(lid), around[0]))
            num_lids += 1
    return Lids(
        faces=np.vstack(lid_faces),
        patch=np.concatenate(lid_patches),
        count=num_lids,
        open_area=float(open_area + np.linalg.norm(crack_normal)),
    )


def _vector_area(outline: np.ndarray) -> np.ndarray:
    spokes = outline - outline[0]
    return np.cross(spokes[:-1], spokes[1:]).sum(axis=0) / 2


def _are_cracks(outlines: list[np.ndarray], areas: np.ndarray) -> list[bool]:
    """For each outline, whether others run beside it all the way round, at any vertices."""
    if not outlines:
        return []
    starts = np.vstack(outlines)
    ends = np.vstack([np.roll(outline, -1, axis=0) for outline in outlines])
    spans = ends - starts
    outline_of_edge, _ = spread(np.array([len(outline) for outline in outlines]))
    reaches = _CRACK_WIDTH * np.sqrt(areas)[outline_of_edge]

    # Points along every edge, about half a reach apart. An odd number has one at the middle.
    wanted = 2 * np.linalg.norm(spans, axis=1) / (reaches + 1e-9)
    counts = np.minimum(wanted, _MAX_POINTS_PER_EDGE).astype(int) | 1
    edge, step = spread(counts)
    points = KDTree(starts[edge] + spans[edge] * ((step + 0.5) / counts[edge])[:, None])
    outline_of_point = outline_of_edge[edge]

    is_crack = [True] * len(outlines)
    for middle, reach, own in zip((starts + ends) / 2, reaches, outline_of_edge, strict=True):
        if is_crack[own]:
            neighbours = outline_of_point[points.query_ball_point(middle, reach)]
            is_crack[own] = bool((neighbours != own).any())
    return is_crack


def _loops(starts: np.ndarray, ends: np.ndarray) -> list[list[int]]:
    """Closed chains of directed edges that pass no vertex twice. Other edges are left out."""
    unused_edges_from: dict[int, list[int]] = {}
    for edge, start in enumerate(starts.tolist()):
        unused_edges_from.setdefault(start, []).append(edge)

    loops = []
    for vertex in starts.tolist():
        chain: list[int] = []
        place_in_chain: dict[int, int] = {}
        while unused_edges_from.get(vertex):
            place_in_chain[vertex] = len(chain)
            chain.append(unused_edges_from[vertex].pop())
            vertex = int(ends[chain[-1]])
            if vertex not in place_in_chain:
                continue
            # The chain has met itself. Cut the loop off, and go on from here.
            loop_start = place_in_chain[vertex]
            loops.append(chain[loop_start:])
            del chain[loop_start:]
            for edge in loops[-1]:
                del place_in_chain[int(starts[edge])]
    return loops
