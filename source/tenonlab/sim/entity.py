"""A robot or object in the compiled scene: its names, and the ways to move it."""

from collections.abc import Sequence

import mujoco
import torch
from torch import Tensor

from tenonlab.base.errors import ConfigError
from tenonlab.base.names import match, suggest
from tenonlab.base.state import State
from tenonlab.math.masks import Index, as_index, assign
from tenonlab.math.rotation import quat_apply_inverse
from tenonlab.sim.actuators import SERVO_SUFFIX, TARGET
from tenonlab.sim.backend import Backend
from tenonlab.sim.cfg import EntityCfg
from tenonlab.sim.entity_data import EntityData

ALL = slice(None)
_COUNTS = {
    "body": "nbody",
    "joint": "njnt",
    "geom": "ngeom",
    "site": "nsite",
    "actuator": "nu",
    "sensor": "nsensor",
}


class Entity:
    """Names and ids are the entity's own, counted from 0; `ids` maps them to the model's.

    Joints are those with one degree of freedom. A free joint shows as the root's state.
    """

    def __init__(self, name: str, cfg: EntityCfg, sim: Backend, state: State) -> None:
        self.name, self.cfg, self._sim = name, cfg, sim
        self.names: dict[str, list[str]] = {}
        self.ids: dict[str, list[int]] = {}
        for kind in _COUNTS:
            own = _own_elements(sim.model, kind, f"{name}/")
            self.names[kind], self.ids[kind] = list(own), list(own.values())
        self.joint_names, self.body_names = self.names["joint"], self.names["body"]
        self.data = EntityData(sim, cfg, self.ids, self.joint_names, state)

        servo_of = dict(zip(self.names["actuator"], self.ids["actuator"], strict=True))
        self.servo_joints = [
            i for i, joint in enumerate(self.joint_names) if joint + SERVO_SUFFIX in servo_of
        ]
        servos = [servo_of[self.joint_names[i] + SERVO_SUFFIX] for i in self.servo_joints]
        self._servo_joints, self._servos = (
            as_index(self.servo_joints, sim.device),
            as_index(servos, sim.device),
        )
        springs = -sim.model_default("actuator_biasprm")[self._servos]
        self.data.joint_stiffness[:, self._servo_joints] = springs[:, 1]
        self.data.joint_damping[:, self._servo_joints] = springs[:, 2]

    def find(
        self, kind: str, patterns: str | Sequence[str], preserve_order: bool = False
    ) -> list[int]:
        """The ids of the bodies, joints, geoms, sites, actuators or sensors whose names match."""
        return match(patterns, self.names[kind], f"{kind} of '{self.name}'", preserve_order)

    def sensor(self, name: str) -> Tensor:
        """A live view of one of the model's sensors."""
        if name not in self.names["sensor"]:
            raise ConfigError(
                f"'{self.name}' has no sensor '{name}'. {suggest(name, self.names['sensor'])}"
            )
        sensor = self._sim.model.sensor(f"{self.name}/{name}")
        return self._sim.sensordata[:, sensor.adr[0] : sensor.adr[0] + sensor.dim[0]]

    def impedance_target(self) -> tuple[Tensor, Tensor]:
        """Live, writable views of the position and quaternion that the impedance springs pull towards."""
        if self.cfg.impedance is None:
            raise ConfigError(
                f"'{self.name}' has no impedance control. Give its robot file the key `impedance`."
            )
        mocap = self._sim.model.body(f"{self.name}/{TARGET}").mocapid[0]
        return self._sim.mocap_pos[:, mocap], self._sim.mocap_quat[:, mocap]

    def write_root_pose(self, pos: Tensor, quat: Tensor, mask: Tensor) -> None:
        qpos, _ = self._free_joint()
        assign(qpos[:, :3], mask, pos)
        assign(qpos[:, 3:], mask, quat)

    def write_root_velocity(self, linear: Tensor, angular: Tensor, mask: Tensor) -> None:
        """Both in the world frame."""
        qpos, qvel = self._free_joint()
        assign(qvel[:, :3], mask, linear)
        assign(qvel[:, 3:], mask, quat_apply_inverse(qpos[:, 3:], angular))

    def write_joint_state(
        self, pos: Tensor, vel: Tensor | float, mask: Tensor, joint_ids: Index = ALL
    ) -> None:
        for field, columns, value in (
            (self._sim.qpos, self.data.qpos_ids, pos),
            (self._sim.qvel, self.data.dof_ids, vel),
        ):
            joints = field[:, columns].clone()
            assign(joints, mask, value, joint_ids)
            field[:, columns] = joints

    def write_external_wrench(self, wrench: Tensor, mask: Tensor, body_ids: Index = ALL) -> None:
        """Force and torque, (N, bodies, 6), in the world frame, held until the next write or reset."""
        bodies = self._sim.xfrc_applied[:, self.data.body_ids].clone()
        assign(bodies, mask, wrench, body_ids)
        self._sim.xfrc_applied[:, self.data.body_ids] = bodies

    def write_gains(self, mask: Tensor) -> None:
        """Make changes to `data.joint_stiffness` and `data.joint_damping` take effect."""
        springs = self._sim.model_field("actuator_biasprm")
        assign(
            springs[:, :, 1], mask, -self.data.joint_stiffness[:, self._servo_joints], self._servos
        )
        assign(
            springs[:, :, 2], mask, -self.data.joint_damping[:, self._servo_joints], self._servos
        )
        self._sim.update_model(mask)

    def write_controls(self) -> None:
        """Turn the joint targets into the servos' controls."""
        if self.servo_joints:
            data = self.data
            drive = torch.addcmul(
                data.joint_effort_target, data.joint_stiffness, data.joint_pos_target
            )
            drive.addcmul_(data.joint_damping, data.joint_vel_target)
            self._sim.ctrl[:, self._servos] = drive[:, self._servo_joints]

    def reset(self, mask: Tensor) -> None:
        """Stand in the default pose, and hold it."""
        data = self.data
        assign(self._sim.qpos, mask, data.default_joint_pos, data.qpos_ids)
        assign(data.joint_pos_target, mask, data.default_joint_pos)
        assign(data.joint_vel_target, mask, 0.0)
        assign(data.joint_effort_target, mask, 0.0)

    def _free_joint(self) -> tuple[Tensor, Tensor]:
        if self.data.free_joint is None:
            raise ConfigError(
                f"'{self.name}' is fixed in place. Set `floating: true` in its robot file to move it."
            )
        return self.data.free_joint


def _own_elements(model: mujoco.MjModel, kind: str, prefix: str) -> dict[str, int]:
    """The model's ids of an entity's elements, by their names without the prefix."""
    elements = [getattr(model, kind)(index) for index in range(getattr(model, _COUNTS[kind]))]
    if kind == "joint":
        elements = [joint for joint in elements if joint.qpos0.size == 1]
    own = {
        element.name.removeprefix(prefix): element.id
        for element in elements
        if element.name.startswith(prefix)
    }
    return {name: index for name, index in own.items() if name != TARGET}
