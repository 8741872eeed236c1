"""Each thing that a URDF can state is honoured, named as ignored, or refused."""

from pathlib import Path
from xml.etree.ElementTree import fromstring

import mujoco
import numpy as np
import pytest
import torch

from backends import EVERYWHERE, sim_overrides
from tenonlab.base.errors import FileError
from tenonlab.base.origin import Origin
from tenonlab.sim.models.urdf import read_urdf

INERTIAL = '<inertial><mass value="1"/><inertia ixx="0.1" iyy="0.1" izz="0.1"/></inertial>'
TILE = '<collision><geometry><box size="0.4 0.4 0.02"/></geometry></collision>'
WEIGHTLESS = "task.physics.gravity=[0,0,0]"


def limb(name, inside="", kind="revolute", parent="base", link=INERTIAL):
    """A joint, and the link `<name>_link` that it moves."""
    ends = f'<parent link="{parent}"/><child link="{name}_link"/>'
    joint = f'<joint name="{name}" type="{kind}">{ends}{inside}</joint>'
    return f'{joint}<link name="{name}_link">{link}</link>'


def robot(*parts, base=INERTIAL, root="base"):
    return f'<robot name="r"><link name="{root}">{base}</link>{"".join(parts)}</robot>'


def gazebo(inside, reference="base"):
    return f'<gazebo reference="{reference}">{inside}</gazebo>'


def push(env, *torques):
    """The joints' positions after one second."""
    for _ in range(50):
        env.step(torch.tensor([torques], dtype=torch.float32, device=env.device))
    return env.scene["robot"].data.joint_pos[0].tolist()


@pytest.mark.parametrize(
    ("kind", "limit", "bounds", "notice"),
    [
        ("revolute", 'lower="-1" upper="2"', [-1, 2], None),
        ("revolute", 'upper="0.5"', [0, 0.5], "took 0 for the missing"),
        ("prismatic", 'lower="-0.5" upper=""', [-0.5, 0], "took 0 for the missing"),
        ("revolute", 'lower="0" upper="0"', None, "'a' without limits"),
        ("prismatic", "", None, "'a' without limits"),
        ("revolute", 'lower="-inf" upper="inf"', None, None),
        ("revolute", 'lower="-inf" upper="1"', [-np.inf, 1], None),
        ("continuous", 'lower="0" upper="0"', None, None),
        ("continuous", 'lower="-1" upper="1"', None, "a continuous or floating joint has no"),
        ("continuous", 'lower="1" upper="1"', None, "a continuous or floating joint has no"),
        ("spherical", 'lower="-0.4" upper="0.4"', [0, 0.4], None),
        ("spherical", 'lower="-0.1" upper="0.4"', [0, 0.4], "lower limit of the spherical"),
    ],
)
def test_position_limits(load, caplog, capfd, kind, limit, bounds, notice):
    joint = load(robot(limb("a", f"<limit {limit}/>", kind))).joint("a")
    assert (joint.range.tolist() if joint.limited else None) == bounds
    assert notice in caplog.text if notice else not caplog.text
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("effort", "torque", "named"), [(2, 2, False), ("inf", 3, False), (-1, 3, True), (0, 3, True)]
)
def test_only_a_positive_effort_is_a_limit(make, caplog, effort, torque, named):
    env = make(robot(limb("a", f'<limit effort="{effort}"/>', "continuous")), WEIGHTLESS)
    assert push(env, 3) == pytest.approx([torque / 0.1 / 2], rel=0.01)
    assert ("actuators.GROUP.effort_limit" in caplog.text) == named


@pytest.mark.parametrize("place", EVERYWHERE)
def test_a_lock_and_a_mimic_hold_under_load(make, place):
    finger = '<inertial><mass value="0.02"/><inertia ixx="1e-5" iyy="1e-5" izz="1e-5"/></inertial>'
    mimic = '<mimic joint="leader" multiplier="-2" offset="0.01"/>'
    text = robot(
        limb("locked", '<limit lower="0.5" upper="0.5"/>'),
        limb("leader", "", "prismatic", link=finger),
        limb("follower", mimic, "prismatic", link=finger),
    )
    pose = {"locked": 0.5, "follower": 0.01}
    env = make(text, WEIGHTLESS, *sim_overrides(place)[1:], joint_pos=pose)
    locked, leader, follower = push(env, 20, 10, 5)  # The two forces balance.
    assert locked == pytest.approx(0.5, abs=2e-4)
    assert follower == pytest.approx(0.01 - 2 * leader, abs=1e-3)


@pytest.mark.parametrize(
    ("leader", "follower", "followed"),
    [
        ("revolute", "revolute", "gone"),
        ("revolute", "revolute", "b"),
        ("fixed", "revolute", "a"),
        ("revolute", "spherical", "a"),
    ],
)
def test_a_mimic_that_cannot_hold_is_named(load, caplog, capfd, leader, follower, followed):
    model = load(robot(limb("a", "", leader), limb("b", f'<mimic joint="{followed}"/>', follower)))
    assert model.neq == 0
    assert "ignored the <mimic> of 'b'" in caplog.text
    assert capfd.readouterr() == ("", "")


def test_a_planar_joint_is_limited_alike_in_both_directions(load):
    model = load(robot(limb("a", '<limit lower="-1" upper="2" effort="3"/>', "planar")))
    assert model.jnt_limited.tolist() == [True, True, False]
    assert model.jnt_range[:2].tolist() == [[-1, 2]] * 2
    assert model.jnt_actfrcrange.tolist() == [[-3, 3]] * 3


@pytest.mark.parametrize("root", ["world", "odom"])
def test_a_floating_joint_falls_from_its_origin(make, root):
    free = limb("free", '<origin xyz="0 0 2"/><axis xyz="0 0 0"/>', "floating", root)
    env = make(robot(free, limb("a", parent="free_link"), base="", root=root))
    push(env, 0)
    assert env.scene["robot"].data.root_pos_w[0, 2] == pytest.approx(2 - 9.81 / 2, abs=0.03)


def test_what_is_fixed_to_the_world_link_stays_at_its_origin(make):
    stand = limb("stand", '<origin xyz="1 0 2"/>', "fixed", "world")
    env = make(robot(stand, limb("a", parent="stand_link"), base=INERTIAL + TILE, root="world"))
    push(env, 0)
    assert env.scene["robot"].data.root_pos_w[0].tolist() == [1, 0, 2]
    assert env.sim.model.geom_bodyid.tolist() == [0]


def surface(inside):
    return f"<collision><surface><friction><ode>{inside}</ode></friction></surface></collision>"


@pytest.mark.parametrize(
    ("contact", "tags", "friction"),
    [
        ("", "<mu1>0.25</mu1><mu2> 0,25 </mu2>", 0.25),
        ("", '<mu1 value="0"/>', 0),
        ("", surface("<mu>.5</mu>"), 0.5),
        ('<contact><lateral_friction value="0.1"/></contact>', "", 0.1),
    ],
)
def test_a_link_slides_with_its_stated_friction(contact, tags, friction):
    text = robot(gazebo(tags), base=INERTIAL + TILE + contact)
    spec, sentences = read_urdf(fromstring(text), Path())
    spec.body("base").add_freejoint()
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1], pos=[0, 0, -0.01])
    spec.option.gravity = [6, 0, -8]
    model = spec.compile()
    data = mujoco.MjData(model)
    mujoco.mj_step(model, data, 500)
    assert data.qpos[0] == pytest.approx((6 - 8 * friction) / 2, abs=0.03)
    assert not sentences


def test_a_friction_that_means_never_is_lowered(load, caplog):
    model = load(robot(gazebo('<mu1 value="1e6"/>'), base=INERTIAL + TILE))
    assert model.geom_friction[0, 0] == 2
    assert "lowered the friction of 'base' to 2" in caplog.text


def test_a_gazebo_spring_pulls_to_its_rest_position(make):
    spring = '<springStiffness value="40"/><springReference value="0.3"/>'
    text = robot(limb("a", '<dynamics damping="4"/>'), gazebo(spring, "a"))
    assert push(make(text, WEIGHTLESS), 4) == pytest.approx([0.3 + 4 / 40], abs=1e-3)


@pytest.mark.parametrize(
    ("part", "notice"),
    [
        (limb("a", '<limit velocity="2"/>'), "velocity limit of 'a': a joint may move faster"),
        (limb("a", '<limit jerk="2"/>'), "no key sets: <limit jerk>"),
        (limb("a", "<safety_controller/>"), "<safety_controller>: use the robot's key `soft_joint"),
        (limb("a", '<calibration rising="0.1"/>'), "no key sets: <calibration>"),
        (limb("a", '<orgin xyz="1 0 0"/>'), "<orgin>"),
        (limb("a", '<origin xzy="1 0 0"/>'), "<origin xzy>"),
        (limb("a", link=INERTIAL + TILE.replace("<box", '<sphere radius="1"/><box')), "one shape"),
        (limb("a", link=INERTIAL + "<contact><restitution/></contact>"), "<contact><restitution>"),
        (limb("a", kind="fixed", link=INERTIAL.replace('"1"', '"0"')), "inertia of 'a_link'"),
        ("<transmission/>", "<transmission>: use the robot's key `actuators`"),
        (gazebo('<mu1 value="1"/><mu2 value="0"/>'), "sets: <gazebo><mu2>"),
        (gazebo('<mu1 value="1"/>', "gone"), "<gazebo><mu1>"),
        (gazebo("<selfCollide>true</selfCollide>"), "`self_collisions`"),
        ("<mujoco><compiler/><equality/></mujoco>", "sets: <mujoco><equality>"),
        (f'<link name="stray">{INERTIAL}</link>', "fixed 'base', 'stray' to the world"),
    ],
    ids=lambda value: value[-25:],
)
def test_what_is_dropped_is_named(load, caplog, part, notice):
    load(robot(part))
    assert notice in caplog.text


def test_many_joints_give_one_short_warning(load, caplog):
    inside = '<limit lower="-1" upper="1" velocity="2"/><calibration/>'
    load(robot(*(limb(f"j{index}", inside) for index in range(30))))
    (record,) = caplog.records
    assert record.message.count("\n") == 2
    assert "'j0', 'j1', 'j2' and 27 more" in record.message


@pytest.mark.parametrize(
    ("inside", "message"),
    [
        ('<limit lower="1" upper="-1"/>', "lower limit 1 above its upper, -1"),
        ('<limit upper="-1"/>', "lower limit 0 above its upper, -1"),
        ('<dynamics damping="-1"/>', "damping -1"),
        ('<dynamics friction="-1"/>', "friction -1"),
        ('<limit effort="nan"/>', 'effort="nan"'),
        ('<origin xyz="0 NaN 0"/>', "finite numbers"),
        ('<origin rpy="0 0 1" quat_xyzw="0 0 0 1"/>', "both rpy and quat_xyzw"),
        ('<origin quat_xyzw="0 0 0 0"/>', "no rotation"),
    ],
)
def test_nonsense_is_refused_unless_a_run_was_stored_with_it(
    load, caplog, monkeypatch, tmp_path, inside, message
):
    monkeypatch.chdir(tmp_path)  # MuJoCo logs a NaN to a file in the working folder.
    text = robot(limb("a", inside))
    with pytest.raises(FileError, match=f"robot.urdf.*joint 'a' .*{message}"):
        load(text)
    with Origin(stored_in=tmp_path / "run").in_force():
        assert not load(text).joint("a").limited
    assert message in caplog.text


@pytest.mark.parametrize(
    ("part", "message"),
    [
        (limb("a", '<axis xyz="0 0 0"/>'), "joint 'a' has the axis 0 0 0"),
        (limb("a", '<limit lower="-pi" upper="1"/>'), "joint 'a' has <limit lower=\"-pi\">"),
        (limb("a", kind="floating"), "joint 'a' floats on the link 'base'"),
        (limb("a", kind="fixed").replace("a_link", "world"), "'world' is the child of a joint"),
    ],
    ids=lambda value: value[-25:],
)
def test_an_impossible_joint_is_refused_by_name(load, part, message):
    with pytest.raises(FileError, match=message):
        load(robot(part))
