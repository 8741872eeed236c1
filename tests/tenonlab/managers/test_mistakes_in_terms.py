"""What a term's author is told of the usual slips, most of them habits from Isaac Lab."""

import pytest
import torch

from tenonlab import ConfigError
from tenonlab.base.notices import warn_once
from tenonlab.sim.component import Component
from toy import make_toy

HERE = __name__


@pytest.fixture(autouse=True)
def _fresh_warnings():
    warn_once.cache_clear()


class Rebinding:
    def __init__(self, env):
        self.total = env.state.zeros("total")

    def __call__(self, env):
        self.total = self.total + 1
        return self.total


class InPlace(Rebinding):
    def __call__(self, env):
        self.total += 1
        self.scratch = torch.zeros(1)
        return self.total


class RebindingFilter(Component):
    def bind(self, scene):
        self.level = scene.state.zeros("level")

    def end_step(self, dt):
        self.level = 0.9 * self.level + dt


class BuiltAsInIsaacLab:
    def __init__(self, cfg, env):
        pass

    def __call__(self, env, gain: float):
        return torch.zeros(env.num_envs)


class ResetByIds(InPlace):
    def reset(self, env_ids):
        self.total[env_ids] = 0.0


def by_ids(env, env_ids):
    pass


def chosen_rows_only(env, mask):
    robot = env.scene["robot"]
    robot.write_joint_state(robot.data.joint_pos[mask], 0.0, mask)


def joints_before_mask(env, mask):
    robot = env.scene["robot"]
    robot.write_joint_state(robot.data.joint_pos[:, :1], 0.0, [0], mask)


def draw(env, method: str):
    return getattr(env.rng, method)(1, 2, (env.num_envs,)).float()


def reward(name, params="{}"):
    return f"task.rewards.own={{func: {HERE}.{name}, weight: 1.0, params: {params}}}"


def event(name):
    return f"task.events.own={{func: {HERE}.{name}, mode: reset}}"


@pytest.mark.parametrize(
    ("override", "said"),
    [
        (reward("Rebinding"), "task.rewards.own has replaced its state `self.total`"),
        (f"task.scene.components.own.func={HERE}.RebindingFilter", "self.level.copy_(value)"),
        (reward("ResetByIds"), "ResetByIds calls its argument `env_ids`"),
        (event("by_ids"), "by_ids calls its argument `env_ids`"),
        (reward("InPlace"), None),
    ],
)
def test_a_term_that_would_go_wrong_in_silence_gets_a_warning(override, said, caplog):
    with make_toy(override) as env:
        env.step(torch.zeros(env.action_space.shape))
        env.state_dict()
    assert len(caplog.records) == (said is not None)
    assert said is None or said in caplog.text


def test_a_class_that_takes_cfg_and_env_is_shown_the_right_constructor():
    with pytest.raises(ConfigError, match=r"own.func.*__init__\(self, env, NAME"):
        make_toy(reward("BuiltAsInIsaacLab", "{gain: 2.0}"))


@pytest.mark.parametrize("name", ["chosen_rows_only", "joints_before_mask"])
def test_an_event_that_takes_its_mask_for_ids_is_told_so_below_its_traceback(name):
    with pytest.raises((RuntimeError, AttributeError), match=r"trial call of task.events.own"):
        make_toy(event(name))


@pytest.mark.parametrize("method", ["uniform", "log_uniform", "normal", "integers"])
def test_a_draw_refuses_a_shape_in_a_tuple(method):
    with pytest.raises(ConfigError, match=r"task.rewards.own.*separate integers"):
        make_toy(reward("draw", f"{{method: {method}}}"))
