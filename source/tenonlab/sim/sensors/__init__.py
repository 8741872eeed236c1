"""Sensors: scene components that measure an entity. Each has one file, and derives from `Sensor`.

To add one, follow `contact.py`, or the shorter example in docs/extending.md:

1. Write a subclass of `Sensor` in a new file here. The parameters of its `__init__` after
   `blueprint` are its config keys, and are checked against their annotations.
2. In `__init__`, call `add_mujoco_sensor` for whatever MuJoCo can measure. The engine then computes
   it on both backends.
3. In `bind`, take `mujoco_readings(scene)`, and allocate what the sensor remembers from
   `scene.state`, so that checkpoints carry it.
4. Write that state in place: in `update` to follow every advance of the physics, or in `end_step`
   to sample once a control step. Clear it in `reset`, for the masked envs only. What must follow
   every substep goes in a `KernelHook`, as in `force_torque.py`.
5. List the class in a task, under `task.scene.components`. A term then reads it with
   `env.scene.get(name, Class)`.

For a delay, derive from `SampledSensor` and write its `measure`, as `imu.py` does.

Its tests go in tests/tenonlab/sim/sensors/.
"""

from tenonlab.sim.sensors.camera import Camera
from tenonlab.sim.sensors.contact import ContactSensor
from tenonlab.sim.sensors.force_torque import ForceTorqueSensor
from tenonlab.sim.sensors.frame_transformer import FrameTransformer
from tenonlab.sim.sensors.height_scanner import HeightScanner
from tenonlab.sim.sensors.imu import Imu
from tenonlab.sim.sensors.ray_caster import RayCaster
from tenonlab.sim.sensors.sampled import SampledSensor
from tenonlab.sim.sensors.sensor import Sensor

__all__ = [
    "Camera",
    "ContactSensor",
    "ForceTorqueSensor",
    "FrameTransformer",
    "HeightScanner",
    "Imu",
    "RayCaster",
    "SampledSensor",
    "Sensor",
]
