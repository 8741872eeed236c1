"""`task.protocol=realistic`: its settings, and the terms that they become."""

import math
from dataclasses import dataclass, field, fields
from typing import Literal, get_args

from tenonlab.base.errors import BadKeyError
from tenonlab.base.names import suggest
from tenonlab.base.notices import warn_once
from tenonlab.base.schema import ConfigData, Range, parse
from tenonlab.sim.arm_cfg import JointValues
from tenonlab.sim.latency import MAX_LATENCY
from tenonlab_tasks.assembly.arm_figures import SLIP_FORCE, SLIP_TORQUE, arm_figures
from tenonlab_tasks.assembly.cell.parts import FRICTION
from tenonlab_tasks.assembly.cell.placement import RESET_KEY
from tenonlab_tasks.assembly.turning_terms import (
    REALISTIC_LENGTHS,
    has_default_length,
    section,
    turning_terms,
)

PROTOCOL = "realistic"
GEAR_SECONDS = 20.0  # of an episode

Kind = Literal[
    "goal",
    "grasp",
    "slip",
    "gains",
    "joint_friction",
    "limits",
    "wrench_bias",
    "wrench_noise",
    "wrench_filter",
    "pose_noise",
    "latency",
    "part_friction",
]
"""The kinds of error. One that is switched off is as under `standard`."""

KEYS_OF_KIND: dict[Kind, tuple[str, ...]] = {
    "goal": ("goal_std", "goal_axial_std", "goal_yaw_degrees"),
    "grasp": ("grasp_shift", "grasp_tilt_degrees"),
    "slip": ("slip_force", "slip_torque"),
    "gains": ("stiffness", "angular_stiffness", "damping_ratio"),
    "joint_friction": ("joint_friction", "joint_friction_scale"),
    "limits": ("joint_speed", "joint_torque", "joint_torque_rate"),
    "wrench_bias": ("force_bias", "torque_bias", "force_drift", "torque_drift"),
    "wrench_noise": ("force_noise", "torque_noise"),
    "wrench_filter": ("wrench_filter",),
    "pose_noise": ("position_noise", "rotation_noise_degrees"),
    "latency": ("latency",),
    "part_friction": ("part_friction", "thread_friction"),
}
_ABOVE_ZERO = (*KEYS_OF_KIND["slip"], *KEYS_OF_KIND["limits"], "stiffness", "angular_stiffness")
# A value beyond these was most likely given in millimetres or milliseconds.
_LENGTHS = ("goal_std", "goal_axial_std", "grasp_shift", "position_noise")
_TIMES = ("latency", "wrench_filter")
_MAX_LENGTH = 0.04  # m

# The tuning of the protocol `hard`. It serves a run with a `PlugStepAction`, whose baseline is
# `SpiralSearch` and not `WobbleSpiral`.
_SPIRAL_TUNING = {
    "radius": [0.0001, 0.0066],
    "sweep_seconds": 3.1,
    "press": 0.0033,
    "gain": 1.3,
    "lean_degrees": 2.7,
    "twist_degrees": 4.0,
}
_ASSEMBLY = "tenonlab_tasks.assembly"


@dataclass(kw_only=True)
class Realism:
    """The keys of `task.realism`. A range is drawn from uniformly, once an episode.

    The arm's default to a Franka's. docs/realism.md says how to measure each on a robot.
    """

    only: list[Kind] | None = None
    """The kinds of error that hold. Null: all."""
    without: list[Kind] = field(default_factory=list)
    """The kinds that do not."""

    goal_std: float = 0.0015
    """m: the Gaussian error of the socket as told, on each axis across the way in."""
    goal_axial_std: float = 0.001
    """m: the same along the way in."""
    goal_yaw_degrees: float = 3.0
    """The greatest error of its yaw."""
    grasp_shift: float = 0.001
    """m: the most by which the plug sits off the planned grasp, on each axis."""
    grasp_tilt_degrees: float = 1.0
    """The most by which it is turned from there, about each axis."""
    slip_force: Range = SLIP_FORCE
    """N above which the plug slides between the pads."""
    slip_torque: Range = SLIP_TORQUE
    """N m above which it turns between them."""

    stiffness: Range = (400.0, 1000.0)
    """N/m."""
    angular_stiffness: Range = (20.0, 50.0)
    """N m/rad."""
    damping_ratio: Range = (0.7, 1.2)
    """1 is the robot file's damping, scaled by the root of the stiffness."""
    joint_friction: JointValues = field(default_factory=lambda: [1.14] * 4 + [0.76, 0.44, 0.25])
    """N m of dry friction, at a scale of 1."""
    joint_friction_scale: Range = (0.0, 1.0)
    """Drawn for each joint."""
    joint_speed: JointValues = field(default_factory=lambda: [2.175] * 4 + [2.61] * 3)
    """rad/s."""
    joint_torque: JointValues | None = None
    """N m. Null: the limits of the robot's model."""
    joint_torque_rate: JointValues = 1000.0
    """N m/s."""
    latency: Range = (0.0, 0.04)
    """s from a reading to the arm's following the target that was made from it."""

    force_bias: float = 2.0
    """N: the greatest on each axis, of either sign."""
    torque_bias: float = 0.5
    """N m."""
    force_drift: float = 0.05
    """N/s: the greatest on each axis, of either sign."""
    torque_drift: float = 0.002
    """N m/s."""
    force_noise: Range = (0.05, 0.5)
    """N: the standard deviation."""
    torque_noise: Range = (0.005, 0.03)
    """N m."""
    wrench_filter: Range = (0.01, 0.03)
    """s: the time constant of the low-pass."""
    position_noise: float = 0.00005
    """m: the standard deviation of the tool's measured position, on each axis."""
    rotation_noise_degrees: float = 0.02
    """That of its measured rotation, about each axis."""

    part_friction: Range = (0.3, 1.0)
    """The coefficient between plug and socket."""
    thread_friction: Range = (0.1, 0.4)
    """The same where their mate is a thread."""

    def __post_init__(self) -> None:
        for key in (each.name for each in fields(self) if each.name not in ("only", "without")):
            for number in _numbers(getattr(self, key)):
                _check(key, number)

    @property
    def kinds(self) -> set[Kind]:
        """Those that hold."""
        return set(get_args(Kind) if self.only is None else self.only) - set(self.without)

    def of(self, *kinds: Kind) -> ConfigData:
        """The settings of those of these kinds that hold."""
        holding = [kind for kind in kinds if kind in self.kinds]
        return {key: getattr(self, key) for kind in holding for key in KEYS_OF_KIND[kind]}


def protocol_terms(
    task_keys: ConfigData,
    protocol: str,
    realism: ConfigData | None,
    max_force: float,
    episode_lengths_s: dict[str, float] | None = None,
) -> ConfigData:
    """The assembly task's `variant`: what its protocol adds to it.

    Args:
        task_keys: The task's keys, resolved.
        protocol: `task.protocol`. Only `realistic` adds terms, beside those of a mate that turns.
        realism: The keys of `Realism` that the user has set.
        max_force: `task.max_force`, in N, which is checked here for all that read it.
        episode_lengths_s: `task.episode_lengths_s`, by protocol. Its names are checked here.

    Returns:
        Keys to merge beneath the task's own.
    """
    if not 0 < max_force < math.inf:
        raise BadKeyError("task.max_force", f"must be above 0 N, and is {max_force}.")
    given = realism or {}
    settings = parse(Realism, given, "task.realism")
    _remark_on_unused(given, settings, protocol)
    reset = section(task_keys, "events", "reset_parts", "params")
    parts = section(task_keys, "scene", "components", "parts", "params")
    if not reset or not parts:
        return {}

    turning = turning_terms(task_keys)

    own_protocols = section(reset, "protocols")
    known = [*own_protocols, PROTOCOL]
    for name in (episode_lengths_s or {}).keys() - known:
        problem = f"there is no such protocol. {suggest(name, known)}"
        raise BadKeyError(f"task.episode_lengths_s.{name}", problem)
    if protocol == PROTOCOL and protocol in own_protocols:
        warn_once(
            f"The task has a protocol '{PROTOCOL}' of its own, which holds in place of the stock "
            f"one and of task.realism. For those, rename it in {RESET_KEY}.protocols."
        )
    if protocol in own_protocols or (protocol != PROTOCOL and not own_protocols):
        return turning

    errors = section(own_protocols, "standard") | settings.of("goal", "grasp")
    events = {"reset_parts": {"params": {"protocols": {PROTOCOL: errors}}}}
    if protocol != PROTOCOL:  # The reset refuses this name, and so suggests `realistic` too.
        return turning | {"events": events}

    if "part_friction" in settings.kinds and parts.get("friction", FRICTION) != FRICTION:
        warn_once(
            f"task.scene.components.parts.params.friction has no effect under {PROTOCOL}. "
            "Set task.realism.part_friction, or add part_friction to task.realism.without."
        )
    robot = parts.get("robot", "robot")
    arm = arm_figures(section(task_keys, "scene", "entities", robot), given)
    settings = parse(Realism, arm, "task.realism")
    components = _components(settings, robot, parts.get("site", "fingertip"))
    if has_default_length(task_keys, REALISTIC_LENGTHS["straight"]):
        components["parts"]["params"]["gear_seconds"] = GEAR_SECONDS
    added = {"scene": {"components": components}, "events": events | _events(settings, robot)}
    if "tunings" in section(task_keys, "evaluation", "baselines", "scripted", "params"):
        spiral = {"params": {"tunings": {PROTOCOL: _SPIRAL_TUNING}}}
        added["evaluation"] = {"baselines": {"scripted": spiral}}
    # These come first, since a stage that turning adds reads the sensor model.
    return _merged(added, turning)


def _merged(first: ConfigData, second: ConfigData) -> ConfigData:
    shared = {key: _merged(first[key], second[key]) for key in first.keys() & second.keys()}
    return first | second | shared


def _components(settings: Realism, robot: str, site: str) -> ConfigData:
    """In the order in which they run: the sensor model reads the wrist."""
    kinds = settings.kinds
    components: ConfigData = {"parts": {"params": {"slips": "slip" in kinds}}}
    if "latency" in kinds:
        components["latency"] = {
            "func": "tenonlab.sim.latency.ImpedanceLatency",
            "params": {"seconds": settings.latency, "asset_name": robot},
        }
    if "limits" in kinds:
        components["motor_limits"] = {
            "func": "tenonlab.sim.motor_limits.MotorLimits",
            "params": {
                "speed": settings.joint_speed,
                "torque": settings.joint_torque,
                "torque_rate": settings.joint_torque_rate,
                "asset_name": robot,
            },
        }

    sensor_model = settings.of("pose_noise")
    wrist = settings.of("wrench_bias", "wrench_noise")
    if "wrench_filter" in kinds:
        wrist["time_constant"] = settings.wrench_filter
    if wrist:
        components["wrist"] = {
            "func": "tenonlab.sim.sensors.ForceTorqueSensor",
            "params": {"site": site, "frame": "world", "asset_name": robot, **wrist},
        }
        sensor_model["wrench_sensor"] = "wrist"
    if "gains" in kinds:
        # The stiffest arm that the policy has known is the least held back by its dry friction.
        stiffness = [max(settings.stiffness), max(settings.angular_stiffness)]
        sensor_model |= {"stiffness": stiffness, "damping_ratio": _middle(settings.damping_ratio)}
    return components | {"sensor_model": {"params": sensor_model}}


def _events(settings: Realism, robot: str) -> ConfigData:
    candidates: dict[Kind, tuple[str, ConfigData]] = {
        "gains": (
            "tenonlab.mdp.randomize_impedance_gains",
            {
                "linear_stiffness": settings.stiffness,
                "angular_stiffness": settings.angular_stiffness,
                "damping_ratio": settings.damping_ratio,
                "asset_name": robot,
            },
        ),
        "joint_friction": (
            "tenonlab.mdp.randomize_joint_friction",
            {
                "friction_distribution_params": settings.joint_friction_scale,
                "per_joint": settings.joint_friction,
                "asset_cfg": {"name": robot},
            },
        ),
        "slip": (
            f"{_ASSEMBLY}.mdp.events.RandomizeGrip",
            {"force": settings.slip_force, "torque": settings.slip_torque},
        ),
        "part_friction": (
            f"{_ASSEMBLY}.mdp.events.RandomizePartFriction",
            {"friction": settings.part_friction, "thread_friction": settings.thread_friction},
        ),
    }
    return {
        kind: {"func": func, "mode": "reset", "params": params}
        for kind, (func, params) in candidates.items()
        if kind in settings.kinds
    }


def _remark_on_unused(given: ConfigData, settings: Realism, protocol: str) -> None:
    """No error, since a run that was trained with them may be played under another protocol."""
    if protocol != PROTOCOL and given:
        keys = ", ".join(f"task.realism.{key}" for key in given)
        warn_once(
            f"{keys}: no effect under task.protocol={protocol}. Add task.protocol={PROTOCOL}."
        )
        return
    for kind, keys_of_kind in KEYS_OF_KIND.items():
        for key in keys_of_kind:
            if key in given and kind not in settings.kinds:
                warn_once(
                    f"task.realism.{key} has no effect, because `only` or `without` "
                    f"switches off '{kind}'."
                )


def _check(key: str, number: float) -> None:
    if key in _ABOVE_ZERO and number <= 0:
        raise BadKeyError(key, f"must be above 0, and holds {number}.")
    if not 0 <= number < math.inf:
        raise BadKeyError(key, f"must be finite and 0 or more, and holds {number}.")
    if key in _LENGTHS and number > _MAX_LENGTH:
        raise BadKeyError(
            key, f"must be at most {_MAX_LENGTH}, and is {number}. Give it in metres."
        )
    if key in _TIMES and number > MAX_LATENCY:
        problem = f"must be at most {MAX_LATENCY}, and holds {number}. Give it in seconds."
        raise BadKeyError(key, problem)


def _numbers(value: JointValues | Range | None) -> list[float]:
    if isinstance(value, dict):
        return list(value.values())
    if isinstance(value, list | tuple):
        return list(value)
    return [] if value is None else [value]


def _middle(bounds: Range) -> float:
    return sum(bounds) / 2
