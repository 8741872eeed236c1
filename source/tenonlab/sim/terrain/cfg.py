"""The keys of `task.scene.terrain`, under Isaac Lab's names. Lengths are in m."""

import math
from dataclasses import dataclass, field, fields
from typing import ClassVar, Literal

from tenonlab.base.errors import BadKeyError
from tenonlab.base.schema import Range, require_finite, require_positive

Kind = Literal[
    "flat",
    "pyramid_stairs",
    "pyramid_stairs_inv",
    "random_grid",
    "random_uniform",
    "pyramid_slope",
    "pyramid_slope_inv",
    "wave",
    "height_map",
]

_STAIRS = {"step_height_range": None, "step_width": 0.3, "platform_width": 3.0, "border_width": 1.0}
_SLOPE = {"slope_range": None, "platform_width": 2.0, "border_width": 0.25}
# Each kind's keys, with their defaults. One whose default is None must be given.
_KEYS: dict[Kind, dict[str, object]] = {
    "flat": {},
    "pyramid_stairs": {**_STAIRS},
    "pyramid_stairs_inv": {**_STAIRS},
    "random_grid": {"grid_height_range": None, "grid_width": 0.45, "platform_width": 2.0},
    "random_uniform": {"noise_range": None, "noise_step": 0.02, "border_width": 0.25},
    "pyramid_slope": {**_SLOPE},
    "pyramid_slope_inv": {**_SLOPE},
    "wave": {"amplitude_range": None, "num_waves": 4, "border_width": 0.25},
    "height_map": {"file": None, "scale_range": (1.0, 1.0)},
}
_RISES = ("step_height_range", "grid_height_range", "noise_range", "amplitude_range")
_HIGHEST_RISE = 2.0  # m. A higher one was most likely given in centimetres.
_STEEPEST = 3.0  # A steeper slope was most likely given in degrees.


@dataclass(kw_only=True)
class SubTerrainCfg:
    """One kind of tile. A `*_range` goes from the easiest level to the hardest."""

    type: Kind
    proportion: float = 1.0
    """Its share of the columns, against the other kinds'."""
    border_width: float | None = None
    """The level ground round the tile's edge."""
    platform_width: float | None = None
    """The level square in the middle, on which episodes begin."""
    step_height_range: Range | None = None
    step_width: float | None = None
    grid_height_range: Range | None = None
    """Each box's top is up to this much above or below zero."""
    grid_width: float | None = None
    noise_range: Range | None = None
    noise_step: float | None = None
    slope_range: Range | None = None
    """Rise over run."""
    amplitude_range: Range | None = None
    num_waves: int | None = None
    file: str | None = None
    scale_range: Range | None = None
    """What the file's values are multiplied by. An image's are from 0 to 1."""

    def __post_init__(self) -> None:
        own = _KEYS[self.type]
        for name in [key.name for key in fields(self) if key.default is None]:
            value = getattr(self, name)
            if value is not None and name not in own:
                known = ", ".join(["proportion", *own])
                raise BadKeyError(name, f"means nothing for {self.type}. Its keys are {known}.")
            if value is None and name in own:
                if own[name] is None:
                    raise BadKeyError(name, f"is missing, and {self.type} needs it.")
                setattr(self, name, own[name])
        require_positive(self, "proportion", "step_width", "grid_width", "noise_step", "num_waves")
        require_finite(self, "scale_range")
        for name in ("border_width", "platform_width"):
            _require_within(self, name, math.inf, "")
        for name in _RISES:
            least = -_HIGHEST_RISE if name == "noise_range" else 0.0
            _require_within(self, name, _HIGHEST_RISE, " Give it in metres.", least)
        _require_within(self, "slope_range", _STEEPEST, " Give it as rise over run.")


@dataclass(kw_only=True)
class TerrainCfg:
    """`task.scene.terrain`: tiles in rows along x and columns along y, about the world's origin."""

    sub_terrains: dict[str, SubTerrainCfg] = field(default_factory=dict)
    size: tuple[float, float] = (8.0, 8.0)
    """Of one tile."""
    num_rows: int = 10
    """A row is a level, and the first is the easiest."""
    num_cols: int = 20
    """A column is of one kind."""
    difficulty_range: Range = (0.0, 1.0)
    max_init_terrain_level: int | None = None
    """Each env begins on a level from 0 to this one. Null: on any."""
    horizontal_scale: float = 0.1
    """The spacing of the heights of slopes, noise, waves and height maps."""
    slope_threshold: float | None = None
    """Where those are steeper than this, they get a vertical wall."""
    seed: int | None = None
    """Null: the env's, so that each run and each evaluation has tiles of its own."""

    left_out: ClassVar[dict[str, str]] = {
        "vertical_scale": "Heights are not rounded.",
        "border_width": "The level ground round the tiles has no end.",
        "curriculum": "Rows are always levels, and the term terrain_levels_vel moves between them.",
    }

    def __post_init__(self) -> None:
        require_positive(self, "num_rows", "num_cols", "horizontal_scale", "slope_threshold")
        _require_within(self, "difficulty_range", 1.0, "")
        _require_within(self, "seed", math.inf, "")
        _require_within(self, "max_init_terrain_level", math.inf, "")
        if not all(0 < side < math.inf for side in self.size):
            raise BadKeyError("size", f"must be two lengths above 0, and is {list(self.size)}.")
        if not self.sub_terrains:
            raise BadKeyError("sub_terrains", "is empty. Add one, such as {level: {type: flat}}.")


def _require_within(cfg: object, name: str, most: float, cure: str, least: float = 0.0) -> None:
    value = getattr(cfg, name)
    numbers = value if isinstance(value, tuple) else [value or 0]
    if not all(least <= number <= most and number != math.inf for number in numbers):
        bounds = "finite and 0 or more" if most == math.inf else f"from {least:g} to {most:g}"
        shown = list(value) if isinstance(value, tuple) else value
        is_too_large = max(map(abs, numbers)) > most
        raise BadKeyError(name, f"must be {bounds}, and is {shown}.{cure if is_too_large else ''}")
