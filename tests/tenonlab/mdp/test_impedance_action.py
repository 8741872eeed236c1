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


def test_a_robot_without_springs_is_refused():
    with pytest.raises(ConfigError, match="no impedance control"):
        make_toy(ACTION)
