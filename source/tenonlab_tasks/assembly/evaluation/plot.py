"""`evaluation.png`: which starts and goal errors led to a seated plug, and the paths over the demonstrations."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tenonlab.base.pictures import new_figure, save_figure
from tenonlab.env import ManagerBasedRLEnv
from tenonlab_tasks.assembly.demonstrations.recording import insertion_paths
from tenonlab_tasks.assembly.evaluation.log import start_of_episodes
from tenonlab_tasks.assembly.mdp.success import seated

_MM = 1000.0
_MOST_PATHS = 40  # of each kind
_SEATED, _FAILED, _DEMONSTRATED = "C0", "C3", "0.72"


class EvaluationPlot:
    """A watcher of an evaluation. Everything is in the socket's frame, with z the way out."""

    def __init__(self, env: ManagerBasedRLEnv, demonstrations: str | None = None) -> None:
        self._given = demonstrations
        self._rounds: list[dict[str, Tensor]] = []

    def begin(self, env: ManagerBasedRLEnv) -> None:
        self._start = {
            key: value.clone() for key, value in start_of_episodes(env.scene["parts"]).items()
        }
        self._path = [self._start["start_offset"]]
        self._running = torch.ones(env.num_envs, dtype=torch.bool, device=env.device)
        self._seated = ~self._running

    def step(self, env: ManagerBasedRLEnv) -> None:
        self._path.append(
            torch.where(self._running.unsqueeze(1), env.scene["parts"].offset, self._path[-1])
        )
        self._seated = torch.where(self._running, seated(env), self._seated)
        self._running = self._running & ~env.termination_manager.dones

    def end(self, env: ManagerBasedRLEnv) -> None:
        self._rounds.append(
            self._start | {"path": torch.stack(self._path, dim=1), "seated": self._seated}
        )

    def write(self, env: ManagerBasedRLEnv, folder: Path) -> None:
        """Without matplotlib there is no picture."""
        if find_spec("matplotlib") is not None:
            save_figure(self.figure(env), folder / "evaluation.png")

    def figure(self, env: ManagerBasedRLEnv) -> Any:
        longest = max(played["path"].shape[1] for played in self._rounds)
        paths = [
            p["path"][:, torch.arange(longest).clamp(max=p["path"].shape[1] - 1)]
            for p in self._rounds
        ]
        rounds = {
            key: [played[key] for played in self._rounds] for key in (*self._start, "seated")
        } | {"path": paths}
        data = {key: torch.cat(values).cpu().numpy() for key, values in rounds.items()}
        parts, good = env.scene["parts"], data["seated"]
        shown = (
            insertion_paths(parts, self._given, env.sim.threads)
            .transpose(0, 1)
            .flatten(0, 1)
            .numpy()
        )

        figure = new_figure(14.0, 3.9)
        name = (
            parts.sources[0].name if len(parts.sources) == 1 else f"{len(parts.sources)} assemblies"
        )
        figure.suptitle(
            f"{name}: {good.sum()} of {len(good)} evaluation episodes end seated", fontsize="medium"
        )
        starts, errors, *sides = figure.subplots(1, 4)
        _scatter(starts, "start offset", data["start_offset"], good)
        _scatter(errors, "goal error", data["goal_error"], good)
        for axis, axes in enumerate(sides):
            for group, color in (
                (shown, _DEMONSTRATED),
                (data["path"][good], _SEATED),
                (data["path"][~good], _FAILED),
            ):
                some = _MM * group[:_MOST_PATHS]
                axes.plot(some[..., axis].T, some[..., 2].T, color=color, linewidth=0.7, alpha=0.6)
            axes.set(
                title="paths", xlabel=f"{'xy'[axis]} (mm)", ylabel="height above the seat (mm)"
            )
        demonstration = sides[0].plot([], [], color=_DEMONSTRATED, label="demonstration")
        figure.legend(
            handles=[*starts.collections, *demonstration],
            loc="outside upper right",
            ncols=3,
            frameon=False,
        )
        for axes in figure.axes:
            axes.spines[["top", "right"]].set_visible(False)
            axes.grid(alpha=0.25)
        return figure


def _scatter(axes: Any, title: str, points: np.ndarray, good: np.ndarray) -> None:
    axes.scatter(
        *_MM * points[good, :2].T, s=9, color=_SEATED, alpha=0.6, linewidths=0, label="seated"
    )
    axes.scatter(
        *_MM * points[~good, :2].T,
        s=22,
        color=_FAILED,
        marker="x",
        linewidths=1.2,
        label="not seated",
    )
    axes.set(title=title, xlabel="x (mm)", ylabel="y (mm)")
    axes.set_aspect("equal", adjustable="datalim")
