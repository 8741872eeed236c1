"""CAD files by each command's way in."""

import shlex
import sys
from pathlib import Path
from unittest import mock

import pytest

from cad_files import assembly, block, pin, plain_3mf, step
from part_files import box, peg_and_block
from tenonlab_cli.main import main
from tenonlab_deploy import Skill
from tenonlab_tasks.assembly.rehearsal.run_parts import workplace_of

FILE = "Jo's pièce (2).STEP"


@pytest.fixture(autouse=True)
def _beside_the_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    Path(FILE).write_bytes(step(assembly("pair", pin("Pin:1"), block()), "in"))
    peg, socket = peg_and_block()
    floor = box(34, 30, 0, 5)
    for name, solid in (("peg", peg), ("flöor", floor), ("walls", socket - floor)):
        Path(f"{name}.3mf").write_bytes(plain_3mf({name: solid}))


def task_of(*arguments):
    with mock.patch("tenonlab_rl.train.train", return_value={}) as train:
        assert main(arguments) == 0
    return train.call_args.args[0].resolved["task"]


def test_inspect_says_what_it_made_of_an_assembly_file(capsys):
    assert main(["inspect", FILE, "--plug", "pin:1", "--units", "m", "--mass", "0.025"]) == 0
    report, warnings = capsys.readouterr()
    for fact in (
        f"{FILE} (units in, its own)",
        "plug: Pin:1\n",
        "socket: block\n",
        "tessellated to within 0.02 mm",
        "25.0 g",
    ):
        assert fact in report
    assert "states its unit, in. That is used, and not the m that was given" in warnings


def test_inspect_takes_the_files_of_a_socket_side_by_side(capsys):
    assert main(["inspect", "peg.3mf", "flöor.3mf", "--density", "7850", "walls.3mf"]) == 0
    report = capsys.readouterr().out
    assert "34.0 x 30.0 x 20.0 mm" in report
    assert "33.9 g" in report


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["inspect", "round_peg", "--plug", "pin"], "'round_peg' is no file"),
        (["inspect", "peg.3mf", "walls.3mf", "--plug", "peg"], "--plug is for one file"),
        (["inspect", f"{FILE}:"], "names no plug"),
        (["inspect", "absent.step:pin"], "there is no file"),
        (["inspect", "round_peg", "--mass", "18"], "in steel, this plug has 0.0177"),
        (["inspect", "round_peg", "--mass", "0"], "--mass: must be above 0"),
        (["inspect", "round_peg", "--mass", "0.01", "--density", "900"], "so is the density"),
        (["train", "--plug", "gear"], "task.assembly_id=gearbox.step:gear"),
    ],
)
def test_mistakes_are_refused(refusal, arguments, message):
    assert message in refusal(*arguments)


def test_a_run_records_its_files_by_their_whole_paths(tmp_path):
    pinned = f"{tmp_path / FILE}:Pin:1"
    assert task_of("train", f"task.assembly_id={FILE}:Pin:1")["assembly_id"] == pinned
    flags = ["--train", "--assembly_id", FILE, "--plug", "Pin:1"]
    assert task_of("run_w_id", *flags)["assembly_id"] == pinned

    task = task_of("train", "task.assembly_id={plug: peg.3mf, socket: [flöor.3mf, walls.3mf]}")
    assert task["assembly_id"]["socket"] == [f"{tmp_path}/flöor.3mf", f"{tmp_path}/walls.3mf"]


def test_from_a_step_file_to_the_rehearsals_parts(tmp_path, monkeypatch, capsys):
    short = "num_envs=2 max_iterations=1 warm_start.iterations=0 task.evaluation.episodes=2"
    short += " sim.threads=1 task.episode_length_s=0.5 task.evaluation.watchers.plot=null"
    part = [f"task.assembly_id={FILE}:Pin:1", "task.mass=0.025"]
    assert main(["train", "run_dir=run", *part, *shlex.split(short)]) == 0
    assert "warning" not in capsys.readouterr().err

    monkeypatch.chdir(tmp_path / "run")
    parts = workplace_of(Skill(".")).parts
    assert parts.assembly.mass == pytest.approx(0.025)
    assert parts.true_clearance == pytest.approx(0.4e-3, rel=0.05)
