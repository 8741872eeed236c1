from functools import partial

from tenonlab.config.compose import compose
from tenonlab_rl.cfg import check_run
from tenonlab_rl.checkpoint import Checkpoint
from tenonlab_rl.evaluation import evaluate
from tenonlab_rl.policy import ActorPolicy
from tenonlab_rl.train import train

SHORT = [
    "task=assembly",
    "seed=1",
    "sim.threads=1",
    "task.evaluation.episodes=48",
    "task.evaluation.watchers=null",
]


def test_ppo_learns_from_the_rewards_alone(tmp_path):
    noisy = [
        "agent.actor.distribution_cfg.init_std=0.5",
        "anneal={iterations: 45, final_std: 0.15}",
    ]
    config = compose(
        [*SHORT, *noisy, "warm_start=null", "max_iterations=45", "task.evaluation.baselines=null"]
    )
    trained = train(config.merge({"run_dir": str(tmp_path)}))
    first = Checkpoint(tmp_path / "checkpoints" / "model_0.pt").contents["actor_state_dict"]
    untrained = evaluate(
        config, partial(ActorPolicy, cfg=check_run(config)[0].agent, weights=first), seed=1
    )
    assert untrained["seated"] < 0.05 and trained["seated"] > 0.3
    assert trained["mean_reward"] > 1.5 * untrained["mean_reward"]


def test_the_default_schedule_at_half_length_goes_on_with_ppo_and_seats_the_peg(tmp_path):
    halved = ["max_iterations=20", "warm_start.iterations=10", "anneal.iterations=20"]
    config = compose([*SHORT, *halved, "agent.save_interval=10"])
    summary = train(config.merge({"run_dir": str(tmp_path)}))
    taught, final = (
        Checkpoint(tmp_path / "checkpoints" / f"model_{n}.pt").contents for n in (10, 20)
    )

    # Only PPO steps this optimiser. The warm start has its own.
    assert not taught["optimizer_state_dict"]["state"]
    algorithm = config.resolved["agent"]["algorithm"]
    updates = 10 * algorithm["num_learning_epochs"] * algorithm["num_mini_batches"]
    assert {int(state["step"]) for state in final["optimizer_state_dict"]["state"].values()} == {
        updates
    }

    assert summary["seated"] > 0.8 and summary["scripted_seated"] > 0.9
    assert 0.3 < summary["seconds_to_seat"] < 3.0 and 1.0 < summary["peak_force"] < 60.0
