"""Resting heights against closed forms, and against exact solids."""

import numpy as np
import pytest
import trimesh
from manifold3d import Manifold, Mesh64
from scipy.spatial.transform import Rotation

from tenonlab_tasks.assembly.parts import built_in
from tenonlab_tasks.assembly.parts.resting import NOTHING, resting_heights

CELL = 0.00025
CELLS = 24
LEAN = np.radians(6.0)


def meshes(name):
    """With the origin at the plug's lower end."""
    plug, socket = (trimesh.Trimesh(*mesh) for mesh in built_in.build(name))
    down = [0, 0, -plug.bounds[0, 2]]
    return plug.apply_translation(down), socket.apply_translation(down)


def at(heights, x_mm, y_mm):
    return heights[CELLS + round(x_mm * 4), CELLS + round(y_mm * 4)]


@pytest.fixture(scope="module")
def peg():
    """A peg of radius 4 mm, over a hole of 4.4 mm that is 15 mm deep."""
    return resting_heights(*meshes("round_peg"), np.array([[0, 0], [-LEAN, 0]]), CELL, CELLS)


def test_an_upright_peg_reaches_the_floor_within_its_clearance_and_no_further(peg):
    for x, y in [(0, 0), (0.25, 0), (0, -0.25)]:
        assert at(peg[0], x, y) == pytest.approx(0.0, abs=1e-6)
    for x, y in [(0.5, 0), (0, -0.5), (3, 3), (-6, 0)]:
        assert at(peg[0], x, y) == pytest.approx(0.015, abs=1e-6)


def test_a_leaning_peg_stands_on_its_low_edge_unless_that_is_over_the_hole(peg):
    assert at(peg[1], 0, 3) == pytest.approx(0.015 + 0.004 * np.sin(LEAN), abs=2e-5)
    # From behind the hole, it rests where the two circles cross.
    behind = 0.003
    crossing = (behind**2 + 0.004**2 - 0.0044**2) / (2 * behind)
    assert at(peg[1], 0, -3) == pytest.approx(0.015 + crossing * np.sin(LEAN), abs=3e-5)


def test_a_plug_that_meets_nothing_has_no_height():
    plug = trimesh.creation.box([0.002] * 3)
    heights = resting_heights(plug, plug, np.zeros((1, 2)), CELL, CELLS)[0]
    assert at(heights, 1, 0) == pytest.approx(0.002, abs=1e-6)
    assert at(heights, 3, 0) < NOTHING / 2


@pytest.mark.parametrize("name", ["d_shaft", "two_pin_plug", "ring_on_shaft"])
def test_the_solids_overlap_just_below_the_height_and_not_just_above(name):
    plug, socket = meshes(name)
    rng = np.random.default_rng(0)
    leans = rng.uniform(-0.1, 0.1, (3, 2))
    heights = resting_heights(plug, socket, leans, CELL, CELLS)

    def solid(mesh, vertices):
        return Manifold(Mesh64(np.ascontiguousarray(1000 * vertices), mesh.faces.astype(np.uint64)))

    fixed = solid(socket, socket.vertices)
    for lean, table in zip(leans, heights, strict=True):
        leaning = Rotation.from_rotvec([*lean, 0]).apply(np.array(plug.vertices))
        for cell in rng.choice([-1, 1], (4, 2)) * rng.integers(6, 16, (4, 2)):
            height = table[tuple(cell + CELLS)]
            above, below = (
                (solid(plug, leaning + np.array([*cell * CELL, height + gap])) ^ fixed).volume()
                for gap in (8e-5, -4e-5)
            )
            assert above < 1e-9 < below
