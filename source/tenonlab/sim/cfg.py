"""The config keys of the simulation: `sim.*`, `task.physics`, `task.scene` and `robot.*`."""

import math
from dataclasses import dataclass, field
from typing import ClassVar, Literal

from tenonlab.base.errors import BadKeyError
from tenonlab.base.origin import refuse_unless_stored
from tenonlab.base.schema import CallCfg, Range, require_c_int, require_finite, require_positive
from tenonlab.sim.arm_cfg import DatasheetCfg, GripperCfg, ToolCfg, warn_of_radians
from tenonlab.sim.terrain.cfg import TerrainCfg

PerJoint = float | dict[str, float]
"""One value for all joints, or a table from name patterns to values."""
OptionValue = int | float | str | list[float]
"""An attribute of MJCF's `<option>`."""
MOST_DELAY = 1000  # substeps


@dataclass(kw_only=True)
class SimCfg:
    """`sim.*`: how the physics is computed. Nothing here belongs to the MDP."""

    backend: Literal["cpu", "warp"] = "cpu"
    device: str | None = None
    """For the Warp backend: cuda, cuda:N or cpu. Null: CUDA if there is any."""
    threads: int | None = None
    """For the CPU backend. Null: one for each core."""
    solver: Literal["newton", "cg", "pgs"] = "newton"
    iterations: int = 20
    """The most iterations of the constraint solver in a substep."""
    ls_iterations: int = 20
    """The most iterations of each of its line searches."""
    tolerance: float = 1e-6
    """The solver stops when an iteration improves its cost by less."""
    memory: int | None = None
    """Bytes per thread for contacts and constraints on the CPU backend. Null: the worst case."""

    # For the Warp backend; config/sim/warp.yaml explains them.
    capture: Literal["auto", "all", "physics"] = "auto"
    deterministic: bool = False
    naconmax: int | None = None
    naccdmax: int | None = None
    njmax: int | None = None
    njmax_nnz: int | None = None
    contact_sensor_maxmatch: int | None = None

    def __post_init__(self) -> None:
        require_positive(self, "threads", "iterations", "ls_iterations", "tolerance", "memory")
        buffers = ("naconmax", "naccdmax", "njmax", "njmax_nnz", "contact_sensor_maxmatch")
        require_positive(self, *buffers)
        require_c_int(self, "iterations", "ls_iterations", *buffers)


@dataclass(kw_only=True)
class PhysicsCfg:
    """`task.physics`: the options of MuJoCo that belong to the task.

    What the task leaves null or out is as the model files state it, or else MuJoCo's default.
    """

    timestep: float = 0.005
    """The length of a substep, s."""
    integrator: Literal["implicitfast", "euler", "rk4", "implicit", "discrete"] = "implicitfast"
    cone: Literal["pyramidal", "elliptic"] | None = None
    """The shape of the friction cone."""
    impratio: float | None = None
    """How much stiffer a contact is in friction than along its normal. More means less creep."""
    gravity: tuple[float, float, float] | None = None
    """In the world frame, m/s^2."""
    options: dict[str, OptionValue] = field(default_factory=dict)
    """Any other attribute of MJCF's `<option>`, such as `viscosity`."""
    flags: dict[str, bool] = field(default_factory=dict)
    """The attributes of MJCF's `<flag>`, such as `contact`. True is `enable`."""

    def __post_init__(self) -> None:
        require_positive(self, "timestep", "impratio")
        require_finite(self, "gravity")


@dataclass(kw_only=True)
class ActuatorCfg:
    """A group of joint servos. Units are those of a hinge: a slide has m for rad, and N for N m.

    torque = stiffness × position error + damping × velocity error + effort target
    """

    joint_names: str | list[str] = ".*"
    stiffness: PerJoint = 0.0
    """N m/rad."""
    damping: PerJoint = 0.0
    """N m s/rad."""
    effort_limit: PerJoint | None = None
    """The largest torque, N m. Null: the limit that the model file gives the joint, if any."""
    armature: PerJoint | None = None
    """The rotor's inertia as the joint sees it, kg m^2. Null: the model file's."""
    saturation_effort: PerJoint | None = None
    """A DC motor's torque at a standstill, N m, were there no `effort_limit`."""
    velocity_limit: PerJoint | None = None
    """The speed at which that motor's torque has fallen to zero, rad/s."""
    velocity_limit_sim: PerJoint | None = None
    """A speed that the joint never passes, whatever drives it, rad/s."""
    friction: PerJoint | None = None
    """The torque below which the joint stands still, N m. Null: the model file's."""
    viscous_friction: PerJoint | None = None
    """N m s/rad. Null: the `damping` that the model file gives the joint."""
    min_delay: int = 0
    max_delay: int = 0
    """The targets arrive late by a number of substeps, which each episode draws from these two."""

    def __post_init__(self) -> None:
        for name in ("saturation_effort", "velocity_limit", "velocity_limit_sim"):
            if not all(0 < value < math.inf for value in _numbers(getattr(self, name))):
                raise BadKeyError(name, "must be finite and above 0.")
        for name in ("friction", "viscous_friction"):
            if not all(0 <= value < math.inf for value in _numbers(getattr(self, name))):
                raise BadKeyError(name, "must be finite and 0 or more.")
        if not 0 <= self.min_delay <= self.max_delay <= MOST_DELAY:
            raise BadKeyError(
                "max_delay",
                f"expected 0 <= min_delay <= max_delay <= {MOST_DELAY} substeps, "
                f"got {self.min_delay} and {self.max_delay}.",
            )


@dataclass(kw_only=True)
class ContactSettingsCfg:
    """How some geoms of a robot touch things. What is null stays as the model file has it."""

    names: str | list[str]
    """Patterns of bodies, for their colliding geoms, or of geoms."""
    collides: bool | None = None
    """True: with the ground and other entities. False: with nothing."""
    friction: float | tuple[float, float, float] | None = None
    """The coefficient of sliding friction, or that with the torsional and the rolling ones, m."""
    condim: Literal[1, 3, 4, 6] | None = None
    """No friction; sliding; also torsional; also rolling."""
    solref: tuple[float, float] | None = None
    """The softness: a time constant, s, and a damping ratio. Or -stiffness and -damping."""
    solimp: tuple[float, float, float] | None = None
    """The hardness, from 0 to 1, at the first touch and at full depth; and that depth, m."""

    def __post_init__(self) -> None:
        require_finite(self, "solref", "solimp")
        frictions = self.friction if isinstance(self.friction, tuple) else [self.friction or 0.0]
        if not all(0 <= value < math.inf for value in frictions):
            raise BadKeyError("friction", "must be finite and 0 or more.")
        if self.solref:
            is_stiffness_and_damping = self.solref[0] < 0 and self.solref[1] <= 0
            if not (min(self.solref) > 0 or is_stiffness_and_damping):
                raise BadKeyError("solref", "must be two numbers above 0, or two below.")
        if self.solimp and not (min(self.solimp) > 0 and max(self.solimp[:2]) < 1):
            raise BadKeyError("solimp", "must be two numbers between 0 and 1, and a depth above 0.")


@dataclass(kw_only=True)
class SiteCfg:
    """A frame on a body, such as the point between the fingers, for terms and sensors to name."""

    body: str
    pos: tuple[float, float, float] = (0.0, 0.0, 0.0)
    """m, in that body's frame."""
    rpy_degrees: tuple[float, float, float] = (0.0, 0.0, 0.0)
    """Turns about that body's x, y and z, in this order, as in a URDF."""

    def __post_init__(self) -> None:
        require_finite(self, "pos", "rpy_degrees")
        warn_of_radians("A site's rpy_degrees", *self.rpy_degrees)


@dataclass(kw_only=True)
class JointCfg:
    """A joint that the model lacks, at the origin of the body that it moves."""

    body: str
    type: Literal["hinge", "slide"]
    axis: tuple[float, float, float]
    """In that body's frame."""
    range: Range | None = None
    """rad, or m for a slide. Null: no limits."""

    def __post_init__(self) -> None:
        require_finite(self, "axis", "range")
        if not any(self.axis):
            raise BadKeyError("axis", "is zero. Give a direction, such as [0, 1, 0].")


@dataclass(kw_only=True)
class ImpedanceCfg:
    """Cartesian impedance control: a spring and a damper from a site to a target pose."""

    site: str
    stiffness: tuple[float, float]
    """Linear, N/m, and angular, N m/rad."""
    damping: tuple[float, float]
    """Linear, N s/m, and angular, N m s/rad."""

    def damping_at(self, stiffness: tuple[float, float]) -> tuple[float, float]:
        """The damping that keeps the damping ratio at another stiffness."""
        linear = self.damping[0] * math.sqrt(stiffness[0] / self.stiffness[0])
        angular = self.damping[1] * math.sqrt(stiffness[1] / self.stiffness[1])
        return linear, angular


@dataclass(kw_only=True)
class EntityCfg:
    """A robot or an object: the keys of a robot file."""

    model: str
    """An MJCF or URDF file: a path, `package://PACKAGE/PATH` or `extension://NAME/PATH`."""
    floating: bool = False
    """Give the root a free joint if the file has none."""
    pos: tuple[float, float, float] | None = None
    """The root's default position in the world frame, m. Null: the file's."""
    quat: tuple[float, float, float, float] | None = None
    """The root's default orientation in the world frame, wxyz. Null: the file's."""
    joint_pos: PerJoint | None = None
    """The default joint positions: rad, or m for a slide. Any other joint is at its `ref`."""
    keyframe: str | Literal[False] | None = None
    """The file's keyframe to start from. `pos`, `quat` and `joint_pos` win over it.

    False: none. Null: none, with a warning if the file has any.
    """
    soft_joint_pos_limit_factor: float = 1.0
    """The share of each joint's range that resets and penalties use."""
    gravity_compensation: bool | None = None
    """The motors hold the robot's weight. Null: if it has a `tool`."""
    self_collisions: bool | None = None
    """Null: as an MJCF file says, and none for a URDF."""
    actuators: dict[str, ActuatorCfg] = field(default_factory=dict)
    file_actuators: bool | str | list[str] = False
    """The file's own actuators to use as they are: all, or those that patterns select."""
    impedance: ImpedanceCfg | None = None
    """Null: none, or the Franka's if it has a `tool`."""
    selections: dict[str, str | list[str]] = field(default_factory=dict)
    """Name patterns that tasks refer to, as in `${robot.selections.feet}`."""
    collisions: bool = True
    """False: its own shapes are only shown, so a URDF's collision meshes may be missing."""
    contacts: dict[str, ContactSettingsCfg] = field(default_factory=dict)
    """Where two entries select one geom, the later wins."""
    sites: dict[str, SiteCfg] = field(default_factory=dict)
    """Sites to add to the model, by name."""
    joints: dict[str, JointCfg] = field(default_factory=dict)
    """Joints to add to the model, by name."""
    tool: ToolCfg | None = None
    """Where to add the site of `impedance`, and the wrist's sensors."""
    gripper: GripperCfg | None = None
    """What a task holds parts with. Null: a Franka Hand."""
    datasheet: DatasheetCfg = field(default_factory=DatasheetCfg)

    def __post_init__(self) -> None:
        require_finite(self, "pos", "quat")
        if self.gravity_compensation is None:
            self.gravity_compensation = self.tool is not None
        if self.impedance is None and self.tool is not None:
            self.impedance = ImpedanceCfg(
                site="fingertip", stiffness=(3000.0, 50.0), damping=(220.0, 4.0)
            )


@dataclass(kw_only=True)
class GroundCfg:
    """`task.scene.ground`: an endless plane at z = 0."""

    friction: float | None = None
    """The coefficient of sliding friction. Null: that of a model file's floor, or else 1."""

    def __post_init__(self) -> None:
        if self.friction is not None and not 0 <= self.friction < math.inf:
            problem = f"must be 0 or more, and is {self.friction}."
            refuse_unless_stored(BadKeyError("friction", problem))


@dataclass(kw_only=True)
class ComponentCfg(CallCfg):
    """An entry of `task.scene.components`: a subclass of `Component`, and its parameters."""

    supplied: ClassVar[tuple[str, ...]] = ("blueprint",)


@dataclass(kw_only=True)
class SceneCfg:
    """`task.scene`: what one env holds."""

    ground: GroundCfg | None = None
    terrain: TerrainCfg | None = None
    """Rough ground in place of the plane, with the friction of `ground`."""
    entities: dict[str, EntityCfg] = field(default_factory=dict)
    components: dict[str, ComponentCfg] = field(default_factory=dict)


def _numbers(values: PerJoint | None) -> list[float]:
    if isinstance(values, dict):
        return list(values.values())
    return [] if values is None else [values]
