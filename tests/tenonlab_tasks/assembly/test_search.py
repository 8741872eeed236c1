"""The scripts and the learner of the realistic protocol, in its world."""

import numpy as np
import pytest

import tenonlab
from tenonlab.base.errors import ConfigError
from tenonlab.config.compose import compose
from tenonlab_deploy import Skill
from tenonlab_deploy.geometry import difference
from tenonlab_deploy.log import read_log
from tenonlab_deploy.plan import MOST_TORQUE
from tenonlab_rl.train import train
from tenonlab_tasks.assembly.mdp.success import seated
from tenonlab_tasks.assembly.rehearsal.episodes import rehearse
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


def test_a_short_run_goes_on_with_ppo_seats_the_peg_and_writes_its_skill(tmp_path):
    short = ["num_envs=64", "max_iterations=16", "warm_start.iterations=14"]
    evaluation = "task.evaluation={episodes: 32, watchers: null, baselines: null}"
    summary = train(compose([*REALISTIC, *short, evaluation]).merge({"run_dir": str(tmp_path)}))
    assert summary["seated"] > 0.7 and summary["peak_force"] < 30.0
    assert Skill(tmp_path).stiffness.tolist() == [1000] * 3 + [50] * 3

    # A real arm clips the target's error, which must leave the wobble whole.
    rehearse(Skill(tmp_path), 1, seed=1, log_of=lambda seed: tmp_path / "log")
    log = read_log(tmp_path / "log")
    errors = np.array(list(map(difference, log.target[:-1], log.tool_pose[:-1])))
    assert 0.15 < np.abs(errors[:, 3:]).max() < MOST_TORQUE / 35
