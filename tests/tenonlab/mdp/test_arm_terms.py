"""The terms of arms and loose objects, against MuJoCo's Jacobians and SciPy's rotations."""

import mujoco
import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

import tenonlab
from backends import EVERYWHERE, sim_overrides
from scenes import build
from tenonlab import mdp
from tenonlab.base.errors import ConfigError
from tenonlab.math.rotation import rotvec_from_quat

N = 6
ARM = "task.actions.arm_action.params"
HAND = mdp.SceneEntityCfg("robot", site_names="fingertip")
ASKEW = ["+robot.pos=[0.1,-0.2,0.3]", "+robot.quat=[0.8,0.0,0.36,0.48]"]
ROOT_POS = np.array([0.1, -0.2, 0.3])
ROOT = Rotation.from_quat([0.8, 0.0, 0.36, 0.48], scalar_first=True)
CUBE = "{model: package://tenonlab_tasks/manipulation/cube.xml}"


def make(*overrides, place="cpu", num_envs=N):
    return tenonlab.make("lift", num_envs, [*sim_overrides(place), *overrides])


def bend_the_arms(env):
    robot = env.scene["robot"]
    everyone = torch.ones(N, dtype=torch.bool, device=env.device)
    offsets = torch.rand(N, 7, generator=torch.Generator().manual_seed(0)).to(env.device) - 0.5
    robot.write_joint_state(robot.data.joint_pos[:, :7] + offsets, 0.0, everyone, slice(7))
    env.scene.forward(everyone)


def hand_in_root(env):
    data = env.scene["robot"].data
    pos = ROOT.inv().apply(data.site_pos_w[:, 0].cpu().numpy() - ROOT_POS)
    return pos, ROOT.inv() * Rotation.from_matrix(data.site_mat_w[:, 0].cpu().numpy())


def test_a_quaternion_gives_the_shortest_rotation_vector():
    quats = np.random.default_rng(0).normal(size=(200, 4))
    quats[:50, 1:] *= 1e-6
    expected = Rotation.from_quat(quats, scalar_first=True).as_rotvec()
    assert rotvec_from_quat(torch.tensor(quats)).numpy() == pytest.approx(expected, abs=1e-12)
    assert not rotvec_from_quat(torch.tensor([[0.0, 0, 0, 0], [-1, 0, 0, 0]])).any()


@pytest.mark.parametrize("place", EVERYWHERE)
@pytest.mark.parametrize(("command_type", "rows"), [("pose", 6), ("position", 3)])
def test_an_ik_step_is_damped_least_squares_on_mujocos_jacobian(place, command_type, rows):
    settings = [f"{ARM}.controller.command_type={command_type}", f"{ARM}.scale=0.02"]
    offset = f"+{ARM}.body_offset.pos=[0.01,0.02,0.03]"
    with make(*ASKEW, *settings, offset, place=place) as env:
        bend_the_arms(env)
        actions = torch.linspace(-2, 2, N * rows).view(N, rows)
        env.action_manager.get_term("arm_action").process_actions(actions.to(env.device))
        robot = env.scene["robot"].data
        steps = (robot.joint_pos_target - robot.joint_pos)[:, :7].cpu().numpy()

        model = env.sim.model
        data = mujoco.MjData(model)
        site = data.site("robot/fingertip")
        for index, action in enumerate(actions.clamp(-1, 1).numpy()):
            data.qpos[:] = env.sim.qpos[index].cpu().numpy()
            mujoco.mj_forward(model, data)
            point = site.xpos + site.xmat.reshape(3, 3) @ [0.01, 0.02, 0.03]
            full = np.zeros((6, model.nv))
            mujoco.mj_jac(model, data, full[:3], full[3:], point, model.site_bodyid[site.id])
            jacobian = full[:rows, :7]
            twist = ROOT.apply(0.02 * action.reshape(-1, 3)).ravel()
            gram = jacobian @ jacobian.T + 0.05**2 * np.eye(rows)
            expected = jacobian.T @ np.linalg.solve(gram, twist)
            assert steps[index] == pytest.approx(expected, abs=2e-5)


def test_an_absolute_pose_is_reached_and_the_errors_say_so():
    absolute = [f"{ARM}.controller.use_relative_mode=false", f"{ARM}.scale=1.0"]
    turned = "task.commands.object_pose.params.ranges.yaw=[-1,1]"
    with make(*ASKEW, *absolute, turned, "task.scene.ground=null") as env:
        goal = env.command_manager.get_command("object_pose").clone()
        wanted = Rotation.from_quat(goal[:, 3:], scalar_first=True)
        assert wanted.apply([0, 0, 1]) == pytest.approx(np.tile([0, 0, -1], (N, 1)), abs=1e-4)
        assert (goal[:, :3] >= torch.tensor([0.4, -0.25, 0.25])).all()

        hand = HAND.resolved(env.scene)
        pos, turn = hand_in_root(env)
        expected = np.hstack([goal[:, :3].numpy() - pos, (wanted * turn.inv()).as_rotvec()])
        error = mdp.pose_command_error(env, "object_pose", hand)
        assert error.numpy() == pytest.approx(expected, abs=1e-5)
        logged = env.command_manager.get_term("object_pose").metrics()
        for name, part in (("position", error[:, :3]), ("orientation", error[:, 3:])):
            term = getattr(mdp, f"{name}_command_error")
            torch.testing.assert_close(term(env, "object_pose", hand), part.norm(dim=1))
            torch.testing.assert_close(logged[f"{name}_error"], part.norm(dim=1))
        near = mdp.position_command_error_tanh(env, 0.2, "object_pose", hand)
        torch.testing.assert_close(near, 1 - torch.tanh(error[:, :3].norm(dim=1) / 0.2))

        for _ in range(40):
            env.step(torch.cat([goal, torch.ones(N, 1)], dim=1))
        pos, turn = hand_in_root(env)
        assert pos == pytest.approx(goal[:, :3].numpy(), abs=1e-3)
        assert (wanted * turn.inv()).magnitude().max() < 0.005


def test_an_objects_pose_is_in_the_robots_frame():
    turned = "task.events.reset_object_position.params.pose_range={yaw: [-3, 3], roll: [-3, 3]}"
    with make(*ASKEW, turned) as env:
        cube = env.scene["object"].data
        pose = mdp.object_pose_in_robot_root_frame(env).numpy()
        turn = ROOT.inv() * Rotation.from_quat(cube.root_quat_w, scalar_first=True)
        pos = ROOT.inv().apply(cube.root_pos_w.numpy() - ROOT_POS)
        assert pose[:, :3] == pytest.approx(pos, abs=1e-6)
        assert pose[:, 3:] == pytest.approx(turn.as_quat(True, scalar_first=True), abs=1e-5)


def test_a_gripper_closes_below_zero():
    with make() as env:
        actions = torch.zeros(env.action_space.shape)
        actions[:, -1] = torch.tensor([-5.0, -0.01, 0.0, 0.01, 5.0, -1.0])
        for _ in range(12):
            env.step(actions)
        opening = env.scene["robot"].data.joint_pos[:, 7:].sum(1)
        assert opening.tolist() == pytest.approx([0, 0, 0.08, 0.08, 0.08, 0], abs=1e-3)


def test_a_site_is_added_where_the_robot_file_says():
    site = "+robot.sites.lens={body: panda_hand, pos: [0.05, 0, 0.02], rpy_degrees: [90, 0, 30]}"
    with make(site) as env:
        hand = mdp.SceneEntityCfg("robot", body_names="panda_hand").resolved(env.scene)
        lens = mdp.SceneEntityCfg("robot", site_names="lens").resolved(env.scene)
        turn = Rotation.from_euler("z", 30, True) * Rotation.from_euler("x", 90, True)
        expected = [0.05, 0, 0.02, *turn.as_quat(True, scalar_first=True)]
        pose = mdp.object_pose_in_robot_root_frame(env, hand, lens)[0]
        assert pose.tolist() == pytest.approx(expected, abs=1e-5)


def test_an_added_hinges_range_is_in_radians_whatever_the_files_unit():
    flap = {"body": "cube", "type": "hinge", "axis": [0, 0, 1], "range": [-1, 0.5]}
    scene = build(
        "cpu", 1, "<body name='cube'><geom size='.1'/></body>", robot={"joints": {"flap": flap}}
    )
    assert scene["robot"].data.joint_pos_limits[0, 0].tolist() == pytest.approx([-1, 0.5])


def scatter(**params):
    keys = {"asset_names": "[object, b, c]", "pose_range": "{x: [0.4, 0.6], y: [-0.1, 0.1]}"}
    listed = ", ".join(f"{key}: {value}" for key, value in (keys | params).items())
    event = f"{{func: tenonlab.mdp.reset_objects_uniform, mode: reset, params: {{{listed}}}}}"
    others = [f"+task.scene.entities.{name}={CUBE}" for name in "bc"]
    places = ["task.scene.entities.b.pos=[1,0,0.024]", "task.scene.entities.c.pos=[1,1,0.024]"]
    return [*others, *places, f"task.events.reset_object_position={event}"]


def test_scattered_objects_keep_apart_and_fill_their_area():
    with make(*scatter(min_separation=0.07), num_envs=300) as env:
        places = torch.stack([env.scene[name].data.root_pos_w for name in ("object", "b", "c")], 1)
    distances = (places - places.roll(1, dims=1)).norm(dim=2)
    assert 0.07 <= distances.min() < 0.072
    assert places.amin(0).numpy() == pytest.approx(np.tile([0.4, -0.1, 0.024], (3, 1)), abs=0.005)
    assert places.amax(0).numpy() == pytest.approx(np.tile([0.6, 0.1, 0.024], (3, 1)), abs=0.005)


@pytest.mark.parametrize(
    ("overrides", "words"),
    [
        ([f"{ARM}.joint_names=.*"], "panda_finger_joint1 does not move"),
        ([f"{ARM}.scale=[1,1]"], "Give one, or 6"),
        ([f"{ARM}.body_name=panda_link."], "Name one"),
        ([f"{ARM}.controller.ik_params.lambda_val=0"], "above 0"),
        (["robot.actuators.fingers=null"], "actuators"),
        (
            ["task.actions.gripper_action.params.open_command_expr={panda_finger_joint1: 1}"],
            "joint2",
        ),
        (["task.hand={site_names: null, body_names: panda_link.}"], "several frames"),
        (["+robot.sites.fingertip={body: panda_hand}"], "has a site of that name"),
        (["+robot.sites.lens={body: panda_hnd}"], "Did you mean 'panda_hand'"),
        (["robot.joints.panda_finger_joint1.axis=[0,0,0]"], "Give a direction"),
        (scatter(min_separation=0.15), "no room for 3 objects"),
        (scatter(asset_names="[b, b]"), "each once"),
    ],
)
def test_a_mistake_is_refused_with_its_cure(overrides, words):
    with pytest.raises(ConfigError, match=words):
        make(*overrides).step(torch.zeros(N, 7))


def test_the_reward_of_an_arms_goal_needs_the_hand():
    with make() as env, pytest.raises(ConfigError, match="give asset_cfg"):
        mdp.position_command_error_tanh(env, 0.1, "object_pose")
