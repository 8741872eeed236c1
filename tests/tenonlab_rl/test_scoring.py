import math

import pytest
import torch

from policies import make_actor
from run_terms import reward
from tenonlab.base.errors import FileError, RunError
from tenonlab.config import registry
from tenonlab.config.compose import compose
from tenonlab_rl.checkpoint import Checkpoint
from tenonlab_rl.evaluation import evaluate, evaluation_config
from tenonlab_rl.export import export_policy
from tenonlab_rl.play import play
from tenonlab_rl.scoring import is_lower_better
from toy import make_toy
from toy_runs import resume, run, small_config

TWO_OF_TWENTY = reward("faults_first", envs=2)


def idle(env):
    return lambda env: torch.zeros(env.num_envs, 2)


def metric(name, func, keys=""):
    return f"+task.metrics.{name}={{func:{func}{keys and ','}{keys}}}"


@pytest.mark.parametrize(("reduce", "steps"), [("mean", 1), ("last", 1), ("max", 1), ("sum", 10)])
def test_a_faulted_episode_counts_as_the_worst_whichever_way_is_better(reduce, steps, caplog):
    # An env's value is its index, and envs 0 and 1 fault at their third step.
    results = evaluate(
        small_config(
            TWO_OF_TWENTY,
            metric("error", "run_terms.index", f"reduce:{reduce},lower_is_better:true"),
            metric("score", "run_terms.index", f"reduce:{reduce},lower_is_better:false"),
            metric("plain", "run_terms.index", f"reduce:{reduce}"),
        ),
        idle,
        20,
    )
    sound = steps * sum(range(2, 20))
    assert results["error"] == pytest.approx((sound + 2 * 19 * steps) / 20)
    assert results["score"] == pytest.approx((sound + 0 + min(steps, 3)) / 20)
    assert results["plain"] == pytest.approx(sound / 18)
    assert results["faulted_episodes"] == 2
    assert "2 of 20 episodes" in caplog.text and "task.metrics.plain.lower_is_better" in caplog.text


def test_a_faulted_episode_has_fallen_and_has_not_succeeded_for_a_baseline_too():
    results = evaluate(
        small_config(
            TWO_OF_TWENTY,
            metric("fall_rate", "tenonlab.mdp.is_terminated", "reduce:last"),
            metric("success", "run_terms.from_index", "reduce:max,params:{first:0}"),
            metric("late", "run_terms.from_index", "params:{first:10}"),
            metric("time", "run_terms.index", "given:late,lower_is_better:true"),
            metric("other", "run_terms.index", "given:success"),
            "task.evaluation.headline=success",
            "+task.evaluation.baselines.still={func:toy_runs.Push,report:[success]}",
        ),
        idle,
        20,
    )
    assert results["fall_rate"] == pytest.approx(0.1)
    assert results["success"] == results["still_success"] == pytest.approx(0.9)
    assert results["time"] == pytest.approx((sum(range(10, 20)) + 2 * 19) / 12)
    assert results["other"] == pytest.approx(10.5)


def test_a_fault_spares_no_episode_its_penalties():
    penalty = "task.rewards.closeness={func:toy.Odometer,weight:-1}"
    results = evaluate(small_config(penalty, TWO_OF_TWENTY), idle, 20)
    assert results["mean_reward"] == evaluate(small_config(penalty), idle, 20)["mean_reward"] < 0


def test_every_metric_of_a_stock_task_says_which_way_is_worse():
    choices = [[f"task={path.stem}"] for path in registry.config_folders()[0].glob("task/*.yaml")]
    assert len(choices) >= 10
    for choice in [*choices, ["task=assembly", "task.protocol=realistic"]]:
        task = evaluation_config(compose(choice))[1].task
        assert [name for name in task.metrics if is_lower_better(task, name) is None] == [], choice


def test_many_faulted_episodes_fail_the_evaluation_with_their_cause():
    with pytest.raises(RunError, match=r"3 of 20 episodes.*task\.rewards\.extra.* is NaN"):
        evaluate(small_config(reward("faults_first", envs=3)), idle, 20)
    with pytest.raises(RunError, match=r"8 of 8 episodes of the policy.*action\.push"):
        evaluate(small_config(), lambda env: lambda env: torch.full((8, 2), torch.nan), 8)


@pytest.mark.parametrize(("envs", "goal"), [(1, 0.01), (8, 0.9)])
def test_faults_do_not_reach_the_goal_of_stop_at(tmp_path, envs, goal, caplog):
    keys = (
        metric("fall_rate", "tenonlab.mdp.is_terminated", "reduce:last"),
        "task.evaluation={headline:fall_rate,lower_is_better:true}",
        reward("faults_first", envs=envs),
        f"stop_at={goal}",
    )
    with caplog.at_level("INFO"):
        try:
            run(tmp_path, *keys)
        except RunError:
            assert envs == 8
    assert f"a fault in {envs} of 16" in caplog.text
    assert not Checkpoint(tmp_path).contents["progress"]["goal_reached"]


def test_a_metric_that_is_nan_is_named_in_training_and_in_the_evaluation(tmp_path, caplog):
    assert run(tmp_path, metric("ratio", "run_terms.nan_in_first"))["ratio"] is None
    training, evaluation = caplog.messages
    assert "Episode_Metrics/ratio is NaN" in training
    assert "ratio is NaN or infinite in 1 of 16 episodes" in evaluation


def test_weights_that_are_nan_are_neither_played_nor_resumed(tmp_path):
    run(tmp_path / "run")
    path = Checkpoint(tmp_path / "run").path
    contents = torch.load(path)
    contents["actor_state_dict"]["mlp.0.weight"][0, 0] = math.nan
    torch.save(contents, path)
    with pytest.raises(FileError, match=r"NaN or infinite weights in 'mlp\.0\.weight'"):
        play(Checkpoint(path), run_dir=str(tmp_path / "played"))
    assert not (tmp_path / "played").exists()
    with pytest.raises(FileError, match="NaN or infinite weights"):
        resume(tmp_path / "run")


@pytest.mark.parametrize(("kind", "value"), [("mlp", math.nan), ("gru", math.inf), ("mlp", -3e38)])
def test_a_broken_actor_is_not_exported(tmp_path, kind, value):
    with make_toy() as env, torch.no_grad():
        actor = make_actor(env, kind)
        for weight in actor.mlp.parameters():
            weight.fill_(value)
        with pytest.raises(RunError, match="not exported"):
            export_policy(actor, env, ["policy"], tmp_path)
    assert not list(tmp_path.iterdir())
