"""The scene's terrain: the height of the ground, and the tile on which each env begins."""

from __future__ import annotations

from functools import cache, partial
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from tenonlab.base.kernels import wp
from tenonlab.math.masks import assign
from tenonlab.sim.component import Component
from tenonlab.sim.terrain.contact import TerrainContact
from tenonlab.sim.terrain.grid import upload
from tenonlab.sim.terrain.layout import lay_out
from tenonlab.sim.terrain.proxies import replace_ground
from tenonlab.sim.terrain.visuals import show_terrain, show_whole_terrain

if TYPE_CHECKING:
    import mujoco

    from tenonlab.sim.blueprint import Blueprint
    from tenonlab.sim.scene import Scene
    from tenonlab.sim.terrain.cfg import TerrainCfg

_ANGLES = np.arange(8) * np.pi / 4
_RING = np.vstack([[0.0, 0.0], np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])])


class Terrain(Component):
    """Rough ground, which a term finds as `env.scene.terrain`. N is the number of envs.

    All envs walk on the same tiles, and never meet. A reset moves an env's floating entities to
    `env.scene.env_origins`, the middle of its tile.

    Attributes:
        cfg: The keys of `task.scene.terrain`.
        terrain_levels: (N,) each env's row. A curriculum changes it through `update_env_origins`.
        terrain_types: (N,) each env's column.
        terrain_origins: (rows, columns, 3) m: the middle of each tile, on the ground.
        kinds: Each column's key in `sub_terrains`.
    """

    def __init__(self, blueprint: Blueprint, cfg: TerrainCfg, seed: int) -> None:
        self.cfg = cfg
        self._layout = lay_out(cfg, seed if cfg.seed is None else cfg.seed)
        self.kinds = self._layout.kinds
        self._grid_on = cache(partial(upload, self._layout))
        skeletons = replace_ground(blueprint)
        if skeletons:
            blueprint.hooks.append(TerrainContact(skeletons, self._grid_on))

    def bind(self, scene: Scene) -> None:
        cfg = self.cfg
        sim = scene.sim
        self._rng = scene.rng
        self._origins = scene.env_origins
        self._roots = [entity.data.free_joint for entity in scene.entities.values()]
        self.grid = self._grid_on(str(sim.device))
        self._corners = wp.to_torch(self.grid.corners)
        self._start = self._corners.new_tensor(self._layout.start)
        self._last_cell = self._corners.new_tensor(self._corners.shape[:2]) - 1
        self._ring = self._corners.new_tensor(_RING)
        self.terrain_origins = self._corners.new_tensor(self._layout.origins)

        envs = torch.arange(sim.num_envs, device=sim.device)
        self.terrain_types = (2 * envs + 1) * cfg.num_cols // (2 * sim.num_envs)
        self.terrain_levels = scene.state.zeros("levels", dtype=torch.long)
        highest = cfg.num_rows - 1
        if cfg.max_init_terrain_level is not None:
            highest = min(highest, cfg.max_init_terrain_level)
        self.terrain_levels.copy_(scene.rng.integers(0, highest))
        scene.state.register("origins", self._origins)

    def height_at(self, points: Tensor) -> Tensor:
        """The height of the ground.

        Args:
            points: (..., 2 or 3) in the world frame, m. Only x and y count.

        Returns:
            Shape (...), in m.
        """
        in_cells = (points[..., :2] - self._start) / self._layout.cell
        cells = in_cells.floor()
        within = cells.nan_to_num().clamp(min=0).minimum(self._last_cell)
        rows, columns = within.long().unbind(-1)
        low, along_y, along_x, high = self._corners[rows, columns].unbind(-1)
        x, y = (in_cells - cells).unbind(-1)
        between = torch.where(x > y, along_x, along_y)
        height = low + (between - low) * x.maximum(y) + (high - between) * x.minimum(y)
        return height * (within == cells).all(-1)

    def height_near(self, points: Tensor, reach: float) -> Tensor:
        """`height_at` each point and eight more, `reach` metres round it. Shape (..., 9)."""
        return self.height_at(points[..., None, :2] + reach * self._ring)

    def update_env_origins(self, mask: Tensor, move_up: Tensor, move_down: Tensor) -> None:
        """Give envs another level for their next episode. Past the top, they draw one.

        Args:
            mask: The envs whose episodes have ended. All three are booleans of shape (N,).
            move_up: Those of them that go one level up.
            move_down: Those that go one down.
        """
        levels = (self.terrain_levels + move_up.long() - move_down.long()).clamp_(min=0)
        drawn = self._rng.integers(0, self.cfg.num_rows - 1)
        assign(self.terrain_levels, mask, torch.where(levels < self.cfg.num_rows, levels, drawn))

    def reset(self, mask: Tensor) -> None:
        assign(self._origins, mask, self.terrain_origins[self.terrain_levels, self.terrain_types])
        for root in filter(None, self._roots):
            assign(root.qpos[:, :3], mask, root.qpos[:, :3] + self._origins)

    def edit_visuals(self, spec: mujoco.MjSpec, index: int) -> None:
        show_terrain(spec, self._layout, np.array(self._origins[index].tolist()))

    def edit_camera_scene(self, spec: mujoco.MjSpec, index: int) -> None:
        show_whole_terrain(spec, self._layout)
