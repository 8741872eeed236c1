"""The terrain as meshes: the tiles round one env for a video, or all of them for cameras."""

import mujoco
import numpy as np

from tenonlab.sim.blueprint import add_visual_mesh
from tenonlab.sim.ground import GROUND
from tenonlab.sim.terrain.layout import Layout
from tenonlab.sim.view.scenery import SCENERY

_REACH = 24.0  # m from the env's origin, along x and y
_LEVEL_LAND = 200.0  # m beyond the tiles
_TREAD_COLOURS = ((0.8, 0.82, 0.84, 1.0), (0.72, 0.75, 0.78, 1.0))
_WALL_COLOUR = (0.46, 0.5, 0.56, 1.0)
_BAND = 0.1  # m of height in one colour, so that a slope shows as contours do
_FLUSH = 1e-5  # m


def show_terrain(spec: mujoco.MjSpec, layout: Layout, origin: np.ndarray) -> None:
    """Add the ground near `origin` to a spec that is only drawn, and sink its plane beneath."""
    _show(spec, *triangles(layout, origin[:2], _REACH))


def show_whole_terrain(spec: mujoco.MjSpec, layout: Layout) -> None:
    """The same for all of the ground, with the level land round it."""
    half = np.abs(layout.start).max() + 2 * layout.cell
    treads, walls = triangles(layout, np.zeros(2), half)
    low = treads[..., :2].min(axis=(0, 1))
    high = treads[..., :2].max(axis=(0, 1))
    inner = np.array([[*low, 0], [high[0], low[1], 0], [*high, 0], [low[0], high[1], 0]])
    outer = inner + np.sign(inner) * _LEVEL_LAND
    land = _quads(inner, outer, np.roll(outer, -1, axis=0), np.roll(inner, -1, axis=0))
    _show(spec, np.concatenate([treads, land]), walls)


def _show(spec: mujoco.MjSpec, treads: np.ndarray, walls: np.ndarray) -> None:
    spec.geom(GROUND).pos[2] = treads[..., 2].min() - 0.01
    bands = np.floor(treads[..., 2].mean(axis=1) / _BAND + 0.01) % 2
    parts = [(treads[bands == band], colour) for band, colour in enumerate(_TREAD_COLOURS)]
    for index, (part, colour) in enumerate([*parts, (walls, _WALL_COLOUR)]):
        if len(part) > 1:
            vertices = part.reshape(-1, 3)
            faces = np.arange(len(vertices)).reshape(-1, 3)
            add_visual_mesh(spec, "world", f"{SCENERY}{GROUND}/{index}", vertices, faces, colour)


def triangles(layout: Layout, centre: np.ndarray, reach: float) -> tuple[np.ndarray, np.ndarray]:
    """The treads and the walls in a square, each (F, 3, 3) in m, anticlockwise from outside."""
    first = np.floor((centre - reach - layout.start) / layout.cell).astype(int)
    count = round(2 * reach / layout.cell)
    rows = first[0] + np.arange(count)
    columns = first[1] + np.arange(count)
    corners = layout.corners.take(rows, 0, mode="clip").take(columns, 1, mode="clip")
    corners[(rows < 0) | (rows >= layout.corners.shape[0])] = 0
    corners[:, (columns < 0) | (columns >= layout.corners.shape[1])] = 0

    # (X, Y, 2, 2, 3): each cell's corners, by their step along x and along y.
    points = np.empty((count, count, 2, 2, 3), np.float32)
    points[..., 0] = layout.start[0] + layout.cell * (rows[:, None, None, None] + [[0], [1]])
    points[..., 1] = layout.start[1] + layout.cell * (columns[:, None, None] + [0, 1])
    points[..., 2] = corners.reshape(count, count, 2, 2)
    across_y = points.transpose(1, 0, 3, 2, 4)
    return _treads(points), np.concatenate([_walls(points), _walls(across_y)[:, ::-1]])


def _treads(points: np.ndarray) -> np.ndarray:
    """A run of level cells along y is one rectangle."""
    heights = points[..., 2].reshape(*points.shape[:2], 4)
    is_level = np.ptp(heights, axis=2) < _FLUSH
    is_even = np.abs(np.diff(heights[..., 0], axis=1)) < _FLUSH
    goes_on = is_level[:, 1:] & is_level[:, :-1] & is_even
    firsts = points[np.pad(~goes_on, ((0, 0), (1, 0)), constant_values=True)]
    lasts = points[np.pad(~goes_on, ((0, 0), (0, 1)), constant_values=True)]
    return _quads(firsts[:, 0, 0], firsts[:, 1, 0], lasts[:, 1, 1], lasts[:, 0, 1])


def _walls(points: np.ndarray) -> np.ndarray:
    """Those between each cell and the next along the first axis."""
    near = points[:-1, :, 1]
    far = points[1:, :, 0]
    differs = np.abs(near[..., 2] - far[..., 2]).max(axis=2) > _FLUSH
    near = near[differs]
    far = far[differs]
    faces = _quads(near[:, 0], far[:, 0], far[:, 1], near[:, 1])
    sides = np.cross(faces[:, 1] - faces[:, 0], faces[:, 2] - faces[:, 0])
    return faces[np.abs(sides).max(axis=1) > 0]


def _quads(a: np.ndarray, b: np.ndarray, c: np.ndarray, d: np.ndarray) -> np.ndarray:
    return np.concatenate([np.stack([a, b, c], axis=1), np.stack([a, c, d], axis=1)])
