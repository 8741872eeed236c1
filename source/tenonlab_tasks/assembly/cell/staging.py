"""A config's cell with nothing simulated, for the tools that look at it or rebuild it."""

from inspect import signature

from tenonlab.base.errors import BadKeyError
from tenonlab.base.schema import ConfigData, arguments, blame, parse
from tenonlab.config.references import value_at
from tenonlab.sim.blueprint import Blueprint
from tenonlab.sim.cfg import EntityCfg, PhysicsCfg, SimCfg
from tenonlab_tasks.assembly.cell.layout import Layout

PARTS_KEY = "task.scene.components.parts.params"


def stage(task: ConfigData) -> Layout:
    """From the resolved keys of a task that has the component `parts`."""
    params = task["scene"]["components"]["parts"]["params"]
    robot = params.get("robot", "robot")
    key = f"task.scene.entities.{robot}"
    robot_keys = value_at(task, ("scene", "entities", robot))
    if robot_keys is None:
        raise BadKeyError(key, "is missing. The parts need a robot to hold the plug.")
    blueprint = Blueprint(1, PhysicsCfg(), SimCfg())
    with blame(key):
        blueprint.add_entity(robot, parse(EntityCfg, robot_keys, key))
    own = {name: params[name] for name in signature(Layout).parameters if name in params}
    with blame(PARTS_KEY):
        return Layout(blueprint, **arguments(Layout, own, PARTS_KEY, skip=1))
