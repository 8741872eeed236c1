"""All the pairs of a scene, packed into the arrays that the kernels read."""

from collections.abc import Sequence

import numpy as np

from tenonlab.base.kernels import wp
from tenonlab.sim.contact.field import Fields, Grid, pack_fields, to_device
from tenonlab.sim.contact.lanes import Numbers, Vectors
from tenonlab.sim.contact.shape import PartPair
from tenonlab.sim.contact.surface import box_points, point_tree


@wp.struct
class Box:
    pose: wp.transform
    half: wp.vec3


@wp.struct
class Pair:
    """Where one pair's data lie in `Geometry`."""

    held: Grid
    fixed: Grid
    held_root: int
    gripper_root: int
    fixed_root: int
    first_box: int
    boxes: int


@wp.struct
class Geometry:
    fields: Fields
    centres: wp.array[Vectors]
    radii: wp.array[Numbers]
    normals: wp.array[Vectors]
    children: wp.array[int]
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
        own = [pair.held.points, point_tree(*box_points(pair.held_boxes)), pair.fixed.points]
        ends = (nodes + np.cumsum([len(tree.children) for tree in own])).tolist()
        entry = Pair()
        entry.held, entry.fixed = grids[shapes.index(pair.held)], grids[shapes.index(pair.fixed)]
        entry.held_root, entry.gripper_root, entry.fixed_root = nodes, ends[0], ends[1]
        entry.first_box, entry.boxes = len(boxes), len(pair.held_boxes)
        entries.append(entry)
        boxes += [_box(row) for row in pair.held_boxes]
        trees += own
        nodes = ends[2]
    for name, dtype in (
        ("centres", Vectors),
        ("radii", Numbers),
        ("normals", Vectors),
        ("children", wp.int32),
    ):
        setattr(geometry, name, to_device([getattr(tree, name) for tree in trees], dtype, device))
    geometry.boxes = wp.array(boxes or [Box()], dtype=Box, device=device)
    geometry.pairs = wp.array(entries, dtype=Pair, device=device)
    geometry.pair_of_world = wp.array(pair_of_world, dtype=wp.int32, device=device)
    return geometry


def _box(row: np.ndarray) -> Box:
    box = Box()
    box.pose = wp.transform(
        wp.vec3(*row[:3]), wp.quat(*(row[[4, 5, 6, 3]] / np.linalg.norm(row[3:7])))
    )
    box.half = wp.vec3(*row[7:])
    return box
