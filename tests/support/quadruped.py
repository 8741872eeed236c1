"""The velocity task without its randomness, and ways to put its robot in a known state."""

from functools import cache

import torch

import tenonlab
from tenonlab.config.compose import compose

DEFAULT_POSE = torch.tensor([0, 0.4, -0.8] * 2 + [0, -0.4, 0.8] * 2)
FACING_LEFT = (0.5**0.5, 0.0, 0.0, 0.5**0.5)
FIRST = torch.tensor([True, False])


@cache
def velocity_config():
    return compose(["task=velocity", "sim.threads=1"])


def make_quadruped(*overrides, num_envs=2, **options):
    return tenonlab.make(velocity_config(), num_envs, ["task.events=null", *overrides], **options)


def everyone(env):
    return torch.ones(env.num_envs, dtype=torch.bool)


def place(
    env,
    pos=(0.0, 0.0, 2.0),
    quat=(1.0, 0.0, 0.0, 0.0),
    lin=(0.0,) * 3,
    ang=(0.0,) * 3,
    command=(0.0,) * 3,
):
    """Begin an episode in the default pose, with this root state in the world frame."""
    env.reset()
    robot, mask = env.scene["robot"], everyone(env)
    robot.write_root_pose(torch.tensor(pos), torch.tensor(quat), mask)
    robot.write_root_velocity(torch.tensor([lin]), torch.tensor([ang]), mask)
    env.command_manager.get_command("base_velocity")[:] = torch.tensor(command)
    env.scene.forward(mask)


def assert_rows(actual, expected, tolerance=1e-5):
    """Every env's row is `expected`."""
    expected = torch.as_tensor(expected, dtype=actual.dtype)
    torch.testing.assert_close(
        actual, expected.expand(len(actual), *expected.shape), atol=tolerance, rtol=0
    )
