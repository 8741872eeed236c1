"""One walker with many stock terms: on a device, under capture, after a resume and in a mirror."""

import json
import re

import numpy as np
import pytest
import torch

import tenonlab
from backends import REPEATABLY_ON_WARP, assert_same_steps, graphs_on, sim_overrides
from pretend_gpu import DEVICE, PretendGpu
from quadruped import DEFAULT_POSE, everyone, make_quadruped
from tenonlab.config.compose import compose
from tenonlab.managers.describe import describe_policy
from tenonlab.mdp.mirror import Mirror
from tenonlab.sim.mirror import NotSymmetricError

FEET = {"name": "contact_forces", "body_names": ".F_FOOT"}
GO = {"command_name": "base_velocity"}
MIRRORED = ["joint_pos_limit_normalized", "joint_effort", "current_time_s", "remaining_time_s"]
UNMIRRORED = [
    "root_pos_w",
    "root_lin_vel_w",
    "root_ang_vel_w",
    "body_pose_w",
    "body_projected_gravity_b",
]
REWARDS = {
    "applied_torque_limits": {},
    "base_height_l2": {"target_height": 0.5},
    "body_lin_acc_l2": {},
    "contact_forces": {"sensor_cfg": FEET, "threshold": 10},
    "desired_contacts": {"sensor_cfg": FEET},
    "feet_air_time_positive_biped": {"sensor_cfg": FEET, "threshold": 0.4, **GO},
    "feet_slide": {"sensor_cfg": FEET},
    "is_terminated_term": {},
    "joint_vel_l1": {},
    "joint_vel_limits": {"soft_ratio": 0.1},
    "stand_still_joint_deviation_l1": GO,
    "track_ang_vel_z_world_exp": {"std": 0.5, **GO},
    "track_lin_vel_xy_yaw_frame_exp": {"std": 0.5, **GO},
}
TERMINATIONS = {
    "command_resample": {"num_resamples": 2, **GO},
    "joint_effort_out_of_limit": {"asset_cfg": {"joint_names": ".*HAA"}},
    "joint_pos_out_of_limit": {},
    "joint_pos_out_of_manual_limit": {"bounds": [-3, 3]},
    "joint_vel_out_of_limit": {},
    "joint_vel_out_of_manual_limit": {"max_velocity": 50},
}


def term(key, func, params, **keys):
    cfg = {"func": f"tenonlab.mdp.{func}", "params": params, **keys}
    return key + "=" + re.sub(r'"(\w+)":', r"\1:", json.dumps(cfg))  # An override quotes no key.


def walker(observations):
    normal = {"mean_vel": [1, 0, 0], "std_vel": [1, 1, 1], "zero_prob": [0.1] * 3}
    hips = {"joint_names": ".*HAA", "alpha": 0.5}
    others = {"joint_names": ".*FE", "scale": 0.2}
    return [
        "+robot.actuators.legs.saturation_effort=120",
        "+robot.actuators.legs.velocity_limit=30",
        "task.observations.policy.enable_corruption=false",
        term("task.actions.joint_pos", "RelativeJointPositionAction", others),
        term("+task.actions.hips", "EMAJointPositionToLimitsAction", hips),
        term(
            "task.commands.base_velocity",
            "NormalVelocityCommand",
            {"ranges": normal},
            resampling_time_range=[0.04, 0.06],
        ),
        *(term(f"+task.observations.policy.terms.{name}", name, {}) for name in observations),
        *(
            term(f"+task.rewards.{name}", name, params, weight=1)
            for name, params in REWARDS.items()
        ),
        *(
            term(f"+task.terminations.{name}", name, params)
            for name, params in TERMINATIONS.items()
        ),
    ]


def make(place, *overrides):
    start = {"pose_range": {"z": [0.2, 0.3]}, "velocity_range": {}}
    motors = {"velocity_limit_distribution_params": [0.8, 1.2]}
    gravity = {"gravity_distribution_params": [[-1] * 3, [1] * 3], "operation": "add"}
    wider = {"address": "events.reset_base.params.pose_range.x", "value": [-1, 1], "num_steps": 4}
    more = [
        term(
            "task.events.reset_base",
            "reset_root_state_with_random_orientation",
            start,
            mode="reset",
        ),
        term("+task.events.motors", "randomize_motor_limits", motors, mode="reset"),
        term("+task.events.gravity", "randomize_physics_scene_gravity", gravity, mode="reset"),
        term("+task.curriculum.wider", "modify_term_cfg", wider),
    ]
    config = compose(["task=velocity", *sim_overrides(place)])
    return tenonlab.make(config, 2, [*walker(MIRRORED + UNMIRRORED), *more, *overrides])


def actions(steps):
    return 0.2 * torch.randn(steps, 2, 12, generator=torch.Generator().manual_seed(0))


def test_a_resumed_run_is_exact_and_has_a_manifest():
    with make("cpu") as env, make("cpu") as resumed:
        for action in actions(7):
            env.step(action)
        resumed.load_state_dict(env.state_dict())
        assert_same_steps(resumed, env, actions(7))
        manifest = describe_policy(env, {"policy": env.observation_manager.groups["policy"]})
    assert [action.mapping["target"] for action in manifest.actions] == ["pos_delta", "pos_ema"]


def test_a_step_never_waits_for_the_device():
    with PretendGpu() as gpu, make("warp") as env:
        first, *others = actions(3).to(DEVICE)
        env.step(first)
        with gpu.no_sync():
            for action in others:
                env.step(action)


@pytest.mark.parametrize("place", REPEATABLY_ON_WARP)
def test_a_captured_step_is_the_plain_one(place):
    with graphs_on(place), make(place) as captured, make(place, "sim.capture=physics") as plain:
        assert_same_steps(captured, plain, actions(10))
        assert captured._captured_step._tape is not None


def test_the_mirror_image_of_the_observations_and_actions():
    def with_image(values, signs):
        image = values.view(4, -1)[[1, 0, 3, 2]] * torch.tensor(signs)
        return torch.stack([values, image.flatten()])

    torch.manual_seed(0)
    with make_quadruped(*walker(MIRRORED), "task.gait_frequency=0") as env:
        pose = with_image(DEFAULT_POSE + 0.1 * torch.randn(12), [-1, 1, 1])
        env.scene["robot"].write_joint_state(pose, 0.0, everyone(env))
        env.action_manager.reset(everyone(env))
        mirror = Mirror(env, "left_right")
        parts = [with_image(torch.randn(8), [1, 1]), with_image(0.3 * torch.randn(4), [-1])]
        action = torch.cat(parts, dim=1)
        np.testing.assert_allclose(action[0].numpy() @ mirror.actions(), action[1])
        env.command_manager.get_command("base_velocity")[:] = 0.0
        own, image = env.step(action)[0]["policy"].numpy()
        np.testing.assert_allclose(own @ mirror.observations("policy"), image, atol=0.02)
        assert np.abs(own - image).max() > 1


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("task.actions.hips.params.alpha={L.*: 0.5}", "the alpha of"),
        ("task.terminations.joint_pos_out_of_manual_limit.params.bounds=[-2,3]", "`bounds` of"),
    ],
)
def test_a_one_sided_setting_has_no_mirror_image(override, cause):
    with (
        make_quadruped(*walker([]), override) as env,
        pytest.raises(NotSymmetricError, match=cause),
    ):
        Mirror(env, "left_right").actions()
