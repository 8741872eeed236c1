"""The distance from a point to a mesh, for the kernels that bake its field."""

import numpy as np
import trimesh

from tenonlab.base.kernels import KERNEL_OPTIONS, wp
from tenonlab.sim.contact.box_tree import BoxTree, box_tree, nearest_distance, windings
from tenonlab.sim.contact.slivers import is_slender, rounding_errors, slenderness

wp.set_module_options(KERNEL_OPTIONS)

LEAST_ERROR = 0.0025  # cells
_LINES_ABOVE = 32.0  # the slenderness from which counting crossings beats summing solid angles
# Rows: three directions, far apart, that follow no edge of a regular mesh.
_LINES = wp.mat33(0.8513, 0.4397, 0.2861, -0.5147, 0.8069, 0.2897, -0.1031, -0.3943, 0.9133)


@wp.struct
class Surface:
    """A mesh in Warp's tree and, if its triangles are long, in a tree of oriented boxes."""

    mesh: wp.uint64
    is_slender: bool  # so that distances come from `boxes`
    boxes: BoxTree
    lines: int  # that must agree on a winding number; 0 if there are no `boxes`
    error: float  # by which a distance may be too long


class IndexedMesh:
    """Owns the `surface` of an outward-facing mesh, measured from `origin` in units of `cell`."""

    def __init__(self, mesh: trimesh.Trimesh, origin: np.ndarray, cell: float) -> None:
        vertices = (mesh.vertices - origin) / cell
        self._mesh = wp.Mesh(
            wp.array(vertices, dtype=wp.vec3, device="cpu"),
            wp.array(mesh.faces.ravel(), dtype=wp.int32, device="cpu"),
            support_winding_number=True,
        )
        self.surface = Surface()
        self.surface.mesh = self._mesh.id
        self.surface.is_slender = is_slender(mesh)
        self.surface.error = LEAST_ERROR
        if self.surface.is_slender or slenderness(mesh) > _LINES_ABOVE:
            self.surface.boxes = box_tree(vertices[mesh.faces])
            self.surface.lines = 1 if mesh.is_watertight and mesh.is_winding_consistent else 3
        if not self.surface.is_slender:
            self.surface.error = max(LEAST_ERROR, float(rounding_errors(mesh).max()) / cell)


@wp.func
def unsigned_distance(surface: Surface, point: wp.vec3, limit: float) -> float:
    """The distance, or `limit` if that is less."""
    if surface.is_slender:
        return nearest_distance(surface.boxes, point, limit)
    found = wp.mesh_query_point_no_sign(surface.mesh, point, limit)
    if not found.result:
        return limit
    nearest = wp.mesh_eval_position(surface.mesh, found.face, found.u, found.v)
    return wp.length(point - nearest)


@wp.func
def _sign_by_lines(surface: Surface, point: wp.vec3) -> float:
    """Count crossings. Only where a hole makes the counts differ are solid angles summed."""
    counts = windings(surface.boxes, point, _LINES[0])
    least = wp.min(counts)
    most = wp.max(counts)
    for line in range(1, surface.lines):
        counts = windings(surface.boxes, point, _LINES[line])
        least = wp.min(least, wp.min(counts))
        most = wp.max(most, wp.max(counts))
    if least > 0:
        return -1.0
    if most <= 0:
        return 1.0
    return wp.mesh_query_point_sign_winding_number(surface.mesh, point, 1.0e6).sign


@wp.func
def signed_distance(surface: Surface, point: wp.vec3, limit: float) -> float:
    """The distance, negative inside. The surface must be nearer than `limit`."""
    if surface.lines > 0:
        distance = unsigned_distance(surface, point, limit)
        # Within Warp's rounding of the surface, the sign is a convention, and Warp's is kept.
        if surface.is_slender or distance > LEAST_ERROR:
            return _sign_by_lines(surface, point) * distance
    found = wp.mesh_query_point_sign_winding_number(surface.mesh, point, limit)
    if not found.result:
        return limit
    nearest = wp.mesh_eval_position(surface.mesh, found.face, found.u, found.v)
    return found.sign * wp.length(point - nearest)
