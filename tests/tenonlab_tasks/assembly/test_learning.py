from tenonlab.config.compose import compose
from tenonlab_rl.checkpoint import Checkpoint
from tenonlab_rl.train import train

SHORT = [
    "task=assembly",
    "seed=1",
    "sim.threads=1",
    "task.evaluation.episodes=48",
    "task.evaluation.watchers=null",
]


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
