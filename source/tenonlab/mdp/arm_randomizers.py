"""Domain randomisation of an arm: its impedance gains, and the dry friction of its joints."""

import torch
from torch import Tensor

from tenonlab.base.errors import ConfigError
from tenonlab.base.names import in_order
from tenonlab.env import ManagerBasedRLEnv
from tenonlab.managers.declarations import selects
from tenonlab.managers.randomizer import Field, Layer, Operation, Randomizer
from tenonlab.math.masks import as_index, assign
from tenonlab.mdp.randomizers import (
    Distribution,
    DistributionParams,
    Sampler,
    drawn_joints,
    model_field,
)
from tenonlab.sim.actuators import STICKING_SOLIMP, sticking_solref
from tenonlab.sim.arm_cfg import JointValues
from tenonlab.sim.entity import Entity
from tenonlab.sim.selection import SceneEntityCfg


class randomize_impedance_gains(Randomizer):
    """Draw the stiffness and the damping ratio of an impedance controller. None goes below zero.

    A ratio of 1 keeps the robot file's own ratio at any stiffness:

        damping = ratio × the file's damping × √(stiffness / the file's stiffness)

    Args:
        linear_stiffness: The distribution's two parameters: in N/m, or factors for `scale`. With
            null, it stays.
        angular_stiffness: The same in N·m/rad.
        damping_ratio: The same for the ratio, which is one for all six axes.
        operation: `add` to the value so far, `scale` it, or replace it with `abs`.
        distribution: `uniform` or `log_uniform` over [low, high], or `gaussian` with [mean, std].
        asset_name: The entity, whose robot file must have the key `impedance`.
    """

    def __init__(
        self,
        env: ManagerBasedRLEnv,
        linear_stiffness: DistributionParams | None = None,
        angular_stiffness: DistributionParams | None = None,
        damping_ratio: DistributionParams | None = None,
        operation: Operation = "abs",
        distribution: Distribution = "uniform",
        asset_name: str = "robot",
    ) -> None:
        self._asset = env.scene.get(asset_name, Entity)
        impedance = self._asset.impedance
        if min(impedance.stiffness) <= 0:
            raise ConfigError(
                "the damping is scaled from that at the robot file's stiffness, which is "
                f"{list(impedance.stiffness)}. Give robot.impedance.stiffness values above 0."
            )
        default = torch.tensor([*impedance.stiffness, 1.0], device=env.device)
        self._damping_per_root = default.new_tensor(impedance.damping_at((1.0, 1.0)))
        # Shared by all the events of this entity, and saved with the model field that it makes.
        self._values = env.sim.kept_draws(f"{asset_name}/impedance", (3,), torch.float32)
        if not self._values.any():
            self._values.copy_(default)
        env.sim.model_field("actuator_biasprm")

        self.layers = []
        self._samplers: list[Sampler] = []
        gains = {
            "linear_stiffness": linear_stiffness,
            "angular_stiffness": angular_stiffness,
            "damping_ratio": damping_ratio,
        }
        for column, (key, params) in enumerate(gains.items()):
            if params is not None:
                name = f"{key} of '{asset_name}'"
                target = Field(self._values, default)
                self.layers.append(Layer(name, target, [column], operation, least=0.0))
                self._samplers.append(Sampler(key, params, distribution))
        if not self.layers:
            raise ConfigError(f"give at least one of {', '.join(gains)}.")

    def __call__(self, env: ManagerBasedRLEnv, mask: Tensor) -> None:
        for layer, sampler in zip(self.layers, self._samplers, strict=True):
            layer.set(mask, sampler.sample(env, 1))
        stiffness, ratio = self._values.split([2, 1], dim=1)
        damping = ratio * self._damping_per_root * stiffness.sqrt()
        self._asset.write_impedance_gains(stiffness, damping, mask)


@selects("joint")
class randomize_joint_friction(Randomizer):
    """Draw the dry friction of each selected joint: the torque below which it stands still.

    MuJoCo's joint friction is soft, and lets a joint creep under any torque. So this event also
    makes that of the selected joints as hard as the time step allows.

    Args:
        friction_distribution_params: The distribution's two parameters: in N·m (N for a slide), or
            factors for `scale`.
        per_joint: A factor on each joint's draw: a list in the order of the selected joints, or a
            table by name patterns.
        operation: `add` to the friction so far, `scale` it, or replace it with `abs`.
        distribution: `uniform` or `log_uniform` over [low, high], or `gaussian` with [mean, std].
        asset_cfg: The entity and its joints.
    """

    def __init__(
        self,
        env: ManagerBasedRLEnv,
        friction_distribution_params: DistributionParams,
        per_joint: JointValues = 1.0,
        operation: Operation = "abs",
        distribution: Distribution = "uniform",
        asset_cfg: SceneEntityCfg = SceneEntityCfg("robot"),
    ) -> None:
        key = "friction_distribution_params"
        self._sampler = Sampler(key, friction_distribution_params, distribution)
        asset = env.scene.get(asset_cfg.name, Entity)
        joints = drawn_joints(env, asset, asset_cfg.joint_ids)
        names = [asset.joint_names[joint] for joint in joints]
        factors = in_order("per_joint", per_joint, names, "joint", 1.0)
        self._factors = torch.tensor(factors, device=env.device)

        model = env.sim.model
        dofs = [int(model.joint(f"{asset.name}/{name}").dofadr[0]) for name in names]
        friction = model_field(env, "dof_frictionloss")
        self.layers = [Layer("joint friction", friction, dofs, operation, least=0.0)]
        self._dofs = as_index(dofs, env.device)
        self._hardness = [
            (env.sim.model_field(name), self._factors.new_tensor(values))
            for name, values in (
                ("dof_solimp", STICKING_SOLIMP),
                ("dof_solref", sticking_solref(model.opt.timestep)),
            )
        ]

    def __call__(self, env: ManagerBasedRLEnv, mask: Tensor) -> None:
        (layer,) = self.layers
        layer.set(mask, self._factors * self._sampler.sample(env, len(layer.ids)))
        for field, values in self._hardness:
            assign(field, mask, values, self._dofs)
        env.sim.update_model(mask)
