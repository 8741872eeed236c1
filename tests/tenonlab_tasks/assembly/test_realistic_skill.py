"""The skill for a real arm, in the env. Its filter and its graph have tests of their own."""

import math
from functools import cache

import pytest
import torch

import tenonlab
from backends import ON_WARP, sim_overrides
from pretend_gpu import DEVICE, PretendGpu
from tenonlab.config.compose import compose
from tenonlab_tasks.assembly.mdp.rewards import excess_force
from tenonlab_tasks.assembly.scripted.wobble_teacher import WobbleTeacher
from tenonlab_tasks.assembly.skill.wobble import Command

RESET = "task.events.reset_parts.params"
IN_THE_OPEN = f"{RESET}.clearance=[0.1,0.1]"
ON_THE_RIM = f"{RESET}.clearance=[0.003,0.003]"
WOBBLE = "task.actions.wobble.params"


@cache
def config_of(place):
    return compose(
        ["task.protocol=realistic", "task.rewards.imitation=null", *sim_overrides(place)]
    )


def make(num_envs, *overrides, place="cpu"):
    threads = ["sim.threads=1"] if place == "cpu" else []
    return tenonlab.make(config_of(place), num_envs, [*threads, *overrides])


def with_friction(stiffness, *overrides, share=1):
    realism = (
        "task.realism={only: [gains, joint_friction, latency, limits],"
        f" joint_friction_scale: [{share}, {share}], stiffness: [{stiffness}, {stiffness}]}}"
    )
    return make(3, realism, *overrides)


def steer(env, steps, centre=(0.0, 0.0), stroke=0.0, speed=0.0, press=5.0):
    """The plug's true offsets from the goal, and its forces, (steps, num_envs, 3) each."""
    action = env.action_manager.get_term("wobble")
    parts = env.scene["parts"]
    goal_error = action.sensors.goal.pos - parts.socket_pos
    rest = [[0.0, stroke, 0.0, 0.0], [speed], [press]]
    rest = [torch.tensor(each).expand(env.num_envs, -1) for each in rest]
    rows = []
    for _ in range(steps):
        way = torch.tensor([*centre, 0.0, 0.0, 0.0]) - action.state.centre
        env.step(action.action_for(Command(way, *rest)))
        rows.append(torch.stack([parts.offset - goal_error, parts.contact_force()]))
    return torch.stack(rows, dim=1)


def random_actions(env, steps):
    """They lead downwards."""
    actions = torch.randn(steps, env.num_envs, 11, generator=torch.Generator().manual_seed(0))
    actions[:, :, 9] = 1.0
    return actions


def run(env, actions):
    rows = []
    for action in actions:
        obs, reward, *_ = env.step(action)
        rows.append(torch.cat([env.sim.qpos, reward[:, None], *obs.values()], dim=1))
    return torch.stack(rows)


@pytest.mark.parametrize(("stiffness", "tolerance"), [(400, 0.0014), (1000, 0.0005)])
def test_along_y_the_servo_follows_a_stroke_about_its_centre_despite_friction(stiffness, tolerance):
    with with_friction(stiffness, IN_THE_OPEN) as env:
        offsets, _ = steer(env, 75, centre=(0.003, -0.002), stroke=0.004)
        pace = env.config["task"]["turns_per_second"]
        phase = 2 * math.pi * pace * env.step_dt * torch.arange(1, 76)
    errors = (offsets[:, :, 1] + 0.002 - 0.004 * phase.sin().unsqueeze(1))[-30:]
    assert errors.mean(0).abs().max() < 0.0003
    assert errors.square().mean(0).sqrt().max() < tolerance  # Standing still gives 0.0028.


@pytest.mark.parametrize(("stiffness", "share"), [(400, 0.2), (1000, 1.0)])
def test_along_x_the_servo_reaches_its_centre_if_its_integral_outpulls_friction(stiffness, share):
    """Full friction holds about 8 N along x, and the integral pulls with 6 mm at the most."""
    with with_friction(stiffness, IN_THE_OPEN, share=share) as env:
        offsets, _ = steer(env, 75, centre=(0.003, -0.002), stroke=0.004)
    assert (offsets[-30:, :, 0].mean(0) - 0.003).abs().max() < 0.0005


@pytest.mark.parametrize("stiffness", [400, 1000])
def test_the_servo_holds_the_commanded_press(stiffness):
    with with_friction(stiffness, ON_THE_RIM, f"{RESET}.spread=0") as env:
        steer(env, 10, centre=(0.004, 0.0))
        for press in (8.0, 3.0):
            _, forces = steer(env, 45, centre=(0.004, 0.0), speed=0.02, press=press)
            assert (forces[-10:, :, 2] - press).abs().max() < 1.0


@pytest.mark.parametrize(("max_force", "speed", "press"), [(12, 0.016, 6), (30, 0.04, 15)])
def test_the_parts_strength_bounds_the_speed_and_the_press(max_force, speed, press):
    above = f"{RESET}.clearance=[{2 * speed},{2 * speed}]"
    with make(1, "task.realism.only=[]", f"task.max_force={max_force}", above) as env:
        offsets, forces = steer(env, 70, centre=(0.004, 0.0), speed=1.0, press=100.0)[:, :, 0, 2]
        assert (offsets[10] - offsets[25]) / (15 * env.step_dt) == pytest.approx(speed, rel=0.05)
        assert forces[-10:].mean() == pytest.approx(press, abs=0.5)


def test_the_targets_stay_bounded_for_any_actions_even_if_the_arm_never_moves():
    with make(64) as env:
        action = env.action_manager.get_term("wobble")
        tool = env.scene["parts"].tool_pos.clone()
        generator = torch.Generator().manual_seed(0)
        steady = 1e6 * torch.randn(64, 11, generator=generator)
        servo = action.state
        distances = []
        for _ in range(600):
            wild = 1e6 * torch.randn(32, 11, generator=generator)
            target, servo = action.act(servo, torch.cat([steady[:32], wild]))
            distances.append((target.pos - tool).norm(dim=1).max())
            assert (target.quat.norm(dim=1) - 1).abs().max() < 1e-5
        assert max(distances) < 0.1
        assert max(distances[300:]) < 1.1 * max(distances[:300])  # Nothing winds up.


def test_the_excess_force_rises_from_the_allowed_share_to_the_parts_strength():
    with make(5) as env:
        env.scene["parts"].peak_force.copy_(torch.tensor([0.0, 12.0, 14.0, 20.0, 90.0]))
        assert excess_force(env, 20.0) == pytest.approx([0, 0, 0.25, 1, 1], abs=1e-6)
        assert excess_force(env, 20.0, allowed=0.0) == pytest.approx([0, 0.6, 0.7, 1, 1])
        with pytest.raises(tenonlab.ConfigError, match="allowed"):
            excess_force(env, 20.0, allowed=1.0)


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("task.turns_per_second=0", "strokes_per_second must be above 0"),
        (f"{WOBBLE}.strokes_per_second=8", "below 7.5, half the control rate"),
        (f"{WOBBLE}.max_force=0", "max_force must be above 0"),
        (f"+{WOBBLE}.tuning.strokes_per_sway=0", "strokes_per_sway: must be above 0"),
        (f"+{WOBBLE}.tuning.admittance=-1", "admittance: must be above 0"),
        (f"+{WOBBLE}.tuning.integral=[1,-1]", "integral: must be 0 or more"),
        (f"+{WOBBLE}.tuning.lean_phase=inf", "lean_phase: must be finite"),
        (f"+{WOBBLE}.tuning.resonant_leak=2", "resonant_leak: is a share"),
        ("task.scene.components.tare.params.samples=0", "samples must be 1 or more"),
    ],
)
def test_a_setting_that_cannot_work_is_refused(override, cause):
    with pytest.raises(tenonlab.ConfigError, match=cause):
        make(1, override)


def test_a_saved_state_goes_on_exactly_in_a_new_env():
    short = (ON_THE_RIM, "task.episode_length_s=1")
    with make(3, *short) as env, make(3, *short, "seed=1") as other:
        actions = random_actions(env, 22)
        run(env, actions[:10])
        assert env.scene["progress"].state.landed.any()
        other.load_state_dict(env.state_dict())
        assert torch.equal(run(env, actions[10:]), run(other, actions[10:]))


@pytest.mark.parametrize("place", ON_WARP)
def test_the_backends_observe_alike_from_the_same_state(place):
    differences = []
    with make(4, ON_THE_RIM) as cpu, make(4, ON_THE_RIM, place=place) as warp:
        for action in random_actions(cpu, 10):
            warp.load_state_dict(cpu.state_dict())
            here, there = (env.step(action)[0]["policy"].cpu() for env in (cpu, warp))
            differences.append((here - there).abs().amax(1))
        assert warp.scene["progress"].state.landed.any()
    assert torch.cat(differences).isfinite().all() and torch.cat(differences).median() < 0.01


def test_neither_a_step_nor_the_teacher_waits_for_the_device():
    with PretendGpu() as gpu, make(4, "task.episode_length_s=0.1", place="warp") as env:
        with env.building():
            teacher = WobbleTeacher(env)
        env.step(teacher(env))
        with gpu.no_sync():
            for _ in range(2):
                obs, *_ = env.step(teacher(env))
        assert obs["policy"].device == DEVICE


def test_moving_only_the_true_socket_changes_nothing_for_the_actor_until_contact():
    with make(4) as env, make(4) as moved:
        parts = env.scene["parts"]
        moved.scene["parts"].socket_pos += torch.tensor([0.002, -0.001, -0.002])
        down = torch.zeros(4, 11)
        down[:, 9] = 0.3
        steps_in_the_open = 0
        for _ in range(35):
            (obs, *_), (other, *_) = env.step(down), moved.step(down)
            if (parts.offset[:, 2] - parts.plan.disassembly_distance).min() > 0.001:
                steps_in_the_open += 1
                assert torch.equal(obs["policy"], other["policy"])
                assert not torch.equal(obs["critic"], other["critic"])
        assert steps_in_the_open >= 3
        assert (obs["policy"] != other["policy"]).any(1).all()
