import json

import numpy as np
import pytest
import trimesh
from manifold3d import Manifold, Mesh64

from part_files import arrays, box, loaded, peg_and_block, rod
from tenonlab.base.errors import ConfigError, FileError
from tenonlab_tasks.assembly.cell.assembly import load
from tenonlab_tasks.assembly.parts import sections
from tenonlab_tasks.assembly.parts.catalogue import BUILT_IN, Source, find

JAMMED = ["00014", "00213", "00597", "00726", "00855"]
TURNS = {
    "+z": (0, 0, 0),
    "-z": (180, 0, 0),
    "+y": (-90, 0, 0),
    "-y": (90, 0, 0),
    "+x": (0, 90, 0),
    "-x": (0, -90, 0),
}


def solid(mesh):
    if not mesh.is_watertight:
        return Manifold()
    return Manifold(Mesh64(np.array(mesh.vertices), np.array(mesh.faces, np.uint64)))


def check_grasp(assembly, margin):
    """Against exact solid geometry, which shares nothing with the search. Open meshes are skipped."""
    grasp, plug, socket = assembly.grasp, solid(assembly.plug), solid(assembly.socket)
    assert grasp.clear
    assert abs(grasp.yaw) <= np.pi / 2
    assert 0 < grasp.width <= 0.08
    assert grasp.clearance >= margin - 1e-4
    closing = np.array([-np.sin(grasp.yaw), np.cos(grasp.yaw), 0])
    for side, row in zip((1, -1, 0), grasp.boxes, strict=True):
        pose = np.column_stack(
            [trimesh.transformations.quaternion_matrix(row[3:7])[:3, :3], row[:3]]
        )
        part = Manifold.cube(2 * row[7:], center=True).transform(pose)
        height = 0.018 if side else 0.0704
        np.testing.assert_allclose(
            row[:3], grasp.pos + closing * side * (grasp.width + 0.0285) / 2 + (0, 0, height)
        )
        if not socket.is_empty():
            assert part.min_gap(socket, grasp.clearance) > grasp.clearance - 3e-4
        if not plug.is_empty():
            assert (part.translate(closing * side * 3e-4) ^ plug).is_empty()
            if side:  # The pad, squeezed by a millimetre, meets the plug 2.5 mm or more above the finger's end.
                pad = Manifold.cube((0.012, 0.0285, 0.054), center=True).transform(pose)
                assert not (
                    pad.translate(closing * side * -1e-3 + (0, 0, 2.5e-3)) ^ plug
                ).is_empty()


@pytest.mark.parametrize("name", BUILT_IN)
def test_built_in_parts_have_their_gap_and_a_clear_grasp(name):
    assembly = load(Source(name), units="mm", axis="+x")
    assert assembly.plug.is_volume
    assert assembly.socket.is_volume
    assert (assembly.through, assembly.obstruction, assembly.repairs) == (
        False,
        0,
        {"plug": (), "socket": ()},
    )
    assert sections.gap(assembly)[0] == pytest.approx(0.4e-3, abs=5e-6)
    # No chamfer: half a millimetre aside, the plug lands on the very top of the socket.
    aside = solid(assembly.plug).translate((0.5e-3, 0, assembly.lift - 1e-5))
    assert not (aside ^ solid(assembly.socket)).is_empty()
    check_grasp(assembly, 5e-3)


def test_a_peg_has_its_known_figures(tmp_path):
    assembly = loaded(tmp_path, *(part.translate((3, -2, 0)) for part in peg_and_block()))
    np.testing.assert_allclose(assembly.plug.bounds * 1e3, [[-6, -4, 0], [6, 4, 45]])
    np.testing.assert_allclose(assembly.origin * 1e3, [-3, 2, -5])
    assert (assembly.lift, assembly.mass) == pytest.approx((0.015, 1200 * 12 * 8 * 45e-9))
    assert (assembly.grasp.yaw, assembly.grasp.width, assembly.grasp.clearance) == pytest.approx(
        (0, 0.008, 0.012)
    )


@pytest.mark.parametrize(("floor", "through"), [(5, False), (4, False), (1, True), (-1, True)])
def test_through_means_room_below(tmp_path, floor, through):
    assembly = loaded(tmp_path, rod(8, 5, 50), box(30, 30, 0, 20) - rod(8.8, floor, 21))
    assert (assembly.through, assembly.drop) == (
        through,
        pytest.approx((5 - floor) / 1000 if floor > 0 else np.inf),
    )


@pytest.mark.parametrize("axis", TURNS)
def test_units_axis_and_a_far_origin_change_only_the_frame(tmp_path, axis):
    clean = loaded(tmp_path / "clean", *peg_and_block())
    moved = [
        arrays(part.rotate(TURNS[axis]).translate((2500, -70000, 900))) for part in peg_and_block()
    ]
    assembly = loaded(
        tmp_path, *((vertices * 1000, faces) for vertices, faces in moved), units="mm", axis=axis
    )
    assert assembly.digest == clean.digest
    assert not assembly.origin.any()
    in_file = trimesh.transform_points(assembly.socket.vertices, assembly.file_from_working)
    assert sorted(in_file.round(7).tolist()) == sorted(moved[1][0].tolist())


@pytest.mark.parametrize("axis", list(TURNS)[1:])
@pytest.mark.parametrize("scale", [0.25, 1])
def test_a_wrong_axis_names_the_right_one(tmp_path, axis, scale):
    with pytest.raises(ConfigError) as error:
        loaded(tmp_path, *(part.scale([scale] * 3).rotate(TURNS[axis]) for part in peg_and_block()))
    assert str(error.value).endswith(f"Set task.axis={axis}.")


@pytest.mark.parametrize(
    ("scale", "settings", "message"),
    [
        (1000, {}, r"45 m across.*millimetres: set task.units=mm \(45 mm\)"),
        (1 / 0.0254, {}, r"task.units=in \(45 mm\)"),
        (1, {"units": "mm"}, r"task.units=m \(45 mm\)"),
        (1e12, {}, "2 to 300 mm. Check its scale"),
        (1, {"units": "feet"}, "task.units cannot be 'feet'.*mm"),
        (1, {"axis": "up"}, "task.axis cannot be 'up'"),
    ],
)
def test_a_wrong_setting_is_named(tmp_path, scale, settings, message):
    with pytest.raises(ConfigError, match=message):
        loaded(tmp_path, *(part.scale([scale] * 3) for part in peg_and_block()), **settings)


@pytest.mark.parametrize("shift", [(0, 0, 16), (100, 0, 0), (8, 8, -10)])
def test_parts_that_are_not_assembled_are_refused(tmp_path, shift):
    plug, socket = peg_and_block()
    with pytest.raises(ConfigError, match="assembled pose"):
        loaded(tmp_path, plug.translate(shift), socket)


def test_a_flat_part_is_refused(tmp_path):
    with pytest.raises(FileError, match="encloses no solid"):
        loaded(tmp_path, (np.eye(3) * 0.02, [[0, 1, 2], [2, 1, 0]]), peg_and_block()[1])


def test_a_tube_without_its_end_faces_is_refused(tmp_path):
    vertices, faces = arrays(rod(30, 0, 20) - rod(8.8, -1, 21))
    with pytest.raises(FileError, match="encloses no solid"):
        loaded(
            tmp_path, rod(8, 0, 40), (vertices, faces[np.ptp(vertices[faces][..., 2], axis=1) > 0])
        )


def test_a_tangle_is_refused(tmp_path):
    random = np.random.default_rng(0)
    with pytest.raises(FileError, match="tangle"):
        loaded(
            tmp_path,
            rod(8, 0, 40),
            (random.uniform(-0.02, 0.02, (500, 3)), random.integers(0, 500, (5000, 3))),
        )


def test_a_tight_plug_loads_with_a_warning(tmp_path, caplog):
    assembly = loaded(tmp_path, box(13.8, 8, 5, 50), peg_and_block()[1])
    assert assembly.obstruction == pytest.approx(0.5e-3, abs=0.1e-3)
    assert "may jam" in caplog.text


def test_the_fingers_turn_to_the_flats(tmp_path):
    assembly = loaded(tmp_path, *(part.rotate((0, 0, 30)) for part in peg_and_block()))
    assert (np.degrees(assembly.grasp.yaw), assembly.grasp.width) == pytest.approx(
        (30, 0.008), abs=1e-5
    )


@pytest.mark.parametrize(
    ("parts", "yaw"),
    [
        (
            lambda: (
                rod(8, 0, 30),
                box(30, 60, -5, 5) - rod(8.8, 0, 6) + box(30, 4, 0, 40, (0, 20)),
            ),
            90,
        ),
        (lambda: (rod(30, 0, 12) - rod(10.8, -1, 13), rod(10, -5, 45)), 0),
        (
            lambda: (
                box(120, 100, 0, 3) + box(10, 6, 0, 15, (30, 0)),
                box(130, 110, -3, 5) - box(121, 101, 0, 6),
            ),
            0,
        ),
    ],
    ids=["wall beside the hole", "ring low on a shaft", "tab on a wide lid"],
)
def test_the_hand_finds_its_way_round_the_socket(tmp_path, parts, yaw):
    assembly = loaded(tmp_path, *parts())
    check_grasp(assembly, 2e-3)
    assert abs(np.degrees(assembly.grasp.yaw)) == pytest.approx(yaw, abs=25)


@pytest.mark.parametrize(
    ("parts", "ends"),
    [
        (lambda: (rod(8, 0, 10), box(30, 30, -5, 15) - rod(8.8, 0, 16)), 17),
        (lambda: (rod(30, 0, 12) - rod(10.8, -1, 13), rod(10, -5, 90)), 92 - 46.4),
        (lambda: (rod(100, 0, 20), rod(110, -5, 5) - rod(101, 0, 6)), 20),
    ],
    ids=["sunk", "shaft reaches the palm", "too wide"],
)
def test_without_a_real_grasp_the_hand_floats_just_clear(tmp_path, caplog, parts, ends):
    grasp = loaded(tmp_path, *parts()).grasp
    assert not grasp.clear
    assert grasp.pos[2] - 0.009 == pytest.approx(ends / 1000)
    assert grasp.clearance > 1.99e-3
    assert "cannot hold the plug" in caplog.text


@pytest.mark.dataset
def test_every_automate_pair(assets_dir):
    distances = json.loads((assets_dir / "disassembly_dist.json").read_text())
    assemblies = [load(source) for source in find("all", str(assets_dir))]
    assert [assembly.name for assembly in assemblies if assembly.obstruction] == JAMMED
    for assembly in assemblies:
        np.testing.assert_allclose(
            assembly.file_from_working @ [*assembly.origin, 1], [0, 0, 0, 1], atol=1e-12
        )
        assert 0 < assembly.mass <= 1200 * assembly.plug.extents.prod()
        check_grasp(assembly, 1e-3)
    assert 0 < np.median([distances[f"asset_{a.name}"] - a.lift for a in assemblies]) < 2e-3
