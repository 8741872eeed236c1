"""The benchmark's protocol, line by line."""

import math

import numpy as np
import pytest
import torch
from scipy import stats
from scipy.spatial.transform import Rotation

import tenonlab
from tenonlab.managers.term import Term
from tenonlab.math.rotation import quat_from_rotvec, quat_inv, quat_mul
from tenonlab_tasks.assembly.mdp import success
from tenonlab_tasks.assembly.scripted.teacher import PrivilegedTeacher

EVALUATED = ["task.curriculum=null", "task.rewards.imitation=null"]


def estimate(env):
    return env.scene["pose_estimator"].estimate


def make(num_envs, *overrides):
    return tenonlab.make("assembly", num_envs, [*EVALUATED, *overrides], auto_reset=False)


def uniform_on(values, low, high):
    inside = low - 1e-5 <= values.min() and values.max() <= high + 1e-5
    return (
        inside and stats.kstest(values.flatten(), stats.uniform(low, high - low).cdf).pvalue > 0.001
    )


def rotvecs(quat):
    return Rotation.from_quat(quat.numpy(), scalar_first=True).as_rotvec(degrees=True)


@pytest.mark.parametrize(("protocol", "sigma"), [("standard", 0.001), ("hard", 0.002)])
def test_episodes_start_as_the_protocol_says(protocol, sigma):
    env = make(512, f"task.protocol={protocol}")
    parts = env.scene["parts"]
    assert (env.step_dt, env.max_episode_length) == (pytest.approx(1 / 15), 75)
    assert uniform_on(parts.socket_pos - torch.tensor([0.6, 0.0, 0.1935]), -0.05, 0.05)
    assert uniform_on(rotvecs(parts.socket_quat)[:, 2], 0.0, 10.0)
    assert uniform_on((parts.plug_pos - parts.socket_pos)[:, :2], -0.01, 0.01)
    assert uniform_on(parts.offset[:, 2] - parts.plan.disassembly_distance, 0.005, 0.015)
    assert (
        stats.kstest(
            (env.scene["sensor_model"].goal.pos - parts.socket_pos).flatten(),
            stats.norm(0, sigma).cdf,
        ).pvalue
        > 0.001
    )
    assert estimate(env).tilt.abs().max() < 1e-4

    yaw_error = rotvecs(quat_mul(env.scene["sensor_model"].goal.quat, quat_inv(parts.socket_quat)))[
        :, 2
    ]
    hand_in_plug = quat_mul(quat_inv(parts.plug_quat), parts.hand_quat)
    slip = rotvecs(quat_mul(hand_in_plug, quat_inv(parts.plan.grasp_quat)))
    to_plug = Rotation.from_quat(parts.plug_quat.numpy(), scalar_first=True).inv()
    shift = to_plug.apply((parts.tool_pos - parts.plug_pos).numpy()) - parts.plan.grasp_pos.numpy()
    if protocol == "hard":
        assert (
            uniform_on(yaw_error, -5.0, 5.0)
            and uniform_on(slip, -2.001, 2.001)
            and uniform_on(shift, -0.001, 0.001)
        )
    else:
        assert max(abs(yaw_error).max(), abs(slip).max()) < 1e-3 and abs(shift).max() < 1e-6


def test_moving_only_the_true_socket_changes_nothing_for_the_actor_until_contact():
    env, moved = make(8), make(8)
    moved.scene["parts"].socket_pos += torch.tensor([0.002, -0.001, -0.002])
    down = torch.tensor([0.1, 0.0, -0.15, 0.0, 0.1, 0.0]).expand(8, 6)
    steps_in_the_open = 0
    for _ in range(40):
        (obs, *_), (other, *_) = env.step(down), moved.step(down)
        parts = env.scene["parts"]
        if (parts.offset[:, 2] - parts.plan.disassembly_distance).min() > 0.001:
            steps_in_the_open += 1
            assert torch.equal(obs["policy"], other["policy"])
            assert not torch.equal(obs["critic"], other["critic"])
    assert steps_in_the_open >= 3
    assert not torch.equal(obs["policy"], other["policy"])


@pytest.mark.parametrize(
    ("millimetres", "degrees", "seated", "engaged"),
    [
        ((0, 0, 0.5), (0, 0, 0), True, True),
        ((1.3, 1.3, 1.9), (0, 0, 0), True, True),
        ((1.5, 1.5, 1), (0, 0, 0), False, True),
        ((0, 0, 2.1), (0, 0, 0), False, True),
        ((0, 0, -5.9), (0, 0, 0), True, False),
        ((0, 0, -6.1), (0, 0, 0), False, False),
        ((0, 0, 1), (2.9, 0, 0), True, True),
        ((0, 0, 1), (2.2, 2.2, 0), False, True),
        ((0, 0, 1), (0, 0, 40), True, True),
        ((0, 0, 14), (0, 0, 0), False, True),
        ((8, 0, 14), (0, 0, 0), False, False),
    ],
)
def test_seated_and_engaged(posed, millimetres, degrees, seated, engaged):
    parts = posed.scene["parts"]
    parts.rotation[:] = torch.tensor(Rotation.from_rotvec(degrees, degrees=True).as_matrix())
    swing = parts.rotation[0] @ parts.origin[0] - parts.origin[0]
    parts.offset[:] = torch.tensor(millimetres) / 1000 - swing
    assert (success.seated(posed).item(), success.engaged(posed).item()) == (seated, engaged)


@pytest.fixture(scope="module")
def posed():
    return make(1)


def test_an_action_steps_the_plug_in_the_goals_frame_about_its_lower_end():
    env = make(
        2,
        "task.actions.plug.params.straighten=0",
        "task.events.reset_parts.params.clearance=[0.05,0.05]",
    )
    parts = env.scene["parts"]
    start = estimate(env).offset.clone()
    for action in [[[0.5, 0, 0, 0, 0, 0], [0, 0, 0, 0, 0.5, 0]]] * 5 + [[[0.0] * 6] * 2] * 5:
        env.step(torch.tensor(action))
    moved, tilt = estimate(env).offset - start, estimate(env).tilt
    assert 0.004 < moved[0, 0] < 0.01 and moved[0, 1:].abs().max() < 0.001
    assert math.radians(1.5) < tilt[1, 1] < math.radians(5) and moved[1].norm() < 0.0005
    expected = quat_mul(env.scene["sensor_model"].goal.quat, quat_from_rotvec(tilt))
    assert abs(rotvecs(quat_mul(parts.plug_quat, quat_inv(expected)))).max() < 0.01


def test_the_wrist_feels_the_push_and_not_the_hands_weight():
    env = make(4, "task.events.reset_parts.params.spread=0")
    parts = env.scene["parts"]
    parts.socket_pos[:, 0] += 0.003
    env.step(torch.zeros(4, 6))
    assert estimate(env).wrench.abs().max() < 0.01
    for _ in range(25):
        env.step(torch.tensor([0, 0, -0.4, 0, 0, 0]).expand(4, 6))
    np.testing.assert_allclose(parts.offset[:, 2], parts.plan.disassembly_distance, atol=2e-4)
    np.testing.assert_allclose(estimate(env).wrench[:, 2], 3000 * 0.4 * 0.01, rtol=0.03)


def test_the_curriculum_follows_success():
    env = tenonlab.make(
        "assembly", 256, ["task.rewards.imitation=null", "task.episode_length_s=0.01"]
    )
    parts, floor = env.scene["parts"], env.event_manager.get_term("reset_parts").floor
    assert uniform_on(parts.offset[:, 2], 0.0, parts.plan.disassembly_distance[0].item() + 0.015)
    assert parts.offset[parts.offset[:, 2] < parts.plan.disassembly_distance, :2].abs().max() < 1e-5
    floor[:128] = 0.5
    was_seated = success.seated(env)
    env.step(torch.zeros(256, 6))
    rates = env.cfg.task.curriculum["start_height"].params
    expected = torch.where(was_seated, rates["up"], -rates["down"]) + 0.5 * (
        torch.arange(256) < 128
    )
    assert was_seated.any() and torch.allclose(floor, expected.clamp(min=0))
    assert (parts.offset[:, 2] >= floor * (parts.plan.disassembly_distance + 0.005) - 1e-5).all()


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("task.protocol=hrad", "task.protocol: .* Did you mean 'hard'"),
        ("task.assembly_id=10015", "quote"),
        ("+task.asembly_id=d_shaft", "Did you mean 'assembly_id'"),
        ("task.assembly_id=[round_peg,d_shaft]", "num_envs: each of the 2 assemblies"),
    ],
)
def test_a_wrong_setting_is_refused(override, message):
    with pytest.raises(tenonlab.ConfigError, match=f"(?i){message}"):
        make(1, override)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("task.protocol=null", "task.protocol: expected text"),
        ("robot.selections.fingers=[left,right]", "the bodies 'left' and 'right'"),
        ("task.rewards.distance_field.params.near=0", "0 < near < far"),
    ],
)
def test_a_setting_that_cannot_work_is_refused(override, message):
    with pytest.raises(tenonlab.ConfigError, match=message):
        make(1, override)


def test_the_curriculum_keeps_its_hold_on_a_reset_event_whose_params_change():
    env = tenonlab.make("assembly", 16, ["task.rewards.imitation=null"])
    cfg = env.event_manager.get_term_cfg("reset_parts")
    cfg.params["spread"] = 0.002
    env.event_manager.set_term_cfg("reset_parts", cfg)
    env.reset()
    assert (env.scene["parts"].offset[:, 2] < env.scene["parts"].plan.disassembly_distance).any()


@pytest.mark.parametrize("task", ["assembly", "disassembly"])
def test_the_scripts_work_without_rotation(task):
    with tenonlab.make(
        task, 2, ["task.actions.plug.params.rotation_step=[0,0,0]", "task.rewards=null"]
    ) as env:
        assert Term(env, env.cfg.task.evaluation.baselines["scripted"], "script")().isfinite().all()
        assert (
            task == "disassembly"
            or PrivilegedTeacher(env, turns_per_second=1.4)(env).isfinite().all()
        )


def test_the_search_clock_runs_on_the_rim_and_stands_still_at_the_seat():
    env = make(2, "task.events.reset_parts.params.spread=0")
    env.scene["parts"].socket_pos[0, 0] += 0.003
    for _ in range(45):
        env.step(torch.tensor([0, 0, -0.3, 0, 0, 0]).expand(2, 6))
    assert success.seated(env).tolist() == [False, True]
    on_the_rim, at_the_seat = env.scene["descent"].descent.stalled.tolist()
    assert on_the_rim > 1.5 and at_the_seat == 0


def test_the_contacts_tolerances_are_a_setting_of_the_parts():
    def resting_force(*overrides):
        with make(2, "task.events.reset_parts.params.spread=0", *overrides) as env:
            env.scene["parts"].socket_pos[:, 0] += 0.003
            for _ in range(15):
                env.step(torch.tensor([0, 0, -0.4, 0, 0, 0]).expand(2, 6))
            return env.scene["parts"].contact_wrench()

    key = "+task.scene.components.parts.params.contact"
    assert not torch.equal(resting_force(), resting_force(f"{key}.cell_size=0.0008"))
    with pytest.raises(tenonlab.ConfigError, match=r"contact\.cell_size: must be above 0"):
        make(1, f"{key}.cell_size=0")
