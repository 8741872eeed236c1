"""How an episode begins: the socket's pose, the goal as told, the grasp, and the plug's start."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from tenonlab.base.errors import BadKeyError, ConfigError
from tenonlab.base.names import suggest
from tenonlab.base.notices import warn_once
from tenonlab.base.schema import Range
from tenonlab.env import ManagerBasedRLEnv
from tenonlab.math.masks import assign
from tenonlab.math.random import Random
from tenonlab.math.rotation import (
    matrix_from_quat,
    quat_apply,
    quat_from_euler,
    quat_from_rotvec,
    quat_from_yaw,
    quat_inv,
    quat_mul,
)
from tenonlab.sim.entity import Entity
from tenonlab.sim.inverse_kinematics import InverseKinematics
from tenonlab_tasks.assembly.cell import strokes
from tenonlab_tasks.assembly.cell.parts import Parts
from tenonlab_tasks.assembly.mdp.sensor_model import SensorModel
from tenonlab_tasks.assembly.skill.turning_plan import TurningPlan

FREE_ABOVE_RIM = 0.002  # m from which a start may be off the socket's axis
ABOVE_ENTRY = 0.0002  # m: the lowest start of a plug that turns, above where its push ends


@dataclass(kw_only=True)
class Errors:
    """A protocol's domain randomisation: what the robot does not know, drawn once an episode."""

    goal_std: float = 0.0
    """m: the Gaussian error of the goal's position, on each axis."""
    goal_yaw_degrees: float = 0.0
    """The greatest error of the goal's yaw."""
    grasp_shift: float = 0.0
    """m: the most by which the plug sits off the planned grasp, on each axis."""
    grasp_tilt_degrees: float = 0.0
    """The most by which it is turned from the planned grasp, about each axis."""
    goal_axial_std: float | None = None
    """m: the error of the goal's height, where that is not `goal_std`."""


class ResetParts:
    """Place the socket, and put the arm where it holds the plug above it.

    Args:
        socket_pos: The middle of the socket's positions, in m in the world frame.
        socket_spread: How far the socket may be from there on each axis, in m.
        socket_yaw_degrees: The range of the socket's yaw.
        clearance: The range of the plug's height above the rim, in m. None: the plug is seated.
        spread: How far the plug may be from the socket's axis in x and in y, in m. A start inside
            the socket is always centred and straight.
        protocol: Which of the `protocols` holds.
        protocols: The errors of each protocol, by its name.
        socket_rpy_degrees: The socket's turns about the world's x, y and z, in this order. At zero
            it opens upwards. Its yaw, the plug's start and the goal's error are about its own axis.

    Attributes:
        floor: (num_envs,) the share of the lowest start's height that holds. A curriculum may
            lower it from 1, as configured, to 0, seated.
    """

    def __init__(
        self,
        env: ManagerBasedRLEnv,
        socket_pos: tuple[float, float, float],
        socket_spread: float,
        socket_yaw_degrees: Range,
        clearance: Range | None = None,
        spread: float = 0.0,
        protocol: str | None = None,
        protocols: dict[str, Errors] | None = None,
        socket_rpy_degrees: tuple[float, float, float] = (0.0, 0.0, 0.0),
    ) -> None:
        self._errors = _errors_of(protocol, protocols or {})
        self._parts = env.scene.get("parts", Parts)
        self._sensors = env.scene.get("sensor_model", SensorModel)
        self._socket_centre = torch.tensor(socket_pos, device=env.device)
        mount = quat_from_euler(torch.tensor(socket_rpy_degrees, device=env.device).deg2rad())
        self._mount = mount.expand(env.num_envs, 4)
        self._mount_axes = matrix_from_quat(mount)
        self._socket_spread = socket_spread
        self._least_yaw, self._most_yaw = map(math.radians, socket_yaw_degrees)
        self._spread = spread
        sideways = self._errors.goal_std
        axial = sideways if self._errors.goal_axial_std is None else self._errors.goal_axial_std
        self._goal_std = torch.tensor([sideways, sideways, axial], device=env.device)

        self._rim = self._parts.plan.disassembly_distance
        self._lowest = self._rim + clearance[0] if clearance else torch.zeros_like(self._rim)
        self._highest = self._rim + clearance[1] if clearance else torch.zeros_like(self._rim)
        self.floor = env.state.register("floor", torch.ones(env.num_envs, device=env.device))
        self._start_quat: Tensor | None = None
        if isinstance(self._parts.plan, TurningPlan):
            self._plan_turns(env, self._parts.plan, starts_seated=not clearance)

        self._inverse_kinematics = InverseKinematics(env.sim, self._parts.site)
        self._qpos = env.sim.qpos
        self._postures = self._parts.postures()
        self._impedance_target = env.scene.get(self._parts.robot, Entity).impedance_target()

    def __call__(self, env: ManagerBasedRLEnv, mask: Tensor) -> None:
        socket_pos, socket_quat, goal_quat = self._place_socket(env.rng, mask)

        height = env.rng.uniform(self.floor * self._lowest, self._highest)
        if self._start_quat is not None:
            height = height.maximum(self._least_height)
            socket_quat = quat_mul(socket_quat, self._start_quat)
            goal_quat = quat_mul(goal_quat, self._start_quat)
        free = (height > self._rim + FREE_ABOVE_RIM).unsqueeze(1)
        lateral = env.rng.uniform(-self._spread, self._spread, 2) * free
        plug_pos = (
            socket_pos + torch.cat([lateral, height.unsqueeze(1)], dim=1) @ self._mount_axes.T
        )

        grasp_pos, grasp_quat = self._grasp(env.rng, mask)
        # In the open the hand is straight as far as the robot knows, since any other pose would
        # tell it of the errors.
        straight_as_told = quat_mul(goal_quat, self._parts.plan.grasp_quat)
        truly_straight = quat_mul(socket_quat, grasp_quat)
        tool_quat = torch.where(free, straight_as_told, truly_straight)
        plug_quat = quat_mul(tool_quat, quat_inv(grasp_quat))
        self._move_tool(plug_pos + quat_apply(plug_quat, grasp_pos), tool_quat, mask)

    def _plan_turns(self, env: ManagerBasedRLEnv, plan: TurningPlan, starts_seated: bool) -> None:
        if "turning" not in env.scene.components:
            raise ConfigError(
                "a plug must be turned, and the task lacks the terms for that. Give it the "
                "`variant` that the shipped task has."
            )
        self._start_quat = quat_from_yaw(plan.start_yaw)
        self._least_height = (plan.entry_height + ABOVE_ENTRY) * plan.turns * (not starts_seated)
        for assembly, turn in zip(self._parts.assemblies, self._parts.turns, strict=True):
            if turn.way and strokes.seconds(turn) + 1 > env.max_episode_length_s:
                warn_once(
                    f"{assembly.name}: its turn takes about {strokes.seconds(turn):.0f} s after "
                    f"the search, and an episode has {env.max_episode_length_s:g} s in all. "
                    f"Set task.episode_length_s={strokes.seconds(turn) + 12:.0f}."
                )

    def _place_socket(self, rng: Random, mask: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Also tell the robot of it. Returns its position, its quaternion and the goal's."""
        pos = self._socket_centre + rng.uniform(-self._socket_spread, self._socket_spread, 3)
        yaw = rng.uniform(self._least_yaw, self._most_yaw)
        quat = quat_mul(self._mount, quat_from_yaw(yaw))
        assign(self._parts.socket_pos, mask, pos)
        assign(self._parts.socket_quat, mask, quat)

        yaw_error = math.radians(self._errors.goal_yaw_degrees) * rng.uniform(-1.0, 1.0)
        goal_quat = quat_mul(self._mount, quat_from_yaw(yaw + yaw_error))
        goal_pos = rng.normal(pos @ self._mount_axes, self._goal_std, 3) @ self._mount_axes.T
        self._sensors.tell_goal(goal_pos, goal_quat, mask)
        return pos, quat, goal_quat

    def _grasp(self, rng: Random, mask: Tensor) -> tuple[Tensor, Tensor]:
        """Put the plug in the hand, and return the tool's true pose in the plug's frame."""
        plan = self._parts.plan
        errors = self._errors
        if not errors.grasp_shift and not errors.grasp_tilt_degrees:
            return plan.grasp_pos, plan.grasp_quat
        pos = plan.grasp_pos + errors.grasp_shift * rng.uniform(-1.0, 1.0, 3)
        tilt = math.radians(errors.grasp_tilt_degrees) * rng.uniform(-1.0, 1.0, 3)
        quat = quat_mul(quat_from_rotvec(tilt), plan.grasp_quat)
        self._parts.hold(pos, quat, mask)
        return pos, quat

    def _move_tool(self, pos: Tensor, quat: Tensor, mask: Tensor) -> None:
        if self._postures is not None:
            columns, postures = self._postures
            now = self._qpos.index_select(1, columns)
            self._qpos.index_copy_(1, columns, postures.where(mask.unsqueeze(1), now))
        self._inverse_kinematics(pos, quat, mask)
        target_pos, target_quat = self._impedance_target
        assign(target_pos, mask, pos)
        assign(target_quat, mask, quat)


class RandomizeGrip:
    """Draw how firmly the pads hold the plug. The parts need `slips: true`.

    Args:
        force: The range of the force above which the plug slides in the pads' plane, in N.
        torque: That of the torque above which it turns there, in Nm.
    """

    def __init__(self, env: ManagerBasedRLEnv, force: Range, torque: Range) -> None:
        grip = env.scene.get("parts", Parts).grip
        if grip is None:
            raise ConfigError("the grasp is rigid. Give the parts `slips: true`, or remove this.")
        _require_sizes(force=force, torque=torque)
        self._grip = grip
        self._low, self._high = torch.tensor([force, torque], device=env.device).T

    def __call__(self, env: ManagerBasedRLEnv, mask: Tensor) -> None:
        force, torque = env.rng.uniform(self._low, self._high, 2).unbind(1)
        assign(self._grip, mask, torch.stack([force, force, torque], dim=1))
        env.sim.update_model(mask)


class RandomizePartFriction:
    """Draw the coefficient of friction between plug and socket.

    Args:
        friction: Its range.
        thread_friction: That where the mate is a thread. None: the same.
    """

    def __init__(
        self, env: ManagerBasedRLEnv, friction: Range, thread_friction: Range | None = None
    ) -> None:
        in_thread = thread_friction or friction
        _require_sizes(friction=friction, thread_friction=in_thread)
        parts = env.scene.get("parts", Parts)
        self._range: Range | tuple[Tensor, ...] = friction
        if any(turn.slope for turn in parts.turns):
            self._range = parts.per_env(
                lambda each: in_thread if each.route and each.route.is_thread else friction
            ).unbind(1)
        self._friction = env.state.register("friction", parts.friction)

    def __call__(self, env: ManagerBasedRLEnv, mask: Tensor) -> None:
        assign(self._friction, mask, env.rng.uniform(*self._range))


def _require_sizes(**ranges: Range) -> None:
    for key, (low, high) in ranges.items():
        if not 0 <= low <= high < math.inf:
            raise ConfigError(f"{key} must be finite and 0 or more, and is {[low, high]}.")


def _errors_of(protocol: str | None, protocols: dict[str, Errors]) -> Errors:
    if protocol is None and not protocols:
        return Errors()
    if protocol is None or protocol not in protocols:
        problem = f"there is no protocol '{protocol}'. {suggest(protocol, protocols)}"
        raise BadKeyError("task.protocol", problem)
    return protocols[protocol]
