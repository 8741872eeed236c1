"""The driver, through franky and libfranka, against franky-sim's server."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import franky_server
from franky_server import HOST
from tenonlab_deploy import SetupError
from tenonlab_deploy.driver import ArmFault, Impedance
from tenonlab_deploy.geometry import displaced, make_pose
from tenonlab_deploy.log import read_log
from tenonlab_deploy.loop import run
from tenonlab_deploy.plan import make_plan
from toy_arm import StraightIn

franky = pytest.importorskip("franky")
pytest.importorskip("franky_sim")

from tenonlab_deploy.franka import FrankaDriver, wrench_on_tool  # noqa: E402

GAINS = Impedance(
    rate=15.0,
    stiffness=np.array([500.0, 700, 900, 20, 30, 40]),
    damping=np.array([150.0, 170, 190, 2, 3, 4]),
    error_clip=np.array([0.02, 0.02, 0.02, 0.1, 0.1, 0.1]),
)


@pytest.fixture(scope="module")
def _server():
    with franky_server.running() as server:
        yield server


@pytest.fixture
def server(_server):
    _server.renew()
    with franky_server.same_priority():
        yield _server


@pytest.fixture
def driver(server):
    driver = FrankaDriver(HOST, 60.0, realtime=False, simulated=True)
    yield driver
    driver.stop()


def commanded_wrench(driver):
    """What the joint torques that reach the arm amount to, at the tool."""
    robot = driver._robot
    state = robot.state
    jacobian = robot.model.zero_jacobian(franky.Frame.EndEffector, state)
    return np.linalg.lstsq(jacobian.T, state.tau_J_d - robot.model.coriolis(state))[0]


def test_a_table_that_the_hand_presses_on_pushes_it_up():
    hand_down = make_pose([0.5, 0, 0.2], np.diag([1, -1, -1]))
    presses_along_its_z = np.array([0, 0, 10.0, 0, 0, 0])
    assert wrench_on_tool(presses_along_its_z, hand_down, np.eye(4)) == pytest.approx(
        [0, 0, 10, 0, 0, 0]
    )
    # With K at a plug's end 50 mm below the tool, a wall pushes that end along the base's -x.
    plug_end = make_pose([0, 0, 0.05], np.eye(3))
    presses_along_x = np.array([10.0, 0, 0, 0, 0, 0])
    assert wrench_on_tool(presses_along_x, hand_down, plug_end) == pytest.approx(
        [-10, 0, 0, 0, 0.5, 0]
    )


def test_the_wrench_does_not_depend_on_the_stiffness_frame():
    rng = np.random.default_rng(0)
    for _ in range(10):
        tool, k_in_tool = (
            make_pose(rng.normal(size=3), Rotation.from_rotvec(rng.normal(size=3)).as_matrix())
            for _ in range(2)
        )
        force, point = rng.normal(size=(2, 3))  # on the tool, in the base's frame
        k = tool @ k_in_tool
        in_k = -np.ravel([force, np.cross(point - k[:3, 3], force)] @ k[:3, :3])
        expected = [*force, *np.cross(point - tool[:3, 3], force)]
        assert wrench_on_tool(in_k, tool, k_in_tool) == pytest.approx(expected)


def test_a_state_on_the_wire_is_read_column_major_and_its_wrench_turned(server, driver):
    # The tool's x is the base's y, its y the base's z, and its z the base's x.
    columns = [0, 1, 0, 0, 0, 0, 1, 0, 1, 0, 0, 0, 0.5, 0.125, 0.25, 1]
    server.tell(state={"O_T_EE": columns, "K_F_ext_hat_K": [1, 2, 3, 4, 5, 6]})
    reading = driver.read()
    rows = [[0, 0, 1, 0.5], [1, 0, 0, 0.125], [0, 1, 0, 0.25], [0, 0, 0, 1]]
    assert reading.tool_pose == pytest.approx(np.array(rows))
    assert reading.wrench == pytest.approx([-3, -1, -2, -6, -4, -5])
    assert not server.tell()["moving"]


def test_a_real_arm_whose_wrench_is_zero_has_a_fault(server):
    with pytest.raises(ArmFault, match="singularity"):
        FrankaDriver(HOST, 60.0, realtime=False).read()


def test_the_arm_gets_the_six_gains_the_clip_and_the_thresholds(server, driver):
    server.tell(frozen=True)
    pose = driver.read().tool_pose
    driver.start(GAINS)
    heard = server.tell()
    assert heard["force_thresholds"][:3] == [60] * 3
    assert min(heard["torque_thresholds"][:4]) > 60 * 0.8  # That force, at the arm's reach.

    # Each axis is turned differently, so a quaternion in the wrong order would show.
    small = np.array([0.01, -0.01, 0.005, 0.05, -0.03, 0.02])
    large = np.array([0.2, 0, -0.2, 0, 0, 0.5])
    for error, expected in [(small, [5, -7, 4.5, 1, -0.9, 0.8]), (large, [10, 0, -18, 0, 0, 4])]:
        for _ in range(4):
            driver.follow(displaced(pose, error))
        assert commanded_wrench(driver) == pytest.approx(expected, rel=0.01, abs=0.02)

    speeds = np.array([0.05, 0.03, 0, -0.04, 0.2, 0.1, -0.2])
    server.tell(joint_speeds=speeds.tolist())
    for _ in range(4):
        driver.follow(pose)
    jacobian = driver._robot.model.zero_jacobian(franky.Frame.EndEffector, driver._robot.state)
    expected = -GAINS.damping * (jacobian @ speeds)
    assert commanded_wrench(driver) == pytest.approx(expected, rel=0.02, abs=0.03)
    server.tell(joint_speeds=[0] * 7)


def test_after_a_late_step_it_does_not_hurry(server, driver):
    driver.start(GAINS)
    began = driver.read()
    while driver.read().time < began.time + 0.25:
        server.tell()
    for _ in range(4):
        driver.follow(began.tool_pose)
    assert driver.read().time - began.time > 0.25 + 2.9 / GAINS.rate


def test_the_loop_brings_the_arm_with_its_friction_to_the_start_and_on(server, driver, tmp_path):
    skill = StraightIn()
    skill.rate = 4.0  # A busy machine may then hold the loop up for a quarter of a second.
    socket = displaced(make_pose([0.6, 0.02, 0.16], np.eye(3)), np.array([0, 0, 0, 0, 0, 0.2]))
    outcome = run(make_plan(skill, driver, socket), driver, tmp_path / "log.jsonl")
    assert outcome == ("seated", "it is in")
    assert not server.tell()["moving"]
    at_reset = skill.resets[0][0]
    assert at_reset[:3, 3] == pytest.approx([0.6, 0.02, 0.23], abs=0.004)
    assert Rotation.from_matrix(at_reset[:3, :3]).as_euler("xyz")[2] == pytest.approx(0.2, abs=0.04)
    assert np.median(np.diff(read_log(tmp_path / "log.jsonl").time)) == pytest.approx(0.25, rel=0.1)


def test_a_motion_that_the_arm_ends_is_a_fault(server, driver):
    driver.start(GAINS)
    pose = driver.read().tool_pose
    server.tell(trip=True)
    with pytest.raises(ArmFault, match="preempted"):
        for _ in range(100):
            driver.follow(pose)


def test_it_warns_of_a_missing_grasp_and_of_another_tool_frame(server, driver):
    assert "no grasp" in str(driver.warnings())
    assert "end effector frame" not in str(driver.warnings())
    server.tell(state={"F_T_EE": np.eye(4).ravel().tolist()})
    assert "end effector frame" in str(driver.warnings())


def test_a_lost_arm_is_a_fault_and_then_cannot_be_connected_to(server):
    driver = FrankaDriver(HOST, 60.0, realtime=False, simulated=True)
    driver.start(GAINS)
    pose = driver.read().tool_pose
    server.kill()  # The lock on its port is still held.
    with pytest.raises(ArmFault):
        for _ in range(100):
            driver.follow(pose)
    with pytest.raises(SetupError, match="activate FCI"):
        FrankaDriver(HOST, 60.0, realtime=False)
