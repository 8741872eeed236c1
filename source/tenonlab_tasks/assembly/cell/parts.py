"""The plug in the robot's hand and the socket in space: where they truly are, and where the robot believes them."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

from tenonlab.base.errors import BadKeyError, ConfigError
from tenonlab.math.masks import assign
from tenonlab.math.rotation import quat_apply, quat_from_yaw, quat_inv, quat_mul, to_local, to_world
from tenonlab.sim.blueprint import Blueprint
from tenonlab.sim.contact import PartContact, PartPair, bake
from tenonlab.sim.scene import Component, Scene
from tenonlab.sim.view.stage import add_stand
from tenonlab_tasks.assembly.cell.assembly import Assembly, load_once
from tenonlab_tasks.assembly.cell.gripper import FRANKA_HAND
from tenonlab_tasks.assembly.cell.mate import StraightMate
from tenonlab_tasks.assembly.parts import catalogue

_HAND_DOWN = torch.tensor([0.0, 1.0, 0.0, 0.0])


class Parts(Component):
    """Env `i` holds assembly `i` modulo their number. Both parts share one frame when they are assembled.

    The robot knows its own joints, the grasp as planned, and a goal that may be off. What follows from these alone is
    named `seen_*`. An actor may use those, `wrench` and `lift`, and nothing else from here.
    """

    def __init__(
        self,
        blueprint: Blueprint,
        assembly_id: Any,
        fingers: tuple[str, str],
        assets_dir: str | None = None,
        units: str = "m",
        axis: str = "+z",
        friction: float = 0.6,
        site: str = "fingertip",
        robot: str = "robot",
    ) -> None:
        self.sources, self.units, self.axis = catalogue.find(assembly_id, assets_dir), units, axis
        if len(self.sources) > blueprint.num_envs:
            raise BadKeyError(
                "num_envs", f"each of the {len(self.sources)} assemblies needs an env. Raise it."
            )
        mate = StraightMate(axis)
        self.assemblies = [load_once(source, units, mate, FRANKA_HAND) for source in self.sources]
        self._which = np.arange(blueprint.num_envs) % len(self.assemblies)
        self.robot, self.site = robot, f"{robot}/{site}"
        self._fingers = [f"{robot}/{finger}" for finger in fingers]
        if blueprint.spec.site(self.site) is None or not all(
            map(blueprint.spec.body, self._fingers)
        ):
            wanted = f"the site '{site}' and the bodies '{fingers[0]}' and '{fingers[1]}'"
            raise ConfigError(
                f"'{robot}' needs {wanted}. Correct robot.impedance.site or robot.selections.fingers."
            )

        # One model serves every env, so it shows the first assembly, and carries a plug of the mean mass.
        spec, shown = blueprint.spec, self.assemblies[0]
        mass = float(np.mean([assembly.mass for assembly in self.assemblies]))
        plug = spec.site(self.site).parent.add_body(name="plug", pos=[0, 0, 0.1], gravcomp=1.0)
        plug.explicitinertial, plug.mass, plug.inertia = True, mass, [mass * 1e-4] * 3
        plug.ipos = [0.0, 0.0, shown.plug.extents[2] / 2]
        spec.worldbody.add_body(name="socket", mocap=True)
        blueprint.show_mesh("plug", shown.plug.vertices, shown.plug.faces, (1.0, 0.48, 0.05, 1.0))
        blueprint.show_mesh(
            "socket", shown.socket.vertices, shown.socket.faces, (0.42, 0.58, 0.76, 1.0)
        )
        for finger, side in zip(self._fingers, (0.5, -0.5), strict=True):
            spec.body(finger).pos[1] = side * shown.grasp.width

        pairs = [
            PartPair(
                bake(a.plug.vertices, a.plug.faces),
                bake(a.socket.vertices, a.socket.faces),
                a.grasp.boxes,
            )
            for a in self.assemblies
        ]
        self.contact = PartContact(spec, "plug", "socket", pairs, self._which, friction)
        blueprint.hooks.append(self.contact)

    def bind(self, scene: Scene) -> None:
        self._sim = sim = scene.sim
        model, state = sim.model, scene.state
        self.assembly_of_env = torch.tensor(self._which, device=sim.device)
        self.lift = self.per_env(lambda assembly: assembly.lift)
        self.origin = self.per_env(lambda assembly: assembly.origin)
        self.grasp_pos = self.per_env(lambda assembly: assembly.grasp.pos)
        """With `grasp_quat`: the fingertips in the plug's frame, as planned."""
        self.grasp_quat = quat_mul(
            quat_from_yaw(self.per_env(lambda a: a.grasp.yaw)), _HAND_DOWN.to(sim.device)
        )
        axes = torch.eye(3, device=sim.device)
        self._plug_axes_in_hand = quat_apply(
            quat_inv(self.grasp_quat).unsqueeze(1), axes
        ).mT.contiguous()

        self._plug, self._socket, self._site = (
            model.body("plug").id,
            model.body("socket").id,
            model.site(self.site).id,
        )
        self._hand = int(model.site_bodyid[self._site])
        self._site_pose = (
            sim.model_default("site_pos")[self._site],
            sim.model_default("site_quat")[self._site],
        )
        self._plug_in_hand = (
            sim.model_field("body_pos")[:, self._plug],
            sim.model_field("body_quat")[:, self._plug],
        )
        self._load = [scene[self.robot].sensor(name) for name in ("wrist_force", "wrist_torque")]
        self._weight = torch.tensor(
            model.opt.gravity * model.body_subtreemass[self._hand], device=sim.device
        ).float()
        mocap = int(model.body_mocapid[self._socket])
        self.socket_pos, self.socket_quat = sim.mocap_pos[:, mocap], sim.mocap_quat[:, mocap]
        self.plug_pos, self.plug_quat = sim.xpos[:, self._plug], sim.xquat[:, self._plug]
        self.tip_pos, self.hand_quat = sim.site_xpos[:, self._site], sim.xquat[:, self._hand]

        self.goal_pos, self.goal_quat = state.zeros("goal_pos", 3), state.zeros("goal_quat", 4)
        self._goal_axes = state.zeros("goal_axes", 3, 3)
        self.offset, self.rotation = state.zeros("offset", 3), state.zeros("rotation", 3, 3)
        """The plug's true pose in the socket's frame."""
        self.seen_offset, self.seen_tilt = (
            state.zeros("seen_offset", 3),
            state.zeros("seen_tilt", 3),
        )
        """The plug's believed pose in the goal's frame; the tilt is a rotation vector."""
        self.seen_shift = state.zeros("seen_shift", 6)
        """How far that pose moved in the last step."""
        self.wrench = state.zeros("wrench", 6)
        """Force and torque on the plug about its believed origin, in the goal's frame, as the wrist feels them."""
        everyone = torch.ones(sim.num_envs, dtype=torch.bool, device=sim.device)
        self.hold(self.grasp_pos, self.grasp_quat, everyone)
        self.tell_goal(self.socket_pos, self.socket_quat, everyone)

    def per_env(self, value: Callable[[Assembly], Any]) -> Tensor:
        """Some value of each env's assembly."""
        values = np.array([value(assembly) for assembly in self.assemblies], dtype=np.float32)
        return torch.tensor(values[self._which], device=self._sim.device)

    def hold(self, pos: Tensor, quat: Tensor, mask: Tensor) -> None:
        """Put the plug in the hand so that the fingertips truly have this pose in its frame."""
        site_pos, site_quat = self._site_pose
        turn = quat_mul(site_quat, quat_inv(quat))
        assign(self._plug_in_hand[0], mask, site_pos - quat_apply(turn, pos))
        assign(self._plug_in_hand[1], mask, turn)
        self._sim.update_model(mask)

    def tell_goal(self, pos: Tensor, quat: Tensor, mask: Tensor) -> None:
        """Tell the robot where the socket is supposed to be."""
        assign(self.goal_pos, mask, pos)
        assign(self.goal_quat, mask, quat)
        assign(
            self._goal_axes,
            mask,
            quat_apply(quat.unsqueeze(1), torch.eye(3, device=quat.device)).mT,
        )

    def update(self, dt: float) -> None:
        before = torch.cat([self.seen_offset, self.seen_tilt], dim=1)
        self._measure()
        torch.sub(torch.cat([self.seen_offset, self.seen_tilt], dim=1), before, out=self.seen_shift)
        self._feel()

    def refresh(self, mask: Tensor) -> None:
        self._measure()

    def reset(self, mask: Tensor) -> None:
        assign(self.seen_shift, mask, 0.0)
        assign(self.wrench, mask, 0.0)

    def dress(self, spec: Any, index: int) -> None:
        """Show this env's own parts, on a stand. The site `insertion` spans the plug's way, and faces the gap."""
        own = self.assemblies[self._which[index]]
        for name, mesh in (("plug", own.plug), ("socket", own.socket)):
            flat = (
                mesh.smooth_shaded
            )  # Split at its sharp edges, which would else be shaded as if round.
            spec.mesh(name).uservert, spec.mesh(name).userface = (
                flat.vertices.ravel(),
                flat.faces.ravel(),
            )
        for geom in (geom for finger in self._fingers for geom in spec.body(finger).geoms):
            geom.pos[1] += (own.grasp.width - self.assemblies[0].grasp.width) / 2
        (low, high), plug, socket = own.socket.bounds, own.plug.extents, spec.body("socket")
        add_stand(
            spec,
            socket,
            np.append((low + high)[:2] / 2, min(low[2], 0.0)),
            np.hypot(*(high - low)[:2]),
        )
        bottom, top = max(low[2], -0.5 * plug[2]), own.lift + min(plug[2], 0.025) + 0.012
        radius = 0.62 * max(
            top - bottom, np.hypot(*plug[:2]), min(np.hypot(*(high - low)[:2]), 2 * top) * 0.8
        )
        turn = quat_from_yaw(torch.tensor(own.grasp.yaw)).tolist()
        socket.add_site(
            name="insertion", pos=[0, 0, (bottom + top) / 2], quat=turn, size=[radius] * 3, group=5
        )

    def _measure(self) -> None:
        socket_axes = self._sim.xmat[:, self._socket]
        self.offset.copy_(to_local(socket_axes, self.plug_pos - self._sim.xpos[:, self._socket]))
        torch.bmm(socket_axes.mT, self._sim.xmat[:, self._plug], out=self.rotation)
        seen = self._goal_axes.mT @ self._sim.site_xmat[:, self._site] @ self._plug_axes_in_hand
        torch.sub(
            to_local(self._goal_axes, self.tip_pos - self.goal_pos),
            to_world(seen, self.grasp_pos),
            out=self.seen_offset,
        )
        self.seen_tilt.copy_(small_rotvec(seen))

    def _feel(self) -> None:
        # The sensors give what the arm does to the hand, which holds up the hand's weight as well.
        site_axes = self._sim.site_xmat[:, self._site]
        held_force, held_torque = (to_world(site_axes, reading) for reading in self._load)
        weight_torque = torch.linalg.cross(
            self._sim.subtree_com[:, self._hand] - self.tip_pos, self._weight[None]
        )
        force = to_local(self._goal_axes, -held_force - self._weight)
        lever = to_local(self._goal_axes, self.tip_pos - self.goal_pos) - self.seen_offset
        torque = to_local(self._goal_axes, -held_torque - weight_torque) + torch.linalg.cross(
            lever, force
        )
        torch.cat([force, torque], dim=1, out=self.wrench)


def small_rotvec(matrix: Tensor) -> Tensor:
    """Axis times the sine of the angle: the rotation vector, to half a percent up to 10°."""
    skew = matrix - matrix.mT
    return 0.5 * torch.stack([skew[:, 2, 1], skew[:, 0, 2], skew[:, 1, 0]], dim=1)
