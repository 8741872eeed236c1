"""MuJoCo Warp's ray tracer, given the poses of either backend. Importing this takes a second."""

from collections.abc import Sequence

import mujoco
import mujoco_warp as mjw
import torch
from torch import Tensor

from tenonlab.base.kernels import on_torch_stream, wp
from tenonlab.math.rotation import matrix_from_quat
from tenonlab.sim.backend import Backend
from tenonlab.sim.sensors.camera_scene import VISIBLE_GROUPS, DrawnGeoms, owners
from tenonlab.sim.view.scenery import SKY

_LOOKS = ("geom_size", "geom_rgba", "mat_rgba")
_RGB_BITS = 0xFFFFFF  # Without the opacity, a colour is exact as a float.


class Renderer:
    """Draws some envs that look alike, each in a world of its own.

    A call is `place`, then `draw`, which lets other threads run, and then `read`.

    Args:
        sim: The simulation.
        model: What `model_to_draw` gave.
        envs: The envs that it draws.
        layers: Those of `colour`, `depth` and `body` that are wanted.
        labels: The name of each value of the layer `body`. The first is the background.
    """

    def __init__(
        self,
        sim: Backend,
        model: mujoco.MjModel,
        envs: Sequence[int],
        layers: Sequence[str],
        labels: Sequence[str],
    ) -> None:
        self.envs = torch.tensor(envs, device=sim.device)
        self._layers = layers
        self._geoms = DrawnGeoms(sim, model)
        # A miss has the geom -1, which picks the last of these.
        bodies = [labels.index(owner) if owner else 0 for owner in [*owners(model), None]]
        self._body_of_geom = sim.xpos.new_tensor(bodies)

        count = len(envs)
        data = mujoco.MjData(model)
        mujoco.mj_forward(model, data)
        with on_torch_stream(str(sim.device)):
            self._model = mjw.put_model(model, dict.fromkeys(_LOOKS, count))
            self._data = mjw.put_data(model, data, nworld=count, nconmax=1, njmax=data.nefc + 1)
            self._context = mjw.create_render_context(
                model,
                count,
                render_rgb="colour" in layers,
                render_depth="depth" in layers,
                render_seg="body" in layers,
                use_textures="colour" in layers,
                enabled_geom_groups=list(VISIBLE_GROUPS),
                background_color=(*SKY, 1.0),
            )
            self.draw()  # It compiles, which must not happen on several threads at once.
        self._looks = {name: wp.to_torch(getattr(self._model, name)) for name in _LOOKS}
        self._geom_pos = wp.to_torch(self._data.geom_xpos)
        self._geom_quat = wp.to_torch(self._data.geom_xquat)
        self._camera_pos = wp.to_torch(self._data.cam_xpos)[:, 0]
        self._camera_axes = wp.to_torch(self._data.cam_xmat)[:, 0]
        self._colour = wp.to_torch(self._context.rgb_data.view(wp.int32))
        self._depth = wp.to_torch(self._context.depth_data)
        self._geom = wp.to_torch(self._context.seg_data)[..., 0]

    def place(self, envs: Tensor, camera_poses: Tensor) -> None:
        """Put some of its envs into the first worlds. The poses are those of all, (N, 7)."""
        count = len(envs)
        self._data.nworld = count
        self._geom_pos[:count], self._geom_quat[:count] = self._geoms.poses(envs)
        for name in filter(self._geoms.differs, _LOOKS):
            self._looks[name][:count] = self._geoms.field(name, envs)
        poses = camera_poses[envs]
        self._camera_pos[:count] = poses[:, :3]
        self._camera_axes[:count] = matrix_from_quat(poses[:, 3:])

    def draw(self) -> None:
        mjw.refit_bvh(self._model, self._data, self._context)
        mjw.render(self._model, self._data, self._context)

    def read(self) -> Tensor:
        """(envs, layers, pixels). A pixel that sees nothing has the depth 0."""
        count = self._data.nworld
        layers = []
        if "colour" in self._layers:
            layers.append((self._colour[:count] & _RGB_BITS).float())
        if "depth" in self._layers:
            layers.append(self._depth[:count])
        if "body" in self._layers:
            layers.append(self._body_of_geom[self._geom[:count]])
        return torch.stack(layers, dim=1)
