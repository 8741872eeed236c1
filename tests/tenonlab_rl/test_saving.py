"""What a run keeps when a term raises or its terminal is closed."""

import os
import signal
import subprocess
import sys
import traceback

import pytest

from run_terms import RAISES, reward
from tenonlab_rl.checkpoint import Checkpoint
from toy_runs import SCRIPTS, learnt, resume, run, term, toy_extension

needs_sighup = pytest.mark.skipif(not hasattr(signal, "SIGHUP"), reason="needs SIGHUP")
STATEFUL = (
    "+task.curriculum.widening={func:toy_runs.Widening}",
    "agent.actor={class_name:RNNModel,rnn_type:gru,rnn_hidden_dim:8}",
    "warm_start={iterations:3,teacher:{func:toy_runs.Push,params:{force:1}}}",
    "anneal.iterations=4",
)
CHECKED = ("stop_at=0.3", "+task.evaluation.lower_is_better=true")


@pytest.mark.parametrize(
    ("keys", "iteration"),
    [
        ((reward("raises_at", step=15),), 2),
        ((reward("raises_at", step=15), *STATEFUL), 2),
        ((reward("raises_at", step=2, evaluating=True), *CHECKED, "task.reach=0.4"), None),
    ],
    ids=["rollout", "stateful", "stop_at"],
)
def test_a_run_whose_term_raised_continues_as_if_it_had_not(tmp_path, monkeypatch, keys, iteration):
    run(tmp_path / "whole", "max_iterations=4", *keys)
    monkeypatch.setenv(RAISES, "1")
    with pytest.raises(FileNotFoundError) as raised:
        run(tmp_path / "halves", "max_iterations=4", *keys)
    shown = "".join(traceback.format_exception(raised.value))
    assert "in raises_at" in shown and f"Continue with resume={tmp_path / 'halves'}" in shown
    assert iteration in (None, Checkpoint(tmp_path / "halves").contents["progress"]["iterations"])

    monkeypatch.delenv(RAISES)
    resume(tmp_path / "halves")
    assert learnt(tmp_path / "halves") == learnt(tmp_path / "whole")
    curves = [Checkpoint(tmp_path / n).contents["progress"]["curves"] for n in ("halves", "whole")]
    assert curves[0] == curves[1]


@needs_sighup
def test_a_run_under_nohup_goes_on(tmp_path):
    usual = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        assert run(tmp_path, term("bell", "signal_at", step=2, name="SIGHUP"))["iterations"] == 2
    finally:
        signal.signal(signal.SIGHUP, usual)


@needs_sighup
def test_a_run_whose_terminal_is_closed_saves(tmp_path):
    window, terminal = os.openpty()
    # The session's leader takes the first terminal that it opens, and is hung up on with it.
    in_terminal = (
        "import os, signal, sys; os.login_tty(0);"
        "signal.signal(signal.SIGHUP, signal.SIG_DFL);"  # The tests may be run under nohup.
        "os.execv(sys.executable, sys.argv[1:])"
    )
    keys = ["task=toy", "run_dir=run", "max_iterations=9", reward("waits_at", step=8)]
    process = subprocess.Popen(
        [sys.executable, "-c", in_terminal, sys.executable, SCRIPTS / "train.py", *keys],
        stdin=terminal,
        cwd=tmp_path,
        env=os.environ | toy_extension(tmp_path / "toy") | {"TERM": "xterm"},
    )
    os.close(terminal)
    try:
        shown = b""
        while b"waiting" not in shown:
            shown += os.read(window, 4096)
        os.close(window)
        assert process.wait(60) == 128 + signal.SIGHUP
    finally:
        process.kill()
    assert Checkpoint(tmp_path / "run").path.name == "model_2.pt"
