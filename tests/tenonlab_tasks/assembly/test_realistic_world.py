"""The realistic protocol's physics and readings. The stock terms have tests of their own."""

import math
import sys
from functools import cache

import pytest
import torch

import tenonlab
from backends import EVERYWHERE, ON_WARP, REPEATABLY_EVERYWHERE, sim_overrides
from pretend_gpu import DEVICE, PretendGpu
from tenonlab.config.compose import compose
from tenonlab.config.tree import Config
from tenonlab.guard.dump import Dump
from tenonlab.guard.replay import replay, replay_config
from tenonlab.managers import ActionTerm
from tenonlab.math.rotation import small_rotvec
from tenonlab.observer import Observer
from tenonlab_tasks.assembly.cell.mesh_frames import plug_mesh_pose, socket_mesh_pose
from tenonlab_tasks.assembly.mdp.dynamics import true_dynamics
from tenonlab_tasks.assembly.mdp.success import seated

everywhere = pytest.mark.parametrize("place", EVERYWHERE)
repeatably_everywhere = pytest.mark.parametrize("place", REPEATABLY_EVERYWHERE)
IN_THE_OPEN = "task.events.reset_parts.params.clearance=[0.1,0.1]"
ON_THE_RIM = "task.events.reset_parts.params.clearance=[0.003,0.003]"
SEATED = "task.events.reset_parts.params.clearance=null"


@cache
def config_of(place):
    """With the learner of `standard`, whose action has no state."""
    plain = ["task.curriculum=null", "task.rewards.imitation=null", *sim_overrides(place)]
    return compose(plain).override("task.protocol=realistic")


def make(place, num_envs, *overrides):
    return tenonlab.make(config_of(place), num_envs, overrides)


def downwards(env, steps):
    generator = torch.Generator().manual_seed(0)
    actions = 0.5 * torch.randn(steps, env.num_envs, 6, generator=generator)
    actions[:, :, 2] -= 1.0
    return actions


def hold_still(env, steps):
    for _ in range(steps):
        env.scene.step(8, step_dt=env.step_dt)


def test_every_draw_has_the_protocols_range():
    with make("cpu", 512) as env:
        parts, sensors, wrist = (env.scene[name] for name in ("parts", "sensor_model", "wrist"))
        drawn = true_dynamics(env)
        yaw = small_rotvec(sensors.goal.axes @ env.sim.xmat[:, parts._socket].mT)[:, 2].rad2deg()
        in_plug = env.sim.xmat[:, parts._plug].mT
        grasp = (in_plug @ (parts.tool_pos - parts.plug_pos).unsqueeze(2))[:, :, 0]
        tilt = small_rotvec(in_plug @ parts.tool_axes @ parts.plan.plug_axes_in_tool)
        ranges = [
            (yaw, -3, 3),
            (grasp - parts.plan.grasp_pos, -0.001, 0.001),
            (tilt.rad2deg(), -1, 1),
            (drawn.grip[:, 0], 20, 40),
            (drawn.grip[:, 1], 0.1, 0.2),
            (drawn.stiffness[:, 0], 400, 1000),
            (drawn.stiffness[:, 1], 20, 50),
            (drawn.damping[:, 0] / (220 * (drawn.stiffness[:, 0] / 3000).sqrt()), 0.7, 1.2),
            (drawn.joint_friction / torch.tensor([1.14] * 4 + [0.76, 0.44, 0.25]), 0, 1),
            (drawn.latency, 0, 0.04),
            (drawn.part_friction, 0.3, 1.0),
            (wrist.bias[:, :3], -2, 2),
            (wrist.bias[:, 3:], -0.5, 0.5),
            (wrist.drift[:, :3], -0.05, 0.05),
            (wrist.drift[:, 3:], -0.002, 0.002),
            (wrist.noise[:, :3], 0.05, 0.5),
            (wrist.noise[:, 3:], 0.005, 0.03),
            (wrist.time_constant, 0.01, 0.03),
        ]
        for values, low, high in ranges:
            margin = 0.02 * (high - low)
            assert values.amin(0) == pytest.approx(low, abs=margin)
            assert values.amax(0) == pytest.approx(high, abs=margin)
        goal_error = (sensors.goal.pos - parts.socket_pos).std(0)
        assert goal_error.tolist() == pytest.approx([0.0015, 0.0015, 0.001], rel=0.1)
        assert env.max_episode_length == 150


def test_the_readings_have_fresh_noise_at_each_step_and_the_wrists_errors():
    with make("cpu", 256, IN_THE_OPEN) as env:
        parts, sensors = env.scene["parts"], env.scene["sensor_model"]
        errors = []
        for _ in range(3):
            readings = sensors.read()
            assert torch.equal(readings.tool_pos, sensors.read().tool_pos)
            turn = small_rotvec(readings.tool_axes @ parts.tool_axes.mT)
            shift = readings.tool_pos - parts.tool_pos
            errors.append(torch.cat([shift / 5e-5, turn / math.radians(0.02)], dim=1))
            assert torch.equal(readings.wrench, env.scene["wrist"].wrench)
            env.step(torch.zeros(256, 6))
        errors = torch.stack(errors)
        assert errors.std(dim=(0, 1)) == pytest.approx(1.0, abs=0.1)
        assert abs((errors[1:] * errors[:-1]).mean()) < 0.1


@pytest.mark.parametrize(
    ("overrides", "stiffness", "damping"),
    [
        ([], [1000, 50], [0.95 * 220 * (1000 / 3000) ** 0.5, 0.95 * 4]),
        (["task.realism.without=[gains]"], [3000, 50], [220, 4]),
        (["task.protocol=standard"], [3000, 50], [220, 4]),
    ],
)
def test_the_gains_to_set_on_a_robot_are_the_stiffest_of_training(overrides, stiffness, damping):
    with make("cpu", 1, *overrides) as env:
        sensors = env.scene["sensor_model"]
        assert sensors.stiffness == tuple([stiffness[0]] * 3 + [stiffness[1]] * 3)
        assert sensors.damping == pytest.approx([damping[0]] * 3 + [damping[1]] * 3)
        described = env.action_manager.get_term("plug").describe()
        assert described["stiffness"] + described["damping"] == pytest.approx(stiffness + damping)


@everywhere
def test_the_plug_holds_below_its_grip_slips_above_it_and_is_put_back_by_a_reset(place):
    """Each pair of envs is loaded along one of the three ways, to 0.95 and 1.05 of its grip."""
    with make(place, 6, IN_THE_OPEN, "task.realism.only=[slip]") as env:
        parts = env.scene["parts"]
        plug = env.sim.model.body("plug")
        loads = torch.eye(3).repeat_interleave(2, dim=0) * torch.tensor([[0.95], [1.05]] * 3)
        loads = loads.to(env.device) * parts.grip
        slips = []
        for step in range(14):
            across, about, along = parts.tool_axes.unbind(2)
            force = loads[:, :1] * across + loads[:, 1:2] * along
            centre = parts.plug_pos + env.sim.xmat[:, plug.id, :, 2] * plug.ipos[2]
            torque = loads[:, 2:] * about + torch.linalg.cross(parts.tool_pos - centre, force)
            # The load grows slowly, so that the arm gives way without a jolt.
            share = min(1.0, step / 6) * (0.9 if step < 10 else 1.0)
            env.sim.xfrc_applied[:, plug.id] = share * torch.cat([force, torque], dim=1)
            hold_still(env, 1)
            slips.append(env.sim.qpos[:, 7:].abs().cpu())
        loaded = (slips[-1] * (loads > 0).cpu()).sum(1)
        assert loaded[0:4:2].max() < 1e-4 and loaded[4] < 2e-3  # m, rad
        assert loaded[1:4:2].min() > 0.01 and loaded[5] > 0.1
        creep = (slips[-1] - slips[-3])[0:4:2, :2].max() / (2 * env.step_dt)
        assert creep < 1e-4  # m/s

        env.reset(mask=torch.arange(6) == 1)
        assert not env.sim.qpos[1, 7:].any() and env.sim.qpos[3, 7:].any()


@everywhere
def test_a_plug_slides_out_of_a_grip_that_is_weaker_than_its_weight(place):
    with make(place, 2, IN_THE_OPEN, "task.realism.only=[slip]", "task.mass=0.05") as env:
        parts = env.scene["parts"]
        parts.grip[:, :2] = 0.05 * 9.81 * torch.tensor([[1.1], [0.9]])
        env.sim.update_model(torch.ones(2, dtype=torch.bool, device=env.device))
        tool = parts.tool_pos.clone()
        plug = parts.plug_pos.clone()
        hold_still(env, 6)
        fallen = (plug - parts.plug_pos)[:, 2]
        assert fallen[0].abs() < 2e-5 and fallen[1] > 2e-3
        assert (parts.tool_pos - tool)[0].norm() < 2e-5  # The arm is told its payload.


@everywhere
def test_a_seated_plug_that_slips_stays_seated_while_the_hand_goes_on_down(place):
    weak = "task.realism={only: [slip], slip_force: [15, 15]}"
    with make(place, 2, SEATED, weak) as env:
        parts = env.scene["parts"]
        start = parts.tool_pos.clone()
        env.scene["robot"].impedance_target()[0][:, 2] -= 0.012  # m, at 3,000 N/m
        hold_still(env, 10)
        assert (start - parts.tool_pos)[:, 2].min() > 0.0065
        assert parts.offset[:, 2].abs().max() < 1e-3 and seated(env).all()
        logged = (plug_mesh_pose(parts) - socket_mesh_pose(parts))[:, :3]
        assert logged.norm(dim=1).max() < 1e-3
        assert 10.0 < parts.contact_force()[:, 2].min() <= parts.peak_force.max() < 15.5


@everywhere
def test_a_sliding_plug_feels_its_own_envs_friction(place):
    off_centre = "task.realism.only=[part_friction, slip]"
    with make(place, 4, ON_THE_RIM, off_centre, "task.events.reset_parts.params.spread=0") as env:
        parts = env.scene["parts"]
        target = env.scene["robot"].impedance_target()[0]
        target[:, 0] += 0.003
        hold_still(env, 4)
        target[:, 2] -= 0.005
        hold_still(env, 4)
        ratios = []
        for _ in range(80):
            target[:, 0] += 0.01 * env.physics_dt
            env.scene.step(1)
            force = parts.contact_force()
            ratios.append(-force[:, 0] / force[:, 2])
        assert parts.friction.max() - parts.friction.min() > 0.2
        felt = torch.stack(ratios[-20:]).median(0).values
        assert felt.cpu() == pytest.approx(parts.friction.cpu(), rel=0.12)


@repeatably_everywhere
@pytest.mark.parametrize("protocol", ["standard", "realistic"])
def test_the_peak_force_is_that_of_reading_every_substep(place, protocol):
    class EverySubstep(Observer):
        def after_physics(self, env, dt):
            forces.append(env.scene["parts"].contact_force().norm(dim=1))

    forces, peaks = [], []
    with (
        make(place, 4, ON_THE_RIM, f"task.protocol={protocol}") as whole,
        make(place, 4, ON_THE_RIM, f"task.protocol={protocol}", DIVIDER) as divided,
        divided.observed_by(EverySubstep()),
    ):
        for action in downwards(whole, 8):
            # Dividing the physics changes nothing, to the last bit.
            torch.testing.assert_close(
                whole.step(action)[:2], divided.step(action)[:2], rtol=0, atol=0
            )
            peaks.append(whole.scene["parts"].peak_force.clone())
        by_substep = torch.stack(forces).view(8, 8, 4)
        torch.testing.assert_close(torch.stack(peaks), by_substep.amax(1), rtol=1e-4, atol=1e-3)
        assert (by_substep.amax((0, 1)) > 1.5 * by_substep[:, -1].amax(0)).any()
        whole.reset(mask=torch.arange(4) == 0)
        assert (whole.scene["parts"].peak_force == 0).tolist() == [True, False, False, False]


@pytest.mark.parametrize(
    ("event", "params", "message"),
    [
        ("RandomizePartFriction", "{friction: [-0.1, 1]}", "friction must be finite and 0 or more"),
        ("RandomizeGrip", "{force: [20, 40], torque: [0.1, 0.2]}", "the grasp is rigid"),
    ],
)
def test_an_event_that_cannot_work_is_refused(event, params, message):
    func = f"tenonlab_tasks.assembly.mdp.events.{event}"
    term = f"+task.events.mine={{func: {func}, mode: reset, params: {params}}}"
    with pytest.raises(tenonlab.ConfigError, match=message):
        make("cpu", 1, "task.protocol=standard", term)


class Divider(ActionTerm):
    """Does nothing but stop the physics after every substep."""

    action_dim = 0
    apply_every = 1

    def __init__(self, env):
        pass

    def process_actions(self, actions):
        pass


DIVIDER = "task.actions.stop={func: realistic_world.Divider}"


@pytest.fixture(autouse=True)
def _importable(monkeypatch):
    monkeypatch.setitem(sys.modules, "realistic_world", sys.modules[__name__])


def run(env, actions):
    rows = []
    for action in actions:
        obs, reward, *_ = env.step(action)
        rows.append(torch.cat([env.sim.qpos, reward[:, None], *obs.values()], dim=1))
    return torch.stack(rows)


def test_a_saved_state_goes_on_exactly_in_a_new_env_with_other_threads():
    short = (ON_THE_RIM, "task.episode_length_s=0.6")
    with (
        make("cpu", 5, *short, "sim.threads=1") as env,
        make("cpu", 5, *short, "sim.threads=2", "seed=1") as other,
    ):
        actions = downwards(env, 14)
        run(env, actions[:5])
        other.load_state_dict(env.state_dict())
        assert torch.equal(run(env, actions[5:]), run(other, actions[5:]))


@repeatably_everywhere
def test_one_envs_reset_or_nan_leaves_the_others_bit_for_bit_and_it_recovers(place, tmp_path):
    with make(place, 4, ON_THE_RIM) as env:
        env.guard.dump_dir = tmp_path
        start = env.state_dict()
        actions = downwards(env, 7)
        calm = run(env, actions)[-1]
        env.load_state_dict(start)
        env.episode_length_buf[0] = env.max_episode_length - 2
        run(env, actions[:3])
        env.sim.xfrc_applied[1] = torch.nan
        troubled = run(env, actions[3:])[-1]
        assert (calm == troubled).all(1).tolist() == [False, False, True, True]
        (fault,) = env.poll_finite_validation()
        assert fault.env == 1
        assert all(tensor.isfinite().all() for tensor in env.state_dict()["terms"].values())
    if place == "cpu":
        dump = Dump.load(fault.dump)
        with tenonlab.make(Config(replay_config(dump), config_of(place).settings)) as again:
            assert replay(again, dump).is_exact(dump)


@pytest.mark.parametrize("place", ON_WARP)
def test_the_backends_agree_from_the_same_state_and_actions(place):
    short = (ON_THE_RIM, "task.episode_length_s=0.6")
    differences = []
    with make("cpu", 8, *short) as cpu, make(place, 8, *short) as warp:
        for action in downwards(cpu, 12):
            warp.load_state_dict(cpu.state_dict())
            cpu.step(action)
            warp.step(action)
            position = (cpu.sim.qpos - warp.sim.qpos.cpu()).abs().amax(1)
            wrench = (cpu.scene["wrist"].wrench - warp.scene["wrist"].wrench.cpu()).abs().amax(1)
            differences.append(torch.stack([position, wrench], dim=1))
    position, wrench = torch.cat(differences).T
    assert position.median() < 1e-5 and position.max() < 5e-3 and wrench.median() < 0.01


def test_a_step_never_waits_for_the_device():
    with PretendGpu() as gpu, make("warp", 4, "task.episode_length_s=0.1") as env:
        actions = downwards(env, 3).to(DEVICE)
        env.step(actions[0])
        with gpu.no_sync():
            for action in actions[1:]:
                env.step(action)
                drawn = true_dynamics(env)
        assert {tensor.device for tensor in drawn} == {DEVICE}
