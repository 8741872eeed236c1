"""What the actor observes: the features of `skill/`, which follow from the readings alone."""

from torch import Tensor

from tenonlab.env import ManagerBasedRLEnv
from tenonlab_tasks.assembly.mdp.skill_state import ContactMemory, DescentTracker, PoseEstimator
from tenonlab_tasks.assembly.skill import features


def estimated_pose(env: ManagerBasedRLEnv, scale: float = 0.004) -> Tensor:
    """The plug's estimated offset from the goal, its height above the rim, and its tilt.

    Args:
        scale: The finer of the two scales at which lengths are squashed, in m.

    Returns:
        (num_envs, 11), in the goal's frame.
    """
    estimator = env.scene.get("pose_estimator", PoseEstimator)
    estimate = estimator.estimate
    return features.pose(estimate.offset, estimate.tilt, estimator.plan, scale)


def estimated_shift(env: ManagerBasedRLEnv, scale: float = 0.002) -> Tensor:
    """How far the plug moved and turned in the last control step.

    Args:
        scale: The scale at which lengths are squashed, in m.

    Returns:
        (num_envs, 6), in the goal's frame.
    """
    return features.shift(env.scene.get("pose_estimator", PoseEstimator).estimate, scale)


def wrist_wrench(env: ManagerBasedRLEnv, force: float = 5.0, torque: float = 0.05) -> Tensor:
    """The contact wrench on the plug, as the wrist measures it.

    Args:
        force: The scale at which forces are squashed, in N.
        torque: The same for torques, in Nm.

    Returns:
        (num_envs, 6), in the goal's frame and about the plug's estimated origin.
    """
    return features.wrench(env.scene.get("pose_estimator", PoseEstimator).estimate, force, torque)


def search_state(env: ManagerBasedRLEnv, turns_per_second: float, scale: float = 0.004) -> Tensor:
    """The offset from the deepest point so far, the time since then, and a clock to circle by.

    Args:
        turns_per_second: The clock's pace.
        scale: The scale at which lengths are squashed, in m.

    Returns:
        (num_envs, 9), in the goal's frame.
    """
    estimate = env.scene.get("pose_estimator", PoseEstimator).estimate
    descent = env.scene.get("descent", DescentTracker).descent
    return features.search(estimate, descent, turns_per_second, scale)


def contact_features(env: ManagerBasedRLEnv) -> Tensor:
    """Where the plug is touched now, a memory of the earlier contacts, and where it first landed.

    Returns:
        (num_envs, 38), in the goal's frame.
    """
    return features.contacts(env.scene.get("touch", ContactMemory).features)
