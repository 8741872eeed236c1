"""The Gaussian command, and the terms that go by commands and terminations."""

import pytest
import torch

from tenonlab import mdp
from tenonlab.base.errors import ConfigError
from tenonlab.mdp.commands import NormalVelocityRanges
from toy import make_toy

RANGES = "{mean_vel: [2, 0, 1], std_vel: [0.1, 0.5, 0], zero_prob: [0, 0, 0.5]}"
COMMAND = (
    "task.commands.go={func: tenonlab.mdp.NormalVelocityCommand,"
    f" resampling_time_range: [0.15, 0.15], params: {{ranges: {RANGES}, rel_standing_envs: 0.2}}}}"
)


def test_a_gaussian_command_has_its_moments_its_signs_and_its_zeros():
    with make_toy(COMMAND, "num_envs=2000") as env:
        command = env.command_manager.get_command("go")
    forward, leftward, turn = command[command[:, 0] != 0].T
    assert not command[command[:, 0] == 0].any()
    measured = [len(forward) / 2000, (forward > 0).float().mean(), (turn == 0).float().mean()]
    assert measured == pytest.approx([0.8, 0.5, 0.5], abs=0.04)
    moments = [forward.abs().mean(), forward.abs().std(), leftward.std()]
    assert moments == pytest.approx([2.0, 0.1, 0.5], abs=0.025)
    assert turn.unique().tolist() == [-1.0, 0.0, 1.0]


@pytest.mark.parametrize(("key", "value"), [("std_vel", (0, -1, 0)), ("zero_prob", (0, 0, 2))])
def test_a_bad_distribution_is_refused(key, value):
    fine = dict.fromkeys(("mean_vel", "std_vel", "zero_prob"), (0, 0, 0))
    with pytest.raises(ConfigError, match=key):
        NormalVelocityRanges(**fine | {key: value})


@pytest.mark.parametrize("count", [1, 2])
def test_an_episode_ends_with_its_last_command(count):
    params = f"{{command_name: go, num_resamples: {count}}}"
    term = f"task.terminations.done={{func: tenonlab.mdp.command_resample, params: {params}}}"
    with make_toy(COMMAND, term) as env:
        ends = [step for step in range(1, 13) if env.step(torch.zeros(4, 2))[2].all()]
    assert ends == list(range(3 * count, 13, 3 * count))  # A command lasts three steps.


def test_only_the_chosen_true_ends_are_counted():
    far = "{func: toy.out_of_bounds, params: {limit: 3}}"
    terms = [f"task.terminations.out_far={far}", f"task.training_terminations.stumble={far}"]
    with make_toy(*terms, "task.events=null", auto_reset=False) as env:
        env.sim.qpos[:, 0] = torch.tensor([0.0, 0.0, 2.5, 4.0])
        env.episode_length_buf[1:3] = 100
        env.step(torch.zeros(4, 2))
        assert mdp.is_terminated_term(env)(env).tolist() == [0, 0, 1, 2]
        assert mdp.is_terminated_term(env, ["out_far", "stumble"])(env).tolist() == [0, 0, 0, 1]
        with pytest.raises(ConfigError, match="time-outs, which never count"):
            mdp.is_terminated_term(env, "time_out")
        with pytest.raises(ConfigError, match="Did you mean 'out_far'"):
            mdp.is_terminated_term(env, "out_fat")
        with pytest.raises(ConfigError, match="num_resamples must be"):
            mdp.command_resample(env, "go", 0)
