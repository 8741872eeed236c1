"""The verdict from readings alone: on made-up descents whose truth is known, and in the env."""

import math

import pytest
import torch

import tenonlab
from tenonlab.config.compose import compose
from tenonlab.managers.term import Term
from tenonlab_rl.evaluation import evaluation_config
from tenonlab_tasks.assembly.skill import verdict
from tenonlab_tasks.assembly.skill.estimator import Estimate
from tenonlab_tasks.assembly.skill.plan import Plan

COUNT = 4000
DT = 1 / 15


def said_at(depth, phases, tilt=0.0, aside=0.0):
    """The step of each episode's verdict, or -1, under the realistic protocol's errors.

    Each phase is (steps, true height, force, radius of the search's circle).
    """
    random = torch.Generator().manual_seed(0)

    def normal(*std):
        return torch.randn(COUNT, len(std), generator=random) * torch.tensor(std)

    error = normal(0.0015, 0.0015, 0.001) + 0.002 * (torch.rand(COUNT, 3, generator=random) - 0.5)
    upright = torch.tensor([[1.0, 0, 0, 0]]).expand(COUNT, 4)
    plan = Plan(torch.zeros(COUNT, 3), upright, torch.full((COUNT,), depth))
    state = None
    at = torch.full((COUNT,), -1)
    steps = [rest for count, *rest in [(1, depth + 0.01, 0, 0), *phases] for _ in range(count)]
    for index, (height, force, radius) in enumerate(steps):
        angle = 2 * math.pi * 1.4 * index * DT
        true = torch.tensor([aside + radius * math.cos(angle), radius * math.sin(angle), height])
        estimate = Estimate(
            offset=true + error + normal(5e-5, 5e-5, 5e-5),
            tilt=torch.tensor([tilt, 0.0, 0.0]).expand(COUNT, 3),
            shift=torch.zeros(COUNT, 6),
            wrench=normal(*[0.5] * 6) + torch.tensor([0, 0, force, 0, 0, 0]),
        )
        state = verdict.advance(state, estimate, plan, DT) if state else verdict.start(estimate)
        at[(at < 0) & state.seated] = index
    return at


def share(booleans):
    return booleans.float().mean().item()


@pytest.mark.parametrize("depth", [0.003, 0.005, 0.015])
def test_a_plug_is_seated_soon_after_it_drops_and_not_while_it_searches(depth):
    at = said_at(depth, [(40, depth, 6.0, 0.002), (20, 0.0, 6.0, 0.0)])
    assert share((at > 0) & (at <= 40)) < 0.003
    assert share(at > 40) > 0.98
    assert share((at > 40) & (at <= 46)) > 0.95


def test_a_plug_that_goes_straight_in_is_seated():
    assert share(said_at(0.015, [(20, 0.0, 8.0, 0.0)]) > 0) > 0.99
    assert share(said_at(0.005, [(20, 0.0, 8.0, 0.0)]) > 0) > 0.97


def test_a_plug_that_hangs_in_a_through_hole_is_seated():
    jittering = [(1, -0.003 + 0.0005 * (step % 2), 0.0, 0.0) for step in range(20)]
    at = said_at(0.01, [(10, 0.01, 6.0, 0.002), *jittering])
    assert share(at > 10) > 0.99


@pytest.mark.parametrize(
    ("phases", "pose"),
    [
        ([(10, 0.015, 6.0, 0.002), (60, 0.007, 15.0, 0.0)], {}),  # jammed half way
        ([(10, 0.015, 6.0, 0.002), (60, 0.0035, 0.0, 0.0)], {}),  # paused above the seat
        ([(60, 0.0, 6.0, 0.0)], {"aside": 0.012}),  # beside the socket
        ([(60, 0.0, 6.0, 0.0)], {"tilt": math.radians(4)}),
        ([(60, -0.011, 0.0, 0.0)], {}),  # far through
        ([(1, 0.004 - 0.0005 * step, 3.0, 0.0) for step in range(40)], {}),  # passing by
    ],
)
def test_what_is_not_seated_is_not_called_so(phases, pose):
    assert share(said_at(0.015, phases, **pose) > 0) < 0.01


def test_the_metrics_count_right_wrong_and_missed_verdicts():
    overrides = ["num_envs=3", "sim.threads=1", "task.rewards=null"]
    config, _ = evaluation_config(compose(["task=assembly"]), overrides)
    with tenonlab.make(config) as env, torch.no_grad():
        env.auto_reset = False
        spiral = Term(env, env.cfg.task.evaluation.baselines["scripted"], "spiral")
        env.reset(seed=0)
        said = env.scene["verdict"].state.seated
        said[1] = True  # in the air
        env.scene["sensor_model"].goal.pos[2, 2] -= 0.006  # It will seem to be jammed.
        for _ in range(env.max_episode_length):
            env.step(spiral())
        names = ("seated", "wrong_verdict", "missed_verdict")
        found = [env.metrics_manager.get_term(name).tolist() for name in names]
        assert found == [[1, 1, 1], [0, 1, 0], [0, 0, 1]]
        env.reset()
        assert not said.any()
