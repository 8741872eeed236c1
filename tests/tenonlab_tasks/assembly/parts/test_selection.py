"""One file that holds both parts, and a socket of several files."""

import re
import shlex

import numpy as np
import pytest

from cad_files import glb, plain_3mf
from part_files import arrays, binary_stl, box, loaded, obj, peg_and_block, rod, save, text_stl
from tenonlab.base.errors import ConfigError, FileError
from tenonlab_tasks.assembly.cell.assembly import load, load_once
from tenonlab_tasks.assembly.cell.gripper import FRANKA_HAND
from tenonlab_tasks.assembly.cell.mate import StraightMate
from tenonlab_tasks.assembly.parts import selection
from tenonlab_tasks.assembly.parts.catalogue import available, find
from tenonlab_tasks.assembly.parts.formats.common import Solid
from tenonlab_tasks.assembly.parts.polygons import Mesh
from tenonlab_tasks.assembly.parts.repair import repair
from tenonlab_tasks.assembly.parts.union import unite

PEG, BLOCK = peg_and_block()
FLOOR = box(34, 30, 0, 5)
WALLS = BLOCK - FLOOR
TRAILS = [
    [("pin",), ("left",), ("pin", "Body1")],
    [("pin",), ("left",), ("washer",)],
    [("pin",), ("right",), ("pin", "Body1")],
    [("pin",), ("Bolt@1", "Bolt", "Bolt:2")],
    [("pin",), ("Bolt@2", "Bolt", "Bolt:1")],
    [("pin",), ("Gehäuse 1/4+",)],
]
SOLIDS = [Solid(tuple(trail), index, index + 1) for index, trail in enumerate(TRAILS)]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("name", "chosen"),
    [
        ("washer", [1]),
        ("LEFT", [0, 1]),
        ("ｒｉｇｈｔ", [2]),
        ("right/pin", [2]),
        ("left/body1+bolt@2", [0, 4]),
        ("Bolt:2", [3]),
        (" Geha\N{COMBINING DIAERESIS}use  1/4+", [5]),
    ],
)
def test_a_name_chooses_the_plug_and_the_rest_is_the_socket(tmp_path, name, chosen):
    plug, socket = selection.split(tmp_path, SOLIDS, [name], [])
    assert [solid.start for solid in plug] == chosen
    assert sorted(plug + socket, key=lambda solid: solid.start) == SOLIDS


def test_each_name_that_is_listed_chooses_its_solid(tmp_path):
    for label, solid in zip(selection.listing(SOLIDS, SOLIDS).split(", "), SOLIDS, strict=True):
        assert selection.split(tmp_path, SOLIDS, [label], [])[0] == [solid]


@pytest.mark.parametrize(
    ("plug", "socket", "message"),
    [
        (["pin"], [], "2 of 'pin'. Name one of them: left/pin, right/pin"),
        (["bolt"], [], "Bolt@1, Bolt@2"),
        (["wascher"], [], "no solid 'wascher'. It holds left/pin, .*Did you mean 'washer'"),
        (["washer+"], [], "no solid ''"),
        (["left"], ["washer"], "no solid is left for the socket"),
        ([], [], "Say which is the plug"),
    ],
)
def test_a_name_that_does_not_choose_is_refused(tmp_path, plug, socket, message):
    with pytest.raises(ConfigError, match=message):
        selection.split(tmp_path, SOLIDS, plug, socket)


def obj_of(solids, keyword):
    text = b""
    for name, solid in solids.items():
        vertices, faces = arrays(solid)
        text += f"{keyword} {name}\n".encode() + obj(vertices, faces - len(vertices) - 1)
    return text


def stl_of(solids):
    return b"".join(
        text_stl(*arrays(solid)).replace(b"part", name.encode()) for name, solid in solids.items()
    )


@pytest.mark.parametrize(
    ("suffix", "write"),
    [
        (".3mf", plain_3mf),
        (".glb", glb),
        (".obj", lambda solids: obj_of(solids, "o")),
        (".obj", lambda solids: obj_of(solids, "g")),
        (".stl", stl_of),
    ],
)
def test_solids_that_touch_become_one_socket(tmp_path, suffix, write):
    (tmp_path / f"a:b{suffix}").write_bytes(write({"Floor": FLOOR, "Peg": PEG, "Walls": WALLS}))
    assembly = load(*find(f"a:b{suffix}:Peg"))
    assert assembly.name == "a_b_Peg"
    assert assembly.plug.volume == pytest.approx(PEG.volume() * 1e-9)
    assert assembly.socket.area == pytest.approx(BLOCK.surface_area() * 1e-6)
    assert assembly.repairs == {"plug": (), "socket": ()}


def test_an_overlap_is_weighed_once_and_open_pieces_are_put_together(tmp_path):
    vertices, faces = arrays(BLOCK)
    text = obj(vertices, faces).replace(b"\nf", b"\no block\nf", 1)
    halves = text[: len(text) - 50] + text[-50:].replace(b"\nf", b"\no more\nf", 1)
    heads = obj_of({"peg": PEG, "head": box(14, 14, 45, 55)}, "o")
    (tmp_path / "a.obj").write_bytes(halves + heads)
    assembly = load(*find("a.obj:peg+head"))
    assert assembly.volume == pytest.approx((12 * 8 * 40 + 14 * 14 * 10) * 1e-9)
    assert assembly.socket.volume == pytest.approx(BLOCK.volume() * 1e-9)


def test_the_cracks_round_a_shaft_that_fills_its_bore_are_closed_and_a_cavity_is_kept():
    housing = box(40, 20, 0, 20) - rod(10, 5, 15) - box(4, 4, 5, 9, at=(12, 0))
    shaft = rod(10, 4, 16).rotate((0, 0, 7))
    united = repair(*unite([Mesh(*arrays(housing)), Mesh(*arrays(shaft))]))
    assert united.notes == ("closed cavities kept: 1",)
    assert united.volume == pytest.approx((40 * 20 * 20 - 4**3) * 1e-9)


def test_the_hint_for_a_file_without_a_plug_can_be_followed(tmp_path):
    (tmp_path / "my pair.3mf").write_bytes(plain_3mf({"Jo's peg": PEG, "block": BLOCK}))
    with pytest.raises(ConfigError, match="holds Jo's peg, block") as error:
        load(*find("my pair.3mf"))
    (named,) = shlex.split(re.search("as in (.*), or as", str(error.value))[1])
    assert load(*find(named)).provenance.solids == {"plug": "Jo's peg", "socket": "block"}


def test_a_file_of_one_solid_is_refused(tmp_path):
    (tmp_path / "a.stl").write_bytes(binary_stl(*arrays(PEG + BLOCK)))
    with pytest.raises(ConfigError, match="does not tell its solids apart"):
        load(*find("a.stl:peg"))


def test_a_folder_names_its_solids_in_its_settings(tmp_path, caplog):
    solids = {"peg": PEG, "floor": FLOOR, "walls": WALLS, "lid": box(34, 30, 50, 52)}
    solids["spare"] = rod(7, 5, 40)
    for folder in ("box", "bare", "loose"):
        (tmp_path / folder).mkdir()
    (tmp_path / "box/Box v3.3mf").write_bytes(plain_3mf(solids))
    (tmp_path / "box/assembly.yaml").write_text("plug: peg\nsocket: [floor, walls]\nmass: 0.03")
    (tmp_path / "bare/assembly.glb").write_bytes(glb({"Plug": PEG, "block": BLOCK}))
    (tmp_path / "loose/table.glb").touch()
    bare, boxed = map(load, find("all", str(tmp_path)))
    assert (bare.name, boxed.name, boxed.mass) == ("bare", "box", 0.03)
    assert boxed.socket.area == pytest.approx(bare.socket.area)
    assert not caplog.text

    assert load(*find("box/Box v3.3mf:spare")).provenance.solids["plug"] == "spare"
    assert "`plug: peg`. It is overruled by the spare" in caplog.text
    with pytest.raises(ConfigError, match=r"If table\.glb holds both parts, write `plug: NAME`"):
        find("loose")


def test_names_of_solids_are_refused_where_each_part_has_a_file(tmp_path):
    (tmp_path / "assembly.yaml").write_text("plug: peg")
    with pytest.raises(FileError, match="here each part has its own"):
        loaded(tmp_path, PEG, BLOCK)


@pytest.fixture
def folder(tmp_path):
    """A plug in a mesh of millimetres, and a socket of such a mesh and of a 3MF in inches."""
    (tmp_path / "part/Socket").mkdir(parents=True)
    for name, solid in (("plug.stl", PEG), ("Socket/floor.stl", FLOOR)):
        vertices, faces = arrays(solid)
        (tmp_path / "part" / name).write_bytes(binary_stl(vertices * 1000, faces))
    (tmp_path / "part/Socket/walls.3mf").write_bytes(plain_3mf({"": WALLS}, "inch", 1 / 25.4))
    (tmp_path / "part/Socket/._walls.stl").touch()
    (tmp_path / "part/Socket/walls.SLDPRT").touch()
    (tmp_path / "part/assembly.yaml").write_text("units: mm")
    return tmp_path / "part"


@pytest.mark.parametrize(
    "assembly_id",
    [
        "part",
        {"plug": "part/plug.stl", "socket": "part/Socket"},
        {"plug": "part/plug.stl", "socket": ["part/Socket/walls.3mf", "part/Socket/floor.stl"]},
    ],
)
def test_a_socket_of_several_files(folder, caplog, assembly_id):
    (source,) = find(assembly_id)
    assert find(source.id) == [source]
    assert load(source).socket.area == pytest.approx(BLOCK.surface_area() * 1e-6)
    assert "part" in available(str(folder.parent))
    assert not caplog.text


def test_an_edit_of_any_file_loads_the_part_again(folder):
    (source,) = find("part")
    before = load_once(source, "m", StraightMate(), FRANKA_HAND)
    (folder / "Socket/walls.3mf").write_bytes(plain_3mf({"": WALLS - box(40, 40, 15, 21)}))
    after = load_once(source, "m", StraightMate(), FRANKA_HAND)
    assert np.subtract(before.lift, after.lift) == pytest.approx(0.005)


def test_no_file_of_a_socket_is_lost_in_silence(folder, caplog):
    (folder / "Socket/floor.stl").write_bytes(binary_stl(*arrays(FLOOR)))
    with pytest.raises(ConfigError, match=r"floor\.stl is 3.4e-05 m across.*in one unit"):
        load(*find("part"))
    (folder / "Socket/lid.ipt").touch()
    with pytest.raises(ConfigError, match=r"lid\.ipt is an Inventor file"):
        find("part")
    with pytest.raises(ConfigError, match="twice"):
        find({"plug": "part/plug.stl", "socket": ["part/Socket/floor.stl"] * 2})
    save(folder, PEG, BLOCK)
    assert find("part")[0].more_sockets == ()
    assert "Socket is not read, since socket.obj is the socket" in caplog.text


@pytest.mark.parametrize(
    ("name", "message"),
    [
        (
            "plug.SLDPRT",
            "a SolidWorks file, which Tenon Lab cannot read. In SolidWorks, save it as",
        ),
        ("Gearbox.CATProduct", "a CATIA file.*STEP"),
        ("pin.prt.12", "a Creo.*STEP"),
        ("pin.x_t", "a Parasolid file.*STEP"),
        ("pin.gltf", r"ends in \.glb"),
    ],
)
def test_a_format_that_is_not_read_is_refused_by_name_by_every_way(tmp_path, caplog, name, message):
    save(tmp_path / "good", PEG, BLOCK)
    (tmp_path / "cad").mkdir()
    (tmp_path / "cad" / name).touch()
    file = f"cad/{name}"
    for assembly_id in (file, f"{file}:pin", "cad", {"plug": file, "socket": "good/socket.obj"}):
        with pytest.raises(ConfigError, match=f"{re.escape(name)} .*{message}"):
            find(assembly_id)
    assert [source.name for source in find("all", str(tmp_path))] == ["good"]
    assert re.search(f"leaves out cad: .*{message}", caplog.text)
