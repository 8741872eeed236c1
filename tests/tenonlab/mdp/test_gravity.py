import pytest
import torch

from backends import EVERYWHERE, sim_overrides
from tenonlab.base.errors import ConfigError
from toy import make_toy


def gravity(name, params, operation, mode="reset"):
    params = f"{{gravity_distribution_params: {params}, operation: {operation}}}"
    func = "tenonlab.mdp.randomize_physics_scene_gravity"
    return f"task.events.{name}={{func: {func}, mode: {mode}, params: {params}}}"


@pytest.mark.parametrize("place", EVERYWHERE)
def test_each_env_falls_by_its_own_gravity(place):
    events = [
        gravity("tilt", [[1, -3, 0], [2, -3, 0]], "add", "startup"),
        gravity("double", [[2, 2, 2], [2, 2, 2]], "scale"),
    ]
    with make_toy(*sim_overrides(place)[1:], *events, "robot.actuators.slides.damping=0") as env:
        env.reset()  # Draws do not compound.
        env.step(torch.zeros(4, 2))
        acceleration = env.sim.qvel.cpu() / env.step_dt
        drawn = env.state_dict()["sim"]["opt.gravity"]
    torch.testing.assert_close(acceleration, drawn[:, :2], atol=1e-4, rtol=0)
    torch.testing.assert_close(drawn[:, 1:], torch.tensor([-6.0, -19.62]).expand(4, 2))
    assert len(drawn[:, 0].unique()) == 4
    assert ((drawn[:, 0] > 2) & (drawn[:, 0] < 4)).all()


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ([gravity("g", [[0, 0, -9], [0, 0, -10]], "abs")], "the z of .* low <= high"),
        (
            [gravity("g", [[0] * 3, [1] * 3], "add"), "task.physics.flags.gravity=false"],
            "is switched",
        ),
    ],
)
def test_a_draw_that_cannot_work_is_refused(overrides, message):
    with pytest.raises(ConfigError, match=message):
        make_toy(*overrides)
