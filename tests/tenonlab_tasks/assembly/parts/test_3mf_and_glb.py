"""3MF and GLB files, against their dimensions and against trimesh's writer."""

import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st

from cad_files import glb, mesh_object, model, plain_3mf, three_mf
from part_files import arrays, box, loaded, peg_and_block
from tenonlab.base.errors import ConfigError, FileError
from tenonlab_tasks.assembly.parts import formats
from tenonlab_tasks.assembly.parts.formats import glb as glb_reader
from tenonlab_tasks.assembly.parts.formats import three_mf as three_mf_reader
from tenonlab_tasks.assembly.parts.polygons import vector_areas

PEG, BLOCK = peg_and_block()
KEY = box(8, 2, 0, 3, at=(10, 0))
KEY_OBJECT = mesh_object(1, "key", KEY)
ITEM = '<item objectid="1"/>'


@pytest.fixture
def read(tmp_path):
    def run(data):
        path = tmp_path / ("a.glb" if data.startswith(b"glTF") else "a.3mf")
        path.write_bytes(data)
        return formats.read(path)

    return run


def placed(polygons):
    """Each solid's bounds and signed volume, in mm, by its path."""
    found = {}
    for solid in polygons.solids:
        triangles = polygons.vertices[3 * solid.start : 3 * solid.stop].reshape(-1, 3, 3) * 1e3
        volume = (triangles[:, 0] * vector_areas(triangles)).sum() / 3
        numbers = [*triangles.min(axis=(0, 1)), *triangles.max(axis=(0, 1)), volume]
        found["/".join(names[0] for names in solid.trail)] = pytest.approx(numbers, abs=1e-3)
    return found


@pytest.mark.parametrize(
    ("unit", "per_mm"),
    [
        (None, 1),
        ("micron", 1000),
        ("centimeter", 0.1),
        ("inch", 1 / 25.4),
        ("foot", 1 / 304.8),
        ("meter", 0.001),
    ],
)
def test_the_unit_of_a_3mf_holds_for_its_transforms_too(read, unit, per_mm):
    item = f'<item objectid="1" transform="1 0 0 0 1 0 0 0 1 0 0 {7 * per_mm}"/>'
    data = three_mf(model(mesh_object(1, "key", KEY, per_mm), item, unit))
    assert placed(read(data)) == {"key": [6, -1, 7, 14, 1, 10, 48]}


def test_components_are_placed_within_items_across_models(read):
    quarter_turn = "0 1 0 -1 0 0 0 0 1"
    pair = (
        '<object id="1" name="pair"><components>'
        f'<component objectid="1" p:path="/3D/Key.model" transform="{quarter_turn} 0 0 5"/>'
        '<component objectid="1" p:path="/3D/Key.model" transform="-1 0 0 0 1 0 0 0 1 0 0 0"/>'
        '<component objectid="2"/></components></object>'
    )
    others = mesh_object(2, "scaffold", KEY, kind="support") + mesh_object(3, "unbuilt", KEY)
    item = f'<item objectid="1" transform="{quarter_turn} 100 0 0"/>'
    data = three_mf(model(pair + others, item), {"3D/key.model": model(KEY_OBJECT, "")})
    assert placed(read(data)) == {
        "pair/key@1": [86, -1, 5, 94, 1, 8, 48],
        "pair/key@2": [99, -14, 0, 101, -6, 3, 48],
    }


def test_the_nodes_of_a_glb_are_placed(read):
    by_columns = [-1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0, 0, 0.005, 1]
    quarter_turn = [0, 0, 0.5**0.5, 0.5**0.5]
    nodes = [
        {"children": [1, 2], "rotation": quarter_turn, "translation": [0.1, 0, 0]},
        {"mesh": 0, "name": "long", "scale": [2, 1, 1], "rotation": quarter_turn},
        {"mesh": 0.0, "matrix": by_columns},
        {"mesh": 0, "name": "in no scene"},
    ]
    assert placed(read(glb({"key": KEY}, nodes=nodes, roots=[0]))) == {
        "long": [72, -1, 0, 88, 1, 3, 96],
        "key": [99, -14, 5, 101, -6, 8, 48],
    }


@pytest.mark.parametrize(
    ("mode", "order"), [(4, [0, 1, 2, 2, 1, 3]), (5, [0, 1, 2, 3]), (6, [0, 1, 3, 2])]
)
def test_strips_and_fans_cover_a_square_facing_one_way(mode, order):
    square = np.array([(0, 0, 0), (1, 0, 0), (0, 1, 0), (1, 1, 0)])
    triangles = square[glb_reader._faces(np.array(order), mode)]
    assert vector_areas(triangles).tolist() == [[0, 0, 0.5]] * 2
    assert triangles.mean(axis=(0, 1)) == pytest.approx((0.5, 0.5, 0))


def test_a_scene_of_another_writer(read):
    scene = trimesh.Scene()
    random = np.random.default_rng(0)
    for name in ("peg", "block"):
        transform = trimesh.transformations.random_rotation_matrix(random.random(3), translate=0.1)
        scene.add_geometry(trimesh.Trimesh(*arrays(PEG)), node_name=name, transform=transform)
    polygons = read(scene.export(file_type="glb"))
    assert [solid.trail[-1][0] for solid in polygons.solids] == ["peg", "block"]
    expected = np.concatenate([mesh.triangles for mesh in scene.dump()]).reshape(-1, 3)
    assert np.sort(polygons.vertices, axis=0) == pytest.approx(np.sort(expected, axis=0), abs=1e-7)


@pytest.mark.parametrize(
    ("suffix", "write"), [(".3mf", lambda s: plain_3mf(s, "inch", 1 / 25.4)), (".glb", glb)]
)
def test_the_parts_are_those_of_an_obj_and_a_unit_gives_way_aloud(tmp_path, caplog, suffix, write):
    files = [write({"part": solid}) for solid in (PEG, BLOCK)]
    assembly = loaded(tmp_path, *files, suffix)
    assert assembly.digest == loaded(tmp_path, PEG, BLOCK).digest
    assert assembly.repairs == {"plug": (), "socket": ()}
    assert not caplog.text
    assert loaded(tmp_path, *files, suffix, units="cm").digest == assembly.digest
    assert "That is used, and not the cm that was given" in caplog.text


def test_a_glb_in_millimetres_takes_the_unit_that_is_given(tmp_path, caplog):
    files = [glb({"part": solid}, per_mm=1) for solid in (PEG, BLOCK)]
    with pytest.raises(ConfigError, match=r"45 m across.*set task.units=mm"):
        loaded(tmp_path, *files, ".glb")
    assembly = loaded(tmp_path, *files, ".glb", units="mm")
    assert assembly.plug.extents == pytest.approx((0.012, 0.008, 0.045))
    assert not caplog.text


def test_a_3mf_that_states_a_wrong_unit_is_not_sent_to_the_setting(tmp_path):
    files = [plain_3mf({"part": solid}, "meter") for solid in (PEG, BLOCK)]
    with pytest.raises(ConfigError, match=r"45 m across.*states its unit, m\. If that is wrong"):
        loaded(tmp_path, *files, ".3mf", units="mm")


def test_a_glb_with_y_up_keeps_its_frame_and_is_told_its_axis(tmp_path):
    files = [glb({"part": solid.rotate((-90, 0, 0))}) for solid in (PEG, BLOCK)]
    with pytest.raises(ConfigError, match=r"Set task.axis=\+y\. In glTF, \+y is up"):
        loaded(tmp_path, *files, ".glb")
    assembly = loaded(tmp_path, *files, ".glb", axis="+y")
    assert assembly.file_from_working[:3, 3] == pytest.approx((0, 0.005, 0))


LOOP = '<object id="1"><components><component objectid="1"/></components></object>'
DOUBLING = [{"children": [index + 1] * 2} for index in range(40)] + [{}]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (plain_3mf({"key": KEY})[:-30], "cannot be unzipped"),
        (three_mf("<model>"), "not valid XML"),
        (three_mf(model(KEY_OBJECT, "")), "no faces"),
        (three_mf(model("", ITEM)), "an object '1' that it does not hold"),
        (three_mf(model(LOOP, ITEM)), "contains itself"),
        (three_mf(model('<object id="1"><booleanshape/></object>', ITEM)), "plain triangles"),
        (three_mf(model(KEY_OBJECT, ITEM, "yard")), "unit 'yard'"),
        (three_mf(model(KEY_OBJECT.replace('v1="', 'v1="-'), ITEM)), "not among its 8"),
        (three_mf(model("<triangle />" * 500_001, ITEM)), "over the limit of 500,000"),
        (glb({"key": KEY})[:-4], "ends early"),
        (glb({"key": KEY}, extensionsUsed=["KHR_draco_mesh_compression"]), "without that"),
        (glb({"key": KEY}, buffers=[{"uri": "key.bin"}]), "self-contained"),
        (glb({"key": KEY}, nodes=[{"mesh": 3}]), "does not follow glTF"),
        (glb({"key": KEY}, nodes=DOUBLING, roots=[0]), "over 50,000 components"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_refused_by_its_cause(read, data, message):
    with pytest.raises(FileError, match=message):
        read(data)


def test_a_3mf_that_unzips_to_too_much_is_refused(read, monkeypatch):
    monkeypatch.setattr(three_mf_reader, "MAX_BYTES", 10**6)
    with pytest.raises(FileError, match="unzips to over the limit of 1 MB"):
        read(three_mf(" " * 10**6))


@given(
    st.sampled_from([(".3mf", plain_3mf({"key": KEY})), (".glb", glb({"key": KEY}))]),
    st.lists(st.tuples(st.floats(0, 0.999), st.sampled_from(b'09-"[\0\xff')), min_size=1),
)
def test_damage_never_ends_in_a_traceback(tmp_path_factory, file, edits):
    data = bytearray(file[1])
    for place, byte in edits[:2]:
        data[int(place * len(data))] = byte
    path = tmp_path_factory.mktemp("damaged") / f"a{file[0]}"
    path.write_bytes(data)
    try:
        polygons = formats.read(path)
    except FileError:
        return
    assert np.isfinite(polygons.vertices).all()
