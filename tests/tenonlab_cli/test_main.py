import json
import os
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest

import tenonlab_cli
from tenonlab.base.errors import ConfigError, RunError
from tenonlab.guard import CapacityError, FaultRateError
from tenonlab_cli.main import main
from toy_runs import SCRIPTS, run

COMMANDS = sorted(
    {path.stem for path in Path(tenonlab_cli.__file__).parent.glob("[!_]*.py")} - {"main"}
)
PLACEHOLDERS = ["ASSEMBLY_ID", "<assembly_id>", "$ASSEMBLY_ID", "${ASSEMBLY_ID}", "{id}", ""]
PATH_PLACEHOLDERS = ["CHECKPOINT", "<run_dir>", "$RUN_DIR", "/path/to/it", ""]
PEG = "--assembly_id", "round_peg"
REFUSALS = [
    *[
        (["run_w_id", "--assembly_id", text, "--train"], "such as round_peg")
        for text in PLACEHOLDERS
    ],
    *[
        (["run_disassembly_w_id", "--assembly_id", text], "such as round_peg")
        for text in PLACEHOLDERS
    ],
    *[(["train", f"task.assembly_id={text}"], "such as round_peg") for text in PLACEHOLDERS],
    *[
        (arguments, "such as")
        for text in PATH_PLACEHOLDERS
        for arguments in (
            *(
                ["run_w_id", *PEG, "--train", f"--{flag}", text]
                for flag in ("checkpoint", "assets_dir", "run_dir")
            ),
            *(
                ["run_disassembly_w_id", *PEG, f"--{flag}", text]
                for flag in ("disassembly_dir", "cfg_path")
            ),
            *(
                ["train", f"{key}={text}"]
                for key in ("task.assets_dir", "run_dir", "resume", "checkpoint")
            ),
            ["play", f"checkpoint={text}"],
        )
    ],
    (["run_w_id", "--assembly_id", "--train"], "unset shell variable"),
    (["run_w_id", "--train"], "--assembly_id is missing"),
    (["run_w_id", "--assembly_id", "round_pig", "--train"], "Did you mean 'round_peg'"),
    (["run_w_id", "--assembly_id", "15", "--train"], "fetch-automate"),
    (["run_w_id", *PEG], "Evaluating needs a checkpoint"),
    (["run_w_id", *PEG, "--checkpoint", "../toy"], "of the task toy"),
    (["run_w_id", *PEG, "--train", "--run_dir", "../toy"], "already holds a run"),
    (["run_w_id", *PEG, "--train", "--log-eval"], "Did you mean '--log_eval'"),
    (["run_w_id", *PEG, "--train", "--num_envs", "N"], "--num_envs"),
    (["run_w_id", *PEG, "--train", "--cfg_path", "absent.yaml"], "Cannot read"),
    (["train", "task.assembly_id=15"], "read as a number"),
    (["train", "--multirun", "task.assembly_id=round_peg,15"], "read as a number"),
    (["train", "--multirun", "seed=1,2", "hydra/launcher=joblb"], "joblib"),
    (["train", "seed=1,2"], "--multirun"),
    (["train", "--stop_at=0.9"], "Write stop_at=0.9"),
    (["train", "task=asembly"], "Did you mean 'assembly'"),
    (["train", "resume=absent"], "there is no"),
    (["train", "resume=../toy/summary.json"], "not a Tenon Lab checkpoint"),
    (["train", "resume=../toy", "task=assembly"], "cannot be chosen again"),
    (["train", "resume=../toy", "robot=ur5e"], "Start from its policy with checkpoint="),
    (["play"], "checkpoint: is missing"),
    (["play", "checkpoint=../toy", "episods=3"], "Did you mean 'episodes'"),
    (["play", "checkpoint=../toy", "episodes=0"], "above 0"),
    (["trian"], "Did you mean 'train'"),
]
_MANY_COMMANDS = """
import contextlib, io, json, sys
from tenonlab_cli.main import main
for arguments in json.load(sys.stdin):
    out = io.StringIO()
    err = io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            status = main(arguments)
        except SystemExit as stop:
            status = stop.code
    print(json.dumps([status, out.getvalue(), err.getvalue(), "torch" in sys.modules]))
"""


def test_help_and_refusals_come_before_torch_and_write_nothing(tmp_path):
    run(tmp_path / "toy", "max_iterations=0")
    (empty := tmp_path / "empty").mkdir()
    helps = [
        ["--help"],
        *([name, "--help"] for name in COMMANDS),
        ["fetch-automate", "-h"],
        ["fetch-nist", "-h"],
        ["help", "run-w-id"],
    ]
    done = subprocess.run(
        [sys.executable, "-c", _MANY_COMMANDS],
        input=json.dumps(helps + [arguments for arguments, _ in REFUSALS]),
        env=os.environ | {"TENONLAB_CACHE": str(empty / "cache"), "TENONLAB_ASSETS": ""},
        **{"cwd": empty, "capture_output": True, "text": True},
    )
    assert done.returncode == 0, done.stderr
    results = [json.loads(line) for line in done.stdout.splitlines()]
    for arguments, (status, out, _, has_torch) in zip(helps, results, strict=False):
        assert (status, has_torch) == (0, False) and "example" in out.lower(), arguments
    for (arguments, words), (status, out, err, has_torch) in zip(
        REFUSALS, results[len(helps) :], strict=True
    ):
        assert (
            (status, out, has_torch) == (2, "", False) and words in err and err.count("\n") <= 2
        ), (arguments, err)
    assert not list(empty.iterdir())


def test_every_script_is_a_command_and_every_command_is_listed(capsys):
    assert {path.stem for path in SCRIPTS.glob("*.py")} <= set(COMMANDS)
    assert main([]) == 0
    listed = capsys.readouterr().out.replace("-", "_")
    assert all(f"  {name} " in listed for name in COMMANDS)


@pytest.mark.parametrize(
    ("error", "status"), [(ConfigError, 2), (RunError, 1), (FaultRateError, 1), (CapacityError, 1)]
)
def test_a_mistake_and_a_fault_have_their_own_status(error, status, capsys):
    with mock.patch("tenonlab_cli.train.main", side_effect=error("The cause.")):
        assert main(["train"]) == status
    assert capsys.readouterr().err == "error: The cause.\n"


@pytest.mark.skipif(os.name == "nt", reason="needs poll")
@pytest.mark.parametrize(("unbuffered", "status"), [("1", 141), ("", 0)])
def test_a_reader_that_has_gone_gives_no_traceback(unbuffered, status):
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing) as pipe:
        done = subprocess.run(
            [sys.executable, "-m", "tenonlab_cli.main", "--help"],
            stdout=pipe,
            stderr=subprocess.PIPE,
            env=os.environ | {"PYTHONUNBUFFERED": unbuffered},
        )
    assert (done.returncode, done.stderr) == (status, b"")


def test_another_broken_pipe_is_not_hidden():
    with (
        mock.patch("tenonlab_cli.list.main", side_effect=BrokenPipeError),
        pytest.raises(BrokenPipeError),
    ):
        main(["list"])
