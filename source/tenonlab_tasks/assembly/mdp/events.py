"""How an episode begins: the socket's pose, what the robot is told of it, the grasp, and the plug's start."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from tenonlab.base.errors import BadKeyError
from tenonlab.base.names import suggest
from tenonlab.env import ManagerBasedRLEnv
from tenonlab.math.masks import assign
from tenonlab.math.rotation import quat_apply, quat_from_rotvec, quat_from_yaw, quat_inv, quat_mul
from tenonlab.sim.inverse_kinematics import InverseKinematics
from tenonlab_tasks.assembly.mdp.success import seated

_FREE_ABOVE = 0.002  # m above the lift from which a start may be off the axis


@dataclass(kw_only=True)
class Errors:
    """What the robot does not know. Each is drawn once an episode."""

    goal_std: float = 0.0
    goal_yaw_degrees: float = 0.0
    grasp_shift: float = 0.0
    grasp_tilt_degrees: float = 0.0


class ResetParts:
    """Place the socket, then solve for the joints that hold the plug `clearance` above it and up to `spread` aside.

    Without a `clearance` the plug starts seated. A curriculum may lower `floor`, and so the lowest start, from
    1 (as set) to 0 (seated). A start inside the socket is centred and straight.
    """

    def __init__(
        self,
        env: ManagerBasedRLEnv,
        socket_pos: tuple[float, float, float],
        socket_spread: float,
        socket_yaw_degrees: tuple[float, float],
        clearance: tuple[float, float] | None = None,
        spread: float = 0.0,
        protocol: str | None = None,
        protocols: dict[str, Errors] | None = None,
    ) -> None:
        protocols = protocols or {}
        if (protocols or protocol is not None) and protocol not in protocols:
            raise BadKeyError(
                "task.protocol",
                f"there is no protocol '{protocol}'. {suggest(protocol, protocols)}",
            )
        self._errors = Errors() if protocol is None else protocols[protocol]
        self._parts = parts = env.scene["parts"]
        self._centre, self._socket_spread = (
            torch.tensor(socket_pos, device=env.device),
            socket_spread,
        )
        self._yaws, self._spread = (
            (math.radians(socket_yaw_degrees[0]), math.radians(socket_yaw_degrees[1])),
            spread,
        )
        self._heights = (
            [parts.lift + above for above in clearance] if clearance else [0 * parts.lift] * 2
        )
        self._reach = InverseKinematics(env.sim, parts.site)
        self._target = env.scene[parts.robot].impedance_target()
        self.floor = env.state.register("floor", torch.ones(env.num_envs, device=env.device))

    def __call__(self, env: ManagerBasedRLEnv, mask: Tensor) -> None:
        parts, errors, rng = self._parts, self._errors, env.rng
        socket_pos = self._centre + rng.uniform(-self._socket_spread, self._socket_spread, 3)
        yaw = rng.uniform(*self._yaws)
        socket_quat = quat_from_yaw(yaw)
        assign(parts.socket_pos, mask, socket_pos)
        assign(parts.socket_quat, mask, socket_quat)
        goal_quat = quat_from_yaw(
            yaw + math.radians(errors.goal_yaw_degrees) * rng.uniform(-1.0, 1.0)
        )
        parts.tell_goal(rng.normal(socket_pos, errors.goal_std, 3), goal_quat, mask)

        height = rng.uniform(self.floor * self._heights[0], self._heights[1])
        free = (height > parts.lift + _FREE_ABOVE).unsqueeze(1)
        aside = rng.uniform(-self._spread, self._spread, 2) * free
        plug_pos = socket_pos + torch.cat([aside, height.unsqueeze(1)], dim=1)

        grasp_pos, grasp_quat = parts.grasp_pos, parts.grasp_quat
        if errors.grasp_shift or errors.grasp_tilt_degrees:
            grasp_pos = grasp_pos + errors.grasp_shift * rng.uniform(-1.0, 1.0, 3)
            slip = math.radians(errors.grasp_tilt_degrees) * rng.uniform(-1.0, 1.0, 3)
            grasp_quat = quat_mul(quat_from_rotvec(slip), grasp_quat)
            parts.hold(grasp_pos, grasp_quat, mask)
        # In the open, the hand is straight as far as the robot knows: any other pose would tell it of the errors.
        hand_quat = torch.where(
            free, quat_mul(goal_quat, parts.grasp_quat), quat_mul(socket_quat, grasp_quat)
        )
        tip_pos = plug_pos + quat_apply(quat_mul(hand_quat, quat_inv(grasp_quat)), grasp_pos)
        self._reach(tip_pos, hand_quat, mask)
        assign(self._target[0], mask, tip_pos)
        assign(self._target[1], mask, hand_quat)


class StartHeightCurriculum:
    """Each env's lowest start begins at seated. It rises by `up` after a success, and sinks by `down` after a failure.

    Both are shares of the way to the task's own lowest start. The highest start never changes.
    """

    def __init__(self, env: ManagerBasedRLEnv, event_name: str, up: float, down: float) -> None:
        self._floor = env.event_manager.get_term(event_name).floor.zero_()
        self._up, self._down = up, down

    def __call__(self, env: ManagerBasedRLEnv, mask: Tensor) -> Tensor:
        change = torch.where(seated(env), self._up, -self._down)
        assign(self._floor, mask, (self._floor + change).clamp_(0.0, 1.0))
        return self._floor
