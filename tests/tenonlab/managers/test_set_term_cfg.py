import numpy as np
import pytest
import torch

from tenonlab import ConfigError
from tenonlab.managers import SceneEntityCfg
from toy import Odometer, make_toy

STILL = torch.zeros(4, 2)


class Fare(Odometer):
    def __init__(self, env, price: float = 1.0):
        super().__init__(env)
        self.price = price

    def __call__(self, env):
        return self.price * super().__call__(env)


def test_new_params_keep_a_terms_state_and_it_is_still_saved():
    env = make_toy(
        f"task.rewards.closeness={{func:{__name__}.Fare,weight:1}}",
        "task.scale_rewards_by_dt=false",
    )
    env.step(STILL)
    cfg = env.reward_manager.get_term_cfg("closeness")
    cfg.params["price"] = np.float32(10)
    env.reward_manager.set_term_cfg("closeness", cfg)
    saved = env.state_dict()
    for _ in range(2):
        assert env.step(STILL)[1].tolist() == [20.0] * 4
        env.load_state_dict(saved)


def test_a_selection_can_be_given_as_an_object():
    env = make_toy("task.rewards.closeness.func=tenonlab.mdp.joint_vel_l2")
    cfg = env.reward_manager.get_term_cfg("closeness")
    cfg.params["asset_cfg"] = SceneEntityCfg("robot", joint_names="y")
    env.reward_manager.set_term_cfg("closeness", cfg)
    assert (env.step(torch.eye(2).repeat(2, 1))[1] > 0).tolist() == [False, True] * 2


def test_a_refused_change_leaves_the_term_as_it_was():
    group = make_toy().observation_manager.groups["policy"]
    cfg = group.get_term_cfg("joint_vel")
    cfg.scale = [1.0, 2.0, 3.0]
    with pytest.raises(ConfigError, match="has 2 values"):
        group.set_term_cfg("joint_vel", cfg)
    assert group.get_term_cfg("joint_vel").scale == 1.0


def test_a_component_of_another_kind_is_refused():
    with pytest.raises(ConfigError, match=r"components\.x: .* subclass"):
        make_toy("+task.scene.components.x={func:toy.Odometer}")
