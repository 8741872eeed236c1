import math

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from backends import EVERYWHERE
from scenes import advance, begin_at, build, everyone, free_body, sensor

everywhere = pytest.mark.parametrize("place", EVERYWHERE)
BRICK = free_body(
    'type="box" size="0.1 0.1 0.1"', '<site name="tip" pos="0.3 0 0" euler="0 0 90"/>'
)
ROTOR = '<body name="rotor"><joint name="spin"/><geom size="0.1" mass="250"/></body>'  # 1 kg m²
ON_ITS_SIDE = (math.sqrt(0.5), math.sqrt(0.5), 0, 0)


def first(tensor):
    return tensor[0].cpu().numpy()


@everywhere
def test_an_imu_reads_gravity_at_rest_and_nothing_in_free_fall(place):
    imu = sensor("Imu", offset={"rot": ON_ITS_SIDE})
    scene = build(place, 1, BRICK, ground={}, components={"imu": imu})
    data = scene["imu"].data
    begin_at(scene, [0, 0, 0.1])
    advance(scene, 25)
    assert first(data.lin_acc_b) == pytest.approx([0, 9.81, 0], abs=0.01)
    assert first(data.projected_gravity_b) == pytest.approx([0, -1, 0], abs=1e-5)

    begin_at(scene, [0, 0, 5.0], lin=[3.0, 0, 0])  # A difference of velocities would spike.
    for step in range(2):
        assert first(data.lin_acc_b) == pytest.approx([0, 0, 0], abs=1e-4)
        assert first(data.lin_vel_b) == pytest.approx([3, -9.81 * 0.02 * step, 0], abs=1e-4)
        advance(scene)


@everywhere
def test_an_imu_on_a_rotor_feels_both_accelerations(place):
    imu = sensor("Imu", body_name="rotor", offset={"pos": [0.5, 0, 0]})
    scene = build(place, 1, ROTOR, {"actuators": {"motor": {}}}, components={"imu": imu})
    scene["robot"].data.joint_effort_target[:] = 10.0
    advance(scene, 10)
    data = scene["imu"].data
    before_last_substep = 2.0 - 10 * 0.005
    assert first(data.ang_vel_b) == pytest.approx([0, 0, 2.0], abs=1e-4)
    assert first(data.lin_vel_b) == pytest.approx([0, 1.0, 0], abs=1e-4)
    assert first(data.ang_acc_b) == pytest.approx([0, 0, 10.0], abs=1e-3)
    assert first(data.lin_acc_b) == pytest.approx(
        [-0.5 * before_last_substep**2, 5, 9.81], abs=1e-3
    )


def test_an_imu_s_errors_have_their_sizes_and_a_reset_draws_them_anew():
    components = {
        "biased": sensor("Imu", lin_acc_bias=0.3, ang_vel_drift=0.1),
        "noisy": sensor("Imu", lin_acc_noise=0.2, ang_vel_noise=0.05, orientation_noise=0.01),
    }
    scene = build("cpu", 1000, BRICK, components=components, gravity=0)
    biased = scene["biased"].data
    bias = biased.lin_acc_b.clone()
    assert not biased.ang_vel_b.any()
    advance(scene, 5, substeps=20)
    assert torch.equal(biased.lin_acc_b, bias)
    for values, most in ((bias, 0.3), (biased.ang_vel_b, 0.05)):
        assert (float(values.min()), float(values.max())) == pytest.approx((-most, most), rel=0.02)
    noisy = scene["noisy"].data
    spreads = [noisy.lin_acc_b.std(), noisy.ang_vel_b.std(), noisy.projected_gravity_b[:, :2].std()]
    assert spreads == pytest.approx([0.2, 0.05, 0.01], rel=0.06)

    odd = torch.arange(1000) % 2 == 1
    begin_at(scene, [0, 0, 1.0], mask=odd)
    assert torch.equal((biased.lin_acc_b != bias).any(1), odd)
    assert not biased.ang_vel_b[odd].any()


@everywhere
def test_a_late_reading_never_comes_from_the_last_episode(place):
    scene = build(place, 32, BRICK, components={"imu": sensor("Imu", delay=[1, 3])}, gravity=0)
    x = scene["imu"].data.pos_w[:, 0]
    for start in (0.0, 7.0):
        begin_at(scene, [start, 0, 1], lin=[50.0, 0, 0])  # A metre a step.
        lags = scene["imu"]._lag.flatten().cpu()
        assert set(lags.tolist()) == {1, 2, 3}
        for step in range(6):
            scene.forward(everyone(scene))  # As after a push, which is no step.
            assert x.cpu() == pytest.approx(start + (step - lags).clamp(min=0), abs=1e-4)
            advance(scene)


@everywhere
def test_a_frame_transformer_composes_poses_across_entities(place):
    post = '<mujoco><worldbody><body name="post" pos="1 2 3" euler="90 0 0"/></worldbody></mujoco>'
    targets = [{"asset_name": "post", "offset": {"pos": [0, 1, 0]}}, {"body_name": "thing"}]
    frames = sensor(
        "FrameTransformer", body_name="tip", offset={"pos": [0.1, 0, 0]}, target_frames=targets
    )
    scene = build(place, 1, BRICK, others={"post": post}, components={"frames": frames})
    turn = Rotation.random(random_state=0)
    begin_at(scene, [0.5, -1, 2], turn.as_quat(scalar_first=True))

    data = scene["frames"].data
    source = turn * Rotation.from_euler("z", 90, degrees=True)
    source_pos = np.array([0.5, -1, 2]) + turn.apply([0.3, 0.1, 0])
    seen = [source.inv().apply([1, 2, 4] - source_pos), [-0.1, 0.3, 0]]
    assert data.target_frame_names == ["post", "thing"]
    assert first(data.source_pos_w) == pytest.approx(source_pos, abs=1e-5)
    assert first(data.target_pos_w)[0] == pytest.approx([1, 2, 4], abs=1e-5)
    assert first(data.target_pos_source) == pytest.approx(np.array(seen), abs=1e-5)
    found = Rotation.from_quat(first(data.target_quat_source)[0], scalar_first=True)
    assert (source * found).approx_equal(Rotation.from_euler("x", 90, degrees=True), atol=1e-5)


def test_a_frame_transformer_s_noise_has_its_size():
    frames = sensor("FrameTransformer", target_frames=[{}], pos_noise=0.01, rot_noise=0.04)
    data = build("cpu", 1000, BRICK, components={"frames": frames})["frames"].data
    spreads = [data.target_pos_source.std(), 2 * data.target_quat_source[..., 1:].std()]
    assert spreads == pytest.approx([0.01, 0.04], rel=0.06)
