"""A robot's `tool`, and what its arm can reach."""

import mujoco
import numpy as np
import pytest

from tenonlab.base.errors import ConfigError, FileError
from tenonlab.base.schema import parse
from tenonlab.sim.blueprint import Blueprint
from tenonlab.sim.cfg import EntityCfg, PhysicsCfg, SimCfg
from tenonlab.sim.reach import LIMIT_MARGIN, Copies, Reach

FRANKA = "package://tenonlab_tasks/robots/franka.xml"
SITE = "robot/fingertip"
# As Menagerie's grippers: fingers on a tendon and an equality, with an actuator and a keyframe.
WITH_FINGERS = """<mujoco><worldbody><body name="arm" pos="0 0 1"><joint name="lift" axis="0 1 0"/>
<geom size=".05"/><body name="hand" pos=".5 0 0"><geom size=".02" mass="1"/>
  <body name="left"><joint name="left" type="slide"/><geom size=".01"/></body>
  <body name="right"><joint name="right" type="slide"/><geom size=".01"/></body>
  <body name="middle" pos=".1 0 0"/>
</body></body></worldbody>
<tendon><fixed name="both"><joint joint="left" coef="1"/><joint joint="right" coef="1"/></fixed>
</tendon><equality><joint joint1="left" joint2="right"/></equality>
<actuator><position tendon="both"/></actuator>
<keyframe><key name="home" qpos="0.25 0.04 0.04" ctrl="1"/></keyframe></mujoco>"""
LOST_MESH = """<robot name="r"><link name="base"/><link name="arm"><inertial><mass value="1"/>
<inertia ixx="1" iyy="1" izz="1" ixy="0" ixz="0" iyz="0"/></inertial>
<collision><geometry><mesh filename="gone.stl"/></geometry></collision>
<collision><geometry><box size="1 1 1"/></geometry></collision></link>
<joint name="j" type="continuous"><parent link="base"/><child link="arm"/></joint></robot>"""


def model_of(**keys):
    blueprint = Blueprint(1, PhysicsCfg(), SimCfg())
    blueprint.add_entity("robot", parse(EntityCfg, keys))
    return blueprint.compile()


def saved(folder, text):
    (folder / "model").write_text(text)
    return str(folder / "model")


def pose_at(model, qpos):
    data = mujoco.MjData(model)
    data.qpos = qpos
    mujoco.mj_kinematics(model, data)
    quat = np.empty(4)
    mujoco.mju_mat2Quat(quat, data.site(SITE).xmat)
    return np.concatenate([data.site(SITE).xpos, quat])


@pytest.mark.parametrize(("link", "x"), [("hand", 0.1), ("middle", 0.0)])
def test_a_tool_replaces_the_files_fingers_and_its_wrist_feels_its_mass(link, x, tmp_path, caplog):
    tool = {"link": link, "pos": [x, 0, 0], "rpy_degrees": [0, 90, 0], "mass": 2.0}
    model = model_of(model=saved(tmp_path, WITH_FINGERS), keyframe="home", tool=tool)
    assert "left, right move beyond `tool.link`" in caplog.text
    assert model.nq == 1 and model.key(0).qpos == pytest.approx([0.25])

    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    site = data.site(SITE)
    assert site.xpos == pytest.approx([0.6, 0, 1])
    assert site.xmat.reshape(3, 3)[:, 2] == pytest.approx([1, 0, 0])
    data.mocap_pos[0] = site.xpos
    mujoco.mju_mat2Quat(data.mocap_quat[0], site.xmat)
    mujoco.mj_forward(model, data)
    assert data.qacc == pytest.approx([0], abs=1e-9)
    assert data.sensor("robot/wrist_force").data == pytest.approx([-2 * 9.81, 0, 0])


@pytest.mark.parametrize(
    ("tool", "message"),
    [
        ({"link": "panda_hnad"}, "has no link 'panda_hnad'.*panda_hand"),
        ({"link": "panda_link0"}, "no joint moves 'panda_link0'"),
        ({"link": "panda_hand", "pos": [0, 0, 103.4]}, "Give it in metres"),
    ],
)
def test_a_wrong_tool_is_refused(tool, message):
    with pytest.raises(ConfigError, match=message):
        model_of(model=FRANKA, tool=tool)


def test_without_collisions_a_lost_mesh_is_no_error_and_nothing_collides(tmp_path):
    path = saved(tmp_path, LOST_MESH)
    with pytest.raises(FileError, match="collisions: false"):
        model_of(model=path)
    model = model_of(model=path, collisions=False)
    assert model.ngeom == 1 and not model.geom_contype.any() and not model.geom_conaffinity.any()


@pytest.fixture(scope="module")
def franka():
    home = {"panda_joint2": 0.3, "panda_joint4": -1.9, "panda_joint6": 2.2}
    return model_of(model=FRANKA, joint_pos=home)


def test_the_solver_never_leaves_the_limits_and_reports_its_true_error(franka):
    rng = np.random.default_rng(0)
    targets = np.hstack([rng.uniform(-1, 1, (200, 3)), rng.normal(size=(200, 4))])
    targets[:, 3:] /= np.linalg.norm(targets[:, 3:], axis=1, keepdims=True)
    arms = Copies(franka, SITE, np.tile(franka.key(0).qpos, (200, 1)))
    left = arms.move(targets)

    room = np.minimum(arms.qpos - franka.jnt_range[:, 0], franka.jnt_range[:, 1] - arms.qpos)
    assert room.min() > LIMIT_MARGIN - 1e-6
    assert (room < LIMIT_MARGIN + 1e-6).any(axis=1).sum() > 20
    reached = np.array([pose_at(franka, row)[:3] for row in arms.qpos])
    assert left[:, :3] == pytest.approx(targets[:, :3] - reached, abs=1e-5)


def test_a_posture_is_found_for_any_pose_that_the_arm_can_take(franka):
    reach = Reach(franka, SITE)
    low, high = franka.jnt_range.T
    for qpos in np.random.default_rng(1).uniform(low + 0.3, high - 0.3, (20, 7)):
        pose = pose_at(franka, qpos)
        posture = reach.postures(pose)[0]
        assert pose_at(franka, posture)[:3] == pytest.approx(pose[:3], abs=2e-4)
        assert min((posture - low).min(), (high - posture).min()) > LIMIT_MARGIN - 1e-6


def test_a_miss_says_how_far_short_the_arm_stays_and_which_joint_stops_it(franka):
    reach = Reach(franka, SITE)
    home = pose_at(franka, reach.home)
    assert reach.follow(reach.home, home[None, None]) is None

    far = np.array([3.0, *home[1:]])
    miss = reach.follow(reach.home, np.array([[home, home], [home, far]]))
    assert (miss.count_unreached, miss.path, miss.point) == (1, 1, 1)
    assert 2000 < int(miss.reason.split()[3]) < 2300  # A Panda reaches 0.855 m with its wrist.

    turning = [pose_at(franka, [*reach.home[:6], angle]) for angle in np.arange(0, 9, 0.5)]
    assert "panda_joint7" in reach.follow(reach.home, np.array([turning])).reason
