import pytest
import torch
from scipy.spatial.transform import Rotation

import tenonlab
from tenonlab import ConfigError
from tenonlab.config.compose import compose
from tenonlab.config.tree import Config
from toy import make_toy, toy_config

ACTION = (
    "task.actions.push={func:tenonlab.mdp.ImpedanceAction,"
    "params:{position_step:[0.01,0.02,0.03],rotation_step:[0.1,0.1,0.2]}}"
)


@pytest.fixture
def env():
    bare = toy_config(ACTION, "task.events=null", "task.terminations=null", "task.decimation=100")
    franka = Config(
        bare.source | {"robot": compose(["task=assembly"]).source["robot"]}, bare.settings
    )
    with tenonlab.make(franka, 7, ["task.physics.integrator=discrete"]) as env:
        yield env


def fingertip(env):
    robot = env.scene["robot"]
    (site,) = robot.find("site", "fingertip")
    return robot.data.site_pos_w[:, site].clone(), Rotation.from_matrix(
        robot.data.site_mat_w[:, site].numpy()
    )


def test_each_number_steps_the_site_along_one_world_axis_and_no_further_than_its_step(env):
    pos, turn = fingertip(env)
    env.step(5 * torch.eye(7, 6))  # The last env rests.
    new_pos, new_turn = fingertip(env)
    moved = torch.cat(
        [new_pos - pos, torch.tensor((new_turn * turn.inv()).as_rotvec()).float()], dim=1
    )
    assert moved / torch.tensor([0.01, 0.02, 0.03, 0.1, 0.1, 0.2]) == pytest.approx(
        torch.eye(7, 6), abs=0.05
    )
    assert env.single_action_space.high.tolist() == [1.0] * 6


def test_the_springs_rest_at_the_site_when_an_episode_begins(env):
    robot = env.scene["robot"]
    env.step(torch.ones(7, 6))
    moving_on = robot.impedance_target()[0][1:].clone()
    env.reset(mask=torch.arange(7) == 0)
    pos, quat = robot.impedance_target()
    site_pos, site_turn = fingertip(env)
    torch.testing.assert_close(pos[0], site_pos[0])
    assert (Rotation.from_quat(quat[0], scalar_first=True) * site_turn[0].inv()).magnitude() < 1e-5
    assert robot.data.joint_acc[0].abs().max() < 0.01
    assert torch.equal(pos[1:], moving_on)


def test_a_robot_without_springs_is_refused():
    with pytest.raises(ConfigError, match="no impedance control"):
        make_toy(ACTION)
