import mujoco
import pytest
import torch

from backends import EVERYWHERE, sim_overrides
from tenonlab.sim.sensors import Sensor
from toy import make_toy


class Tracker(Sensor):
    """Two of MuJoCo's sensors, of different sizes."""

    def __init__(self, blueprint, quat_first: bool):
        super().__init__(blueprint)
        kinds = [mujoco.mjtSensor.mjSENS_FRAMEPOS, mujoco.mjtSensor.mjSENS_FRAMEQUAT]
        for kind in reversed(kinds) if quat_first else kinds:
            self.add_mujoco_sensor(
                blueprint, type=kind, objtype=mujoco.mjtObj.mjOBJ_SITE, objname="robot/centre"
            )

    def bind(self, scene):
        self.readings = self.mujoco_readings(scene)


@pytest.mark.parametrize("place", EVERYWHERE)
def test_each_sensor_reads_its_own_live_values_in_the_order_of_adding(place):
    trackers = [
        f"task.scene.components.{name}={{func: '{__name__}.Tracker', params: {{quat_first: {on}}}}}"
        for name, on in (("first", "false"), ("second", "true"))
    ]
    with make_toy(*sim_overrides(place)[1:], *trackers) as env:
        first, second = (env.scene.get(name, Tracker).readings for name in ("first", "second"))
        before = first.clone()
        env.step(torch.ones(4, 2, device=env.device))
        data = env.scene["robot"].data
        torch.testing.assert_close(first, torch.cat([data.root_pos_w, data.root_quat_w], 1))
        torch.testing.assert_close(second, torch.cat([data.root_quat_w, data.root_pos_w], 1))
        assert not torch.equal(first, before)
