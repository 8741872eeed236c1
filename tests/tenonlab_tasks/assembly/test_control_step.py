"""A control step gives the same result, however its physics is divided."""

import sys

import pytest
import torch

import tenonlab
from backends import REPEATABLY_EVERYWHERE, sim_overrides
from tenonlab.managers import ActionTerm
from tenonlab.managers.term import Term

SETTINGS = ["task.curriculum=null", "task.rewards.imitation=null", "task.episode_length_s=1.2"]


class Divider(ActionTerm):
    """Does nothing but stop the physics."""

    action_dim = 0

    def __init__(self, env, every: int):
        self.apply_every = every

    def process_actions(self, actions):
        pass


@pytest.mark.parametrize("place", REPEATABLY_EVERYWHERE)
@pytest.mark.parametrize("every", [1, 4])
def test_observations_and_rewards_are_the_same_in_contact_and_after_a_reset(
    place, every, monkeypatch
):
    monkeypatch.setitem(sys.modules, "dividing", sys.modules[__name__])
    settings = [*SETTINGS, *sim_overrides(place)]
    divider = f"task.actions.stop={{func: dividing.Divider, params: {{every: {every}}}}}"
    with (
        tenonlab.make("assembly", 4, settings) as whole,
        tenonlab.make("assembly", 4, [*settings, divider]) as divided,
    ):
        assert divided.action_manager.substeps_per_apply == every
        spiral = Term(whole, whole.cfg.task.evaluation.baselines["scripted"], "spiral")
        greatest_force = 0.0
        for _ in range(whole.max_episode_length + 3):
            action = spiral()
            torch.testing.assert_close(
                divided.step(action)[:2], whole.step(action)[:2], rtol=0, atol=0
            )
            greatest_force = max(greatest_force, whole.scene["parts"].contact_force().max())
        assert greatest_force > 3.0 and (whole.episode_length_buf == 3).all()
