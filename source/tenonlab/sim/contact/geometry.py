"""All the pairs of a scene, packed into the arrays that the kernels read."""

from collections.abc import Sequence

import numpy as np

from tenonlab.base.kernels import wp
from tenonlab.sim.contact.field import Fields, Grid, pack_fields, to_device
from tenonlab.sim.contact.shape import PartPair
from tenonlab.sim.contact.surface import box_points, point_tree


@wp.struct
class Box:
    pose: wp.transform
    half: wp.vec3


@wp.struct
class Pair:
    """Where one pair's data lie in `Geometry`. Each range is (first, one past the last)."""

    held: Grid
    fixed: Grid
    held_nodes: wp.vec2i  # the held mesh's tree, then that of its boxes
    fixed_nodes: wp.vec2i
    boxes: wp.vec2i


@wp.struct
class Geometry:
    fields: Fields
    spheres: wp.array[wp.vec4]
    sizes: wp.array[int]
    boxes: wp.array[Box]
    pairs: wp.array[Pair]
    pair_of_world: wp.array[int]


def pack(pairs: Sequence[PartPair], pair_of_world: np.ndarray, device: str) -> Geometry:
    shapes = list(dict.fromkeys(shape for pair in pairs for shape in (pair.held, pair.fixed)))
    geometry = Geometry()
    geometry.fields, grids = pack_fields([shape.field for shape in shapes], device)
    trees, entries, nodes = [], [], 0
    boxes: list[Box] = []
    for pair in pairs:
        own = [pair.held.points, point_tree(box_points(pair.held_boxes)), pair.fixed.points]
        ends = (nodes + np.cumsum([len(tree.sizes) for tree in own])).tolist()
        entry = Pair()
        entry.held, entry.fixed = grids[shapes.index(pair.held)], grids[shapes.index(pair.fixed)]
        entry.held_nodes, entry.fixed_nodes = wp.vec2i(nodes, ends[1]), wp.vec2i(ends[1], ends[2])
        entry.boxes = wp.vec2i(len(boxes), len(boxes) + len(pair.held_boxes))
        entries.append(entry)
        boxes += [_box(row) for row in pair.held_boxes]
        trees += own
        nodes = ends[2]
    geometry.spheres = to_device([tree.spheres for tree in trees], wp.vec4, device)
    geometry.sizes = to_device([tree.sizes for tree in trees], wp.int32, device)
    geometry.boxes = wp.array(boxes or [Box()], dtype=Box, device=device)
    geometry.pairs = wp.array(entries, dtype=Pair, device=device)
    geometry.pair_of_world = wp.array(pair_of_world, dtype=wp.int32, device=device)
    return geometry


def _box(row: np.ndarray) -> Box:
    box = Box()
    box.pose = wp.transform(wp.vec3(*row[:3]), wp.quat(*(row[[4, 5, 6, 3]] / np.linalg.norm(row[3:7]))))
    box.half = wp.vec3(*row[7:])
    return box
