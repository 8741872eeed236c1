"""The gauge of overlap, against depths that can be worked out by hand."""

import numpy as np
import pytest

from contact_rig import MM, pair_of, peg, slab, tube
from tenonlab.sim.contact.overlap import OverlapGauge


def poses(*positions):
    matrices = np.tile(np.eye(4), (len(positions), 1, 1))
    matrices[:, :3, 3] = np.multiply(positions, MM)
    return matrices


def gauge_of(held, fixed):
    return OverlapGauge(pair_of(held, fixed), held, fixed)


def test_a_peg_in_a_hole_and_on_its_rim():
    path = poses([0, 0, -5], [0.42, 0, -5], [0.9, 0, -5], [3, 0, 0.2], [3, 0, -0.25], [50, 0, -5])
    gauge = gauge_of(peg(), tube())
    np.testing.assert_allclose(gauge.depths(path) / MM, [0, 0.02, 0.5, 0, 0.25, 0], atol=0.003)
    assert gauge.deepest(np.repeat(path, [100, 100, 1, 5, 100, 5], axis=0)) == pytest.approx(
        0.5 * MM, abs=0.003 * MM
    )
    assert gauge.deepest(path[:0]) == 0


@pytest.mark.parametrize("pin_is_held", [True, False])
def test_it_finds_a_corner_that_hides_in_the_rounding_of_the_other_parts_edge(pin_is_held):
    pin = slab(0.5, 0.5, 2).apply_translation([0.25 * MM, 0, 2 * MM])
    plate = slab(8.2, 8, 3.1)
    gauge = gauge_of(pin, plate) if pin_is_held else gauge_of(plate, pin)
    position = np.array([4.1 - 0.03, 0, -0.03]) * (1 if pin_is_held else -1)
    assert gauge.deepest(poses(position)) == pytest.approx(0.03 * MM, abs=0.001 * MM)
