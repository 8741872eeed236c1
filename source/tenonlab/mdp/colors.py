"""Domain randomisation of what cameras see."""

from dataclasses import dataclass

import torch
from torch import Tensor

from tenonlab.base.errors import ConfigError
from tenonlab.base.schema import Range
from tenonlab.env import ManagerBasedRLEnv
from tenonlab.managers.declarations import selects
from tenonlab.managers.randomizer import Field, Layer, Randomizer
from tenonlab.mdp.friction import selected_geoms
from tenonlab.sim.selection import SceneEntityCfg
from tenonlab.sim.sensors import Camera


@dataclass(kw_only=True)
class ColorRangesCfg:
    """The least and the most of each channel, from 0 to 1."""

    r: Range = (0.0, 1.0)
    """Red."""
    g: Range = (0.0, 1.0)
    """Green."""
    b: Range = (0.0, 1.0)
    """Blue."""


@selects("body", "geom")
class randomize_visual_color(Randomizer):
    """Draw one colour per env for the selected geoms. Cameras see it, and videos do not.

    Args:
        colors: A list of [r, g, b] to choose from, or ranges to draw from uniformly, such as
            `{r: [0.5, 1.0], g: [0.0, 0.2]}`. All values are from 0 to 1.
        asset_cfg: The entity, and its geoms: by their own names, or those of their bodies.
    """

    def __init__(
        self,
        env: ManagerBasedRLEnv,
        colors: list[tuple[float, float, float]] | ColorRangesCfg,
        asset_cfg: SceneEntityCfg = SceneEntityCfg("robot"),
    ) -> None:
        if not any(isinstance(each, Camera) for each in env.scene.components.values()):
            raise ConfigError("it has no effect, because only a Camera sees it. Add one.")
        self._is_a_choice = isinstance(colors, list)
        rows = (
            colors
            if isinstance(colors, list)
            else [*zip(colors.r, colors.g, colors.b, strict=True)]
        )
        if not rows or not all(0 <= value <= 1 for row in rows for value in row):
            raise ConfigError("colors must hold red, green and blue from 0 to 1, and not to 255.")
        self._colors = torch.tensor(rows, dtype=torch.float32, device=env.device)

        values = env.sim.model_field("geom_rgba")[..., :3]
        default = env.sim.model_default("geom_rgba")[:, :3]
        self.layers = [
            Layer("colour", Field(values, default), selected_geoms(env, asset_cfg), "abs")
        ]

    def __call__(self, env: ManagerBasedRLEnv, mask: Tensor) -> None:
        if self._is_a_choice:
            drawn = self._colors[env.rng.integers(0, len(self._colors) - 1)]
        else:
            drawn = env.rng.uniform(self._colors[0], self._colors[1], 3)
        (layer,) = self.layers
        layer.set(mask, drawn.unsqueeze(1))
