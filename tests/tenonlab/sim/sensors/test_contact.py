import mujoco
import numpy as np
import pytest
import torch

from quadruped import FIRST, assert_rows, make_quadruped, place
from tenonlab.base.errors import ConfigError

SENSOR = (
    "task.scene.components.other={func: tenonlab.sim.sensors.contact.ContactSensor, params: %s}"
)


@pytest.fixture(scope="module")
def env():
    with make_quadruped(SENSOR % "{body_names: [LF_SHANK, RF_SHANK, RF_FOOT, LF_HIP]}") as env:
        yield env


def stand(env):
    place(env, pos=(0.0, 0.0, 0.55))
    env.scene.step(1600)


def test_the_ground_carries_the_weight_through_the_feet(env):
    stand(env)
    sensor = env.scene["contact_forces"]
    feet = sensor.find("body", ".*FOOT")
    assert_rows(sensor.net_forces_w[:, feet].sum(1), [0, 0, 52.135 * 9.81], 1.0)
    assert (sensor.force[0] > 0).nonzero()[:, 0].tolist() == feet


def test_forces_are_those_of_the_engines_contacts(env):
    place(env, pos=(0.0, 0.0, 0.15), quat=(0.7, 0.7, 0.1, 0.1), lin=(1.0, 0.5, 0.0))
    model, sensor = env.sim.model, env.scene["contact_forces"]
    data = mujoco.MjData(model)
    data.qpos, data.qvel, data.ctrl = env.sim.qpos[0], env.sim.qvel[0], env.sim.ctrl[0]
    mujoco.mj_forward(model, data)
    mujoco.mj_rnePostConstraint(model, data)
    expected = np.array([data.body(f"robot/{name}").cfrc_ext[3:] for name in sensor.body_names])
    assert np.abs(expected).max() > 100
    assert_rows(sensor.data.net_forces_w, expected, 1.0)


def test_a_body_s_force_includes_what_is_welded_to_it_and_not_sensed_apart(env):
    stand(env)
    every, other = env.scene["contact_forces"], env.scene["other"]
    left, right = every.force[0, every.find("body", ".F_FOOT")].tolist()
    assert other.body_names == ["LF_HIP", "LF_SHANK", "RF_SHANK", "RF_FOOT"]
    assert left > 50
    assert_rows(other.force, [0, left, 0, right], 1e-3)


def test_times_follow_a_drop_and_a_reset_clears_them(env):
    place(env, pos=(0.0, 0.0, 0.6))  # The soles start 5.2 cm up, so they land after 0.103 s.
    sensor, history = env.scene["contact_forces"], []
    foot = sensor.body_names.index("LF_FOOT")
    for _ in range(7):
        env.scene.step(4)
        times = (
            sensor.current_air_time,
            sensor.current_contact_time,
            sensor.last_air_time,
            sensor.first_contact(0.02),
        )
        history.append(torch.stack(times, 1)[..., foot])
    assert_rows(torch.stack(history[4:], 1), [[0.1, 0, 0, 0], [0, 0.02, 0.1, 1], [0, 0.04, 0.1, 0]])
    env.reset(mask=FIRST)
    for values in (
        sensor.force,
        sensor.current_air_time,
        sensor.current_contact_time,
        sensor.last_air_time,
    ):
        assert values.any(1).tolist() == [False, True]


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ("{body_names: LF_FOT}", "Did you mean 'LF_FOOT'"),
        ("{asset_name: robt}", "Did you mean 'robot'"),
        ("{body_names: LF_HIP}", "no geom of LF_HIP collides"),
    ],
)
def test_a_sensor_that_could_sense_nothing_is_refused(params, message):
    with pytest.raises(ConfigError, match=message):
        make_quadruped(SENSOR % params)


def test_mujoco_warp_senses_the_same(env):
    with make_quadruped("sim.backend=warp", "sim.device=cpu") as other:
        for each in (env, other):
            place(each, pos=(0.0, 0.0, 0.6), lin=(0.3, 0.2, 0.0))
            for _ in range(10):
                each.scene.step(4)
        ours, theirs = env.scene["contact_forces"], other.scene["contact_forces"]
        assert ours.force.max() > 50
        torch.testing.assert_close(theirs.net_forces_w, ours.net_forces_w, atol=0.5, rtol=0)
        torch.testing.assert_close(theirs.last_air_time, ours.last_air_time)
