"""A camera's images, from the few numbers a pixel that are kept as state."""

from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor

from tenonlab.base.errors import ConfigError
from tenonlab.math.rotation import quat_inv, quat_mul
from tenonlab.sim.sensors.camera_optics import OPENGL_AXES, Lens
from tenonlab.sim.sensors.ray_frame import POSE

DataType = Literal[
    "rgb",
    "depth",
    "distance_to_image_plane",
    "distance_to_camera",
    "semantic_segmentation",
    "instance_segmentation",
]
"""A kind of image. `CameraData.image` says what each holds."""
LAYER_OF: dict[DataType, str] = {
    "rgb": "colour",
    "depth": "depth",
    "distance_to_image_plane": "depth",
    "distance_to_camera": "depth",
    "semantic_segmentation": "body",
    "instance_segmentation": "body",
}
BACKGROUND = "background"
_NAMES_OF_DEPTH: tuple[DataType, ...] = ("depth", "distance_to_image_plane")


def layers_for(data_types: Sequence[DataType]) -> list[str]:
    needed = {LAYER_OF[data_type] for data_type in data_types}
    return [layer for layer in ("colour", "depth", "body") if layer in needed]


class CameraData:
    """What a camera last saw. N is the number of envs, and an image is H pixels high and W wide.

    Attributes:
        pos_w: (N, 3) m: where the image was taken from, in the world frame.
        quat_w_opengl: (N, 4) wxyz: its orientation in the world frame, with -z forward and +y up.
        intrinsic_matrices: (N, 3, 3) pixels. They take a point in the camera's `ros` frame to the
            image, whose top left pixel has its middle at (0.5, 0.5).
        image_shape: (H, W).
        labels: For each kind of segmentation, the name of each id. Id 0 is the background.
        depth_of_miss: m: what a pixel reads that sees nothing within the clipping range.
    """

    def __init__(
        self,
        readings: Tensor,
        lens: Lens,
        data_types: Sequence[DataType],
        bodies: list[str],
        depth_of_miss: float,
    ) -> None:
        self.pos_w = readings[:, :3]
        self.quat_w_opengl = readings[:, 3:POSE]
        self.intrinsic_matrices = readings.new_tensor(lens.matrix).expand(len(readings), 3, 3)
        self.image_shape = (lens.height, lens.width)
        self.depth_of_miss = depth_of_miss

        entity_of_body = [body.partition("/")[0] for body in bodies]
        entities = list(dict.fromkeys(entity_of_body))
        self.labels = {"semantic_segmentation": entities, "instance_segmentation": bodies}
        self._entity_of_body = readings.new_tensor([*map(entities.index, entity_of_body)]).int()

        self._data_types = list(dict.fromkeys(data_types))
        if any(name in data_types for name in _NAMES_OF_DEPTH):
            self._data_types += [name for name in _NAMES_OF_DEPTH if name not in data_types]
        layers = layers_for(data_types)
        images = readings[:, POSE:].unflatten(1, (len(layers), *self.image_shape, 1))
        self._layers = dict(zip(layers, images.unbind(1), strict=True))
        self._ray_lengths = readings.new_tensor(lens.ray_lengths).unsqueeze(2)
        self._channel_bits = readings.new_tensor([16, 8, 0]).int()
        self._from_opengl = {
            convention: quat_inv(readings.new_tensor([quat]))
            for convention, quat in OPENGL_AXES.items()
        }

    @property
    def quat_w_ros(self) -> Tensor:
        """(N, 4) wxyz: the orientation in the world frame, with +z forward and -y up."""
        return quat_mul(self.quat_w_opengl, self._from_opengl["ros"])

    @property
    def quat_w_world(self) -> Tensor:
        """(N, 4) wxyz: the orientation in the world frame, with +x forward and +z up."""
        return quat_mul(self.quat_w_opengl, self._from_opengl["world"])

    @property
    def output(self) -> dict[str, Tensor]:
        """The `image` of each of the camera's `data_types`, (N, H, W, channels)."""
        return {data_type: self.image(data_type) for data_type in self._data_types}

    def image(self, data_type: DataType) -> Tensor:
        """A fresh tensor of shape (N, H, W, channels), whose first row is the top.

        Args:
            data_type: `rgb` gives three uint8 channels. `depth`, or `distance_to_image_plane`,
                gives m along the optical axis, and `distance_to_camera` m along each pixel's ray.
                `semantic_segmentation` gives an int32 id for each entity, and
                `instance_segmentation` one for each body.
        """
        if data_type not in self._data_types:
            raise ConfigError(
                f"the camera gives {', '.join(self._data_types)}, and no {data_type}. "
                "Add that to its data_types."
            )
        layer = self._layers[LAYER_OF[data_type]]
        if data_type == "rgb":
            return (layer.int() >> self._channel_bits).to(torch.uint8)
        if data_type == "instance_segmentation":
            return layer.int()
        if data_type == "semantic_segmentation":
            return self._entity_of_body[layer.int()]
        distance = layer * self._ray_lengths if data_type == "distance_to_camera" else layer
        return distance.masked_fill(layer == 0, self.depth_of_miss)
