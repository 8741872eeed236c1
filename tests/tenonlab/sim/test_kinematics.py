"""A chain's pose and velocity in a kernel, against MuJoCo's own."""

import mujoco
import numpy as np
import pytest

from tenonlab.base.errors import ConfigError
from tenonlab.base.kernels import wp
from tenonlab.sim.kinematics import Link, chain, chain_motion

MODEL = """
<mujoco><worldbody>
  <body><joint/><geom size="1"/></body>
  <body pos="0.1 0.2 0.3" euler="10 20 30">{root}<geom size="1"/>
    <body pos="0.3 0 0.1" euler="0 90 5">
      <joint axis="1 2 3" pos="0.1 0 -0.2" ref="20"/>
      <joint type="slide" axis="0 1 1" ref="0.1"/><geom size="1"/>
      <body pos="0 0.2 0" euler="40 0 0">
        <body pos="0 0 0.2"><joint axis="0 1 0"/><geom size="1"/>
          <body name="end" pos="0.1 0.1 0" euler="0 0 70"/>
        </body>
      </body>
    </body>
  </body>
</worldbody></mujoco>"""


@wp.kernel(enable_backward=False)
def _motion(
    links: wp.array[Link],
    body_pos: wp.array2d[wp.float64],
    body_quat: wp.array2d[wp.float64],
    qpos: wp.array2d[wp.float64],
    qvel: wp.array2d[wp.float64],
    frames: wp.array[wp.transform],
    twists: wp.array[wp.spatial_vector],
):
    world = wp.tid()
    frame, linear, angular = chain_motion(links, body_pos, body_quat, qpos, qvel, world)
    frames[world] = frame
    twists[world] = wp.spatial_vector(angular, linear)


@pytest.mark.parametrize("root", ["", "<freejoint/>", '<joint type="slide"/>'])
def test_pose_and_velocity_are_mujocos(root):
    model = mujoco.MjModel.from_xml_string(MODEL.format(root=root))
    rng, end, data = np.random.default_rng(0), model.body("end").id, mujoco.MjData(model)
    qpos, qvel = rng.normal(size=(5, model.nq)), rng.normal(size=(5, model.nv))
    arrays = [model.body_pos.reshape(1, -1), model.body_quat.reshape(1, -1), qpos, qvel]
    frames, twists = (
        wp.zeros(5, dtype=kind, device="cpu") for kind in (wp.transform, wp.spatial_vector)
    )
    fields = [wp.array(array, dtype=wp.float64, device="cpu") for array in arrays]
    wp.launch(_motion, 5, [chain(model, end, "cpu"), *fields, frames, twists], device="cpu")
    for world, (frame, twist) in enumerate(zip(frames.numpy(), twists.numpy(), strict=True)):
        data.qpos, data.qvel, expected = qpos[world], qvel[world], np.zeros(6)
        mujoco.mj_forward(model, data)
        mujoco.mj_objectVelocity(model, data, mujoco.mjtObj.mjOBJ_XBODY, end, expected, 0)
        np.testing.assert_allclose(frame[:3], data.xpos[end], atol=1e-5)
        assert abs(frame[[6, 3, 4, 5]] @ data.xquat[end]) == pytest.approx(1.0, abs=1e-6)
        np.testing.assert_allclose(twist, expected, atol=1e-4)


def test_a_ball_joint_is_refused_by_name():
    model = mujoco.MjModel.from_xml_string(MODEL.format(root='<joint name="hip" type="ball"/>'))
    with pytest.raises(ConfigError, match="ball joint 'hip'"):
        chain(model, model.body("end").id, "cpu")
