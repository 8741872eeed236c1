import pytest
import torch
from tensordict import TensorDict

import tenonlab
from quadruped import velocity_config
from tenonlab.base.notices import warn_once
from tenonlab_rl.arithmetic import threads_for
from tenonlab_rl.cfg import check_run
from tenonlab_rl.learner import Learner

BOTH = "agent.mirror=[left_right,front_back]"


@pytest.fixture
def learner_with():
    warn_once.cache_clear()
    envs = []

    def build(*overrides):
        config = velocity_config().override("num_envs=8", BOTH, *overrides)
        envs.append(tenonlab.make(config))
        return Learner(envs[-1], check_run(config)[0].agent)

    yield build
    for env in envs:
        env.close()


def test_a_batch_is_followed_by_its_image_in_either_plane_or_in_both(learner_with, caplog):
    learner = learner_with()
    obs = TensorDict(learner.env.get_observations(), batch_size=[8])
    augment = learner.algorithm.symmetry.data_augmentation_func
    # The signs of a leg's three actions, and those of the command.
    expected = {(-1, 1, 1): (1, -1, -1), (1, -1, -1): (-1, 1, -1), (-1, -1, -1): (-1, -1, 1)}
    seen = set()
    torch.manual_seed(0)
    for _ in range(20):
        more, actions = augment(env=None, obs=obs, actions=torch.ones(8, 12))
        leg = tuple(actions[8, :3].tolist())
        seen.add(leg)
        for group, own in obs.items():
            assert torch.equal(more[group][:8], own)
            assert torch.equal(more[group][8:, 9:12], own[:, 9:12] * torch.tensor(expected[leg]))
    assert len(seen) == 3
    learner.collect()
    assert "Loss/symmetry" not in learner.update()
    assert not caplog.records


@pytest.mark.parametrize(
    ("override", "cause"),
    [
        ("agent.actor={class_name: RNNModel, rnn_type: gru, rnn_hidden_dim: 8}", "recurrent"),
        ("+task.observations.policy.terms.own.func=toy.step_count", "terms.own is not known"),
    ],
)
def test_what_cannot_be_mirrored_learns_without_and_is_told(learner_with, caplog, override, cause):
    learner = learner_with(override)
    assert learner.algorithm.symmetry is None
    assert cause in caplog.text and "take the plane out" in caplog.text
    assert "max_iterations count on mirror images" in caplog.text
    learner.collect()
    assert learner.update()["Loss/value"] > 0


def test_a_small_batch_gets_one_thread_and_a_large_one_all():
    usual = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        for samples, threads in ((128, 1), (100_000, 2)):
            with threads_for(samples, multiplications=20_000):
                assert torch.get_num_threads() == threads
            assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(usual)
