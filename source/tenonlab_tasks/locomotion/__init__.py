"""The velocity tasks' own terms. A config names one as `tenonlab_tasks.locomotion.<name>`."""

from tenonlab_tasks.locomotion.gait import TrotLift, TrotSupport, gait_clock, trunk_height_l2
from tenonlab_tasks.locomotion.gait_prior import GaitLift, GaitSupport
from tenonlab_tasks.locomotion.metrics import ang_vel_error, crossed, lin_vel_error

__all__ = [
    "GaitLift",
    "GaitSupport",
    "TrotLift",
    "TrotSupport",
    "ang_vel_error",
    "crossed",
    "gait_clock",
    "lin_vel_error",
    "trunk_height_l2",
]
