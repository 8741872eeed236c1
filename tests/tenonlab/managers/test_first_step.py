import pytest
import torch

from backends import make_pile
from pretend_gpu import PretendGpu
from tenonlab.base.notices import warn_once
from toy import make_toy

DOOMED = "task.terminations.out_of_bounds.params={limit: -1}"
MESSAGE = "Nearly all episodes end at their first step, by task.terminations.out_of_bounds."


@pytest.fixture(autouse=True)
def _fresh_warnings():
    warn_once.cache_clear()


def run(env, steps):
    for _ in range(steps):
        _, _, terminated, truncated, _ = env.step(torch.zeros(env.num_envs, 2, device=env.device))
        if not env.auto_reset:
            env.reset(mask=terminated | truncated)


@pytest.mark.parametrize("auto_reset", [True, False])
@pytest.mark.parametrize("num_envs", [1, 16])
def test_a_doomed_task_says_so_once(caplog, auto_reset, num_envs):
    run(make_toy(DOOMED, f"num_envs={num_envs}", auto_reset=auto_reset), 20)
    assert caplog.text.count(MESSAGE) == 1


@pytest.mark.parametrize(
    "overrides",
    [
        [],
        ["task.episode_length_s=0.1"],  # Two steps.
        ["task.terminations.out_of_bounds.params={limit: 0.4}"],  # Half of the starts.
    ],
)
def test_an_ordinary_task_says_nothing_and_is_soon_left_alone(caplog, overrides):
    env = make_toy(*overrides, "num_envs=16")
    run(env, 45)
    assert not caplog.text
    assert env.termination_manager._first_steps.is_over


def test_the_watch_never_waits_for_a_gpu(caplog):
    with PretendGpu() as gpu, make_pile("warp", DOOMED) as env:
        run(env, 1)
        assert MESSAGE not in caplog.text
        with gpu.no_sync():
            run(env, 2)
    assert MESSAGE in caplog.text
