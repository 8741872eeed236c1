"""Convex pieces against areas, and against shapes whose answers are known."""

import numpy as np
import pytest
from manifold3d import CrossSection
from scipy.spatial import ConvexHull

from tenonlab_tasks.assembly.rehearsal.blocks import coarsened, gap, pieces


def random_plate(seed):
    """A star with holes: some round, some that run together, and some that break its edge."""
    rng = np.random.default_rng(seed)
    angles = np.linspace(0, 2 * np.pi, 17)[:-1]
    star = rng.uniform(12, 25, (16, 1)) * np.column_stack([np.cos(angles), np.sin(angles)])
    plate = CrossSection([star])
    for _ in range(4):
        hole = CrossSection.circle(rng.uniform(1, 4), int(rng.integers(3, 40)))
        plate -= hole.translate(rng.uniform(-12, 12, 2))
    return plate


@pytest.mark.parametrize("seed", range(12))
def test_pieces_are_convex_and_cover_the_outline_and_no_more(seed):
    plate = random_plate(seed)
    found = pieces(plate)
    for piece in found:
        area = CrossSection([piece.corners]).area()
        assert ConvexHull(piece.corners).volume == pytest.approx(area, abs=1e-3)
    union = CrossSection([piece.corners for piece in found])
    assert (plate - union).area() < 1e-3
    assert (union - plate).area() < 1e-3


def test_a_convex_hole_is_ringed_with_a_rectangle_on_each_side():
    plate = CrossSection.square((40, 40), center=True) - CrossSection.circle(4, 12)
    boxes = [piece.corners for piece in pieces(plate) if piece.is_box]
    assert len(boxes) == 12
    for a, b, c, d in boxes:
        assert a + c == pytest.approx(b + d)
        assert (b - a) @ (c - b) == pytest.approx(0, abs=1e-9)
        assert np.linalg.norm(a + d) / 2 == pytest.approx(4 * np.cos(np.pi / 12))


def test_a_convex_outline_is_one_piece():
    assert len(pieces(CrossSection.circle(4, 64))) == 1


@pytest.mark.parametrize("seed", range(6))
def test_coarsening_only_adds_material_and_little(seed):
    plate = random_plate(seed)
    coarse = coarsened(plate, 0.1)
    assert (plate - coarse).area() < 1e-3
    assert (coarse - plate.offset(0.11)).area() < 1e-3


def test_coarsening_drops_sides_of_a_hole():
    plate = CrossSection.square((40, 40), center=True) - CrossSection.circle(4, 256)
    assert coarsened(plate, 0.03).num_vert() < 70


def test_gap():
    square = CrossSection.square((2, 2), center=True)
    frame = CrossSection.square((9, 9), center=True) - CrossSection.square((3, 5), center=True)
    assert gap(square, frame) == pytest.approx(0.5)
    assert gap(square, square.translate((5, 6))) == pytest.approx(5.0)
    assert gap(square, square.scale((3, 0.5))) == 0.0
