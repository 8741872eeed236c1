"""The page of a real evaluation, against its summary and its log."""

import re

import numpy as np
import pytest
from bs4 import BeautifulSoup

from browser import CHROMIUM, browse
from part_files import peg_and_block, save
from tenonlab.config.compose import compose
from tenonlab.managers.term import Term
from tenonlab_rl import outputs
from tenonlab_rl.evaluation import evaluate
from tenonlab_tasks.assembly.evaluation.log import EvaluationLog
from tenonlab_tasks.assembly.report import chart

MARKUP = "<img src=x onerror=document.title=1>&amp;"


def played(folder, episodes, watchers=(), **task):
    """So short that some fail."""

    def spiral(env):
        return Term(env, env.cfg.task.evaluation.baselines["scripted"], "spiral").instance

    config = compose(["task=assembly", "task.evaluation.watchers=null"])
    config = config.merge({"task": {"episode_length_s": 1.0, **task}})
    overrides = ["num_envs=12"]
    return evaluate(config, spiral, episodes, watchers=watchers, overrides=overrides, folder=folder)


def soup(folder):
    return BeautifulSoup((folder / "report.html").read_text(encoding="utf-8"), "html.parser")


def cells(page, title):
    return [cell.text for cell in page.find("th", string=title).find_next_siblings("td")]


def number(text):
    return float(re.search(r"-?[\d.]+", text)[0])


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    summary = played(folder, 24, [log := EvaluationLog()])
    assert 0 < summary["seated"] < 1
    return folder, summary, log.episodes()["round_peg"]


def test_its_figures_are_those_of_the_summary(run):
    folder, summary, _ = run
    page = soup(folder)
    assert cells(page, "Seated") == [f"{summary[key]:.1%}" for key in ("seated", "scripted_seated")]
    assert cells(page, "Cycle time, mean")[0] == f"{summary['seconds_to_seat']:.2f} s"
    assert cells(page, "Peak force, mean")[0] == f"{summary['peak_force']:.1f} N"
    assert f"at most {summary['overlap'] * 1e3:.3f} mm" in page.text
    assert number(cells(page, "Clearance")[0]) == pytest.approx(0.4, abs=0.01)


def test_it_lists_each_failed_episode_once_by_its_row_in_the_log(run):
    folder, _, log = run
    rows = [row("td") for row in soup(folder).select("details.ending tr:has(td)")]
    errors = {int(row[0].text): float(row[1].text) for row in rows}
    failed = np.flatnonzero(log["seated"][:, 0] == 0)
    assert len(rows) == len(failed) and sorted(errors) == failed.tolist()
    expected = 1e3 * np.linalg.norm(log["goal_error"][failed, :2], axis=1)
    assert [errors[index] for index in failed] == pytest.approx(expected, abs=0.051)


def test_the_curve_of_cycle_times_ends_at_the_success_rate(run):
    folder, summary, _ = run
    curve = soup(folder).select_one("polyline.player0")["points"].split()
    shares = [(chart.BOTTOM - float(p.split(",")[1])) / (chart.BOTTOM - chart.TOP) for p in curve]
    assert shares == sorted(shares) and shares[0] == 0
    assert shares[-1] == pytest.approx(summary["seated"], abs=0.001)


def test_several_parts_get_a_row_each(tmp_path):
    played(tmp_path, 3, assembly_id=["round_peg", "d_shaft"], episode_length_s=0.2)
    page = soup(tmp_path)
    assert page.h1.text == "2 assemblies" and cells(page, "Cycle time, mean")[0] == "none"
    parts = page.find("h2", string="The parts").find_next("table")
    assert [cells(parts, name)[2] for name in ("round_peg", "d_shaft")] == ["0 of 2", "0 of 1"]


def test_a_users_page_is_kept_and_ours_goes_with_a_runs_other_results(run, tmp_path, caplog):
    page = tmp_path / "report.html"
    page.write_text("<!DOCTYPE html>mine")
    played(tmp_path, 1, episode_length_s=0.2)
    outputs.remove_results(tmp_path)
    assert page.read_text() == "<!DOCTYPE html>mine" and "No report" in caplog.text
    page.write_bytes((run[0] / "report.html").read_bytes())
    outputs.remove_results(tmp_path)
    assert not page.exists()


@pytest.mark.skipif(CHROMIUM is None, reason="needs chromium on PATH")
def test_a_browser_fetches_nothing_and_shows_names_as_text(tmp_path):
    part = tmp_path / MARKUP
    save(part, *peg_and_block())
    evaluation = {"reports": {"page": {"params": {"titles": {"scripted": MARKUP}}}}}
    played(tmp_path, 2, assembly_id=str(part), episode_length_s=0.2, evaluation=evaluation)
    url = (tmp_path / "report.html").as_uri()
    with browse(url, tmp_path / "profile") as page:
        assert page.evaluate("document.images.length + document.scripts.length") == 0
        assert MARKUP in page.evaluate("document.querySelector('.lead').textContent")
        assert MARKUP in page.evaluate("document.querySelector('pre').textContent")
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        sizes = "[...document.querySelectorAll('svg')].map(svg => svg.getBBox().height).join()"
        assert [float(size) > 10 for size in page.evaluate(sizes).split(",")] == [True] * 4
    assert page.requested == [url]
