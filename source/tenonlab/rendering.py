"""Gymnasium's `render`: pictures of envs as they stand, from the camera that videos use."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from tenonlab.observer import Observer
from tenonlab.sim.view.camera import Camera
from tenonlab.sim.view.stage import Frame, Stage

if TYPE_CHECKING:
    from tenonlab.env import ManagerBasedRLEnv

_MAX_OPEN_CAMERAS = 16  # Each holds an OpenGL context of tens of MB.


@dataclass
class _View:
    """One env through one episode."""

    stage: Stage
    step: int
    """The env's step counter at the last picture."""
    camera: Camera | None = None


class Renderer(Observer):
    """Draws only when it is asked to. A step costs it no host sync."""

    def __init__(self, env: ManagerBasedRLEnv) -> None:
        self._env = env
        self._views: dict[int, _View] = {}
        self._has_restarted = torch.zeros(env.num_envs, dtype=torch.bool, device=env.device)

    def after_reset(self, env: ManagerBasedRLEnv, mask: Tensor) -> None:
        self._has_restarted = self._has_restarted | mask

    def picture(self, index: int) -> np.ndarray:
        """Env `index` as it stands: (height, width, 3) RGB bytes."""
        view = self._view_of(index)
        if view.camera is None:
            view.camera = Camera(view.stage)
        picture = view.camera.picture()
        if index >= _MAX_OPEN_CAMERAS:
            view.camera.close()
            view.camera = None
        return picture

    def close(self) -> None:
        """Free the cameras. A later picture aims a new one."""
        for index in list(self._views):
            self._forget(index)

    def _view_of(self, index: int) -> _View:
        env = self._env
        for restarted in self._has_restarted.nonzero().flatten().tolist():
            self._forget(restarted)  # The camera is aimed at the start of an episode.
        self._has_restarted = torch.zeros_like(self._has_restarted)

        markers = []
        for term in env.command_manager.terms.values():
            markers += term.instance.markers(index)
        frame = Frame.of(env.scene, index, markers)
        step = env.common_step_counter
        if index not in self._views:
            self._views[index] = _View(Stage(env.scene, env.cfg.task.view, index, frame), step)
        view = self._views[index]
        if frame.is_finite:
            view.stage.show(frame, (step - view.step) * env.step_dt)
            view.step = step
        return view

    def _forget(self, index: int) -> None:
        view = self._views.pop(index, None)
        if view is not None and view.camera is not None:
            view.camera.close()
