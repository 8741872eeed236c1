"""The true state of the plug in the robot's hand and of the socket in space."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from tenonlab.base.errors import BadKeyError
from tenonlab.base.inputs import note_input
from tenonlab.base.moved import HasMovedAttributes
from tenonlab.base.notices import warn_once
from tenonlab.base.origin import current_origin, refuse_unless_stored
from tenonlab.base.schema import ConfigData, ConfigValue
from tenonlab.math.masks import assign
from tenonlab.math.rotation import quat_apply, quat_from_yaw, quat_inv, quat_mul, to_local, to_world
from tenonlab.sim.blueprint import Blueprint
from tenonlab.sim.component import Component
from tenonlab.sim.contact.overlap import compile_gauge
from tenonlab.sim.contact.part_contact import compile_for_cpu
from tenonlab.sim.entity import Entity
from tenonlab.sim.inverse_kinematics import compile_solver
from tenonlab.sim.scene import Scene
from tenonlab.sim.sensors.peak_force import PeakForce
from tenonlab.sim.tool import WRIST_FORCE, WRIST_TORQUE
from tenonlab_tasks.assembly.cell import bodies, seat_summary, visuals
from tenonlab_tasks.assembly.cell.assembly import Assembly, load_once
from tenonlab_tasks.assembly.cell.fixture_contact import HitCounter, add_fixture_contact
from tenonlab_tasks.assembly.cell.fixtures import FixturesSetting
from tenonlab_tasks.assembly.cell.holding import GraspCfg
from tenonlab_tasks.assembly.cell.layout import Layout
from tenonlab_tasks.assembly.cell.mate import StraightMate
from tenonlab_tasks.assembly.cell.overlap import OverlapMeter
from tenonlab_tasks.assembly.cell.resolution import ContactSetting
from tenonlab_tasks.assembly.cell.seat_gauge import SeatGauge
from tenonlab_tasks.assembly.cell.turning_mates import mate_of
from tenonlab_tasks.assembly.parts import catalogue
from tenonlab_tasks.assembly.parts.settings import (
    MateSettings,
    PartSettings,
    SymmetrySetting,
    Tolerances,
    settle,
)
from tenonlab_tasks.assembly.skill.plan import Plan
from tenonlab_tasks.assembly.skill.turning_plan import TurningPlan

if TYPE_CHECKING:
    from mujoco import MjSpec

HAND_DOWN = (0.0, 1.0, 0.0, 0.0)  # half a turn about x
FRICTION = 0.6
DEFAULT_GRIP = (30.0, 30.0, 0.15)  # N, N, Nm


class Parts(Component, HasMovedAttributes):
    """The truth, for rewards, metrics, the critic and the teacher. An actor may read none of it.

    Env `i` holds assembly `i` modulo their number. When they are assembled, both parts have one
    frame: its origin is the middle of the plug's lower end, and z is the way out.

    Args:
        assembly_id: A built-in part, an id, a folder, a list of these, or `all`.
        fingers: The robot's two finger bodies. One with a `tool` needs none.
        assets_dir: Where ids are looked up. None: `TENONLAB_ASSETS`, then the cache.
        units: Those of the mesh files, unless a part's `assembly.yaml` states its own.
        axis: The way that the plug leaves, in the files' frame; likewise.
        friction: The coefficient between the parts.
        site: The robot's site between its fingertips, which is the tool's frame.
        robot: The entity that holds the plug.
        contact: The mesh contact's resolution, by name or in full. None: to suit each fit.
        slips: Whether the plug can slide and turn between the pads, against `grip`.
        density: The plug's, in kg/m³. None: the part's own, or the default.
        symmetry: How many yaws fit alike. None: the part's own, or what its meshes show.
        tolerances: Those of `seated`. None: the part's own, or the defaults.
        mass: The plug's, in kg, in place of `density`.
        mate: How the plugs go in, unless a part's `assembly.yaml` says. None: with a straight push.
        outwards: Whether the plan is to turn them out of their sockets, and not in.
        reset: The parameters of `ResetParts`, by which a grasp and a posture are chosen that reach
            every draw. None: the arm's default pose, and no check.
        fixtures: Boxes and meshes round the socket that the plug and the gripper collide with.
        grasp: Where the gripper holds the plug. None: the best that a search finds.
        gear_seconds: The least length of an episode, if any plug has teeth to mesh.

    Attributes:
        offset: (num_envs, 3) m. The plug's origin in the socket's frame; zero when it is seated.
        rotation: (num_envs, 3, 3). The plug's axes as columns, in the socket's frame.
        origin: (num_envs, 3) m. The point of the plug that `engaged` follows, in its own frame.
        plug_pos, plug_quat: (num_envs, 3) m and (num_envs, 4) wxyz, in the world frame.
        socket_pos, socket_quat: The same. A write to these moves the socket.
        tool_pos, tool_axes: (num_envs, 3) m and (num_envs, 3, 3), in the world frame.
        hand_quat: (num_envs, 4) wxyz. The body that carries the tool, in the world frame.
        peak_force: (num_envs,) N. The greatest size of `contact_force` in the substeps of the last
            control step.
        fixture_force: (num_envs,) N. The same for the force on the fixtures.
        friction: (num_envs,) the coefficient between the parts. It may be written.
        grip: (num_envs, 3). The force, N, above which the plug slides across the fingers and along
            them, and the torque, Nm, above which it turns. After a write, call `sim.update_model`.
            None unless it `slips`.
        seat_gauge: Tells from `offset` and `rotation` which plugs are seated.
        plan: The planned grasp and the disassembly distance of each env. If any plug turns, it is
            a `TurningPlan`.
        turns: The planned turn of each assembly.
        layout: The gripper, the socket's place and the fixtures.
        assemblies: The loaded assemblies, which `assembly_of_env`, (num_envs,), indexes.
    """

    names_own_keys = True

    def __init__(
        self,
        blueprint: Blueprint,
        assembly_id: ConfigValue,
        fingers: tuple[str, str] | None = None,
        assets_dir: str | None = None,
        units: str = "m",
        axis: str = "+z",
        friction: float = FRICTION,
        site: str = "fingertip",
        robot: str = "robot",
        contact: ContactSetting = None,
        slips: bool = False,
        density: float | None = None,
        symmetry: SymmetrySetting | None = None,
        tolerances: Tolerances | None = None,
        mass: float | None = None,
        mate: MateSettings | None = None,
        outwards: bool = False,
        reset: ConfigData | None = None,
        fixtures: FixturesSetting = None,
        grasp: GraspCfg | None = None,
        gear_seconds: float = 0.0,
    ) -> None:
        self.sources = catalogue.find(assembly_id, assets_dir)
        if len(self.sources) > blueprint.num_envs:
            problem = f"each of the {len(self.sources)} assemblies needs an env. Raise it."
            raise BadKeyError("num_envs", problem)
        blueprint.fewest_envs = max(blueprint.fewest_envs, len(self.sources))
        for source in self.sources:
            for path in filter(None, (*source.files, catalogue.settings_file(source))):
                note_input(path)
        compile_solver()  # First, since the search for a grasp waits for it.
        if blueprint.backend == "cpu":
            compile_for_cpu()
        self.units = units
        self.axis = axis
        given = _given_settings(units, StraightMate(axis).axis, density, mass, symmetry, tolerances)
        self.layout = Layout(blueprint, robot, site, fingers, reset, fixtures, grasp)
        self._stances = []
        for source in self.sources:
            assembly = load_once(source, units, mate_of(source, axis, mate), self.layout.gripper)
            stance = self.layout.stance(assembly.with_settings(settle(source, given)), outwards)
            if stance.problem is not None:
                refuse_unless_stored(BadKeyError("task.socket", stance.problem))
            self._stances.append(stance)
        self.assemblies = [stance.assembly for stance in self._stances]
        if any(assembly.seat.has_teeth for assembly in self.assemblies):
            blueprint.least_episode_length_s = max(blueprint.least_episode_length_s, gear_seconds)
        self.turns = [stance.turn for stance in self._stances]
        self._grasp_yaws = [stance.grasp_yaw for stance in self._stances]
        self._assembly_of_env = np.arange(blueprint.num_envs) % len(self.assemblies)

        self.robot = robot
        self.site = self.layout.site
        self.fingers = self.layout.fingers
        releases = any(turn.way for turn in self.turns)
        bodies.add_bodies(blueprint, self.assemblies, self.site, self.fingers, slips, releases)
        self._slips = slips
        self.contact = bodies.add_contact(
            blueprint, self.assemblies, self._assembly_of_env, friction, contact
        )
        self._peak = PeakForce(f"{robot}/{WRIST_FORCE}")
        if blueprint.spec.sensor(f"{robot}/{WRIST_FORCE}") is not None:  # Or `bind` refuses it.
            blueprint.hooks.append(self._peak)
        self._on_fixtures = None
        if self.layout.fixtures.cfgs:
            self._on_fixtures = add_fixture_contact(
                blueprint,
                self.layout.fixtures,
                self.assemblies,
                self.contact,
                self._assembly_of_env,
                friction,
            )
        _warn_of_ghosts(blueprint, robot)

    def bind(self, scene: Scene) -> None:
        self.follow_moves_into(scene)  # For terms that use its released attributes.
        self._sim = scene.sim
        self.assembly_of_env = torch.tensor(self._assembly_of_env, device=scene.sim.device)
        self.origin = self.per_env(lambda assembly: assembly.origin)
        seats = [assembly.seat for assembly in self.assemblies]
        self.seat_gauge = SeatGauge(seats, self.assembly_of_env)
        self.plan = self._make_plan()
        self.offset = scene.state.zeros("offset", 3)
        self.rotation = scene.state.zeros("rotation", 3, 3)
        # Each step writes it anew before any term reads it, so no checkpoint needs it.
        self.peak_force = torch.zeros(scene.sim.num_envs, device=scene.sim.device)
        self.fixture_force = torch.zeros_like(self.peak_force)
        self.friction = self.contact.friction(scene.sim.device)
        self.grip = self._bind_grip() if self._slips else None
        self._bind_parts()
        self._bind_hand(scene.get(self.robot, Entity))
        every_env = torch.ones_like(self.assembly_of_env, dtype=torch.bool)
        self.hold(self.plan.grasp_pos, self.plan.grasp_quat, every_env)

    def per_env(self, value: Callable[[Assembly], ArrayLike]) -> Tensor:
        """Some value of each env's assembly, as a float32 tensor (num_envs, ...)."""
        return self._dealt(np.array([value(assembly) for assembly in self.assemblies]))

    def postures(self) -> tuple[Tensor, Tensor] | None:
        """The arm's columns of `qpos`, and the (num_envs, joints) from which to reach a start.

        None if its default pose serves every assembly.
        """
        postures = [stance.posture for stance in self._stances]
        if all(posture is None for posture in postures):
            return None
        reach = self.layout.reach
        columns = torch.tensor(reach.addresses, dtype=torch.long, device=self._sim.device)
        return columns, self._dealt([reach.home if own is None else own for own in postures])

    def hold(self, pos: Tensor, quat: Tensor, mask: Tensor) -> None:
        """Fix the plug in the hand.

        Args:
            pos: (num_envs, 3) m. The tool's origin in the plug's frame.
            quat: (num_envs, 4) wxyz. The tool's rotation in the plug's frame.
            mask: (num_envs,) the envs to change.
        """
        plug_quat = quat_mul(self._tool_quat_in_hand, quat_inv(quat))
        assign(self._plug_pos_in_hand, mask, self._tool_pos_in_hand - quat_apply(plug_quat, pos))
        assign(self._plug_quat_in_hand, mask, plug_quat)
        self._sim.update_model(mask)

    def contact_force(self) -> Tensor:
        """(num_envs, 3) N on the tool in the world frame, without the weight of hand and plug."""
        # The wrist's sensors give what the arm does to the hand, which includes holding it up.
        return -to_world(self.tool_axes, self._wrist_force) - self._weight

    def contact_wrench(self) -> Tensor:
        """(num_envs, 6): that force, and the torque in Nm about the tool's origin."""
        weight_torque = torch.linalg.cross(self._centre_of_mass - self.tool_pos, self._weight[None])
        torque = -to_world(self.tool_axes, self._wrist_torque) - weight_torque
        return torch.cat([self.contact_force(), torque], dim=1)

    def summary_entries(self) -> dict[str, str | int | float]:
        """For `summary.json`: whatever makes `seated` differ from the benchmark's test."""
        return seat_summary.entries(self.assemblies)

    def summary_observers(self) -> list[OverlapMeter | HitCounter]:
        """They follow an evaluation, and add `overlap` and `hit_fixture` to its summary."""
        if self._on_fixtures is None:
            return [OverlapMeter(self)]
        return [OverlapMeter(self), HitCounter(self.fixture_force)]

    def recorded_states(self) -> dict[str, Tensor]:
        """For a recording: what makes demonstrations of its episodes."""
        return {"tool_pos": self.tool_pos, "tool_quat": self.hand_quat, "plug_quat": self.plug_quat}

    def episode_labels(self, index: int) -> dict[str, str]:
        return {"assembly": self.assemblies[self._assembly_of_env[index]].name}

    def reset(self, mask: Tensor) -> None:
        assign(self.peak_force, mask, 0.0)

    def end_step(self, dt: float) -> None:
        compile_gauge()  # All that a step needs is compiled by now, and an evaluation will follow.
        self._peak.take(self.peak_force)
        if self._on_fixtures is not None:
            self._on_fixtures.take(self.fixture_force)
        self._locate_plug()

    def refresh(self, mask: Tensor) -> None:
        self._locate_plug()

    def edit_visuals(self, spec: MjSpec, index: int) -> None:
        assembly = self.assemblies[self._assembly_of_env[index]]
        fixtures = self.layout.fixtures.whole(assembly)
        visuals.show_assembly(spec, assembly, self.assemblies[0], self.fingers, fixtures)

    def edit_camera_scene(self, spec: MjSpec, index: int) -> None:
        self.edit_visuals(spec, index)

    def camera_variant(self, index: int) -> int:
        return int(self._assembly_of_env[index])

    def _dealt(self, by_assembly: ArrayLike) -> Tensor:
        values = np.array(by_assembly, dtype=np.float32)
        return torch.tensor(values[self._assembly_of_env], device=self._sim.device)

    def _make_plan(self) -> Plan:
        yaw = quat_from_yaw(self._dealt(self._grasp_yaws))
        grasp_pos = self.per_env(lambda assembly: assembly.grasp.pos)
        grasp_quat = quat_mul(yaw, yaw.new_tensor(HAND_DOWN))
        distance = self.per_env(lambda assembly: assembly.disassembly_distance)
        if any(turn.way for turn in self.turns):
            return TurningPlan(grasp_pos, grasp_quat, distance, self._dealt(self.turns))
        return Plan(grasp_pos, grasp_quat, distance)

    def _bind_grip(self) -> Tensor:
        first = int(self._sim.model.joint(bodies.SLIP_JOINTS[0]).dofadr[0])
        grip = self._sim.model_field("dof_frictionloss")[:, first : first + len(DEFAULT_GRIP)]
        return grip.copy_(grip.new_tensor(DEFAULT_GRIP))

    def _bind_parts(self) -> None:
        sim = self._sim
        self._plug = sim.model.body("plug").id
        self.plug_pos = sim.xpos[:, self._plug]
        self.plug_quat = sim.xquat[:, self._plug]
        self._plug_pos_in_hand = sim.model_field("body_pos")[:, self._plug]
        self._plug_quat_in_hand = sim.model_field("body_quat")[:, self._plug]
        self._socket = sim.model.body("socket").id
        mocap = int(sim.model.body_mocapid[self._socket])
        self.socket_pos = sim.mocap_pos[:, mocap]
        self.socket_quat = sim.mocap_quat[:, mocap]

    def _bind_hand(self, robot: Entity) -> None:
        sim = self._sim
        site = sim.model.site(self.site).id
        hand = int(sim.model.site_bodyid[site])
        self.tool_pos = sim.site_xpos[:, site]
        self.tool_axes = sim.site_xmat[:, site]
        self.hand_quat = sim.xquat[:, hand]
        self._tool_pos_in_hand = sim.model_default("site_pos")[site]
        self._tool_quat_in_hand = sim.model_default("site_quat")[site]
        self._wrist_force = robot.sensor(WRIST_FORCE)
        self._wrist_torque = robot.sensor(WRIST_TORQUE)
        self._centre_of_mass = sim.subtree_com[:, hand]
        weight = sim.model.opt.gravity * sim.model.body_subtreemass[hand]
        self._weight = torch.tensor(weight, device=sim.device).float()

    def _locate_plug(self) -> None:
        sim = self._sim
        socket_axes = sim.xmat[:, self._socket]
        self.offset.copy_(to_local(socket_axes, self.plug_pos - sim.xpos[:, self._socket]))
        torch.bmm(socket_axes.mT, sim.xmat[:, self._plug], out=self.rotation)


def _warn_of_ghosts(blueprint: Blueprint, robot: str) -> None:
    others = [name for name in blueprint.entities if name != robot]
    if blueprint.spec.geom("ground") is not None:
        others.append("the ground")
    if others:
        warn_once(
            f"The plug passes through {', '.join(others)}. "
            "List what it and the gripper must not pass under task.fixtures."
        )


def _given_settings(
    units: str,
    axis: str,
    density: float | None,
    mass: float | None,
    symmetry: SymmetrySetting | None,
    tolerances: Tolerances | None,
) -> PartSettings:
    """What the run says of every part. The default units and axis say nothing, unless typed."""
    typed = current_origin().typed_keys
    try:
        return PartSettings(
            units=units if units != "m" or "task.units" in typed else None,
            axis=axis if axis != "+z" or "task.axis" in typed else None,
            density=density,
            mass=mass,
            symmetry=symmetry,
            tolerances=tolerances or Tolerances(),
        )
    except BadKeyError as error:
        raise BadKeyError(f"task.{error.key}", error.problem) from None
