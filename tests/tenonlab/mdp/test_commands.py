import math

import pytest
import torch

from quadruped import FACING_LEFT, FIRST, assert_rows, everyone, make_quadruped, place
from tenonlab import mdp
from tenonlab.base.errors import ConfigError

PARAMS = "task.commands.base_velocity.params"


def make_with_goal(params):
    func = "tenonlab.mdp.UniformPose2dCommand"
    term = f"{{func: {func}, resampling_time_range: [8, 8], params: {params}}}"
    return make_quadruped(f"task.commands.goal={term}")


def test_velocities_fill_their_ranges_and_a_share_stands():
    ranges = "{lin_vel_x: [1, 2], lin_vel_y: [-3, -2], ang_vel_z: [0, 0.5]}"
    env = make_quadruped(f"{PARAMS}={{ranges: {ranges}, rel_standing_envs: 0.25}}", num_envs=1000)
    term = env.command_manager.get_term("base_velocity")
    moving = term.command[term.command.any(1)]
    assert len(moving) == pytest.approx(750, abs=45)
    assert moving.amin(0).tolist() == pytest.approx([1, -3, 0], abs=0.02)
    assert moving.amax(0).tolist() == pytest.approx([2, -2, 0.5], abs=0.02)
    assert term.describe() == {"ranges": [[1, 2], [-3, -2], [0, 0.5]]}


@pytest.mark.parametrize(
    ("settings", "heading", "rate"),
    [
        ("", 2.0, 0.5 * (2 - math.pi / 2)),
        ("", -3.0, 0.5 * (2 * math.pi - 3 - math.pi / 2)),  # The short way round.
        ("", -1.0, -1.0),  # Held at the range's end.
        (", rel_standing_envs: 1", 2.0, 0.0),
        (", rel_heading_envs: 0", 2.0, 0.0),
    ],
)
def test_heading_mode_steers(settings, heading, rate):
    ranges = f"{{heading: [{heading}, {heading}]}}"
    params = f"heading_command: true, heading_control_stiffness: 0.5, ranges: {ranges}"
    env = make_quadruped(f"{PARAMS}.rel_standing_envs=0", f"{PARAMS}={{{params}{settings}}}")
    place(env, quat=FACING_LEFT)
    env.step(torch.zeros(2, 12))
    assert_rows(env.command_manager.get_command("base_velocity")[:, 2], rate)


def test_velocity_metrics_and_a_masked_draw():
    env = make_quadruped(f"{PARAMS}.rel_standing_envs=0")
    place(
        env, quat=FACING_LEFT, lin=(0.0, 1.0, 5.0), ang=(0.0, 0.0, 0.5), command=(1.3, 0.4, -0.25)
    )
    term = env.command_manager.get_term("base_velocity")
    assert_rows(term.metrics()["error_vel_xy"], 0.5)
    assert_rows(term.metrics()["error_vel_yaw"], 0.75)
    term.resample(FIRST)
    assert (term.command[:, 0] > 1).tolist() == [False, True]


def test_a_goal_is_seen_from_where_the_robot_is_now():
    env = make_with_goal("{ranges: {pos_x: [4, 4], pos_y: [6, 6], heading: [-3, -3]}}")
    turn = 2 * math.pi - 3 - math.pi / 2
    place(env, pos=(1.0, 2.0, 12.6), quat=FACING_LEFT)
    assert_rows(mdp.generated_commands(env, "goal"), [4, -3, -12, turn])
    assert_rows(mdp.position_command_error_tanh(env, 26.0, "goal"), 1 - math.tanh(13 / 26))
    assert_rows(env.command_manager.get_term("goal").metrics()["error_pos_2d"], 5.0)
    place(env, quat=(math.cos(0.3), math.sin(0.3), 0.0, 0.0))  # Roll does not turn the yaw frame.
    assert_rows(mdp.generated_commands(env, "goal"), [4, 6, -1.4, -3])
    assert_rows(mdp.heading_command_error_abs(env, "goal"), 3.0)


@pytest.mark.parametrize(("x", "heading"), [(1, math.pi / 4), (-1, -math.pi / 4)])
def test_a_simple_heading_lies_along_the_way_to_the_goal(x, heading):
    env = make_with_goal(f"{{simple_heading: true, ranges: {{pos_x: [{x}, {x}], pos_y: [1, 1]}}}}")
    env.command_manager.get_term("goal").resample(everyone(env))
    assert_rows(mdp.generated_commands(env, "goal")[:, 3], heading)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("ranges.lin_vel_x=[1,-1]", "low <= high"),
        ("rel_standing_envs=5", "0 to 1"),
        ("ranges.lin_vel_z=[0,1]", "unknown"),
    ],
)
def test_a_bad_command_is_refused_at_build(override, message):
    with pytest.raises(ConfigError, match=message):
        make_quadruped(f"{PARAMS}.{override}")
