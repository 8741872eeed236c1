import signal
from pathlib import Path
from unittest import mock

import pytest
import yaml

from tenonlab_cli import _sweep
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


def test_a_sweep_gives_each_run_its_folder_and_a_failure_stops_no_other(capsys):
    sweep = [
        "train",
        "--multirun",
        "task=toy",
        "guard.mode='off'",
        "task.rewards.closeness.weight=1e30,2",
        "run_dir=s",
    ]
    assert main(sweep) == 1
    assert "1 of 2 runs failed" in capsys.readouterr().err
    assert summary_in("s/1_weight-2")["iterations"] == 2
    assert main(sweep) == 2


def test_a_mistake_in_the_last_run_of_a_sweep_is_refused_before_the_first():
    assert main(["train", "-m", "task=toy", "agent.algorithm.gamma=0.9,1.1"]) == 2
    assert not Path("runs").exists()


def test_a_requeued_job_continues_its_run(monkeypatch):
    run_job = _sweep._run_job

    def preempted_once(configs, job):
        with pytest.raises(KeyboardInterrupt):
            run_job(configs, job)
        monkeypatch.setenv("SLURM_RESTART_COUNT", "1")
        return run_job(configs, job)

    monkeypatch.setattr(_sweep, "_run_job", preempted_once)
    assert (
        main(
            [
                "train",
                "-m",
                "task=toy",
                "run_dir=s",
                term("bell", "signal_at", step=2, name="SIGTERM"),
            ]
        )
        == 0
    )
    assert summary_in("s/0")["iterations"] == 2


def test_joblib_runs_side_by_side_what_would_run_alone():
    assert (
        main(
            [
                "train",
                "-m",
                "task=toy",
                "seed=1,2",
                "hydra/launcher=joblib",
                "hydra.launcher.n_jobs=2",
            ]
        )
        == 0
    )
    pytest.importorskip("joblib.externals.loky").get_reusable_executor(reuse=True).shutdown()
    [root] = Path("runs/sweeps").iterdir()
    assert [summary_in(folder)["seed"] for folder in sorted(root.glob("?_seed-?"))] == [1, 2]
    assert main(["train", "task=toy", "seed=2", "run_dir=alone"]) == 0
    assert learnt("alone") == learnt(root / "1_seed-2")


def test_submitit_runs_a_job():
    assert (
        main(["train", "-m", "task=toy", "seed=7", "hydra/launcher=submitit_local", "run_dir=s"])
        == 0
    )
    assert summary_in("s/0")["seed"] == Checkpoint("s/0").config.resolved["seed"] == 7
