import json
import re
from unittest.mock import Mock, patch

import pytest
import torch
from torchrl.collectors import Collector, _single

from tenonlab_cli import profile_collector
from tenonlab_cli.main import main

SMALL = [
    "--num-envs",
    "3",
    "--frames-per-batch",
    "12",
    "task.episode_length_s=0.15",
    "sim.threads=1",
]


def collect(*flags):
    """The collector that these flags build, its first batch, and its count of the env's resets."""
    collector, _ = profile_collector._build(profile_collector._parse([*SMALL, *flags]))
    with patch.object(collector.env.env, "reset", wraps=collector.env.env.reset) as reset:
        return collector, next(iter(collector)), reset.call_count


def test_it_writes_a_trace_and_a_table_that_sums_to_the_wall_time(tmp_path, capsys):
    flags = [
        "--output-dir",
        str(tmp_path / "out"),
        "--batches",
        "3",
        "--warmup",
        "2",
        "--activities",
        "cpu",
    ]
    assert main(["profile-collector", *flags, *SMALL]) == 0
    out, report = capsys.readouterr().out, json.loads((tmp_path / "out/profile.json").read_text())
    rows = {
        name: float(seconds)
        for name, seconds in re.findall(r"(?m)^(\S+(?: time)?) +([\d.]+) +[\d.]+%", out)
    }
    wall, _ = rows.pop("wall time"), rows.pop("total")
    assert sum(rows.values()) == pytest.approx(wall, rel=0.05) and "task=ant" in out
    assert report["frames"] == 36 and report["spans"]["physics"]["calls"] == 12
    assert f"{36 / report['wall_seconds']:,.0f} frames/s" in out

    traced = {
        event.get("name")
        for event in json.loads((tmp_path / "out/trace.json").read_text())["traceEvents"]
    }
    names = {
        "physics",
        "policy",
        "collector",
        "guard",
        "reward_manager",
        "observation_manager",
        "action_manager/torque",
    }
    names |= {
        "reward_manager/forward",
        "event_manager/reset_joints",
        "observation_manager/policy/joint_vel",
    }
    assert names <= traced and names <= set(rows) and set(rows) <= traced


def test_the_defaults_and_their_opposites_take_effect():
    collector, batch, resets = collect()
    assert batch.shape == (3, 4) and resets > 0 and ("collector", "traj_ids") in batch.keys(True)
    assert collector.no_cuda_sync and collector.trust_policy and batch["action"].std() > 0.3
    said = collect(
        "--no-native-autoreset", "--no-cuda-sync", "--track-traj-ids", "--trust-policy", "--seed=0"
    )
    assert (
        (said[1] == batch).all()
        and said[0].no_cuda_sync
        and said[0].trust_policy
        and said[2] == resets
    )

    flags = [
        "--native-autoreset",
        "--cuda-sync",
        "--no-track-traj-ids",
        "--no-trust-policy",
        "--env-device",
        "cpu",
    ]
    collector, other, resets = collect(*flags, "--policy-mode", "fixed_zero", "--seed", "1")
    assert (
        other["next", "done"].any()
        and resets == 0
        and ("collector", "traj_ids") not in other.keys(True)
    )
    assert not collector.no_cuda_sync and not collector.trust_policy and not other["action"].any()
    assert not torch.equal(other["policy"][:, 0], batch["policy"][:, 0])


@pytest.mark.parametrize("on", [True, False])
def test_the_collector_waits_for_the_device_and_checks_the_policy_only_when_told(on):
    flags = ["--cuda-sync", "--no-trust-policy"] if on else ["--no-cuda-sync", "--trust-policy"]
    wait, check = Mock(), Mock(side_effect=_single._make_compatible_policy)
    with (
        patch.object(Collector, "_get_sync_fn", return_value=wait),
        patch.object(_single, "_make_compatible_policy", check),
    ):
        collect(*flags)
    assert wait.called == check.called == on


@pytest.mark.parametrize(
    ("flags", "problem"),
    [
        (["--task", "Tenon-Aunt-v0"], "Did you mean 'Tenon-Ant-v0'"),
        (["--num-envs", "0"], "--num-envs must be 1 or more"),
        (["--frames-per-batch", "10"], "a multiple of the 3 envs, such as 9"),
        (["--env-device", "tpu"], "--env-device must be cpu, cuda"),
        (["--activities", "cpu,disk"], "not 'disk'"),
        (["--env-device", "cuda:0"], "--env-device asks for CUDA"),
        (["--activities", "cpu", "cuda"], "--activities asks for CUDA"),
        (["--output-dir", __file__], "Name another folder"),
    ],
)
def test_mistakes_are_named(monkeypatch, capsys, flags, problem):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert main(["profile-collector", *SMALL, *flags]) == 2 and problem in capsys.readouterr().err


@pytest.mark.gpu
def test_a_gpu_is_traced(tmp_path):
    assert (
        main(
            [
                "profile-collector",
                "--env-device",
                "cuda",
                "--output-dir",
                str(tmp_path),
                *SMALL[:-1],
            ]
        )
        == 0
    )
    assert "kernel" in {
        event.get("cat")
        for event in json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    }
