"""Two ranks on loopback. Run as a script, this file is one of them."""

import json
import os
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack, nullcontext
from pathlib import Path
from unittest import mock

import pytest
import torch
from filelock import FileLock

from backends import sim_overrides
from run_terms import RAISES, reward
from tenonlab.base.errors import ConfigError, TenonError
from tenonlab_cli.main import main
from tenonlab_rl.checkpoint import Checkpoint
from tenonlab_rl.learner import Learner
from tenonlab_rl.signals import Interrupted
from tenonlab_rl.train import train
from tenonlab_rl.training.ranks import Ranks
from toy_images import PAINTED, cnn
from toy_runs import (
    SCRIPTS,
    learnt,
    logged,
    resume,
    run,
    small_config,
    summary_in,
    term,
    toy_extension,
)

COMMON = (
    *("max_iterations=4", "+task.metrics.rank={func:toy_runs.rank}", "init_at_random_ep_len=false"),
    *("warm_start.teacher={func:toy_runs.Push}", "warm_start.iterations=1"),
)
BATCH_NORM = (PAINTED, *cnn("actor"), "+agent.actor.cnn_cfg.norm=batch")
BRIEF_ASSEMBLY = (
    "num_envs=8",
    "max_iterations=2",
    "warm_start.iterations=1",
    "task.evaluation.episodes=8",
)
ON_GPU = sim_overrides("cuda")[1:]


def _raising():
    with mock.patch.dict(os.environ, {RAISES: "1"}):
        run("raised", *COMMON, reward("raises_at", step=15, rank=1))


def _resuming_a_running_run():
    with FileLock("whole/checkpoints/.lock") if os.environ["RANK"] == "0" else nullcontext():
        return main(["train", "resume=whole"])


def _resuming_what_rank_1_read_too_early():
    resume(f"goal/checkpoints/model_{2 if os.environ['RANK'] == '0' else 0}.pt")


CPU_SCENES = {
    "whole": lambda: run("whole", *COMMON, term("bell", "zeros")),
    "images": lambda: run("images", *BATCH_NORM),
    "taken": lambda: run("whole"),
    "stopped": lambda: run(
        "halves", *COMMON, term("bell", "signal_at", step=8, name="SIGTERM", rank=1)
    ),
    "resumed": lambda: resume("halves"),
    "goal": lambda: run("goal", *COMMON, "+task.evaluation.lower_is_better=true", "stop_at=1"),
    "raised": _raising,
    "mended": lambda: resume("raised"),
    "running": _resuming_a_running_run,
    "early": _resuming_what_rank_1_read_too_early,
    "killed": lambda: run(
        "killed",
        *COMMON,
        "agent.save_interval=1",
        term("bell", "signal_at", step=8, name="SIGKILL", rank=1),
    ),
}
GPU_SCENES = {
    "assembly": lambda: main(
        ["train", "task=assembly", "sim=warp", "run_dir=assembly", *BRIEF_ASSEMBLY]
    ),
    "images": lambda: run("images", *ON_GPU, *BATCH_NORM),
    "stopped": lambda: run(
        "halves", *ON_GPU, *COMMON, term("bell", "signal_at", step=8, name="SIGTERM", rank=1)
    ),
    "resumed": lambda: resume("halves"),
}
SCENES = {"cpu": CPU_SCENES, "gpu": GPU_SCENES}


def _be_a_rank(device, *ports):
    update, seen = Learner.update, {}

    def noting(learner, dagger):
        statistics = update(learner, dagger)
        seen["weights"] = torch.cat(
            [value.flatten() for value in learner.actor.state_dict().values()]
        ).tolist()
        seen["seed"], seen["threads"] = learner.env.cfg.seed, learner.env.sim.threads
        return statistics

    for (name, scene), port in zip(SCENES[device].items(), ports, strict=True):
        os.environ["MASTER_PORT"] = port
        try:
            with (
                mock.patch.object(Learner, "update", noting),
                mock.patch("tenonlab_rl.training.ranks.cpu_count", lambda: 6),
            ):
                outcome = scene()
        except (TenonError, Interrupted, FileNotFoundError) as error:
            outcome = str(error)
        Path(f"{name}{os.environ['RANK']}.json").write_text(json.dumps({"outcome": outcome} | seen))


def _free_ports(count):
    with ExitStack() as stack:
        return [
            str(stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1])
            for _ in range(count)
        ]


def _play_scenes(device, folder, variables_of):
    """Start both ranks, and return their exit statuses."""
    shared = os.environ | toy_extension(folder / "toy")
    shared |= {"MASTER_ADDR": "127.0.0.1", "WORLD_SIZE": "2"}
    command = [sys.executable, "-P", __file__, device, *_free_ports(len(SCENES[device]))]
    ranks = [
        subprocess.Popen(command, cwd=folder, env=shared | {"RANK": rank} | variables_of(rank))
        for rank in "01"
    ]
    try:
        return [rank.wait(300) for rank in ranks]
    finally:
        for rank in ranks:
            rank.kill()


@pytest.fixture
def both(tmp_path):
    """What each rank has noted of a scene."""
    return lambda scene: [
        json.loads(path.read_text()) for path in sorted(tmp_path.glob(f"{scene}?.json"))
    ]


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="needs SIGKILL")
def test_two_ranks_train_one_policy_stop_and_resume_together_and_notice_a_death(tmp_path, both):
    def on_one_machine(rank):
        return {"LOCAL_WORLD_SIZE": "2", "LOCAL_RANK": rank}

    assert _play_scenes("cpu", tmp_path, on_one_machine) == [0, -signal.SIGKILL]

    first, second = both("whole")
    assert first["weights"] == second["weights"] and first["seed"] != second["seed"]
    assert first["threads"] == second["threads"] == 3
    assert first["outcome"]["env_steps"] == 2 * 4 * 48 and second["outcome"] == {}
    assert set(logged(tmp_path / "whole")["Episode_Metrics/rank"].values()) == {0.5}
    assert len(list(tmp_path.glob("whole/events*"))) == 1
    states = Checkpoint(tmp_path / "whole").contents["ranks"]
    assert not torch.equal(*(state["env"]["sim"]["qpos"] for state in states))
    assert not torch.equal(*(state["random"] for state in states))

    first, second = both("images")
    assert first["weights"] == second["weights"]  # The batch's running statistics are among them.

    assert all("already holds a run" in rank["outcome"] for rank in both("taken"))
    assert all("saved at iteration 2" in rank["outcome"] for rank in both("stopped"))
    assert learnt(tmp_path / "halves") == learnt(tmp_path / "whole")
    assert both("goal")[0]["outcome"]["iterations"] == 2
    told, raised = both("raised")
    assert "Rank 1 has raised" in told["outcome"] and "my_table.csv" in raised["outcome"]
    assert (tmp_path / "raised/checkpoints/model_2.pt").exists()
    mended, whole = (Checkpoint(tmp_path / name).contents for name in ("raised", "whole"))
    torch.testing.assert_close(
        mended["actor_state_dict"], whole["actor_state_dict"], rtol=0, atol=0
    )
    assert [rank["outcome"] for rank in both("running")] == [2, 2]
    assert all("different checkpoints" in rank["outcome"] for rank in both("early"))
    assert "has lost another rank" in both("killed")[0]["outcome"]
    assert Checkpoint(tmp_path / "killed").contents["progress"]["iterations"] == 1
    with pytest.raises(ConfigError, match="has 2 rank"):
        resume(tmp_path / "killed")


@pytest.mark.gpu
def test_two_ranks_train_one_policy_over_nccl(tmp_path, both):
    def as_a_machine_of_its_own(rank):
        """NCCL lets no two ranks of one host share a GPU."""
        loopback = {"NCCL_SOCKET_IFNAME": "lo", "NCCL_IB_DISABLE": "1", "NCCL_NET_PLUGIN": "none"}
        return {"NCCL_HOSTID": f"host{rank}", **loopback}

    assert _play_scenes("gpu", tmp_path, as_a_machine_of_its_own) == [0, 0]
    for scene in ("assembly", "images", "resumed"):
        first, second = both(scene)
        assert first["weights"] == second["weights"] and first["seed"] != second["seed"]
    assert [rank["outcome"] for rank in both("assembly")] == [0, 0]
    assert summary_in(tmp_path / "assembly")["env_steps"] == 2 * 2 * 8 * 16
    assert all("saved at iteration 2" in rank["outcome"] for rank in both("stopped"))
    assert set(logged(tmp_path / "halves")["Episode_Metrics/rank"].values()) == {0.5}
    assert summary_in(tmp_path / "halves")["iterations"] == 4


def test_torchrun_starts_the_script(tmp_path):
    torchrun = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
    ]
    command = [*torchrun, f"--master-port={_free_ports(1)[0]}", SCRIPTS / "train.py", "task=toy"]
    environment = os.environ | toy_extension(tmp_path / "toy")
    done = subprocess.run(
        command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr
    [folder] = tmp_path.glob("runs/toy/*")
    assert summary_in(folder)["env_steps"] == 2 * 2 * 48 and (folder / "policy.onnx").is_file()
    assert done.stdout.count("env_steps") == done.stderr.count("Run folder") == 1


def test_each_rank_gets_its_own_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    config = small_config("sim.backend=warp")
    assert Ranks(3, 4, 1, 2).own_config(config).resolved["sim"]["device"] == "cuda:1"
    assert Ranks(3, 4, 1, 2).own_config(small_config()).resolved["sim"]["device"] is None
    with pytest.raises(ConfigError, match="--nproc-per-node 2"):
        Ranks(0, 3, 0, 3).own_config(config)
    with pytest.raises(ConfigError, match="cannot share a GPU"):
        Ranks(0, 2, 0, 2).own_config(config.override("sim.device='cuda:0'"))


def test_a_rank_claims_its_gpu_before_it_builds_an_env(monkeypatch):
    calls = mock.Mock()
    calls.make.side_effect = InterruptedError
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "set_device", calls.set_device)
    monkeypatch.setattr(Ranks, "from_environment", lambda: Ranks(1, 2, 1, 2))
    monkeypatch.setattr("tenonlab_rl.train.make", calls.make)
    with pytest.raises(InterruptedError):
        train(small_config("sim.backend=warp"))
    assert calls.mock_calls == [mock.call.set_device("cuda:1"), mock.call.make(mock.ANY)]


if __name__ == "__main__":
    _be_a_rank(*sys.argv[1:])
