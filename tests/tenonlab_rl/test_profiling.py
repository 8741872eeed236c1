import re

import pytest

from tenonlab_rl.train import train
from toy import toy_config


@pytest.mark.parametrize("profile", [True, False])
def test_training_shows_the_per_term_table_when_asked(tmp_path, caplog, profile):
    caplog.set_level("INFO", "tenonlab")
    config = toy_config(
        "max_iterations=3", "agent.num_steps_per_env=5", "agent.algorithm.num_learning_epochs=1"
    )
    train(config.merge({"run_dir": str(tmp_path), "profile": profile}))
    assert (
        (tmp_path / "profile.txt").exists()
        == ("reward_manager/closeness" in caplog.text)
        == profile
    )
    if profile:
        table = (tmp_path / "profile.txt").read_text()
        rows = {
            name: (float(s), int(calls))
            for name, s, calls in re.findall(r"(\S+) +([\d.]+) +\S+% +(\d+) ", table)
        }
        assert rows["reward_manager/closeness"][1] == 10 and rows["learner/update"][1] == 2
        wall = float(re.search(r"wall time +([\d.]+)", table)[1])
        assert sum(seconds for seconds, _ in rows.values()) == pytest.approx(wall, rel=0.05)
