"""The config keys of the simulation: `sim.*`, `task.physics`, `task.scene` and `robot.*`."""

from dataclasses import dataclass, field
from typing import ClassVar, Literal

from tenonlab.base.schema import CallCfg, require_positive

PerJoint = float | dict[str, float]
"""One value for all joints, or a table from name patterns to values."""


@dataclass(kw_only=True)
class SimCfg:
    """How the physics is computed. Nothing here belongs to the MDP."""

    backend: Literal["cpu", "warp"] = "cpu"
    device: str | None = None
    threads: int | None = None
    solver: Literal["newton", "cg", "pgs"] = "newton"
    iterations: int = 20
    ls_iterations: int = 20
    tolerance: float = 1e-6
    memory: int | None = None
    """Bytes per thread for contacts and constraints on the CPU backend."""

    # For the Warp backend; config/sim/warp.yaml explains them.
    deterministic: bool = False
    naconmax: int | None = None
    naccdmax: int | None = None
    njmax: int | None = None
    njmax_nnz: int | None = None
    contact_sensor_maxmatch: int | None = None

    def __post_init__(self) -> None:
        require_positive(self, "threads", "iterations", "ls_iterations", "tolerance", "memory")
        require_positive(
            self, "naconmax", "naccdmax", "njmax", "njmax_nnz", "contact_sensor_maxmatch"
        )


@dataclass(kw_only=True)
class PhysicsCfg:
    timestep: float = 0.005
    integrator: Literal["implicitfast", "euler", "rk4", "implicit", "discrete"] = "implicitfast"
    cone: Literal["pyramidal", "elliptic"] = "pyramidal"
    impratio: float = 1.0
    gravity: tuple[float, float, float] = (0.0, 0.0, -9.81)

    def __post_init__(self) -> None:
        require_positive(self, "timestep", "impratio")


@dataclass(kw_only=True)
class ActuatorCfg:
    """Joint servos: torque = stiffness × position error + damping × velocity error + effort, up to the limit."""

    joint_names: str | list[str] = ".*"
    stiffness: PerJoint = 0.0
    damping: PerJoint = 0.0
    effort_limit: PerJoint | None = None
    armature: PerJoint | None = None


@dataclass(kw_only=True)
class ImpedanceCfg:
    """A spring and damper from a site to a target pose. Each pair is (linear, angular)."""

    site: str
    stiffness: tuple[float, float]
    damping: tuple[float, float]


@dataclass(kw_only=True)
class EntityCfg:
    """A robot or object from an MJCF or URDF file."""

    model: str
    floating: bool = False
    """Give the root a free joint if the file has none."""
    pos: tuple[float, float, float] | None = None
    quat: tuple[float, float, float, float] | None = None
    joint_pos: PerJoint = 0.0
    soft_joint_pos_limit_factor: float = 1.0
    gravity_compensation: bool = False
    self_collisions: bool | None = None
    """Null: as an MJCF file says, and none for a URDF."""
    actuators: dict[str, ActuatorCfg] = field(default_factory=dict)
    impedance: ImpedanceCfg | None = None
    selections: dict[str, str | list[str]] = field(default_factory=dict)
    """Name patterns that tasks refer to, as in `${robot.selections.feet}`."""


@dataclass(kw_only=True)
class GroundCfg:
    friction: float = 1.0


@dataclass(kw_only=True)
class ComponentCfg(CallCfg):
    supplied: ClassVar[tuple[str, ...]] = ("blueprint",)


@dataclass(kw_only=True)
class SceneCfg:
    ground: GroundCfg | None = None
    entities: dict[str, EntityCfg] = field(default_factory=dict)
    components: dict[str, ComponentCfg] = field(default_factory=dict)
