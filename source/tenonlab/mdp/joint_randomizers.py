"""Domain randomisation of joints and of their motors."""

import torch
from torch import Tensor

from tenonlab.base.errors import ConfigError
from tenonlab.env import ManagerBasedRLEnv
from tenonlab.managers.declarations import selects
from tenonlab.managers.randomizer import Field, Layer, Operation, Randomizer
from tenonlab.math.masks import as_index, assign
from tenonlab.mdp.arm_randomizers import randomize_joint_friction
from tenonlab.mdp.randomizers import (
    Distribution,
    DistributionParams,
    Sampler,
    drawn_joints,
    model_field,
)
from tenonlab.sim.actuators import BACK_EMF_SUFFIX, SERVO_SUFFIX, dc_motor
from tenonlab.sim.effort import effort_range
from tenonlab.sim.entity import Entity
from tenonlab.sim.selection import SceneEntityCfg

_LEAST_LIMIT = 1e-3  # N m or rad/s
_LIMITS = ("effort_limit", "saturation_effort", "velocity_limit")


@selects("joint")
class randomize_joint_parameters(Randomizer):
    """Draw the friction and the armature of each selected joint. None goes below zero.

    Args:
        friction_distribution_params: The distribution's two parameters for the dry friction: in
            N·m (N for a slide), or factors for `scale`. With null, it stays.
        viscous_friction_distribution_params: The same in N·m·s/rad.
        armature_distribution_params: The same in kg·m².
        operation: `add` to the value so far, `scale` it, or replace it with `abs`.
        distribution: `uniform` or `log_uniform` over [low, high], or `gaussian` with [mean, std].
        asset_cfg: The entity and its joints.
    """

    def __init__(
        self,
        env: ManagerBasedRLEnv,
        friction_distribution_params: DistributionParams | None = None,
        viscous_friction_distribution_params: DistributionParams | None = None,
        armature_distribution_params: DistributionParams | None = None,
        operation: Operation = "abs",
        distribution: Distribution = "uniform",
        asset_cfg: SceneEntityCfg = SceneEntityCfg("robot"),
    ) -> None:
        asset = env.scene.get(asset_cfg.name, Entity)
        joints = drawn_joints(env, asset, asset_cfg.joint_ids)
        dofs = env.sim.model.jnt_dofadr[[asset.ids["joint"][joint] for joint in joints]].tolist()
        self._draws: list[tuple[Layer, Sampler]] = []
        for name, field, params in (
            ("viscous_friction", "dof_damping", viscous_friction_distribution_params),
            ("armature", "dof_armature", armature_distribution_params),
        ):
            if params is not None:
                layer = Layer(name, model_field(env, field), dofs, operation, least=0.0)
                sampler = Sampler(f"{name}_distribution_params", params, distribution)
                self._draws.append((layer, sampler))
        self.layers = [layer for layer, _ in self._draws]

        self._dry: randomize_joint_friction | None = None
        if friction_distribution_params is not None:
            self._dry = randomize_joint_friction(
                env, friction_distribution_params, 1.0, operation, distribution, asset_cfg
            )
            self.layers += self._dry.layers
        if not self.layers:
            raise ConfigError("give at least one of its `*_distribution_params`.")

    def __call__(self, env: ManagerBasedRLEnv, mask: Tensor) -> None:
        for layer, sampler in self._draws:
            layer.set(mask, sampler.sample(env, len(layer.ids)))
        if self._dry is not None:
            self._dry(env, mask)
        env.sim.update_model(mask)


@selects("joint")
class randomize_motor_limits(Randomizer):
    """Draw the limits of each selected joint's motor, as a worn drive or a low battery has them.

    Args:
        effort_limit_distribution_params: The distribution's two parameters: in N·m (N for a
            slide), or factors for `scale`. With null, it stays.
        saturation_effort_distribution_params: The same for a DC motor's torque at a standstill.
        velocity_limit_distribution_params: The same for its top speed, in rad/s.
        operation: `add` to the value so far, `scale` it, or replace it with `abs`.
        distribution: `uniform` or `log_uniform` over [low, high], or `gaussian` with [mean, std].
        asset_cfg: The entity and its joints. Each must have the limits that are drawn.
    """

    def __init__(
        self,
        env: ManagerBasedRLEnv,
        effort_limit_distribution_params: DistributionParams | None = None,
        saturation_effort_distribution_params: DistributionParams | None = None,
        velocity_limit_distribution_params: DistributionParams | None = None,
        operation: Operation = "scale",
        distribution: Distribution = "uniform",
        asset_cfg: SceneEntityCfg = SceneEntityCfg("robot"),
    ) -> None:
        asset = env.scene.get(asset_cfg.name, Entity)
        joints = drawn_joints(env, asset, asset_cfg.joint_ids)
        self._asset = asset
        default = _motor_limits(env, asset)
        # Shared by all the events of this entity, and saved with the model fields that it makes.
        self._limits = env.sim.kept_draws(f"{asset.name}/motors", default.shape, torch.float32)
        if not self._limits.any():
            self._limits.copy_(default)

        self._draws: list[tuple[Layer, Sampler]] = []
        given = (
            effort_limit_distribution_params,
            saturation_effort_distribution_params,
            velocity_limit_distribution_params,
        )
        for row, (key, params) in enumerate(zip(_LIMITS, given, strict=True)):
            if params is None:
                continue
            if lacking := [joint for joint in joints if not default[row, joint]]:
                raise ConfigError(
                    f"the joint {asset.joint_names[lacking[0]]} has no {key}. Give it one under "
                    "the robot's `actuators`, or select other joints."
                )
            target = Field(self._limits[:, row], default[row])
            layer = Layer(f"{key} of '{asset.name}'", target, joints, operation, _LEAST_LIMIT)
            self._draws.append((layer, Sampler(f"{key}_distribution_params", params, distribution)))
        self.layers = [layer for layer, _ in self._draws]
        if not self.layers:
            raise ConfigError("give at least one of its `*_distribution_params`.")
        self._bind_model(env, joints)

    def __call__(self, env: ManagerBasedRLEnv, mask: Tensor) -> None:
        for layer, sampler in self._draws:
            layer.set(mask, sampler.sample(env, len(layer.ids)))
        for field, columns, row, joints in self._ranges:
            limits = self._limits[:, row, joints]
            assign(field, mask, torch.stack([-limits, limits], dim=2), columns)
        _, stall_torque, top_speed = self._limits[:, :, self._motors].unbind(1)
        assign(self._back_emf, mask, -stall_torque / top_speed, self._back_emf_columns)
        self._asset.write_gains(mask)

    def _bind_model(self, env: ManagerBasedRLEnv, joints: list[int]) -> None:
        """A DC motor's servo holds its stall torque, and its joint the effort limit."""
        asset = self._asset
        model = env.sim.model

        def actuators(among: list[int], suffix: str) -> list[int]:
            names = [f"{asset.name}/{asset.joint_names[joint]}{suffix}" for joint in among]
            return [model.actuator(name).id for name in names]

        motors = [joint for joint in joints if joint in asset.motor_joints]
        others = [joint for joint in joints if joint not in motors]
        servos = [joint for joint in others if joint in asset.servo_joints]
        ranges = [  # The field, its columns, the row of `_limits` and the joints.
            ("jnt_actfrcrange", [asset.ids["joint"][joint] for joint in joints], 0, joints),
            ("actuator_forcerange", actuators(servos, SERVO_SUFFIX), 0, servos),
            ("actuator_forcerange", actuators(motors, SERVO_SUFFIX), 1, motors),
        ]
        device = env.device
        self._ranges = [
            (env.sim.model_field(name), as_index(columns, device), row, as_index(among, device))
            for name, columns, row, among in ranges
        ]
        self._motors = as_index(motors, device)
        self._back_emf = env.sim.model_field("actuator_biasprm")[:, :, 2]
        self._back_emf_columns = as_index(actuators(motors, BACK_EMF_SUFFIX), device)


def _motor_limits(env: ManagerBasedRLEnv, asset: Entity) -> Tensor:
    """(3, joints) each of `_LIMITS` as compiled, or zero where there is none."""
    model = env.sim.model
    columns = []
    for name, joint in zip(asset.joint_names, asset.ids["joint"], strict=True):
        motor = dc_motor(model, f"{asset.name}/{name}") or (0.0, 0.0)
        columns.append([effort_range(model, joint)[1], *motor])
    return torch.tensor(columns, device=env.device).nan_to_num(posinf=0.0).T
