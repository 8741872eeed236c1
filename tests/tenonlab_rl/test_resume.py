import shutil

import pytest
import torch
from filelock import FileLock

from tenonlab.base.errors import ConfigError, FileError
from tenonlab_rl.checkpoint import Checkpoint
from tenonlab_rl.training.paths import anchor_paths
from toy import MODEL
from toy_runs import learnt, logged, resume, run, small_config

CURRICULUM = "+task.curriculum.widening={func:toy_runs.Widening}"
RECURRENT = [
    f"agent.{model}={{class_name:RNNModel,rnn_type:{kind},rnn_hidden_dim:8}}"
    for model, kind in (("actor", "lstm"), ("critic", "gru"))
]


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    run(folder, "agent.save_interval=1")
    return folder


@pytest.fixture
def old(finished, tmp_path):
    """A run of two iterations, which has been moved since."""
    return shutil.copytree(finished, tmp_path / "old")


@pytest.mark.parametrize("networks", [[], RECURRENT], ids=["mlp", "recurrent"])
def test_ten_and_ten_iterations_are_twenty(tmp_path, networks):
    whole = run(tmp_path / "whole", CURRICULUM, *networks, "max_iterations=20")
    first = run(tmp_path / "halves", CURRICULUM, *networks, "max_iterations=10")
    halves = resume(tmp_path / "halves", "max_iterations=20")

    assert learnt(tmp_path / "halves") == learnt(tmp_path / "whole")
    assert halves.pop("train_seconds") > first["train_seconds"]
    assert halves.items() - whole.items() == {("run_dir", str(tmp_path / "halves"))}
    ours, theirs = logged(tmp_path / "halves"), logged(tmp_path / "whole")
    for key in ("Curriculum/widening", "Optimizer/learning_rate", "Training/mean_reward"):
        assert ours[key] == theirs[key] and len(set(ours[key].values())) > 1


def test_a_run_that_stops_within_its_warm_start_resumes_exactly(tmp_path):
    warm_start = (
        "warm_start.teacher={func:toy_runs.Push,params:{force:1}}",
        "warm_start.iterations=2",
    )
    run(tmp_path / "whole", *warm_start, "anneal.iterations=3", "max_iterations=3")
    run(tmp_path / "halves", *warm_start, "anneal.iterations=3", "max_iterations=1")
    resume(tmp_path / "halves", "max_iterations=3")
    assert learnt(tmp_path / "halves") == learnt(tmp_path / "whole")
    curves = logged(tmp_path / "halves")
    assert (list(curves["Loss/warm_start"]), list(curves["Loss/surrogate"])) == ([1, 2], [3])


def test_a_run_that_was_killed_while_saving_repeats_its_lost_iteration(old, finished):
    (old / "checkpoints" / "model_2.pt").rename(
        partial := old / "checkpoints" / ".partial-0-model_2.pt"
    )
    resume(old)
    assert learnt(old) == learnt(finished) and not partial.exists()


def test_a_finished_run_is_only_evaluated_again(old, finished):
    assert resume(old, "max_iterations=1")["iterations"] == 2
    assert learnt(old) == learnt(finished)


def test_an_earlier_checkpoint_branches_into_a_new_folder_only(old, tmp_path):
    earlier = old / "checkpoints" / "model_1.pt"
    with pytest.raises(ConfigError, match="give a new run_dir"):
        resume(earlier)
    resume(earlier, f"run_dir='{tmp_path / 'branch'}'")
    assert learnt(tmp_path / "branch") == learnt(old)


def test_a_run_that_is_still_running_cannot_be_resumed(old):
    with FileLock(old / "checkpoints" / ".lock"), pytest.raises(ConfigError, match="still running"):
        resume(old, "max_iterations=3")


@pytest.mark.parametrize("override", ["seed=1", "num_envs=4"])
def test_what_a_resumed_run_cannot_change_is_refused_not_ignored(old, override):
    with pytest.raises(ConfigError, match=r"keeps its own.*checkpoint="):
        resume(old, override)


def test_overrides_of_what_is_also_saved_state_take_effect(old):
    changes = "agent.algorithm.learning_rate=0.000123", "agent.algorithm.schedule=fixed"
    resume(old, "max_iterations=6", "task.rewards.closeness.weight=-2", *changes)
    assert logged(old)["Optimizer/learning_rate"][3] == pytest.approx(0.000123)
    assert logged(old)["Episode_Reward/closeness"][6] < 0


def test_old_weights_start_a_new_run_and_nothing_else_comes_with_them(old, tmp_path):
    assert (
        run(tmp_path / "new", f"checkpoint='{old}'", "num_envs=4", "max_iterations=0")["iterations"]
        == 0
    )
    new, source = Checkpoint(tmp_path / "new").contents, Checkpoint(old).contents
    for network in ("actor_state_dict", "critic_state_dict"):
        torch.testing.assert_close(new[network], source[network], rtol=0, atol=0)
    assert source["optimizer_state_dict"]["state"] and not new["optimizer_state_dict"]["state"]
    shutil.rmtree(old)
    assert resume(tmp_path / "new", "max_iterations=1")["iterations"] == 1


def test_weights_of_another_shape_are_refused_and_leave_no_folder(old, tmp_path):
    with pytest.raises(FileError, match=r"actor has \[16, 4\].*needs \[32, 4\]"):
        run(tmp_path / "new", f"checkpoint='{old}'", "agent.actor.hidden_dims=[32]")
    assert not (tmp_path / "new").exists()


def test_relative_paths_survive_a_change_of_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(MODEL, "puck.xml")
    for name in ("cpu", "policy", "toy"):
        (tmp_path / name).mkdir()
    assert anchor_paths(small_config()).source == small_config().source
    run("run", "robot.model=puck.xml")
    monkeypatch.chdir("toy")
    assert resume("../run", "max_iterations=3")["run_dir"] == str(tmp_path / "run")
