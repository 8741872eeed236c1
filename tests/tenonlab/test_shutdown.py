"""An env ends quietly, however it ends, and leaves nothing behind."""

import gc
import os
import subprocess
import sys
import weakref
from pathlib import Path

import pytest
import torch

import tenonlab
import toy
from faults import planted, run, tensors_of
from tenonlab.base.errors import ClosedError
from toy import make_toy

_PRELUDE = """
import gc, sys, weakref
import torch
import tenonlab.env, tenonlab.sim.cpu, tenonlab.sim.scene
from faults import planted, run
from toy import make_toy

def fail(*args, **kwargs):
    raise ZeroDivisionError("the real error")
"""
_FAILURES_AND_LEAKS = """
from unittest.mock import patch
stages = [f"tenonlab.env.{name}" for name in vars(tenonlab.env) if name.endswith("Manager")]
stages += [f"tenonlab.env.{name}" for name in ("Scene", "Guard", "batch_space", "Log")]
stages += ["tenonlab.sim.cpu.share.Batch", "tenonlab.sim.cpu.CpuBackend._bind_kernels"]
stages += ["tenonlab.sim.scene.Entity"]
assert len(stages) == 15
for stage in stages:
    with patch(stage, fail):
        try:
            make_toy("sim.threads=2")
            sys.exit(f"{stage} is no stage")
        except ZeroDivisionError as error:
            assert error.__context__ is None
dropped = make_toy("sim.threads=2")
run(dropped, 1)
del dropped
gc.collect()
assert not {type(thing).__name__ for thing in gc.get_objects()} & {"ManagerBasedRLEnv", "Batch"}

never_closed = make_toy("sim.threads=2", planted("force", "1e30"))
with torch.inference_mode():
    run(never_closed, 10)
"""


def python(code, folder):
    folders = [Path(toy.__file__).parent, Path(tenonlab.__file__).parents[1]]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(str, folders))}
    command = [sys.executable, "-c", _PRELUDE + code]
    return subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, timeout=300
    )


def test_failed_and_unclosed_envs_are_collected_and_exit_without_a_word(tmp_path):
    done = python(_FAILURES_AND_LEAKS, tmp_path)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert not list(tmp_path.iterdir())


def test_a_failed_build_gives_one_traceback(tmp_path):
    done = python("tenonlab.env.RewardManager = fail\nmake_toy('sim.threads=2')", tmp_path)
    assert done.stderr.count("Traceback") == 1 and done.stderr.endswith(
        "ZeroDivisionError: the real error\n"
    )


@pytest.fixture
def no_collector():
    gc.disable()
    yield
    gc.enable()


@pytest.mark.usefixtures("no_collector")
def test_close_frees_everything_at_once():
    env = make_toy(planted("force"))
    run(env, 10)
    held = (env.sim, env.sim._shares[0].batch, env.sim.qpos, env.scene, env.reward_manager)
    parts = [weakref.ref(part) for part in held]
    del held
    parts += [
        weakref.ref(tensor)
        for name, tensor in env.state.tensors.items()
        if not name.startswith("guard/")
    ]
    parts.append(weakref.ref(env.guard._history))
    env.close()
    assert [part() for part in parts if part() is not None] == []


@pytest.mark.skipif(
    not Path("/proc/self/status").exists(), reason="reads the process's size from /proc"
)
def test_fifty_builds_and_closes_grow_neither_threads_nor_memory():
    config, closed = toy.toy_config("num_envs=2048", "sim.threads=3"), []

    def size_after(builds):
        for _ in range(builds):
            with tenonlab.make(config) as env:
                run(env, 1)
            closed.append(env)
        gc.collect()
        status = dict(
            line.split(":") for line in Path("/proc/self/status").read_text().splitlines()
        )
        return int(status["Threads"]), int(status["VmRSS"].split()[0]) / 1024

    threads, megabytes = size_after(5)
    later_threads, later_megabytes = size_after(50)
    assert later_threads <= threads
    assert later_megabytes < megabytes + 30  # An open env holds about 6.


def test_a_closed_env_says_so():
    env = make_toy()
    sim, saved = env.sim, env.state_dict()
    env.close()
    env.close()
    uses = [
        env.reset,
        env.get_observations,
        env.state_dict,
        env.poll_finite_validation,
        env.guard.poll,
        sim.step,
    ]
    uses += [
        lambda: env.step(torch.zeros(4, 2)),
        lambda: env.load_state_dict(saved),
        lambda: env.sim,
        lambda: env.scene,
    ]
    for use in uses:
        with pytest.raises(ClosedError, match=r"is closed\. Build a new"):
            use()
    assert env.num_envs == 4 and env.guard.faults == 0 and not hasattr(env, "no_such_attribute")


def test_two_envs_do_not_affect_each_other():
    with make_toy() as alone:
        expected = run(alone, 30)
    with make_toy() as env:
        other, results = (
            make_toy("seed=1", "num_envs=6", planted("force", "1e30"), "sim.threads=2"),
            [],
        )
        for step in range(30):
            results += run(env, 1)
            other.close() if step >= 15 else run(other, 1)
        assert (env.guard.faults, other.guard.faults) == (0, 1)
    for result, same in zip(results, expected, strict=True):
        assert all(map(torch.equal, tensors_of(result), tensors_of(same)))
