"""The real Weights & Biases client, which tests/conftest.py keeps offline."""

import os
import subprocess
import sys

from toy_runs import SCRIPTS, logged


def test_an_offline_run_holds_the_config_and_the_scalars(tmp_path):
    small = ["num_envs=4", "max_iterations=2", "task.episode_length_s=0.2", "sim.threads=1"]
    command = [sys.executable, SCRIPTS / "train.py", "task=ant", "agent.logger=wandb", *small]
    command += ["task.evaluation.episodes=4", "run_dir=run"]
    folders = dict.fromkeys(["WANDB_DIR", "WANDB_CACHE_DIR", "WANDB_CONFIG_DIR"], str(tmp_path))
    variables = os.environ | folders
    done = subprocess.run(command, env=variables, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr

    (journal,) = tmp_path.glob("wandb/offline-run-*/*.wandb")
    recorded = journal.read_bytes()
    for text in (b"Tenon-Ant-v0", b"num_steps_per_env", b"Loss/value", b"Episode_Reward/"):
        assert text in recorded
    assert "Loss/value" in logged(tmp_path / "run")
