"""The base class of the sensors."""

from typing import ClassVar

from torch import Tensor

from tenonlab.base.errors import ConfigError
from tenonlab.base.names import suggest
from tenonlab.sim.blueprint import Blueprint
from tenonlab.sim.component import Component
from tenonlab.sim.scene import Scene

WORLD = "world"


class Sensor(Component):
    """A component that measures an entity, usually through sensors of MuJoCo's own.

    Args:
        blueprint: The scene before it is compiled.
        asset_name: The entity that carries the sensor.
    """

    may_be_fixed: ClassVar[bool] = False
    """Whether `asset_name` may be `world`, for a sensor that nothing carries."""

    def __init__(self, blueprint: Blueprint, asset_name: str = "robot") -> None:
        body_names = [body.name for body in blueprint.spec.bodies[1:]]
        is_fixed = self.may_be_fixed and asset_name == WORLD
        if not is_fixed and not any(name.startswith(f"{asset_name}/") for name in body_names):
            entities = sorted({name.partition("/")[0] for name in body_names})
            entities += [WORLD] * self.may_be_fixed
            raise ConfigError(
                f"the scene has no entity '{asset_name}'. {suggest(asset_name, entities)}"
            )
        self.asset_name = asset_name
        self._mujoco_sensors: list[int] = []

    def add_mujoco_sensor(self, blueprint: Blueprint, **attributes: object) -> None:
        """Have the engine measure something. Call it in `__init__`, any number of times.

        Args:
            blueprint: The scene before it is compiled.
            **attributes: Those of `mujoco.MjSpec.add_sensor`, such as `type`, `objtype` and
                `objname`. An entity's elements are called `<entity>/<name>`.
        """
        self._mujoco_sensors.append(len(blueprint.spec.sensors))
        blueprint.spec.add_sensor(**attributes)

    def mujoco_readings(self, scene: Scene) -> Tensor:
        """What the sensors of `add_mujoco_sensor` read. Take it once, in `bind`.

        Args:
            scene: The compiled scene.

        Returns:
            A live view of shape (N, total size): the readings side by side in the order of adding,
            each in MuJoCo's unit and frame for its type. Forces and accelerations are those of
            the last substep.
        """
        first = scene.sim.model.sensor(self._mujoco_sensors[0])
        last = scene.sim.model.sensor(self._mujoco_sensors[-1])
        return scene.sim.sensordata[:, first.adr[0] : last.adr[0] + last.dim[0]]
