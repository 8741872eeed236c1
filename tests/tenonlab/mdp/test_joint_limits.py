"""The terms on joint limits, for three slides with a different kind of limit each."""

import pytest
import torch

from quadruped import assert_rows, everyone
from tenonlab import mdp
from tenonlab.base.errors import ConfigError
from toy import make_toy

MODEL = """
<mujoco>
  <worldbody>
    <body name="puck">
      <joint name="x" type="slide" axis="1 0 0" range="-1 3"/>
      <joint name="y" type="slide" axis="0 1 0" range="-2 2"/>
      <joint name="z" type="slide" axis="0 0 1"/>
      <geom size="0.05" mass="1"/>
    </body>
  </worldbody>
</mujoco>
"""
ACTUATORS = (
    "{slides: {stiffness: 10, damping: 2, effort_limit: {x: 5, y: 8}, velocity_limit_sim: {x: 0.7},"
    " saturation_effort: {y: 12}, velocity_limit: {y: 4}}}"
)


@pytest.fixture(scope="module")
def robot(tmp_path_factory):
    model = tmp_path_factory.mktemp("limits") / "slides.xml"
    model.write_text(MODEL)
    return [
        f"robot.model='{model}'",
        f"robot.actuators={ACTUATORS}",
        "robot.soft_joint_pos_limit_factor=0.5",
        "task.events=null",
    ]


@pytest.fixture(scope="module")
def env(robot):
    with make_toy(*robot, auto_reset=False) as env:
        yield env


def select(env, joints="x|y"):
    return mdp.SceneEntityCfg(joint_names=joints).resolved(env.scene)


def put(env, pos=(0.0, 0.0, 0.0), vel=(0.0, 0.0, 0.0), effort=(0.0, 0.0, 0.0)):
    env.reset()
    robot = env.scene["robot"]
    robot.write_joint_state(torch.tensor(pos), torch.tensor(vel), everyone(env))
    robot.data.joint_effort_target[:] = torch.tensor(effort)
    env.scene.forward(everyone(env))


def test_positions_are_normalised_by_the_soft_limits(env):
    put(env, pos=(2.0, -1.5, 0.0))  # Those are [0, 2] and [-1, 1].
    assert_rows(mdp.joint_pos_limit_normalized(env, select(env))(env), [1.0, -1.5])


@pytest.mark.parametrize(
    ("pos", "ends"), [((1.9, -0.9, 50.0), False), ((2.1, 0.0, 0.0), True), ((1, -1.1, 0), True)]
)
def test_a_joint_beyond_either_soft_limit_ends_the_episode(env, pos, ends):
    put(env, pos)
    assert_rows(mdp.joint_pos_out_of_limit(env)(env), ends, 0)


def test_manual_limits(env):
    put(env, pos=(0.5, -0.3, 9.0), vel=(0.1, -2.0, 9.0))
    assert not mdp.joint_pos_out_of_manual_limit(env, (-0.4, 0.6), select(env)).any()
    assert mdp.joint_pos_out_of_manual_limit(env, (-0.2, 0.6), select(env)).all()
    assert mdp.joint_pos_out_of_manual_limit(env, (-0.4, 0.4), select(env)).all()
    assert mdp.joint_vel_out_of_manual_limit(env, 1.9, select(env)).all()
    assert not mdp.joint_vel_out_of_manual_limit(env, 2.1, select(env)).any()


def test_excess_speed_counts_up_to_one_a_joint(env):
    put(env, vel=(-0.6, 3.9, 0.0))
    assert_rows(mdp.joint_vel_limits(env, 0.5, select(env))(env), (0.6 - 0.35) + 1.0)
    assert_rows(mdp.joint_vel_limits(env, 1.0, select(env))(env), 0.0)
    assert not mdp.joint_vel_out_of_limit(env, select(env))(env).any()
    put(env, vel=(0.0, -4.1, 0.0))
    assert mdp.joint_vel_out_of_limit(env, select(env))(env).all()


def test_a_joint_that_is_held_at_its_hard_speed_limit_has_reached_it(env):
    put(env, vel=(0.69, 0.0, 0.0), effort=(5.0, 0.0, 0.0))
    env.scene.step(2)
    assert mdp.joint_vel_out_of_limit(env, select(env))(env).all()


@pytest.mark.parametrize(
    ("state", "asked", "given"),
    [
        ({"pos": (0.2, -0.3, 0.0)}, [-2.0, 3.0], [-2.0, 3.0]),
        ({"pos": (0.9, -1.0, 0.0)}, [-9.0, 10.0], [-5.0, 8.0]),
        # At three quarters of its top speed, the motor has a quarter of its 12 N left.
        ({"vel": (0.0, 3.0, 0.0), "effort": (0.0, 13.0, 0.0)}, [0.0, 7.0], [0.0, 3.0]),
        ({"vel": (0.0, 3.0, 0.0), "effort": (0.0, -1.0, 0.0)}, [0.0, -7.0], [0.0, -7.0]),
    ],
)
def test_the_torque_that_is_cut_off_is_what_the_engine_withholds(env, state, asked, given):
    put(env, **state)
    cut = (torch.tensor(asked) - torch.tensor(given)).abs().sum()
    assert_rows(env.scene["robot"].data.computed_torque[:, :2], asked)
    assert_rows(mdp.joint_effort(env, select(env)), given)
    assert_rows(mdp.applied_torque_limits(env, select(env))(env), cut)
    assert_rows(mdp.joint_effort_out_of_limit(env, select(env))(env), cut > 0, 0)


def test_the_limits_are_each_envs_own_once_an_event_has_drawn_them(robot):
    with make_toy(*robot, "num_envs=2") as env:
        torque = mdp.applied_torque_limits(env, select(env))
        speed = mdp.joint_vel_limits(env, 1.0, select(env))
        halve = mdp.randomize_motor_limits(
            env, (0.5, 0.5), None, (0.5, 0.5), asset_cfg=select(env, "y")
        )
        halve(env, torch.tensor([True, False]))
        put(env, effort=(0.0, 7.0, 0.0))
        assert torque(env).tolist() == pytest.approx([3.0, 0.0])
        put(env, vel=(0.0, 2.5, 0.0))
        assert speed(env).tolist() == pytest.approx([0.5, 0.0])


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (mdp.joint_pos_limit_normalized, "no position limits at z.*`range`"),
        (mdp.joint_vel_out_of_limit, "no speed limit at z.*velocity_limit_sim"),
        (mdp.applied_torque_limits, "no effort limit at z.*effort_limit"),
        (mdp.joint_effort_out_of_limit, "no effort limit at z"),
        (lambda env: mdp.joint_vel_limits(env, 1.0), "no speed limit at z"),
        (lambda env: mdp.joint_vel_limits(env, -1.0), "soft_ratio must be"),
        (lambda env: mdp.joint_pos_out_of_limit(env, select(env, "z")), "manual_limit"),
        (lambda env: mdp.joint_vel_out_of_manual_limit(env, 0.0), "max_velocity must be"),
    ],
)
def test_a_limit_that_is_not_there_is_refused(env, build, message):
    with pytest.raises(ConfigError, match=message):
        build(env)
