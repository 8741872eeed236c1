"""The kernel that reads the held parts' distance fields at a caller's points."""

from tenonlab.base.kernels import KERNEL_OPTIONS, wp
from tenonlab.sim.contact.field import field_distances
from tenonlab.sim.contact.geometry import Geometry
from tenonlab.sim.contact.lanes import LANES, Vectors

wp.set_module_options(KERNEL_OPTIONS)


@wp.kernel
def held_distances(
    first: int, stride: int, geometry: Geometry, points: wp.array2d[wp.vec3], out: wp.array2d[float]
) -> None:
    world = first + stride * wp.tid()
    grid = geometry.pairs[geometry.pair_of_world[world]].held
    last = points.shape[1] - 1
    for start in range(0, last + 1, LANES):
        batch = Vectors()
        for lane in range(LANES):
            for axis in range(3):
                batch[axis, lane] = points[world, wp.min(start + lane, last)][axis]
        distances, _directions = field_distances(geometry.fields, grid, batch)
        for index in range(start, wp.min(start + LANES, last + 1)):
            out[world, index] = distances[index - start]
