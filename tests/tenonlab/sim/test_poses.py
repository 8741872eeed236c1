"""The CPU backend's own forward kinematics, against MuJoCo's."""

import mujoco
import numpy as np
import pytest
import torch

from tenonlab.sim.backend import create_backend
from tenonlab.sim.cfg import SimCfg
from tenonlab.sim.cpu.poses import POSE_FIELDS

EVERY_KIND_OF_JOINT = """
<mujoco>
  <default><geom size="0.05" pos="0.02 0.03 -0.01" contype="0" conaffinity="0"/></default>
  <worldbody>
    <site pos="1 2 3" euler="10 20 30"/>
    <body pos="30 -40 2">
      <freejoint/><geom/>
      <body pos="0.1 0.2 0.3" euler="30 0 50">
        <joint type="slide" axis="1 2 3" ref="0.1"/>
        <joint axis="0 1 1" pos="0.1 0 0" ref="20"/>
        <joint type="slide" axis="0 0 1"/><geom/>
        <body pos="0 0.3 0"><site pos="0.1 0.1 0" euler="0 40 0"/></body>
      </body>
      <body pos="-0.2 0 0" euler="0 70 0"><joint type="ball" pos="0 0.1 0.1"/><geom/></body>
    </body>
    <body pos="0 0 1"><geom/><body pos="0.2 0 0"><joint name="lone"/><geom/></body></body>
    <body mocap="true" pos="1 1 1"><body pos="0.1 0 0"><geom/><site/></body></body>
  </worldbody>
  {}
</mujoco>
"""
JOINT_SENSOR = '<sensor><jointvel joint="lone"/></sensor>'
ENVS = 300  # enough for two threads


def shaken(sensors="", threads=2):
    model = mujoco.MjModel.from_xml_string(EVERY_KIND_OF_JOINT.format(sensors))
    sim = create_backend(model, ENVS, SimCfg(threads=threads))
    torch.manual_seed(0)
    for name in ("body_pos", "body_ipos", "jnt_pos", "site_pos"):
        field = sim.model_field(name)
        field += 0.1 * torch.randn_like(field) * (field != 0)
    sim.model_field("body_mass").mul_(torch.rand(ENVS, model.nbody) + 0.5)
    sim.update_model(torch.ones(ENVS, dtype=torch.bool))
    for field in (sim.qpos, sim.qvel, sim.mocap_pos, sim.mocap_quat):
        field += torch.randn_like(field)
    return sim


def assert_like_mujoco(sim, env):
    model = sim.model.__copy__()
    for name, values in sim.model_fields.items():
        getattr(model, name)[:] = values[env]
    data = mujoco.MjData(model)
    mujoco.mj_setConst(model, data)
    for name in ("qpos", "qvel", "mocap_pos", "mocap_quat"):
        getattr(data, name)[:] = getattr(sim, name)[env]
    mujoco.mj_forward(model, data)
    for name in (*POSE_FIELDS, "sensordata"):
        found = getattr(sim, name)[env].flatten()
        np.testing.assert_allclose(found, getattr(data, name).ravel(), atol=2e-5, err_msg=name)


@pytest.mark.parametrize("sensors", ["", JOINT_SENSOR])
def test_after_a_step_they_are_those_of_the_new_state(sensors):
    sim = shaken(sensors)
    sim.step(3)
    for env in (0, 1, ENVS - 1):
        assert_like_mujoco(sim, env)


def test_a_forward_pass_renews_the_masked_envs_alone():
    sim = shaken()
    sim.step()
    before = sim.xpos.clone()
    sim.qpos += 0.1
    sim.forward(torch.arange(ENVS) == 7)
    assert_like_mujoco(sim, 7)
    assert (sim.xpos != before).flatten(1).any(dim=1).nonzero().tolist() == [[7]]


def test_they_are_the_same_on_any_number_of_threads():
    one, two = shaken(threads=1), shaken(threads=2)
    for sim in (one, two):
        sim.step()
    for name in POSE_FIELDS:
        assert torch.equal(getattr(one, name), getattr(two, name))
