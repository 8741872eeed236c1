import numpy as np
import pytest
import torch

from quadruped import everyone, make_quadruped
from tenonlab.mdp.mirror import Mirror
from tenonlab.sim.mirror import NotSymmetricError

POLICY = "task.observations.policy"
# The partners of the legs LF, RF, LH and RH; the signs of HAA, HFE and KFE; those of x, y and z.
ANYMAL = {
    "left_right": ([1, 0, 3, 2], [-1, 1, 1], [1, -1, 1]),
    "front_back": ([2, 3, 0, 1], [1, -1, -1], [-1, 1, 1]),
}
HALF_A_STRIDE = 20  # steps, at 1.25 Hz


def with_image(values, plane):
    legs, signs, _ = ANYMAL[plane]
    return torch.stack([values, (values.view(4, 3)[legs] * torch.tensor(signs)).flatten()])


@pytest.mark.parametrize("plane", ANYMAL)
def test_a_robot_in_the_mirror_sees_the_image_and_is_paid_the_same(plane):
    overrides = [
        "task.gait_frequency=1.25",
        f"{POLICY}.enable_corruption=false",
        f"+{POLICY}.terms.joint_vel.history_length=2",
        f"+{POLICY}.terms.base_lin_vel.scale=[2,-3,4]",
    ]
    torch.manual_seed(0)
    vector = torch.tensor([[1.0, 1, 1], ANYMAL[plane][2]])
    rotation = vector * torch.tensor([[1.0], [-1.0]])
    with make_quadruped(*overrides) as env:
        robot, mask = env.scene["robot"], everyone(env)
        # The trunk's own mass is not quite symmetric.
        trunk = robot.ids["body"][0]
        env.sim.model_field("body_ipos")[:, trunk, 0] = 0
        env.sim.model_field("body_iquat")[:, trunk] = torch.tensor([1.0, 0, 0, 0])
        env.sim.update_model(mask)
        tilt = torch.cat([torch.ones(2, 1), 0.05 * torch.randn(3) * rotation], dim=1)
        robot.write_root_pose(torch.tensor([0, 0, 0.55]), tilt / tilt[0].norm(), mask)
        robot.write_root_velocity(torch.randn(3) * vector, torch.randn(3) * rotation, mask)
        command = torch.cat([vector[:, :2], rotation[:, 2:]], dim=1) * torch.tensor([0.5, 0.7, -1])
        env.command_manager.get_command("base_velocity")[:] = command
        env.episode_length_buf[1] = HALF_A_STRIDE
        env.scene.forward(mask)
        mirror = Mirror(env, plane)
        for _ in range(2):
            actions = with_image(0.3 * torch.randn(12), plane)
            np.testing.assert_allclose(actions[0].numpy() @ mirror.actions(), actions[1])
            obs, reward, *_ = env.step(actions)
        own, image = obs["policy"].numpy()
        np.testing.assert_allclose(own @ mirror.observations("policy"), image, atol=1e-3)
        assert np.abs(own - image).max() > 1
        assert abs(reward[0] - reward[1]) < 1e-4


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("+robot.joint_pos.LF_HAA=0.1", "the joint LF_HFE has no partner"),
        (f"+{POLICY}.terms.quat.func=tenonlab.mdp.root_quat_w", "image of .*quat is not known"),
        (f"+{POLICY}.terms.joint_pos.clip=[-1,2]", "the clip of .*joint_pos"),
        (f"+{POLICY}.terms.joint_pos.params.asset_cfg.joint_names=L.*", "the selection of"),
        ("task.actions.joint_pos.params.scale={L.*: 0.5, R.*: 0.3}", "the scale of task.actions"),
        ("+task.actions.joint_pos.params.offset=0.2", "the offset of task.actions"),
        ("task.rewards.feet_air_time.params.sensor_cfg.body_names=L._FOOT", "feet_air_time"),
        ("+task.rewards.dof_torques_l2.params.asset_cfg.joint_names=RF.*", "dof_torques_l2"),
    ],
)
def test_what_differs_between_the_sides_is_named(override, cause):
    with make_quadruped(override) as env, pytest.raises(NotSymmetricError, match=cause):
        Mirror(env, "left_right").observations("policy")


def test_legs_that_all_bend_one_way_have_only_one_plane():
    with make_quadruped("robot.joint_pos={.H_HFE: 0.4, .H_KFE: -0.8}") as env:
        assert Mirror(env, "left_right").actions().shape == (12, 12)
        with pytest.raises(NotSymmetricError, match="the joint LF_"):
            Mirror(env, "front_back")


def test_an_imu_has_an_image_in_the_planes_that_it_lies_in():
    imu = "{func: tenonlab.sim.sensors.Imu, params: {offset: {pos: [0.3, 0, 0.1]}}}"
    terms = "{a: {func: tenonlab.mdp.imu_lin_acc}, b: {func: tenonlab.mdp.imu_ang_vel}}"
    keys = (f"task.scene.components.imu={imu}", f"+task.observations.felt={{terms: {terms}}}")
    with make_quadruped(*keys) as env:
        image = Mirror(env, "left_right").observations("felt")
        assert image.diagonal().tolist() == [1, -1, 1, -1, 1, -1]
        with pytest.raises(NotSymmetricError, match=r"felt.terms.a is not known"):
            Mirror(env, "front_back").observations("felt")
