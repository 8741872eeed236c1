"""The reward terms as the task wires them, on the simulated demonstrations."""

import math

import numpy as np
import pytest
import torch
import trimesh

import tenonlab


@pytest.fixture(scope="module")
def env():
    return tenonlab.make("assembly", 1)


def paid(env, name, heights, aside=0.0):
    """What a term pays at each point of a path. Heights and the way aside are in millimetres."""
    term, parts = env.reward_manager.terms[name], env.scene["parts"]
    term.reset(torch.ones(1, dtype=torch.bool))
    parts.rotation[:] = torch.eye(3)
    values = []
    for height in heights:
        parts.offset[:] = torch.tensor([aside, 0.0, height]) / 1000
        values.append(term().item())
    return values


def arriving_at(height, speed):
    return [height + speed * steps_left for steps_left in reversed(range(10))]


def test_the_imitation_reward_is_on_by_default(env):
    assert env.reward_manager.get_term_cfg("imitation").weight > 0


@pytest.mark.parametrize("speed", [0.2, 0.5, 0.9])
def test_imitation_pays_for_inserting_along_the_path(env, speed):
    inserting, still, backing = (
        paid(env, "imitation", arriving_at(9.0, v))[-1] for v in (speed, 0.0, -speed)
    )
    assert inserting > still > backing
    on, near, far = (
        paid(env, "imitation", arriving_at(3.0, speed), aside)[-1] for aside in (0.0, 5.0, 10.0)
    )
    assert on > near > far


@pytest.mark.parametrize("period", [4, 10, 30])
def test_staying_seated_pays_more_than_moving_in_and_out(env, period):
    pumping = [5 * (1 - math.cos(2 * math.pi * step / period)) for step in range(60)]
    assert sum(paid(env, "imitation", [0.0] * 60)) > sum(paid(env, "imitation", pumping))


def test_the_distance_field_reward_matches_distances_to_the_mesh(env):
    plug = env.scene["parts"].assemblies[0].plug
    points = trimesh.sample.sample_surface(plug, 32, seed=0)[0]
    for aside, height in [(0.0, 0.0), (0.0, 4.0), (3.0, 15.0), (10.0, 60.0)]:
        outside = -trimesh.proximity.signed_distance(
            plug, points + np.array([aside, 0, height]) / 1000
        ).clip(max=0)
        expected = 1 - math.log1p(outside.mean() / 0.0002) / math.log(0.1 / 0.0002)
        assert paid(env, "distance_field", [height], aside)[0] == pytest.approx(expected, abs=0.02)
