"""The actions that are relative, that span the limits, or that drive a wheeled base."""

import math
from contextlib import nullcontext

import pytest
import torch

from backends import EVERYWHERE, graphs_on, sim_overrides
from quadruped import assert_rows, everyone
from tenonlab import mdp
from tenonlab.base.errors import ConfigError
from toy import make_toy

MODEL = """
<mujoco>
  <worldbody>
    <body name="cart">
      <joint name="x" type="slide" axis="1 0 0" range="-1 3"/>
      <joint name="y" type="slide" axis="0 1 0" range="-2 2"/>
      <joint name="yaw" axis="0 0 1"/>
      <geom size="0.2" mass="1"/>
    </body>
  </worldbody>
</mujoco>
"""
BASE = {"body_name": "cart", "x_joint_name": "x", "y_joint_name": "y", "yaw_joint_name": "yaw"}


@pytest.fixture(scope="module")
def cart(tmp_path_factory):
    model = tmp_path_factory.mktemp("actions") / "cart.xml"
    model.write_text(MODEL)
    return [f"robot.model='{model}'", "task.events=null", "task.terminations=null"]


@pytest.fixture(scope="module")
def env(cart):
    servos = ["robot.actuators.slides.stiffness=10", "robot.soft_joint_pos_limit_factor=0.5"]
    with make_toy(*cart, *servos) as env:  # The soft limits are [0, 2] and [-1, 1].
        yield env


def targets(env, term, action):
    term.process_actions(torch.tensor(action).expand(env.num_envs, -1))
    return env.scene["robot"].data.joint_pos_target[:, :2]


def move_to(env, x, y):
    env.scene["robot"].write_joint_state(torch.tensor([x, y, 0.0]), 0.0, everyone(env))


def test_a_relative_target_counts_from_where_the_joint_is(env):
    term = mdp.RelativeJointPositionAction(env, joint_names="x|y", scale=0.1, clip=(-0.2, 0.2))
    move_to(env, 1.0, -0.5)
    assert_rows(targets(env, term, [1.0, -5.0]), [1.1, -0.7])
    assert term.describe()["target"] == "pos_delta"
    assert term.describe()["offset"] == [0.0, 0.0]
    shifted = mdp.RelativeJointPositionAction(
        env, "robot", "x|y", offset=0.3, use_zero_offset=False
    )
    assert_rows(targets(env, shifted, [0.0, 1.0]), [1.3, 0.8])


@pytest.mark.parametrize(
    ("params", "action", "expected", "bounds"),
    [
        ({}, [-1.0, 0.5], [0.0, 0.5], [[-1, -1], [1, 1]]),
        ({"scale": 0.5}, [1.0, -7.0], [1.5, -1.0], [[-2, -2], [2, 2]]),
        ({"clip": {"x": (-3.0, 0.5)}}, [1.0, 1.0], [1.5, 1.0], [[-1, -1], [0.5, 1]]),
        (
            {"rescale_to_limits": False, "clip": (-4.0, 4.0)},
            [5.0, -3.0],
            [4, -3],
            [[-4] * 2, [4] * 2],
        ),
    ],
)
def test_actions_span_the_soft_limits_as_the_manifest_says(env, params, action, expected, bounds):
    term = mdp.JointPositionToLimitsAction(env, joint_names="x|y", **params)
    assert_rows(targets(env, term, action), expected)
    assert torch.stack(term.bounds).tolist() == bounds
    offset, scale, clip = (
        torch.tensor(term.describe()[key]) for key in ("offset", "scale", "clip")
    )
    assert (offset + scale * torch.tensor(action)).clamp(*clip.T).tolist() == expected


def test_the_order_of_the_patterns_can_be_kept(env):
    term = mdp.JointPositionToLimitsAction(env, joint_names=["y", "x"], preserve_order=True)
    assert_rows(targets(env, term, [-1.0, 1.0]), [2.0, -1.0])


def test_the_moving_average_begins_at_the_joints_and_keeps_within_the_limits(env):
    term = mdp.EMAJointPositionToLimitsAction(env, joint_names="x|y", alpha={"x": 0.5, "y": 0.1})
    move_to(env, 1.0, -2.0)
    term.reset(everyone(env))
    assert_rows(targets(env, term, [1.0, 1.0]), [1.5, -1.0])
    assert_rows(targets(env, term, [1.0, 1.0]), [1.75, -0.8])
    term.reset(torch.tensor([True, False, False, False]))
    assert targets(env, term, [1.0, 1.0])[:2, 0].tolist() == [1.5, 1.875]
    described = term.describe()
    assert described["alpha"] == pytest.approx([0.5, 0.1])
    assert (described["target"], described["limits"]) == ("pos_ema", [[0, 2], [-1, 1]])


@pytest.mark.parametrize("place", EVERYWHERE)
def test_a_wheeled_base_drives_round_a_circle(cart, place):
    params = ", ".join(f"{key}: '{value}'" for key, value in BASE.items())
    params += ", scale: [0.5, 2.0], clip: [[-1, 1], [-1, 1]]"
    action = f"task.actions.push={{func: tenonlab.mdp.NonHolonomicAction, params: {{{params}}}}}"
    overrides = [*sim_overrides(place)[1:], *cart, action, "robot.actuators.slides.damping=1000"]
    with nullcontext() if place == "cpu" else graphs_on(place), make_toy(*overrides) as env:
        assert env.single_action_space.high.tolist() == [2.0, 0.5]
        for _ in range(20):
            env.step(torch.ones(4, 2))
        pose = env.scene["robot"].data.joint_pos.cpu()
        assert_rows(pose, [0.5 * math.sin(1), 0.5 * (1 - math.cos(1)), 1.0], 0.005)


@pytest.mark.parametrize(
    ("action", "params", "message"),
    [
        (mdp.RelativeJointPositionAction, {"offset": 0.1}, "use_zero_offset"),
        (mdp.JointPositionToLimitsAction, {}, "no position limits at yaw"),
        (mdp.EMAJointPositionToLimitsAction, {"joint_names": "x", "alpha": 0.0}, "alpha must"),
        (mdp.NonHolonomicAction, BASE | {"x_joint_name": "y", "y_joint_name": "x"}, "slides along"),
        (mdp.NonHolonomicAction, BASE | {"y_joint_name": "y.*"}, "more than one joint"),
        (mdp.NonHolonomicAction, BASE | {"scale": [1.0]}, "two numbers"),
    ],
)
def test_a_bad_parameter_is_refused(env, action, params, message):
    with pytest.raises(ConfigError, match=message):
        action(env, **params)
