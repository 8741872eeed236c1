"""The scripts and the learner of the realistic protocol, in its world."""

import pytest
import torch

import tenonlab
from tenonlab.base.errors import ConfigError
from tenonlab.config.compose import compose
from tenonlab_deploy import Skill
from tenonlab_rl.train import train
from tenonlab_tasks.assembly.mdp.success import seated
from tenonlab_tasks.assembly.scripted.wobble_spiral import WobbleSpiral
from tenonlab_tasks.assembly.scripted.wobble_teacher import WobbleTeacher
from tenonlab_tasks.assembly.skill import verdict
from tenonlab_tasks.assembly.skill.belief import Belief, Summary
from tenonlab_tasks.assembly.skill.estimator import Estimate
from tenonlab_tasks.assembly.skill.plan import Plan

REALISTIC = ["task.protocol=realistic", "sim.threads=1"]


@pytest.fixture(scope="module")
def env():
    parts = "task.assembly_id=[round_peg,ring_on_shaft]"
    with tenonlab.make("assembly", 20, [*REALISTIC, parts, "task.rewards=null"]) as env:
        env.auto_reset = False
        yield env


@pytest.mark.parametrize(("script", "least"), [(WobbleTeacher, 0.8), (WobbleSpiral, 0.6)])
def test_a_script_seats_pegs_and_rings_and_the_verdict_follows(env, script, least):
    env.reset(seed=0)
    policy = script(env)
    for _ in range(env.max_episode_length):
        env.step(policy(env))
    truly = seated(env)
    assert truly.float().mean() >= least
    assert (env.scene["verdict"].state.seated == truly).float().mean() >= 0.85


def test_a_script_names_the_action_that_it_needs():
    with (
        tenonlab.make("assembly", 2, ["task.rewards=null"]) as env,
        pytest.raises(ConfigError, match=r"task\.actions\.plug is a PlugStepAction"),
    ):
        WobbleSpiral(env, action_name="plug")


def test_a_short_run_goes_on_with_ppo_seats_the_peg_and_writes_its_skill(tmp_path):
    short = ["num_envs=64", "max_iterations=16", "warm_start.iterations=14"]
    evaluation = "task.evaluation={episodes: 32, watchers: null, baselines: null}"
    summary = train(compose([*REALISTIC, *short, evaluation]).merge({"run_dir": str(tmp_path)}))
    assert summary["seated"] > 0.7 and summary["peak_force"] < 30.0
    assert Skill(tmp_path).stiffness.tolist() == [700] * 3 + [35] * 3


@pytest.mark.parametrize(
    ("change", "agrees"),
    [
        ({}, True),
        ({"is_open": 0.3}, False),  # on a floor beside the socket
        ({"spread": 0.0017}, False),  # somewhere along an open channel
        ({"height": 0.004}, False),  # on a shallow rim that the goal's error hides
        ({"slipped": 0.003}, False),  # turned by 4° in the hand
    ],
)
def test_the_belief_may_deny_the_verdict(change, agrees):
    given = {"is_open": 1.0, "spread": 0.0003, "height": 0.0, "slipped": 0.0} | change
    one = {name: torch.tensor([[value]]) for name, value in given.items()}
    belief = Belief(None, None, None, one["slipped"], one["is_open"])
    summary = Summary(torch.zeros(1, 2), one["spread"], None, one["height"])
    at_seat = Estimate(torch.zeros(1, 3), torch.zeros(1, 3), None, None)
    plan = Plan(torch.tensor([[0, 0, 0.04]]), torch.tensor([[0.0, 1, 0, 0]]), torch.tensor([0.01]))
    assert verdict.belief_agrees(belief, summary, at_seat, plan).item() == agrees
