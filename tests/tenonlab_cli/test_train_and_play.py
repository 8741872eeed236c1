import errno
import shlex
import signal
from pathlib import Path
from unittest import mock

import pytest
import yaml
from filelock import FileLock, Timeout

from tenonlab_cli.main import main
from tenonlab_rl.checkpoint import Checkpoint
from toy_runs import learnt, summary_in, term, toy_extension


@pytest.fixture(autouse=True)
def _toy_task(tmp_path, monkeypatch):
    for name, value in toy_extension(tmp_path / "toy").items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(tmp_path)
    with mock.patch("tenonlab_rl.train.export_policy"), mock.patch("tenonlab_rl.train.draw_curves"):
        yield


def test_a_run_is_stopped_resumed_played_and_started_from(capsys):
    folder, bell = "my runs/é (1), a=b", term("bell", "signal_at", step=8, name="SIGTERM")
    assert (
        main(
            [
                "train",
                "task=toy",
                "seed=3",
                "max_iterations=3",
                "task.reach=0.3",
                bell,
                f"run_dir={folder}",
            ]
        )
        == 143
    )
    assert f"Continue with resume='{Path(folder).absolute()}'" in capsys.readouterr().err

    assert main(["train", f"resume={folder}"]) == 0
    trained = summary_in(folder)
    assert (trained["seed"], trained["iterations"]) == (3, 3)
    assert f"{trained['distance']:.3f}" in capsys.readouterr().out

    assert (
        main(["play", f"checkpoint={folder}", "episodes=5", "run_dir=1e3", "task.reach=0.01"]) == 0
    )
    assert (
        summary_in("1e3")["episodes"] == 5 and summary_in("1e3")["distance"] < trained["distance"]
    )
    assert main(["play", f"checkpoint={folder}"]) == 0
    assert summary_in(next(Path("runs/toy").iterdir()))["distance"] == trained["distance"]
    assert summary_in(folder) == trained

    assert main(["train", f"checkpoint={folder}", "max_iterations=1", "run_dir=next/${seed}"]) == 0
    assert summary_in("next/3")["iterations"] == 1
    assert (
        yaml.safe_load(Path("next/3/config.yaml").read_text(encoding="utf-8"))["task"]["reach"]
        == 0.3
    )


def test_a_signal_in_the_final_evaluation_loses_nothing(capsys):
    with mock.patch(
        "tenonlab_rl.train.evaluate", lambda *_, **__: signal.raise_signal(signal.SIGTERM)
    ):
        assert main(["train", "task=toy", "run_dir=a"]) == 143
    assert "which is saved" in capsys.readouterr().err and Checkpoint("a").path.name == "model_2.pt"


@pytest.mark.parametrize("name", ["last week's [1], $HOME*", "a${seed}b"])
def test_a_hint_works_when_pasted_into_a_shell(name, capsys, monkeypatch):
    Path(name).mkdir()
    monkeypatch.chdir(name)
    bell = term("bell", "signal_at", step=2, name="SIGTERM")
    assert main(["train", "task=toy", "run_dir=run", bell]) == 143
    hint = capsys.readouterr().err.partition("Continue with ")[2]
    assert main(["train", *shlex.split(hint)]) == 0
    assert main(["train", "checkpoint=run", "run_dir=next", "max_iterations=0"]) == 0
    assert main(["train", "resume=next"]) == 0
    assert main(["play", "checkpoint=run", "run_dir=played", "episodes=2"]) == 0
    assert summary_in("played")["checkpoint"] == str(Path.cwd() / "run/checkpoints/model_2.pt")


def test_no_checkpoint_is_read_before_the_lock_is_taken(capsys):
    assert main(["train", "task=toy", "run_dir=a"]) == 0
    lock = FileLock("a/checkpoints/.lock", timeout=0)
    read = Checkpoint.__init__

    def reading(*arguments):
        with pytest.raises(Timeout):
            lock.acquire()
        read(*arguments)

    with mock.patch.object(Checkpoint, "__init__", autospec=True, side_effect=reading) as reads:
        with lock:
            assert main(["train", "resume=a"]) == 2
        assert not reads.called and "still running" in capsys.readouterr().err
        assert main(["train", "resume=a", "max_iterations=3"]) == 0
        assert reads.called
    with lock:
        assert main(["train", "resume=a", "run_dir=branch"]) == 0


def test_a_run_that_died_before_its_first_checkpoint_is_resumed_or_its_folder_reused():
    keys = ["train", "task=toy", "seed=3", "task.terminations.out_of_bounds=null"]
    full = OSError(errno.ENOSPC, "No space left on device")
    with mock.patch("tenonlab_rl.training.saving.write_checkpoint", side_effect=full):
        assert main([*keys, "run_dir=resumed"]) == main([*keys, "run_dir=reused"]) == 1
    with FileLock("reused/checkpoints/.lock"):
        assert main([*keys, "run_dir=reused"]) == 2
    assert main([*keys, "run_dir=reused", "task.reach=0.1"]) == 0
    assert main(["train", "resume=resumed", "task.reach=0.1"]) == 0
    assert learnt("resumed") == learnt("reused")
