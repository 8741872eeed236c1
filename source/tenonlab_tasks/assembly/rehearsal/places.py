"""Where a rehearsal puts the socket."""

from collections.abc import Callable
from functools import partial

import numpy as np

from tenonlab_deploy import Skill
from tenonlab_deploy.driver import Array
from tenonlab_deploy.geometry import make_pose, rotation_from_rpy
from tenonlab_tasks.assembly.cell.layout import Layout
from tenonlab_tasks.assembly.cell.placement import Placement
from tenonlab_tasks.assembly.cell.stance import Stance

Places = Callable[[Skill, np.random.Generator], Array]
"""Draws the pose (4, 4) of the socket file's frame in the base's."""

_FRANKA = "package://tenonlab_tasks/robots/franka.xml"
_SEATS = np.array([(0.45, -0.15, 0.05), (0.6, 0.15, 0.25)])  # m: where a seated tool may be
_WIDEST_YAW = np.radians(30)  # of the hand


def choose_places(layout: Layout, stance: Stance) -> Places:
    """As in the run's cell, or more widely for a Franka with an upright socket in front of it."""
    placement = layout.placement
    if placement is None:
        return _in_front
    is_usual = (
        layout.robot_cfg.model == _FRANKA
        and not any(placement.socket_rpy_degrees)
        and np.array_equal(np.clip(placement.socket_pos, *_SEATS), placement.socket_pos)
    )
    return (
        _in_front
        if is_usual
        else partial(_as_trained, placement, stance.assembly.file_from_working)
    )


def _in_front(skill: Skill, rng: np.random.Generator) -> Array:
    yaw = rng.uniform(-_WIDEST_YAW, _WIDEST_YAW)
    hand_down = rotation_from_rpy(np.array([np.pi, 0.0, yaw]))
    return make_pose(rng.uniform(*_SEATS), hand_down) @ np.linalg.inv(skill.grasp)


def _as_trained(
    placement: Placement, file_from_working: Array, skill: Skill, rng: np.random.Generator
) -> Array:
    yaw = np.radians(rng.uniform(*placement.socket_yaw_degrees))
    axes = placement.mount.as_matrix() @ rotation_from_rpy(np.array([0.0, 0.0, yaw]))
    pos = placement.socket_pos + placement.socket_spread * rng.uniform(-1.0, 1.0, 3)
    return make_pose(pos, axes) @ np.linalg.inv(file_from_working)
