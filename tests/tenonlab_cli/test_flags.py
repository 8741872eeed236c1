"""Isaac Lab's flags of train and play."""

import json
import re
import shutil
from pathlib import Path
from unittest import mock

import pytest
import yaml

from commands import config_of
from tenonlab_cli._flags import read_play_flags, read_train_flags
from tenonlab_cli._play_request import read_play_request
from tenonlab_cli.main import main

RELEASED = Path(__file__).parents[1] / "releases" / "2c07e26"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def runs():
    for run in ("2026-01-01_a", "2026-01-01_ab", "2026-02-01_c++"):
        folder = Path("runs/ant", run, "checkpoints")
        folder.mkdir(parents=True)
        for number in (5, 50, 100):
            (folder / f"model_{number}.pt").touch()
    Path("runs/ant/2026-03-01_play").mkdir()
    Path("runs/ant/2026-03-02_died/checkpoints").mkdir(parents=True)


def test_isaac_labs_commands_train_resume_and_play():
    task = ["--task", "Tenon-Ant-v0"]
    small = ["task.episode_length_s=0.2", "task.evaluation.episodes=4", "sim.threads=1"]
    flags = ["--num_envs", "4", "--seed", "1", "--max_iterations", "1", "--headless"]
    assert main(["train", *task, small[0], *flags, *small[1:], "--run_name", "first"]) == 0
    (run,) = Path("runs/ant").iterdir()
    assert re.fullmatch(r"\d{4}-\d\d-\d\d_\d\d-\d\d-\d\d_first", run.name)

    assert main(["train", *task, "--resume", "--max_iterations=2"]) == 0
    trained = json.loads((run / "summary.json").read_text())
    assert (trained["seed"], trained["iterations"]) == (1, 2)

    assert main(["play", *task, "--headless", "run_dir=played"]) == 0
    played = json.loads(Path("played/summary.json").read_text())
    assert played["mean_reward"] == trained["mean_reward"]


@pytest.mark.parametrize(
    ("flags", "keys"),
    [
        ("--task ant --num_envs=8 seed=2 --seed 2", "task=ant num_envs=8 seed=2"),
        ("--enable_cameras --agent rsl_rl_cfg_entry_point --device cpu", "sim=cpu"),
        ("--device cuda:1", "sim=warp sim.device=cuda:1"),
        ("--logger tensorboard", "agent.logger=tensorboard"),
    ],
)
def test_a_flag_is_its_key(flags, keys):
    assert config_of("train", *flags.split()) == config_of("train", *keys.split())


@pytest.mark.parametrize("name", ["walkers", "Jo's, ${1}: über", "007"])
def test_a_projects_name_stays_text(name):
    config = config_of("train", "--logger", "wandb", "--log_project_name", name)
    assert config["agent"]["logger"] == {"class_name": "WandbLogWriter", "project_name": name}


def test_an_experiment_is_a_folder_of_runs():
    folder = Path(config_of("train", "--experiment_name", "Jo's pegs")["run_dir"])
    assert folder.parent == Path("runs/Jo's pegs")


def test_a_seed_of_minus_one_is_drawn(monkeypatch, refusal):
    seeds = {config_of("train", "--seed", "-1")["seed"] for _ in range(3)}
    assert len(seeds) > 1 and min(seeds) >= 0
    monkeypatch.setenv("WORLD_SIZE", "2")
    assert "each rank" in refusal("train", "--seed", "-1", "--distributed")
    assert read_train_flags(["--distributed"]).overrides == []


@pytest.mark.usefixtures("runs")
@pytest.mark.parametrize(
    ("flags", "found"),
    [
        ("", "2026-02-01_c++"),
        ("--load_run 2026-01", "2026-01-01_ab"),
        ("--load_run 2026-01-01_a", "2026-01-01_a"),
        ("--load_run 2026-02-01_c++", "2026-02-01_c++"),
        ("--load_run .*_a$ --checkpoint model_.*", "2026-01-01_a/checkpoints/model_100.pt"),
        ("--load_run .* --checkpoint model_5", "2026-02-01_c++/checkpoints/model_5.pt"),
    ],
)
def test_runs_and_checkpoints_are_found_by_name_or_by_pattern(flags, found):
    for place in (["--task", "Tenon-Ant-v0"], ["--experiment_name", "ant"]):
        given = [*place, *flags.split()]
        assert f"resume=runs/ant/{found}" in read_train_flags([*given, "--resume"]).overrides
        assert f"checkpoint=runs/ant/{found}" in read_play_flags(given).overrides


@pytest.mark.parametrize(
    ("video", "file"),
    [(["--video"], "walker/model_"), (["--video", "a.gif"], "a.gif"), (["video=b.mp4"], "b.mp4")],
)
def test_a_videos_length_is_in_steps(video, file):
    shutil.copytree(RELEASED / "walker", "walker")
    arguments = read_play_flags(
        ["--checkpoint", "walker", *video, "seed=3", "--video_length", "75"]
    )
    request = read_play_request(arguments.overrides, arguments.video_length)
    assert file in request.options.video and request.config.resolved["seed"] == 3
    assert request.options.video_seconds == pytest.approx(1.5)


def test_a_flag_may_list_the_values_of_a_sweep():
    with mock.patch("tenonlab_cli._multirun.multirun") as multirun:
        assert main(["train", "--seed", "1,2", "-m", "task=ant"]) == 0
    multirun.assert_called_once_with(["seed=1,2", "task=ant"])


def test_cfg_job_prints_the_config_and_runs_nothing(capsys):
    def printed(*arguments):
        assert main([*arguments, "--cfg", "job"]) == 0
        return yaml.safe_load(capsys.readouterr().out)

    ant = "train", "--task", "ant", "seed=4"
    assert printed(*ant, "--resolve") == config_of(*ant)
    capsys.readouterr()
    assert printed(*ant, "-p", "task.scene")["entities"]["robot"] == "${robot}"
    assert printed("play", f"checkpoint={RELEASED / 'walker'}")["task"]["name"] == "velocity"
    assert not list(Path().iterdir())


@pytest.mark.usefixtures("runs")
@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("train --seed 1 seed=2", "Keep one"),
        ("train --run_name a run_dir=b", "Keep one"),
        ("train --run_name a/b", "is a path"),
        ("train --num_envs", "expected one argument"),
        ("train --device gpu", "cpu, cuda or cuda:N"),
        ("train --agent skrl_cfg_entry_point", "agent=NAME"),
        ("train --log_project_name a", "needs --logger"),
        ("train --distributed", "torchrun"),
        ("train --video", "tenonlab play"),
        ("train --video_interval 5", "tenonlab play"),
        ("train --export_io_descriptors", "manifest"),
        ("train --checkpoint model_5.pt", "add --resume"),
        ("train --resume", "no run in runs/assembly"),
        ("train --task ant --resume --run_name b", "run_dir=DIR"),
        ("train --task ant --resume --load_run (", "such as 2026-02-01_c++"),
        ("train --task ant --resume --checkpoint model_7.pt", "such as model_100.pt"),
        ("train --config-dir conf", "tenonlab new"),
        ("train task=ant --cfg job -p task.scene.entities.robot", "Add --resolve"),
        ("train --cfg all", "--cfg job"),
        ("train --resolve", "--cfg job"),
        ("train --cfg job -p task.reward", "Did you mean 'rewards'"),
        ("play --real-time", "viewer=web"),
        ("play --use_pretrained_checkpoint", "tenonlab train"),
        ("play --disable_fabric", "Leave it out"),
        ("play --task ant --video_length 5", "needs a video"),
        ("play --task ant --video --video_length 0", "1 step or more"),
        ("play --load_run a --checkpoint b/c.pt", "is a path"),
    ],
)
def test_what_has_no_meaning_here_is_refused_with_the_cure(line, words, refusal):
    assert words in refusal(*line.split())
