"""The height at which a plug comes to rest on its socket, for each offset and lean.

That is the upper surface of the socket as an obstacle in configuration space. With S the socket's
top as a depth image, and p the points of the leaning plug's underside,

    height(x, y) = max over p of S(x + p_x, y + p_y) - p_z
"""

import numpy as np
import trimesh
from scipy import ndimage
from scipy.spatial.transform import Rotation

PIXELS_PER_CELL = 3  # The depth images are this much finer than the table.
LATTICE = 0.0006  # m between the points that stand for a smooth face of the plug
CREASE = 0.00004  # m by which a pixel must stand out from its neighbours to be on an edge
MAX_POINTS = 6000  # of each of those two kinds
NOTHING = -1.0  # m: the depth where a ray meets no surface


def resting_heights(
    plug: trimesh.Trimesh, socket: trimesh.Trimesh, leans: np.ndarray, cell: float, cells: int
) -> np.ndarray:
    """Lower the plug from above, at each lean and each offset of a square grid.

    Args:
        plug: In the assembled pose, in m. It leaves along +z, and leans about the origin.
        socket: In the same frame.
        leans: (L, 2) rad about x and y.
        cell: The grid's spacing, in m.
        cells: The grid reaches this many cells to each side of the seat.

    Returns:
        (L, 2 cells + 1, 2 cells + 1) m above the seat, indexed by lean, x and y. It is below
        `NOTHING / 2` where the plug meets nothing.
    """
    pixel = cell / PIXELS_PER_CELL
    points = _underside(plug, pixel)
    rotations = Rotation.from_rotvec(np.pad(leans, ((0, 0), (0, 1)))).as_matrix()
    leaning = points @ rotations.transpose(0, 2, 1)
    pixels = np.rint(leaning[:, :, :2] / pixel).astype(int)

    reach = cells * PIXELS_PER_CELL
    first = pixels.min(axis=(0, 1))
    top = _top(socket.triangles, first - reach, pixels.max(axis=(0, 1)) + reach, pixel)
    return np.stack(
        [
            _dilate(top, its_pixels - first, its_points[:, 2].astype(np.float32), 2 * cells + 1)
            for its_pixels, its_points in zip(pixels, leaning, strict=True)
        ]
    )


def _dilate(top: np.ndarray, corners: np.ndarray, heights: np.ndarray, side: int) -> np.ndarray:
    """The greatest `top - height`, over the windows of `side` cells that begin at `corners`."""
    step = PIXELS_PER_CELL
    # Split by remainder, so that each window is a contiguous read.
    phases = {(i, j): top[i::step, j::step].copy() for i, j in np.ndindex(step, step)}
    result = np.full((side, side), NOTHING, np.float32)
    for (x, y), height in zip(corners.tolist(), heights, strict=True):
        phase = phases[x % step, y % step]
        window = phase[x // step : x // step + side, y // step : y // step + side]
        np.maximum(result, window - height, out=result)
    return result


def _underside(plug: trimesh.Trimesh, pixel: float) -> np.ndarray:
    """(P, 3) points that can touch from above: the edges closely, and the faces sparsely."""
    first = np.floor(plug.bounds[0, :2] / pixel).astype(int) - 1
    last = np.ceil(plug.bounds[1, :2] / pixel).astype(int) + 1
    mirrored = _top(plug.triangles * [1, 1, -1], first, last, pixel)
    solid = mirrored > NOTHING
    on_edge = solid & (ndimage.laplace(mirrored) < -CREASE)
    on_lattice = np.zeros_like(solid)
    stride = max(round(LATTICE / pixel), int(np.sqrt(solid.sum() / MAX_POINTS)), 1)
    on_lattice[::stride, ::stride] = True

    edges = np.argwhere(on_edge)
    edges = np.random.default_rng(0).permutation(edges)[:MAX_POINTS]
    chosen = np.vstack([edges, np.argwhere(solid & on_lattice)])
    return np.column_stack([(chosen + first) * pixel, -mirrored[tuple(chosen.T)]])


def _top(triangles: np.ndarray, first: np.ndarray, last: np.ndarray, pixel: float) -> np.ndarray:
    """The highest z of (T, 3, 3) triangles, at the pixels from `first` to `last` in x and y."""
    image = np.full(last - first + 1, NOTHING, np.float32)
    flat = triangles[:, :, :2] / pixel - first
    starts = np.maximum(np.ceil(flat.min(axis=1)), 0).astype(int)
    stops = np.minimum(np.floor(flat.max(axis=1)) + 1, image.shape).astype(int)
    corners = np.concatenate([flat, np.ones((len(flat), 3, 1))], axis=2)
    in_view = (starts < stops).all(axis=1) & (np.abs(np.linalg.det(corners)) > 1e-6)

    to_barycentric = np.linalg.inv(corners[in_view])
    for start, stop, (per_x, per_y, at_zero), z in zip(
        starts[in_view], stops[in_view], to_barycentric, triangles[in_view, :, 2], strict=True
    ):
        x = np.arange(start[0], stop[0])[:, None, None]
        y = np.arange(start[1], stop[1])[None, :, None]
        weights = x * per_x + y * per_y + at_zero
        window = image[start[0] : stop[0], start[1] : stop[1]]
        np.maximum(window, weights @ z, out=window, where=weights.min(axis=2) > -1e-9)
    return image
