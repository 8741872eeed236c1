"""All the pairs of a scene, packed into the arrays that the kernels read."""

from collections.abc import Sequence

import numpy as np

from tenonlab.base.kernels import wp
from tenonlab.sim.contact.cfg import ContactCfg
from tenonlab.sim.contact.field import Fields, Grid, pack_fields, to_device
from tenonlab.sim.contact.lanes import Numbers, Vectors
from tenonlab.sim.contact.point_tree import PointTree, point_tree
from tenonlab.sim.contact.shape import PartPair, Shape
from tenonlab.sim.contact.surface import box_points
from tenonlab.sim.contact.tolerances import Tolerances, pack_tolerances


@wp.struct
class Box:
    """A box of the gripper, in the held part's frame."""

    pose: wp.transform
    half: wp.vec3


@wp.struct
class Pair:
    """Where one pair's data lie in `Geometry`. A root is the first block of a point tree."""

    held: Grid
    fixed: Grid
    held_root: int
    gripper_root: int
    fixed_root: int
    first_box: int
    boxes: int
    tolerances: Tolerances


@wp.struct
class Geometry:
    fields: Fields
    # The arrays of every `PointTree`, end to end.
    centres: wp.array[Vectors]
    radii: wp.array[Numbers]
    normals: wp.array[Vectors]
    tangents: wp.array2d[Vectors]
    children: wp.array[int]
    boxes: wp.array[Box]
    pairs: wp.array[Pair]
    pair_of_world: wp.array[int]


def pack(
    pairs: Sequence[PartPair], pair_of_world: np.ndarray, cfg: ContactCfg, device: str
) -> Geometry:
    """The pairs on `device`. A shape that several pairs share has its field packed once."""
    shapes = _distinct_shapes(pairs)
    fields, grids = pack_fields([shape.field for shape in shapes], device)
    grid_of = dict(zip(shapes, grids, strict=True))

    entries = []
    trees: list[PointTree] = []
    boxes: list[Box] = []
    blocks = 0
    for pair in pairs:
        own_cfg = pair.cfg or cfg
        gripper = point_tree(*box_points(pair.held_boxes, own_cfg.box_point_spacing))
        entry = Pair()
        entry.held = grid_of[pair.held]
        entry.fixed = grid_of[pair.fixed]
        entry.held_root = blocks
        entry.gripper_root = entry.held_root + pair.held.points.blocks
        entry.fixed_root = entry.gripper_root + gripper.blocks
        entry.first_box = len(boxes)
        entry.boxes = len(pair.held_boxes)
        entry.tolerances = pack_tolerances(own_cfg)
        entries.append(entry)
        trees += [pair.held.points, gripper, pair.fixed.points]
        boxes += [_box(row) for row in pair.held_boxes]
        blocks = entry.fixed_root + pair.fixed.points.blocks

    geometry = Geometry()
    geometry.fields = fields
    geometry.centres = to_device([tree.centres for tree in trees], Vectors, device)
    geometry.radii = to_device([tree.radii for tree in trees], Numbers, device)
    geometry.normals = to_device([tree.normals for tree in trees], Vectors, device)
    geometry.tangents = to_device([tree.tangents for tree in trees], Vectors, device)
    geometry.children = to_device([tree.children for tree in trees], wp.int32, device)
    geometry.boxes = wp.array(boxes or [Box()], dtype=Box, device=device)
    geometry.pairs = wp.array(entries, dtype=Pair, device=device)
    geometry.pair_of_world = wp.array(pair_of_world, dtype=wp.int32, device=device)
    return geometry


def _distinct_shapes(pairs: Sequence[PartPair]) -> list[Shape]:
    shapes = []
    for pair in pairs:
        shapes += [pair.held, pair.fixed]
    return list(dict.fromkeys(shapes))


def _box(row: np.ndarray) -> Box:
    xyzw = row[[4, 5, 6, 3]] / np.linalg.norm(row[3:7])
    box = Box()
    box.pose = wp.transform(wp.vec3(*row[:3]), wp.quat(*xyzw))
    box.half = wp.vec3(*row[7:])
    return box
