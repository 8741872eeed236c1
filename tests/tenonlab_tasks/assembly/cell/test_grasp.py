import json
from dataclasses import replace

import numpy as np
import pytest
import trimesh
from manifold3d import Manifold

from part_files import box, loaded, peg_and_block, rod, solid
from tenonlab_tasks.assembly.cell.assembly import load
from tenonlab_tasks.assembly.cell.grasp import choose_grasp
from tenonlab_tasks.assembly.cell.gripper import FRANKA_HAND, Gripper
from tenonlab_tasks.assembly.parts.catalogue import BUILT_IN_PEGS, Source, find

JAMMED = ["00014", "00213", "00597", "00726", "00855"]
TWEEZERS = Gripper(
    name="pair of tweezers",
    finger_size=(0.004, 0.002, 0.100),
    palm_size=(0.020, 0.030, 0.010),
    palm_height=0.095,
    pad_width=0.004,
    pad_length=0.012,
    pad_give=0.0002,
    stroke=0.020,
    tool_height=0.003,
)


def check_grasp(assembly, margin):
    """A Franka's, against exact geometry that shares nothing with the search. Skips open meshes."""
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
            if side:
                # Squeezed by 1 mm, the pad meets the plug 2.5 mm or more above the finger's end.
                pad = Manifold.cube((0.012, 0.0285, 0.054), center=True).transform(pose)
                assert not (
                    pad.translate(closing * side * -1e-3 + (0, 0, 2.5e-3)) ^ plug
                ).is_empty()


@pytest.mark.parametrize("name", BUILT_IN_PEGS)
def test_built_in_parts_have_a_clear_grasp(name):
    check_grasp(load(Source(name)), 5e-3)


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


def test_another_gripper_gives_its_own_boxes_depth_and_tool_frame(tmp_path):
    assembly = loaded(tmp_path, *peg_and_block(), gripper=TWEEZERS)
    grasp = assembly.grasp
    ends = 0.045 - TWEEZERS.pad_length
    assert assembly.gripper is TWEEZERS
    assert (grasp.clear, grasp.width, grasp.overlap) == pytest.approx((True, 0.008, 0.012))
    np.testing.assert_allclose(grasp.pos, [0, 0, ends + 0.003], atol=1e-9)
    centres = [[0, 0.005, ends + 0.05], [0, -0.005, ends + 0.05], [0, 0, ends + 0.1]]
    half_sizes = [[0.002, 0.001, 0.05], [0.002, 0.001, 0.05], [0.01, 0.015, 0.005]]
    np.testing.assert_allclose(grasp.boxes[:, :3], centres, atol=1e-9)
    np.testing.assert_allclose(grasp.boxes[:, 7:], half_sizes)
    # The digest keys cached demonstrations, which depend on the hand.
    assert assembly.digest != loaded(tmp_path, *peg_and_block()).digest


def test_long_thin_fingers_reach_where_the_frankas_cannot(tmp_path):
    well = box(60, 60, -5, 60) - rod(8.8, 0, 11) - rod(30, 10, 61)
    assert not loaded(tmp_path, rod(8, 0, 30), well).grasp.clear
    grasp = loaded(tmp_path, rod(8, 0, 30), well, gripper=TWEEZERS).grasp
    assert grasp.clear
    assert grasp.clearance >= 5e-3


def test_a_short_stroke_cannot_span_what_the_frankas_can(tmp_path, caplog):
    parts = rod(30, 0, 40), rod(50, -5, 10) - rod(30.8, 0, 11)
    assert loaded(tmp_path, *parts).grasp.clear
    grasp = loaded(tmp_path, *parts, gripper=TWEEZERS).grasp
    assert (grasp.clear, grasp.width) == (False, TWEEZERS.stroke)
    assert "A real pair of tweezers would need another tool" in caplog.text


def test_a_pad_that_yields_more_touches_more_of_a_cone(tmp_path):
    cone = Manifold.cylinder(40, 7, 5, 48)
    socket = box(30, 30, -5, 5) - rod(15, 0, 6)
    overlaps = [
        loaded(tmp_path, cone, socket, gripper=replace(FRANKA_HAND, pad_give=give)).grasp.overlap
        for give in (0.3e-3, 0.6e-3)
    ]
    assert overlaps[0] > 0.004
    assert overlaps[1] == pytest.approx(2 * overlaps[0], rel=0.2)


def test_only_a_wide_pad_touches_the_ribs_at_a_fingers_edges(tmp_path):
    plug = box(20, 8, 0, 40) + box(2, 12, 0, 40, (7, 0)) + box(2, 12, 0, 40, (-7, 0))
    socket = box(40, 40, -5, 5) - box(21, 13, 0, 6)
    wide = replace(FRANKA_HAND, pad_width=0.03)
    assert loaded(tmp_path, plug, socket, gripper=wide).grasp.yaw == 0
    assert loaded(tmp_path, plug, socket).grasp.yaw != 0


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


def test_slanting_slivers_give_the_grasp_of_a_coarser_mesh():
    def cross_bar(sides):
        bar = trimesh.creation.cylinder(0.006, 0.06, sections=sides).triangles[..., [2, 0, 1]]
        return bar + np.array([0, 0, 0.006])

    floor = trimesh.creation.box([0.02, 0.02, 0.001]).triangles - [0, 0, 0.0005]
    coarse = choose_grasp(cross_bar(64), floor, FRANKA_HAND)
    fine = choose_grasp(cross_bar(2000), floor, FRANKA_HAND)
    assert (fine.yaw, fine.clear) == (coarse.yaw, True)
    assert fine.width == pytest.approx(coarse.width, abs=0.1e-3)
    np.testing.assert_allclose(fine.pos, coarse.pos, atol=0.3e-3)
