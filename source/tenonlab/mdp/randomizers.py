"""Events that give each env its own model. Each starts from the model as compiled, so calls do not add up."""

from typing import Literal

import torch
from torch import Tensor

from tenonlab.base.errors import ConfigError
from tenonlab.env import ManagerBasedRLEnv
from tenonlab.math.masks import as_index, assign
from tenonlab.mdp._ranges import AXES, Range, checked, draw
from tenonlab.mdp.observations import ROBOT
from tenonlab.sim.selection import SceneEntityCfg

Operation = Literal["add", "scale", "abs"]
Distribution = Literal["uniform", "log_uniform", "gaussian"]


class randomize_rigid_body_material:
    """One friction coefficient per env, for every contact of the selected geoms and of the selected bodies' geoms.

    MuJoCo would take the larger of two geoms' values, so these geoms are given priority over all others.
    """

    def __init__(
        self,
        env: ManagerBasedRLEnv,
        static_friction_range: Range,
        dynamic_friction_range: Range | None = None,
        restitution_range: Range = (0.0, 0.0),
        num_buckets: int | None = None,
        asset_cfg: SceneEntityCfg = ROBOT,
    ) -> None:
        self._range, self._buckets = (
            checked("static_friction_range", static_friction_range),
            num_buckets,
        )
        if static_friction_range[0] < 0 or (num_buckets is not None and num_buckets < 1):
            raise ConfigError(
                "static_friction_range must not be negative, and num_buckets must be 1 or more."
            )
        if dynamic_friction_range not in (None, static_friction_range) or any(restitution_range):
            raise ConfigError(
                "MuJoCo has one coefficient of friction and none of restitution. "
                "Remove dynamic_friction_range and restitution_range."
            )
        bodies = _model_ids(env, asset_cfg, "body")
        geoms = [
            geom
            for geom in _model_ids(env, asset_cfg, "geom")
            if env.sim.model.geom_bodyid[geom] in bodies
        ]
        if not geoms:
            raise ConfigError(
                "asset_cfg selects no geom. Name bodies that have geoms of their own."
            )
        env.sim.give_priority(geoms)
        self._geoms, self._friction = (
            as_index(geoms, env.device),
            env.sim.model_field("geom_friction"),
        )

    def __call__(self, env: ManagerBasedRLEnv, mask: Tensor) -> None:
        share = env.rng.uniform(0.0, 1.0, 1)
        if self._buckets is not None:
            share = ((share * self._buckets).floor() + 0.5) / self._buckets
        low, high = self._range
        assign(self._friction[..., 0], mask, low + (high - low) * share, self._geoms)
        env.sim.update_model(mask)


class randomize_rigid_body_mass:
    """Change each body's mass. With `recompute_inertia`, its inertia changes in proportion."""

    def __init__(
        self,
        env: ManagerBasedRLEnv,
        mass_distribution_params: Range,
        operation: Operation,
        distribution: Distribution = "uniform",
        recompute_inertia: bool = True,
        min_mass: float = 1e-6,
        asset_cfg: SceneEntityCfg = ROBOT,
    ) -> None:
        self._change = _Change(
            "mass_distribution_params", mass_distribution_params, operation, distribution
        )
        self._bodies, self._min_mass = (
            as_index(_model_ids(env, asset_cfg, "body"), env.device),
            min_mass,
        )
        self._default_mass = env.sim.model_default("body_mass")[self._bodies]
        self._default_inertia = env.sim.model_default("body_inertia")[self._bodies]
        self._mass = env.sim.model_field("body_mass")
        self._inertia = env.sim.model_field("body_inertia") if recompute_inertia else None

    def __call__(self, env: ManagerBasedRLEnv, mask: Tensor) -> None:
        mass = self._change(env, self._default_mass).clamp(min=self._min_mass)
        assign(self._mass, mask, mass, self._bodies)
        if self._inertia is not None:
            ratio = torch.where(self._default_mass > 0, mass / self._default_mass, 1.0)
            assign(self._inertia, mask, self._default_inertia * ratio.unsqueeze(-1), self._bodies)
        env.sim.update_model(mask)


class randomize_rigid_body_com:
    """Shift each body's centre of mass along its own x, y and z."""

    def __init__(
        self, env: ManagerBasedRLEnv, com_range: dict[str, Range], asset_cfg: SceneEntityCfg = ROBOT
    ) -> None:
        self._ranges, self._bodies = (
            com_range,
            as_index(_model_ids(env, asset_cfg, "body"), env.device),
        )
        self._default, self._com = (
            env.sim.model_default("body_ipos")[self._bodies],
            env.sim.model_field("body_ipos"),
        )

    def __call__(self, env: ManagerBasedRLEnv, mask: Tensor) -> None:
        shift = draw(env, "com_range", self._ranges, AXES[:3], len(self._default))
        assign(self._com, mask, self._default + shift, self._bodies)
        env.sim.update_model(mask)


class randomize_actuator_gains:
    """Change the stiffness and damping of each selected joint's servo. Neither goes below zero."""

    def __init__(
        self,
        env: ManagerBasedRLEnv,
        stiffness_distribution_params: Range | None = None,
        damping_distribution_params: Range | None = None,
        operation: Operation = "abs",
        distribution: Distribution = "uniform",
        asset_cfg: SceneEntityCfg = ROBOT,
    ) -> None:
        self._asset, self._joints = env.scene[asset_cfg.name], asset_cfg.joint_ids
        self._gains = []
        for name, params in (
            ("stiffness", stiffness_distribution_params),
            ("damping", damping_distribution_params),
        ):
            if params is not None:
                gain = getattr(self._asset.data, f"joint_{name}")
                change = _Change(f"{name}_distribution_params", params, operation, distribution)
                self._gains.append((gain, gain[0, self._joints].clone(), change))
        if not self._gains:
            raise ConfigError(
                "give stiffness_distribution_params, damping_distribution_params or both."
            )

    def __call__(self, env: ManagerBasedRLEnv, mask: Tensor) -> None:
        for gain, default, change in self._gains:
            assign(gain, mask, change(env, default).clamp(min=0.0), self._joints)
        self._asset.write_gains(mask)


class _Change:
    """Draws that are added to a default, multiply it or replace it. `params` are a range, or a mean and deviation."""

    def __init__(
        self, name: str, params: Range, operation: Operation, distribution: Distribution
    ) -> None:
        if distribution != "gaussian":
            checked(name, params)
        if distribution == "log_uniform" and params[0] <= 0:
            raise ConfigError(
                f"{name} must be above 0 for a log-uniform draw, and is {list(params)}."
            )
        self._params, self._operation, self._distribution = params, operation, distribution

    def __call__(self, env: ManagerBasedRLEnv, default: Tensor) -> Tensor:
        sample = {
            "uniform": env.rng.uniform,
            "log_uniform": env.rng.log_uniform,
            "gaussian": env.rng.normal,
        }
        values = sample[self._distribution](*self._params, len(default))
        if self._operation == "abs":
            return values
        return default + values if self._operation == "add" else default * values


def _model_ids(env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg, kind: str) -> list[int]:
    every = torch.tensor(env.scene[asset_cfg.name].ids[kind], dtype=torch.long, device=env.device)
    return every[getattr(asset_cfg, f"{kind}_ids")].tolist()
