"""What happens in training alone: the warm start, annealing, and the trainer's own terminations."""

import pytest
import torch

import tenonlab
from tenonlab import ConfigError
from tenonlab_rl.cfg import check_run
from tenonlab_rl.checkpoint import Checkpoint
from tenonlab_rl.learner import Learner
from tenonlab_rl.training.dagger import DAgger
from toy_runs import learnt, logged, resume, run, small_config

TEACHER = f"warm_start.teacher={{func:{__name__}.homewards}}"
SHORTCUT = f"+task.training_terminations.early={{func:{__name__}.third_step,time_out:true}}"
RECURRENT = "agent.actor={class_name:RNNModel,rnn_type:gru,rnn_hidden_dim:16}"


def homewards(env):
    return -env.scene["robot"].data.joint_pos


def third_step(env):
    return env.episode_length_buf >= 3


def noise(source):
    (std,) = [
        value
        for key, value in Checkpoint(source).contents["actor_state_dict"].items()
        if "std_param" in key
    ]
    return std


@pytest.mark.parametrize("networks", [[], [RECURRENT]], ids=["mlp", "recurrent"])
def test_dagger_makes_the_actor_do_what_the_teacher_does(networks):
    config = small_config(TEACHER, "num_envs=32", *networks)
    torch.manual_seed(0)
    with tenonlab.make(config) as env:
        cfg, _ = check_run(config)
        learner = Learner(env, cfg.agent)
        dagger = DAgger(env, cfg.warm_start.teacher, epochs=10, rollouts_kept=10)
        for _ in range(3):
            learner.collect(dagger)
            learner.update(dagger)
        with torch.inference_mode():
            wanted, actions = homewards(env), learner.actor(learner._batch(env.get_observations()))
    assert (actions - wanted).norm() < 0.3 * wanted.norm()


def test_ppo_takes_over_after_the_warm_start_also_in_a_resumed_run(tmp_path):
    warm_start = TEACHER, RECURRENT, "warm_start.iterations=1", "anneal.iterations=2"
    run(tmp_path / "whole", *warm_start)
    run(tmp_path / "halves", *warm_start, "max_iterations=1")
    resume(tmp_path / "halves", "max_iterations=2")
    assert learnt(tmp_path / "halves") == learnt(tmp_path / "whole")
    curves = logged(tmp_path / "whole")
    assert (list(curves["Loss/warm_start"]), list(curves["Loss/surrogate"])) == ([1], [2])


def test_a_run_from_old_weights_has_no_warm_start(tmp_path):
    warm_start = TEACHER, "warm_start.iterations=1", "max_iterations=1"
    run(tmp_path / "old", *warm_start)
    run(tmp_path / "new", *warm_start, f"checkpoint='{tmp_path / 'old'}'")
    losses = {"Loss/warm_start", "Loss/surrogate"}
    assert losses & logged(tmp_path / "old").keys() == {"Loss/warm_start"}
    assert losses & logged(tmp_path / "new").keys() == {"Loss/surrogate"}


def test_checkpoints_hold_the_last_rollouts_until_the_warm_start_ends(tmp_path):
    warm_start = TEACHER, "warm_start.iterations=5", "warm_start.rollouts_kept=3"
    run(tmp_path, *warm_start, "max_iterations=5", "agent.save_interval=1")
    saved = (
        Checkpoint(tmp_path / "checkpoints" / f"model_{n}.pt").contents["ranks"][0]
        for n in (1, 2, 4, 5)
    )
    first, *sizes = [sum(map(len, state["lessons"].values())) for state in saved]
    assert first > 0 and sizes == [2 * first, 3 * first, 0]


@pytest.mark.parametrize("kind", ["scalar", "log"])
def test_the_noise_falls_in_a_line_and_then_stays(tmp_path, kind):
    still = (
        "agent.algorithm={schedule:fixed,learning_rate:1e-9}",
        f"+agent.actor.distribution_cfg.std_type={kind}",
    )
    run(
        tmp_path,
        *still,
        "anneal={iterations:2,final_std:0.1}",
        "max_iterations=4",
        "agent.save_interval=1",
    )
    stds = torch.stack([noise(tmp_path / "checkpoints" / f"model_{n}.pt") for n in range(1, 5)])[
        :, 0
    ]
    assert (stds.exp() if kind == "log" else stds).tolist() == pytest.approx(
        [0.5, 0.3, 0.1, 0.1], abs=1e-5
    )


@pytest.mark.parametrize(
    ("removal", "length"), [([], 3), (["task.training_terminations.early=null"], 10)]
)
def test_training_terminations_cut_training_short_and_never_the_evaluation(
    tmp_path, removal, length
):
    steps = "+task.metrics.steps={func:toy.Odometer,reduce:last}"
    summary = run(tmp_path, SHORTCUT, *removal, steps, "init_at_random_ep_len=false")
    assert set(logged(tmp_path)["Episode_Metrics/steps"].values()) == {length}
    assert summary["steps"] == 10


def test_a_warm_start_needs_a_teacher_and_null_turns_an_aid_off():
    with pytest.raises(ConfigError, match=r"warm_start\.iterations=0"):
        check_run(small_config("warm_start.iterations=1"))
    cfg, _ = check_run(small_config("warm_start=null", "anneal=null"))
    assert (cfg.warm_start.iterations, cfg.anneal.iterations) == (0, 0)
