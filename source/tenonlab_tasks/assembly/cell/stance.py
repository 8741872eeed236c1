"""How the arm stands to a socket: a grasp and a posture with which it reaches every draw."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from tenonlab.base.notices import warn_once
from tenonlab.sim.reach import Miss, Reach
from tenonlab_tasks.assembly.cell import strokes
from tenonlab_tasks.assembly.cell.assembly import Assembly
from tenonlab_tasks.assembly.cell.placement import RESET_KEY, Placement
from tenonlab_tasks.assembly.skill.turning import REGRIP_ANGLE
from tenonlab_tasks.assembly.skill.turning_plan import Turn

_MOST_POSTURES = 6
_JOINTS_FOR_ANY_POSE = 6
_TURN_STEP = math.radians(40.0)  # at the most between the poses of a stroke that are tried
# The range of the hand's yaw is moved by these, until it fits into the wrist's.
_STROKE_SHIFTS = np.radians(sorted(range(-165, 181, 15), key=abs))
# Where a refusal looks for a place that would do, and with how many stances.
_NEARBY = np.vstack([step * way * np.eye(3) for step in (0.05, 0.1, 0.2) for way in (-1, 1)])
_STANCES_NEARBY = 2
_HAND_DOWN = Rotation.from_euler("x", np.pi)


class Stance(NamedTuple):
    assembly: Assembly
    """With its grasp, or the same from the other side."""
    turn: Turn
    grasp_yaw: float
    """rad: the grasp's, as the plan has it."""
    posture: np.ndarray | None = None
    """(joints,) from which a reset brings the arm to its start. None: its default pose."""
    problem: str | None = None
    """What is out of reach, and the cure."""


def usual_stance(assembly: Assembly, outwards: bool) -> Stance:
    """That for a Panda with an upright socket ahead of it."""
    return Stance(assembly, *strokes.plan_strokes(assembly, outwards))


def choose_stance(reach: Reach, assembly: Assembly, placement: Placement, outwards: bool) -> Stance:
    """The first that reaches all, or else the one that comes nearest, with its `problem`."""
    stances = list(_equivalent_stances(assembly, outwards))
    stance, miss = _best(reach, stances, placement)
    if miss is None:
        return stance
    if not miss.count_unreached:
        warn_once(f"{assembly.name}: {_where(miss, placement)}. Move or turn task.socket.")
        return stance
    return stance._replace(problem=_problem(reach, stances, placement, miss))


def _best(reach: Reach, stances: list[Stance], placement: Placement) -> tuple[Stance, Miss | None]:
    """The arm's default pose is tried with every grasp before any other posture is."""
    tried: list[tuple[Stance, Miss]] = []
    for from_home in (True, False):
        for stance in stances:
            paths = tool_paths(stance, placement)
            if from_home and not reach.keeps_shape(paths[0, 0]):
                continue
            for posture in [None] if from_home else reach.postures(paths[0, 0])[:_MOST_POSTURES]:
                miss = reach.follow(reach.home if posture is None else posture, paths)
                if miss is None:
                    return stance._replace(posture=posture), None
                tried.append((stance._replace(posture=posture), miss))
    return min(tried, key=lambda each: (each[1].count_unreached, each[1].count_singular))


def tool_paths(stance: Stance, placement: Placement) -> np.ndarray:
    """(sockets, points, 7) the tool's poses in the world: the start, the seat and any turn."""
    assembly = stance.assembly
    start_yaw = stance.turn.start_yaw
    start = assembly.disassembly_distance + placement.start_heights[1]
    points = [(start, start_yaw), (0.0, start_yaw)]
    points += [(0.0, start_yaw + stance.turn.way * angle) for angle in _stroke(stance.turn)]

    positions, yaws = placement.sockets()
    sockets = placement.mount * Rotation.from_euler("z", yaws[:, None], degrees=True)
    poses = []
    for height, yaw in points:
        plug = sockets * Rotation.from_euler("z", yaw)
        pos = positions + sockets.apply([0, 0, height]) + plug.apply(assembly.grasp.pos)
        tool = plug * Rotation.from_euler("z", stance.grasp_yaw) * _HAND_DOWN
        poses.append(np.hstack([pos, np.roll(tool.as_quat(), 1, axis=1)]))
    return np.stack(poses, axis=1)


def _equivalent_stances(assembly: Assembly, outwards: bool) -> Iterator[Stance]:
    if assembly.route is None:
        yield usual_stance(assembly, outwards)
        yield usual_stance(assembly.from_other_side, outwards)
        return
    for shift in _STROKE_SHIFTS:
        yield Stance(assembly, *strokes.plan_strokes(assembly, outwards, float(shift)))


def _stroke(turn: Turn) -> np.ndarray:
    """The angles that the hand passes: to the end of its first stroke, and back for a regrip."""
    if not turn.way:
        return np.empty(0)
    regrips = strokes.may_regrip(turn)
    end = turn.first_stroke if regrips else turn.angle
    angles = np.linspace(0.0, end, math.ceil(end / _TURN_STEP) + 1)
    back = np.linspace(end, end - REGRIP_ANGLE, math.ceil(REGRIP_ANGLE / _TURN_STEP) + 1)
    return np.concatenate([angles[1:], back[1:]]) if regrips else angles[1:]


def _problem(reach: Reach, stances: list[Stance], placement: Placement, miss: Miss) -> str:
    count = len(placement.sockets()[0])
    share = "none of its poses"
    cure = "Change task.socket.pos, which is in metres, or task.socket.rpy_degrees."
    if miss.count_unreached < count:
        share = f"only {count - miss.count_unreached} of {count} poses that span its draws"
        cure = f"{cure[:-1]}, or narrow socket_spread or socket_yaw_degrees in {RESET_KEY}."
    if len(reach.joint_names) < _JOINTS_FOR_ANY_POSE:
        joints = ", ".join(reach.joint_names)
        cure = f"Only {joints} move the tool: is robot.tool.link the arm's last link? {cure}"
    for shift in _NEARBY:
        moved = replace(placement, socket_pos=tuple(placement.socket_pos + shift))
        if _best(reach, stances[:_STANCES_NEARBY], moved)[1] is None:
            cure = f"task.socket.pos={_listed(moved.socket_pos, 4)} is within reach."
            break
    name = stances[0].assembly.name
    return f"the arm reaches {share} with {name}: {_where(miss, placement)}. {cure}"


def _where(miss: Miss, placement: Placement) -> str:
    positions, yaws = placement.sockets()
    when = ("at the plug's start", "at the plug's seat", "as the plug turns")[min(miss.point, 2)]
    socket = f"near {_listed(positions[miss.path], 2)} m, at a yaw of {yaws[miss.path]:.0f} deg"
    return f"{when}, with the socket {socket}, {miss.reason}"


def _listed(values: Iterable[float], decimals: int) -> str:
    return f"[{','.join(f'{round(value, decimals) + 0.0:g}' for value in values)}]"
