"""The table of a `HeightMap`, from an assembly's meshes."""

from functools import lru_cache

import numpy as np
import trimesh
from scipy import ndimage

from tenonlab_tasks.assembly.cell.assembly import Assembly
from tenonlab_tasks.assembly.cell.resolution import is_tight_push
from tenonlab_tasks.assembly.cell.seat import BELOW_TOLERANCE
from tenonlab_tasks.assembly.parts.play import angular_play
from tenonlab_tasks.assembly.parts.resting import resting_heights
from tenonlab_tasks.assembly.skill.height_map import CELL, LEAN_STEP, LEANS, REACH, SIDE
from tenonlab_tasks.assembly.skill.turning_plan import faces_back

LEAST_EDGE_RADIUS = 0.002  # m
FLOOR = -0.015  # m: where a plug that meets nothing is taken to stop
LEDGE = 0.0005  # m of fall that a stroke cannot climb back
CLIFF = 0.003  # m between two leans, which means that the hole admits only one of them
CANT = 0.07  # rad
NEAR_HOLE = 12  # cells, which make 3 mm
BESIDE_VALLEY = 6  # cells along x


@lru_cache(maxsize=128)  # Training, evaluation and export each build an env.
def height_table(assembly: Assembly) -> np.ndarray:
    """(SIDE * SIDE, 2 L + 1) float32, as `HeightMap.table` holds it for one part."""
    plug, socket = _in_grip_frame(assembly)
    leans = np.outer(LEANS, [LEAN_STEP, 0.0]) + np.array([0.0, cant(assembly)])
    heights = resting_heights(plug, socket, leans, CELL, REACH).clip(min=FLOOR)
    # A fit may be tighter than the pixels, but the seat is known to be in reach.
    seat = (LEANS.index(0), REACH, REACH)
    heights[seat] = min(heights[seat], assembly.route.entry_height if assembly.route else 0.0)

    lowest = ndimage.minimum_filter(heights, size=(1, 3, 3))
    highest = ndimage.maximum_filter(heights, size=(1, 3, 3))
    barrier = _barrier(lowest[LEANS.index(0)])
    # The lean is known only to a degree or so, and less once the plug has turned in the hand.
    at_next_lean = ndimage.minimum_filter(lowest, size=(3, 1, 1))
    lowest = np.where(lowest - at_next_lean > CLIFF, at_next_lean, lowest)
    channels = np.concatenate([lowest, highest, barrier[None]])
    return np.ascontiguousarray(channels.reshape(-1, SIDE * SIDE).T)


@lru_cache(maxsize=128)
def half_width(assembly: Assembly) -> float:
    """In m, along x."""
    plug, _ = _in_grip_frame(assembly)
    return float(plug.extents[0]) / 2


def cant(assembly: Assembly) -> float:
    """In rad about y, so that the plug leads with a corner, which dips in from afar.

    A straight edge would lie on the rim until it is exactly over a tight hole.
    """
    has_corners = assembly.seat.order >= 1 and not assembly.seat.has_teeth
    return CANT if has_corners and is_tight_push(assembly) else 0.0


def edge_radius(assembly: Assembly) -> float:
    """In m: the plug's rise for each rad of lean, where it rests within 3 mm of the hole."""
    highest = _highest(assembly)
    near = slice(REACH - NEAR_HOLE, REACH + NEAR_HOLE + 1)
    back, upright, forth = (highest[near, near, LEANS.index(lean)] for lean in (-1, 0, 1))
    return max(float(np.median((back + forth) / 2 - upright)) / LEAN_STEP, LEAST_EDGE_RADIUS)


def lean_sign(assembly: Assembly) -> float:
    """1 if a leaning plug finds the hole with its low edge ahead, as a peg does. A ring gives -1.

    A lean opens a valley in the heights, which leads to the hole from one side.
    """
    leaning = _highest(assembly)[:, :, LEANS.index(1)]
    beside = np.minimum(leaning[REACH - BESIDE_VALLEY], leaning[REACH + BESIDE_VALLEY])
    valley = (beside - leaning[REACH]).clip(0.0, CELL)
    before_hole = valley[REACH - NEAR_HOLE : REACH].sum()
    past_hole = valley[REACH + 1 : REACH + NEAR_HOLE + 1].sum()
    return -1.0 if before_hole > 1.2 * past_hole else 1.0


def rim_width(assembly: Assembly) -> float:
    """In m: how far from the hole the plug can go along y before it falls off the rim."""
    along_y = _highest(assembly)[REACH, :, LEANS.index(0)]
    widths = []
    for outwards in (along_y[REACH:], along_y[REACH::-1]):
        fallen = np.maximum.accumulate(outwards) - outwards > LEDGE
        widths.append(fallen.argmax() if fallen.any() else REACH)
    return float(min(widths) * CELL)


@lru_cache(maxsize=128)
def play(assembly: Assembly) -> float:
    """In rad: how far the walls let the seated plug lean about y. A right angle at the most."""
    plug, socket = _in_grip_frame(assembly)
    depths = [0.0, min(assembly.drop, BELOW_TOLERANCE)] if assembly.through else [0.0]
    return min(max(angular_play(plug, socket, sunk) for sunk in depths), np.pi / 2)


def _in_grip_frame(assembly: Assembly) -> tuple[trimesh.Trimesh, trimesh.Trimesh]:
    """The plug, at the yaw at which it enters, and the socket."""
    yaw = assembly.grasp.yaw
    entry_yaw = 0.0
    if assembly.route is not None:
        yaw += np.pi if faces_back(np.cos(yaw), np.sin(yaw)) else 0.0
        entry_yaw = assembly.route.entry_yaw
    return _turned(assembly.plug, -yaw), _turned(assembly.socket, -yaw - entry_yaw)


def _turned(mesh: trimesh.Trimesh, yaw: float) -> trimesh.Trimesh:
    return mesh.copy().apply_transform(trimesh.transformations.rotation_matrix(yaw, [0, 0, 1]))


def _highest(assembly: Assembly) -> np.ndarray:
    return height_table(assembly)[:, len(LEANS) : 2 * len(LEANS)].reshape(SIDE, SIDE, -1)


def _barrier(heights: np.ndarray) -> np.ndarray:
    """The greatest height on the straight way from each cell to the middle one."""
    offsets = np.arange(-REACH, REACH + 1)
    shares = np.linspace(0.0, 1.0, REACH + 1)
    on_the_way = np.rint(np.outer(shares, offsets)).astype(int) + REACH
    return heights[on_the_way[:, :, None], on_the_way[:, None, :]].max(axis=0)
