"""The constants that `skill.onnx` carries beside its graph. docs/formats.md gives the format."""

import json
from dataclasses import dataclass

import numpy as np

from tenonlab.base.schema import ConfigData, require_positive
from tenonlab.env import ManagerBasedRLEnv
from tenonlab.math.rotation import matrix_from_quat
from tenonlab_tasks.assembly.cell import strokes
from tenonlab_tasks.assembly.cell.assembly import Assembly
from tenonlab_tasks.assembly.cell.parts import Parts
from tenonlab_tasks.assembly.mdp.events import ResetParts
from tenonlab_tasks.assembly.mdp.sensor_model import SensorModel
from tenonlab_tasks.assembly.mdp.turning_state import turns
from tenonlab_tasks.assembly.skill.turning import REGRIP_ANGLE
from tenonlab_tasks.assembly.skill.turning_plan import Turn

METADATA_KEY = "tenonlab_skill"
FORMAT_VERSION = 1
TURNING_VERSION = 2  # A reader of version 1 would start the plug at a wrong yaw, and never regrip.

DEFAULT_MAX_FORCE = 30.0  # N, for a config that has no `task.max_force`
DEFAULT_CLEARANCE = (0.005, 0.015)  # m above the rim, for a task with a reset of its own
# A policy may press with all that it is allowed, and a landing briefly gives more.
HELD_FORCE_FACTOR = 1.5
PEAK_FORCE_FACTOR = 5.0


@dataclass(kw_only=True)
class Limits:
    """What makes a skill fail on a robot, and what bounds its targets. Training ignores them."""

    timeout: float | None = None
    """s. Null: `task.episode_length_s`."""
    force: float | None = None
    """N that may not be held. Null: 1.5 times `task.max_force`."""
    peak_force: float | None = None
    """N that no reading may show. Null: 5 times `task.max_force`."""
    margin: float = 0.025
    """m by which the box exceeds the starts of training, sideways and upwards."""
    overshoot: float = 0.012
    """m that the tool may go past the seat."""
    tilt_degrees: float = 30.0
    """How far the tool may turn from its seated pose."""
    reach: float = 0.05
    """m from the tool to a target, or less if the spring would give over twice `force`."""
    turn_degrees: float = 20.0
    """The same for a target's rotation."""

    def __post_init__(self) -> None:
        require_positive(self, *vars(self))


def describe(env: ManagerBasedRLEnv, limits: Limits) -> str:
    """The JSON text for a trained env."""
    sensors = env.scene.get("sensor_model", SensorModel)
    max_force = _max_force(env)
    peak_force = limits.peak_force or PEAK_FORCE_FACTOR * max_force
    force = limits.force or min(HELD_FORCE_FACTOR * max_force, peak_force)
    reach = min(limits.reach, 2 * force / max(sensors.stiffness[:3]))
    parts = env.scene.get("parts", Parts)
    description = {
        "format_version": TURNING_VERSION if turns(env) else FORMAT_VERSION,
        "rate": 1 / env.step_dt,
        "stiffness": sensors.stiffness,
        "damping": sensors.damping,
        "timeout": limits.timeout or env.max_episode_length * env.step_dt,
        "force_limit": force,
        "peak_force_limit": peak_force,
        "overshoot": limits.overshoot,
        "tilt_limit": float(np.radians(limits.tilt_degrees)),
        "reach": reach,
        "turn": float(np.radians(limits.turn_degrees)),
        "parts": [_part(env, index, limits, reach) for index in range(len(parts.assemblies))],
    }
    return json.dumps(description, allow_nan=False)


def tool_at_seat(parts: Parts, index: int) -> np.ndarray:
    """(4, 4) the planned grasp of an assembly: the tool's pose in its working frame."""
    quat = parts.plan.grasp_quat[index].double()
    pose = np.eye(4)
    pose[:3, :3] = matrix_from_quat(quat / quat.norm()).cpu().numpy()
    pose[:3, 3] = parts.plan.grasp_pos[index].cpu().numpy()
    return pose


def _part(env: ManagerBasedRLEnv, index: int, limits: Limits, reach: float) -> ConfigData:
    parts = env.scene.get("parts", Parts)
    assembly = parts.assemblies[index]
    depth = float(assembly.disassembly_distance)
    (lowest, highest), spread = _starts(env)
    half_width = spread + limits.margin
    description: ConfigData = {
        "name": assembly.name,
        "digest": assembly.digest,
        "file_from_working": assembly.file_from_working.tolist(),
        "grasp": (assembly.file_from_working @ tool_at_seat(parts, index)).tolist(),
        "grasp_width": float(assembly.grasp.width),
        "plug_mass": float(assembly.mass),
        "depth": depth,
        "start_height": depth + (lowest + highest) / 2,
        # A target presses by lying below the seat, so the floor leaves it room.
        "box": [
            [-half_width, -half_width, -limits.overshoot - reach],
            [half_width, half_width, depth + highest + limits.margin],
        ],
    }
    if parts.turns[index].way:
        description["turning"] = _turning(assembly, parts.turns[index])
    return description


def _turning(assembly: Assembly, turn: Turn) -> ConfigData:
    regrips = strokes.may_regrip(turn)
    # How far the hand goes along the way: after a regrip, it may be behind its start.
    travel = (turn.first_stroke - REGRIP_ANGLE, turn.first_stroke) if regrips else (0, turn.angle)
    yaws = [turn.start_yaw + turn.way * angle for angle in (0, *travel)]
    return {
        "start_yaw": turn.start_yaw,
        "least_yaw": min(yaws),
        "most_yaw": max(yaws),
        "open_width": float(strokes.open_width(assembly)) if regrips else None,
    }


def _starts(env: ManagerBasedRLEnv) -> tuple[tuple[float, float], float]:
    """The range of a start's height above the rim, and how far it may be off the axis."""
    for term in env.event_manager.terms.values():
        if isinstance(term.instance, ResetParts) and term.params.get("clearance"):
            return term.params["clearance"], term.params.get("spread", 0.0)
    return DEFAULT_CLEARANCE, 0.0


def _max_force(env: ManagerBasedRLEnv) -> float:
    task = env.config["task"]
    assert isinstance(task, dict)
    return float(task.get("max_force") or DEFAULT_MAX_FORCE)
