import pytest
import torch

from backends import EVERYWHERE
from franka import event, make_franka, push_hand, wait
from tenonlab import ConfigError
from toy import make_toy

everywhere = pytest.mark.parametrize("place", EVERYWHERE)
RANGES = "{linear_stiffness: [400, 1000], angular_stiffness: [20, 50], damping_ratio: [0.7, 1.2]}"


def gains(params, name="gains", mode="reset"):
    return event(name, "randomize_impedance_gains", params, mode)


def friction(params):
    return event("friction", "randomize_joint_friction", params)


@everywhere
def test_a_load_deflects_each_arm_by_its_own_stiffness(place):
    with make_franka(place, 4, gains(RANGES)) as env:
        robot = env.scene["robot"]
        stiffness, _ = robot.impedance_gains()
        assert len(stiffness.unique()) == 8
        rest = robot.data.site_pos_w[:, 0].clone()
        rest_axes = robot.data.site_mat_w[:, 0].clone()
        push_hand(env, [0, 0, 2.0, 0, 0, 0.5])
        wait(env, 15)
        rise = (robot.data.site_pos_w[:, 0] - rest)[:, 2]
        yaw = (robot.data.site_mat_w[:, 0] @ rest_axes.mT)[:, 1, 0]
        expected = torch.tensor([2.0, 0.5]) / stiffness.cpu()
        assert torch.stack([rise, yaw], dim=1).cpu() == pytest.approx(expected, rel=0.03)


def test_the_damping_follows_the_root_of_the_stiffness_and_draws_are_by_mask():
    with make_franka("cpu", 64, gains(RANGES)) as env:
        stiffness, damping = env.scene["robot"].impedance_gains()
        files = torch.tensor([220.0, 4.0]) * (stiffness / torch.tensor([3000.0, 50.0])).sqrt()
        ratio = damping / files
        assert ratio[:, 0] == pytest.approx(ratio[:, 1], rel=1e-5)
        assert 0.7 <= ratio.min() < 0.75 and 1.15 < ratio.max() <= 1.2
        assert 400 <= stiffness[:, 0].min() < 450 and 950 < stiffness[:, 0].max() <= 1000
        env.reset(mask=torch.arange(64) == 3)
        changed = (env.scene["robot"].impedance_gains()[0] != stiffness).any(1)
        assert changed.nonzero().flatten().tolist() == [3]


def test_events_on_the_gains_compose_and_never_compound():
    base = gains("{linear_stiffness: [500, 500], damping_ratio: [2, 2]}", "base", "startup")
    scale = gains("{linear_stiffness: [1.5, 1.5], operation: scale}")
    with make_franka("cpu", 2, base, scale) as env:
        env.reset()
        stiffness, damping = env.scene["robot"].impedance_gains()
        assert stiffness.tolist() == [[750.0, 50.0]] * 2
        assert damping[0].tolist() == pytest.approx([220.0, 8.0])


@everywhere
def test_a_joint_sticks_below_its_friction_and_breaks_away_above_it(place):
    wrist = "{name: robot, joint_names: panda_joint7}"
    draw = friction(f"{{friction_distribution_params: [0.2, 0.6], asset_cfg: {wrist}}}")
    slack = ("robot.impedance.stiffness=[3000, 0]", "robot.impedance.damping=[220, 0]")
    arm = "{name: robot, joint_names: 'panda_joint[1-6]'}"
    locked = f"{{friction_distribution_params: [9, 9], asset_cfg: {arm}}}"
    held = event("locked", "randomize_joint_friction", locked)
    with make_franka(place, 4, draw, held, *slack) as env:
        robot = env.scene["robot"]
        drawn = robot.joint_friction().cpu()
        assert (drawn[:, :6] == 9).all() and len(drawn[:, 6].unique()) == 4
        wrench = torch.zeros(4, 6)
        wrench[:, 5] = drawn[:, 6] * torch.tensor([0.95, 0.95, 1.05, 1.5])
        push_hand(env, wrench)
        wait(env, 12)
        speed = robot.data.joint_vel[:, 6].abs().cpu()
        assert speed[:2].max() < 1e-4
        # The rest of the torque is spent on the model's damping of 1 N m s/rad.
        assert speed[2:] == pytest.approx((wrench[:, 5] - drawn[:, 6])[2:], rel=0.02)


def test_each_joint_has_a_draw_of_its_own_times_its_factor():
    factors = [1.14, 1.14, 1.14, 1.14, 0.76, 0.44, 0.25]
    draw = friction(f"{{friction_distribution_params: [0, 1], per_joint: {factors}}}")
    with make_franka("cpu", 256, draw) as env:
        shares = env.scene["robot"].joint_friction() / torch.tensor(factors)
    assert shares.amax(0) == pytest.approx(0.98, abs=0.02) and shares.amin(0).max() < 0.04
    assert (torch.corrcoef(shares.T) - torch.eye(7)).abs().max() < 0.25


@pytest.mark.parametrize(
    ("override", "message"),
    [
        (gains("{}"), "give at least one of"),
        (gains("{linear_stiffness: [9, 1]}"), "low <= high"),
        (
            friction("{friction_distribution_params: [1, 2], operation: scale}"),
            "scales a value of 0",
        ),
        (friction("{friction_distribution_params: [0, 1], per_joint: [1]}"), "one for each joint"),
    ],
)
def test_a_mistake_is_refused(override, message):
    with pytest.raises(ConfigError, match=message):
        make_franka("cpu", 1, override)


def test_gains_of_a_robot_without_springs_are_refused():
    with pytest.raises(ConfigError, match="no impedance control"):
        make_toy(gains(RANGES))
