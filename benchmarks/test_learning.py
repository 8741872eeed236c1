"""Learning runs that are too long for `make test`. They take a minute or two.

python -m pytest benchmarks/test_learning.py
"""

from functools import partial

import numpy as np

from tenonlab.config.compose import compose
from tenonlab_deploy import Skill
from tenonlab_deploy.geometry import difference
from tenonlab_deploy.log import read_log
from tenonlab_deploy.plan import MOST_TORQUE
from tenonlab_rl.cfg import check_run
from tenonlab_rl.checkpoint import Checkpoint
from tenonlab_rl.evaluation import evaluate
from tenonlab_rl.policy import ActorPolicy
from tenonlab_rl.train import train
from tenonlab_tasks.assembly.rehearsal.episodes import rehearse

STANDARD = ["seed=1", "sim.threads=1", "task.evaluation={episodes: 48, watchers: null}"]
REALISTIC = ["task.protocol=realistic", "sim.threads=1"]


def test_ppo_learns_from_the_rewards_alone(tmp_path):
    noisy = [
        "agent.actor.distribution_cfg.init_std=0.5",
        "anneal={iterations: 45, final_std: 0.15}",
    ]
    config = compose(
        [
            *STANDARD,
            *noisy,
            "warm_start=null",
            "max_iterations=45",
            "task.evaluation.baselines=null",
        ]
    )
    trained = train(config.merge({"run_dir": str(tmp_path)}))
    first = Checkpoint(tmp_path / "checkpoints" / "model_0.pt").contents["actor_state_dict"]
    untrained = evaluate(
        config, partial(ActorPolicy, cfg=check_run(config)[0].agent, weights=first), seed=1
    )
    assert untrained["seated"] < 0.05 and trained["seated"] > 0.3
    assert trained["mean_reward"] > 1.5 * untrained["mean_reward"]


def test_a_short_realistic_run_goes_on_with_ppo_seats_the_peg_and_writes_its_skill(tmp_path):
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
