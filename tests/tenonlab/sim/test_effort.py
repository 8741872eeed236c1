import math

import mujoco
import pytest

from tenonlab.sim.effort import effort_range

MODEL = """<mujoco>
  <worldbody><body><joint name="j" {joint}/><geom size="0.1"/></body></worldbody>
  <tendon><fixed name="t" {tendon}><joint joint="j" coef="-0.5"/></fixed></tendon>
  <actuator>{actuators}</actuator>
</mujoco>"""


@pytest.mark.parametrize(
    ("joint", "tendon", "actuators"),
    [
        ('actuatorfrcrange="-0.4 0.4"', "", '<position joint="j" kp="9"/>'),
        ('actuatorfrcrange="-4 4"', "", '<position joint="j" forcerange="-1 3" gear="2"/>'),
        ("", "", '<motor joint="j" ctrlrange="-1 0.5" gear="-30"/>'),
        ("", "", '<motor joint="j" ctrlrange="-1 1"/><velocity joint="j" forcerange="-2 2"/>'),
        ("", "", '<motor tendon="t" ctrlrange="-1 4" gear="3"/>'),
        ("", 'actuatorfrcrange="-1 2"', '<motor tendon="t" gear="3"/>'),
        ("", "", '<position joint="j"/>'),
    ],
)
def test_the_range_is_what_mujoco_applies_at_full_throttle(joint, tendon, actuators):
    model = mujoco.MjModel.from_xml_string(
        MODEL.format(joint=joint, tendon=tendon, actuators=actuators)
    )
    data = mujoco.MjData(model)
    applied = []
    for control in (-1e6, 1e6):
        data.ctrl = control
        mujoco.mj_forward(model, data)
        effort = data.qfrc_actuator[0]
        applied.append(effort if abs(effort) < 1e5 else math.copysign(math.inf, effort))
    assert effort_range(model, 0) == pytest.approx(sorted(applied))


def test_a_motor_after_an_actuator_with_several_controls_has_its_own_range():
    model = mujoco.MjModel.from_xml_string(
        """<mujoco>
          <worldbody><body><joint name="a"/><joint name="b" axis="1 0 0"/><geom size="1"/></body>
          </worldbody>
          <actuator><pid joint="a"/><motor joint="b" ctrlrange="-1 2" gear="3"/></actuator>
        </mujoco>"""
    )
    assert effort_range(model, model.joint("b").id) == (-3.0, 6.0)
