"""Reaching and lifting. `task=reach` needs stock terms alone, and `task=lift` these few more."""

from tenonlab_tasks.manipulation.lift import (
    object_ee_distance,
    object_goal_distance,
    object_goal_error,
    object_lift,
    object_reached_goal,
)

__all__ = [
    "object_ee_distance",
    "object_goal_distance",
    "object_goal_error",
    "object_lift",
    "object_reached_goal",
]
