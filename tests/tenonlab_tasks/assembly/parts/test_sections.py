import numpy as np
import pytest
import trimesh

from part_files import arrays, box, prism, rod
from tenonlab_tasks.assembly.parts import sections


def mesh(solid):
    return trimesh.Trimesh(*arrays(solid), process=False)


@pytest.mark.parametrize(
    ("origin", "axes", "area"),
    [
        ((0, 0, 0.012), np.eye(3), 30 * 20 - 8 * 6),
        ((0, 0, 0.012), np.diag([1, -1, -1]), 30 * 20 - 8 * 6),
        ((0, 0, 0.005), np.eye(3), 30 * 20 - 8 * 6),
        ((0, 0, 0), np.roll(np.eye(3), -1, axis=0), 20 * 20 - 6 * 15),
        ((0, 0, 0.03), np.eye(3), 0),
    ],
    ids=["level", "from below", "along the hole's floor", "upright", "a miss"],
)
def test_a_cut_has_the_material_on_its_left(origin, axes, area):
    block = mesh(box(30, 20, 0, 20) - box(8, 6, 5, 21))
    (x0, y0), (x1, y1) = sections.cut(block, np.array(origin), axes).transpose(1, 2, 0) * 1e3
    assert (x0 * y1 - x1 * y0).sum() / 2 == pytest.approx(area)


def test_the_clearance_is_found_at_the_tightest_height():
    socket = box(30, 30, 0, 20) - box(9, 9, -1, 21) + (box(30, 30, 12, 14) - box(8.2, 8.2, 0, 20))
    found = sections.clearance(mesh(box(8, 8, 0, 40)), mesh(socket))
    assert found.distance == pytest.approx(0.1e-3, abs=5e-6)
    assert 0.012 < found.height < 0.014


def test_parts_that_share_no_level_have_no_clearance():
    assert sections.clearance(mesh(rod(8, 30, 40)), mesh(rod(8, 0, 20))).distance == np.inf


@pytest.mark.parametrize("gap", [0.4, 0.05, 0.01, 0.0, -0.01, -0.05, -0.4, -2.0])
@pytest.mark.parametrize("kind", ["square peg", "round peg", "ring"])
def test_the_clearance_has_its_sign(kind, gap):
    plug, socket = {
        "square peg": (box(8, 8, 0, 40), box(30, 30, 0, 5) - box(8 + 2 * gap, 8 + 2 * gap, -1, 6)),
        "round peg": (prism(128, 8, 0, 40), box(30, 30, 0, 5) - prism(128, 8 + 2 * gap, -1, 6)),
        "ring": (box(20, 20, 0, 40) - prism(128, 8 + 2 * gap, -1, 41), prism(128, 8, 0, 5)),
    }[kind]
    found = sections.clearance(mesh(plug), mesh(socket)).distance * 1e3
    # A square peg's corner is deepest, and is the gap from the hole's corner in both x and y.
    expected = gap * 2**0.5 if kind == "square peg" and gap < 0 else gap
    assert found == pytest.approx(expected, abs=2e-3)


def test_an_interference_is_found_wherever_it_is():
    socket = box(30, 30, 0, 20) - box(8.8, 8.8, -1, 21)
    aside = sections.clearance(mesh(box(8, 8, 0, 40, at=(0.5, 0))), mesh(socket))
    assert aside.distance == pytest.approx(-0.1e-3, abs=2e-6)

    # The socket's pip is in the plug, and none of the plug's outline is as deep in the socket.
    pip = box(1, 0.2, 7.02, 7.08, at=(4.2, 0))
    found = sections.clearance(mesh(box(8, 8, 0, 40)), mesh(socket + pip))
    assert found == pytest.approx((-0.3e-3, 7.05e-3), abs=2e-6)


def test_a_sharp_corner_beside_the_other_part_is_no_interference():
    blade = prism(3, 8, 0, 40).scale((1, 0.2, 1))
    socket = box(10, 30, 0, 20, at=(9.3, 0))
    assert sections.clearance(mesh(blade), mesh(socket)).distance == pytest.approx(0.3e-3, abs=2e-6)


@pytest.mark.parametrize("sunk", [(12, 12, 19.7, 30), (8, 8, 4.7, 30)], ids=["head", "tip"])
def test_a_plug_that_is_sunk_into_its_seat_has_no_interference_sideways(sunk):
    socket = box(30, 30, 0, 20) - box(8.8, 8.8, 5, 21)
    found = sections.clearance(mesh(box(8, 8, 6, 40) + box(*sunk)), mesh(socket))
    assert found.distance == pytest.approx(0.4e-3, abs=2e-6)
