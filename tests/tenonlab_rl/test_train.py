import errno
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from unittest import mock

import pytest
import torch

from tenonlab.base.errors import ConfigError, MissingExtraError, RunError
from tenonlab.base.notices import warn_once
from tenonlab.config.compose import compose
from tenonlab.config.tree import Config
from tenonlab.guard import FaultRateError
from tenonlab.math.random import Random
from tenonlab_rl import run_folder
from tenonlab_rl.cfg import check_run
from tenonlab_rl.checkpoint import Checkpoint
from tenonlab_rl.evaluation import Evaluator
from tenonlab_rl.signals import Interrupted
from tenonlab_rl.train import train
from tenonlab_rl.training.ranks import Ranks
from tenonlab_rl.training.start import Start
from toy_runs import learnt, logged, resume, run, small_config, summary_in, term

LEARNS = (
    *("num_envs=64", "task.reach=0.2", "+task.is_finite_horizon=true"),
    *("agent.num_steps_per_env=10", "agent.algorithm.num_learning_epochs=4"),
)
GOAL = (*LEARNS, "+task.evaluation.lower_is_better=true", "task.evaluation.episodes=64")


def test_a_run_learns_and_leaves_its_folder(tmp_path, capsys):
    untrained = run(tmp_path / "untrained", *LEARNS, "max_iterations=0")
    capsys.readouterr()
    folder = tmp_path / "run"
    never = (
        "+task.metrics.never={func:toy_runs.zeros}",
        "+task.metrics.unseen={func:toy.distance,given:never}",
    )
    summary = train(
        small_config(
            *LEARNS, *never, "max_iterations=16", "agent.save_interval=10", f"run_dir='{folder}'"
        )
    )

    assert summary["distance"] < 0.6 * untrained["distance"]
    assert summary == summary_in(folder)
    expected = {
        "task": "toy",
        "seed": 0,
        "iterations": 16,
        "env_steps": 16 * 640,
        "episodes": 16,
        "faults": 0,
    }
    assert expected.items() <= summary.items() and summary["train_seconds"] > 0
    assert summary["never"] == 0 and summary["unseen"] is None
    names = {path.name.split(".out.")[0] for path in folder.iterdir()}
    files = {
        "config.yaml",
        "summary.json",
        "policy.pt",
        "policy.onnx",
        "learning_curves.png",
        "events",
    }
    assert names == files | {"checkpoints", "faults"}
    assert [path.stem for path in run_folder.checkpoints_in(folder / "checkpoints")] == [
        f"model_{iteration}" for iteration in (0, 10, 16)
    ]
    scalars = logged(folder)
    assert {
        "Episode_Reward/closeness",
        "Episode_Termination/time_out",
        "Episode_Metrics/distance",
    } <= scalars.keys()
    assert list(scalars["Loss/value"]) == list(range(1, 17))
    assert scalars["Training/mean_episode_length"][16] == 10
    said = capsys.readouterr()
    assert said.out == ""
    assert all(
        word in said.err.splitlines()[-1] for word in ("16/16", "steps/s", "distance", "left")
    )


def test_one_seed_is_one_run_at_any_thread_count(tmp_path):
    torch_threads = torch.get_num_threads()
    for name, overrides in {
        "a": ["sim.threads=1"],
        "b": ["sim.threads=3"],
        "c": ["seed=1"],
    }.items():
        run(tmp_path / name, *overrides)
    assert learnt(tmp_path / "a") == learnt(tmp_path / "b") != learnt(tmp_path / "c")
    assert torch.get_num_threads() == torch_threads


@pytest.mark.parametrize("staggered", [True, False])
def test_first_episodes_have_random_lengths_unless_that_is_off(tmp_path, staggered):
    run(tmp_path, "max_iterations=0", f"init_at_random_ep_len={staggered}")
    lengths = Checkpoint(tmp_path).contents["ranks"][0]["env"]["terms"]["episode_length"]
    assert (len(lengths.unique()) > 1) == staggered


def test_a_new_run_never_overwrites_an_old_one(tmp_path, monkeypatch):
    run(tmp_path / "old")
    before = summary_in(tmp_path / "old")
    with pytest.raises(ConfigError, match=r"already holds a run.*resume="):
        run(tmp_path / "old", "seed=1")
    assert summary_in(tmp_path / "old") == before

    def claim(name):
        config = small_config().merge({"run_dir": name})
        with ExitStack() as stack:
            try:
                return Start(config, cfg[name], Ranks(), stack).open_folder()
            except ConfigError:
                return None
            finally:
                all_have_tried.wait(30)

    cfg = {name: check_run(small_config().merge({"run_dir": name}))[0] for name in (None, "shared")}
    all_have_tried = threading.Barrier(8)
    monkeypatch.chdir(tmp_path)
    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(claim, [None] * 8)) - {None}) == 8
        assert [*filter(None, pool.map(claim, ["shared"] * 8))] == [tmp_path / "shared"]


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_a_signal_saves_and_the_run_continues_as_if_it_had_not_come(tmp_path, name):
    handler = signal.getsignal(getattr(signal, name))
    with pytest.raises(Interrupted, match=r"iteration 2\. Continue with resume="):
        run(tmp_path / "stopped", "max_iterations=4", term("bell", "signal_at", step=8, name=name))
    assert signal.getsignal(getattr(signal, name)) is handler
    resume(tmp_path / "stopped")
    run(tmp_path / "whole", "max_iterations=4", term("bell", "zeros"))
    assert learnt(tmp_path / "stopped") == learnt(tmp_path / "whole")


def test_a_full_disk_leaves_the_newest_checkpoint_whole(tmp_path):
    write = Path.write_bytes

    def fill_up(path, data):
        if path.name.endswith("model_2.pt"):
            write(path, data[:1000])
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(path, data)

    with (
        mock.patch.object(Path, "write_bytes", fill_up),
        pytest.raises(RunError, match=r"No space left.*resume="),
    ):
        run(tmp_path, "agent.save_interval=1")
    assert Checkpoint(tmp_path).path.name == "model_1.pt"
    assert resume(tmp_path)["iterations"] == 2


@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
def test_a_disk_that_fills_under_the_log_is_one_error_too(tmp_path):
    full = [None, *[OSError(errno.ENOSPC, "No space left on device")] * 99]
    with (
        mock.patch("tensorboard.summary.writer.record_writer.RecordWriter.write", side_effect=full),
        pytest.raises(RunError, match=r"No space left.*resume="),
    ):
        run(tmp_path)


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        (["guard.mode='off'", term("bad", "nan_from", step=9)], "reward of env 7 at step 2"),
        (
            ["task.rewards.closeness.weight=1e30", "guard.mode='off'"],
            "Lower agent.algorithm.learning_rate",
        ),
    ],
)
def test_divergence_stops_the_run_and_keeps_the_last_good_checkpoint(tmp_path, overrides, cause):
    with pytest.raises(
        RunError, match=rf"diverged.*{cause}.*last good checkpoint is .*model_[01].pt"
    ):
        run(tmp_path, "agent.save_interval=1", *overrides)
    assert all(
        weight.isfinite().all()
        for weight in Checkpoint(tmp_path).contents["critic_state_dict"].values()
    )


def test_a_contained_fault_is_counted_and_dumped_in_the_run_folder(tmp_path):
    assert run(tmp_path, term("bad", "nan_from", step=3, until=3))["faults"] == 1
    assert len(list((tmp_path / "faults").iterdir())) == 1
    assert resume(tmp_path, "max_iterations=3")["faults"] == 1


def test_too_many_faults_stop_the_run_with_a_checkpoint(tmp_path):
    with pytest.raises(FaultRateError):
        run(tmp_path, "max_iterations=9", term("bad", "nan_from", step=13, envs=8))
    assert Checkpoint(tmp_path).path.name == "model_2.pt"
    assert resume(tmp_path, "max_iterations=3", "task.rewards.bad.weight=0")["iterations"] == 3


def test_stop_at_stops_once_fresh_episodes_confirm_it_and_its_checks_leave_training_alone(tmp_path):
    seeds = []
    reset = mock.patch(
        "tenonlab.math.random.Random.seed", autospec=True, side_effect=_recording(seeds)
    )
    with reset, mock.patch("tenonlab_rl.training.goal.Evaluator", wraps=Evaluator) as built:
        summary = run(tmp_path / "goal", *GOAL, "max_iterations=40", "stop_at=0.11")
    assert summary["stop_at_reached"] and 2 < summary["iterations"] < 40
    assert summary["stop_at_seconds"] == summary["train_seconds"]
    assert summary["distance"] < 0.13
    assert built.call_count == 1 and len(set(seeds)) == len(seeds) >= 5

    run(tmp_path / "plain", *GOAL, f"max_iterations={summary['iterations']}")
    assert learnt(tmp_path / "goal") == learnt(tmp_path / "plain")
    assert resume(tmp_path / "goal")["iterations"] == summary["iterations"]


def _recording(seeds):
    seed = Random.seed
    return lambda self, value, mask: (seeds.append(value), seed(self, value, mask))


def test_stop_at_is_not_believed_from_training_alone_nor_checked_without_cause(tmp_path):
    with mock.patch("tenonlab_rl.training.goal.Evaluator", wraps=Evaluator) as built:
        assert not run(tmp_path / "far", "stop_at=50")["stop_at_reached"]
    assert built.call_count == 0
    harder = (
        "+task.evaluation.overrides=['task.reach=1.5']",
        "+task.evaluation.lower_is_better=true",
    )
    with mock.patch.object(
        Evaluator, "play_round", autospec=True, side_effect=Evaluator.play_round
    ) as rounds:
        summary = run(tmp_path / "easy", *harder, "stop_at=0.6", "max_iterations=12")
    assert (summary["iterations"], summary["stop_at_reached"], summary["stop_at_seconds"]) == (
        12,
        False,
        None,
    )
    assert (
        rounds.call_count == 2 + 1
    )  # A failed check of 160 steps waits for 480 more; then the final evaluation.


def test_weights_and_biases_is_one_override_away(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "wandb", wandb := mock.Mock())
    monkeypatch.setattr("rsl_rl.utils.wandb_log_writer.wandb", wandb)
    run(tmp_path / "first", "agent.logger=wandb")
    assert {"project": "tenonlab", "name": "first"}.items() <= wandb.init.call_args.kwargs.items()
    assert [
        call.kwargs["step"] for call in wandb.log.call_args_list if "Loss/value" in call.args[0]
    ] == [1, 2]
    wandb.finish.assert_called_once_with()
    assert "Loss/value" in logged(tmp_path / "first")
    run(
        tmp_path / "second",
        "agent.logger={class_name:WandbLogWriter,project_name:pegs}",
        "max_iterations=0",
    )
    assert wandb.init.call_args.kwargs["project"] == "pegs"


def test_a_logger_that_cannot_start_says_how_to_go_on(tmp_path):
    refusal = type("UsageError", (Exception,), {"__module__": "wandb.errors"})("No API key.")
    with (
        mock.patch("wandb.init", side_effect=refusal),
        pytest.raises(ConfigError, match=r"No API key.*WANDB_MODE=offline"),
    ):
        run(tmp_path / "run", "agent.logger=wandb")


def test_a_missing_logger_package_is_refused_before_the_run(tmp_path, monkeypatch):
    monkeypatch.delitem(sys.modules, "wandb", raising=False)
    with (
        mock.patch("importlib.util.find_spec", return_value=None),
        pytest.raises(MissingExtraError, match="wandb"),
    ):
        run(tmp_path / "run", "agent.logger=wandb")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("max_iteration=3", "Did you mean 'max_iterations'"),
        ("+stop=3", "Did you mean 'stop_at'"),
        ("max_iterations=-1", "max_iterations: must be 0 or more"),
        ("max_iterations=2.5", "max_iterations: expected a whole number"),
        ("seed=4294967296", "seed: must be from 0"),
        ("stop_at=high", "stop_at: expected a number"),
        ("agent.algorithm.learning_rat=1", "Did you mean 'learning_rate'"),
        ("+agent.algorithm.learning_rat=1", r"agent\.algorithm\.learning_rat: .*'learning_rate'"),
        ("+agent.algorithm.device=cpu", r"agent\.algorithm\.device: unknown key"),
        ("+agent.save_intervall=1", "Did you mean 'save_interval'"),
        (
            "+agent.actor.distribution_cfg.std_typ=log",
            r"agent\.actor\.distribution_cfg\.std_typ: .*'std_type'",
        ),
        ("+agent.actor.rnn_type=gru", r"agent\.actor\.rnn_type: unknown key"),
        ("agent.actor.class_name=MlpModel", r"agent\.actor\.class_name: .*MLPModel"),
        ("agent.actor.distribution_cfg=null", "PPO needs one"),
        ("agent.algorithm.class_name=SAC", "must be PPO"),
        ("agent.algorithm.gamma=1.5", "from 0 to 1"),
        ("agent.algorithm.learning_rate=fast", "expected a number"),
        ("agent.algorithm.schedule=adaptve", "Did you mean 'adaptive'"),
        ("agent.algorithm.num_mini_batches=49", "48 at most"),
        ("agent.critic.activation=elus", r"agent\.critic\.activation: .*'elu'"),
        ("agent.critic.hidden_dims=[0]", "sizes of the layers"),
        ("agent.critic.hidden_dims=64", "expected a list"),
        ("agent.obs_groups.critic=[critc]", "Did you mean 'critic'"),
        ("agent.logger=wand", "Did you mean 'wandb'"),
        ("+agent.torch_compile_mode=quick", "torch_compile_mode"),
        ("task.evaluation.headline=distanc", "Did you mean 'distance'"),
        ("+task.evaluation.overrides=['task.rech=1']", r"task\.evaluation\.overrides: .*'reach'"),
        ("+task.metrics.checkpoint={func:toy.distance}", r"task\.metrics\.checkpoint: "),
        ("+task.metrics.seed={func:toy.distance}", r"task\.metrics\.seed: "),
    ],
)
def test_a_wrong_key_is_refused_before_the_simulation_starts(tmp_path, override, message):
    with mock.patch("tenonlab_rl.train.make") as make, pytest.raises(ConfigError, match=message):
        run(tmp_path / "run", override)
    assert not make.called and not (tmp_path / "run").exists()


def test_a_run_key_that_a_tasks_file_mistypes_is_refused():
    with pytest.raises(ConfigError, match="Did you mean 'max_iterations'"):
        train(Config(small_config().source | {"max_iteration": 5}))


@pytest.mark.parametrize("protocol", ["standard", "realistic"])
def test_fewer_episodes_than_parts_are_refused_before_the_training(tmp_path, protocol):
    parts = "task.assembly_id=[round_peg,ring_on_shaft]"
    few = ["num_envs=8", "sim.threads=1", "task.rewards=null", "task.evaluation.episodes=1"]
    config = compose([parts, f"task.protocol={protocol}", *few])
    with pytest.raises(ConfigError, match=r"task\.evaluation\.episodes: 1 makes .* Raise it to 2"):
        train(config.merge({"run_dir": str(tmp_path / "run")}))
    assert not list(tmp_path.rglob("*.pt"))


@pytest.mark.parametrize("critic", ["[policy]", "[policy,critic]"])
def test_a_group_that_no_network_reads_is_named(tmp_path, caplog, critic):
    warn_once.cache_clear()
    run(tmp_path, f"agent.obs_groups.critic={critic}", "max_iterations=1")
    assert ("No network reads the observation group 'critic'" in caplog.text) == (
        critic == "[policy]"
    )
