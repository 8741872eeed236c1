"""MuJoCo's contact between the blocks, against Coulomb's law and the parts' known sizes."""

import numpy as np
import pytest

from rehearsal_rig import MM, RATE, Rig
from tenonlab_tasks.assembly.parts.catalogue import BUILT_IN_PEGS

CLEARANCE = 0.4  # mm


@pytest.mark.parametrize("name", BUILT_IN_PEGS)
def test_a_centred_push_seats_and_stops_at_the_seat(name):
    rig = Rig(name, at=(0, 0, 1))
    depth = rig.parts.assembly.lift / MM
    assert not rig.is_seated()
    rig.ramp((0, 0, 0), (0, 0, -depth - 5), 0.6)
    rig.hold((0, 0, -depth - 5), 0.4)
    assert rig.is_seated()
    assert rig.where()[2] == pytest.approx(-depth, abs=0.03)


@pytest.mark.parametrize("name", BUILT_IN_PEGS)
def test_30_newtons_neither_sink_into_the_rim_nor_enter_from_beyond_the_clearance(name):
    aside = CLEARANCE + 1
    rig = Rig(name, at=(aside, 0, 0.2))
    rig.ramp((aside, 0, 0), (aside, 0, -30), 0.4)
    rig.hold((aside, 0, -30), 0.3)
    assert rig.read().wrench[2] == pytest.approx(30, abs=0.5)
    assert not rig.is_seated()
    assert rig.data.contact.dist.min() > -0.01 * MM
    assert rig.where()[2] > -0.05


@pytest.mark.parametrize(("aside", "enters"), [(0.33, True), (0.43, False)])
def test_the_mouth_is_as_wide_as_the_clearance(aside, enters):
    at = aside * np.array([np.cos(1.0), np.sin(1.0)])
    rig = Rig("round_peg", at=(*at, 0.1), stiffness=3000.0)
    rig.ramp((*at, 0), (*at, -1), 0.6)
    assert (rig.where()[2] < -0.5) == enters


def test_a_slide_over_the_rims_seams_meets_coulombs_friction_alone():
    for friction in (0.05, 0.6):
        rig = Rig("round_peg", at=(5, 0, 0.1), stiffness=3000.0, friction=friction)
        rig.hold((5, 0, -3), 0.3)
        for angle in np.linspace(0, np.pi, round(1.4 * RATE)):
            rig.follow(rig.place((5 * np.cos(angle), 5 * np.sin(angle), -3)))
        felt = np.array(rig.felt[-800:])
        drag = np.hypot(felt[:, 0], felt[:, 1]) / -felt[:, 2]
        assert rig.where()[0] < -3
        assert drag.mean() == pytest.approx(friction, abs=0.02)
        assert drag.max() < friction + 0.05


def test_a_plug_pressed_to_the_bores_wall_slides_round_it_and_down():
    rig = Rig("round_peg", at=(0, 0, -5), stiffness=3000.0, friction=0.05)
    rig.hold((2, 0, -5), 0.3)
    for share in np.linspace(0, 1, RATE):
        angle = share * np.pi / 2
        rig.follow(rig.place((2 * np.cos(angle), 2 * np.sin(angle), -5 - 6 * share)))
    felt = np.array(rig.felt[-700:])
    assert np.abs(felt[:, 2]).mean() < 0.06 * np.hypot(felt[:, 0], felt[:, 1]).mean()
    assert np.abs(felt[:, 2]).max() < 1.0
    assert rig.where()[1:] == pytest.approx([CLEARANCE, -10.7], abs=0.3)


def test_a_plug_that_sticks_does_not_creep():
    rig = Rig("round_peg", at=(8, 0, 0.1), friction=0.5)
    rig.ramp((8, 0, 0), (8, 0, -10), 0.3)
    rig.hold((8, 4, -10), 0.7)  # at four fifths of the friction's limit
    before = rig.where()
    rig.hold((8, 4, -10), 1.0)
    assert np.linalg.norm(rig.where() - before) < 0.01
    assert abs(before[1]) < 0.5


@pytest.mark.parametrize(("push", "slips"), [(38, False), (46, True)])
def test_the_grasp_slips_above_42_newtons(push, slips):
    rig = Rig("round_peg", at=(8, 0, 0.1), stiffness=3000.0)
    rig.ramp((8, 0, 0), (8, 0, -push / 3), 0.6)
    rig.hold((8, 0, -push / 3), 0.6)
    sunk = (rig.rim - rig.tool_pose())[2, 3] / MM
    assert sunk == pytest.approx((push - 42) / 3 if slips else 0, abs=0.2)


def test_the_fingers_strike_the_socket_too():
    rig = Rig("round_peg", at=(0, 22, 0.5))  # The plug goes down beside the block.
    rig.ramp((0, 22, 0), (0, 22, -45), 0.8)
    rig.hold((0, 22, -45), 0.4)
    finger = rig.parts.assembly.grasp.boxes[0]
    assert rig.where()[2] == pytest.approx(-(finger[2] - finger[9]) / MM, abs=1.5)
