"""A step that is replayed from graphs does what a plain one does."""

import logging
from contextlib import contextmanager

import pytest
import torch

from backends import REPEATABLY_ON_WARP, assert_same_steps, count_python_steps, graphs_on, make_pile
from tenonlab.base.errors import BadKeyError
from tenonlab.base.notices import warn_once
from tenonlab.guard import FaultError
from tenonlab.guard.dump import Dump
from tenonlab.mdp import JointEffortAction
from tenonlab.observer import Observer
from tenonlab.profiler import Profiler

pytestmark = pytest.mark.parametrize("place", REPEATABLY_ON_WARP)
ACTIONS = torch.randn(14, 4, 2, generator=torch.Generator().manual_seed(0))
STOCK_SCENE = ("task.scene.components.sparse=null", "task.episode_length_s=0.1")


def by_the_host(env):
    """All that a graph cannot hold: a sync, the host's counter and a branch."""
    speed = env.sim.qvel.abs().max().item()
    bonus = env.common_step_counter if env.common_step_counter % 2 else -speed
    return env.rng.uniform(0, 1) + bonus


def kick_by_ids(env, mask):
    ids = mask.nonzero().flatten()
    env.sim.qvel[ids, 0] = env.rng.uniform(-1, 1)[ids] * len(ids)
    env.sim.forward(mask)


class CountingAction(JointEffortAction):
    steps = 0

    def process_actions(self, actions):
        self.steps += 1
        super().process_actions(actions / self.steps)


class Notes(Observer):
    def __init__(self):
        self.seen = []

    def after_physics(self, env, dt):
        self.seen.append(env.sim.qpos.tolist())

    def step(self, env):
        self.seen.append(env.termination_manager.dones.tolist())

    def after_reset(self, env, mask):
        self.seen.append(mask.tolist())


USERS_REWARD = f"task.rewards.odd={{func: '{__name__}.by_the_host', weight: 1.0}}"
USERS_EVENT = f"task.events.kick={{func: '{__name__}.kick_by_ids', mode: reset}}"


@contextmanager
def both(place, *overrides):
    with (
        graphs_on(place),
        make_pile(place, *STOCK_SCENE, *overrides) as captured,
        make_pile(place, *STOCK_SCENE, *overrides, "sim.capture=physics") as plain,
    ):
        yield captured, plain


@pytest.mark.parametrize("overrides", [[USERS_REWARD, USERS_EVENT], ["sim.capture=all"]])
def test_the_steps_are_the_same_and_run_no_python(place, overrides):
    with both(place, *overrides) as (captured, plain):
        python_steps = count_python_steps(captured)
        assert_same_steps(captured, plain, ACTIONS)
        assert len(python_steps) <= 4


def test_changes_between_steps_take_effect(place):
    def change(env, step):
        if step == 4:
            cfg = env.event_manager.get_term_cfg("scatter")
            cfg.params["reach"] = 0.1
            env.event_manager.set_term_cfg("scatter", cfg)
        if step == 7:
            env.reset(seed=3, mask=torch.tensor([True, False, False, True]))
            env.sim.model_field("body_mass")[:, 1] *= 2
        if step == 11:
            env.auto_reset = False

    with both(place, "sim.capture=all") as envs:
        assert_same_steps(*envs, ACTIONS, change)


def test_a_curriculum_changes_a_weight_in_the_middle_of_a_replay(place):
    params = "{term_name: closeness, weight: -3.0, num_steps: 7}"
    term = f"task.curriculum.flip={{func: tenonlab.mdp.modify_reward_weight, params: {params}}}"
    with both(place, term) as (captured, plain):
        assert_same_steps(captured, plain, ACTIONS)
        assert captured.reward_manager.get_term_cfg("closeness").weight == -3


def test_observers_see_each_moment(place):
    ours, theirs = Notes(), Notes()
    with both(place) as (captured, plain):
        assert_same_steps(captured, plain, ACTIONS[:5])
        with captured.observed_by(ours), plain.observed_by(theirs):
            assert_same_steps(captured, plain, ACTIONS[5:])
        captured.step(ACTIONS[0])
    assert ours.seen == theirs.seen and len(ours.seen) == 3 * len(ACTIONS[5:])


def test_a_fault_in_a_replay_has_its_step_and_its_past(place, tmp_path):
    actions = ACTIONS.clone()
    actions[9, 2] = actions[11, 1] = torch.nan
    recordings = []
    with both(place) as envs:
        for index, env in enumerate(envs):
            env.guard.dump_dir = tmp_path / str(index)
            for action in actions:
                env.step(action)
            faults = env.poll_finite_validation()
            assert [(fault.env, fault.step) for fault in faults] == [(2, 10), (1, 12)]
            recordings.append(vars(Dump.load(faults[0].dump).recording))
    torch.testing.assert_close(*recordings, rtol=0, atol=0, equal_nan=True)


@pytest.mark.parametrize("bad_step", [2, 3, 8])
def test_the_env_goes_on_after_the_guard_raises_in_a_recording_or_a_replay(
    place, bad_step, tmp_path
):
    with both(place, "guard.mode=raise") as envs:
        for env in envs:
            env.guard.dump_dir = tmp_path
            for action in ACTIONS[:bad_step]:
                env.step(action)
            with pytest.raises(FaultError):
                env.step(torch.full((4, 2), torch.nan))
        assert_same_steps(*envs, ACTIONS[:5])


def test_a_users_action_term_keeps_the_managers_out_of_graphs_and_is_named(place, caplog):
    warn_once.cache_clear()
    with (
        caplog.at_level(logging.WARNING, "tenonlab"),
        both(place, f"task.actions.push.func='{__name__}.CountingAction'") as envs,
    ):
        assert_same_steps(*envs, ACTIONS)
    (message,) = caplog.messages
    assert "because of task.actions.push." in message and "sim.capture=all" in message


def test_under_capture_all_a_number_on_the_host_stays_as_it_was_recorded(place):
    counting = f"task.actions.push.func='{__name__}.CountingAction'"
    with both(place, counting, "sim.capture=all") as envs, pytest.raises(AssertionError):
        assert_same_steps(*envs, ACTIONS)


def test_a_broken_promise_names_its_cure(place):
    with (
        both(place, USERS_REWARD, "sim.capture=all") as (captured, plain),
        pytest.raises(BadKeyError, match=r"sim\.capture: .*cannot hold.*sim\.capture=auto"),
    ):
        assert_same_steps(captured, plain, ACTIONS)
    # The cure works in the same process, where Torch can still draw numbers.
    with both(place, USERS_REWARD) as (captured, plain):
        actions = torch.randn(ACTIONS.shape, device=captured.device)
        assert_same_steps(captured, plain, actions)


def test_the_profiler_sees_every_term_of_a_captured_env(place):
    with both(place) as (captured, plain):
        assert_same_steps(captured, plain, ACTIONS[:5])
        with Profiler(captured) as profiler:
            assert_same_steps(captured, plain, ACTIONS[5:8])
        assert_same_steps(captured, plain, ACTIONS[8:])
    assert profiler.spans["termination_manager/time_out"].calls >= 3
