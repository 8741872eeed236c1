import numpy as np
import pytest
import trimesh

from part_files import arrays, box, rod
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
