import sys

import mujoco
import numpy as np
import pytest
import torch

from tenonlab import ConfigError
from tenonlab.base.schema import parse
from tenonlab.config.compose import compose
from tenonlab.math.rotation import quat_from_rotvec, quat_mul
from tenonlab.sim.cfg import PhysicsCfg, SceneCfg, SimCfg
from tenonlab.sim.inverse_kinematics import InverseKinematics
from tenonlab.sim.scene import Component, Scene
from tenonlab.sim.selection import SceneEntityCfg
from toy import make_toy

ALL = torch.ones(3, dtype=torch.bool)
ARM = """<mujoco><worldbody><body name="trunk" pos="0 0 1"><geom size="0.1" pos="0.05 0 0"/>
  <body name="upper" pos="0.2 0 0"><joint name="shoulder" axis="0 1 0" range="-90 90"/>
    <geom size="0.05" pos="0.1 0 0"/>
    <body name="lower" pos="0.3 0 0"><joint name="elbow" axis="0 0 1"/>
      <geom size="0.05" pos="0.1 0 0"/>
      <site name="hand" pos="0.2 0 0"/></body></body></body></worldbody></mujoco>"""


def build(**entities):
    scene = Scene(
        parse(SceneCfg, {"entities": entities}), PhysicsCfg(gravity=(0, 0, 0)), SimCfg(threads=1), 3
    )
    scene.reset(ALL)
    scene.forward(ALL)
    return scene


@pytest.fixture
def arm(tmp_path):
    (tmp_path / "arm.xml").write_text(ARM)
    return {"model": str(tmp_path / "arm.xml")}


@pytest.fixture(scope="module")
def franka_cfg():
    return compose(["task=assembly"]).resolved["robot"]


def test_frames_and_velocities_agree_with_mujoco(arm):
    scene = build(other=arm | {"pos": [5, 0, 1]}, robot=arm | {"floating": True})
    robot, model = scene["robot"], scene.sim.model
    draw = torch.randn(5, 3, 3, generator=torch.Generator().manual_seed(0))
    robot.write_root_pose(draw[0], quat_from_rotvec(draw[1]), ALL)
    robot.write_root_velocity(draw[2], draw[3], ALL)
    robot.write_joint_state(draw[4, :, :2] / 4, draw[4, :, 1:], ALL)
    scene.forward(ALL)

    data = mujoco.MjData(model)
    data.qpos, data.qvel = scene.sim.qpos[1], scene.sim.qvel[1]
    mujoco.mj_forward(model, data)

    def velocity(body, local):
        result = np.zeros(6)
        mujoco.mj_objectVelocity(
            model, data, mujoco.mjtObj.mjOBJ_XBODY, model.body(f"robot/{body}").id, result, local
        )
        return result

    seen, trunk = robot.data, data.body("robot/trunk")
    for ours, theirs in [
        (torch.cat([seen.root_ang_vel_w[1], seen.root_lin_vel_w[1]]), velocity("trunk", 0)),
        (torch.cat([seen.root_ang_vel_b[1], seen.root_lin_vel_b[1]]), velocity("trunk", 1)),
        (torch.cat([seen.body_ang_vel_w[1, 2], seen.body_lin_vel_w[1, 2]]), velocity("lower", 0)),
        (seen.root_ang_vel_w, draw[3]),
        (seen.projected_gravity_b[1], trunk.xmat.reshape(3, 3).T @ [0, 0, -1]),
        (seen.body_pos_w[1, 2], data.body("robot/lower").xpos),
        (seen.site_pos_w[1, 0], data.site("robot/hand").xpos),
        (scene["other"].data.joint_pos, np.zeros((3, 2))),
    ]:
        np.testing.assert_allclose(ours, theirs, atol=1e-5)


def test_selection_by_name_and_pattern(arm):
    scene = build(robot=arm | {"joint_pos": {"elbow": 0.5}, "soft_joint_pos_limit_factor": 0.5})
    chosen = SceneEntityCfg(
        joint_names=["el.*", "shoulder"], body_names=".*er", preserve_order=True
    ).resolved(scene)
    assert scene["robot"].data.joint_pos[0, chosen.joint_ids].tolist() == [0.5, 0.0]
    assert chosen.body_ids == slice(1, 3, 1)
    limits = scene["robot"].data.soft_joint_pos_limits[0]
    np.testing.assert_allclose(limits, [[-np.pi / 4, np.pi / 4], [-np.inf, np.inf]], rtol=1e-6)
    with pytest.raises(ConfigError, match="Did you mean 'robot'"):
        SceneEntityCfg("robt").resolved(scene)


def test_a_servo_gives_its_formula_up_to_its_limit(arm):
    scene = build(
        robot=arm
        | {"actuators": {"all": {"stiffness": 10, "damping": 2, "effort_limit": {"elbow": 3}}}}
    )
    robot = scene["robot"]
    robot.write_joint_state(torch.full((3, 2), 0.1), 0.5, ALL)
    (
        robot.data.joint_pos_target[:],
        robot.data.joint_vel_target[:],
        robot.data.joint_effort_target[:],
    ) = 0.6, 1.5, 0.25
    scene.forward(ALL)
    np.testing.assert_allclose(
        robot.data.applied_torque[0], [10 * 0.5 + 2 * 1.0 + 0.25, 3.0], rtol=1e-6
    )


def test_inverse_kinematics_reaches_the_pose_in_the_masked_envs(franka_cfg):
    scene = build(robot=franka_cfg)
    sim, hand = scene.sim, scene.sim.model.body("robot/panda_hand").id
    pos = torch.tensor([[0.55, -0.06, 0.15], [0.66, 0.06, 0.42], [0.6, 0.0, 0.3]])
    turns = torch.tensor([[0.0, 0.05, 1.8], [0.05, 0.0, -1.8], [0.0, 0.0, 0.0]])
    quat, before = (
        quat_mul(quat_from_rotvec(turns), torch.tensor([0.0, 1.0, 0.0, 0.0])),
        sim.qpos.clone(),
    )
    InverseKinematics(sim, "robot/fingertip")(pos, quat, torch.tensor([True, True, False]))
    scene.forward(ALL)
    np.testing.assert_allclose(scene["robot"].data.site_pos_w[:2, 0], pos[:2], atol=1e-5)
    np.testing.assert_allclose((sim.xquat[:2, hand] * quat[:2]).sum(1).abs(), 1.0, atol=1e-6)
    assert torch.equal(sim.qpos[2], before[2])
    limits = scene["robot"].data.joint_pos_limits
    assert ((limits[..., 0] < sim.qpos) & (sim.qpos < limits[..., 1])).all()


def test_our_franka_matches_the_published_urdf(franka_cfg, reference_urdf):
    """The URDF is read here with plain XML and SciPy, so that nothing of our loader is trusted."""
    from xml.etree import ElementTree

    from scipy.spatial.transform import Rotation

    urdf = ElementTree.parse(reference_urdf("franka")).getroot()
    joints = {joint.get("name"): joint for joint in urdf.findall("joint")}
    chain = [
        *(f"panda_joint{i}" for i in range(1, 8)),
        "panda_hand_joint",
        "panda_fingertip_centered_joint",
    ]
    scene = build(robot=franka_cfg)
    robot, model = scene["robot"], scene.sim.model
    robot.write_joint_state(
        torch.rand(3, 7, generator=torch.Generator().manual_seed(0)) * 4 - 2, 0.0, ALL
    )
    scene.forward(ALL)
    for env in range(3):
        pos, turn = np.zeros(3), Rotation.identity()
        for name, angle in zip(chain, [*robot.data.joint_pos[env].tolist(), 0, 0], strict=True):
            xyz, rpy = (
                np.array(joints[name].find("origin").get(key).split(), float)
                for key in ("xyz", "rpy")
            )
            pos, turn = (
                pos + turn.apply(xyz),
                turn * Rotation.from_euler("xyz", rpy) * Rotation.from_euler("z", angle),
            )
        np.testing.assert_allclose(robot.data.site_pos_w[env, 0], pos, atol=1e-5)
        np.testing.assert_allclose(robot.data.site_mat_w[env, 0], turn.as_matrix(), atol=1e-5)
    for name in chain[:7]:
        limit, joint = joints[name].find("limit"), model.joint(f"robot/{name}")
        assert joint.range.tolist() == [float(limit.get("lower")), float(limit.get("upper"))]
        assert model.jnt_actfrcrange[joint.id, 1] == float(limit.get("effort"))
    assert model.body_mass.sum() == pytest.approx(
        sum(float(m.get("value")) for m in urdf.iter("mass")), rel=1e-4
    )


class Noise(Component):
    def bind(self, scene):
        self.rng = scene.rng
        self.draws = []

    def update(self, dt):
        self.draws.append(self.rng.uniform(0.0, 1.0))

    end_step = update


def test_each_component_and_hook_has_a_seeded_random_stream_of_its_own(monkeypatch):
    monkeypatch.setitem(sys.modules, "noise", sys.modules[__name__])

    def draws(seed):
        noise = "task.scene.components={a: {func: noise.Noise}, b: {func: noise.Noise}}"
        with make_toy(noise, f"seed={seed}") as env:
            env.scene.step(1)
            env.scene.step(1, continued=True, step_dt=0.1)
            env.rng.tick()
            env.scene.step(1)
            return torch.stack(env.scene["a"].draws + env.scene["b"].draws)

    first = draws(seed=1)
    assert len(first.unique()) == first.numel()
    assert torch.equal(first, draws(seed=1)) and not torch.equal(first, draws(seed=2))
