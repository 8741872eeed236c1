"""The sweep engine, its two launchers, and `train --multirun`."""

import os
import time
from functools import partial
from pathlib import Path
from unittest import mock

import pytest

from tenonlab_cli._sweep import hydra_launcher
from tenonlab_cli._sweep.engine import Job, run_job, run_jobs
from tenonlab_cli._sweep.local_workers import LocalWorkers
from tenonlab_cli.main import main
from tenonlab_rl.checkpoint import Checkpoint
from toy_runs import learnt, small_config, summary_in, term, toy_extension

SWEEP = ["train", "-m", "task=toy"]


@pytest.fixture(autouse=True)
def _toy_task(tmp_path, monkeypatch):
    for name, value in toy_extension(tmp_path / "toy").items():
        monkeypatch.setenv(name, value, prepend=os.pathsep)
    monkeypatch.chdir(tmp_path)
    with mock.patch("tenonlab_rl.train.export_policy"), mock.patch("tenonlab_rl.train.draw_curves"):
        yield


def job(name, *overrides, **options):
    return Job(name, small_config(*overrides), Path(name), **options)


def finished_job(name):
    Path(name).mkdir()
    Path(name, "summary.json").write_text('{"iterations": 7}')
    return job(name, continues=True)


def test_a_finished_run_is_reused_only_by_a_job_that_continues():
    assert run_job(finished_job("a"), 1).summary == {"iterations": 7}
    assert "already holds a run" in run_job(job("a"), 1).error


def test_a_run_that_stopped_before_its_first_checkpoint_starts_again():
    Path("a/checkpoints").mkdir(parents=True)
    Path("a/config.yaml").touch()
    assert run_job(job("a", continues=True), 1).summary["iterations"] == 2


@pytest.mark.parametrize(
    ("own", "at_once", "threads"), [("null", 1, None), ("null", 3, 2), ("null", 9, 1), ("5", 3, 5)]
)
def test_jobs_side_by_side_share_the_cores(own, at_once, threads):
    with (
        mock.patch("tenonlab.base.kernels.cpu_count", return_value=8),
        mock.patch("tenonlab_rl.train.train", return_value={}) as train,
    ):
        run_job(job("a", f"sim.threads={own}"), at_once)
    assert train.call_args.args[0].resolved["sim"]["threads"] == threads


def test_a_job_that_kills_its_worker_stops_no_other():
    jobs = [job("dies", extra_results=partial(os._exit, 1)), finished_job("lives")]
    reported = []
    dies, lives = run_jobs(jobs, LocalWorkers(1), reported.append)
    assert "BrokenProcessPool" in dies.error and lives.summary == {"iterations": 7}
    assert reported == [dies, lives]


def test_an_interrupt_saves_the_runs_in_the_workers():
    def interrupt_once_training(result):
        deadline = time.monotonic() + 300
        while not any(Path("long").glob("events.*")) and time.monotonic() < deadline:
            time.sleep(0.05)
        raise KeyboardInterrupt

    quick = job("quick", extra_results=partial(os._exit, 1))
    long = job("long", "max_iterations=100000", "agent.save_interval=100000")
    with pytest.raises(KeyboardInterrupt):
        run_jobs([quick, long], LocalWorkers(2), interrupt_once_training)
    assert 1 <= Checkpoint("long").contents["progress"]["iterations"] < 100000


def test_a_sweep_gives_each_run_its_folder_and_a_failure_stops_no_other(capsys):
    sweep = [*SWEEP, "guard.mode='off'", "task.rewards.closeness.weight=1e30,2", "run_dir=s"]
    assert main(sweep) == 1
    assert "1 of 2 runs failed" in capsys.readouterr().err
    assert summary_in("s/1_weight-2")["iterations"] == 2
    assert main(sweep) == 2


def test_a_bug_in_one_run_shows_its_traceback_and_the_other_results(capsys):
    with mock.patch("tenonlab_rl.train.train", side_effect=[KeyError("bug"), {"seed": 2}]):
        assert main([*SWEEP, "seed=1,2"]) == 1
    out, err = capsys.readouterr()
    assert "Traceback" in err and "The first: KeyError('bug')" in err and "seed  2" in out


def test_a_mistake_in_the_last_run_of_a_sweep_is_refused_before_the_first():
    assert main([*SWEEP, "agent.algorithm.gamma=0.9,1.1"]) == 2
    assert not Path("runs").exists()


def test_runs_that_name_their_folders_are_trained_and_resumed_there(monkeypatch):
    assert main([*SWEEP, "run_dir=a,b"]) == 0
    monkeypatch.setenv("SLURM_RESTART_COUNT", "1")  # Their old summaries must not be reused.
    assert main(["train", "-m", "resume=a,b", "max_iterations=3"]) == 0
    assert summary_in("a")["iterations"] == summary_in("b")["iterations"] == 3


def test_a_requeued_job_continues_its_run(monkeypatch, capsys):
    def preempted_once(job, at_once):
        with pytest.raises(KeyboardInterrupt):
            run_job(job, at_once)
        monkeypatch.setenv("SLURM_RESTART_COUNT", "1")
        return run_job(job, at_once)

    monkeypatch.setattr(hydra_launcher, "run_job", preempted_once)
    assert main([*SWEEP, "run_dir=s", term("bell", "signal_at", step=2, name="SIGTERM")]) == 0
    assert summary_in("s/0")["iterations"] == 2 and "Resuming from" in capsys.readouterr().err


def test_joblib_runs_side_by_side_what_would_run_alone():
    assert main([*SWEEP, "seed=1,2", "hydra/launcher=joblib", "hydra.launcher.n_jobs=2"]) == 0
    pytest.importorskip("joblib.externals.loky").get_reusable_executor(reuse=True).shutdown()
    [root] = Path("runs/sweeps").iterdir()
    assert [summary_in(folder)["seed"] for folder in sorted(root.glob("?_seed-?"))] == [1, 2]
    assert main(["train", "task=toy", "seed=2", "run_dir=alone"]) == 0
    assert learnt("alone") == learnt(root / "1_seed-2")


def test_submitit_runs_a_job():
    assert main([*SWEEP, "seed=7", "hydra/launcher=submitit_local", "run_dir=s"]) == 0
    assert summary_in("s/0")["seed"] == Checkpoint("s/0").config.resolved["seed"] == 7
