"""A user's cell by the commands, and the manual's worked example."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from cad_files import assembly, block, pin, step
from tenonlab_cli.main import main

MANUAL = Path(__file__).parents[2] / "docs" / "cell.md"
SHORTER = {
    "train": "num_envs=4 max_iterations=1 task.evaluation.episodes=2 task.episode_length_s=1"
    " sim.threads=1 task.evaluation.watchers=null",
    "deploy": "--episodes 2",
}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_worked_example_leads_from_a_step_file_to_a_rehearsal_and_to_another_arm(capsys):
    Path("pump.step").write_bytes(step(assembly("pump", pin("pin"), block()), "mm"))
    example = re.search(r"```sh\n(.*?)```", MANUAL.read_text(encoding="utf-8"), re.DOTALL)[1]
    commands = [shlex.split(line) for line in example.replace("\\\n", "").splitlines()]
    assert len(commands) <= 5
    for _, command, *arguments in commands:
        assert main([command, *arguments, *SHORTER.get(command, "").split()]) == 0
    said = capsys.readouterr().out
    assert "ur5e reaches every draw" in said and "fixtures are left out: table" in said
    assert "of 2 episodes" in said
    assert "met a fixture in 0.0%" in Path("runs/pin/report.html").read_text(encoding="utf-8")
    assert "hit_fixture" in json.loads(Path("runs/pin/summary.json").read_text())

    assert main(["play", "checkpoint=runs/pin", "robot=franka", "episodes=2", "num_envs=2"]) == 0


def test_inspect_draws_a_cell_that_does_not_work_and_says_why(capsys):
    assert main(["inspect", "round_peg", "task.socket.pos=[1.5,0,0.2]", "--cell", "far.png"]) == 2
    said, error = capsys.readouterr()
    assert "CANNOT WORK" in said and "task.socket: the arm reaches none" in error
    red, green, blue = np.array(Image.open("far.png").convert("RGB"), int).transpose(2, 0, 1)
    assert ((red > green + 40) & (green > blue + 40)).sum() > 500  # the plug's orange


def test_the_grasp_that_inspect_prints_can_be_given_back(capsys):
    assert main(["inspect", "d_shaft"]) == 0
    found = re.search(r"grasp +(.*)\n +(.*)", capsys.readouterr().out)
    assert main(["inspect", "d_shaft", *found[2].split()]) == 0
    said, warnings = capsys.readouterr()
    assert found[2] in said and found[1].split(",")[0] in said and not warnings


@pytest.mark.parametrize("key", ["task.units=mm", "seed=1", "socket.pos=[1,0,0]"])
def test_inspect_refuses_a_key_that_it_would_not_use(key, capsys):
    assert main(["inspect", "round_peg", key]) == 2
    assert "takes only the cell's keys" in capsys.readouterr().err


@pytest.mark.parametrize("key", ["task.socket.yaw", "task.events.reset_parts.params.socket_sprad"])
def test_inspect_refuses_a_typo_as_train_does(key, capsys):
    assert main(["inspect", "round_peg", f"{key}=0"]) == 2
    assert f"{key}: unknown key" in capsys.readouterr().err
