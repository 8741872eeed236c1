import pytest
import torch

from backends import EVERYWHERE
from franka import TIMESTEP, component, make_franka
from tenonlab import ConfigError

SPEED = torch.tensor([2.175] * 4 + [2.61] * 3)
TORQUE = torch.tensor([60.0] * 4 + [12.0] * 3)  # The wrist's are the model's.
LIMITS = f"{{speed: {SPEED.tolist()}, torque: 60, torque_rate: 1000}}"
VIOLENT = "task.actions.push.params={position_step: [0.3, 0.3, 0.3], rotation_step: [1, 1, 1]}"


def limits(params=LIMITS):
    return component("limits", "motor_limits.MotorLimits", params)


def shares_of_the_limits(env):
    """The most of each limit that any joint uses in any substep, from the episode's start."""
    generator = torch.Generator().manual_seed(0)
    fields = (env.sim.qpos, env.sim.qvel, env.sim.qfrc_actuator)
    trace = [torch.stack(fields)]
    for _ in range(4):
        action = torch.randn(env.num_envs, 6, generator=generator).sign()
        for _ in range(20):
            env.step(action)
            trace.append(torch.stack(fields))
    position, speed, torque = torch.stack(trace, dim=1).cpu()
    return {
        "travel": float((position.diff(dim=0) / TIMESTEP / SPEED).abs().max()),
        "speed": float((speed / SPEED).abs().max()),
        "torque": float((torque / TORQUE).abs().max()),
        "rate": float((torque.diff(dim=0) / TIMESTEP / 1000).abs().max()),
    }


@pytest.mark.parametrize("place", EVERYWHERE)
def test_violent_actions_reach_each_limit_and_pass_none_in_any_substep(place):
    with make_franka(place, 8, VIOLENT, "task.decimation=1", limits()) as env:
        shares = shares_of_the_limits(env)
        assert shares == pytest.approx(dict.fromkeys(shares, 1.0), abs=1e-4)
        assert env.guard.faults == 0


def test_without_the_component_they_pass_every_limit():
    with make_franka("cpu", 8, VIOLENT, "task.decimation=1") as env:
        assert min(shares_of_the_limits(env).values()) > 1.3


@pytest.mark.parametrize("place", EVERYWHERE)
def test_gentle_actions_are_left_alone_and_a_new_episode_holds_its_weight_at_once(place):
    with make_franka(place, 2, limits()) as limited, make_franka(place, 2) as free:
        for env in (limited, free):
            for _ in range(3):
                env.step(torch.full((2, 6), 50.0))
            env.reset()
            for _ in range(3):
                env.step(torch.full((2, 6), 0.1))
        torch.testing.assert_close(limited.sim.qpos, free.sim.qpos, rtol=0, atol=1e-6)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ("{speed: [1, 2]}", "speed has 2 values, and needs one for each joint"),
        ("{torque_rate: 0}", "torque_rate must be above 0"),
        ("{torque: {elbow: 5}}", "elbow"),
        ("{asset_name: arm}", "no entity 'arm'"),
    ],
)
def test_a_mistake_is_refused(params, message):
    with pytest.raises(ConfigError, match=message):
        make_franka("cpu", 1, limits(params))
