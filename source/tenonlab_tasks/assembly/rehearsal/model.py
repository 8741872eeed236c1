"""The rehearsal's MuJoCo model. Of training's it shares only the arm's links and their inertias."""

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from tenonlab_deploy.driver import Array
from tenonlab_tasks.assembly.rehearsal.arm import ARMATURE, DRY_FRICTION, VISCOUS_FRICTION, Arm
from tenonlab_tasks.assembly.rehearsal.conditions import Conditions
from tenonlab_tasks.assembly.rehearsal.stand_in import Block, StandIn

CYCLE = 1e-3  # s

PAD_FRICTION = 0.6  # The plug slips at this share of the grip's force.
PAD_LEVER = 0.2 / 42  # m. A Franka Hand's 42 N of friction hold 0.2 Nm.

# Contact begins softly at the skin and hardens through it, so that blocks push each other apart
# before they meet. Once they overlapped, a plug that slid along would catch on the next block's
# side. And MuJoCo lifts what slides by some microns, so a hard contact would break and chatter.
_CONTACT_HARDNESS = (0.02, 0.97)  # MuJoCo's impedance, outside the skin and inside it
_FRICTION_HARDNESS = 1000.0  # times that, so that a plug that sticks does not creep


def build_model(
    parts: StandIn, arm: Arm, socket_pose: Array, grasp: Array, conditions: Conditions
) -> mujoco.MjModel:
    """The arm with the plug in its hand, and the socket.

    The model has the body `plug`, the site `tool`, and a force and a torque sensor there, which
    read what the arm exerts on the fingers and the plug.

    Args:
        parts: The blocks.
        arm: The robot. Its joints come first in the model, and the grasp's after them.
        socket_pose: (4, 4) the socket's working frame, in the base's.
        grasp: (4, 4) the tool's true pose in the plug's working frame.
        conditions: Gives the friction of the parts and of the joints.
    """
    spec, gripper = arm.links()
    _set_physics(spec, arm, conditions.joint_friction)
    # It is all but massless, as a Franka's model takes the hand's inertia out of its wrench.
    _set_inertia(gripper, mass=1e-6, centre=np.zeros(3))
    gripper.add_site(name="tool")
    for kind in (mujoco.mjtSensor.mjSENS_FORCE, mujoco.mjtSensor.mjSENS_TORQUE):
        spec.add_sensor(type=kind, objtype=mujoco.mjtObj.mjOBJ_SITE, objname="tool")

    plug = _add_plug(gripper, parts, grasp)
    socket = spec.worldbody.add_body(name="socket", **_placed(socket_pose))
    # The plug's boxes are meshes too, so that one routine serves every pair of blocks.
    held = [_add_prism(spec, plug, block) for block in parts.plug]
    held += _add_hand(gripper, parts)
    fixed = [
        _add_box(socket, block) if block.is_box else _add_prism(spec, socket, block)
        for block in parts.socket
    ]
    for geoms, own, other in ((held, 1, 2), (fixed, 2, 1)):
        for geom in geoms:
            geom.contype = own
            geom.conaffinity = other
            geom.friction[0] = conditions.friction
            geom.margin = parts.skin / 2  # A pair's is the sum.
            geom.solref = (2 * CYCLE, 1.0)
            geom.solimp = (*_CONTACT_HARDNESS, parts.skin, 0.5, 2.0)
    return spec.compile()


def _set_physics(spec: mujoco.MjSpec, arm: Arm, joint_friction: float) -> None:
    spec.option.timestep = CYCLE
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    spec.option.cone = mujoco.mjtCone.mjCONE_ELLIPTIC
    spec.option.impratio = _FRICTION_HARDNESS
    spec.option.gravity = (0.0, 0.0, 0.0)  # A Franka adds its own weight to the commanded torques.
    frictions = arm.from_the_wrist(DRY_FRICTION) if arm.dry_friction is None else arm.dry_friction
    armatures = arm.from_the_wrist(ARMATURE)
    for joint, armature, friction in zip(spec.joints, armatures, frictions, strict=True):
        joint.armature = armature
        joint.damping[0] = VISCOUS_FRICTION
        _set_dry_friction(joint, joint_friction * friction)


def _add_plug(gripper: mujoco.MjsBody, parts: StandIn, grasp: Array) -> mujoco.MjsBody:
    """Hang the plug on two slides and a hinge in the pads' plane, which hold until they slip."""
    plug = gripper.add_body(name="plug", **_placed(np.linalg.inv(grasp)))
    _set_inertia(plug, parts.assembly.mass, centre=grasp[:3, 3])
    across, closing, along = grasp[:3, :3].T
    holds = PAD_FRICTION * parts.assembly.gripper.grip_force
    # Contact is as stiff as what it stops is heavy, so without armature a light plug sinks in.
    for kind, axis, friction, armature in (
        (mujoco.mjtJoint.mjJNT_SLIDE, across, holds, 0.5),
        (mujoco.mjtJoint.mjJNT_SLIDE, along, holds, 0.5),
        (mujoco.mjtJoint.mjJNT_HINGE, closing, holds * PAD_LEVER, 5e-4),
    ):
        joint = plug.add_joint(type=kind, pos=grasp[:3, 3], axis=axis)
        joint.armature = armature
        joint.damping[0] = 0.0
        _set_dry_friction(joint, friction)
    return plug


def _set_inertia(body: mujoco.MjsBody, mass: float, centre: Array) -> None:
    body.explicitinertial = True
    body.mass = mass
    body.ipos = centre
    body.inertia = [mass * 0.01**2] * 3  # A radius of gyration of 1 cm; the arm's dwarfs it.


def _set_dry_friction(joint: mujoco.MjsJoint, limit: float) -> None:
    joint.frictionloss = limit
    # With MuJoCo's defaults a joint creeps under any load.
    joint.solref_friction = (2 * CYCLE, 1.0)
    joint.solimp_friction = (0.9999, 0.9999, 0.001, 0.5, 2.0)


def _add_hand(gripper: mujoco.MjsBody, parts: StandIn) -> list[mujoco.MjsGeom]:
    """The boxes of the fingers and the palm, which can strike the socket too."""
    grasp = parts.assembly.grasp
    # They are square to the tool, which points down.
    to_tool = Rotation.from_euler("xz", [np.pi, grasp.yaw]).inv()
    return [
        gripper.add_geom(
            type=mujoco.mjtGeom.mjGEOM_BOX,
            pos=to_tool.apply(box[:3] - grasp.pos),
            size=box[7:],
        )
        for box in grasp.boxes
    ]


def _add_box(body: mujoco.MjsBody, block: Block) -> mujoco.MjsGeom:
    one, other = np.diff(block.corners[:3], axis=0)
    half_yaw = np.arctan2(one[1], one[0]) / 2
    return body.add_geom(
        type=mujoco.mjtGeom.mjGEOM_BOX,
        pos=[*block.corners.mean(axis=0), (block.bottom + block.top) / 2],
        quat=[np.cos(half_yaw), 0.0, 0.0, np.sin(half_yaw)],
        size=np.array([np.hypot(*one), np.hypot(*other), block.top - block.bottom]) / 2,
    )


def _add_prism(spec: mujoco.MjSpec, body: mujoco.MjsBody, block: Block) -> mujoco.MjsGeom:
    vertices = [(*corner, z) for corner in block.corners for z in (block.bottom, block.top)]
    mesh = spec.add_mesh(name=f"prism{len(spec.meshes)}", uservert=np.ravel(vertices))
    return body.add_geom(type=mujoco.mjtGeom.mjGEOM_MESH, meshname=mesh.name)


def _placed(pose: np.ndarray) -> dict[str, Array]:
    quat = np.empty(4)
    mujoco.mju_mat2Quat(quat, pose[:3, :3].ravel())
    return {"pos": pose[:3, 3], "quat": quat}
