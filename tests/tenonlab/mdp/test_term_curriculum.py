import pytest
import torch

from tenonlab import mdp
from tenonlab.base.errors import ConfigError
from toy import make_toy

COMMAND = (
    "task.commands.go={func: tenonlab.mdp.UniformVelocityCommand,"
    " resampling_time_range: [0.1, 0.1],"
    " params: {ranges: {lin_vel_x: [1, 1], lin_vel_y: [0, 0], ang_vel_z: [0, 0]}}}"
)
SPEED = "commands.go.params.ranges.lin_vel_x"
STILL = torch.zeros(4, 2)


def stage(name, address, value, num_steps):
    params = f"{{address: {address}, value: {value}, num_steps: {num_steps}}}"
    return f"task.curriculum.{name}={{func: tenonlab.mdp.modify_term_cfg, params: {params}}}"


def test_stages_take_over_in_the_order_of_their_steps():
    stages = [stage("last", SPEED, [4, 4], 5), stage("first", SPEED, [2, 2], 0)]
    with make_toy(COMMAND, *stages, "task.episode_length_s=0.1") as env:
        speeds = []
        logged = []
        for _ in range(8):
            speeds.append(env.command_manager.get_command("go")[0, 0].item())
            logged.append(env.step(STILL)[4]["log"].get("Curriculum/last"))
    assert speeds == [2.0] * 6 + [4.0] * 2
    assert logged[1::2] == [0.0, 0.0, 1.0, 1.0]


def test_a_loaded_state_goes_on_exactly_whether_it_is_later_or_earlier():
    overrides = [
        COMMAND,
        "task.episode_length_s=0.2",
        stage("speed", SPEED, [2, 3], 3),
        stage("reach", "events.scatter.params.reach", 0.1, 2),
        stage("std", "rewards.closeness.params.std", 1.0, 3),
        stage("weight", "task.rewards.closeness.weight", 5.0, 7),
        stage("noise", "observations.policy.terms.joint_vel.noise.n_max", 0.5, 4),
    ]

    def run(env, steps):
        return [env.step(STILL)[:2] for _ in range(steps)], env.state_dict()

    with make_toy(*overrides) as env, make_toy(*overrides) as fresh:
        _, early = run(env, 1)
        middle = run(env, 4)
        late = run(env, 5)
        assert env.reward_manager.weights == [5.0]
        assert env.observation_manager.groups["policy"].get_term_cfg("joint_vel").noise.n_max == 0.5
        fresh.load_state_dict(middle[1])
        torch.testing.assert_close(run(fresh, 5), late, rtol=0, atol=0)
        env.load_state_dict(early)
        torch.testing.assert_close(run(env, 4), middle, rtol=0, atol=0)


@pytest.fixture(scope="module")
def env():
    mass = "{mass_distribution_params: [1, 2], operation: scale}"
    overrides = [
        f"task.events.mass={{func: tenonlab.mdp.randomize_rigid_body_mass, mode: startup,"
        f" params: {mass}}}",
        "task.rewards.track={func: tenonlab.mdp.track_ang_vel_z_exp, weight: 1,"
        " params: {std: 1, command_name: go}}",
        "task.training_terminations.near={func: toy.out_of_bounds}",
    ]
    with make_toy(COMMAND, *overrides) as env:
        yield env


def test_a_training_termination_is_left_alone_outside_training(env):
    term = mdp.modify_term_cfg(env, "training_terminations.near.params.limit", 1.0, 0)
    term.follow_step_count()
    assert term(env, None) == 0.0


@pytest.mark.parametrize(
    ("address", "value", "message"),
    [
        ("rewards.closeness.func", "toy.distance", "Give a number"),
        ("rewards.closeness.params", {"a_func": ["toy.distance"]}, "Give a number"),
        ("rewards.closeness.params.stb", 1.0, "Did you mean 'std'"),
        ("rewards.closenes.weight", 1.0, "Did you mean 'closeness'"),
        ("rewards.closeness.weight.x", 1.0, "holds no keys"),
        ("rewards.closeness", 1.0, "must lead to a setting"),
        ("actions.push.params.scale", 1.0, "must lead to a setting"),
        ("observations.policy.terms.joint_pos.scale", 2.0, "only the noise"),
        ("observations.polcy.terms.joint_pos.noise.n_max", 2.0, "Did you mean 'policy'"),
        ("observations.critic.terms.joint_pos.noise.n_max", 2.0, "enable_corruption"),
        ("events.mass.params.mass_distribution_params", [1, 3], "start-up alone"),
        (SPEED, [2, 1], "low <= high"),
        ("rewards.track.params.std", 0.0, "std must be above 0"),
    ],
)
def test_a_mistake_is_refused_at_the_build(env, address, value, message):
    with pytest.raises(ConfigError, match=message):
        mdp.modify_term_cfg(env, address, value, 10**6)
