"""Whole rehearsals through the real run loop, of a scripted skill whose outcome is known."""

from dataclasses import asdict, fields
from types import SimpleNamespace

import numpy as np
import pytest

from part_files import box, peg_and_block, save
from rehearsal_rig import built_in, planned_grasp
from tenonlab.base.errors import ConfigError, FileError
from tenonlab.config.compose import compose
from tenonlab_deploy import Step
from tenonlab_deploy.geometry import difference, displaced, make_pose
from tenonlab_deploy.log import read_log
from tenonlab_tasks.assembly.cell.assembly import load
from tenonlab_tasks.assembly.rehearsal import episodes
from tenonlab_tasks.assembly.rehearsal.conditions import Conditions, draw_conditions
from tenonlab_tasks.assembly.rehearsal.episodes import Episode, Report, make_cell, rehearse
from toy_arm import StraightIn, along_z

EVERY_ERROR = [field.name for field in fields(Conditions)]


class Push(StraightIn):
    """It goes straight down, and after 1.4 s says `verdict`, whatever has happened."""

    def __init__(self, folder, assembly, verdict="seated", aside=0.0):
        super().__init__(stiffness=1500.0)
        self.path = folder / "skill.onnx"
        self.grasp = assembly.file_from_working @ planned_grasp(assembly)
        self.part = SimpleNamespace(name=assembly.name, digest=assembly.digest, depth=assembly.lift)
        self.part.plug_mass = assembly.mass
        self.part.turning = None
        self.verdict = verdict
        self.aside = aside

    def start_pose(self, socket_pose):
        start = along_z(self.part.depth + 0.003)
        start[0] = self.aside
        return displaced(socket_pose @ self.grasp, start)

    def reset(self, socket_pose, tool_pose, wrench):
        self.start = self.start_pose(socket_pose)
        self.steps = 0

    def step(self, tool_pose, wrench):
        self.steps += 1
        if self.steps > 21:
            return Step(tool_pose, self.verdict, f"it is {self.steps} steps later")
        return Step(displaced(self.start, along_z(-0.0012 * self.steps)), "running", "")


def saved_run(folder, **task):
    compose(["task=assembly"]).merge({"task": task}).save(folder / "config.yaml")
    return folder


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return saved_run(tmp_path_factory.mktemp("run"), assembly_id="rectangular_peg")


@pytest.fixture
def peg():
    return built_in("rectangular_peg").assembly


def test_the_truth_is_judged_by_the_runs_own_tolerances_and_symmetry(tmp_path, peg):
    saved_run(tmp_path, assembly_id=peg.name, symmetry="none", tolerances={"depth": 0.0005})
    seat = make_cell(Push(tmp_path, peg), seed=0)[0].parts.assembly.seat
    assert (seat.order, seat.above, seat.sideways) == (1, 0.0005, 0.002)


@pytest.mark.parametrize(
    ("aside", "verdict", "shares"),
    [
        (0.0, "seated", (1, 0, 0)),
        (0.0, "failed", (1, 0, 1)),
        (0.003, "seated", (0, 1, 0)),
        (0.003, "failed", (0, 0, 0)),
    ],
)
def test_the_truth_is_the_cells_whatever_the_skill_says(run, peg, aside, verdict, shares):
    report = rehearse(Push(run, peg, verdict, aside), 1, without=EVERY_ERROR)
    assert (report.seated, report.wrong, report.missed) == shares
    assert report.episodes[0].reason == "it is 22 steps later"
    assert report.peak_force > 5


def test_any_episode_can_be_run_again_alone_by_its_seed(run, peg, tmp_path):
    skill = Push(run, peg)
    heard = []
    both = rehearse(skill, 2, 4, log_of=lambda seed: tmp_path / f"{seed}", on_episode=heard.append)
    assert heard == both.episodes
    assert both.episodes[0].peak_force != both.episodes[1].peak_force
    assert rehearse(skill, 1, 5).episodes == both.episodes[1:]
    log = read_log(tmp_path / "5")
    assert log.robot == "sim"
    assert set(log.phase) == {"approach", "settle", "skill"}


def test_the_skill_is_told_a_socket_that_is_off_the_true_one(run, peg, monkeypatch):
    error = np.array([1e-3, -2e-3, 3e-3, 0, 0, 0.04])
    monkeypatch.setattr(episodes, "draw_conditions", lambda rng: Conditions(socket_error=error))
    cell, told = make_cell(Push(run, peg), 0)
    true = cell.tool_pose() @ np.linalg.inv(cell.plug_pose() @ planned_grasp(peg))
    in_told = np.linalg.solve(told @ peg.file_from_working, true)
    assert difference(in_told, np.eye(4)) == pytest.approx(error, abs=1e-9)


def test_the_sockets_error_has_its_stated_spread():
    rng = np.random.default_rng(0)
    errors = [draw_conditions(rng).socket_error for _ in range(1000)]
    uniform_yaw = np.radians(3) / np.sqrt(3)
    spread = [1.5e-3, 1.5e-3, 1e-3, 0, 0, uniform_yaw]
    assert np.std(errors, axis=0) == pytest.approx(spread, rel=0.1)


def test_every_error_is_drawn():
    drawn = asdict(draw_conditions(np.random.default_rng(0)))
    assert all(np.any(drawn[name] != value) for name, value in asdict(Conditions()).items())


def test_a_socket_can_be_put_anywhere_in_reach(run, peg):
    skill = Push(run, peg)
    given = make_pose([0.3, 0.3, 0.1], np.eye(3))
    cell, told = make_cell(skill, 0, given)
    assert (told == given).all()
    assert np.abs(difference(cell.tool_pose(), skill.start_pose(given))).max() < 0.0101
    with pytest.raises(ConfigError, match="Move or turn the socket"):
        make_cell(skill, 0, make_pose([1.5, 0, 0.1], np.eye(3)))


def test_the_report_gathers_failures_that_differ_only_in_their_figures():
    ends = [
        (True, "seated", "it rests"),
        (False, "seated", "it rests"),
        (True, "failed", "too much force: 61.0 N"),
        (False, "failed", "time-out"),
        (False, "failed", "too much force: 103.5 N"),
    ]
    ended = [Episode(seed, *end, 10.0 * seed, 2.5 * seed) for seed, end in enumerate(ends)]
    report = Report("Blocks.", ended)
    assert report.text().splitlines() == [
        "Blocks.",
        "truly seated:    0.400 of 5 episodes",
        "wrong verdicts:  0.200 said to be seated, and were not",
        "missed verdicts: 0.200 were seated, and not said to be",
        "peak force:      20.0 N on average, 40.0 N at the most",
        "held for 20 ms:  5.0 N on average, 10.0 N at the most",
        "2 failed as seed 2 did: too much force: 61.0 N",
        "1 failed as seed 3 did: time-out",
    ]


def test_a_users_part_is_found_among_several_and_must_be_as_it_was_trained_on(tmp_path):
    folder = tmp_path / "latch"
    plug, socket = peg_and_block()
    skill = Push(tmp_path, load(save(folder, plug, socket)))
    saved_run(tmp_path, assembly_id=["round_peg", str(folder)])
    assert make_cell(skill, 0)[0].model.body("socket").geomnum[0] < 12

    save(folder, plug + box(2, 2, 49, 55), socket)
    with pytest.raises(FileError, match=r"not those of the skill's part 'latch'\. Restore them"):
        make_cell(skill, 0)
    (folder / "plug.obj").unlink()
    with pytest.raises(ConfigError, match=r"needs the meshes that .*config\.yaml names.*no plug"):
        make_cell(skill, 0)


def test_refusals(run, peg, tmp_path):
    with pytest.raises(ConfigError, match="cannot have 0 episodes"):
        rehearse(Push(run, peg), 0)
    with pytest.raises(ConfigError, match="seed cannot be -1"):
        rehearse(Push(run, peg), 1, -1)
    with pytest.raises(FileError, match="Name the run's folder"):
        make_cell(Push(tmp_path, peg), 0)
    (tmp_path / "config.yaml").write_text("task: velocity")
    with pytest.raises(FileError, match="names no assembly"):
        make_cell(Push(tmp_path, peg), 0)
