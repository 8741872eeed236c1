"""The scripts of the realistic protocol, in its world."""

import pytest

import tenonlab
from tenonlab.base.errors import ConfigError
from tenonlab_tasks.assembly.mdp.success import seated
from tenonlab_tasks.assembly.scripted.wobble_spiral import WobbleSpiral
from tenonlab_tasks.assembly.scripted.wobble_teacher import WobbleTeacher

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
