"""The grasp in a user's cell: the one that they give, or one that keeps clear of their fixtures."""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from tenonlab.base.errors import BadKeyError
from tenonlab.base.notices import warn_once
from tenonlab.base.schema import blame, require_finite
from tenonlab.sim.arm_cfg import Vector, warn_of_radians
from tenonlab_tasks.assembly.cell import fixtures as fixtures_module
from tenonlab_tasks.assembly.cell.assembly import Assembly, obstacle_of
from tenonlab_tasks.assembly.cell.fixtures import Fixtures
from tenonlab_tasks.assembly.cell.grasp import Grasp, choose_grasp, grasp_at
from tenonlab_tasks.assembly.cell.resolution import is_tight_push

KEY = "task.grasp"

_OFF_CENTRE = 0.5e-3  # m


@dataclass(kw_only=True)
class GraspCfg:
    """`task.grasp`, in the socket's frame with the plug seated. The hand points the way in."""

    pos: Vector
    """m: the tool's origin. Along the fingers' travel, they centre it on the plug."""
    yaw_degrees: float = 0.0
    """At 0 the fingers close along y."""

    def __post_init__(self) -> None:
        require_finite(self, "pos")
        if not abs(self.yaw_degrees) <= 360:
            raise BadKeyError("yaw_degrees", f"must be within ±360, and is {self.yaw_degrees}.")
        warn_of_radians(f"{KEY}.yaw_degrees", self.yaw_degrees)


def held(assembly: Assembly, fixtures: Fixtures, given: GraspCfg | None) -> Assembly:
    """The assembly with its grasp in this cell."""
    # For the hand to start clear of a fixture, it must clear a copy that is moved the other way.
    offsets = fixtures.start_offsets(assembly)
    in_the_way = {
        name: np.concatenate([mesh.triangles - offset for offset in offsets])
        for name, mesh in fixtures.near(assembly).items()
    }
    if given is not None:
        return assembly.with_grasp(_given_grasp(assembly, given, in_the_way))
    if not in_the_way:
        return _held_low(assembly) if is_tight_push(assembly) else assembly

    grasp = _search(assembly, list(in_the_way.values()))
    if assembly.grasp.clear and not grasp.clear:
        alone = [name for name, own in in_the_way.items() if not _search(assembly, [own]).clear]
        raise BadKeyError(
            fixtures_module.KEY,
            f"the gripper cannot hold the plug of {assembly.name} and stay clear of "
            f"{', '.join(alone or in_the_way)}, at its seat and at its starts. Make room, or give "
            "robot.gripper longer fingers. `tenonlab inspect` draws the cell.",
        )
    return assembly.with_grasp(grasp)


@lru_cache(maxsize=128)  # A run's envs then share one object, and all that is cached for it.
def _held_low(assembly: Assembly) -> Assembly:
    return assembly.with_grasp(_search(assembly, []))


def _search(assembly: Assembly, fixtures: list[np.ndarray]) -> Grasp:
    obstacle = _obstacle(assembly, fixtures)
    turns = assembly.route is not None
    gripper = assembly.gripper
    if is_tight_push(assembly):
        # A tight peg is pushed against the walls, and a long lever would turn it in the hand.
        # With longer pads the search grips lower.
        gripper = replace(gripper, pad_length=gripper.palm_height)
    return choose_grasp(assembly.plug.triangles, obstacle, gripper, turns)


def _obstacle(assembly: Assembly, fixtures: list[np.ndarray]) -> np.ndarray:
    return obstacle_of(np.concatenate([assembly.socket.triangles, *fixtures]), assembly.route)


def _given_grasp(assembly: Assembly, given: GraspCfg, fixtures: dict[str, np.ndarray]) -> Grasp:
    def among(others: list[np.ndarray]) -> Grasp:
        plug = assembly.plug.triangles
        pos = np.array(given.pos)
        yaw = np.radians(given.yaw_degrees)
        with blame(KEY):
            return grasp_at(plug, _obstacle(assembly, others), assembly.gripper, pos, yaw)

    grasp = among(list(fixtures.values()))
    if grasp.clearance == 0:
        met = [name for name, own in fixtures.items() if not among([own]).clearance]
        what = f"the fixture {', '.join(met)}" if among([]).clearance else "the socket"
        problem = f"the gripper would meet {what} with the plug of {assembly.name}."
        raise BadKeyError(KEY, f"{problem} Grip higher, or at another yaw.")
    if np.linalg.norm(grasp.pos - given.pos) > _OFF_CENTRE:
        warn_once(
            f"{KEY}.pos: the fingers centre themselves on the plug of {assembly.name}, "
            f"which puts the tool at {grasp.pos.round(4).tolist()}."
        )
    return grasp
