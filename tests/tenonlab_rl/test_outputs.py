"""No file of the user's is replaced, and none of the run's goes stale."""

import shutil
from pathlib import Path
from unittest import mock

import h5py
import pytest

from policies import make_actor
from tenonlab.base.errors import FileError, TenonError
from tenonlab_rl import outputs
from tenonlab_rl.checkpoint import Checkpoint
from tenonlab_rl.export import export_policy
from tenonlab_rl.learner import Learner
from tenonlab_rl.play import play
from tenonlab_rl.train import train
from toy import make_toy
from toy_runs import logged, resume, run, small_config, summary_in

RESULTS = ("summary.json", "policy.pt", "policy.onnx", "learning_curves.png", "profile.txt")
RELEASED = Path(__file__).parents[1] / "releases" / "2c07e26"


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    train(small_config("profile=true").merge({"run_dir": str(folder)}))
    return folder


@pytest.fixture
def old(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "old")


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


@pytest.mark.parametrize("name", ["config.yaml", *RESULTS])
def test_training_replaces_no_file_of_the_users(old, tmp_path, name):
    (new := tmp_path / "new").mkdir()
    for folder in (new, old):
        (folder / name).write_text("mine")
    before = files_in(old)
    with mock.patch("tenonlab_rl.train.make") as make:
        with pytest.raises(TenonError, match=name):
            run(new, "profile=true")
        with pytest.raises(FileError, match=name):
            resume(old, "max_iterations=3")
    assert not make.called and files_in(new) == {name: b"mine"} and files_in(old) == before


@pytest.mark.parametrize("name", ["config.yaml", "summary.json"])
def test_play_replaces_its_own_results_and_no_others(finished, tmp_path, name):
    play(Checkpoint(finished), episodes=2, run_dir=str(tmp_path))
    play(Checkpoint(finished), episodes=3, run_dir=str(tmp_path))
    assert summary_in(tmp_path)["episodes"] == 3
    (tmp_path / name).write_text('{"format_version": 1, "task": "mine"}')
    before = files_in(tmp_path)
    with pytest.raises(FileError, match=f"{name} would be replaced"):
        play(Checkpoint(finished), run_dir=str(tmp_path))
    assert files_in(tmp_path) == before


def test_play_spares_a_copied_config_and_a_run_without_its_checkpoints(finished, old, tmp_path):
    shutil.copy(finished / "config.yaml", tmp_path)
    with pytest.raises(FileError, match=r"config\.yaml would be replaced"):
        play(Checkpoint(finished), run_dir=str(tmp_path))
    shutil.rmtree(old / "checkpoints")
    play(Checkpoint(finished), episodes=2, run_dir=str(old))
    assert files_in(old) == files_in(finished)


def test_an_export_replaces_only_an_export(old):
    with make_toy() as env:
        export_policy(make_actor(env), env, ["policy"], old)
        (old / "policy.onnx").write_text("mine")
        before = files_in(old)
        with pytest.raises(FileError, match=r"policy\.onnx"):
            export_policy(make_actor(env), env, ["policy"], old)
    assert files_in(old) == before


def test_a_resumed_run_has_no_old_results_by_the_time_that_it_could_be_killed(old):
    shutil.copy(RELEASED / "assembly" / "evaluation_round_peg.h5", old)
    h5py.File(old / "evaluation_notes.h5", "w").close()
    seen = []

    def die(*_):
        seen.extend(name for name in files_in(old) if not name.startswith("events"))
        raise KeyboardInterrupt

    assert set(RESULTS) < set(files_in(old))
    with mock.patch.object(Learner, "collect", die), pytest.raises(KeyboardInterrupt):
        resume(old, "max_iterations=4")
    assert sorted(seen) == ["config.yaml", "evaluation_notes.h5"]


def test_results_that_are_still_true_outlast_an_interrupted_evaluation(old):
    with (
        mock.patch("tenonlab_rl.train.evaluate", side_effect=KeyboardInterrupt),
        pytest.raises(KeyboardInterrupt),
    ):
        resume(old)
    assert set(RESULTS) < set(files_in(old))


def test_the_log_of_iterations_that_were_lost_is_dropped(old):
    (old / "checkpoints" / "model_2.pt").unlink()
    resume(old, "max_iterations=1")
    assert list(logged(old)["Loss/value"]) == [1]


def test_the_files_of_a_release_are_known(tmp_path):
    for name in ("assembly", "walker"):
        folder = shutil.copytree(RELEASED / name, tmp_path / name)
        outputs.remove_results(folder)
        assert list(files_in(folder)) == ["config.yaml"]
        assert outputs.holds_ours(folder, "config.yaml")
