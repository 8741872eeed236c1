"""`evaluation.png`: which starts and goal errors ended seated, and the paths that were taken."""

from __future__ import annotations

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from torch import Tensor

from tenonlab.base.notices import warn_once
from tenonlab.base.outputs import is_foreign, picture_of_size
from tenonlab.base.pictures import new_figure, save_figure
from tenonlab.env import ManagerBasedRLEnv
from tenonlab.observer import Observer
from tenonlab_tasks.assembly.cell.parts import Parts
from tenonlab_tasks.assembly.demonstrations.paths import insertion_paths
from tenonlab_tasks.assembly.evaluation.log import goal_error
from tenonlab_tasks.assembly.mdp.success import seated

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

PICTURE_SIZE = (14.0, 3.9)  # in
MM_PER_M = 1000.0
MOST_PATHS = 40  # of each kind
SEATED_COLOUR = "C0"
FAILED_COLOUR = "C3"
DEMONSTRATION_COLOUR = "0.72"


class _Episode(NamedTuple):
    """In metres, in the socket's frame."""

    path: np.ndarray
    """(steps + 1, 3), from the start."""
    goal_error: np.ndarray
    seated: bool


class EvaluationPlot(Observer):
    """Draws an evaluation in the socket's frame, with z the way out.

    Args:
        demonstrations: Those to draw behind the paths, as the imitation reward is given them.
    """

    def __init__(self, env: ManagerBasedRLEnv, demonstrations: str | None = None) -> None:
        self._demonstrations = demonstrations
        self._episodes: list[_Episode] = []

    def begin(self, env: ManagerBasedRLEnv) -> None:
        self._goal_error = goal_error(env)
        self._path = [env.scene.get("parts", Parts).offset.clone()]
        self._running = torch.ones(env.num_envs, dtype=torch.bool, device=env.device)
        self._seated = torch.zeros_like(self._running)

    def step(self, env: ManagerBasedRLEnv) -> None:
        offset = env.scene.get("parts", Parts).offset
        self._path.append(torch.where(self._running.unsqueeze(1), offset, self._path[-1]))
        self._seated = torch.where(self._running, seated(env), self._seated)
        self._running = self._running & ~env.termination_manager.dones

    def end(self, env: ManagerBasedRLEnv) -> None:
        paths = torch.stack(self._path, dim=1).cpu().numpy()
        goal_errors = self._goal_error.cpu().numpy()
        self._episodes += map(_Episode, paths, goal_errors, self._seated.tolist())

    def write(self, env: ManagerBasedRLEnv, folder: Path) -> None:
        """Without matplotlib there is no picture."""
        if find_spec("matplotlib") is None:
            return
        path = folder / "evaluation.png"
        if is_foreign(path, picture_of_size(*PICTURE_SIZE)):
            # The scores are in by now, and are worth more than the picture.
            warn_once(f"No plot: Tenon Lab did not write {path}, so it is left as it is.")
        else:
            save_figure(self.figure(env), path)

    def figure(self, env: ManagerBasedRLEnv) -> Figure:
        parts = env.scene.get("parts", Parts)
        count = len(parts.sources)
        name = parts.sources[0].name if count == 1 else f"{count} assemblies"
        good = np.array([episode.seated for episode in self._episodes])
        figure = new_figure(*PICTURE_SIZE)
        title = f"{name}: {good.sum()} of {len(good)} evaluation episodes end seated"
        figure.suptitle(title, fontsize="medium")

        start_axes, error_axes, *side_views = figure.subplots(1, 4)
        starts = np.array([episode.path[0] for episode in self._episodes])
        _scatter(start_axes, "start offset", starts, good)
        goal_errors = np.array([episode.goal_error for episode in self._episodes])
        _scatter(error_axes, "goal error", goal_errors, good)
        demonstrations = insertion_paths(parts, self._demonstrations, env.sim.threads)
        for lateral_axis, axes in enumerate(side_views):
            self._draw_paths(axes, lateral_axis, demonstrations)

        swatch = side_views[0].plot([], [], color=DEMONSTRATION_COLOUR, label="demonstration")
        handles = [*start_axes.collections, *swatch]
        figure.legend(handles=handles, loc="outside upper right", ncols=3, frameon=False)
        for axes in figure.axes:
            axes.spines[["top", "right"]].set_visible(False)
            axes.grid(alpha=0.25)
        return figure

    def _draw_paths(self, axes: Axes, lateral_axis: int, demonstrations: Tensor) -> None:
        assemblies_in_turn = demonstrations.transpose(0, 1).flatten(0, 1)
        paths_by_colour = {
            DEMONSTRATION_COLOUR: list(assemblies_in_turn.numpy()),
            SEATED_COLOUR: [episode.path for episode in self._episodes if episode.seated],
            FAILED_COLOUR: [episode.path for episode in self._episodes if not episode.seated],
        }
        for colour, paths in paths_by_colour.items():
            for path in paths[:MOST_PATHS]:
                lateral, height = MM_PER_M * path[:, [lateral_axis, 2]].T
                axes.plot(lateral, height, color=colour, linewidth=0.7, alpha=0.6)
        axes.set_title("paths")
        axes.set_xlabel(f"{'xy'[lateral_axis]} (mm)")
        axes.set_ylabel("height above the seat (mm)")


def _scatter(axes: Axes, title: str, points: np.ndarray, good: np.ndarray) -> None:
    x, y = MM_PER_M * points[:, :2].T
    axes.scatter(x[good], y[good], s=9, c=SEATED_COLOUR, alpha=0.6, linewidths=0, label="seated")
    axes.scatter(
        x[~good], y[~good], s=22, c=FAILED_COLOUR, marker="x", linewidths=1.2, label="not seated"
    )
    axes.set(title=title, xlabel="x (mm)", ylabel="y (mm)")
    axes.set_aspect("equal", adjustable="datalim")
