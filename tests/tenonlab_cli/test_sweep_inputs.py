"""A result of `benchmark-assemblies` belongs to the content of its files and to its settings."""

import csv
import json
import os
import shlex
import shutil
from pathlib import Path

import pytest
from filelock import FileLock

from cad_files import plain_3mf
from part_files import box, peg_and_block, save
from tenonlab.config.compose import compose
from tenonlab_cli._assembly_table import write_csv
from tenonlab_cli._sweep.engine import run_job
from tenonlab_cli.main import main

RELEASED = Path(__file__).parents[1] / "releases" / "2c07e26"


@pytest.fixture(autouse=True)
def runs(tmp_path, monkeypatch):
    """The configs of the runs that were made. The n-th run seats n hundredths of its plugs."""
    made = []

    def finish(config, folder):
        made.append(config.resolved)
        Path(folder).mkdir(exist_ok=True)
        config.save(Path(folder, "config.yaml"))
        summary = {"iterations": config.resolved["max_iterations"], "seated": len(made) / 100}
        Path(folder, "summary.json").write_text(json.dumps(summary))
        return summary

    def launch(_, jobs, report):
        for job in jobs:
            report(run_job(job, 1))

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tenonlab_cli._sweep.local_workers.LocalWorkers.launch", launch)
    monkeypatch.setattr("tenonlab_rl.train.train", lambda c: finish(c, c.resolved["run_dir"]))
    monkeypatch.setattr("tenonlab_rl.play.play", lambda _, run_dir, config: finish(config, run_dir))
    monkeypatch.setattr("tenonlab_cli._assembly_table.draw_chart", lambda *_: None)
    pin("v1/pin", 50)
    pin("v2/pin", 45)
    return made


def pin(folder, top):
    save(Path(folder), box(12, 8, 5, top), peg_and_block()[1])


def sweep(*words):
    """Each row's id, folder and `seated`."""
    assert main(["benchmark-assemblies", *words, "--out", "out"]) == 0
    rows = csv.DictReader(Path("out/results.csv").read_text(encoding="utf-8").splitlines())
    return [(row["id"], row["folder"], float(row["seated"])) for row in rows]


def test_parts_of_one_name_keep_their_own_results_in_any_order():
    assert sweep("v1/pin") == [("pin", "pin", 0.01)]
    assert sweep("v2/pin") == [("pin", "pin-2", 0.02)]
    assert sweep("v2/pin", "v1/pin") == [("pin", "pin-2", 0.02), ("pin-2", "pin", 0.01)]
    assert sweep("pin", "--assets_dir", "v2") == [("pin", "pin-2", 0.02)]
    Path("v1").rename("a=b")
    assert sweep("a=b/pin") == [("pin", "pin", 0.01)]


def test_a_mesh_that_is_edited_in_place_runs_again():
    sweep("v1/pin")
    before = Path("v1/pin/plug.obj").stat()
    pin("v1/pin", 48)
    os.utime("v1/pin/plug.obj", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert sweep("v1/pin") == [("pin", "pin-2", 0.02)]
    assert json.loads(Path("out/pin/summary.json").read_text())["seated"] == 0.01


@pytest.mark.parametrize(
    ("file", "words"),
    [
        ("v1/pin/disassemble_traj.json", []),
        ("v2/pin_disassemble_traj.json", ["task.demonstrations=v2"]),
        ("mine.json", ["task.demonstrations=mine.json"]),
    ],
)
def test_other_demonstrations_run_again(file, words):
    Path(file).write_text("[1]")
    assert sweep("v1/pin", *words) == sweep("v1/pin", *words) == [("pin", "pin", 0.01)]
    Path(file).write_text("[2]")
    assert sweep("v1/pin", *words) == [("pin", "pin-2", 0.02)]


@pytest.mark.parametrize("form", ["{clamp: %s}", "[%s]"])
def test_another_mesh_of_a_fixture_runs_again(form):
    fixtures = "task.fixtures=" + form % "{mesh: v2/pin/plug.obj, pos: [0.08, 0, 0]}"
    assert sweep("v1/pin", fixtures) == sweep("v1/pin", fixtures) == [("pin", "pin", 0.01)]
    pin("v2/pin", 40)
    assert sweep("v1/pin", fixtures) == [("pin", "pin-2", 0.02)]


def test_a_checkpoint_that_was_trained_again_is_evaluated_again():
    shutil.copy(RELEASED / "sweep/d_shaft/checkpoints/model_2.pt", "policy.pt")
    words = "v1/pin", "--checkpoint", "policy.pt"
    assert sweep(*words) == sweep(*words) == [("pin", "pin", 0.01)]
    shutil.copy(RELEASED / "sweep/round_peg/checkpoints/model_1.pt", "policy.pt")
    assert sweep(*words) == [("pin", "pin-2", 0.02)]


def test_settings_count_by_their_meaning_and_the_refusal_gives_them(refusal):
    first = sweep("v1/pin", "seed=1", "seed=2", "agent.actor.hidden_dims=[8, 4]", "stop_at=0.5")
    assert sweep("v1/pin", "+stop_at=5e-1", "agent.actor={hidden_dims:[8,4]}", "seed=2") == first
    swapped = "seed=2", "seed=1", "agent.actor.hidden_dims=[8, 4]", "stop_at=0.5"
    said = refusal("benchmark-assemblies", "v1/pin", *swapped, "--out", "out")
    assert sweep("v1/pin", *shlex.split(said.partition("repeat them:")[2])) == first


def test_a_run_that_was_resumed_by_hand_with_other_settings_is_not_reported():
    sweep("v1/pin")
    compose(["task=assembly", "task.protocol=hard"]).save(Path("out/pin/config.yaml"))
    assert sweep("v1/pin") == [("pin", "pin-2", 0.02)]


def test_a_summary_that_is_older_than_the_newest_checkpoint_is_not_reported(runs):
    sweep("v1/pin")
    Path("out/pin/checkpoints").mkdir()
    Path("out/pin/checkpoints/model_41.pt").touch()
    assert sweep("v1/pin") == [("pin", "pin", 0.02)] and runs[1]["resume"]


def test_the_cure_for_a_failed_run_can_be_given_to_the_same_sweep():
    save(Path("big"), *(part.scale((1000,) * 3) for part in peg_and_block()))
    assert main(["benchmark-assemblies", "big", "--out", "out"]) == 1
    assert "task.units=mm" in Path("out/results.csv").read_text()
    assert sweep("big", "task.units=mm") == [("big", "big", 0.01)]


@pytest.mark.parametrize(
    ("part", "edited", "row"),
    [
        ("v1/pin", False, ("pin", 0.01)),
        ("v2/pin", False, ("pin-2", 0.02)),
        ("v1/pin", True, ("pin-2", 0.02)),
    ],
)
def test_a_sweep_without_digests_goes_by_paths_and_ages(part, edited, row):
    sweep("v1/pin")
    Path("out/sweep.json").write_text('{"format_version": 1, "overrides": [], "checkpoint": null}')
    if edited:
        later = Path("out/pin/config.yaml").stat().st_mtime + 1
        os.utime("v1/pin/plug.obj", (later, later))
    assert sweep(part) == sweep(part) == [("pin", *row)]


def test_a_users_folder_of_a_runs_name_is_left_alone():
    mine = {"config.yaml": "a: 1", "summary.json": '{"seated": 1}', "checkpoints/best.ckpt": "x"}
    Path("out/pin/checkpoints").mkdir(parents=True)
    for name, text in mine.items():
        Path("out/pin", name).write_text(text)
    assert sweep("v1/pin") == [("pin", "pin-2", 0.01)]
    assert {name: Path("out/pin", name).read_text() for name in mine} == mine


@pytest.mark.parametrize("name", ["results.csv", "results.png", "sweep.json"])
def test_a_users_file_is_refused_before_any_run(name, refusal, runs):
    Path("out").mkdir()
    Path("out", name).write_text('{"id": 1}')
    assert "left as it is" in refusal("benchmark-assemblies", "v1/pin", "--out", "out")
    assert not runs and [path.read_text() for path in Path("out").iterdir()] == ['{"id": 1}']


def test_two_sweeps_do_not_share_a_folder(refusal):
    Path("out").mkdir()
    with FileLock("out/.sweep.lock"):
        assert "another sweep" in refusal("benchmark-assemblies", "v1/pin", "--out", "out")


def test_text_in_the_table_is_no_formula_and_numbers_stay_numbers():
    errors = ["=1+1", "@SUM(A1)", "-x\r=y", "\t+1", "plain"]
    write_csv([{"id": "00015", "peak_force": -1.5, "error": text} for text in errors], Path("t"))
    rows = list(csv.DictReader(Path("t").read_text().splitlines()))
    assert [row["error"] for row in rows] == ["'=1+1", "'@SUM(A1)", "'-x =y", "'\t+1", "plain"]
    assert {(row["id"], row["peak_force"]) for row in rows} == {("00015", "-1.5")}


def test_each_plug_of_an_assembly_file_has_its_own_result(runs):
    peg, block = peg_and_block()
    Path("a.3mf").write_bytes(plain_3mf({"peg 1": peg, "peg_1": box(4, 4, 50, 55), "b": block}))
    assert sweep("a.3mf:peg 1+peg_1") == [("a_peg_1_peg_1", "a_peg_1_peg_1", 0.01)]
    assert runs[0]["task"]["assembly_id"] == f"{Path.cwd()}/a.3mf:peg 1+peg_1"
    assert sweep("a.3mf:peg_1+peg 1") == [("a_peg_1_peg_1", "a_peg_1_peg_1-2", 0.02)]
    assert sweep("a.3mf:peg 1+peg_1")[0][2] == 0.01


def test_all_takes_cad_folders_and_an_edit_of_a_sockets_file_runs_again():
    peg, block = peg_and_block()
    for folder in ("cad/one", "cad/several/socket"):
        Path(folder).mkdir(parents=True)
    Path("cad/one/assembly.3mf").write_bytes(plain_3mf({"plug": peg, "block": block}))
    Path("cad/several/plug.3mf").write_bytes(plain_3mf({"peg": peg}))
    Path("cad/several/socket/block.3mf").write_bytes(plain_3mf({"block": block}))
    for depth, seated in ((3, [0.01, 0.02]), (4, [0.01, 0.03])):
        Path("cad/several/socket/foot.3mf").write_bytes(plain_3mf({"": box(50, 50, -depth, 0)}))
        assert [row[2] for row in sweep("all", "--assets_dir", "cad")] == seated
