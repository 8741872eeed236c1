"""All the tiles of a terrain, side by side in one array of cells."""

import math
from dataclasses import dataclass

import numpy as np

from tenonlab.base.errors import BadKeyError
from tenonlab.sim.terrain.cfg import TerrainCfg
from tenonlab.sim.terrain.tiles import TileMaker

KEY = "task.scene.terrain"
MOST_CELLS = 2**25  # of 16 bytes
_SPLITS = (1, 2, 4, 5, 10)
_ROUNDING = 1e-6
_START_REACH = 0.5  # m from a tile's middle. Its origin is as high as any ground within that.


@dataclass(frozen=True)
class Layout:
    """A terrain about the world's origin. Beyond its cells, the ground is level at height 0."""

    corners: np.ndarray
    """(X, Y, 4) m: the heights at the corners (0, 0), (0, 1), (1, 0) and (1, 1) of each cell. The
    diagonal from the first to the last parts it into two triangles."""
    cell: float
    """A cell's side, m."""
    origins: np.ndarray
    """(rows, columns, 3) m: the middle of each tile, on the ground."""
    kinds: list[str]
    """Each column's key in `sub_terrains`."""

    @property
    def start(self) -> np.ndarray:
        """(2,) m: the least x and y of the cells."""
        return -self.cell / 2 * np.array(self.corners.shape[:2])


def lay_out(cfg: TerrainCfg, seed: int) -> Layout:
    """A tile depends on its place, its keys and the seed, and on no other tile."""
    split = _split(cfg)
    cell = cfg.horizontal_scale / split
    along_x, along_y = (round(side / cell) for side in cfg.size)
    shape = (cfg.num_rows * along_x, cfg.num_cols * along_y)
    if math.prod(shape) > MOST_CELLS:
        raise BadKeyError(
            KEY,
            f"it has {math.prod(shape):,} cells of {cell:g} m, and the limit is {MOST_CELLS:,}. "
            "Give fewer or smaller tiles, or a larger horizontal_scale.",
        )

    kinds = _kinds_of_columns(cfg)
    corners = np.empty((*shape, 4), np.float32)
    tiles = corners.reshape(cfg.num_rows, along_x, cfg.num_cols, along_y, 4)
    for name, sub_terrain in cfg.sub_terrains.items():
        try:
            make = TileMaker(sub_terrain, cfg, split)
            for row, column in np.ndindex(cfg.num_rows, cfg.num_cols):
                if kinds[column] == name:
                    random = np.random.default_rng([seed, row, column])
                    share = (row + random.random()) / cfg.num_rows
                    difficulty = float(np.interp(share, (0, 1), cfg.difficulty_range))
                    tiles[row, :, column] = make(difficulty, random)
        except BadKeyError as error:
            raise BadKeyError(f"{KEY}.sub_terrains.{name}.{error.key}", error.problem) from None
    return Layout(corners, cell, _origins(tiles, cfg.size, cell), kinds)


def _split(cfg: TerrainCfg) -> int:
    """The fewest parts of `horizontal_scale` that put every edge on a cell's side."""
    if not all(_is_multiple(side, cfg.horizontal_scale) for side in cfg.size):
        problem = f"must be whole multiples of horizontal_scale, {cfg.horizontal_scale:g} m."
        raise BadKeyError(f"{KEY}.size", problem)
    lengths = {}
    for name, sub_terrain in cfg.sub_terrains.items():
        if sub_terrain.step_width:
            lengths[f"{name}.step_width"] = sub_terrain.step_width
            lengths[f"{name}.border_width"] = sub_terrain.border_width or 0.0
        if sub_terrain.grid_width:
            lengths[f"{name}.grid_width"] = sub_terrain.grid_width
    for split in _SPLITS:
        cell = cfg.horizontal_scale / split
        misfits = [key for key, length in lengths.items() if not _is_multiple(length, cell)]
        if not misfits:
            return split
    raise BadKeyError(
        f"{KEY}.sub_terrains.{misfits[0]}",
        f"{lengths[misfits[0]]:g} m would put an edge inside a cell. Make it a whole multiple of "
        f"{cell:g} m, and best of {cfg.horizontal_scale / 2:g} m.",
    )


def _is_multiple(length: float, unit: float) -> bool:
    return math.isclose(length / unit, round(length / unit), rel_tol=_ROUNDING)


def _kinds_of_columns(cfg: TerrainCfg) -> list[str]:
    """In proportion, except that each kind gets a column."""
    names = list(cfg.sub_terrains)
    if cfg.num_cols < len(names):
        raise BadKeyError(
            f"{KEY}.num_cols",
            f"{cfg.num_cols} is too few for {', '.join(names)}. Give {len(names)} or more. An "
            f"override is merged into the task's terrain: to replace that, put {KEY}=null first.",
        )
    ends = np.cumsum([sub_terrain.proportion for sub_terrain in cfg.sub_terrains.values()])
    middles = (np.arange(cfg.num_cols) + 0.5) / cfg.num_cols
    counts = np.bincount(np.searchsorted(ends / ends[-1], middles), minlength=len(names))
    for kind in np.flatnonzero(counts == 0):
        counts[counts.argmax()] -= 1
        counts[kind] = 1
    return [name for name, count in zip(names, counts, strict=True) for _ in range(count)]


def _origins(tiles: np.ndarray, size: tuple[float, float], cell: float) -> np.ndarray:
    """`tiles` is (rows, X, columns, Y, 4)."""
    rows, along_x, columns, along_y, _ = tiles.shape
    reach = math.ceil(_START_REACH / cell)
    near_x = slice(max(along_x // 2 - reach, 0), along_x // 2 + reach)
    near_y = slice(max(along_y // 2 - reach, 0), along_y // 2 + reach)
    heights = tiles[:, near_x, :, near_y].max(axis=(1, 3, 4))
    places = np.indices((rows, columns)).transpose(1, 2, 0)
    middles = (places + 0.5 - np.array([rows, columns]) / 2) * size
    return np.dstack([middles, heights])
