import errno
import hashlib
from pathlib import Path

import pytest
import trimesh

import tenonlab
from tenonlab.base.errors import FileError
from tenonlab.base.inputs import note_input, recording_inputs
from tenonlab.sim.models.read import read_model
from tenonlab_tasks.assembly.cell.assembly import load
from tenonlab_tasks.assembly.parts.catalogue import find


def names(inputs):
    return {Path(path).name for path in inputs}


def test_a_file_is_noted_by_its_content_in_the_innermost_block_alone(tmp_path):
    (tmp_path / "a").write_bytes(b"abc")
    with recording_inputs() as outer, recording_inputs() as inner:
        note_input(tmp_path / "a")
        note_input(tmp_path / "absent")
    assert not outer and inner == {str(tmp_path / "a"): hashlib.sha256(b"abc").hexdigest()}


def test_an_unreadable_file_is_left_to_its_reader(tmp_path, monkeypatch):
    model = tmp_path / "robot.xml"
    model.write_text("<mujoco/>")
    open_file = Path.open

    def refuse_the_model(path, *args, **kwargs):  # Permissions would not stop root.
        if path == model:
            raise PermissionError(errno.EACCES, "Permission denied")
        return open_file(path, *args, **kwargs)

    monkeypatch.setattr(Path, "open", refuse_the_model)
    with recording_inputs(), pytest.raises(FileError, match=r"Cannot read .*Permission denied"):
        read_model(str(model))


def test_a_model_notes_its_includes_and_its_meshes(tmp_path):
    (tmp_path / "meshes").mkdir()
    trimesh.creation.box().export(tmp_path / "meshes" / "box.stl")
    (tmp_path / "body.xml").write_text(
        '<mujoco><body><geom type="mesh" mesh="box"/></body></mujoco>'
    )
    (tmp_path / "main.xml").write_text(
        '<mujoco><compiler meshdir="meshes"/><asset><mesh file="box.stl"/></asset>'
        '<worldbody><include file="body.xml"/></worldbody></mujoco>'
    )
    with recording_inputs() as inputs:
        read_model(str(tmp_path / "main.xml"))
    assert names(inputs) == {"main.xml", "body.xml", "box.stl"}


def test_parts_are_noted_at_every_build_though_they_are_read_once(tmp_path):
    peg = load(find("round_peg")[0])
    peg.plug.export(tmp_path / "plug.obj")
    peg.socket.export(tmp_path / "socket.obj")
    for _ in range(2):
        with recording_inputs() as inputs:
            tenonlab.make("disassembly", 1, [f"task.assembly_id='{tmp_path}'"]).close()
        assert names(inputs) == {"plug.obj", "socket.obj", "franka.xml"}
