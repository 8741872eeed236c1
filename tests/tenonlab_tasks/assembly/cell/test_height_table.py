"""The height map of parts whose dimensions give the answers."""

import math

import numpy as np
import pytest

from part_files import box, loaded
from tenonlab_tasks.assembly.cell.assembly import load
from tenonlab_tasks.assembly.cell.height_table import height_table, lean_sign, rim_width
from tenonlab_tasks.assembly.parts import catalogue
from tenonlab_tasks.assembly.skill.height_map import CELL, LEANS, REACH, SIDE

LOWEST, BARRIER = LEANS.index(0), -1


def at(assembly, x, y, channel):
    """In mm, at an offset in mm."""
    row, column = (REACH + round(each / 1000 / CELL) for each in (x, y))
    return 1000 * height_table(assembly)[row * SIDE + column, channel]


def slot(folder, degrees):
    """A peg of 12 x 4 in a slot 10 deep. It has 3 of play along the slot, and walls 2 thick."""
    solids = box(12, 4, 2, 40), box(40, 8.8, 0, 12) - box(18, 4.8, 2, 13)
    return loaded(folder, *(solid.rotate((0, 0, degrees)) for solid in solids))


@pytest.fixture(scope="module")
def straight(tmp_path_factory):
    return slot(tmp_path_factory.mktemp("straight"), 0)


@pytest.mark.parametrize(("name", "sign"), [("round_peg", 1), ("ring_on_shaft", -1)])
def test_a_peg_and_a_ring_lean_opposite_ways(name, sign):
    assert lean_sign(load(catalogue.find(name, None)[0])) == sign


def test_the_rim_ends_where_the_plug_clears_the_wall_or_else_the_map_does(straight):
    assert rim_width(straight) == pytest.approx((4.4 + 2) / 1000, abs=2 * CELL)
    assert rim_width(load(catalogue.find("round_peg", None)[0])) == pytest.approx(REACH * CELL)


def test_the_barrier_is_the_rim_from_beside_the_socket_and_nothing_from_within_the_hole(straight):
    assert at(straight, 2, 0, BARRIER) == pytest.approx(0, abs=0.01)
    assert [at(straight, 0, 3, each) for each in (LOWEST, BARRIER)] == pytest.approx([10, 10])
    assert at(straight, 0, -9, LOWEST) < 0
    assert at(straight, 0, -9, BARRIER) == pytest.approx(10)


def test_the_map_turns_with_the_grasp(straight, tmp_path):
    turned = slot(tmp_path, 30)
    assert math.degrees(turned.grasp.yaw) == pytest.approx(30)
    assert [at(turned, *place, LOWEST) for place in [(2.5, 0), (0, 2.5)]] == pytest.approx(
        [0, 10], abs=0.01
    )
    differences = np.abs(height_table(turned) - height_table(straight))
    assert np.quantile(differences, 0.95) < 5e-5  # The rest is at edges, a pixel off.
