"""Fingers that let go of the plug when the skill says so."""

import torch
from torch import Tensor

from tenonlab.env import ManagerBasedRLEnv
from tenonlab.math.masks import assign
from tenonlab.sim.component import Component
from tenonlab.sim.scene import Scene
from tenonlab_tasks.assembly.cell import bodies, strokes
from tenonlab_tasks.assembly.cell.parts import Parts
from tenonlab_tasks.assembly.mdp.turning_state import TurnTracker

DROPPED_BEYOND = 0.005  # m from its place between the fingers
# In one substep, all of its weight would move a free plug further than the contact looks ahead.
# Whether friction holds it does not depend on the share.
WEIGHT_SHARE = 0.05


class Fingers(Component):
    """Opens and closes the hand, after the stage `turning`. The fingers themselves touch nothing.

    The plug hangs on six joints, which are locked while the hand is closed. While it is open they
    are free and the plug has weight, so only its contact with the socket keeps it in place.

    Attributes:
        is_open: (num_envs,) booleans.
        plug_shift: (num_envs, 3) m by which the plug is off its place between the fingers.
    """

    def bind(self, scene: Scene) -> None:
        sim = scene.sim
        self._sim = sim
        parts = scene.get("parts", Parts)
        self._turning = scene.get("turning", TurnTracker).state
        self.is_open = scene.state.zeros("is_open", dtype=torch.bool)

        first_joint = sim.model.joint(bodies.RELEASE_JOINTS[0])
        first_dof = int(first_joint.dofadr[0])
        first_qpos = int(first_joint.qposadr[0])
        dofs = slice(first_dof, first_dof + len(bodies.RELEASE_JOINTS))
        self.plug_shift = sim.qpos[:, first_qpos : first_qpos + 3]
        self._velocity = sim.qvel[:, dofs]
        self._armature = sim.model_field("dof_armature")[:, dofs]
        self._damping = sim.model_field("dof_damping")[:, dofs]
        self._locked_armature = sim.model_default("dof_armature")[dofs]
        self._locked_damping = sim.model_default("dof_damping")[dofs]

        # The plug's weight is compensated with the arm's, so this gives it back.
        plug = sim.model.body("plug")
        self._load = sim.xfrc_applied[:, plug.id, :3]
        weight = WEIGHT_SHARE * sim.model.opt.gravity * plug.mass
        self._weight = torch.tensor(weight, device=sim.device).float()

        places = sim.model_field("body_pos")
        self._sides = [places[:, sim.model.body(finger).id, 1] for finger in parts.fingers]
        self._closed_width = 2 * float(sim.model.body(parts.fingers[0]).pos[1])
        self._opening = parts.per_env(lambda each: strokes.open_width(each) - each.grasp.width)

    def reset(self, mask: Tensor) -> None:
        self._set(self.is_open & ~mask)

    def end_step(self, dt: float) -> None:
        self._set(self._turning.is_open)

    def _set(self, is_open: Tensor) -> None:
        changes = is_open != self.is_open
        if not self._sim.may_be_any(changes):
            return
        self.is_open.copy_(is_open)
        is_closed = ~is_open.unsqueeze(1)
        self._armature.copy_(self._locked_armature * is_closed)
        self._damping.copy_(self._locked_damping * is_closed)
        self._load.copy_(self._weight * ~is_closed)
        assign(self._velocity, changes, 0.0)
        half_width = (self._closed_width + self._opening * is_open) / 2
        for side, sign in zip(self._sides, (1, -1), strict=True):
            side.copy_(sign * half_width)
        self._sim.update_model(changes)


def dropped(env: ManagerBasedRLEnv) -> Tensor:
    """(num_envs,) booleans: the plug has fallen from the open hand."""
    return env.scene.get("fingers", Fingers).plug_shift.norm(dim=1) > DROPPED_BEYOND
