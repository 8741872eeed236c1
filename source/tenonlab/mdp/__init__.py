"""Stock terms, under Isaac Lab's names. A config names one as `tenonlab.mdp.<name>`."""

from tenonlab.mdp.actions import JointEffortAction, JointPositionAction, JointVelocityAction
from tenonlab.mdp.observations import joint_pos, joint_pos_rel, joint_vel, last_action
from tenonlab.mdp.rewards import action_l2, action_rate_l2, is_alive, is_terminated
from tenonlab.mdp.terminations import time_out
from tenonlab.sim.selection import SceneEntityCfg

__all__ = [
    "JointEffortAction",
    "JointPositionAction",
    "JointVelocityAction",
    "SceneEntityCfg",
    "action_l2",
    "action_rate_l2",
    "is_alive",
    "is_terminated",
    "joint_pos",
    "joint_pos_rel",
    "joint_vel",
    "last_action",
    "time_out",
]
