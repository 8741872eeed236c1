"""A search's memory: how deep the plug has been, where that was, and for how long it has got no deeper."""

import torch
from torch import Tensor

from tenonlab.math.masks import assign
from tenonlab.sim.blueprint import Blueprint
from tenonlab.sim.scene import Component, Scene


class Descent(Component):
    """Made of the believed pose and the time alone, so an actor may use it. It comes after `parts` in the scene."""

    def __init__(self, blueprint: Blueprint, least_progress: float = 0.0005) -> None:
        self._least_progress = least_progress

    def bind(self, scene: Scene) -> None:
        self._position = scene["parts"].seen_offset
        self._seat = (scene["parts"].lift / 3).clamp(max=0.002)
        self.deepest = scene.state.zeros("deepest", 3)
        self.stalled = scene.state.zeros("stalled")
        """Seconds since the plug was at `deepest`."""
        self._fresh = scene.state.zeros("fresh", dtype=torch.bool)

    @property
    def arrived(self) -> Tensor:
        """The plug seems to be at its seat."""
        return self._position[:, 2] < self._seat

    def update(self, dt: float) -> None:
        # At the seat the clock stands still. A policy presses harder as it runs, and would creep through an open hole.
        deeper = (self._position[:, 2] < self.deepest[:, 2] - self._least_progress) | self.arrived
        assign(self.deepest, deeper, self._position)
        self.stalled.add_(dt).masked_fill_(deeper, 0.0)

    def refresh(self, mask: Tensor) -> None:
        assign(self.deepest, self._fresh, self._position)
        self._fresh.zero_()

    def reset(self, mask: Tensor) -> None:
        self._fresh.logical_or_(mask)
        self.stalled.masked_fill_(mask, 0.0)
