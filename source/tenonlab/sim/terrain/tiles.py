"""The shape of one tile, of each kind, at a difficulty from 0 to 1.

The shapes are Isaac Lab's. Each is given as cells, and each cell has four corner heights of its
own. So where two neighbours differ there is a vertical wall, and a stair has a true edge.
"""

import math
from functools import cached_property

import numpy as np
from scipy.ndimage import map_coordinates

from tenonlab.base.errors import BadKeyError, FileError
from tenonlab.base.schema import Range
from tenonlab.sim.terrain.cfg import SubTerrainCfg, TerrainCfg
from tenonlab.sim.terrain.height_map import read_height_map

_ROUNDING = 1e-6
_HIGHEST_MAP = 1000.0  # m. Beyond it, float32 could not place a foot to a tenth of a millimetre.
_CORNERS = ((0, 0), (0, 1), (1, 0), (1, 1))  # as steps along x and y


class TileMaker:
    """Makes the tiles of one entry of `sub_terrains`.

    Args:
        cfg: The entry.
        terrain: The keys that all entries share.
        split: A cell's side is `horizontal_scale` divided by this.
    """

    def __init__(self, cfg: SubTerrainCfg, terrain: TerrainCfg, split: int) -> None:
        self._cfg = cfg
        self._terrain = terrain
        self._split = split
        self._size = np.array(terrain.size)
        self._border = cfg.border_width or 0.0
        self._platform = cfg.platform_width or 0.0
        if self._platform + 2 * self._border >= self._size.min():
            raise BadKeyError(
                "platform_width" if self._platform else "border_width",
                f"the platform and the borders fill the whole tile of {self._size.min():g} m. "
                "Make them narrower, or the terrain's `size` larger.",
            )

        spacing = terrain.horizontal_scale
        counts = np.rint(self._size / spacing).astype(int)
        # Both are (X, Y, 2), in m from the tile's middle.
        self._nodes = _lattice(counts + 1, spacing) - self._size / 2
        self._centres = _lattice(counts * split, spacing / split) + spacing / split / 2
        self._centres -= self._size / 2

    def __call__(self, difficulty: float, random: np.random.Generator) -> np.ndarray:
        """The heights of the cells' corners in m, shape (X, Y, 4)."""
        kind = self._cfg.type.removesuffix("_inv")
        sign = 1.0 if kind == self._cfg.type else -1.0
        stepped = {"pyramid_stairs": self._stairs, "random_grid": self._boxes}
        if kind in stepped:
            return sign * stepped[kind](difficulty, random)[..., None].repeat(4, axis=2)
        smooth = {
            "flat": lambda *_: np.zeros(self._nodes.shape[:2]),
            "random_uniform": self._noise,
            "pyramid_slope": self._slope,
            "wave": self._waves,
            "height_map": self._mapped,
        }
        heights = sign * smooth[kind](difficulty, random)
        if self._border:
            heights[self._inside_border(self._nodes) < _ROUNDING] = 0.0
        return self._cells_between(heights)

    def _stairs(self, difficulty: float, _: np.random.Generator) -> np.ndarray:
        tread = self._cfg.step_width or 0.0
        run = (self._size.min() - self._platform) / 2 - self._border
        risers = math.floor(run / tread + _ROUNDING) + 2
        steps = np.ceil(self._inside_border(self._centres) / tread).clip(0, risers)
        return steps * _at(self._cfg.step_height_range, difficulty)

    def _boxes(self, difficulty: float, random: np.random.Generator) -> np.ndarray:
        width = self._cfg.grid_width or 0.0
        most = _at(self._cfg.grid_height_range, difficulty)
        counts = np.floor(self._size / width + _ROUNDING).astype(int)
        tops = np.pad(random.uniform(-most, most, counts), 1)
        # The nudge keeps a box's side off the cells' centres, where rounding would decide.
        box = np.floor(self._centres / width + counts / 2 + _ROUNDING).astype(int) + 1
        heights = tops[box[..., 0], box[..., 1]]
        heights[np.abs(self._centres).max(axis=2) < self._platform / 2] = most
        return heights

    def _noise(self, difficulty: float, random: np.random.Generator) -> np.ndarray:
        lowest = _at(self._cfg.noise_range, 0.0)
        step = self._cfg.noise_step or 0.0
        most_steps = math.floor((_at(self._cfg.noise_range, 1.0) - lowest) / step + _ROUNDING)
        if not most_steps and _at(self._cfg.noise_range, 1.0) > lowest:
            raise BadKeyError("noise_step", f"{step:g} m is more than noise_range spans. Lower it.")
        steps = min(round((_at(self._cfg.noise_range, difficulty) - lowest) / step), most_steps)
        return lowest + step * random.integers(0, steps + 1, self._nodes.shape[:2])

    def _slope(self, difficulty: float, _: np.random.Generator) -> np.ndarray:
        """The slope is as given along the x axis, and flattens towards the corners."""
        reach = self._size / 2 - self._border
        share = (1 - np.abs(self._nodes) / reach).clip(min=0).prod(axis=2)
        platform_share = (1 - self._platform / 2 / reach).prod()
        return _at(self._cfg.slope_range, difficulty) * reach[0] * share.clip(max=platform_share)

    def _waves(self, difficulty: float, _: np.random.Generator) -> np.ndarray:
        inner = self._size - 2 * self._border
        phases = (self._nodes + inner / 2) * 2 * math.pi * (self._cfg.num_waves or 0) / inner[1]
        waves = np.sin(phases[..., 0]) + np.cos(phases[..., 1])
        return _at(self._cfg.amplitude_range, difficulty) / 2 * waves

    def _mapped(self, difficulty: float, _: np.random.Generator) -> np.ndarray:
        heights = _at(self._cfg.scale_range, difficulty) * self._map
        if np.abs(heights).max() > _HIGHEST_MAP:
            raise BadKeyError(
                "scale_range",
                f"with it the file reaches {np.abs(heights).max():g} m, and the limit is "
                f"{_HIGHEST_MAP:g}. Scale its heights to metres, and bring them near 0.",
            )
        return heights

    @cached_property
    def _map(self) -> np.ndarray:
        """The file's values, stretched over the tile."""
        try:
            values = read_height_map(self._cfg.file or "")
        except FileError as error:
            raise BadKeyError("file", str(error)) from None
        places = (self._nodes / self._size + 0.5) * (np.array(values.shape) - 1)
        return map_coordinates(values, places.transpose(2, 0, 1), order=1, mode="nearest")

    def _inside_border(self, points: np.ndarray) -> np.ndarray:
        """How far each point lies inside the border, in m."""
        return (self._size / 2 - self._border - np.abs(points)).min(axis=2)

    def _cells_between(self, heights: np.ndarray) -> np.ndarray:
        """From the heights of the nodes. Splitting a cell leaves its two triangles as they are."""
        rows, columns = np.array(heights.shape) - 1
        whole = np.stack([heights[x : x + rows, y : y + columns] for x, y in _CORNERS], axis=2)
        if self._terrain.slope_threshold is not None:
            rises = np.abs(whole[..., [1, 2, 3, 3]] - whole[..., [0, 0, 1, 2]]).max(axis=2)
            is_wall = rises > self._terrain.slope_threshold * self._terrain.horizontal_scale
            whole[is_wall] = whole[is_wall].min(axis=1, keepdims=True)

        split = self._split
        places = (_lattice(np.array([split, split]), 1.0)[:, :, None] + _CORNERS) / split
        parts = np.einsum("xyc,ijkc->xiyjk", whole, corner_weights(places), optimize=True)
        return parts.reshape(rows * split, columns * split, 4)


def corner_weights(places: np.ndarray) -> np.ndarray:
    """What each corner of a cell adds to the height at places (..., 2), which are from 0 to 1."""
    x = places[..., 0]
    y = places[..., 1]
    weights = [1 - np.maximum(x, y), (y - x).clip(min=0), (x - y).clip(min=0), np.minimum(x, y)]
    return np.stack(weights, axis=-1)


def _lattice(counts: np.ndarray, spacing: float) -> np.ndarray:
    return np.indices(tuple(counts)).transpose(1, 2, 0) * spacing


def _at(bounds: Range | None, difficulty: float) -> float:
    low, high = bounds or (0.0, 0.0)
    return low + (high - low) * difficulty
