"""A scripted pick, to show that the fingers' contact alone carries the cube."""

import pytest
import torch

import tenonlab
from backends import EVERYWHERE, sim_overrides
from tenonlab_tasks.manipulation import object_lift, object_reached_goal

N = 4
HALF_CUBE = 0.024  # m
STEP_SIZES = [0.06] * 3 + [0.05] * 3
GOAL_ERROR = slice(24, 30)  # of the observation
DESCEND, CLOSE, CARRY, END = 20, 38, 45, 75  # steps


def pick(env):
    """Gives the least distance of a finger from the middle."""
    robot = env.scene["robot"].data
    cube = env.scene["object"].data
    obs, _ = env.reset()
    narrowest = 1.0
    for step in range(END):
        twist = obs["policy"][:, GOAL_ERROR].clone()
        if step < CARRY:
            twist[:, :3] = cube.root_pos_w - robot.site_pos_w[:, 0]
            twist[:, 2] += 0.08 * (step < DESCEND)
        grip = torch.full_like(twist[:, :1], 1.0 if step < CLOSE else -1.0)
        obs, *_ = env.step(torch.cat([twist / twist.new_tensor(STEP_SIZES), grip], dim=1))
        narrowest = min(narrowest, robot.joint_pos[:, 7:].mean(1).min().item())
    return narrowest


@pytest.mark.parametrize("place", EVERYWHERE)
def test_the_fingers_hold_the_cube_within_a_millimetre(place):
    with tenonlab.make("lift", N, sim_overrides(place)) as env:
        assert not object_lift(env, 0.04).any()
        assert HALF_CUBE - 0.001 < pick(env) < HALF_CUBE
        assert object_reached_goal(env, "object_pose", 0.01).all()
        assert (object_lift(env, 0.04) == 1).all()

        cube = env.scene["object"].data
        hand = env.scene["robot"].data
        before = cube.root_pos_w - hand.site_pos_w[:, 0]
        hold = torch.zeros(env.action_space.shape, device=env.device)
        hold[:, -1] = -1.0
        for _ in range(20):
            env.step(hold)
        creep = cube.root_pos_w - hand.site_pos_w[:, 0] - before
        assert creep.norm(dim=1).max() < 0.001


def test_without_friction_the_cube_stays_behind():
    with tenonlab.make("lift", N, ["+robot.contacts.hand.condim=1"]) as env:
        pick(env)
        assert not object_reached_goal(env, "object_pose", 0.03).any()
        assert object_lift(env, 0.04).max() < 0.01
