"""The blocks against the meshes that they stand in for, by manifold's solid geometry."""

import pytest
from manifold3d import CrossSection, Manifold, OpType

from part_files import box, loaded, rod, solid
from rehearsal_rig import MM, Rig, built_in
from tenonlab.base.errors import ConfigError
from tenonlab_tasks.assembly.parts.catalogue import BUILT_IN_PEGS
from tenonlab_tasks.assembly.rehearsal import stand_in as module
from tenonlab_tasks.assembly.rehearsal.stand_in import stand_in


def union(blocks):
    """In mm."""
    prisms = [
        CrossSection([block.corners / MM])
        .extrude((block.top - block.bottom) / MM)
        .translate((0, 0, block.bottom / MM))
        for block in blocks
    ]
    return Manifold.batch_boolean(prisms, OpType.Add)


def in_mm(mesh):
    return solid(mesh).scale((1 / MM,) * 3)


def cone(low_diameter, high_diameter, bottom, top):
    shape = Manifold.cylinder(top - bottom, low_diameter / 2, high_diameter / 2, 24)
    return shape.translate((0, 0, bottom))


@pytest.mark.parametrize("name", BUILT_IN_PEGS)
def test_a_built_in_part_is_kept_but_for_a_little_clearance(name):
    parts = built_in(name)
    plug = union(parts.plug)
    socket = union(parts.socket)
    for blocks, mesh in ((plug, parts.assembly.plug), (socket, parts.assembly.socket)):
        assert (in_mm(mesh) - blocks).volume() < 0.05
        assert (blocks - in_mm(mesh)).volume() < 0.002 * blocks.volume()
    gap = plug.translate((0, 0, 1)).min_gap(socket, 1.0) * MM
    assert parts.clearance == pytest.approx(gap - parts.skin, abs=1e-7)
    assert 0.35 * MM < parts.clearance < parts.true_clearance == pytest.approx(0.4 * MM, rel=0.01)
    assert not parts.has_steps
    assert any(block.is_box for block in parts.plug + parts.socket)


def test_chamfers_are_filled_out_and_that_is_said(tmp_path):
    plug = cone(7, 8, 5, 5.5) + rod(8, 5.5, 50)
    socket = box(30, 30, 0, 20) - rod(8.6, 5, 21) - cone(8.6, 10.2, 19.2, 20)
    parts = stand_in(loaded(tmp_path, plug, socket))
    assert (in_mm(parts.assembly.plug) - union(parts.plug)).volume() < 0.05
    assert (in_mm(parts.assembly.socket) - union(parts.socket)).volume() < 0.05
    assert union(parts.plug).volume() == pytest.approx(rod(8, 5, 50).volume(), rel=1e-3)
    assert "filled out to steps" in parts.describe()


def test_a_stepped_keyed_part_along_another_axis_seats_on_its_shoulder(tmp_path):
    def keyed(gap, bottom, top):
        return rod(10 + 2 * gap, bottom, top) + box(3 + 2 * gap, 6 + 2 * gap, bottom, top, (0, 4))

    plug = rod(5, 2, 13) + keyed(0, 12, 45)
    socket = box(36, 30, 0, 20) - rod(5.6, -1, 13) - keyed(0.3, 12, 21)
    lying = [part.rotate((0, 90, 0)).translate((40, 10, -5)) for part in (plug, socket)]
    parts = stand_in(loaded(tmp_path, *lying, axis="+x"))
    assert not parts.has_steps
    assert parts.true_clearance == pytest.approx(0.3 * MM, rel=0.02)

    rig = Rig(parts, at=(0, 0, 1), stiffness=3000.0)
    rig.ramp((0, 0, 1), (0, 0, -21), 1.0)
    rig.hold((0, 0, -21), 0.2)
    assert rig.is_seated()
    assert rig.where()[2] == pytest.approx(-18, abs=0.03)


def test_a_tight_fit_keeps_its_clearance_under_30_newtons(tmp_path):
    parts = stand_in(loaded(tmp_path, box(8, 6, 5, 50), box(30, 30, 0, 20) - box(8.1, 6.1, 5, 21)))
    rig = Rig(parts, at=(0, 0, -14), stiffness=3000.0)
    rig.ramp((0, 0, -14), (0, 10, -14), 0.4)
    rig.hold((0, 10, -14), 0.4)
    assert rig.read().wrench[1] < -25
    assert rig.data.contact.dist.min() > -0.01 * MM


@pytest.mark.parametrize(
    ("plug", "socket", "cause"),
    [
        (cone(6, 10, 5, 20) + rod(10, 20, 50), cone(6.4, 10.4, 5, 20.01), "mates on a taper"),
        (rod(8, 5, 50), rod(8.04, 5, 21), "less than 0.04 mm of clearance"),
        (rod(8, 19.3, 50), rod(9, 19.3, 21), "by less than 1 mm"),
    ],
)
def test_refusals_name_the_cause(tmp_path, plug, socket, cause):
    assembly = loaded(tmp_path, plug, box(30, 30, 0, 20) - socket)
    with pytest.raises(ConfigError, match=f"cannot be rehearsed: .*{cause}.*tenonlab play"):
        stand_in(assembly)


def test_too_many_blocks_are_refused(monkeypatch):
    assembly = built_in("round_peg").assembly
    monkeypatch.setattr(module, "MAX_BLOCKS", 10)
    with pytest.raises(ConfigError, match=r"takes \d+ blocks, and the most is 10"):
        stand_in(assembly)
