"""`Skill` round a graph whose answers are known: its errors, its failures and its bounds."""

import shutil
import subprocess
import sys
from importlib import metadata
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial.transform import Rotation

import tenonlab_deploy
from stub_skill import PART, write_stub
from tenonlab_deploy import SetupError, Skill

RELEASED = Path(__file__).parents[1] / "releases" / "2c07e26"
NOTHING = np.zeros(6)
BIAS = np.array([1.4, -0.4, 1.7, 0.0, 0.45, -0.15])


def pose(position=(0, 0, 0), rotvec=(0, 0, 0)):
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_rotvec(rotvec).as_matrix()
    matrix[:3, 3] = position
    return matrix


SOCKET = pose((0.5, -0.1, 0.3), (0.9, -0.4, 0.3))
OUT = SOCKET[:3, 2]
START = SOCKET @ pose((0, 0, 0.065), (np.pi, 0, 0))


@pytest.fixture(scope="module")
def stub(tmp_path_factory):
    return write_stub(tmp_path_factory.mktemp("run") / "skill.onnx")


def at(*offset, turn=(0, 0, 0)):
    """The tool, so far from its seated pose in the socket's frame."""
    return SOCKET @ pose(offset) @ PART["grasp"] @ pose(rotvec=turn)


def pushed(force):
    return np.concatenate([force * OUT, np.zeros(3)])


def noise(index, size=6):
    return np.random.default_rng(index).normal(0, 0.05, size)


def run(skill, reading, tare=NOTHING):
    """Step until the end, with `reading(index)`. Gives the last index and the last step."""
    skill.reset(SOCKET, START, tare)
    for index in range(200):
        step = skill.step(*reading(index))
        if step.status != "running":
            return index, step
        assert step.reason == ""
    raise AssertionError("it never ended")


def sinking(index):
    return at(0, 0, 0.025 - 1e-4 * index)


def test_the_constants_and_the_start(stub):
    skill = Skill(str(stub.parent))
    assert (skill.rate, skill.stiffness.shape, skill.damping[5]) == (15, (6,), 3)
    assert np.array_equal(skill.grasp, PART["grasp"])
    assert np.allclose(skill.start_pose(SOCKET.tolist()), START, atol=1e-12)


def test_a_running_target_is_the_graphs_and_nothing_is_shared(stub):
    skill = Skill(stub)
    socket, tool, wrench = SOCKET.copy(), START.copy(), BIAS.copy()
    skill.reset(socket, tool, wrench)
    socket[:] = wrench[:] = skill.grasp[:] = skill.stiffness[:] = np.nan
    tool.flags.writeable = False
    first = skill.step(tool, BIAS).target
    assert np.allclose(first, at(0, 0, 0.02), atol=1e-12)
    first[:] = np.nan
    assert np.allclose(skill.step(tool.astype(np.float32), BIAS).target, at(0, 0, 0.02), atol=1e-6)


def test_the_end_stays_and_holds_the_pose_until_a_reset(tmp_path):
    skill = Skill(write_stub(tmp_path / "skill.onnx", seated_after=7))
    for _ in range(2):
        index, step = run(skill, lambda i: (sinking(i), NOTHING))
        assert (index, step.status) == (7, "seated")
        step.target[:] = 0
        later = skill.step(np.full((4, 4), np.nan), pushed(1e3))
        assert later.status == "seated" and np.allclose(later.target, sinking(7))


def test_a_seat_that_was_reached_without_a_touch_says_so(tmp_path):
    skill = Skill(write_stub(tmp_path / "skill.onnx", seated_after=7))
    _, landed = run(skill, lambda i: (sinking(i), BIAS + noise(i) + pushed(8 * (i == 3))), BIAS)
    _, in_air = run(skill, lambda i: (sinking(i), BIAS + 10 * noise(i)), BIAS)
    assert landed.status == in_air.status == "seated"
    assert "nothing was felt" in in_air.reason and "felt" not in landed.reason


FAILURES = {
    "time-out": (75, lambda i: (sinking(i), BIAS + noise(i))),
    "too much force: 200": (4, lambda i: (sinking(i), BIAS + pushed(200 * (i == 4)))),
    "over 45 N for 0.2 s": (12, lambda i: (sinking(i), BIAS + pushed(50 * (i >= 10) + i / 9))),
    "off the socket's axis": (8, lambda i: (at(0.005 * i - 1e-4, 0, 0.025), BIAS)),
    "above the seat": (4, lambda i: (at(0, 0, 0.025 + 0.008 * i), BIAS)),
    "past the seat": (8, lambda i: (at(0, 0, 0.025 - 0.005 * i), BIAS)),
    "turned by 34": (3, lambda i: (at(0, 0, 0.025, turn=(0, 0, 0.2 * i)), BIAS)),
    "pose is not finite": (2, lambda i: (sinking(i) * (np.nan if i == 2 else 1), BIAS)),
    "is no pose": (2, lambda i: (sinking(i) * (i != 2), BIAS)),
    "wrench is not finite": (2, lambda i: (sinking(i), BIAS + (np.inf if i == 2 else 0))),
    "exactly zero": (6, lambda i: (sinking(i), (BIAS + noise(i)) * (i < 6))),
    "readings are frozen": (15, lambda i: (sinking(min(i, 10)), BIAS + noise(min(i, 10)))),
    "pose is frozen": (25, lambda i: (sinking(min(i, 10)), BIAS + noise(i))),
    "wrench is frozen": (15, lambda i: (at(0, 0, 0.025 - 1e-5 * i**2), BIAS + noise(min(i, 10)))),
}


@pytest.mark.parametrize("reason", FAILURES)
def test_each_failure_comes_at_its_step_with_its_reason_and_a_hold_in_the_box(stub, reason):
    when, reading = FAILURES[reason]
    skill = Skill(stub)
    index, step = run(skill, reading, BIAS)
    assert (index, step.status) == (when, "failed") and reason in step.reason
    assert any(np.allclose(step.target, reading(i)[0]) for i in (index, index - 1))
    later = skill.step(START, BIAS)
    assert later[1:] == step[1:] and np.array_equal(later.target, step.target)


def test_readings_that_never_change_are_frozen_with_or_without_a_bias(stub):
    for wrench in (NOTHING, BIAS):
        index, step = run(Skill(stub), lambda _, wrench=wrench: (START, wrench), wrench)
        assert index == 5 and "frozen" in step.reason


def test_frozen_readings_are_not_taken_for_a_plug_at_rest(tmp_path):
    skill = Skill(write_stub(tmp_path / "skill.onnx", seated_after=13))
    assert "frozen" in run(skill, FAILURES["readings are frozen"][1], BIAS)[1].reason


@pytest.mark.parametrize("bias", [NOTHING, BIAS])
def test_a_simulator_without_noise_is_never_frozen(stub, tmp_path, bias):
    def blocked_then_free(index):
        if 10 <= index < 40:
            return sinking(10), bias + pushed(5.0)
        return sinking(index), bias

    def sliding(index):
        return at(1e-4 * index, 0, 0.025), bias + pushed(5.0 * (index > 3))

    at_rest = write_stub(tmp_path / "skill.onnx", step=np.eye(4))
    cases = [(stub, blocked_then_free), (stub, sliding), (at_rest, lambda _: (START, bias))]
    for path, reading in cases:
        assert "time-out" in run(Skill(path), reading, bias)[1].reason


def test_force_counts_after_the_tare_and_a_brief_impact_is_borne(stub):
    heavy = pushed(100.0)

    def reading(index):
        return sinking(index), heavy + pushed(90.0 if index % 4 == 1 else 34.0) + noise(index)

    assert "time-out" in run(Skill(stub), reading, heavy)[1].reason


def assert_bounded(target, tool):
    assert np.array_equal(target[3], [0, 0, 0, 1])
    assert np.allclose(target[:3, :3] @ target[:3, :3].T, np.eye(3), atol=1e-9)
    offset = (target - at(0, 0, 0))[:3, 3] @ SOCKET[:3, :3]
    assert np.clip(offset, *PART["box"]) == pytest.approx(offset, abs=1e-12)
    if tool is not None:
        assert np.linalg.norm((target - tool)[:3, 3]) < 0.03 + 1e-12
        assert Rotation.from_matrix(target[:3, :3] @ tool[:3, :3].T).magnitude() < 0.3 + 1e-9


@given(seed=st.integers(0, 10**6), size=st.sampled_from([0.02, 1.0, 1e30]))
def test_whatever_the_graph_asks_the_target_is_bounded(tmp_path_factory, seed, size):
    random = np.random.default_rng(seed)
    wild = pose(size * random.normal(size=3), Rotation.random(random_state=seed).as_rotvec())
    skill = Skill(write_stub(tmp_path_factory.getbasetemp() / "wild.onnx", step=wild))
    skill.reset(SOCKET, START, NOTHING)
    tool = at(*random.uniform([-0.034, -0.034, -0.01], [0.034, 0.034, 0.054]))
    step = skill.step(tool, NOTHING)
    assert step.status == "running"
    assert_bounded(step.target, tool)


def test_a_graph_that_answers_nan_fails(tmp_path):
    skill = Skill(write_stub(tmp_path / "skill.onnx", step=np.full((4, 4), np.nan)))
    _, step = run(skill, lambda _: (START, NOTHING))
    assert "not finite" in step.reason and np.allclose(step.target, START)


@pytest.mark.filterwarnings("error")
@given(
    position=arrays(float, 3) | st.just(START[:3, 3]),
    rotation=arrays(float, (3, 3)) | st.just(START[:3, :3].round(3)),
    wrench=arrays(float, 6),
)
def test_whatever_is_read_the_target_is_bounded(stub, position, rotation, wrench):
    skill = Skill(stub)
    skill.reset(SOCKET, START, BIAS)
    tool = np.eye(4)
    tool[:3, :3] = rotation
    tool[:3, 3] = position
    for _ in range(7):
        assert_bounded(skill.step(tool, wrench).target, None)


def in_millimetres(matrix):
    scaled = matrix.copy()
    scaled[:3, 3] *= 1000
    return scaled


@pytest.mark.parametrize(
    ("socket", "tool", "wrench", "message"),
    [
        (SOCKET[:3], START, NOTHING, r"socket_pose must have shape \(4, 4\).*\(3, 4\)"),
        (SOCKET, START.ravel(), NOTHING, r"tool_pose must have shape \(4, 4\)"),
        (SOCKET, START, NOTHING[:3], r"wrench must have shape \(6,\)"),
        (SOCKET, START, None, "wrench must be numbers"),
        (SOCKET, [[1, 2], [3]], NOTHING, "tool_pose must be numbers"),
        (SOCKET, START, NOTHING * np.nan, "wrench is not finite"),
        (SOCKET.T, START, NOTHING, "socket_pose.*column-major"),
        (SOCKET, START.T, NOTHING, "tool_pose.*column-major"),
        (SOCKET @ np.diag([1, 1, -1, 1]), START, NOTHING, "left-handed"),
        (SOCKET @ np.diag([0.001] * 3 + [1]), START, NOTHING, "without any scale"),
        (in_millimetres(SOCKET), START, NOTHING, "socket_pose.*millimetres"),
        (SOCKET, in_millimetres(START), NOTHING, "tool_pose.*millimetres"),
        (SOCKET, at(0.05, 0, 0.025), NOTHING, "50.0 mm.*start_pose"),
        (SOCKET, at(0, 0, 0.005), NOTHING, "20.0 mm.*start_pose"),
        (SOCKET, at(0, 0, 0.025, turn=(0, 0, np.pi)), NOTHING, "180.0 degrees"),
    ],
)
def test_a_wrong_reset_is_refused_and_ends_the_run_before_it(stub, socket, tool, wrench, message):
    skill = Skill(stub)
    skill.reset(SOCKET, START, NOTHING)
    with pytest.raises(SetupError, match=message):
        skill.reset(socket, tool, wrench)
    with pytest.raises(SetupError, match="before step"):
        skill.step(START, NOTHING)


def test_a_step_of_the_wrong_shape_is_refused_and_changes_nothing(stub):
    skill = Skill(stub)
    skill.reset(SOCKET, START, NOTHING)
    with pytest.raises(SetupError, match="shape"):
        skill.step(NOTHING, START)
    assert skill.step(START, NOTHING).status == "running"


def test_a_file_that_is_no_skill_is_refused_by_its_cause(stub, tmp_path):
    (tmp_path / "cut.onnx").write_bytes(stub.read_bytes()[:200])
    (tmp_path / "empty.onnx").touch()
    causes = {
        tmp_path / "absent": "There is no",
        tmp_path / ("x" * 5000): "There is no",
        "~nobody-has-this-name": "There is no",
        tmp_path: "holds no skill.onnx",
        tmp_path / "cut.onnx": "damaged",
        tmp_path / "empty.onnx": "no skill",
        RELEASED / "assembly" / "policy.pt": "no skill",
        RELEASED / "walker" / "policy.onnx": "an ONNX model, but no skill",
        write_stub(tmp_path / "a", format_version=3, rate=None): "version 3.*Upgrade",
        write_stub(tmp_path / "b", rate=0): "damaged.*rate",
        write_stub(tmp_path / "c", stiffness=[1, 2]): "damaged.*stiffness",
        write_stub(tmp_path / "d", parts=[]): "damaged",
        write_stub(tmp_path / "e", text="[1"): "damaged",
        write_stub(tmp_path / "f", text="[]"): "damaged",
    }
    for path, cause in causes.items():
        with pytest.raises(SetupError, match=cause):
            Skill(path)
    with pytest.raises(SetupError, match=r"no part 'peg'.*'pin'"):
        Skill(stub, part="peg")


def test_a_copy_of_the_folder_runs_with_numpy_and_onnx_runtime_alone(stub, tmp_path):
    shutil.copytree(Path(tenonlab_deploy.__file__).parent, tmp_path / "tenonlab_deploy")
    shutil.copy(stub, tmp_path)
    for package in map(metadata.distribution, ("numpy", "onnxruntime")):
        for name in {file.parts[0] for file in package.files} - {".."}:
            (tmp_path / name).symlink_to(package.locate_file(name))
    program = """
import importlib.util, numpy as np
from tenonlab_deploy import Skill
assert not importlib.util.find_spec("torch") and not importlib.util.find_spec("tenonlab")
skill = Skill("skill.onnx")
start = skill.start_pose(np.eye(4))
skill.reset(np.eye(4), start, np.zeros(6))
print(skill.step(start, np.zeros(6)).status)
"""
    command = [sys.executable, "-E", "-S", "-B", "-c", program]  # -S leaves site-packages out.
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (result.stdout, result.stderr) == ("running\n", "")
