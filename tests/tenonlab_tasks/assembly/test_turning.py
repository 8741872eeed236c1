"""Threads and bayonets in the task: the turn, the regrip, the demonstrations and the skill."""

import json
import math

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

import tenonlab
from backends import assert_same_steps
from part_files import save
from policies import make_actor
from pretend_graphs import pretend_graphs
from skills import read, record, told_sockets, worst_errors
from tenonlab.base.errors import ConfigError, FileError
from tenonlab.config.check import check
from tenonlab.config.compose import compose
from tenonlab_deploy import SetupError, Skill
from tenonlab_deploy.plan import make_plan
from tenonlab_rl.export import make_skill, write_skill
from tenonlab_tasks.assembly.demonstrations.imitation import Imitation
from tenonlab_tasks.assembly.demonstrations.paths import insertion_paths
from tenonlab_tasks.assembly.mdp.fingers import dropped
from tenonlab_tasks.assembly.mdp.success import extracted, seated
from tenonlab_tasks.assembly.parts import built_in
from tenonlab_tasks.assembly.scripted.wobble_teacher import WobbleTeacher
from tenonlab_tasks.assembly.skill import turning
from tenonlab_tasks.assembly.skill.readings import Goal, Readings
from tenonlab_tasks.assembly.skill.turning_plan import Turn, TurningPlan
from turning_parts import baseline, make, pull

NO_GOAL_ERROR = "task.events.reset_parts.params.protocols.standard.goal_std=0"
REALISTIC = "task.protocol=realistic"
TURN = torch.tensor([[0.0] * 6 + [1.0]])


def test_a_left_hand_nut_runs_on_through_a_regrip_and_holds_a_pull(tmp_path):
    parts = built_in.build("nut_and_bolt")
    save(tmp_path, *((part.vertices * (1, -1, 1), part.faces[:, ::-1]) for part in parts))
    with make("assembly", str(tmp_path), 1, "task.mate.type=thread", NO_GOAL_ERROR) as env:
        parts = env.scene["parts"]
        assert parts.assemblies[0].route.lead == -0.00175
        script = baseline(env)
        was_open = False
        slips = []
        while not env.scene["verdict"].seated:
            assert env.episode_length_buf < env.max_episode_length
            env.step(script())
            assert env.sim.qpos[0, 6].abs() < 2.8 and env.sim.qvel[0, 6].abs() < 2.61
            is_open = bool(env.scene["fingers"].is_open)
            if is_open and not was_open:
                left = parts.rotation.clone()
            if was_open and not is_open:
                slips.append(Rotation.from_matrix(left[0].T @ parts.rotation[0]).magnitude())
            was_open = is_open
        assert slips and max(slips) < math.radians(8)  # The hand turned by 180 deg.
        assert seated(env)
        pull(env, newtons=10)
        assert seated(env)
        assert parts.contact_force()[0, 2] == pytest.approx(-10, abs=1.5)


def test_a_push_alone_seats_neither_and_the_script_seats_a_mixed_scene():
    with make("assembly", ["bayonet", "nut_and_bolt", "round_peg"], 3, NO_GOAL_ERROR) as env:
        script = baseline(env)
        for _ in range(40):
            env.step(script() * torch.tensor([1.0] * 6 + [0.0]))
        assert seated(env).tolist() == [False, False, True]
        assert env.scene["verdict"].seated.tolist() == [False, False, True]
        for _ in range(170):
            env.step(script())
        assert seated(env).all() and env.scene["verdict"].seated.all()
        pull(env, newtons=10)
        assert seated(env).tolist() == [True, True, False]


def test_the_teacher_turns_a_mixed_scene_in_on_a_real_arm():
    with make("assembly", ["bayonet", "nut_and_bolt", "round_peg"], 3, REALISTIC) as env:
        bayonet, thread, peg = env.scene["parts"].friction.tolist()
        assert 0.1 <= thread <= 0.4 and min(bayonet, peg) >= 0.3
        with env.building():
            teacher = WobbleTeacher(env)
        has_regripped = False
        while not env.scene["verdict"].seated.all():
            assert env.episode_length_buf.max() < env.max_episode_length
            env.step(teacher(env))
            assert not dropped(env).any()
            has_regripped |= bool(env.scene["fingers"].is_open[1])
        assert has_regripped and seated(env).all()
        assert env.scene["fingers"].plug_shift[1].norm() < 0.0015  # It is held as planned again.


def test_a_nut_that_is_let_go_in_the_air_is_dropped():
    with make("assembly", "nut_and_bolt", 1, "task.events.reset_parts.params.spread=0") as env:
        for _ in range(80):
            terminated = env.step(TURN + torch.tensor([0.15, 0, 0.05, 0, 0, 0, 0]))[2]
            if terminated:
                break
        assert terminated and dropped(env) and not seated(env)
        env.reset()
        assert not dropped(env) and not env.scene["fingers"].is_open


def test_a_missed_thread_gets_another_turn():
    """By made-up readings of a nut that follows its helix, and of one that rides level."""
    turn = Turn(-1.0, 0.0, 5.0, 9.0, 0.001, -0.002 / math.tau, math.tau, 1.9)
    down = torch.tensor([[0.0, 1.0, 0.0, 0.0]] * 2)
    plan = TurningPlan(torch.zeros(2, 3), down, torch.ones(2), torch.tensor([turn] * 2))
    goal = Goal.at(torch.zeros(2, 3), down.roll(-1, 1))
    noise = np.random.default_rng(0)

    def readings(angle):
        axes = torch.tensor(Rotation.from_euler("xz", [math.pi, -angle]).as_matrix()).float()
        heights = torch.tensor([turn.slope * float(angle), 0.0]) + float(noise.normal(0.0007, 5e-5))
        pos = heights.unsqueeze(1) * torch.tensor([0.0, 0.0, 1.0])
        return Readings(pos, axes.expand(2, 3, 3), torch.zeros(2, 6), goal)

    state = turning.start(readings(0.0), plan)
    for angle in np.linspace(0.1, 5.0, 50):
        state = turning.advance(state, readings(angle), plan, dt=1 / 15, finger_seconds=0.15)
    assert state.caught.tolist() == [True, False]
    assert state.to_go(plan).tolist() == pytest.approx([0, math.tau], abs=1e-4)


def test_a_blocked_turn_keeps_to_its_torque():
    with make("disassembly", "bayonet", 1) as env:
        env.scene["parts"].plan.angle.fill_(2.0)  # The groove ends after 1.05 rad.
        for _ in range(45):
            env.step(TURN)
        assert env.scene["parts"].contact_wrench()[0, 5] == pytest.approx(-0.3, abs=0.06)


@pytest.mark.parametrize("name", ["bayonet", "nut_and_bolt"])
def test_disassembly_turns_the_plug_out(name):
    with make("disassembly", name, 1) as env:
        assert seated(env)
        pull(env, newtons=20)
        assert not extracted(env)
        script = baseline(env)
        while not extracted(env):
            assert env.episode_length_buf < env.max_episode_length
            env.step(script())


def test_a_run_resumes_exactly_within_a_regrip_and_replays_from_graphs():
    with make("disassembly", "nut_and_bolt", 1) as env:
        while not env.scene["fingers"].is_open:
            env.step(TURN)
        saved = env.state_dict()
        with pretend_graphs(), make("disassembly", "nut_and_bolt", 1) as other:
            other.load_state_dict(saved)
            assert_same_steps(other, env, [TURN] * 45)
        assert not env.scene["fingers"].is_open


def test_the_variant_follows_the_mate():
    def task(*overrides):
        return check(compose(["task=assembly", *overrides])).task

    assert "turn" not in task().actions and task().episode_length_s == 5
    assert task("task.assembly_id=bayonet").episode_length_s == 8
    assert task("task.mate.type=thread").episode_length_s == 20
    assert task("task.mate.type=thread", "task.episode_length_s=5").episode_length_s == 5
    assert task("task.assembly_id=bayonet", REALISTIC).episode_length_s == 30
    with pytest.raises(ConfigError, match="lacks the terms"):
        make("disassembly", "bayonet", 1, "task.variant=null")


def hand_path(folder, degrees, key="fingertip_centered_quat"):
    """A user's recording: a turn on the spot, and then a lift of 30 mm."""
    yaws = np.append(np.linspace(0, degrees, 20), [degrees] * 20) + 17
    heights = np.append(np.zeros(20), np.linspace(0, 0.03, 20))
    quats = Rotation.from_euler("xz", np.column_stack([[180] * 40, yaws]), degrees=True).as_quat()
    path = {"fingertip_centered_pos": [[0.5, 0.1, 0.2 + z] for z in heights], key: quats.tolist()}
    (folder / "mine.json").write_text(json.dumps(path))
    return str(folder / "mine.json")


def test_demonstrations_are_poses_that_go_down_and_then_round(tmp_path):
    with make("assembly", "bayonet", 1) as env:
        parts = env.scene["parts"]
        for given in (None, hand_path(tmp_path, 60)):
            (paths,) = insertion_paths(parts, given, threads=1).numpy()
            np.testing.assert_allclose(paths[:, -1], 0, atol=1e-6)
            in_slot = (paths[..., 2] > 0.002) & (paths[..., 2] < 0.009)
            np.testing.assert_allclose(np.degrees(paths[in_slot, 5]), 60, atol=3.5)
            assert np.abs(paths[paths[..., 5] < 0.9, 2]).max() < 0.001

    for degrees, key, cause in [
        (5, "fingertip_centered_quat", "turns the plug by 5 deg"),
        (-60, "plug_quat", "turns the plug by -60 deg"),
        (60, "quat", "needs 'fingertip_centered_quat'"),
    ]:
        with make("assembly", "bayonet", 1) as env, pytest.raises(FileError, match=cause):
            insertion_paths(env.scene["parts"], hand_path(tmp_path, degrees, key), threads=1)


def test_the_imitation_reward_pays_for_the_turn():
    config = compose(["task.assembly_id=bayonet", "task.curriculum=null", NO_GOAL_ERROR])
    with tenonlab.make(config.override("sim.threads=1"), 2, auto_reset=False) as env:
        script = baseline(env)
        for _ in range(60):
            action = script()
            action[1, 6] = -1.0
            env.step(action)
        turned, pushed = env.reward_manager.get_term("imitation")(env)
        assert turned > 0.9 and pushed < 0.55


@pytest.mark.parametrize("gamma", [0.0, 0.5])
def test_poses_are_matched_as_positions_are(gamma):
    random = torch.Generator().manual_seed(0)
    paths = torch.randn(2, 3, 20, 3, generator=random).cumsum(2) * 0.003
    recent = torch.randn(16, 10, 3, generator=random).cumsum(1) * 0.003
    groups = torch.arange(16) % 2
    into_six = torch.linalg.qr(torch.randn(6, 3, generator=random))[0].T  # It keeps distances.
    as_poses = Imitation(paths @ into_six, groups, gamma=gamma)(recent @ into_six)
    torch.testing.assert_close(as_poses, Imitation(paths, groups, gamma=gamma)(recent))


def test_the_skill_turns_and_regrips_as_its_env_does(tmp_path):
    with make("assembly", "nut_and_bolt", 1, NO_GOAL_ERROR) as env:
        actor = make_actor(env)
        with torch.no_grad():  # It goes to the middle of its starts, presses, and turns.
            last = actor.mlp[-1]
            last.weight.mul_(0.01)
            last.bias.copy_(torch.tensor([0, 0, -0.2, 0, 0, 0, 1.0]))
        env.event_manager.get_term("reset_parts")._spread = 0.0
        write_skill(make_skill(actor, env, ["policy"]), tmp_path)
        sockets, frames = record(env, actor, steps=90)
        assert env.scene["turning"].state.turned - env.scene["turning"].state.hand > 3
        metres, entries = worst_errors(tmp_path, sockets, frames)
        assert metres < 20e-6 and entries < 1e-3

        with pytest.raises(SetupError, match="regrips=True"):
            Skill(tmp_path)
        skill = Skill(tmp_path, regrips=True)
        with pytest.raises(SetupError, match="only straight pushes"):
            make_plan(skill, None, sockets[0])
        env.reset(seed=1)
        tool, wrench = (each[0] for each in read(env))
        start = skill.start_pose(told_sockets(env)[0])
        np.testing.assert_allclose(start[:2], tool[:2], atol=1e-4)

    skill.reset(sockets[0], tool, wrench)
    widths = set()
    for frame in frames:
        step = skill.step(frame.tool[0], frame.wrench[0])
        assert step.status == "running", step.reason
        widths.add(round(skill.grip_width, 4))
    assert widths == {0.018, 0.0268}
