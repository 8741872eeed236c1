import math

import pytest
import torch

from backends import EVERYWHERE
from franka import TIMESTEP, component, make_franka, push_hand, wait
from tenonlab import ConfigError

everywhere = pytest.mark.parametrize("place", EVERYWHERE)
# A load then moves the arm so little that its inertia adds nothing to the reading.
HEAVY_ARM = "+robot.actuators.rotors={armature: 1.0e5}"


def with_sensor(place, num_envs, params="", *overrides):
    sensor = component("wrist", "sensors.ForceTorqueSensor", f"{{site: fingertip{params}}}")
    return make_franka(place, num_envs, sensor, *overrides)


def record(env, steps, substeps=8):
    readings = [env.scene["wrist"].data.wrench.clone()]
    for _ in range(steps):
        wait(env, 1, substeps)
        readings.append(env.scene["wrist"].wrench.clone())
    return torch.stack(readings).cpu()


@everywhere
@pytest.mark.parametrize("frame", ["world", "site"])
def test_it_reads_a_load_about_its_site_without_the_weight(place, frame):
    force = torch.tensor([3.0, -2.0, 5.0])
    torque = torch.tensor([0.1, 0.2, -0.3])
    with with_sensor(place, 1, f", frame: {frame}", HEAVY_ARM) as env:
        assert env.scene["wrist"].wrench.abs().max() < 1e-3
        push_hand(env, torch.cat([force, torque]))
        reading = record(env, 1)[-1, 0]
        model = env.sim.model
        hand = model.body("robot/panda_hand")
        site = model.site("robot/fingertip").id
        centre = env.sim.xpos[0, hand.id] + env.sim.xmat[0, hand.id] @ torch.tensor(
            hand.ipos, dtype=torch.float32, device=env.device
        )
        lever = (centre - env.sim.site_xpos[0, site]).cpu()
        expected = torch.stack([force, torque + torch.linalg.cross(lever, force)])
        if frame == "site":
            expected = expected @ env.sim.site_xmat[0, site].cpu()
        assert reading == pytest.approx(expected.flatten(), abs=2e-3)


@everywhere
def test_a_bias_fills_its_range_holds_for_an_episode_and_is_drawn_by_mask(place):
    with with_sensor(place, 64, ", force_bias: 2.0, torque_bias: 0.5") as env:
        readings = record(env, 3)
        assert (readings - readings[0]).abs().max() < 1e-3
        share = readings[0] / torch.tensor([2.0] * 3 + [0.5] * 3)
        assert share.abs().max() < 1.001
        assert (share.amin(0) < -0.7).all() and (share.amax(0) > 0.7).all()
        env.reset(mask=torch.arange(64) == 0)
        changed = (env.scene["wrist"].wrench.cpu() != readings[-1]).any(1)
        assert changed.nonzero().flatten().tolist() == [0]


@everywhere
def test_a_drift_is_a_straight_line_from_zero(place):
    with with_sensor(place, 32, ", force_drift: 0.5, torque_drift: 0.2") as env:
        readings = record(env, 6)
        slope = readings[-1] / (6 * 8 * TIMESTEP)
        seconds = torch.arange(7).view(7, 1, 1) * 8 * TIMESTEP
        assert (readings - seconds * slope).abs().max() < 1e-3
        assert slope == pytest.approx(env.scene["wrist"].drift.cpu(), abs=2e-3)
        assert 0.45 < slope[:, :3].abs().max() < 0.502 and 0.18 < slope[:, 3:].abs().max() < 0.202


@everywhere
def test_the_noise_has_each_episodes_deviation_and_is_not_filtered(place):
    params = ", force_noise: [0.1, 0.5], torque_noise: [0.03, 0.03], time_constant: [0.1, 0.1]"
    with with_sensor(place, 4, params) as env:
        readings = record(env, 200, substeps=1)
        deviation = env.scene["wrist"].noise.cpu()
    assert 0.1 <= deviation[:, :3].min() < deviation[:, :3].max() <= 0.5
    assert deviation[:, 3:] == pytest.approx(0.03)
    unit = readings / deviation
    assert unit.std(dim=(0, 2)) == pytest.approx(1.0, abs=0.07)
    assert abs(unit.mean()) < 0.05 and abs((unit[1:] * unit[:-1]).mean()) < 0.05


@everywhere
def test_a_step_of_force_rises_by_the_time_constant_within_a_control_step(place):
    with with_sensor(place, 4, ", frame: world, time_constant: [0.02, 0.1]", HEAVY_ARM) as env:
        push_hand(env, [10.0, 0, 0, 0, 0, 0])
        readings = record(env, 2)[:, :, 0]
        for index, time_constant in enumerate(env.scene["wrist"].time_constant.tolist()):
            assert 0.02 <= time_constant <= 0.1
            rise = [10 * (1 - math.exp(-step * 8 * TIMESTEP / time_constant)) for step in range(3)]
            assert readings[:, index].tolist() == pytest.approx(rise, abs=5e-3)
        env.reset()
        assert env.scene["wrist"].wrench.abs().max() < 1e-3


def test_the_stock_observation_is_the_reading():
    term = "{func: tenonlab.mdp.force_torque, params: {sensor_name: wrist}}"
    group = f"+task.observations.felt={{terms: {{wrench: {term}}}}}"
    with with_sensor("cpu", 2, ", force_bias: 2.0", group) as env:
        obs, *_ = env.step(torch.zeros(2, 6))
        assert torch.equal(obs["felt"], env.scene["wrist"].wrench) and obs["felt"].abs().max() > 0.5


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ("{site: fingertop}", "Did you mean 'fingertip'"),
        ("{site: fingertip, force_bias: -1}", "force_bias must be finite and 0 or more"),
        ("{site: fingertip, time_constant: [0, inf]}", "time_constant must be finite.*inf"),
    ],
)
def test_a_mistake_is_refused(params, message):
    with pytest.raises(ConfigError, match=message):
        make_franka("cpu", 1, component("wrist", "sensors.ForceTorqueSensor", params))
