"""Domain randomisation: events that give each env its own physical parameters.

Each call changes the envs of a boolean `mask` of shape (num_envs,). It starts from the model as it
was compiled, so calls do not add up.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import torch
from torch import Tensor

from tenonlab.base.errors import ConfigError
from tenonlab.env import ManagerBasedRLEnv
from tenonlab.math.masks import Index, as_index, assign
from tenonlab.mdp._ranges import LINEAR_AXES, Range, check_range, sample_axes
from tenonlab.sim.entity import Entity
from tenonlab.sim.selection import SceneEntityCfg

Operation = Literal["add", "scale", "abs"]
"""Whether a draw is added to the default, multiplies it, or replaces it."""
Distribution = Literal["uniform", "log_uniform", "gaussian"]
"""Its two parameters are [low, high], or for `gaussian` [mean, standard deviation]."""


class randomize_rigid_body_material:
    """Draw one friction coefficient per env, for every contact of the selected geoms.

    MuJoCo would take the larger of two geoms' values, so these are given priority over all others.

    Args:
        static_friction_range: The range of the coefficient of sliding friction.
        dynamic_friction_range: Null or the same range, because MuJoCo has one coefficient.
        restitution_range: [0, 0], because MuJoCo has no restitution.
        num_buckets: Draw among this many evenly spaced values. With null, any value in the range.
        asset_cfg: The entity, and its geoms: by their own names, their bodies' names, or both.
    """

    def __init__(
        self,
        env: ManagerBasedRLEnv,
        static_friction_range: Range,
        dynamic_friction_range: Range | None = None,
        restitution_range: Range = (0.0, 0.0),
        num_buckets: int | None = None,
        asset_cfg: SceneEntityCfg = SceneEntityCfg("robot"),
    ) -> None:
        self._low, self._high = check_range("static_friction_range", static_friction_range)
        self._num_buckets = num_buckets
        if self._low < 0 or (num_buckets is not None and num_buckets < 1):
            raise ConfigError(
                "static_friction_range must not be negative, and num_buckets must be 1 or more."
            )
        if dynamic_friction_range not in (None, static_friction_range) or any(restitution_range):
            raise ConfigError(
                "MuJoCo has one coefficient of friction and none of restitution. "
                "Remove dynamic_friction_range and restitution_range."
            )
        geoms = _selected_geoms(env, asset_cfg)
        if not geoms:
            raise ConfigError(
                "asset_cfg selects no geom. Name bodies that have geoms of their own."
            )
        env.sim.give_priority(geoms)
        self._geom_ids = as_index(geoms, env.device)
        self._friction = env.sim.model_field("geom_friction")

    def __call__(self, env: ManagerBasedRLEnv, mask: Tensor) -> None:
        fraction = env.rng.uniform(0.0, 1.0, 1)
        if self._num_buckets is not None:
            bucket = (fraction * self._num_buckets).floor()
            fraction = (bucket + 0.5) / self._num_buckets
        coefficient = self._low + (self._high - self._low) * fraction
        sliding_friction = self._friction[..., 0]
        assign(sliding_friction, mask, coefficient, self._geom_ids)
        env.sim.update_model(mask)


class randomize_rigid_body_mass:
    """Draw a mass for each selected body.

    Args:
        mass_distribution_params: The distribution's two parameters: in kg, or factors for `scale`.
        operation: `add` to the default mass, `scale` it, or replace it with `abs`.
        distribution: `uniform` or `log_uniform` over [low, high], or `gaussian` with [mean, std].
        recompute_inertia: Change the inertia in proportion to the mass.
        min_mass: The least mass that a body is given, in kg.
        asset_cfg: The entity and its bodies.
    """

    def __init__(
        self,
        env: ManagerBasedRLEnv,
        mass_distribution_params: Range,
        operation: Operation,
        distribution: Distribution = "uniform",
        recompute_inertia: bool = True,
        min_mass: float = 1e-6,
        asset_cfg: SceneEntityCfg = SceneEntityCfg("robot"),
    ) -> None:
        self._sampler = _Sampler(
            "mass_distribution_params", mass_distribution_params, operation, distribution
        )
        self._min_mass = min_mass
        self._body_ids = as_index(_selected_bodies(env, asset_cfg), env.device)
        self._default_mass = env.sim.model_default("body_mass")[self._body_ids]
        self._default_inertia = env.sim.model_default("body_inertia")[self._body_ids]
        self._mass = env.sim.model_field("body_mass")
        self._inertia = env.sim.model_field("body_inertia") if recompute_inertia else None

    def __call__(self, env: ManagerBasedRLEnv, mask: Tensor) -> None:
        mass = self._sampler.sample(env, self._default_mass).clamp(min=self._min_mass)
        assign(self._mass, mask, mass, self._body_ids)
        if self._inertia is not None:
            ratio = torch.where(self._default_mass > 0, mass / self._default_mass, 1.0)
            inertia = self._default_inertia * ratio.unsqueeze(-1)
            assign(self._inertia, mask, inertia, self._body_ids)
        env.sim.update_model(mask)


class randomize_rigid_body_com:
    """Shift the centre of mass of each selected body.

    Args:
        com_range: [low, high] for any of x, y and z, in m, in the body's own frame.
        asset_cfg: The entity and its bodies.
    """

    def __init__(
        self,
        env: ManagerBasedRLEnv,
        com_range: dict[str, Range],
        asset_cfg: SceneEntityCfg = SceneEntityCfg("robot"),
    ) -> None:
        self._ranges = com_range
        self._body_ids = as_index(_selected_bodies(env, asset_cfg), env.device)
        self._default_com = env.sim.model_default("body_ipos")[self._body_ids]
        self._com = env.sim.model_field("body_ipos")

    def __call__(self, env: ManagerBasedRLEnv, mask: Tensor) -> None:
        num_bodies = len(self._default_com)
        shift = sample_axes(env, "com_range", self._ranges, LINEAR_AXES, num_bodies)
        assign(self._com, mask, self._default_com + shift, self._body_ids)
        env.sim.update_model(mask)


class randomize_actuator_gains:
    """Draw the stiffness and damping of each selected joint's servo. Neither goes below zero.

    Args:
        stiffness_distribution_params: The distribution's two parameters: in N·m/rad (N/m for a
            slide), or factors for `scale`. With null, the stiffness stays.
        damping_distribution_params: The same for the damping, in N·m·s/rad (N·s/m for a slide).
        operation: `add` to the default gain, `scale` it, or replace it with `abs`.
        distribution: `uniform` or `log_uniform` over [low, high], or `gaussian` with [mean, std].
        asset_cfg: The entity and its joints.
    """

    def __init__(
        self,
        env: ManagerBasedRLEnv,
        stiffness_distribution_params: Range | None = None,
        damping_distribution_params: Range | None = None,
        operation: Operation = "abs",
        distribution: Distribution = "uniform",
        asset_cfg: SceneEntityCfg = SceneEntityCfg("robot"),
    ) -> None:
        self._asset = env.scene.get(asset_cfg.name, Entity)
        self._joint_ids = asset_cfg.joint_ids
        self._gains: list[_Gain] = []
        for name, values, params in (
            ("stiffness", self._asset.data.joint_stiffness, stiffness_distribution_params),
            ("damping", self._asset.data.joint_damping, damping_distribution_params),
        ):
            if params is not None:
                default = values[0, self._joint_ids].clone()
                sampler = _Sampler(f"{name}_distribution_params", params, operation, distribution)
                self._gains.append(_Gain(values, default, sampler))
        if not self._gains:
            raise ConfigError(
                "give stiffness_distribution_params, damping_distribution_params or both."
            )

    def __call__(self, env: ManagerBasedRLEnv, mask: Tensor) -> None:
        for gain in self._gains:
            drawn = gain.sampler.sample(env, gain.default).clamp(min=0.0)
            assign(gain.values, mask, drawn, self._joint_ids)
        self._asset.write_gains(mask)


@dataclass(frozen=True)
class _Sampler:
    """Draws values around their defaults. `key` names `params` in errors."""

    key: str
    params: Range
    operation: Operation
    distribution: Distribution

    def __post_init__(self) -> None:
        if self.distribution != "gaussian":
            check_range(self.key, self.params)
        if self.distribution == "log_uniform" and self.params[0] <= 0:
            raise ConfigError(
                f"{self.key} must be above 0 for a log-uniform draw, and is {list(self.params)}."
            )

    def sample(self, env: ManagerBasedRLEnv, default: Tensor) -> Tensor:
        """From defaults of shape (count,), new values of shape (num_envs, count)."""
        if self.distribution == "uniform":
            drawn = env.rng.uniform(*self.params, len(default))
        elif self.distribution == "log_uniform":
            drawn = env.rng.log_uniform(*self.params, len(default))
        else:
            drawn = env.rng.normal(*self.params, len(default))

        if self.operation == "add":
            return default + drawn
        if self.operation == "scale":
            return default * drawn
        return drawn


class _Gain(NamedTuple):
    values: Tensor  # (num_envs, all joints), the entity's own
    default: Tensor  # (selected joints,)
    sampler: _Sampler


def _selected_bodies(env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg) -> list[int]:
    asset = env.scene.get(asset_cfg.name, Entity)
    return _select(asset.ids["body"], asset_cfg.body_ids, env.device)


def _selected_geoms(env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg) -> list[int]:
    asset = env.scene.get(asset_cfg.name, Entity)
    bodies = _selected_bodies(env, asset_cfg)
    geoms = _select(asset.ids["geom"], asset_cfg.geom_ids, env.device)
    return [geom for geom in geoms if env.sim.model.geom_bodyid[geom] in bodies]


def _select(model_ids: list[int], selection: Index, device: torch.device) -> list[int]:
    """The model's ids of a selection, which counts the entity's own elements from 0."""
    return torch.tensor(model_ids, dtype=torch.long, device=device)[selection].tolist()
