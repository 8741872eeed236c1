import pytest
import torch

from backends import EVERYWHERE
from franka import TIMESTEP, component, make_franka
from tenonlab import ConfigError
from tenonlab.math.rotation import quat_from_yaw, quat_mul
from toy import make_toy


def latency(seconds):
    return component("delay", "latency.ImpedanceLatency", f"{{seconds: {seconds}}}")


def command(env, start, amount):
    """A target that is 2 mm and 0.02 rad from `start` for each unit of `amount`."""
    pos, quat = env.scene["robot"].impedance_target()
    pos.copy_(start[0] + 0.002 * amount.unsqueeze(1))
    quat.copy_(quat_mul(quat_from_yaw(0.02 * amount), start[1]))


@pytest.mark.parametrize("place", EVERYWHERE)
def test_the_arm_moves_as_one_that_is_told_so_much_later(place):
    """The latency is up to 12 substeps, and the target moves on every 8."""
    with make_franka(place, 8, latency("[0, 0.1]")) as late, make_franka(place, 8) as prompt:
        seconds = late.scene["delay"].seconds
        assert seconds.min() < 0.04 and seconds.max() > 8 * TIMESTEP
        start = [part.clone() for part in prompt.scene["robot"].impedance_target()]
        rest = prompt.sim.qpos.clone()
        for step in range(3):
            command(late, start, torch.full_like(seconds, step + 1))
            late.scene.step(8)
            for substep in range(8 * step, 8 * step + 8):
                # For how much of this substep each of the three targets has arrived.
                shares = [substep + 1 - 8 * sent - seconds / TIMESTEP for sent in range(3)]
                command(prompt, start, torch.stack(shares).clamp(0, 1).sum(0))
                prompt.scene.step(1)
            assert (late.sim.qpos - prompt.sim.qpos).abs().max() < 2e-5
        assert (late.sim.qpos - rest).abs().amax(1).min() > 5e-3


@pytest.mark.parametrize("place", EVERYWHERE)
def test_no_target_of_the_last_episode_arrives_in_the_next(place):
    with make_franka(place, 2, latency("[0.05, 0.1]")) as env:
        rest = env.sim.qpos.clone()
        before = env.scene["delay"].seconds.clone()
        env.step(torch.ones(2, 6))
        env.reset(mask=torch.tensor([True, False]))
        env.scene.step(8)
        assert ((env.sim.qpos - rest).abs().amax(1) > 1e-5).tolist() == [False, True]
        assert (env.scene["delay"].seconds != before).tolist() == [True, False]


def test_milliseconds_and_a_robot_without_springs_are_refused():
    with pytest.raises(ConfigError, match="in seconds"):
        make_franka("cpu", 1, latency("[0, 40]"))
    with pytest.raises(ConfigError, match="no impedance control"):
        make_toy(latency("[0, 0.04]"))
