"""Our model against the published URDF, which is read here without MuJoCo."""

from xml.etree import ElementTree

import numpy as np
import pytest
import torch
from trimesh.transformations import euler_matrix, rotation_matrix

from quadruped import assert_rows, everyone, make_quadruped, place


@pytest.fixture(scope="module")
def env():
    with make_quadruped() as env:
        yield env


@pytest.fixture(scope="module")
def urdf(reference_urdf):
    return ElementTree.parse(reference_urdf("anymal_c")).getroot()


def numbers(element, name):
    return np.array(("0 0 0" if element is None else element.get(name, "0 0 0")).split(), float)


def link_pose(urdf, link, angles):
    joint = next(
        (joint for joint in urdf.findall("joint") if joint.find("child").get("link") == link), None
    )
    if joint is None:
        return np.eye(4)
    pose = euler_matrix(*numbers(joint.find("origin"), "rpy"))
    pose[:3, 3] = numbers(joint.find("origin"), "xyz")
    if joint.get("type") == "revolute":
        pose = pose @ rotation_matrix(angles[joint.get("name")], numbers(joint.find("axis"), "xyz"))
    return link_pose(urdf, joint.find("parent").get("link"), angles) @ pose


def pose_robot(env, angles):
    place(env, pos=(0.0, 0.0, 0.0))
    env.scene["robot"].write_joint_state(
        torch.as_tensor(angles, dtype=torch.float32), 0.0, everyone(env)
    )
    env.scene.forward(everyone(env))
    return env.scene["robot"]


@pytest.mark.parametrize("seed", range(5))
def test_feet_mass_and_centre_of_mass_are_the_urdfs(env, urdf, seed):
    values = np.random.default_rng(seed).uniform(-1.5, 1.5, 12)
    robot = pose_robot(env, values)
    angles = dict(zip(robot.joint_names, values, strict=True))
    for foot in robot.find("body", ".*_FOOT"):
        assert_rows(
            robot.data.body_pos_w[:, foot],
            link_pose(urdf, robot.body_names[foot], angles)[:3, 3],
            1e-4,
        )

    moment = np.zeros(4)
    for link in urdf.findall("link[inertial]"):
        centre = link_pose(urdf, link.get("name"), angles) @ [
            *numbers(link.find("inertial/origin"), "xyz"),
            1,
        ]
        moment += float(link.find("inertial/mass").get("value")) * centre
    assert env.sim.model.body_mass.sum() == pytest.approx(moment[3], rel=1e-4)
    assert_rows(env.sim.subtree_com[:, 0], moment[:3] / moment[3], 1e-3)


def test_joint_limits_are_the_urdfs(env, urdf):
    robot = env.scene["robot"]
    limits = [urdf.find(f"joint[@name='{name}']/limit") for name in robot.joint_names]
    expected = [[float(limit.get(end)) for end in ("lower", "upper")] for limit in limits]
    assert_rows(robot.data.joint_pos_limits, expected, 1e-4)


def test_the_published_figures_hold_without_the_urdf(env):
    robot = pose_robot(env, 0.0)
    corners = [[0.44775 * x, 0.30116 * y, -0.62297] for x in (1, -1) for y in (1, -1)]
    assert_rows(robot.data.body_pos_w[:, robot.find("body", ".*_FOOT")], corners)
    assert env.sim.model.body_mass.sum() == pytest.approx(52.135, abs=0.01)
    assert env.sim.model.actuator_forcerange.tolist() == [[-80, 80]] * 12


def test_feet_shanks_thighs_and_trunk_meet_the_ground(env):
    model, robot = env.sim.model, env.scene["robot"]
    solid = model.geom_bodyid[(model.geom_contype & model.geom("ground").conaffinity) > 0]
    expected = [
        robot.ids["body"][body] for body in robot.find("body", ["base", ".*_(FOOT|SHANK|THIGH)"])
    ]
    assert set(solid) == {0, *expected}
