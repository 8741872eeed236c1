"""`deploy` and `plot-deploy`. The only arm that is ever connected to is a server of the tests."""

import io
import os
import re
import signal
import subprocess
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import franky_server
from franky_server import HOST
from tenonlab_cli.main import main
from tenonlab_deploy import Skill, __main__, command
from tenonlab_deploy.geometry import describe, displaced, make_pose
from tenonlab_deploy.log import read_log
from tenonlab_deploy.socket_pose import parse_socket_pose
from tenonlab_tasks.assembly.evaluation import traces
from tenonlab_tasks.assembly.rehearsal import episodes
from toy_arm import HAND_DOWN, SOCKET, StraightIn, ToyArm

POSE = "--socket_pose", "0.5", "-1e-9", "0.1", "0", "0", "0"
FRANKA = "--robot", "franka", "--host", HOST


@pytest.fixture(scope="module")
def run_dir(tmp_path_factory):
    """An untrained policy of two parts, which gives up after a second."""
    folder = tmp_path_factory.mktemp("deploy") / "run"
    overrides = f"""task=assembly run_dir={folder} task.assembly_id=[round_peg,rectangular_peg]
        num_envs=2 max_iterations=0 sim.threads=1 task.episode_length_s=1
        task.evaluation.episodes=2 ~task.evaluation.watchers.plot"""
    assert main(["train", *overrides.split()]) == 0
    return folder


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def arm(monkeypatch):
    """Stands in for the Franka, with a skill that seats."""
    arm = ToyArm()
    arm.facts = lambda: {"reflex": "above 60 N"}
    arm.warnings = lambda: ["No grasp."]
    monkeypatch.setattr(command, "_connect", lambda *_: arm)
    monkeypatch.setattr(command, "Skill", lambda *_: StraightIn())
    return arm


def type_in(monkeypatch, text, is_terminal=True):
    keyboard = io.StringIO(text)
    keyboard.isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stdin", keyboard)


@pytest.fixture(params=["tenonlab deploy", "python -m tenonlab_deploy"])
def deploy(request):
    if request.param == "tenonlab deploy":
        return lambda *arguments: main(["deploy", "run", *arguments])
    return lambda *arguments: __main__.main(["run", *arguments])


@pytest.mark.parametrize(
    ("typed", "is_terminal"), [("\n", True), ("no\n", True), ("", True), ("y\n", False)]
)
def test_nothing_moves_without_a_yes_at_a_terminal(
    typed, is_terminal, deploy, arm, monkeypatch, capsys
):
    type_in(monkeypatch, typed, is_terminal)
    assert deploy(*FRANKA, *POSE) == 2
    out, err = capsys.readouterr()
    assert "Nothing has moved" in err
    assert not arm.calls and not os.listdir()  # noqa: PTH208
    for line in ("tool at start:  xyz 0.5000 0.0000 0.1700 m", "above 60 N", "warning: No grasp."):
        assert line in out


def test_the_status_tells_seated_from_failed_and_each_run_has_its_log(deploy, arm, monkeypatch):
    type_in(monkeypatch, "Y\n")
    assert deploy(*FRANKA, *POSE) == 0
    arm.floor = arm.pose[2, 3] + 0.01
    arm.pose[2, 3] += 0.03
    assert deploy(*FRANKA, *POSE, "--yes") == 1
    logs = sorted(Path("deployments").iterdir())
    assert [read_log(log).status for log in logs] == ["seated", "failed"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--robot", "franka", *POSE], "--host is missing"),
        (["--robot", "franka", "--host", "", *POSE], "no address"),
        (["--robot", "franka", "--host", "HOST", *POSE], "no address"),
        ([*FRANKA], "--socket_pose is missing"),
        ([*FRANKA, "--socket_pose", "500,0,100,0,0,0"], "not millimetres"),
        ([*FRANKA, "--socket_pose", "0.5 0 0.1 180 0 0"], "would have to turn"),
        ([*FRANKA, *POSE, "--log", "."], "exists"),
        ([*FRANKA, *POSE, "--read"], "leave out --socket_pose"),
        ([*FRANKA, *POSE, "--seed", "0"], "--seed is for --robot sim"),
        (["--robot", "sim", "--host", HOST], "--host is for --robot franka"),
        (["--robot", "sim", "--episodes", "0"], "above 0"),
        (["--robot", "sim", "--episodes", "2", "--log", "a.jsonl"], "one episode's file"),
    ],
)
def test_a_mistake_moves_nothing(arguments, cause, arm, refusal):
    assert cause in refusal("deploy", "run", *arguments, "--yes")
    assert not arm.calls


def test_without_the_extra_it_says_what_to_install(run_dir, refusal, monkeypatch):
    monkeypatch.setitem(sys.modules, "franky", None)
    monkeypatch.delitem(sys.modules, "tenonlab_deploy.franka", raising=False)
    assert "franky-control" in refusal("deploy", run_dir, "--part", "round_peg", *FRANKA, *POSE)


def test_read_gives_the_socket_of_a_seated_plug_and_the_push(arm, capsys):
    socket = displaced(SOCKET, np.array([0, 0, 0, 0.1, 0.2, 0.3]))
    arm.pose = socket @ StraightIn.grasp

    def push_and_then_interrupt(_):
        if arm.wrench[2] > 3:
            raise KeyboardInterrupt
        arm.wrench[2] += 3

    with mock.patch.object(command.time, "sleep", push_and_then_interrupt):
        assert main(["deploy", "run", *FRANKA, "--read"]) == 130
    out = capsys.readouterr().out
    assert "wrench: +0.00 +0.00 +3.00 N" in out and not arm.calls
    copied = re.search(r"socket: .*", out)[0].split()
    assert parse_socket_pose(copied, StraightIn.grasp) == pytest.approx(socket, abs=2e-4)


_WITHOUT_TORCH = """
import sys
for name in ("torch", "mujoco", "warp", "matplotlib", "scipy"):
    sys.modules[name] = None
from tenonlab_cli.main import main
sys.exit(main(sys.argv[1:]))
"""


def test_on_a_franka_it_needs_no_torch_and_sigterm_stops_the_arm(run_dir):
    pytest.importorskip("franky_sim")
    skill = Skill(run_dir, "round_peg")
    socket = make_pose([0.5, 0.1, 0.1], HAND_DOWN) @ np.linalg.inv(skill.grasp)
    pose = re.findall(r"-?\d+\.\d+", describe(socket))
    arguments = ["deploy", run_dir, "--part", "round_peg", *FRANKA, "--socket_pose", *pose]
    log = Path("log.jsonl")
    with franky_server.running() as server:
        server.tell(slowdown=5)  # A busy machine may then hold the loop up for a third of a second.
        with subprocess.Popen(
            [sys.executable, "-c", _WITHOUT_TORCH, *arguments, "--log", log, "--yes"],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        ) as process:
            while process.poll() is None and not (log.exists() and "approach" in log.read_text()):
                server.tell()
            heard = server.tell()
            process.terminate()
            out, _ = process.communicate()
        assert process.returncode == 128 + signal.SIGTERM, out
        assert heard["moving"] and not server.tell()["moving"]
    assert skill.limits.force_limit < heard["force_thresholds"][0] <= skill.limits.peak_force_limit
    assert "This skill asks for 3,000 N/m" in out
    assert (read_log(log).status, read_log(log).reason) == ("interrupted", "SIGTERM")


def rehearsal(run_dir, *arguments):
    return main(["deploy", str(run_dir), "--robot", "sim", "--part", "rectangular_peg", *arguments])


def test_a_rehearsal_is_logged_and_plotted_beside_simulated_episodes(run_dir, capsys):
    assert rehearsal(run_dir, "--episodes", "2", "--seed", "3") == 0
    assert "0.000 of 2 episodes" in capsys.readouterr().out
    assert rehearsal(run_dir, "--seed", "4", "--log", "a$x^$.jsonl") == 1
    assert "time-out" in capsys.readouterr().err
    (same,) = run_dir.glob("deployments/*_sim_4.jsonl")
    log = read_log("a$x^$.jsonl")
    assert np.array_equal(read_log(same).wrench, log.wrench)

    with mock.patch.object(traces, "trace_figure", wraps=traces.trace_figure) as drawn:
        beside = [
            "--beside",
            str(run_dir),
            "seed=1",
            "--episodes",
            "3",
            "task.episode_length_s=0.4",
        ]
        assert main(["plot-deploy", "a$x^$.jsonl", *beside]) == 0
    assert Path("a$x^$.png").read_bytes().startswith(b"\x89PNG")
    logged, simulated = drawn.call_args.args
    assert list(logged) == ["a$x^$: failed"] and len(simulated) == 3
    for trace, seconds in [(*logged.values(), 1.0), *((each, 0.4) for each in simulated)]:
        assert trace.time[[0, -1]] == pytest.approx([0, seconds], abs=0.01)
        assert -0.0151 < trace.depth[0] < -0.0049  # Both start 5 to 15 mm above the rim.
        assert trace.seat_depth == pytest.approx(Skill(run_dir, "rectangular_peg").part.depth)

    depth_axes, force_axes = traces.trace_figure(logged, simulated).axes
    in_skill = log.phase == "skill"
    assert depth_axes.lines[3].get_ydata() == pytest.approx(1000 * log.depth[in_skill])
    assert force_axes.lines[3].get_ydata() == pytest.approx(log.force[in_skill])
    assert "(mm)" in depth_axes.get_ylabel() and "(N)" in force_axes.get_ylabel()


@pytest.mark.parametrize(("truly_seated", "status"), [(True, 0), (False, 1)])
def test_a_rehearsal_succeeds_only_if_the_verdict_is_true(truly_seated, status, run_dir):
    report = episodes.Report(
        "", [episodes.Episode(0, truly_seated, "seated", "it rests", 9.0, 5.0)]
    )
    with mock.patch.object(episodes, "rehearse", return_value=report):
        assert rehearsal(run_dir) == status


def test_a_plot_refuses_the_wrong_files_and_replaces_none(run_dir, arm, refusal):
    assert main(["deploy", "run", *FRANKA, *POSE, "--yes", "--log", "a.jsonl"]) == 0
    Path("a.png").write_text("mine")
    assert "left as it is" in refusal("plot-deploy", "a.jsonl")
    assert "is no log" in refusal("plot-deploy", run_dir / "summary.json")
    assert "needs --beside" in refusal("plot-deploy", "a.jsonl", "--episodes", "2")
    beside = "--plot", "b.png", "--beside", run_dir
    assert "did not train on the part 'pin'" in refusal("plot-deploy", "a.jsonl", *beside)
    assert Path("a.png").read_text() == "mine"


def test_many_logs_are_coloured_by_kind_and_the_rare_one_lies_on_top(arm):
    assert main(["deploy", "run", *FRANKA, *POSE, "--yes", "--log", "real.jsonl"]) == 0
    rehearsed = [f"{seed}.jsonl" for seed in range(9)]
    for name in rehearsed:
        Path(name).write_text(Path("real.jsonl").read_text().replace(f"franka at {HOST}", "sim"))
    with mock.patch.object(traces, "trace_figure", wraps=traces.trace_figure) as drawn:
        assert main(["plot-deploy", "real.jsonl", *rehearsed]) == 0
    logged, _ = drawn.call_args.args
    assert list(logged) == ["9 of pin on sim: seated", f"1 of pin on franka at {HOST}: seated"]
    log = read_log("real.jsonl")
    with_a_break = [*log.depth[log.phase == "skill"], np.nan]
    np.testing.assert_array_equal(logged["9 of pin on sim: seated"].depth, 9 * with_a_break)


def test_the_driver_of_the_manual_seats_a_part(monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "deploy.md").read_text(encoding="utf-8")
    example = {}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], example)

    toy = ToyArm(friction=(2.0, 0.2))
    clock = mock.Mock(now=0.0)
    clock.monotonic = lambda: clock.now
    clock.sleep = lambda seconds: setattr(clock, "now", clock.now + seconds)
    makers_library = mock.Mock(
        error=lambda: "",
        tool_pose=lambda: toy.pose.tolist(),
        wrench=lambda: toy.wrench.tolist(),
        begin_impedance=lambda stiffness, damping, error_clip: toy.start(
            mock.Mock(rate=15, stiffness=stiffness, error_clip=error_clip)
        ),
        set_target=toy.follow,
        end_impedance=toy.stop,
    )
    example |= {"time": clock, "Skill": lambda _: StraightIn()}
    type_in(monkeypatch, "y\n")
    assert example["seat"](makers_library, "run", SOCKET, "log.jsonl").status == "seated"
    assert np.diff(read_log("log.jsonl").time) == pytest.approx(1 / 15)
    assert toy.calls[-1] == "stop"
