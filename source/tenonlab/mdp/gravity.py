"""Domain randomisation of gravity."""

import torch
from torch import Tensor

from tenonlab.base.errors import ConfigError
from tenonlab.env import ManagerBasedRLEnv
from tenonlab.managers.randomizer import Layer, Operation, Randomizer
from tenonlab.mdp._ranges import LINEAR_AXES
from tenonlab.mdp.randomizers import Distribution, Sampler, model_field
from tenonlab.sim.backend import GRAVITY
from tenonlab.sim.options import has_gravity

Vector = tuple[float, float, float]
"""Along the world's x, y and z."""


class randomize_physics_scene_gravity(Randomizer):
    """Draw each env's gravity.

    Gravity compensation and accelerometers follow it. `projected_gravity` and the terms of tilt
    keep to the world's vertical, and a force-torque sensor removes the weight as compiled.

    Args:
        gravity_distribution_params: The distribution's two parameters, each for x, y and z: in
            m/s² along the world's axes, or factors for `scale`.
        operation: `add` to the gravity so far, `scale` it, or replace it with `abs`.
        distribution: `uniform` or `log_uniform` over [low, high], or `gaussian` with [mean, std].
    """

    def __init__(
        self,
        env: ManagerBasedRLEnv,
        gravity_distribution_params: tuple[Vector, Vector],
        operation: Operation,
        distribution: Distribution = "uniform",
    ) -> None:
        if not has_gravity(env.sim.model):
            raise ConfigError(
                "it has no effect, because gravity is switched off. "
                "Set task.physics.flags.gravity=true."
            )
        self._samplers = [
            Sampler(f"the {axis} of gravity_distribution_params", (first, second), distribution)
            for axis, first, second in zip(LINEAR_AXES, *gravity_distribution_params, strict=True)
        ]
        self.layers = [Layer("gravity", model_field(env, GRAVITY), [0, 1, 2], operation)]

    def __call__(self, env: ManagerBasedRLEnv, mask: Tensor) -> None:
        (layer,) = self.layers
        layer.set(mask, torch.cat([sampler.sample(env, 1) for sampler in self._samplers], dim=1))
        env.sim.update_model(mask)
