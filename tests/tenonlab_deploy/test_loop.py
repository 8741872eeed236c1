import json
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import toy_arm
from tenonlab_deploy import SetupError, Step
from tenonlab_deploy.driver import ArmFault
from tenonlab_deploy.geometry import make_pose, rotation_from_rpy
from tenonlab_deploy.log import read_log
from tenonlab_deploy.loop import run
from tenonlab_deploy.plan import make_plan
from toy_arm import BIAS, SOCKET, StraightIn, ToyArm

START = StraightIn().start_pose(SOCKET)


@pytest.fixture
def log(tmp_path):
    return tmp_path / "logs" / "run.jsonl"


def deploy(arm, log, skill=None):
    return run(make_plan(skill or StraightIn(), arm, SOCKET), arm, log)


def at_step(count, mishap):
    return ToyArm(on_follow=lambda arm: len(arm.targets) == count and mishap(arm))


def test_it_approaches_tares_seats_and_stops_and_logs_all_of_it(log):
    arm = ToyArm()
    skill = StraightIn()
    assert deploy(arm, log, skill) == ("seated", "it is in")
    assert arm.calls == ["start", *["follow"] * len(arm.targets), "stop"]
    ((pose, tare),) = skill.resets
    assert pose == pytest.approx(START, abs=1e-3)
    assert tare == pytest.approx(BIAS)

    logged = read_log(log)
    assert (logged.status, logged.robot, logged.part) == ("seated", "ToyArm", "pin")
    assert list(dict.fromkeys(logged.phase)) == ["approach", "settle", "skill"]
    assert np.array_equal(logged.target[:-1], arm.targets)
    assert np.isnan(logged.target[-1]).all()
    assert np.array_equal(logged.tool_pose[-1], arm.pose)
    assert np.diff(logged.time) == pytest.approx(1 / 15)
    assert logged.depth[logged.phase == "skill"][0] == pytest.approx(-0.01, abs=1e-3)
    assert logged.force == pytest.approx(0, abs=1e-12)


def test_the_tare_is_a_mean_and_not_the_last_reading(log):
    def shake(arm):
        arm.wrench[0] += (-1) ** len(arm.targets)

    skill = StraightIn()
    deploy(ToyArm(on_follow=shake), log, skill)
    assert skill.resets[0][1] == pytest.approx(BIAS, abs=0.15)


def test_an_arm_that_friction_holds_8_mm_short_is_brought_to_the_start(log):
    skill = StraightIn()
    assert deploy(ToyArm(friction=(5.0, 0.8)), log, skill).status == "seated"
    assert skill.resets[0][0] == pytest.approx(START, abs=0.005)
    assert skill.resets[0][0][:3, 3] == pytest.approx(START[:3, 3], abs=0.001)


def test_the_springs_never_push_harder_than_the_skill_allows(log):
    arm = ToyArm(floor=START[2, 3] - 0.01)
    assert deploy(arm, log, StraightIn(stiffness=3000.0)) == ("failed", "time-out")
    assert read_log(log).force.max() == pytest.approx(30.0)


def wobble(arm):
    arm.pose[0, 3] += 0.001 * (-1) ** len(arm.targets)


def fault(arm):
    raise ArmFault("reflex")


@pytest.mark.parametrize(
    ("arm", "cause"),
    [
        (ToyArm(floor=START[2, 3] + 0.025), "met something"),
        (ToyArm(friction=(20.0, 0.0)), "Look for an obstacle"),
        (ToyArm(on_follow=wobble), "does not come to rest"),
        (at_step(5, fault), "fault: reflex"),
        (at_step(5, lambda arm: arm.wrench.fill(np.nan)), "not finite"),
        (at_step(5, lambda arm: arm.pose.fill(np.inf)), "not finite"),
        (at_step(5, lambda arm: setattr(arm, "time", arm.time + 0.1)), "took 167 ms"),
        (at_step(5, lambda arm: setattr(arm, "time", 100.0)), "clock stands still"),
    ],
)
def test_a_mishap_stops_the_arm_before_the_skill_begins(arm, cause, log):
    skill = StraightIn()
    outcome = deploy(arm, log, skill)
    assert outcome.status == "failed" and cause in outcome.reason
    assert arm.calls[-1] == "stop" and not skill.resets
    assert read_log(log).reason == outcome.reason
    for line in log.read_text().splitlines():
        json.loads(line, parse_constant=pytest.fail)


def test_the_reading_that_ended_a_run_is_logged(log):
    arm = at_step(5, lambda arm: arm.wrench.fill(np.nan))
    deploy(arm, log)
    assert np.isnan(read_log(log).wrench).any(axis=1).tolist() == [False] * 5 + [True]


def test_an_arm_that_was_moved_after_the_plan_is_not_started(log):
    arm = ToyArm()
    plan = make_plan(StraightIn(), arm, SOCKET)
    arm.pose[0, 3] += 0.02
    assert "moved since the plan" in run(plan, arm, log).reason
    assert arm.calls == ["stop"]


def test_a_target_that_is_not_finite_is_never_sent(log):
    arm = ToyArm()
    skill = StraightIn()
    skill.step = lambda *_: Step(np.full((4, 4), np.nan), "running", "")
    assert deploy(arm, log, skill) == ("failed", "a target is not finite")
    assert np.isfinite(arm.targets).all()


def test_a_fault_that_shows_only_in_stopping_is_no_success(log):
    arm = ToyArm()
    arm.stop = lambda: fault(arm)
    assert deploy(arm, log) == ("failed", "it is in; then, in stopping: reflex")


@pytest.mark.parametrize("method", ["start", "follow"])
def test_a_bug_stops_the_arm_and_is_raised(method, log):
    arm = ToyArm()
    setattr(arm, method, lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        deploy(arm, log)
    assert arm.calls[-1] == "stop"
    assert "ZeroDivisionError" in read_log(log).reason


def test_a_full_disk_stops_the_arm(log):
    resource = pytest.importorskip("resource")
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)

    def fill_the_disk(arm):
        resource.setrlimit(resource.RLIMIT_FSIZE, (log.stat().st_size + 10, usual[1]))

    arm = at_step(5, fill_the_disk)
    try:
        outcome = deploy(arm, log)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert outcome.status == "failed" and "the log cannot be written" in outcome.reason
    assert len(read_log(log).time) == 5
    assert arm.calls == ["start", *["follow"] * 5, "stop"]


def test_no_log_replaces_a_file_and_without_one_nothing_moves(tmp_path):
    mine = tmp_path / "mine.jsonl"
    mine.write_text("notes")
    arm = ToyArm()
    for path, cause in [(mine, "exists"), (mine / "below.jsonl", "Cannot write")]:
        with pytest.raises(SetupError, match=cause):
            deploy(arm, path)
    assert not arm.calls and mine.read_text() == "notes"


def test_ctrl_c_stops_the_arm_and_more_of_it_does_not_cut_the_stop_short(log):
    arm = at_step(5, lambda arm: signal.raise_signal(signal.SIGINT))

    def stop():
        signal.raise_signal(signal.SIGINT)
        arm.calls.append("stopped")

    arm.stop = stop
    # A runner in the background starts with Ctrl-C ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            deploy(arm, log)
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, before)
    assert arm.calls == ["start", *["follow"] * 5, "stopped"]
    assert (read_log(log).status, read_log(log).reason) == ("interrupted", "SIGINT")


_SIGNALLED = """
import signal, sys
from tenonlab_deploy.loop import run
from tenonlab_deploy.plan import make_plan
from toy_arm import SOCKET, StraightIn, ToyArm
arm = ToyArm(on_follow=lambda arm: len(arm.targets) == 5 and signal.raise_signal(int(sys.argv[1])))
arm.stop = lambda: print("stopped", flush=True)
run(make_plan(StraightIn(), arm, SOCKET), arm, sys.argv[2])
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize(
    ("name", "printed", "status"),
    [("SIGTERM", "stopped\n", "interrupted"), ("SIGKILL", "", "unfinished")],
)
def test_a_process_that_is_ended_loses_no_line(name, printed, status, log):
    number = int(signal.Signals[name])
    done = subprocess.run(
        [sys.executable, "-c", _SIGNALLED, str(number), log],
        cwd=Path(toy_arm.__file__).parent,
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stdout) == (-number, printed), done.stderr
    logged = read_log(log)
    assert logged.status == status
    assert np.isfinite(logged.target).all(axis=(1, 2)).sum() == 5


def test_only_a_stiff_skill_is_warned_of():
    assert "warning" not in make_plan(StraightIn(), ToyArm(), SOCKET).text()
    text = make_plan(StraightIn(stiffness=3000.0), ToyArm(), SOCKET).text()
    assert "warning: This skill asks for 3,000 N/m" in text
    assert "error clip:     0.01 0.01 0.01 m" in text


def turned(*degrees):
    return make_pose([0, 0, 0], rotation_from_rpy(np.radians(degrees)))


@pytest.mark.parametrize(
    "upright", [(90, 0), (-90, 0), (0, 90), (0, -90), (180, 0)], ids=["+y", "-y", "-x", "+x", "-z"]
)
def test_a_pose_that_forgets_the_files_axis_is_told_the_upright_one(upright):
    skill = StraightIn()
    skill.grasp = np.linalg.inv(turned(*upright, 0)) @ skill.grasp
    assert "warning" not in make_plan(skill, ToyArm(), SOCKET @ turned(*upright, 40)).text()
    try:
        said = make_plan(skill, ToyArm(), SOCKET).text()
    except SetupError as refusal:
        said = str(refusal)
    told = re.search(
        r"opens (\d+) degrees.*roll of (\S+) and a pitch of (\S+)", " ".join(said.split())
    )
    assert tuple(map(int, told.groups())) == (np.abs(upright).max(), *upright)


def test_a_socket_that_leans_is_planned_for_with_a_warning():
    assert "warning" not in make_plan(StraightIn(), ToyArm(), SOCKET @ turned(8, 0, 0)).text()
    assert "opens 30 degrees" in make_plan(StraightIn(), ToyArm(), SOCKET @ turned(30, 0, 0)).text()


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("wrench", np.zeros(3), "driver's wrench must have shape"),
        ("pose", make_pose([550, 40, 200], np.eye(3)), "driver's tool_pose .* not in millimetres"),
        ("pose", SOCKET.T, "driver's tool_pose .* Transpose"),
    ],
)
def test_a_drivers_mistake_is_named_before_the_arm_starts(name, value, cause, log):
    arm = ToyArm()
    setattr(arm, name, value)
    with pytest.raises(SetupError, match=cause):
        deploy(arm, log)
    assert not arm.calls
