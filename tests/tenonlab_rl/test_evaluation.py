from unittest import mock

import pytest
import torch

import tenonlab
from tenonlab.base.errors import ConfigError
from tenonlab.observer import Observer
from tenonlab_rl.checkpoint import Checkpoint
from tenonlab_rl.evaluation import evaluate
from tenonlab_rl.play import play
from toy_runs import run, small_config, summary_in

PUSH = "func:toy_runs.Push,report:[distance]"
STARTS_OUTSIDE = (
    "task.terminations.out_of_bounds.params.limit=0.4",
    "task.observations.policy.enable_corruption=false",
)


def idle(env):
    return lambda env: torch.zeros(env.num_envs, 2)


class Starts:
    """A watcher that notes each round's start positions, and what it was told in which order."""

    def __init__(self):
        self.rounds, self.calls, self.configs = [], [], []

    def begin(self, env):
        self.rounds.append(env.sim.qpos.clone())
        self.configs.append(env.config)
        self.calls.append("begin")

    def step(self, env):
        self.calls.append(int(env.episode_length_buf.max()))

    def end(self, env):
        self.calls.append(("end", int(env.episode_length_buf.max())))

    @property
    def distances(self):
        return torch.cat(self.rounds).norm(dim=1)


def test_short_episodes_count_no_more_than_long_ones():
    # An idle puck stays where it starts. One that starts outside ends at once, and could do so
    # ten times a round.
    metrics = "+task.metrics.out={func:toy.out_of_bounds,params:{limit:0.4},reduce:last}"
    given = "+task.metrics.how_far={func:toy.distance,given:out}"
    results = evaluate(
        small_config(*STARTS_OUTSIDE, metrics, given), idle, 601, 0, [starts := Starts()]
    )
    distances = starts.distances
    assert results["episodes"] == len(distances) == len(distances.unique()) == 603
    assert (
        results["out"] == pytest.approx((distances > 0.4).float().mean().item())
        and 0.4 < results["out"] < 0.6
    )
    assert results["distance"] == pytest.approx(distances.mean().item(), rel=1e-5)
    assert results["how_far"] == pytest.approx(distances[distances > 0.4].mean().item(), rel=1e-5)
    rewards = 2.0 * 0.05 * torch.exp(-distances / 0.3) * torch.where(distances > 0.4, 1, 10)
    assert results["mean_reward"] == pytest.approx(rewards.mean().item(), rel=1e-4)
    assert starts.calls == ["begin", *range(1, 11), ("end", 10)] * 3


def test_an_observer_gets_all_its_hooks_and_a_plain_watcher_only_three():
    observer = mock.create_autospec(Observer, instance=True)
    plain = mock.Mock()
    evaluate(small_config(*STARTS_OUTSIDE), idle, 8, 0, [observer, plain])
    three = ["begin", *["step"] * 10, "end"]
    assert [name for name, _, _ in plain.method_calls] == three
    hooks = [name for name, _, _ in observer.method_calls]
    assert [hook for hook in hooks if hook in three] == three
    assert hooks[:5] == ["begin", "before_step", "after_physics", "step", "after_reset"]


def test_a_task_without_a_time_out_is_cut_at_its_episode_length():
    evaluate(small_config("task.terminations.time_out=null"), idle, 4, 0, [starts := Starts()])
    assert starts.calls[-1] == ("end", 10)


def test_episodes_are_not_those_of_training_and_follow_the_seed():
    config, seen = small_config("num_envs=16"), [Starts() for _ in range(3)]
    for seed, watcher in zip((0, 0, 1), seen, strict=True):
        evaluate(config, idle, None, seed, [watcher])
    assert torch.equal(seen[0].distances, seen[1].distances)
    assert not torch.isin(seen[0].distances, seen[2].distances).any()
    with tenonlab.make(config) as env:
        assert not torch.isin(seen[0].rounds[0], env.sim.qpos).any()


def test_the_curriculum_is_removed_and_overrides_apply_in_order():
    config = small_config(
        "+task.curriculum.a={func:toy_runs.Widening}",
        "+task.evaluation.overrides=['task.reach=0.1']",
    )
    evaluate(config, idle, 4, 0, [tasks := Starts()])
    evaluate(config, idle, 4, 0, [users := Starts()], overrides=["task.reach=0.01", "num_envs=2"])
    assert not tasks.configs[0]["task"]["curriculum"]
    assert users.distances.max() < 0.015 < tasks.distances.max() < 0.15
    assert len(users.rounds) == 2


def test_a_baseline_plays_the_same_episodes_unwatched():
    baselines = f"{{still:{{{PUSH}}},away:{{{PUSH},params:{{force:1}}}}}}"
    results = evaluate(
        small_config(f"+task.evaluation.baselines={baselines}"), idle, 8, 0, [starts := Starts()]
    )
    assert results["distance"] == results["still_distance"] < results["away_distance"]
    assert "still_mean_reward" not in results and len(starts.rounds) == 1
    with pytest.raises(ConfigError, match=r"baselines\.still\.report: .*'distance'"):
        evaluate(
            small_config("+task.evaluation.baselines.still={func:toy_runs.Push,report:[distanse]}"),
            idle,
        )


def test_a_policy_that_draws_from_torch_is_seeded_and_leaves_the_stream_alone():
    before = torch.get_rng_state()
    first = evaluate(small_config(), lambda env: lambda env: torch.randn(4, 2), 4)
    assert torch.equal(before, torch.get_rng_state())
    torch.rand(1)
    assert first == evaluate(small_config(), lambda env: lambda env: torch.randn(4, 2), 4)


def test_a_policy_is_reset_with_its_episodes():
    policy = mock.Mock(side_effect=idle(None))
    evaluate(small_config(*STARTS_OUTSIDE), lambda env: policy, 8, 0, [starts := Starts()])
    first, second = (call.args[0] for call in policy.reset.call_args_list[:2])
    assert first.all() and torch.equal(second, starts.distances > 0.4)


def test_play_repeats_the_final_evaluation_and_never_touches_the_runs_summary(tmp_path):
    trained = run(tmp_path)
    again = play(Checkpoint(tmp_path), run_dir=str(tmp_path / "elsewhere"))
    assert all(
        again[key] == trained[key]
        for key in ("distance", "episodes", "iterations", "env_steps", "seed")
    )
    other = play(Checkpoint(tmp_path), ["seed=5", "num_envs=1"], episodes=3, run_dir=str(tmp_path))
    assert other["episodes"] == 3 and other == summary_in(
        next((tmp_path / "evaluations").iterdir())
    )
    assert summary_in(tmp_path) == trained
