import sys
import time

import pytest
import torch

import tenonlab
from tenonlab import profiler as profiler_module
from tenonlab.config import registry
from tenonlab.profiler import Profiler
from toy import make_toy


def step(env, times=1):
    return [env.step(torch.ones(env.action_space.shape))[0]["policy"] for _ in range(times)][-1]


def calls_in_a_step(env):
    calls = []
    sys.setprofile(lambda frame, event, _: calls.append(frame.f_code) if event == "call" else None)
    try:
        step(env)
    finally:
        sys.setprofile(None)
    return calls


def test_time_is_charged_to_the_innermost_span(monkeypatch):
    env, clock = make_toy(), [0.0]

    def taking(seconds, function):
        def slow(*args):
            clock[0] += seconds
            return function(*args)

        return slow

    term, manager = env.reward_manager.terms["closeness"], env.reward_manager
    term.call, manager.compute, env.sim.step = (
        taking(1, term.call),
        taking(2, manager.compute),
        taking(4, env.sim.step),
    )
    monkeypatch.setattr(time, "perf_counter", lambda: clock[0])
    with Profiler(env) as profiler:
        step(env, 3)
        clock[0] += 7
    spent = {
        name: (span.seconds, span.calls) for name, span in profiler.spans.items() if span.seconds
    }
    assert spent == {
        "physics": (12, 3),
        "reward_manager": (6, 3),
        "reward_manager/closeness": (3, 3),
    }
    lines = [line.split() for line in profiler.table().splitlines()]
    assert [line[0] for line in lines[1:4]] == list(spent) and lines[-2][1:] == ["21.0000", "75.0%"]


def test_it_changes_nothing_and_costs_nothing_when_off():
    env, twin = make_toy(), make_toy()
    with Profiler(env):
        assert torch.equal(step(env, 25), step(twin, 25))
        assert any(code.co_filename == profiler_module.__file__ for code in calls_in_a_step(env))
    step(twin)
    assert calls_in_a_step(env) == calls_in_a_step(twin)


def test_a_term_that_is_built_again_is_still_timed_and_an_error_turns_it_off():
    env = make_toy()
    with pytest.raises(tenonlab.ConfigError), Profiler(env) as profiler:
        cfg = env.reward_manager.get_term_cfg("closeness")
        cfg.params["std"] = 1.0
        env.reward_manager.set_term_cfg("closeness", cfg)
        before = profiler.spans["reward_manager/closeness"].calls
        step(env, 2)
        env.step(torch.zeros(1))
    step(env)
    assert profiler.spans["reward_manager/closeness"].calls == before + 2


@pytest.mark.parametrize("task", [task.name for task in registry.tasks()])
def test_every_term_of_every_task_is_named(task):
    with tenonlab.make(task, 2) as env, Profiler(env) as profiler:
        step(env)
        env.reset()
    cfg = env.cfg.task
    expected = [
        f"observation_manager/{group}/{name}"
        for group, each in cfg.observations.items()
        for name in each.terms
    ]
    expected += [f"reward_manager/{name}" for name, term in cfg.rewards.items() if term.weight]
    expected += [
        f"event_manager/{name}" for name, term in cfg.events.items() if term.mode == "reset"
    ]
    for manager, terms in (
        ("action", cfg.actions),
        ("command", cfg.commands),
        ("termination", cfg.terminations),
    ):
        expected += [f"{manager}_manager/{name}" for name in terms]
    assert [name for name in expected if not profiler.spans[name].calls] == []


def test_a_sensor_s_readings_count_to_the_sensor(monkeypatch):
    imu = "+task.scene.components.imu={func: tenonlab.sim.sensors.Imu}"
    clock = [0.0]
    with tenonlab.make("ant", 1, [imu]) as env:
        measure = env.scene["imu"].measure

        def slow_measure(mask):
            clock[0] += 1
            return measure(mask)

        env.scene["imu"].measure = slow_measure
        monkeypatch.setattr(time, "perf_counter", lambda: clock[0])
        with Profiler(env) as profiler:
            env.reset()
            step(env, 2)
    assert profiler.spans["scene/imu"].seconds == clock[0] >= 3
