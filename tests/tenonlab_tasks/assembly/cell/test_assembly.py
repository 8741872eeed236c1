from dataclasses import replace

import numpy as np
import pytest

from part_files import box, loaded, peg_and_block, rod, save, solid
from tenonlab_tasks.assembly.cell.assembly import load, load_once
from tenonlab_tasks.assembly.cell.gripper import FRANKA_HAND
from tenonlab_tasks.assembly.cell.mate import StraightMate
from tenonlab_tasks.assembly.parts import sections
from tenonlab_tasks.assembly.parts.catalogue import BUILT_IN_PEGS, Source


@pytest.mark.parametrize("name", BUILT_IN_PEGS)
def test_built_in_parts_have_their_clearance_whatever_the_settings(name):
    assembly = load(Source(name), units="mm", axis="+x")
    assert assembly.plug.is_volume
    assert assembly.socket.is_volume
    assert (assembly.through, assembly.obstruction, assembly.repairs) == (
        False,
        0,
        {"plug": (), "socket": ()},
    )
    assert sections.clearance(assembly.plug, assembly.socket).distance == pytest.approx(
        0.4e-3, abs=5e-6
    )
    # No chamfer: half a millimetre aside, the plug lands on the very top of the socket.
    aside = solid(assembly.plug).translate((0.5e-3, 0, assembly.lift - 1e-5))
    assert not (aside ^ solid(assembly.socket)).is_empty()


def test_a_peg_has_its_known_figures(tmp_path):
    assembly = loaded(tmp_path, *(part.translate((3, -2, 0)) for part in peg_and_block()))
    np.testing.assert_allclose(assembly.plug.bounds * 1e3, [[-6, -4, 0], [6, 4, 45]])
    np.testing.assert_allclose(assembly.origin * 1e3, [-3, 2, -5])
    assert assembly.lift == assembly.disassembly_distance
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


def test_an_assembly_is_loaded_again_for_another_gripper_or_a_changed_file(tmp_path):
    source = save(tmp_path, *peg_and_block())
    first = load_once(source, "m", StraightMate(), FRANKA_HAND)
    assert load_once(replace(source, folder=None), "m", StraightMate("z"), FRANKA_HAND) is first

    higher_tool = replace(FRANKA_HAND, tool_height=FRANKA_HAND.tool_height + 0.01)
    other = load_once(source, "m", StraightMate(), higher_tool)
    assert other.grasp.pos[2] == pytest.approx(first.grasp.pos[2] + 0.01)

    save(tmp_path, rod(7, 5, 50), peg_and_block()[1])
    assert load_once(source, "m", StraightMate(), FRANKA_HAND).mass < first.mass
