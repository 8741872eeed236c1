"""Adding the plug and the socket to a scene. One model serves every env, whatever its assembly."""

from collections.abc import Sequence

import numpy as np

from tenonlab.sim.actuators import add_damped_joint, add_sticking_joint
from tenonlab.sim.blueprint import Blueprint
from tenonlab.sim.contact import PartContact, PartPair, bake
from tenonlab_tasks.assembly.cell.assembly import Assembly
from tenonlab_tasks.assembly.cell.resolution import ContactSetting, contact_cfg

PLUG_COLOUR = (1.0, 0.48, 0.05, 1.0)
SOCKET_COLOUR = (0.42, 0.58, 0.76, 1.0)
INERTIA_PER_MASS = 1e-4  # m²: the plug's radius of gyration is taken as 1 cm

SLIP_JOINTS = ("slip_across", "slip_along", "slip_turn")
# Without these, a plug of a few grams is so light beside the arm that it tunnels into the socket.
SLIP_ARMATURE = 0.5  # kg
TURN_ARMATURE = 5e-4  # kg m²

RELEASE_JOINTS = tuple(f"release_{kind}{axis}" for kind in ("", "r") for axis in "xyz")
# What locks them in a closed hand: an armature and a damping, for a slide and for a hinge.
_SLIDE_LOCK = (5.0, 1e7)  # kg, N s/m
_HINGE_LOCK = (0.05, 1e5)  # kg m², Nm s/rad
_TRACE_OF_MASS = 1e-6  # kg


def add_bodies(
    blueprint: Blueprint,
    assemblies: Sequence[Assembly],
    site: str,
    fingers: Sequence[str],
    slips: bool = False,
    releases: bool = False,
) -> None:
    """Add the body `plug` beside the tool's `site`, and the mocap body `socket`.

    The model shows the first assembly, and carries a plug of the mean mass. If it `slips`, the
    plug hangs on `SLIP_JOINTS`: two slides and a hinge in the plane of the pads. If the hand
    `releases` it, it also hangs on `RELEASE_JOINTS`, which are locked until the hand opens.
    """
    spec = blueprint.spec
    shown = assemblies[0]
    mass = float(np.mean([assembly.mass for assembly in assemblies]))
    holder = spec.site(site).parent
    if slips:
        holder = holder.add_body(name="grip")  # It has the hand's frame until the plug slips.
        across, along, turn = SLIP_JOINTS
        timestep = spec.option.timestep
        add_sticking_joint(holder, across, (1, 0, 0), SLIP_ARMATURE, timestep)
        add_sticking_joint(holder, along, (0, 0, 1), SLIP_ARMATURE, timestep)
        add_sticking_joint(holder, turn, (0, 1, 0), TURN_ARMATURE, timestep, spec.site(site).pos)
    if slips and releases:  # MuJoCo wants a mass between two bodies' joints.
        holder.explicitinertial = True
        holder.mass = _TRACE_OF_MASS
        holder.inertia = [_TRACE_OF_MASS * INERTIA_PER_MASS] * 3
    if releases:
        # The last joint turns about the hand's z, so only it goes far as the hand turns back.
        holder = holder.add_body(name="release")
        for name, axis in zip(RELEASE_JOINTS[:3], np.eye(3), strict=True):
            add_damped_joint(holder, name, axis, *_SLIDE_LOCK)
        for name, axis in zip(RELEASE_JOINTS[3:], np.eye(3), strict=True):
            add_damped_joint(holder, name, axis, *_HINGE_LOCK, pivot=spec.site(site).pos)
    plug = holder.add_body(name="plug", pos=[0, 0, 0.1], gravcomp=1.0)
    plug.explicitinertial = True
    plug.mass = mass
    plug.inertia = [mass * INERTIA_PER_MASS] * 3
    plug.ipos = [0.0, 0.0, shown.plug.extents[2] / 2]
    spec.worldbody.add_body(name="socket", mocap=True)

    blueprint.show_mesh("plug", shown.plug.vertices, shown.plug.faces, PLUG_COLOUR)
    blueprint.show_mesh("socket", shown.socket.vertices, shown.socket.faces, SOCKET_COLOUR)
    for finger, side in zip(fingers, (0.5, -0.5), strict=True):
        spec.body(finger).pos[1] = side * shown.grasp.width


def add_contact(
    blueprint: Blueprint,
    assemblies: Sequence[Assembly],
    assembly_of_env: np.ndarray,
    friction: float,
    setting: ContactSetting,
) -> PartContact:
    """Let each env's plug and gripper collide with its socket, mesh against mesh."""
    pairs = []
    for assembly in assemblies:
        cfg = contact_cfg(assembly, setting)
        plug = bake(assembly.plug.vertices, assembly.plug.faces, cfg)
        socket = bake(assembly.socket.vertices, assembly.socket.faces, cfg)
        pairs.append(PartPair(plug, socket, assembly.grasp.boxes, cfg))
    contact = PartContact(blueprint.spec, "plug", "socket", pairs, assembly_of_env, friction)
    blueprint.hooks.append(contact)
    return contact
