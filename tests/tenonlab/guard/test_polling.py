"""When the host hears of faults, and what it does then."""

import errno
import math

import numpy as np
import pytest
import torch
from omegaconf import OmegaConf
from torch.utils._python_dispatch import TorchDispatchMode

import tenonlab
from faults import STEP, VICTIM, planted, run, writes
from tenonlab.base.extension import builtin_extension
from tenonlab.config.compose import compose
from tenonlab.config.tree import Config
from tenonlab.guard import FaultError, FaultRateError
from tenonlab.guard.cfg import GuardCfg
from tenonlab.guard.dump import Dump
from toy import make_toy, toy_config


def all_bad(env, step, action):
    action[:] = math.nan


def test_a_source_is_reported_once_at_the_poll_with_its_dump(guarded, caplog):
    env = guarded(planted("reward", until=9), "guard.poll_interval=10")
    run(env, 9, writes("action", math.inf, step=2))
    assert not caplog.records and not env.guard.dump_dir.exists() and env.guard.faults == 4
    run(env, 1)
    action, reward = caplog.records
    assert (
        action.name == "tenonlab" and "action.push[1] is inf in env 3 at step 2" in action.message
    )
    assert "task.rewards.bad[0] is NaN in env 3 at step 7" in reward.message
    assert str(env.guard.dump_dir / "fault_step7_env3.npz") in reward.message
    run(env, 10, writes("action", math.inf, step=12))
    assert len(caplog.records) == 2 and env.guard.faults == 5 and env.poll_finite_validation() == []


def test_close_reports_what_no_poll_has(guarded, caplog):
    env = guarded(planted("reward"))
    run(env, STEP)
    env.close()
    assert (
        "task.rewards.bad" in caplog.text
        and len(list(env.guard.dump_dir.iterdir())) == env.guard.faults == 1
    )


def test_raise_stops_in_the_same_step_and_leaves_a_usable_env(guarded):
    env = guarded(planted("critic"), "guard.mode=raise")
    with pytest.raises(
        FaultError, match=r"critic.terms.bad\[1\] is NaN in env 3 at step 7"
    ) as caught:
        run(env, 20)
    assert env.common_step_counter == STEP and caught.value.fault.dump.is_file()
    run(env, 5)


def test_off_can_be_written_in_yaml_and_on_the_command_line(tmp_path):
    (tmp_path / "off.yaml").write_text("guard:\n  mode: off\n")
    for config in (toy_config("guard.mode=off"), toy_config().merge_file(tmp_path / "off.yaml")):
        with tenonlab.make(config, overrides=[planted("reward")]) as env:
            assert run(env, STEP)[-1][1][VICTIM].isnan()
            assert env.poll_finite_validation() == [] and env.guard.faults == 0


def test_a_task_without_the_fragment_has_the_same_guard():
    fragment = OmegaConf.load(builtin_extension().config_folders[0] / "term/nan_guard.yaml")
    assert OmegaConf.to_container(fragment.guard) == vars(GuardCfg())
    stock = OmegaConf.to_container(
        OmegaConf.load(builtin_extension().config_folders[0] / "train.yaml")
    )
    bare = Config(toy_config().source | {"guard": stock["guard"]})
    with tenonlab.make(bare) as on, tenonlab.make(bare, overrides=["guard.mode=off"]) as off:
        assert on.guard.cfg == GuardCfg() and not off.guard.enabled
    assert compose(["task=velocity", "guard.mode=off"]).resolved["guard"]["mode"] == "off"


@pytest.mark.parametrize(
    "override",
    [
        "mode=contian",
        "mode=true",
        "limit=0",
        "limit=inf",
        "history=0",
        "max_dumps=-1",
        "pol_interval=3",
    ],
)
def test_a_bad_setting_is_refused_by_its_key(override):
    with pytest.raises(tenonlab.ConfigError, match=f"guard.{override.split('=')[0]}"):
        make_toy(f"guard.{override}")


def test_faults_above_the_rate_stop_the_run_and_leave_a_state_to_save(guarded):
    env = guarded("guard.poll_interval=10")
    with pytest.raises(
        FaultRateError, match=r"guard.max_fault_rate.*40 so far.*action.push.*fault_step1_env0"
    ):
        run(env, 50, all_bad)
    resumed = guarded()
    resumed.load_state_dict(env.state_dict())
    assert resumed.guard.faults == 40 and resumed.poll_finite_validation() == []


def test_faults_below_the_rate_never_stop_it(guarded):
    settings = planted("reward", step=1, until=999), "guard.poll_interval=5", "guard.burst=2"
    run(env := guarded(*settings, "guard.max_fault_rate=0.26"), 60)
    assert env.guard.faults == 60
    with pytest.raises(FaultRateError):
        run(guarded(*settings, "guard.max_fault_rate=0.23"), 60)


def test_one_fault_in_every_env_is_forgiven(guarded):
    run(env := guarded("num_envs=64"), 1, all_bad)
    assert [fault.env for fault in env.poll_finite_validation()] == list(range(64))


def test_faults_beyond_the_queue_are_still_counted(guarded):
    run(env := guarded("num_envs=300", "guard.max_fault_rate=1"), 6, all_bad)
    assert len(env.poll_finite_validation()) == 1200 and env.guard.faults == 1800


@pytest.mark.parametrize("most", [0, 2, 4])
def test_dumps_are_bounded_over_resumed_runs(guarded, most):
    for _ in range(3):
        run(env := guarded(f"guard.max_dumps={most}"), 3, all_bad)
        env.close()
    assert len(list(env.guard.dump_dir.glob("*"))) == most


def test_a_common_fault_leaves_a_dump_for_a_rare_one(guarded):
    env = guarded("guard.poll_interval=1", "guard.max_fault_rate=1")
    run(env, 5, all_bad)
    run(env, 2, writes("qvel", math.nan))
    assert (env.guard.dump_dir / "fault_step7_env3.npz").is_file()


def test_a_faulted_envs_history_is_frozen_until_the_poll(guarded):
    env, states = guarded(planted("reward"), "guard.history=4"), []
    run(
        env,
        40,
        lambda env, step, action: states.append((env.sim.qvel[VICTIM].clone(), action[VICTIM])),
    )
    recent = Dump.load(env.poll_finite_validation()[0].dump).recording.recent
    for name, expected in zip(
        ("qvel", "action"), zip(*states[STEP - 4 : STEP], strict=True), strict=True
    ):
        assert torch.equal(recent[name], torch.stack(expected))


def test_without_a_run_folder_dumps_go_to_the_cache(tmp_path, monkeypatch):
    (work := tmp_path / "work").mkdir()
    monkeypatch.chdir(work)
    monkeypatch.setenv("TENONLAB_CACHE", str(tmp_path / "cache"))
    with make_toy(planted("force", "1e30")) as env:
        run(env, STEP)
        assert env.poll_finite_validation()[0].dump.is_relative_to(tmp_path / "cache")
    assert not list(work.iterdir())


def test_a_full_disk_costs_the_dump_and_not_the_run(guarded, caplog, monkeypatch):
    def fail(path, **arrays):
        path.write_bytes(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(np, "savez_compressed", fail)
    run(env := guarded(planted("reward")), STEP)
    assert env.poll_finite_validation()[0].dump is None
    assert "No space left" in caplog.text and "task.rewards.bad" in caplog.text
    assert not list(env.guard.dump_dir.iterdir())


class NoSync(TorchDispatchMode):
    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        waits = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & set(func.tags)
        assert not waits, f"{func} would wait for the device"
        return func(*args, **kwargs or {})


def test_a_step_with_a_fault_never_waits_for_the_device(guarded):
    env = guarded("guard.history=2")
    env.sim.may_be_any = env.sim.may_exceed = lambda *_: True
    run(env, 1)
    env.sim.qvel[VICTIM] = math.nan
    with NoSync():
        run(env, 4)
        env.reset()
    with pytest.raises(AssertionError, match="would wait"), NoSync():
        env.poll_finite_validation()
    assert env.guard.faults == 1
