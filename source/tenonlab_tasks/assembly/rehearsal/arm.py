"""The rehearsal's arm: the links of the run's robot, with a drive train of the rehearsal's own."""

from typing import NamedTuple

import mujoco
import numpy as np

from tenonlab_deploy.driver import Array

# The FR3 of franky-sim 1.0.4, joint by joint.
ARMATURE = (0.195, 0.195, 0.195, 0.195, 0.074, 0.074, 0.074)  # kg m²
DRY_FRICTION = (1.137, 1.137, 1.137, 1.137, 0.763, 0.44, 0.248)  # Nm
VISCOUS_FRICTION = 0.21  # Nms/rad


class Arm(NamedTuple):
    """A robot as training had it."""

    model: mujoco.MjModel
    """Of which only the links from the base to `site` are read."""
    site: str
    ready: Array
    """The joint positions from which the tool is brought to its start."""
    dry_friction: Array | None = None
    """Nm of each joint. None: the FR3's."""

    def from_the_wrist(self, of_an_fr3: tuple[float, ...]) -> Array:
        """Those figures for this arm's joints, matched from the last joint backwards."""
        count = len(self.ready)
        return np.take(of_an_fr3, np.maximum(np.arange(count) + len(of_an_fr3) - count, 0))

    def links(self) -> tuple[mujoco.MjSpec, mujoco.MjsBody]:
        """A new model of the bare links, and its body `gripper` in the tool's frame."""
        model = self.model
        site = model.site(self.site)
        chain = [int(site.bodyid[0])]
        while model.body_parentid[chain[0]]:
            chain.insert(0, model.body_parentid[chain[0]])

        spec = mujoco.MjSpec()
        spec.compiler.degree = False
        body = spec.worldbody
        for link in map(model.body, chain):
            body = body.add_body(name=link.name, pos=link.pos, quat=link.quat)
            body.explicitinertial = True
            body.mass = link.mass[0]
            body.inertia = link.inertia
            body.ipos = link.ipos
            body.iquat = link.iquat
            for joint in map(model.joint, np.flatnonzero(model.jnt_bodyid == link.id)):
                body.add_joint(
                    type=mujoco.mjtJoint(joint.type[0]),
                    pos=joint.pos,
                    axis=joint.axis,
                    ref=joint.qpos0[0],
                    range=joint.range * joint.limited,
                )
        return spec, body.add_body(name="gripper", pos=site.pos, quat=site.quat)
