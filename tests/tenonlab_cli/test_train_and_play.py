import signal
from pathlib import Path
from unittest import mock

import pytest
import yaml

from tenonlab_cli.main import main
from tenonlab_rl.checkpoint import Checkpoint
from toy_runs import summary_in, term, toy_extension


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
    assert f"Continue with resume={Path(folder).absolute()}" in capsys.readouterr().err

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
