"""A cell before it runs: the arm with its gripper, the socket's place, and the fixtures."""

from functools import cached_property

from tenonlab.base.schema import ConfigData
from tenonlab.sim.blueprint import Blueprint
from tenonlab.sim.reach import Reach
from tenonlab_tasks.assembly.cell import hand_bodies
from tenonlab_tasks.assembly.cell.assembly import Assembly
from tenonlab_tasks.assembly.cell.fixture_contact import require_free_way
from tenonlab_tasks.assembly.cell.fixtures import Fixtures, FixturesSetting
from tenonlab_tasks.assembly.cell.hand import gripper_of
from tenonlab_tasks.assembly.cell.holding import GraspCfg, held
from tenonlab_tasks.assembly.cell.placement import Placement
from tenonlab_tasks.assembly.cell.stance import Stance, choose_stance, usual_stance


class Layout:
    """Gives an arm that has a `tool` its gripper. The arguments are those of `Parts`.

    Attributes:
        robot_cfg: The keys of the robot's file.
        site, fingers: Their names in the scene.
        placement: None if the task has a reset of its own. No reach is then checked.
    """

    def __init__(
        self,
        blueprint: Blueprint,
        robot: str = "robot",
        site: str = "fingertip",
        fingers: tuple[str, str] | None = None,
        reset: ConfigData | None = None,
        fixtures: FixturesSetting = None,
        grasp: GraspCfg | None = None,
    ) -> None:
        self._blueprint = blueprint
        self.robot_cfg = hand_bodies.require_robot(blueprint, robot)
        self.gripper = gripper_of(self.robot_cfg.gripper)
        self.site = f"{robot}/{site}"
        self.fingers = hand_bodies.provide_hand(blueprint, robot, site, fingers, self.gripper)
        self.placement = Placement.of(reset)
        self.fixtures = Fixtures(fixtures, self.placement)
        self.grasp = grasp

    @cached_property
    def reach(self) -> Reach:
        return Reach(self._blueprint.compile(), self.site)

    def stance(self, assembly: Assembly, outwards: bool) -> Stance:
        """How this arm holds the plug of an assembly that was loaded for its gripper."""
        require_free_way(assembly, self.fixtures)
        assembly = held(assembly, self.fixtures, self.grasp)
        if self.placement is None:
            return usual_stance(assembly, outwards)
        return choose_stance(self.reach, assembly, self.placement, outwards)
