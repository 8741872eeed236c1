"""How deep two parts really overlapped, measured on the CPU after the fact.

The fields that the contact reads cannot show their own error. So they only pick the surface points
that may lie deep in the other part, and those are measured against its triangles.
"""

# mypy: disable-error-code="no-untyped-def"

import numpy as np
import trimesh

from tenonlab.base.kernels import KERNEL_OPTIONS, Launch, compile_ahead, cpu_count, wp
from tenonlab.sim.contact.cfg import DEFAULT_CFG
from tenonlab.sim.contact.distance import IndexedMesh, Surface, signed_distance, unsigned_distance
from tenonlab.sim.contact.field import field_distances
from tenonlab.sim.contact.geometry import Geometry, pack
from tenonlab.sim.contact.lanes import LANES, lane_of, repeat, rotated
from tenonlab.sim.contact.point_tree import Stack
from tenonlab.sim.contact.shape import PartPair, outward_mesh

wp.set_module_options(KERNEL_OPTIONS)

_FIELD_ERROR = 0.35  # of a field's finest cell: the most by which it rounds a corner off
_FIRST_BATCH = 16  # poses. Each batch is larger, and skips all that is no deeper than the last.
_GROWTH = 4


@wp.kernel
def _depths(
    first: int,
    stride: int,
    geometry: Geometry,
    in_held: bool,
    target: Surface,
    field_error: float,
    rotations: wp.array[wp.mat33],
    positions: wp.array[wp.vec3],
    depths: wp.array[float],
):
    """Raise each of `depths` to that of one part's deepest point in the other, the `target`."""
    item = first + stride * wp.tid()
    pair = geometry.pairs[0]
    grid = wp.where(in_held, pair.held, pair.fixed)
    pending = Stack(wp.where(in_held, pair.fixed_root, pair.held_root))
    deepest = float(depths[item])
    top = wp.int32(1)
    while top > 0:
        top -= 1
        block = pending[top]
        child = geometry.children[block]
        points = rotated(rotations[item], geometry.centres[block]) + repeat(positions[item])
        distances, _directions = field_distances(geometry.fields, grid, points)
        clearances = distances - geometry.radii[block]
        for lane in range(LANES):
            if child > 0:
                pending[top] = block + child + lane
                top += int(clearances[lane] < field_error)
            elif clearances[lane] < field_error - deepest:
                point = (lane_of(points, lane) - grid.origin) * grid.per_metre
                deepest = _deeper(target, point, deepest * grid.per_metre) * grid.cell
    depths[item] = deepest


@wp.func
def _deeper(target: Surface, point: wp.vec3, depth: float) -> float:
    """The point's depth, or `depth` if that is more. Most are ruled out before the costly sign."""
    if unsigned_distance(target, point, depth) < depth:
        return depth
    return wp.max(depth, -signed_distance(target, point, 1.0e6))


def compile_gauge() -> None:
    """Have another core compile the gauge's kernel, if that has not begun yet."""
    compile_ahead(_depths)


class OverlapGauge:
    """Measures how far either part's surface points lie inside the other's triangles.

    That is never more than the meshes' true overlap. It is less where the deepest place lies
    between two points.

    Args:
        pair: The baked parts. The gripper's boxes are left out.
        held: The mesh from which `pair.held` was baked.
        fixed: That of `pair.fixed`.
    """

    def __init__(self, pair: PartPair, held: trimesh.Trimesh, fixed: trimesh.Trimesh) -> None:
        self._geometry = pack([pair], np.zeros(1, int), DEFAULT_CFG, "cpu")
        self._targets = []
        for shape, mesh in ((pair.fixed, fixed), (pair.held, held)):
            field = shape.field
            baked = outward_mesh(mesh.vertices, mesh.faces)
            indexed = IndexedMesh(baked, field.origin, float(field.cell))
            self._targets.append((indexed, _FIELD_ERROR * field.finest_cell))

    def depths(self, poses: np.ndarray, floor: float = 0.0) -> np.ndarray:
        """(T,) m at each of the held part's `poses` (T, 4, 4), or `floor` if that is more."""
        depths = wp.full(len(poses), floor, dtype=float, device="cpu")
        for in_held, (target, error) in zip((False, True), self._targets, strict=True):
            to_target = np.linalg.inv(poses) if in_held else poses
            rotations = wp.array(to_target[:, :3, :3], dtype=wp.mat33, device="cpu")
            positions = wp.array(to_target[:, :3, 3], dtype=wp.vec3, device="cpu")
            args = [self._geometry, in_held, target.surface, error, rotations, positions, depths]
            Launch(_depths, len(poses), args, threads=cpu_count())()
        found: np.ndarray = depths.numpy()
        return found

    def deepest(self, poses: np.ndarray) -> float:
        """The greatest of `depths(poses)`, but faster: most poses are soon ruled out."""
        remaining = np.random.default_rng(0).permutation(poses)
        size = _FIRST_BATCH
        deepest = 0.0
        while len(remaining):
            deepest = float(self.depths(remaining[:size], deepest).max())
            remaining = remaining[size:]
            size *= _GROWTH
        return deepest
