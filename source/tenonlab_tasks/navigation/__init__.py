"""The navigation task's own terms, and its walker.

A config names a term as `tenonlab_tasks.navigation.<name>`.
"""

from tenonlab_tasks.navigation.terms import at_goal, goal_distance, touched_in_step

__all__ = ["at_goal", "goal_distance", "touched_in_step"]
