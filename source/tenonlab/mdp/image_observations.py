"""Observations of a camera."""

import math

from torch import Tensor

from tenonlab.base.errors import ConfigError
from tenonlab.env import ManagerBasedRLEnv
from tenonlab.managers.declarations import selects
from tenonlab.sim.selection import SceneEntityCfg
from tenonlab.sim.sensors import Camera
from tenonlab.sim.sensors.camera_data import LAYER_OF, DataType

_CAMERA = SceneEntityCfg("camera")


@selects()
def image(
    env: ManagerBasedRLEnv,
    sensor_cfg: SceneEntityCfg = _CAMERA,
    data_type: DataType = "rgb",
    normalize: bool = True,
) -> Tensor:
    """An image of a `Camera`, with its channels first. It needs an observation group of images.

    Args:
        sensor_cfg: The camera.
        data_type: One of its `data_types`.
        normalize: Colours are divided by 255, less each channel's mean over the image. An infinite
            depth becomes 0. A segmentation's ids stay as they are.

    Returns:
        Floats of shape (num_envs, channels, height, width). Depth is in m.
    """
    data = env.scene.get(sensor_cfg.name, Camera).data
    pixels = data.image(data_type).permute(0, 3, 1, 2).float()
    if data_type == "rgb" and normalize:
        return (pixels - pixels.mean(dim=(2, 3), keepdim=True)) / 255
    if LAYER_OF[data_type] == "depth" and math.isinf(data.depth_of_miss):
        if not normalize:
            raise ConfigError(
                "a pixel that sees nothing would be infinitely deep, which is a fault. Set "
                "normalize to true, or the camera's depth_clipping_behavior to max or zero."
            )
        return pixels.masked_fill_(pixels == math.inf, 0.0)
    return pixels
