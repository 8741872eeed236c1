"""Too little memory or disk gives an error with its cure, and no traceback."""

import errno
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
import torch

from tenonlab import ConfigError, make
from tenonlab.base.errors import FileError
from tenonlab.base.files import cached
from tenonlab.base.kernels import wp
from tenonlab.base.resources import explaining_exhaustion
from tenonlab_cli.main import main


@pytest.mark.parametrize(
    ("override", "key"),
    [
        ("num_envs=100000", "num_envs"),  # Only the compiled model shows that it is too many.
        (f"num_envs={10**21}", "num_envs"),
        ("task.observations.policy.history_length=1000000", "task.observations.policy"),
        ("guard.history=1000000", "guard.history"),
        ("agent.num_steps_per_env=1000000", "agent.num_steps_per_env"),
        ("agent.critic.hidden_dims=[10000,10000]", "agent.critic.hidden_dims"),
    ],
)
def test_a_size_beyond_memory_is_refused_by_its_key(override, key, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=10**9))
    folder = tmp_path / "run"
    assert main(["train", "task=ant", "num_envs=16", f"run_dir={folder}", override]) == 2
    error = capsys.readouterr().err
    assert error.startswith(f"error: {key}") and "this machine has 1 GB" in error
    assert not folder.exists()


@pytest.mark.parametrize("key", ["distance_field.params.points", "imitation.params.window"])
def test_a_reward_with_too_many_points_is_refused_by_its_key(key):
    with pytest.raises(ConfigError, match=rf"task.rewards.{key}: .* GB of memory"):
        make("assembly", 2, ["sim.threads=1", f"task.rewards.{key}={10**13}"])


@pytest.mark.parametrize(
    "allocate",
    [
        lambda: np.ones(2**58),
        lambda: np.ones((2**40, 2**40)),
        lambda: torch.ones(2**58),
        lambda: torch.ones(2**40, 2**40),
        lambda: wp.zeros((2**30, 2**28), dtype=float, device="cpu"),
    ],
)
def test_each_librarys_failure_to_allocate_is_explained(allocate):
    with pytest.raises(ConfigError, match="not enough memory"), explaining_exhaustion():
        allocate()


def test_any_other_error_keeps_its_traceback():
    with pytest.raises(ZeroDivisionError), explaining_exhaustion():
        print(1 / 0)


def no_space(*_):
    raise OSError(errno.ENOSPC, "No space left on device")


def test_a_full_cache_is_named_and_keeps_no_half_of_an_entry(tmp_path, monkeypatch):
    monkeypatch.setenv("TENONLAB_CACHE", str(tmp_path))
    with pytest.raises(FileError, match=r"No space left.*TENONLAB_CACHE"):
        cached("entry", lambda path: no_space(path.write_text("half")), lambda p: p.read_text())
    assert not list(tmp_path.glob("*entry"))


def test_a_full_kernel_cache_is_named(monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=0))
    with pytest.raises(FileError, match="WARP_CACHE_PATH"), explaining_exhaustion():
        no_space()
