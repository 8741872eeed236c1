import json
import os
import subprocess
import sys

import pytest

from extensions import replace, write_extension  # noqa: F401
from tenonlab.base.extension import PATH_VARIABLE
from tenonlab.config import registry
from tenonlab_cli.main import main


@pytest.fixture
def write(write_extension):  # noqa: F811
    return write_extension


def test_a_new_extension_learns_from_outside_the_checkout(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["new", "My-Balance"]) == 0
    assert "tenonlab train task=my_balance" in capsys.readouterr().out
    command = [
        sys.executable,
        "-m",
        "tenonlab_cli.main",
        "train",
        "task=my_balance",
        "run_dir=run",
        "sim.threads=1",
    ]
    command += ["max_iterations=20"]
    done = subprocess.run(
        command, env=os.environ | {PATH_VARIABLE: "My-Balance"}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert (
        json.loads((tmp_path / "run/summary.json").read_text())["fall_rate"] < 0.1
    )  # Untrained, every pole falls.


@pytest.mark.parametrize(
    ("name", "problem"),
    [
        ("2fast", "cannot name a module"),
        ("class", "cannot name a module"),
        ("json", "a task or a Python module"),
        ("velocity", "a task or a Python module"),
        ("NAME", "placeholder"),
        ("mine", "exists already"),
        ("mine/notes.txt/inside", "Cannot write"),
    ],
)
def test_new_refuses_a_bad_name_and_writes_nothing(tmp_path, monkeypatch, capsys, name, problem):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/notes.txt").touch()
    assert main(["new", name]) == 2 and problem in capsys.readouterr().err
    assert [path.name for path in tmp_path.rglob("*")] == ["mine", "notes.txt"]


def test_list_shows_everything_and_names_what_is_broken(write, capsys):
    write("shown")
    replace(write("cracked") / "src/cracked/__init__.py", "register_tasks()", "1 / 0")
    capsys.readouterr()
    assert main(["list"]) == 0
    out, err = capsys.readouterr()
    ids = [
        alias
        for task in registry.tasks()
        if task.name != "cracked"
        for alias in (task.name, task.gym_id)
    ]
    others = [
        "shown_cartpole",
        "anymal_c",
        "joint_pos_rel",
        "DistanceFieldReward",
        "joints_near_zero",
        "round_peg",
    ]
    assert (
        {*ids, *others} <= set(out.split())
        and "SceneEntityCfg" not in out
        and "Cracked-v0" not in out
    )
    assert "cracked broken" in " ".join(out.split()) and "ZeroDivisionError" in err


def test_list_takes_sections_and_refuses_rivals(write, capsys):
    assert main(["list", "robots"]) == 0 and capsys.readouterr().out.count(":") == 1
    assert main(["list", "task"]) == 2 and "Did you mean 'tasks'" in capsys.readouterr().err
    replace(write("rival") / "config/task/rival.yaml", "Rival-v0", "Tenon-Ant-v0")
    assert main(["list"]) == 2 and "claim the id 'Tenon-Ant-v0'" in capsys.readouterr().err
