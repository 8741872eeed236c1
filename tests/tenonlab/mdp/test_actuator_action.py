import mujoco
import numpy as np
import pytest
import torch

import tenonlab
from backends import EVERYWHERE, sim_overrides
from tenonlab import ConfigError
from tenonlab.managers.describe import describe_policy
from toy import toy_config

MODEL = """<mujoco><option integrator="implicitfast" timestep="0.01"/>
  <worldbody><body><joint name="x" type="slide" axis="1 0 0"/>
    <joint name="y" type="slide" axis="0 1 0"/>
    <geom size="0.1" mass="1"/></body></worldbody>
  <actuator>
    <pid name="steer" joint="y" kp="4" kv="1"/>
    <position name="lag" joint="x" kp="9" kv="2" timeconst="0.2" ctrlrange="-0.5 1.5"/>
  </actuator>
  <keyframe><key name="home" qpos="0.3 0.1" ctrl="0.1 0 0.3" act="0.25"/></keyframe></mujoco>"""


@pytest.fixture
def make(tmp_path):
    (tmp_path / "puck.xml").write_text(MODEL)

    def make(params="{}", *overrides):
        action = f"{{func: tenonlab.mdp.ActuatorAction, params: {params}}}"
        keys = ["robot.actuators=null", "robot.file_actuators=true", "robot.keyframe=home"]
        keys += [f"robot.model='{tmp_path}/puck.xml'", f"task.actions.push={action}"]
        return tenonlab.make(toy_config(*keys, "task.events=null", *overrides), 2)

    return make


@pytest.mark.parametrize("place", EVERYWHERE)
def test_it_moves_as_in_mujoco_and_its_activation_is_reset_and_saved(make, place):
    model = mujoco.MjModel.from_xml_string(MODEL)
    data = mujoco.MjData(model)
    mujoco.mj_resetDataKeyframe(model, data, 0)
    data.ctrl = [0.1 + 0.5, 0.2, 0.3 + 4]  # The last is beyond its range.
    mujoco.mj_step(model, data, 50)

    with make("{scale: 2}", *sim_overrides(place)[1:]) as env:
        action = torch.tensor([0.25, 0.1, 2.0], device=env.device).expand(2, 3)
        for _ in range(5):
            env.step(action)
        saved = env.state_dict()
        env.reset()
        assert env.sim.act.tolist() == [[0.25]] * 2
        np.testing.assert_allclose(env.sim.ctrl[0].cpu(), [0.1, 0, 0.3])
        env.load_state_dict(saved)
        for _ in range(5):
            env.step(action)
        np.testing.assert_allclose(env.sim.qpos[0].cpu(), data.qpos, atol=1e-4)
        np.testing.assert_allclose(env.sim.act[0].cpu(), data.act, atol=1e-4)


def test_the_manifest_turns_actions_into_controls(make):
    with make("{actuator_names: [lag, steer], preserve_order: true, scale: {lag: 2}}") as env:
        mapping = describe_policy(env, env.observation_manager.groups).actions[0].mapping
        assert mapping["actuator_names"] == ["lag", "steer:pos", "steer:vel"]
        assert mapping["scale"] == [2, 1, 1]
        assert mapping["offset"] == pytest.approx([0.3, 0.1, 0])
        assert mapping["clip"][0] == [-0.5, 1.5]
        assert env.single_action_space.high == pytest.approx([0.6, np.inf, np.inf])


def test_rescaled_actions_span_the_ctrlrange(make):
    with make("{actuator_names: lag, rescale_to_limits: true}") as env:
        env.step(torch.tensor([[-1.0], [0.5]]))
        assert env.sim.ctrl[:, 2].tolist() == [-0.5, 1.0]
        assert (env.single_action_space.low, env.single_action_space.high) == (-1, 1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["{rescale_to_limits: true}"], "steer:pos, steer:vel has none"),
        (["{actuator_names: lagg}"], "Did you mean 'lag'"),
        (["{}", "robot.file_actuators=false"], "`file_actuators: true`"),
    ],
)
def test_what_it_cannot_drive_is_refused(make, arguments, message):
    with pytest.raises(ConfigError, match=message):
        make(*arguments)
