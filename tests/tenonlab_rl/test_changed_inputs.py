import shutil

import pytest
import torch

from tenonlab.base.errors import ConfigError
from tenonlab_rl.changed_inputs import changed_inputs
from tenonlab_rl.checkpoint import Checkpoint
from tenonlab_rl.play import play
from toy import MODEL
from toy_runs import resume, run

THEN = {"/a/00015/plug.obj": "p", "/a/00015/socket.obj": "s"}


@pytest.fixture
def model(tmp_path):
    (tmp_path / "robot").mkdir()
    path = shutil.copyfile(MODEL, tmp_path / "robot" / "puck.xml")
    run(tmp_path / "run", f"robot.model='{path}'")
    return path


def edit(model):
    model.write_text(model.read_text().replace('mass="', 'mass="1'))


def test_play_names_an_edited_file_and_resume_refuses_until_told_each_time(model, tmp_path, caplog):
    folder = tmp_path / "run"
    edit(model)
    play(Checkpoint(folder), episodes=2, run_dir=str(tmp_path / "played"))
    assert f"{model} has changed since training" in caplog.text
    with pytest.raises(ConfigError, match=r"puck\.xml has changed.*accept_changed_files=true"):
        resume(folder, "max_iterations=3")
    assert (folder / "summary.json").exists()

    resume(folder, "max_iterations=3", "accept_changed_files=true")
    resume(folder, "max_iterations=4")
    edit(model)
    with pytest.raises(ConfigError, match="has changed"):
        resume(folder, "max_iterations=5")


def test_a_moved_folder_is_no_change(model, tmp_path, caplog):
    moved = f"robot.model='{model.parent.rename(tmp_path / 'moved') / model.name}'"
    play(Checkpoint(tmp_path / "run"), [moved], episodes=2, run_dir=str(tmp_path / "played"))
    resume(tmp_path / "run", moved, "max_iterations=3")
    assert "changed" not in caplog.text


def test_a_run_without_a_record_opens_and_then_keeps_one(model, tmp_path):
    path = Checkpoint(tmp_path / "run").path
    contents = torch.load(path)
    del contents["inputs"], contents["config"]["accept_changed_files"]
    torch.save(contents, path)
    edit(model)
    resume(tmp_path / "run")
    edit(model)
    with pytest.raises(ConfigError, match="has changed"):
        resume(tmp_path / "run")
    resume(tmp_path / "run", "accept_changed_files=true")


@pytest.mark.parametrize(
    ("now", "is_same_task", "changed"),
    [
        ({"/b/x/plug.obj": "p", "/b/x/other.obj": "s"}, True, []),
        ({"/a/00346/plug.obj": "q", "/a/00346/socket.obj": "t"}, False, []),
        ({"/a/00015/plug.obj": "s", "/a/00015/socket.obj": "p"}, False, list(THEN)),
        ({"/b/00015/plug.obj": "q"}, False, ["/b/00015/plug.obj"]),
        ({"/b/x/plug.obj": "q", "/b/x/socket.obj": "s"}, False, ["/b/x/plug.obj"]),
        (THEN | {"/a/00015/paths.json": "d"}, True, ["/a/00015/paths.json"]),
        (THEN | {"/a/00015/paths.json": "d"}, False, []),
        ({"/a/00015/plug.obj": "p"}, True, ["/a/00015/socket.obj"]),
    ],
    ids=["moved", "other", "swapped", "elsewhere", "renamed", "appeared", "named", "vanished"],
)
def test_files_are_compared_by_content(now, is_same_task, changed):
    assert changed_inputs(THEN, now, is_same_task) == changed


def test_another_version_of_a_part_is_a_choice_and_no_change(tmp_path):
    (old := tmp_path / "v1" / "pin" / "plug.obj").parent.mkdir(parents=True)
    old.touch()
    new = tmp_path / "v2" / "pin" / "plug.obj"
    assert changed_inputs({str(old): "p"}, {str(new): "q"}, is_same_task=False) == []
