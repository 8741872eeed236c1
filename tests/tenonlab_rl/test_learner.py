from unittest import mock

import pytest
import torch

import tenonlab
from tenonlab_rl.cfg import check_run
from tenonlab_rl.learner import Learner
from toy_runs import small_config, term

CLOCK = (
    "+task.observations.clock.terms.steps={func:toy.step_count}",
    "agent.obs_groups.critic=[clock]",
)
UNPAID = (
    "task.rewards.closeness.weight=0",
    "agent.num_steps_per_env=10",
    "agent.algorithm.gamma=0.5",
)


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        (
            [],
            {9: 0.5 * 10},
        ),  # Not 9, the step before the last, nor 0, the first of the next episode.
        (["+task.is_finite_horizon=true"], {}),
        (["task.terminations.time_out.time_out=false"], {}),
        # A faulted episode ends on its last good observation.
        (
            ["+task.is_finite_horizon=true", term("bad", "nan_from", step=4, until=4, envs=8)],
            {3: 0.5 * 3},
        ),
    ],
    ids=["time-out", "finite horizon", "true end", "fault before a finite horizon"],
)
def test_an_episode_that_is_cut_short_is_paid_the_value_of_its_true_last_observation(
    overrides, expected
):
    config = small_config(*CLOCK, *UNPAID, *overrides)
    with tenonlab.make(config) as env:
        learner = Learner(env, check_run(config)[0].agent)
        with mock.patch.object(learner.ppo.critic, "forward", lambda obs: obs["clock"]):
            log = learner.collect()
    paid = torch.tensor([expected.get(step, 0.0) for step in range(10)])
    torch.testing.assert_close(learner.ppo.storage.rewards[..., 0], paid.unsqueeze(1).expand(10, 8))
    assert log["Training/mean_reward"] == 0


def test_actions_are_those_of_torchs_own_sampler_which_is_never_called():
    config = small_config()
    with tenonlab.make(config) as env:
        learner = Learner(env, check_run(config)[0].agent)
        learner.set_noise(0.3)
        torch.manual_seed(5)
        with mock.patch("torch.normal", None):  # It waits for a GPU.
            actions = learner.actor(env.get_observations(), stochastic_output=True)
        torch.manual_seed(5)
        assert torch.equal(actions, torch.normal(*learner.actor.output_distribution_params))
