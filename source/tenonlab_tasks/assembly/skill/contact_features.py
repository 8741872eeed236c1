"""What a search has felt so far. One touch says little about where the hole is, but a turn of the search says much."""

import torch
from torch import Tensor

from tenonlab.math.masks import assign
from tenonlab.sim.scene import Component, Scene

_SIDEWAYS, _TILT, _DIP, _RIM = (
    0.004,
    0.02,
    0.0002,
    0.005,
)  # m, rad, m, m: the scales of what is felt
_LIGHT = 1.0  # N; a force well below it is no touch
_STUCK = 0.1  # s without progress that mean the plug has landed on something
_USUAL_RATE, _MEMORY_RATES = 0.15, (0.25, 0.06)  # shares of the newest step in running means


class Touch(Component):
    """Made of the believed pose and the wrist's wrench alone, so an actor may use it. It comes after `descent`."""

    def bind(self, scene: Scene) -> None:
        self._parts, self._descent, zeros = scene["parts"], scene["descent"], scene.state.zeros
        self.now = zeros("now", 6)
        """Where the force crosses the plug's lower end, how it slants, and two measures of how the plug has dipped."""
        self.memory = zeros("memory", len(_MEMORY_RATES), 15)
        """Running means of where and how the plug was touched, and of the places and leans at which it dipped."""
        self.rim = zeros("rim", 2)
        """How far from the expected height the plug first landed, and 1 once it has. It tells the goal's true depth."""
        self._usual = zeros("usual", 5)
        self._rates = self.now.new_tensor(_MEMORY_RATES).unsqueeze(1)
        self._scale = self.now.new_tensor([_SIDEWAYS, _SIDEWAYS, _DIP, _TILT, _TILT])
        self._signs = self.now.new_tensor([1.0, -1.0])

    def update(self, dt: float) -> None:
        parts, descent = self._parts, self._descent
        pose = torch.cat([parts.seen_offset, parts.seen_tilt[:, :2]], dim=1) / self._scale
        assign(self._usual, descent.stalled == 0, pose)
        change = pose - self._usual.lerp_(pose, _USUAL_RATE)
        dip = change[:, 2:3].tanh()

        pressing = parts.wrench[:, 2:3]
        per_force = pressing / (pressing.square() + _LIGHT**2)
        touching = pressing * per_force
        where = (self._quarter_turn(parts.wrench[:, 3:5]) * (per_force / -_SIDEWAYS)).asinh_()
        slant = (parts.wrench[:, :2] * per_force).tanh_()
        lean = self._quarter_turn(pose[:, 3:])
        lean /= lean.norm(dim=1, keepdim=True) + 0.3
        # A plug that leans towards the hole dips into it, and is not touched at its lowest edge.
        at_lowest_edge = (where * lean).sum(1, keepdim=True)
        dips = change[:, :2] * dip, change[:, 3:] * dip
        felt = [
            where,
            slant,
            *dips,
            pose[:, :2] * touching,
            at_lowest_edge * lean,
            lean * touching,
            touching,
        ]
        self.memory.lerp_(torch.cat(felt, dim=1).unsqueeze(1), self._rates)
        assign(
            self.memory, descent.arrived, 0.0
        )  # So that staying seated looks alike at all times.

        height = parts.seen_offset[:, 2:]
        torch.cat(
            [where, slant, dip, ((height - descent.deepest[:, 2:]) / (2 * _DIP)).tanh_()],
            dim=1,
            out=self.now,
        )
        landed = (descent.stalled > _STUCK) & (self.rim[:, 1] == 0)
        assign(self.rim[:, 0], landed, ((height[:, 0] - parts.lift) / _RIM).tanh_())
        self.rim[:, 1].add_(landed)

    def reset(self, mask: Tensor) -> None:
        for memory in (self.now, self.memory, self.rim, self._usual):
            assign(memory, mask, 0.0)

    def _quarter_turn(self, vectors: Tensor) -> Tensor:
        # A matrix product would wake Torch's threads, which then spin through the engine's turn.
        return vectors.flip(1) * self._signs
