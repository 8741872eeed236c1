"""Joint actions and delays, on a puck of 1 kg that takes 5 substeps of 0.01 s a step."""

import pytest
import torch

from quadruped import FIRST, assert_rows
from tenonlab import mdp
from tenonlab.base.errors import ConfigError
from tenonlab.base.notices import warn_once
from toy import make_toy


def make_puck(kind, params, *overrides, damping=0.0):
    drive = f"{{func: tenonlab.mdp.Joint{kind}Action, params: {params}}}"
    action = f"task.actions={{push: null, drive: {drive}}}"
    return make_toy(
        "num_envs=2",
        "task.events=null",
        f"robot.actuators.slides.damping={damping}",
        action,
        *overrides,
    )


def hold(env, action, steps=1):
    for _ in range(steps):
        env.step(torch.tensor(action).expand(env.num_envs, -1))
    return env.scene["robot"].data


def test_effort_is_a_force_scaled_offset_and_clipped():
    env = make_puck("Effort", "{scale: 2, offset: {y: 1}, clip: [-4, 4]}")
    assert_rows(hold(env, [-1.5, 5.0]).joint_vel, [-3 * 0.05, 4 * 0.05])
    assert_rows(mdp.joint_acc_l2(env), 3**2 + 4**2, 1e-4)
    assert_rows(
        mdp.joint_acc_l2(env, mdp.SceneEntityCfg(joint_names="x").resolved(env.scene)), 3**2, 1e-4
    )


def test_velocity_is_followed_by_the_damping():
    env = make_puck("Velocity", "{scale: 0.5}", damping=25.0)
    remaining = (1 / (1 + 25 * 0.01)) ** 5  # Of the error, after five implicit substeps.
    assert_rows(hold(env, [1.0, -2.0]).joint_vel, [0.5 * (1 - remaining), -(1 - remaining)])


@pytest.mark.parametrize(("relative", "expected"), [(True, [0.4, 0.1]), (False, [0.1, -0.2])])
def test_position_settles_at_its_target(relative, expected):
    gains = "robot.joint_pos=0.3", "robot.actuators.slides.stiffness=900"
    env = make_puck(
        "Position", f"{{scale: 0.1, use_default_offset: {relative}}}", *gains, damping=60.0
    )
    assert_rows(hold(env, [1.0, -2.0], steps=19).joint_pos, expected)


@pytest.mark.parametrize(("lag", "speeds"), [(0, [0.05, 0.2]), (2, [0.03, 0.14]), (7, [0.0, 0.03])])
def test_a_delayed_force_begins_that_many_substeps_late(lag, speeds):
    env = make_puck("Effort", f"{{delay_substeps: [{lag}, {lag}]}}")
    for force, speed in zip((1.0, 3.0), speeds, strict=True):
        assert_rows(hold(env, [force, 0.0]).joint_vel, [speed, 0.0])


def test_each_env_draws_its_action_lag_at_each_reset():
    env, lags = make_puck("Effort", "{delay_substeps: [1, 3]}", "num_envs=64"), []
    for _ in range(2):
        env.reset()
        lags.append((5 - hold(env, [1.0, 0.0]).joint_vel[:, 0] / 0.01).round())
    assert set(lags[0].tolist()) == {1, 2, 3} and not torch.equal(*lags)


def test_a_reset_empties_the_delay_of_that_env_alone():
    env = make_puck("Effort", "{delay_substeps: [2, 2]}")
    hold(env, [1.0, 0.0])
    env.reset(mask=FIRST)
    assert hold(env, [0.0, 0.0]).joint_vel[:, 0].tolist() == pytest.approx([0.0, 0.05])


def test_the_default_pose_is_held_until_the_first_target_arrives():
    gains = "robot.joint_pos=0.3", "robot.actuators.slides.stiffness=900"
    assert_rows(
        hold(make_puck("Position", "{delay_substeps: [5, 5]}", *gains), [1.0, 1.0]).joint_pos,
        [0.3, 0.3],
    )


def test_an_offset_is_added_to_the_default_pose():
    env = make_puck("Position", "{offset: 0.1}", "robot.joint_pos=0.3")
    assert_rows(hold(env, [0.0, 0.0]).joint_pos_target, [0.4, 0.4])


RIG = """<mujoco><worldbody><body>
  <joint name="x" type="slide" axis="1 0 0"/><joint name="y" type="slide" axis="0 1 0"/>
  <geom size="0.1"/><site name="tip"/>
</body></worldbody>{}</mujoco>"""
ONLY_X = "robot.actuators.slides.joint_names=x"
NO_SERVOS = "robot.actuators=null"
SPRINGS = "robot.impedance={site: tip, stiffness: [1, 1], damping: [1, 1]}"


@pytest.mark.parametrize(
    ("extra", "overrides", "cause"),
    [
        ("", [NO_SERVOS], "no actuator drives x, y"),
        ("", [ONLY_X], r"also selects y, which .* passive.*joint_names to \[x\]"),
        ("", [NO_SERVOS, SPRINGS], "`impedance` springs.*ImpedanceAction"),
        ("<actuator><motor joint='y'/></actuator>", [ONLY_X], "file's own actuators drive y"),
        ("<actuator><motor joint='y'/></actuator>", [NO_SERVOS], "own actuators drive y, and"),
        ("<equality><joint joint1='y' joint2='x'/></equality>", [ONLY_X], "ties y to other"),
    ],
)
def test_a_joint_without_a_servo_is_refused_by_its_true_cause(tmp_path, extra, overrides, cause):
    model = tmp_path / "rig.xml"
    model.write_text(RIG.format(extra))
    with pytest.raises(ConfigError, match=cause):
        make_puck("Effort", "{}", f"robot.model='{model}'", *overrides)
    make_puck("Effort", "{joint_names: [x]}", f"robot.model='{model}'", ONLY_X)


@pytest.mark.parametrize(("kind", "gain"), [("Position", "stiffness"), ("Velocity", "damping")])
def test_targets_for_servos_without_that_gain_are_reported(kind, gain, caplog):
    warn_once.cache_clear()
    make_puck(kind, "{}")
    assert f"no effect on x, y, whose servos have no {gain}" in caplog.text


def test_a_backwards_delay_is_refused():
    with pytest.raises(ConfigError, match="low <= high"):
        make_puck("Effort", "{delay_substeps: [3, 1]}")


def test_a_delayed_observation_is_that_many_steps_old():
    env = make_puck("Effort", "{}", "task.observations.policy.terms.joint_vel.delay=[2,2]")
    seen = [env.step(torch.ones(2, 2))[0]["policy"][:, 2] for _ in range(4)]
    assert_rows(torch.stack(seen, 1), [0.0, 0.0, 0.05, 0.1])
    obs, _ = env.reset(mask=FIRST)
    assert obs["policy"][:, 2].tolist() == pytest.approx([0.0, 0.1])


def test_each_env_draws_its_observation_lag():
    env = make_puck(
        "Effort", "{}", "task.observations.policy.terms.joint_vel.delay=[1,3]", "num_envs=64"
    )
    hold(env, [1.0, 0.0], steps=4)
    assert set((4 - env.get_observations()["policy"][:, 2] / 0.05).round().tolist()) == {1, 2, 3}
