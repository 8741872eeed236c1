"""The memory of contacts, and the teacher from which an actor learns to use it."""

import math

import pytest
import torch

import tenonlab
from tenonlab_tasks.assembly.mdp.success import seated
from tenonlab_tasks.assembly.scripted.teacher import PrivilegedTeacher

BARE = ["task.curriculum=null", "task.rewards=null"]
EXACT = [
    "task.events.reset_parts.params.spread=0",
    "task.events.reset_parts.params.protocols.standard.goal_std=0",
]
AROUND = torch.tensor([[1.0, 0.0], [0.0, 1.0], [-1.0, 0.0], [0.0, -1.0]])


def estimate(env):
    return env.scene["pose_estimator"].estimate


@pytest.fixture
def searched():
    """Each hole is 2.5 mm aside and 2 mm lower than told. The plug has leant round on its rim."""
    overrides = [*BARE, *EXACT, "task.events.reset_parts.params.socket_yaw_degrees=[0,0]"]
    with tenonlab.make("assembly", 4, overrides, auto_reset=False) as env:
        parts = env.scene["parts"]
        parts.socket_pos += torch.cat([0.0025 * AROUND, torch.full((4, 1), -0.002)], dim=1)
        for step in range(60):
            action = torch.tensor(
                [0, 0, -0.3, math.sin(step * math.pi / 5), math.cos(step * math.pi / 5), 0]
            ).repeat(4, 1)
            action[:, :2] = -estimate(env).offset[:, :2] / 0.002
            env.step(action)
        yield env


def test_a_turn_on_the_rim_tells_the_side_of_the_hole_and_the_height_of_the_rim(searched):
    touch = searched.scene["touch"].features
    touched_at, dipped_when_tilted = touch.memory[:, 1, :2], touch.memory[:, 1, 6:8]
    assert torch.cosine_similarity(touched_at, -AROUND).min() > 0.8
    # Turning about +y lowers the plug's +x edge, and the height there is below the usual.
    assert (
        torch.cosine_similarity(
            dipped_when_tilted, torch.stack([AROUND[:, 1], -AROUND[:, 0]], dim=1)
        ).min()
        > 0.7
    )
    assert touch.rim[:, 1].tolist() == [1.0] * 4
    assert (5 * touch.rim[:, 0].atanh()).tolist() == pytest.approx([-2.0] * 4, abs=0.3)


def test_a_reset_wipes_that_envs_memory_alone(searched):
    touch = searched.scene["touch"].features
    before = touch.memory.clone()
    searched.reset(mask=torch.tensor([True, False, False, False]))
    assert not any(felt[0].any() for felt in (touch.now, touch.memory, touch.rim))
    assert before[0].any() and torch.equal(touch.memory[1:], before[1:])


@pytest.mark.parametrize("part", ["round_peg", "rectangular_peg", "ring_on_shaft"])
def test_the_teacher_seats_the_plug_whatever_the_errors(part):
    with tenonlab.make(
        "assembly", 16, [*BARE, "task.protocol=hard", f"task.assembly_id={part}"], auto_reset=False
    ) as env:
        teacher = PrivilegedTeacher(env, turns_per_second=1.4)
        for _ in range(60):
            env.step(teacher(env))
        assert seated(env).float().mean() > 0.9


def test_a_step_calls_no_blas_whose_threads_would_fight_the_engines():
    with tenonlab.make("assembly", 4) as env, torch.profiler.profile() as profile:
        env.step(torch.zeros(4, 6))
    names = {event.key for event in profile.key_averages()}
    assert "aten::cat" in names and names.isdisjoint({"aten::mm", "aten::addmm", "aten::mv"})
