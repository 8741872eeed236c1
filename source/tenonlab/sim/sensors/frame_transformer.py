"""The poses of some frames, as seen from another."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from tenonlab.base.errors import ConfigError
from tenonlab.base.schema import IntRange
from tenonlab.math.rotation import quat_apply_inverse, quat_inv, quat_mul
from tenonlab.sim.blueprint import Blueprint
from tenonlab.sim.scene import Scene
from tenonlab.sim.sensors.mount import MountPoses, OffsetCfg, find_mount, find_mounts
from tenonlab.sim.sensors.sampled import SampledSensor, require_sizes

_POSE = 7  # a position and a quaternion


@dataclass(kw_only=True)
class FrameCfg:
    """One or more targets of a `FrameTransformer`."""

    body_name: str | None = None
    """A pattern of bodies, or else of sites. Each match is a target. Null: the entity's root."""
    offset: OffsetCfg | None = None
    """The target's pose on each."""
    asset_name: str | None = None
    """Their entity. Null: the source's entity."""


class FrameTransformerData(NamedTuple):
    """Live views. N is the number of envs, and M that of the targets. Quaternions are wxyz."""

    target_frame_names: list[str]
    """The name of each target's body or site, in the order of the columns."""
    source_pos_w: Tensor
    """(N, 3) the source's position in the world frame, m. It has no error."""
    source_quat_w: Tensor
    """(N, 4) the source's orientation in the world frame. It has no error."""
    target_pos_w: Tensor
    """(N, M, 3) the targets' positions in the world frame, m."""
    target_quat_w: Tensor
    """(N, M, 4) the targets' orientations in the world frame."""
    target_pos_source: Tensor
    """(N, M, 3) the targets' positions in the source's frame, m."""
    target_quat_source: Tensor
    """(N, M, 4) the targets' orientations in the source's frame."""


class FrameTransformer(SampledSensor):
    """Reads the poses of target frames in a source frame, as a tracker or the encoders would.

    Args:
        target_frames: The targets, which may be on any entity.
        body_name: The body or the site of the source. None: the entity's root.
        offset: The source's pose on that.
        pos_noise: The standard deviation of each target's Gaussian error along each axis, m.
        rot_noise: The same about each axis, in rad.
        delay: The least and the most control steps by which a reading comes late.
        asset_name: The source's entity.

    Attributes:
        data: The readings, a `FrameTransformerData`.
    """

    def __init__(
        self,
        blueprint: Blueprint,
        target_frames: list[FrameCfg],
        body_name: str | None = None,
        offset: OffsetCfg | None = None,
        pos_noise: float = 0.0,
        rot_noise: float = 0.0,
        delay: IntRange = (0, 0),
        asset_name: str = "robot",
    ) -> None:
        super().__init__(blueprint, asset_name, delay)
        require_sizes(pos_noise=pos_noise, rot_noise=rot_noise)
        if not target_frames:
            raise ConfigError("target_frames is empty. Add one, such as {body_name: .*_FOOT}.")
        self._source = FrameCfg(body_name=body_name, offset=offset)
        self._targets = target_frames
        self._pos_noise = pos_noise
        self._rot_noise = rot_noise

    def bind(self, scene: Scene) -> None:
        model = scene.sim.model
        source = find_mount(model, self.asset_name, self._source.body_name)
        targets = [
            mount.moved_by(cfg.offset)
            for cfg in self._targets
            for mount in find_mounts(model, cfg.asset_name or self.asset_name, cfg.body_name)
        ]
        self._poses = MountPoses(scene.sim, [source.moved_by(self._source.offset), *targets])

        count = len(targets)
        poses = self.allocate(scene, (1 + 2 * count) * _POSE).unflatten(1, (-1, _POSE))
        parts = (poses[:, 0], poses[:, 1 : 1 + count], poses[:, 1 + count :])
        views = [view for part in parts for view in part.split([3, 4], dim=-1)]
        self.data = FrameTransformerData([target.name for target in targets], *views)

    def measure(self, mask: Tensor) -> Tensor:
        pos, quat = self._poses()
        source_pos = pos[:, :1]
        source_quat = quat[:, :1]
        target_pos = self.noisy(pos[:, 1:], self._pos_noise)
        target_quat = self.noisy_rotation(quat[:, 1:], self._rot_noise)
        relative_pos = quat_apply_inverse(source_quat, target_pos - source_pos)
        relative_quat = quat_mul(quat_inv(source_quat), target_quat)
        positions = torch.cat([source_pos, target_pos, relative_pos], dim=1)
        rotations = torch.cat([source_quat, target_quat, relative_quat], dim=1)
        return torch.cat([positions, rotations], dim=2).flatten(1)
