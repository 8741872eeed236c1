"""When a run ends, and which weights it ends with."""

import pytest
import torch

from tenonlab import ConfigError
from tenonlab_rl.checkpoint import Checkpoint
from tenonlab_rl.play import play
from tenonlab_rl.train import train
from toy_runs import learnt, resume, run, small_config

# Every episode lasts 6 steps, so an iteration ends 8. One in iteration N scores N.
UNTIL_MASTERY = (
    "max_iterations=null",
    "mastery={level: 3.5, episodes: 16, max_iterations: 7}",
    "task.episode_length_s=0.3",
    "init_at_random_ep_len=false",
    f"task.metrics.distance.func={__name__}.iteration",
)
AVERAGED = "agent.average_iterations=4"


def iteration(env):
    return torch.full((env.num_envs,), env.common_step_counter / 6)


@pytest.mark.parametrize(
    ("overrides", "iterations"),
    [
        ([], 4),
        (["mastery.level=9"], 7),
        (["mastery.level=0"], 2),
        (["mastery.level=1.5", "task.evaluation.lower_is_better=true"], 2),
        (["max_iterations=6"], 6),
        (["stop_at=100"], 7),
    ],
)
def test_a_run_ends_on_mastery_unless_it_is_given_a_length_or_a_goal(
    tmp_path, overrides, iterations
):
    assert run(tmp_path, *UNTIL_MASTERY, *overrides)["iterations"] == iterations


def test_a_run_that_has_mastered_its_task_goes_on_only_when_asked(tmp_path):
    run(tmp_path / "whole", *UNTIL_MASTERY, "max_iterations=6")
    run(tmp_path / "halves", *UNTIL_MASTERY)
    assert resume(tmp_path / "halves")["iterations"] == 4
    resume(tmp_path / "halves", "max_iterations=6")
    assert learnt(tmp_path / "halves") == learnt(tmp_path / "whole")


def test_a_run_needs_some_end():
    with pytest.raises(ConfigError, match="max_iterations: is null"):
        train(small_config("max_iterations=null"))


def test_the_policy_is_the_moving_average_of_an_actor_that_learns_as_before(tmp_path):
    run(tmp_path / "plain", "max_iterations=3", "agent.save_interval=1")
    summary = train(
        small_config("max_iterations=3", AVERAGED).merge({"run_dir": str(tmp_path / "a")})
    )
    first, second, third = (
        Checkpoint(tmp_path / f"plain/checkpoints/model_{index}.pt").contents["actor_state_dict"]
        for index in (1, 2, 3)
    )
    contents = Checkpoint(tmp_path / "a").contents
    torch.testing.assert_close(contents["learning_actor_state_dict"], third, rtol=0, atol=0)
    exported = torch.jit.load(tmp_path / "a/policy.pt").state_dict()
    for name in (name for name in third if name.endswith("weight")):
        expected = (9 * first[name] + 3 * second[name] + 4 * third[name]) / 16
        torch.testing.assert_close(contents["actor_state_dict"][name], expected)
        torch.testing.assert_close(exported[f"network.{name}"], expected)
    again = play(Checkpoint(tmp_path / "a"), run_dir=str(tmp_path / "played"))
    assert again["mean_reward"] == summary["mean_reward"]


def test_an_average_resumes_exactly(tmp_path):
    run(tmp_path / "whole", AVERAGED, "max_iterations=4")
    run(tmp_path / "halves", AVERAGED)
    resume(tmp_path / "halves", "max_iterations=4")
    assert learnt(tmp_path / "halves") == learnt(tmp_path / "whole")
