"""A robot or object in the compiled scene: its names, and the ways to move it."""

from collections.abc import Sequence
from functools import cached_property

import mujoco
import numpy as np
import torch
from torch import Tensor

from tenonlab.base.errors import ConfigError
from tenonlab.base.names import match, suggest
from tenonlab.base.state import State
from tenonlab.math.masks import Index, as_index, assign
from tenonlab.math.rotation import quat_apply_inverse
from tenonlab.sim.actuators import (
    BACK_EMF_SUFFIX,
    IMPEDANCE_PREFIX,
    IMPEDANCE_TARGET,
    SERVO_SUFFIX,
    no_impedance,
    servo_gains,
)
from tenonlab.sim.backend import Backend
from tenonlab.sim.cfg import EntityCfg, ImpedanceCfg
from tenonlab.sim.default_state import (
    DEFAULT_STATE,
    STATE_IN_KEYFRAME,
    activation_ids,
    control_ids,
)
from tenonlab.sim.entity_data import EntityData, FreeJoint

ALL = slice(None)

_COUNT_FIELDS = {  # The field of MjModel that counts each kind of element.
    "body": "nbody",
    "joint": "njnt",
    "geom": "ngeom",
    "site": "nsite",
    "actuator": "nactuator",
    "sensor": "nsensor",
}
# The columns of a servo's `actuator_biasprm` that hold its gains, negated.
_STIFFNESS = 1
_DAMPING = 2
_READ_PER_ENV = ("actuator_biasprm", "dof_frictionloss")


class Entity:
    """One robot or object, in all envs. A term gets it as `env.scene.get("robot", Entity)`.

    Read its state from `data`, and change it with the `write_*` methods. Each of those takes values
    for all N envs, or values that broadcast to them, and a mask of the envs to change. What follows
    from a write, such as the poses of the bodies, is current after the next step or forward pass.

    Names and ids are the entity's own: names lack the `<entity>/` of the model, and ids count from
    0. Joints are the hinges and slides. A free joint shows as the root's state.

    Attributes:
        name: The entity's key in `task.scene.entities`.
        cfg: Its config.
        data: Its state.
        names: The names of its elements, by kind: body, joint, geom, site, actuator and sensor.
        ids: The model's ids of those elements, by kind and in the same order.
        joint_names: `names["joint"]`.
        body_names: `names["body"]`.
        servo_joints: The ids of the joints that have a servo, and so follow the joint targets.
        motor_joints: Those of them whose servo is a DC motor.
        file_actuators: The names of the actuators that the key `file_actuators` selects.
    """

    def __init__(self, name: str, cfg: EntityCfg, sim: Backend, state: State) -> None:
        self.name = name
        self.cfg = cfg
        self._sim = sim
        self._defaults = {name: sim.model_default(name) for name in _READ_PER_ENV}

        self.names: dict[str, list[str]] = {}
        self.ids: dict[str, list[int]] = {}
        for kind in _COUNT_FIELDS:
            elements = _own_elements(sim.model, kind, f"{name}/")
            self.names[kind] = list(elements)
            self.ids[kind] = list(elements.values())
        self.joint_names = self.names["joint"]
        self.body_names = self.names["body"]
        self.data = EntityData(sim, cfg, self.ids, state)
        self.file_actuators = _file_actuators(cfg, self.names["actuator"])
        self._keyframe = _beyond_model_defaults(sim, self.ids)

        actuators = dict(zip(self.names["actuator"], self.ids["actuator"], strict=True))
        self.servo_joints: list[int] = []
        servos = []
        for joint, joint_name in enumerate(self.joint_names):
            if joint_name + SERVO_SUFFIX in actuators:
                self.servo_joints.append(joint)
                servos.append(actuators[joint_name + SERVO_SUFFIX])
        self._servo_joints = as_index(self.servo_joints, sim.device)
        self._servos = as_index(servos, sim.device)
        self._servo_controls = as_index(sim.model.actuator_ctrladr[servos].tolist(), sim.device)

        self.delayed_controls: Tensor | None = None
        """(N, nu) the newest controls, which a motor's delay passes on later. None without one."""

        self.motor_joints: list[int] = []
        back_emfs = []
        for joint in self.servo_joints:
            joint_name = self.joint_names[joint]
            stiffness, damping = servo_gains(sim.model, f"{name}/{joint_name}")
            self.data.joint_stiffness[:, joint] = stiffness
            self.data.joint_damping[:, joint] = damping
            if joint_name + BACK_EMF_SUFFIX in actuators:
                self.motor_joints.append(joint)
                back_emfs.append(actuators[joint_name + BACK_EMF_SUFFIX])
        self._motor_joints = as_index(self.motor_joints, sim.device)
        self._back_emfs = as_index(back_emfs, sim.device)

    def find(
        self, kind: str, patterns: str | Sequence[str], preserve_order: bool = False
    ) -> list[int]:
        """Select elements by name. A pattern that matches nothing is a `ConfigError`.

        Args:
            kind: body, joint, geom, site, actuator or sensor.
            patterns: Regular expressions, each of which must match a whole name.
            preserve_order: Keep the order of the patterns instead of the model's.

        Returns:
            The entity's own ids, which index `names[kind]` and the tensors of `data`.
        """
        return match(patterns, self.names[kind], f"{kind} of '{self.name}'", preserve_order)

    def sensor(self, name: str) -> Tensor:
        """The readings of a sensor that the entity's model file declares.

        Args:
            name: The sensor's name in that file.

        Returns:
            A live view of shape (N, size), in MuJoCo's unit and frame for that type of sensor.
        """
        known = self.names["sensor"]
        if name not in known:
            raise ConfigError(f"'{self.name}' has no sensor '{name}'. {suggest(name, known)}")
        sensor = self._sim.model.sensor(f"{self.name}/{name}")
        start = sensor.adr[0]
        return self._sim.sensordata[:, start : start + sensor.dim[0]]

    @property
    def impedance(self) -> ImpedanceCfg:
        """The robot file's `impedance`. An entity without it is a `ConfigError`."""
        return self._require_impedance()

    def impedance_gains(self) -> tuple[Tensor, Tensor]:
        """Each env's gains of the impedance controller.

        Returns:
            The stiffness, (N, 2) in N/m and N m/rad, and the damping, (N, 2) in N s/m and
            N m s/rad. In each, the linear gain comes before the angular.
        """
        gains = -self._per_env("actuator_biasprm")[:, self._springs][:, ::3]
        return gains[:, :, _STIFFNESS], gains[:, :, _DAMPING]

    def joint_friction(self) -> Tensor:
        """(N, joints) each env's dry friction: N m, or N for a slide."""
        return self._per_env("dof_frictionloss")[:, self.data.dof_ids]

    def impedance_target(self) -> tuple[Tensor, Tensor]:
        """The pose towards which the impedance controller pulls its site.

        Returns:
            Live views to write to, in the world frame: the position, (N, 3) in m, and the wxyz
            quaternion, (N, 4).
        """
        self._require_impedance()
        mocap = self._sim.model.body(f"{self.name}/{IMPEDANCE_TARGET}").mocapid[0]
        return self._sim.mocap_pos[:, mocap], self._sim.mocap_quat[:, mocap]

    def write_root_pose(self, pos: Tensor, quat: Tensor, mask: Tensor) -> None:
        """Place the root of a floating entity.

        Args:
            pos: (N, 3) the root's origin in the world frame, m.
            quat: (N, 4) its orientation in the world frame, as a wxyz unit quaternion.
            mask: (N,) booleans, the envs to change.
        """
        root = self._free_joint()
        assign(root.qpos[:, :3], mask, pos)
        assign(root.qpos[:, 3:], mask, quat)

    def write_root_velocity(self, linear: Tensor, angular: Tensor, mask: Tensor) -> None:
        """Set the velocity of the root of a floating entity.

        Write the pose first: MuJoCo keeps the angular velocity in the root's own frame.

        Args:
            linear: (N, 3) the velocity of the root's origin in the world frame, m/s.
            angular: (N, 3) its angular velocity in the world frame, rad/s.
            mask: (N,) booleans, the envs to change.
        """
        root = self._free_joint()
        assign(root.qvel[:, :3], mask, linear)
        assign(root.qvel[:, 3:], mask, quat_apply_inverse(root.qpos[:, 3:], angular))

    def write_joint_state(
        self, pos: Tensor, vel: Tensor | float, mask: Tensor, joint_ids: Index = ALL
    ) -> None:
        """Set the positions and velocities of joints. The servos' targets stay as they are.

        Args:
            pos: (N, selected joints) rad, or m for a slide.
            vel: (N, selected joints) rad/s, or m/s for a slide. One number sets them all.
            mask: (N,) booleans, the envs to change.
            joint_ids: The joints to change, such as a `SceneEntityCfg`'s `joint_ids`.
        """
        _assign_within(self._sim.qpos, self.data.qpos_ids, mask, pos, joint_ids)
        _assign_within(self._sim.qvel, self.data.dof_ids, mask, vel, joint_ids)

    def write_external_wrench(self, wrench: Tensor, mask: Tensor, body_ids: Index = ALL) -> None:
        """Push on bodies, until the next write or reset.

        Args:
            wrench: (N, selected bodies, 6) a force in newtons, which acts at the body's centre of
                mass, and then a torque in N m. Both are in the world frame.
            mask: (N,) booleans, the envs to change.
            body_ids: The bodies to push, such as a `SceneEntityCfg`'s `body_ids`.
        """
        _assign_within(self._sim.xfrc_applied, self.data.body_ids, mask, wrench, body_ids)

    def write_gains(self, mask: Tensor) -> None:
        """Make changes to `data.joint_stiffness` and `data.joint_damping` take effect.

        Args:
            mask: (N,) booleans, the envs whose gains were changed.
        """
        bias = self._sim.model_field("actuator_biasprm")
        stiffness = self.data.joint_stiffness[:, self._servo_joints]
        damping = self.data.joint_damping.clone()
        damping[:, self._motor_joints] += bias[:, self._back_emfs, _DAMPING]  # It damps too.
        damping = damping[:, self._servo_joints]
        assign(bias[:, :, _STIFFNESS], mask, -stiffness, self._servos)
        assign(bias[:, :, _DAMPING], mask, -damping, self._servos)
        self._sim.update_model(mask)

    def write_impedance_gains(self, stiffness: Tensor, damping: Tensor, mask: Tensor) -> None:
        """Set the gains of the impedance controller.

        Args:
            stiffness: (N, 2) linear, N/m, and angular, N m/rad.
            damping: (N, 2) linear, N s/m, and angular, N m s/rad.
            mask: (N,) booleans, the envs to change.
        """
        springs = self._sim.model_field("actuator_biasprm")[:, self._springs].unflatten(1, (2, 3))
        gains = torch.stack([stiffness, damping], dim=2).unsqueeze(2)
        assign(springs[..., _STIFFNESS : _DAMPING + 1], mask, -gains)
        self._sim.update_model(mask)

    def write_controls(self) -> None:
        """Turn the joint targets of all envs into controls. The scene calls it before the physics.

        A servo's torque is `ctrl - stiffness * position - damping * velocity`, so its control is
        `effort target + stiffness * position target + damping * velocity target`.
        """
        if not self.servo_joints:
            return
        data = self.data
        ctrl = torch.addcmul(data.joint_effort_target, data.joint_stiffness, data.joint_pos_target)
        ctrl.addcmul_(data.joint_damping, data.joint_vel_target)
        self._sim.ctrl[:, self._servo_controls] = ctrl[:, self._servo_joints]
        if self.delayed_controls is not None:
            self.delayed_controls.copy_(self._sim.ctrl)

    def reset(self, mask: Tensor) -> None:
        """Put the entity in its default state, with its targets. The scene calls it at a reset.

        Args:
            mask: (N,) booleans, the envs to reset.
        """
        data = self.data
        for field, columns, values in self._keyframe:
            assign(field, mask, values, columns)
        assign(self._sim.qpos, mask, data.default_joint_pos, data.qpos_ids)
        assign(data.joint_pos_target, mask, data.default_joint_pos)
        assign(data.joint_vel_target, mask, 0.0)
        assign(data.joint_effort_target, mask, 0.0)

    @cached_property
    def _springs(self) -> slice:
        """The six actuators of the impedance controller, the linear ones first."""
        self._require_impedance()
        first = self._sim.model.actuator(f"{self.name}/{IMPEDANCE_PREFIX}0").id
        return slice(first, first + 6)

    def _per_env(self, name: str) -> Tensor:
        """A model field with a row for each env, to read. One that all share stays shared."""
        if name in self._sim.model_fields:
            return self._sim.model_fields[name]
        default = self._defaults[name]
        return default.expand(self._sim.num_envs, *default.shape)

    def _require_impedance(self) -> ImpedanceCfg:
        if self.cfg.impedance is None:
            raise no_impedance(self.name)
        return self.cfg.impedance

    def _free_joint(self) -> FreeJoint:
        if self.data.free_joint is None:
            raise ConfigError(
                f"'{self.name}' is fixed in place. "
                "Set `floating: true` in its robot file to move it."
            )
        return self.data.free_joint


def _assign_within(
    field: Tensor, own_columns: Index, mask: Tensor, value: Tensor | float, selected: Index
) -> None:
    """`assign` to some of an entity's columns of a field. Indexing may copy, so write them back."""
    own = field[:, own_columns].clone()
    assign(own, mask, value, selected)
    field[:, own_columns] = own


def _file_actuators(cfg: EntityCfg, actuators: list[str]) -> list[str]:
    if cfg.file_actuators is False:
        return []
    declared = [
        name
        for name in actuators
        if not name.endswith(SERVO_SUFFIX) and not name.startswith(IMPEDANCE_PREFIX)
    ]
    patterns = ".*" if cfg.file_actuators is True else cfg.file_actuators
    return [declared[index] for index in match(patterns, declared, "actuator")]


def _beyond_model_defaults(
    sim: Backend, ids: dict[str, list[int]]
) -> list[tuple[Tensor, Index, Tensor]]:
    """What a reset must write beside the joint positions: fields, their columns, and the values.

    It is what the entity's default state has and the backend's lacks, and so mostly nothing.
    """
    model = sim.model
    joint_of_qpos = np.searchsorted(model.jnt_qposadr, np.arange(model.nq), side="right") - 1
    other_joints = np.isin(model.jnt_bodyid, ids["body"])  # The free and ball joints.
    other_joints[ids["joint"]] = False
    mocaps = [mocap for mocap in model.body_mocapid[ids["body"]] if mocap >= 0]
    own_columns = {
        "qpos": np.flatnonzero(other_joints[joint_of_qpos]).tolist(),
        "qvel": np.flatnonzero(np.isin(model.dof_bodyid, ids["body"])).tolist(),
        "act": [column for one in ids["actuator"] for column in activation_ids(model, one)],
        "ctrl": [column for one in ids["actuator"] for column in control_ids(model, one)],
        "mocap_pos": mocaps,
        "mocap_quat": mocaps,
    }
    writes = []
    for name, columns in own_columns.items():
        field: Tensor = getattr(sim, name)  # Still as the backend resets it.
        default = sim.model_default(STATE_IN_KEYFRAME[name])[model.key(DEFAULT_STATE).id]
        index = as_index(columns, sim.device)
        values = default.view(field.shape[1:])[index]
        if not torch.equal(values, field[0, index]):
            writes.append((field, index, values))
    return writes


def _own_elements(model: mujoco.MjModel, kind: str, prefix: str) -> dict[str, int]:
    """The model's ids of an entity's elements, by their names without the prefix."""
    elements = {}
    for index in range(getattr(model, _COUNT_FIELDS[kind])):
        element = getattr(model, kind)(index)
        if not element.name.startswith(prefix) or element.name == prefix + IMPEDANCE_TARGET:
            continue
        if kind == "joint" and element.qpos0.size != 1:  # A free or a ball joint.
            continue
        elements[element.name.removeprefix(prefix)] = index
    return elements
