"""The greatest force at a wrist over many substeps. An impact is over within one or two."""

# mypy: disable-error-code="no-untyped-def"

from typing import Any

from torch import Tensor

from tenonlab.base.kernels import KERNEL_OPTIONS, wp
from tenonlab.sim.kernel_hook import Call, KernelHook
from tenonlab.sim.kinematics import Link, chain, follow_link, read_vector
from tenonlab.sim.substep_hook import Engine


class PeakForce(KernelHook):
    """Follows the size of a force sensor's reading, less the weight that hangs on it.

    It only reads the engine's arrays, so it changes no result.

    Args:
        sensor: The name of a MuJoCo `force` sensor in the model.
    """

    def __init__(self, sensor: str) -> None:
        super().__init__()
        self._sensor = sensor

    def take(self, out: Tensor) -> None:
        """Write the peak since the last call to `out`, (num_envs,) N, and begin again."""
        out.copy_(self.tensors["peak"])
        self.tensors["peak"].zero_()

    def after(self, engine: Engine) -> Call:
        model = engine.model
        sensor = model.sensor(self._sensor)
        site = model.site(int(sensor.objid[0]))
        body = int(site.bodyid[0])
        w, x, y, z = site.quat
        # With no weight on it, the way that the sensor points does not matter.
        carrier = body if model.body_subtreemass[body] else 0
        args = [
            chain(model, carrier, str(engine.device)),
            wp.quat(x, y, z, w),
            wp.vec3(*(model.opt.gravity * model.body_subtreemass[body])),
            int(sensor.adr[0]),
            *(engine.array(name) for name in ("body_pos", "body_quat", "qpos", "sensordata")),
            self.rows(engine, "peak"),
        ]
        return Call(_raise_peak, args)


# The engine's arrays are float64 on the CPU backend and float32 on Warp's, hence `Any`.
@wp.kernel(module="unique", module_options=KERNEL_OPTIONS)
def _raise_peak(
    first: int,
    stride: int,
    links: wp.array[Link],
    site_rotation: wp.quat,
    weight: wp.vec3,
    address: int,
    body_pos: wp.array2d[Any],
    body_quat: wp.array2d[Any],
    qpos: wp.array2d[Any],
    sensordata: wp.array2d[Any],
    peak: wp.array[float],
):
    world = first + stride * wp.tid()
    # The engine's own poses are a substep old, except at the end of a block of substeps.
    frame = wp.transform_identity()
    for index in range(links.shape[0]):
        frame = follow_link(frame, links[index], body_pos, body_quat, qpos, world)
    rotation = wp.transform_get_rotation(frame) * site_rotation
    held_up_by = wp.quat_rotate(rotation, read_vector(sensordata, world, address))
    peak[world] = wp.max(peak[world], wp.length(held_up_by + weight))
