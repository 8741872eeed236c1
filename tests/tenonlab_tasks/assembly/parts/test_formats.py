"""However a part is saved, it loads as the same assembly. What is not a whole part is refused."""

import re
import struct
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st

from part_files import arrays, binary_stl, box, loaded, obj, peg_and_block, ply, rod, text_stl
from tenonlab.base.errors import FileError, TenonError
from tenonlab_tasks.assembly.parts import formats

PARTS = arrays(rod(8, 5, 50)), arrays(box(30, 30, 0, 20) - rod(8.8, 5, 21))
TEXT = {".obj": obj, ".stl": text_stl, ".ply": ply}
BINARY = [
    (".stl", binary_stl),
    (".stl", partial(binary_stl, header=b"solid part\n facet")),
    (".ply", partial(ply, form="binary_little_endian")),
    (".ply", partial(ply, form="binary_big_endian")),
]
WRITERS = [*TEXT.items(), *BINARY]
EDITS = {
    "crlf": lambda data: data.replace(b"\n", b"\r\n"),
    "cr": lambda data: data.replace(b"\n", b"\r"),
    "bom": lambda data: b"\xef\xbb\xbf" + data,
    "utf-16": lambda data: data.decode().encode("utf-16"),
    "tabs": lambda data: data.replace(b" ", b" \t"),
    "capitals": bytes.upper,
    "decimal comma": lambda data: data.replace(b".", b","),
    "no last newline": bytes.rstrip,
    "blank lines": lambda data: data.replace(b"\n", b" \n\n  "),
}


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    return loaded(tmp_path_factory.mktemp("clean"), *PARTS)


@pytest.mark.parametrize(("suffix", "write"), WRITERS)
def test_every_format_gives_the_same_assembly(tmp_path, clean, suffix, write):
    assembly = loaded(tmp_path / "mes pièces", *(write(*part) for part in PARTS), suffix.upper())
    assert assembly.digest == clean.digest
    np.testing.assert_array_equal(assembly.socket.triangles, clean.socket.triangles)


@pytest.mark.parametrize("suffix", TEXT)
def test_files_from_another_writer(tmp_path, clean, suffix):
    files = [trimesh.Trimesh(*part).export(file_type=suffix[1:]) for part in PARTS]
    files = [data.encode() if isinstance(data, str) else data for data in files]
    assert loaded(tmp_path, *files, suffix).digest == clean.digest


@pytest.mark.parametrize("suffix", TEXT)
@pytest.mark.parametrize("edit", EDITS)
def test_text_as_editors_save_it(tmp_path, clean, suffix, edit):
    assert (
        loaded(tmp_path, *(EDITS[edit](TEXT[suffix](*part)) for part in PARTS), suffix).digest
        == clean.digest
    )


def test_the_rest_of_obj(tmp_path, clean):
    def dressed(vertices, faces):
        text = obj(vertices, faces - len(vertices) - 1).decode()  # indices that count back
        text = re.sub(r"(?m)^(v .*)", r"\1 0.5 0.5 0.5 # rouge pâle\nvn 0 0 1\nvt 0 0", text)
        text = re.sub(
            r"(?m)^f (\S+) (\S+) (\S+)", r"g side\nusemtl steel\nf \1/1/1 \2//1 \\\n \3/1", text
        )
        return ("# from C:\\parts\\\nmtllib absent.mtl\no part\n" + text + "l 1 2\n").encode(
            "latin-1"
        )

    assert loaded(tmp_path, *(dressed(*part) for part in PARTS)).digest == clean.digest


@pytest.mark.parametrize(("suffix", "write"), [(".obj", obj), (".ply", ply), BINARY[2]])
@pytest.mark.parametrize("first", range(8))
def test_quads_and_concave_faces_leave_a_slot_open(tmp_path, suffix, write, first):
    outline = np.roll(
        [[-9, -9], [9, -9], [9, 9], [4, 9], [4, -4], [-4, -4], [-4, 9], [-9, 9]], first, axis=0
    )
    vertices = np.array([[x, y, z] for z in (0, 10) for x, y in outline]) / 1000
    faces = [
        range(7, -1, -1),
        range(8, 16),
        *([i, (i + 1) % 8, (i + 1) % 8 + 8, i + 8] for i in range(8)),
    ]
    assembly = loaded(tmp_path, write(*arrays(box(7, 7, 0, 40))), write(vertices, faces), suffix)
    assert assembly.socket.area * 1e6 == pytest.approx(2 * (18 * 18 - 8 * 13) + 10 * (72 + 26))
    assert (assembly.obstruction, assembly.through, assembly.repairs["socket"]) == (0, True, ())


@pytest.mark.parametrize(("suffix", "write"), WRITERS)
def test_a_file_cut_anywhere_is_refused(tmp_path, suffix, write):
    plug, socket = (write(*part) for part in PARTS)
    for length in np.linspace(0, len(socket) - 20, 40).astype(int):
        with pytest.raises(FileError, match=r"socket\..*again"):
            loaded(tmp_path, plug, socket[:length].rstrip(), suffix)


@pytest.mark.parametrize("kept", [0.1, 0.3, 0.5, 0.7])
def test_an_obj_cut_between_lines_is_refused(tmp_path, kept):
    vertices, faces = PARTS[1]
    with pytest.raises(FileError, match="again"):
        loaded(tmp_path, PARTS[0], (vertices, faces[: int(kept * len(faces))]))


@pytest.mark.parametrize(("suffix", "write"), WRITERS)
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_vertex_that_is_not_finite_is_refused(tmp_path, suffix, write, value):
    vertices, faces = arrays(peg_and_block()[0])
    vertices[3, 1] = value
    with pytest.raises(FileError, match="not finite"):
        loaded(tmp_path, write(vertices, faces), write(*PARTS[1]), suffix)


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.sldprt", b"", "is a SolidWorks file"),
        ("a.txt", b"solid", "not named as a STEP, 3MF, GLB, STL, OBJ or PLY"),
        ("a.obj", b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        ("a.obj", b"<html>Not found</html>", "no faces"),
        ("a.obj", b"v 0 0 0\nv 1 0 0\nv 0 1 0\nf 0 1 2\n", "not among its 3"),
        ("a.obj", b"v 0 0 0\n" + b"f 1 1 1\n" * 500_001, "over the limit of 500,000"),
        ("a.stl", bytes(80) + struct.pack("<I", 2**32 - 1), "ends early"),
        ("a.ply", b"ply\nformat ascii 1.0\nelement face 9000000\nend_header\n", "over the limit"),
    ],
    ids=lambda value: str(value)[:16],
)
def test_what_is_no_usable_mesh_is_named(tmp_path, name, data, message):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(FileError, match=message):
        formats.read(tmp_path / name)


def test_a_huge_file_is_refused_unread(tmp_path, monkeypatch):
    monkeypatch.setattr(formats, "MAX_BYTES", 10**6)
    (tmp_path / "a.stl").write_bytes(bytes(10**6 + 1))
    monkeypatch.setattr(Path, "open", lambda *_, **__: pytest.fail("The file was opened."))
    with pytest.raises(FileError, match="limit of 1 MB"):
        formats.read(tmp_path / "a.stl")


@given(
    st.sampled_from(WRITERS),
    st.lists(st.tuples(st.floats(0, 0.999), st.binary(max_size=4)), min_size=1, max_size=4),
)
def test_damage_never_ends_in_a_traceback(tmp_path_factory, writer, edits):
    suffix, write = writer
    plug, socket = (bytearray(write(*arrays(solid))) for solid in peg_and_block())
    for place, noise in edits:
        start = int(place * len(socket))
        socket[start : start + max(len(noise), 1)] = noise
    try:
        assembly = loaded(tmp_path_factory.mktemp("damaged"), bytes(plug), bytes(socket), suffix)
    except TenonError:
        return
    assert np.isfinite([assembly.lift, assembly.mass, *assembly.grasp.pos]).all()
