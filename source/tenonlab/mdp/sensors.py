"""Finding the sensor that a term's `sensor_cfg` names."""

import torch

from tenonlab.base.errors import ConfigError
from tenonlab.env import ManagerBasedRLEnv
from tenonlab.math.masks import Index
from tenonlab.sim.elements import Element
from tenonlab.sim.entity import Entity
from tenonlab.sim.selection import Points, SceneEntityCfg
from tenonlab.sim.sensors import ContactSensor, HeightScanner, RayCaster


def contact_sensor(env: ManagerBasedRLEnv, sensor_cfg: SceneEntityCfg) -> ContactSensor:
    """`env.scene.get(sensor_cfg.name, ContactSensor)`, with an error that names the key to mend."""
    sensor = env.scene[sensor_cfg.name]
    if not isinstance(sensor, ContactSensor):
        raise ConfigError(
            f"'{sensor_cfg.name}' is no contact sensor. "
            "Set sensor_cfg.name to one of scene.components."
        )
    return sensor


def height_sensor(env: ManagerBasedRLEnv, sensor_cfg: SceneEntityCfg) -> HeightScanner | RayCaster:
    sensor = env.scene[sensor_cfg.name]
    if not isinstance(sensor, HeightScanner | RayCaster):
        raise ConfigError(
            f"'{sensor_cfg.name}' is neither a HeightScanner nor a RayCaster. "
            "Set sensor_cfg.name to one of scene.components."
        )
    return sensor


def sensed_points(env: ManagerBasedRLEnv, sensor: ContactSensor, columns: Index) -> Points:
    """Where the elements are that some columns of a sensor sense."""
    asset = env.scene.get(sensor.asset_name, Entity)
    elements = []
    for column in torch.arange(len(sensor.kinds), device=env.device)[columns].tolist():
        kind = sensor.kinds[column]
        elements.append(Element(kind, asset.names[kind].index(sensor.body_names[column])))
    return Points(env.scene, asset, elements)
