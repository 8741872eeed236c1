"""What an observer is told, and when."""

import pytest
import torch

from tenonlab.observer import Observer
from toy import make_toy

PUSH = torch.full((4, 2), 0.1)
SHORT = "task.episode_length_s=0.1"  # Two steps.


class Diary(Observer):
    """Notes each hook, with the first env's episode length at that moment."""

    def __init__(self):
        self.calls = []

    def note(self, env, hook, *details):
        self.calls.append((hook, int(env.episode_length_buf[0]), *details))

    def begin(self, env):
        self.note(env, "begin")

    def before_step(self, env, action):
        self.note(env, "before_step")

    def after_physics(self, env, dt):
        self.note(env, "after_physics", round(dt, 9))

    def step(self, env):
        self.note(env, "step", bool(env.termination_manager.dones[0]))

    def after_reset(self, env, mask):
        self.note(env, "after_reset", mask.tolist())

    def end(self, env):
        self.note(env, "end")


class Recorder(Observer):
    """Keeps what a dataset needs."""

    def __init__(self):
        self.seen = []
        self.actions = []
        self.reached = []
        self.starts = []

    def before_step(self, env, action):
        self.seen.append(env.get_observations()["critic"])
        self.actions.append(action.clone())

    def step(self, env):
        self.reached.append(torch.cat([env.sim.qpos, env.sim.qvel], dim=1))

    def after_reset(self, env, mask):
        self.starts.append(env.get_observations()["critic"])


@pytest.mark.parametrize("auto_reset", [True, False])
def test_the_hooks_come_in_order_however_the_env_is_reset(auto_reset):
    env = make_toy(SHORT, auto_reset=auto_reset)
    diary = Diary()
    with env.observed_by(diary):
        env.step(PUSH)
        truncated = env.step(PUSH)[3]
        if not auto_reset:
            env.reset(mask=truncated)
    env.step(PUSH)
    assert diary.calls == [
        ("begin", 0),
        ("before_step", 0),
        ("after_physics", 0, 0.05),
        ("step", 1, False),
        ("before_step", 1),
        ("after_physics", 1, 0.05),
        ("step", 2, True),
        ("after_reset", 0, [True] * 4),
        ("end", 0),
    ]


def test_each_stretch_of_physics_is_reported():
    env = make_toy("+task.actions.tick={func:faults.Integrator,params:{value:'0',step:0,until:0}}")
    diary = Diary()
    with env.observed_by(diary):
        env.step(torch.zeros(4, 3))
    assert [call[2] for call in diary.calls if call[0] == "after_physics"] == [0.01] * 5


def test_a_partial_reset_names_its_envs_and_an_empty_one_is_not_reported():
    env = make_toy()
    diary = Diary()
    with env.observed_by(diary):
        env.reset(mask=torch.arange(4) == 2)
        env.reset(mask=torch.zeros(4, dtype=torch.bool))
    assert diary.calls[1:-1] == [("after_reset", 0, [False, False, True, False])]


def test_a_recorder_sees_both_sides_of_an_automatic_reset_and_changes_nothing():
    env = make_toy(SHORT)
    twin = make_toy(SHORT)
    recorder = Recorder()
    first = env.get_observations()
    with env.observed_by(recorder):
        results = [env.step(step * PUSH) for step in (1, 2)]
    for step, (obs, _, _, _, extras) in enumerate(results):
        assert torch.equal(obs["policy"], twin.step((step + 1) * PUSH)[0]["policy"])
        assert torch.equal(recorder.actions[step], (step + 1) * PUSH)
        assert torch.equal(recorder.reached[step], extras["final_obs"]["critic"])
    assert torch.equal(recorder.seen[0], first["critic"])
    assert torch.equal(recorder.seen[1], results[0][0]["critic"])
    (start,) = recorder.starts
    assert torch.equal(start, results[1][0]["critic"])


def test_without_auto_reset_a_step_is_seen_with_its_observations():
    class Reader(Observer):
        def step(self, env):
            self.obs = env.get_observations()

    env = make_toy(auto_reset=False)
    reader = Reader()
    with env.observed_by(reader):
        obs = env.step(PUSH)[0]
    assert torch.equal(reader.obs["policy"], obs["policy"])


def test_an_error_detaches_its_observers_without_an_end_and_leaves_the_others():
    env = make_toy()
    outer = Diary()
    inner = Diary()
    with env.observed_by(outer):
        with pytest.raises(ZeroDivisionError), env.observed_by(inner):
            raise ZeroDivisionError
        env.step(PUSH)
    assert inner.calls == [("begin", 0)]
    assert outer.calls[-2:] == [("step", 1, False), ("end", 1)]
