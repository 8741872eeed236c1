import sys

import numpy as np
import pytest
from PIL import Image

from tenonlab.config.compose import compose
from tenonlab.managers.term import Term
from tenonlab_rl.evaluation import evaluate
from tenonlab_tasks.assembly.evaluation.log import EvaluationLog
from tenonlab_tasks.assembly.evaluation.plot import EvaluationPlot


def played(folder, seconds, *watchers):
    def spiral(env):
        return Term(env, env.cfg.task.evaluation.baselines["scripted"], "spiral").instance

    config = compose(["task=assembly", f"task.episode_length_s={seconds}"])
    return evaluate(config, spiral, 24, watchers=watchers, overrides=["num_envs=12"], folder=folder)


def test_the_picture_shows_the_episodes_of_the_log(tmp_path, monkeypatch):
    figures, draw = [], EvaluationPlot.figure
    monkeypatch.setattr(
        EvaluationPlot, "figure", lambda *both: figures.append(draw(*both)) or figures[0]
    )
    summary = played(tmp_path, 1.0, log := EvaluationLog())  # So short that some fail.
    data = log.episodes()["round_peg"]
    good = data["seated"][:, 0] == 1
    assert 0 < good.mean() == pytest.approx(summary["seated"]) and not good.all()
    starts, errors, side, _ = figures[0].axes
    for axes, key in ((starts, "start_offset"), (errors, "goal_error")):
        for dots, chosen in zip(axes.collections, (good, ~good), strict=True):
            np.testing.assert_allclose(
                dots.get_offsets().data, 1000 * data[key][chosen, :2], rtol=1e-5
            )
    ends = np.array([line.get_ydata()[-1] for line in side.lines if line.get_color() == "C0"])
    assert len(ends) == good.sum() and (ends < 2).all() and len(side.lines) > 24 + 20
    with Image.open(tmp_path / "evaluation.png") as picture:
        assert picture.width > 1000


def test_without_matplotlib_there_is_no_picture_and_no_error(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert played(tmp_path, 0.1)["episodes"] == 24
    assert [path.name for path in tmp_path.iterdir()] == ["report.html"]
