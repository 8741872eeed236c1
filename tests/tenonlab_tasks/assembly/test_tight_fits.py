"""Tight pegs and gears in the task: the teachers, the episode and the skill."""

import pytest
import torch
from manifold3d import Manifold

from part_files import arrays, box, prism, save
from policies import make_actor
from skills import record, worst_errors
from tenonlab_rl.export import make_skill, write_skill
from tenonlab_tasks.assembly.mdp.success import seated
from tenonlab_tasks.assembly.scripted.teacher import PrivilegedTeacher
from tenonlab_tasks.assembly.scripted.wobble_teacher import WobbleTeacher
from turning_parts import make

REALISTIC = "task.protocol=realistic"
RESET = "task.events.reset_parts.params"


@pytest.fixture(scope="module")
def pegs(tmp_path_factory):
    """Folders of a round and a square peg of 6 mm, with 0.05 mm of clearance."""
    chamfered = prism(64, 6, 0.5, 35) + Manifold.cylinder(0.5, 2.5, 3, 64)
    pairs = {
        "round": (chamfered, box(22, 22, 0, 7) - prism(64, 6.1, -1, 8)),
        "square": (box(6, 6, 0, 35), box(22, 22, 0, 7) - box(6.1, 6.1, -1, 8)),
    }
    folders = {name: tmp_path_factory.mktemp(name) for name in pairs}
    for name, solids in pairs.items():
        save(folders[name], *map(arrays, solids))
    return {name: str(folder) for name, folder in folders.items()}


def test_the_teacher_seats_tight_pegs_on_a_real_arm_without_turning_them_in_the_hand(pegs):
    with make("assembly", list(pegs.values()), 12, REALISTIC) as env:
        with env.building():
            teacher = WobbleTeacher(env)
        assert teacher.shape.is_tight.all()
        assert (teacher.shape.cant[:2, 0] > 0).tolist() == [False, True]
        for _ in range(env.max_episode_length):
            env.step(teacher(env))
        assert seated(env).view(6, 2).sum(0).min() >= 5
        slips = env.sim.qpos[:, env.sim.model.joint("slip_turn").qposadr[0]]
        assert slips.abs().median().rad2deg() < 3


@pytest.mark.parametrize(("name", "knows_the_way"), [("round", False), ("square", True)])
def test_far_from_a_round_hole_the_privileged_teacher_asks_for_nothing_that_cannot_be_felt(
    pegs, name, knows_the_way
):
    with make("assembly", pegs[name], 1, f"{RESET}.spread=0") as env:
        with env.building():
            teacher = PrivilegedTeacher(env, turns_per_second=1.4)
        parts = env.scene["parts"]
        env.scene["descent"].descent.stalled.fill_(1.0)
        labels = []
        for x in (-0.0025, 0.0025):
            parts.offset[0] = torch.tensor([x, 0.0, parts.plan.disassembly_distance[0]])
            labels.append(teacher(env)[0, :2])
        assert labels[0].any()
        assert labels[0].allclose(labels[1], atol=1e-6) != knows_the_way


def test_a_gear_has_twenty_seconds_on_a_real_arm_unless_the_user_says():
    def seconds(assembly_id, *overrides):
        with make("assembly", assembly_id, 1, *overrides) as env:
            assert env.max_episode_length == 15 * env.max_episode_length_s
            return env.max_episode_length_s

    assert seconds("gear_set", REALISTIC) == 20
    assert seconds("gear_set", REALISTIC, "task.episode_length_s=10") == 10
    assert seconds("gear_set") == 5
    assert seconds("round_peg", REALISTIC) == 10


@pytest.mark.parametrize("name", ["square", "nut_and_bolt"])
def test_the_skill_for_a_real_arm_acts_as_its_env_does(pegs, name, tmp_path):
    exact = "task.realism.only=[goal]"  # The recording holds the true readings.
    with make("assembly", pegs.get(name, name), 1, REALISTIC, exact) as env:
        actor = make_actor(env)
        with torch.no_grad():  # It goes down, wobbles and turns.
            last = actor.mlp[-1]
            last.weight.mul_(0.01)
            last.bias.zero_()[9:] = 0.5
        write_skill(make_skill(actor, env, ["policy"]), tmp_path)
        sockets, frames = record(env, actor, steps=30)
    metres, entries = worst_errors(tmp_path, sockets, frames)
    assert metres < 20e-6 and entries < 1e-3
