"""Domain randomisation: events that give each env its own physical parameters.

Each call changes the envs of a boolean `mask` of shape (num_envs,). It takes the place of the same
event's last call, so calls do not add up. Several events on one field compose, in the order in
which they run: see `tenonlab.managers.randomizer`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import torch
from torch import Tensor

from tenonlab.base.errors import ConfigError
from tenonlab.base.origin import refuse_unless_stored
from tenonlab.base.schema import Range
from tenonlab.env import ManagerBasedRLEnv
from tenonlab.managers.declarations import selects
from tenonlab.managers.randomizer import Field, Layer, Operation, Randomizer
from tenonlab.math.masks import Index
from tenonlab.mdp._ranges import LINEAR_AXES, check_range, sample_axes
from tenonlab.mdp._state_writes import moving_bodies
from tenonlab.mdp.friction import randomize_rigid_body_material
from tenonlab.sim.actuators import servo_gains
from tenonlab.sim.backend import Backend
from tenonlab.sim.entity import Entity
from tenonlab.sim.selection import SceneEntityCfg

__all__ = [
    "randomize_actuator_gains",
    "randomize_rigid_body_com",
    "randomize_rigid_body_mass",
    "randomize_rigid_body_material",
]

Distribution = Literal["uniform", "log_uniform", "gaussian"]
"""What a randomiser draws from. `log_uniform` suits a factor."""
DistributionParams = tuple[float, float]
"""[low, high], or for `gaussian` [mean, standard deviation]. So it is no `Range`."""


@selects("body", "geom", "site")
class randomize_rigid_body_mass(Randomizer):
    """Draw a mass for each selected body.

    Args:
        mass_distribution_params: The distribution's two parameters: in kg, or factors for `scale`.
        operation: `add` to the mass so far, `scale` it, or replace it with `abs`.
        distribution: `uniform` or `log_uniform` over [low, high], or `gaussian` with [mean, std].
        recompute_inertia: Change the inertia in proportion to the mass.
        min_mass: The least mass that a body is given, in kg.
        asset_cfg: The entity and its bodies. A geom or a site stands for the body that it is on.
    """

    def __init__(
        self,
        env: ManagerBasedRLEnv,
        mass_distribution_params: DistributionParams,
        operation: Operation,
        distribution: Distribution = "uniform",
        recompute_inertia: bool = True,
        min_mass: float = 1e-6,
        asset_cfg: SceneEntityCfg = SceneEntityCfg("robot"),
    ) -> None:
        self._sampler = Sampler("mass_distribution_params", mass_distribution_params, distribution)
        bodies = moving_bodies(env, asset_cfg)
        mass = model_field(env, "body_mass")
        inertia = model_field(env, "body_inertia") if recompute_inertia else None
        self.layers = [Layer("mass", mass, bodies, operation, min_mass, follower=inertia)]
        self._sim = env.sim

    def link(self, earlier: Sequence[Randomizer], later: Sequence[Randomizer]) -> None:
        if self.layers[0].operation == "scale":
            self.layers = [_where_the_mass_is(self._sim, self.layers[0], earlier)]

    def __call__(self, env: ManagerBasedRLEnv, mask: Tensor) -> None:
        (layer,) = self.layers
        layer.set(mask, self._sampler.sample(env, len(layer.ids)))
        env.sim.update_model(mask)


@selects("body", "geom", "site")
class randomize_rigid_body_com(Randomizer):
    """Shift the centre of mass of each selected body.

    Args:
        com_range: [low, high] for any of x, y and z, in m, in the body's own frame.
        asset_cfg: The entity and its bodies. A geom or a site stands for the body that it is on.
    """

    def __init__(
        self,
        env: ManagerBasedRLEnv,
        com_range: dict[str, Range],
        asset_cfg: SceneEntityCfg = SceneEntityCfg("robot"),
    ) -> None:
        self._ranges = com_range
        bodies = moving_bodies(env, asset_cfg)
        self._sim = env.sim
        self.layers = [Layer("centre of mass", model_field(env, "body_ipos"), bodies, "add")]

    def link(self, earlier: Sequence[Randomizer], later: Sequence[Randomizer]) -> None:
        self.layers = [_where_the_mass_is(self._sim, self.layers[0], [*earlier, *later])]

    def __call__(self, env: ManagerBasedRLEnv, mask: Tensor) -> None:
        (layer,) = self.layers
        layer.set(mask, sample_axes(env, "com_range", self._ranges, LINEAR_AXES, len(layer.ids)))
        env.sim.update_model(mask)


@selects("joint")
class randomize_actuator_gains(Randomizer):
    """Draw the stiffness and damping of each selected joint's servo. Neither goes below zero.

    Args:
        stiffness_distribution_params: The distribution's two parameters: in N·m/rad (N/m for a
            slide), or factors for `scale`. With null, the stiffness stays.
        damping_distribution_params: The same for the damping, in N·m·s/rad (N·s/m for a slide).
        operation: `add` to the gain so far, `scale` it, or replace it with `abs`.
        distribution: `uniform` or `log_uniform` over [low, high], or `gaussian` with [mean, std].
        asset_cfg: The entity and its joints.
    """

    def __init__(
        self,
        env: ManagerBasedRLEnv,
        stiffness_distribution_params: DistributionParams | None = None,
        damping_distribution_params: DistributionParams | None = None,
        operation: Operation = "abs",
        distribution: Distribution = "uniform",
        asset_cfg: SceneEntityCfg = SceneEntityCfg("robot"),
    ) -> None:
        self._asset = env.scene.get(asset_cfg.name, Entity)
        all_joints = torch.arange(len(self._asset.joint_names), device=env.device)
        joints = all_joints[asset_cfg.joint_ids].tolist()
        if set(joints).isdisjoint(self._asset.servo_joints):
            refuse_unless_stored(_no_servo(self._asset))

        self.layers = []
        self._samplers: list[Sampler] = []
        for name, params in (
            ("stiffness", stiffness_distribution_params),
            ("damping", damping_distribution_params),
        ):
            if params is not None:
                gains = _gains(env, self._asset, name)
                layer_name = f"{name} of '{self._asset.name}'"
                self.layers.append(Layer(layer_name, gains, joints, operation, least=0.0))
                self._samplers.append(Sampler(f"{name}_distribution_params", params, distribution))
        if not self.layers:
            raise ConfigError(
                "give stiffness_distribution_params, damping_distribution_params or both."
            )

    def __call__(self, env: ManagerBasedRLEnv, mask: Tensor) -> None:
        for layer, sampler in zip(self.layers, self._samplers, strict=True):
            layer.set(mask, sampler.sample(env, len(layer.ids)))
        self._asset.write_gains(mask)


@dataclass(frozen=True)
class Sampler:
    """Draws from a distribution. `key` names `params` in errors."""

    key: str
    params: DistributionParams
    distribution: Distribution

    def __post_init__(self) -> None:
        if self.distribution != "gaussian":
            check_range(self.key, self.params)
        elif self.params[1] < 0:
            problem = f"{self.key} is [mean, std], and the std must not be negative."
            refuse_unless_stored(ConfigError(problem))
        if self.distribution == "log_uniform" and self.params[0] <= 0:
            raise ConfigError(
                f"{self.key} must be above 0 for a log-uniform draw, and is {list(self.params)}."
            )

    def sample(self, env: ManagerBasedRLEnv, count: int) -> Tensor:
        """Shape (num_envs, count)."""
        if self.distribution == "uniform":
            return env.rng.uniform(*self.params, count)
        if self.distribution == "log_uniform":
            return env.rng.log_uniform(*self.params, count)
        return env.rng.normal(*self.params, count)


def drawn_joints(env: ManagerBasedRLEnv, asset: Entity, joint_ids: Index) -> list[int]:
    """A selection's `joint_ids` on the host. An empty one is refused."""
    joints = torch.arange(len(asset.joint_names), device=env.device)[joint_ids].tolist()
    if not joints:
        raise ConfigError(f"it has no effect, because '{asset.name}' has no joints.")
    return joints


def model_field(env: ManagerBasedRLEnv, name: str) -> Field:
    return Field(env.sim.model_field(name), env.sim.model_default(name))


def _where_the_mass_is(sim: Backend, layer: Layer, others: Sequence[Randomizer]) -> Layer:
    """`layer`, or if its bodies have no mass, the same for the bodies that are welded onto them.

    A URDF often has a bare `base`, and keeps its mass in a link such as `base_inertia`.
    """
    model = sim.model
    has_mass = model.body_mass > 0
    for other in others:
        for its_layer in other.layers:
            if its_layer.name == "mass" and its_layer.operation != "scale":
                has_mass[its_layer.ids] = True
    if has_mass[layer.ids].any():
        return layer

    welded = set(layer.ids)
    for body in range(1, model.nbody):  # Parents come first.
        if model.body_parentid[body] in welded and not model.body_jntnum[body]:
            welded.add(body)
    massive = [body for body in sorted(welded) if has_mass[body]]
    if massive:
        return replace(layer, ids=massive)
    problem = (
        "it has no effect, because the selected bodies have no mass. Select those that hold it."
    )
    refuse_unless_stored(ConfigError(problem))
    return layer


def _gains(env: ManagerBasedRLEnv, asset: Entity, name: str) -> Field:
    """The default is the model's, since a curriculum may build the event after others have run."""
    default = torch.zeros(len(asset.joint_names), device=env.device)
    for joint in asset.servo_joints:
        stiffness, damping = servo_gains(env.sim.model, f"{asset.name}/{asset.joint_names[joint]}")
        default[joint] = stiffness if name == "stiffness" else damping
    return Field(getattr(asset.data, f"joint_{name}"), default)


def _no_servo(asset: Entity) -> ConfigError:
    problem = "it has no effect, because none of the selected joints has a servo."
    if asset.cfg.impedance is not None and not asset.servo_joints:
        return ConfigError(
            f"{problem} '{asset.name}' is driven by springs. "
            "Use randomize_impedance_gains, or set robot.impedance.stiffness and its damping."
        )
    return ConfigError(
        f"{problem} Select other joints, or name these in a group under the robot's `actuators`."
    )
