"""The built-in assemblies, modelled in millimetres in the assembled pose.

No edge has a chamfer to guide the plug, but for the ends of the threads.
"""

import numpy as np
from manifold3d import CrossSection, JoinType, Manifold

from tenonlab_tasks.assembly.parts.machine_elements import spur_gear, threaded_rod
from tenonlab_tasks.assembly.parts.polygons import Mesh

_CLEARANCE = 0.4  # mm, radial
_CIRCLE_SIDES = 64


def build(name: str) -> tuple[Mesh, Mesh]:
    """The plug and the socket of a built-in assembly, in metres."""
    plug, socket = _MODELS[name]()
    return _in_metres(plug), _in_metres(socket)


def _in_metres(solid: Manifold) -> Mesh:
    mesh = Mesh.of(solid)
    return Mesh(mesh.vertices / 1000, mesh.faces)


def _round_peg() -> tuple[Manifold, Manifold]:
    return _peg_in_block(peg=_circle(8), block=_circle(30))


def _rectangular_peg() -> tuple[Manifold, Manifold]:
    return _peg_in_block(peg=_rectangle(12, 8), block=_rectangle(34, 30))


def _d_shaft() -> tuple[Manifold, Manifold]:
    flat = _rectangle(10, 10).translate((0, 8.5))
    return _peg_in_block(peg=_circle(10) - flat, block=_circle(32))


def _two_pin_plug() -> tuple[Manifold, Manifold]:
    pins = _circle(5).translate((-7, 0)) + _circle(5).translate((7, 0))
    plug = _prism(pins, bottom=6, top=21) + _prism(_rectangle(26, 12), bottom=20, top=42)
    holes = _prism(_widened(pins), bottom=4, top=21)
    socket = _prism(_rectangle(42, 28), bottom=0, top=20) - holes
    return plug, socket


def _ring_on_shaft() -> tuple[Manifold, Manifold]:
    shaft = _circle(10)
    plug = _prism(_circle(22) - _widened(shaft), bottom=6, top=24)
    socket = _prism(_circle(32), bottom=0, top=6) + _prism(shaft, bottom=5, top=24)
    return plug, socket


def _gear_set() -> tuple[Manifold, Manifold]:
    """A gear of 24 teeth that goes onto its shaft, between one of 16 and one of 32."""
    module = 1.5
    backlash = 0.3
    shaft = _circle(10)
    teeth = _prism(spur_gear(24, module, backlash), bottom=5, top=13)
    plug = teeth + _prism(_circle(22), bottom=12, top=36) - _prism(_widened(shaft), 0, 40)

    socket = _prism(_rectangle(124, 56).translate((12, 0)), bottom=0, top=5) + _prism(shaft, 4, 22)
    for count, side in ((16, -1), (32, 1)):
        centre = (side * ((24 + count) * module / 2 + _CLEARANCE), 0)
        # Half a tooth round, so that a gap faces the plug's tooth.
        gear = spur_gear(count, module, backlash).rotate(180 / count)
        socket += _prism(gear.translate(centre), bottom=4, top=13)
    return plug, socket


def _bayonet() -> tuple[Manifold, Manifold]:
    """A plug with two pins, which go down two slots and then a sixth of a turn clockwise."""
    degrees = 60
    barrel = _circle(16)
    pins = _circle(4).extrude(23).translate((0, 0, -11.5)).rotate((0, 90, 0)).translate((0, 0, 10))
    plug = _prism(barrel, bottom=5, top=50) + pins

    slots = _widened(_rectangle(30, 4))
    grooves = CrossSection()
    for angle in range(0, degrees, 10):
        for side in (0, 180):
            slot = (slots ^ _rectangle(30, 30).translate((15, 0))).rotate(angle + side)
            grooves += (slot + slot.rotate(10)).hull()
    socket = _prism(_circle(24), bottom=0, top=18) - _prism(_widened(barrel), bottom=5, top=19)
    socket -= _prism(grooves, bottom=8 - _CLEARANCE, top=12 + _CLEARANCE)
    socket -= _prism(slots.rotate(degrees), bottom=8, top=19)
    return plug, socket + _prism(_circle(36), bottom=0, top=4)


def _nut_and_bolt() -> tuple[Manifold, Manifold]:
    """An M12 nut, two pitches onto its bolt."""
    pitch = 1.75
    tip = 24
    seat = tip - 2 * pitch
    hexagon = CrossSection.circle(18 / np.sqrt(3), 6)  # 18 across its flats
    chamfered = _cone(9.2, tip, 60, tip - 25.4)
    bolt = _prism(hexagon, bottom=0, top=7.5) + (threaded_rod(11.8, pitch, 7, tip) ^ chamfered)

    top = seat + 12
    nut = _prism(hexagon, seat, top) - threaded_rod(12.2, pitch, seat - 1, top + 1)
    return nut - _cone(14.8, seat - 1, 8.8, seat + 2) - _cone(14.8, top + 1, 8.8, top - 2), bolt


def _peg_in_block(peg: CrossSection, block: CrossSection) -> tuple[Manifold, Manifold]:
    """A peg 45 mm long, standing on the floor of a hole 15 mm deep."""
    plug = _prism(peg, bottom=5, top=50)
    socket = _prism(block, bottom=0, top=20) - _prism(_widened(peg), bottom=5, top=21)
    return plug, socket


def _circle(diameter: float) -> CrossSection:
    return CrossSection.circle(diameter / 2, _CIRCLE_SIDES)


def _rectangle(x: float, y: float) -> CrossSection:
    return CrossSection.square((x, y), center=True)


def _widened(outline: CrossSection) -> CrossSection:
    return outline.offset(_CLEARANCE, JoinType.Miter)


def _prism(outline: CrossSection, bottom: float, top: float) -> Manifold:
    return outline.extrude(top - bottom).translate((0, 0, bottom))


def _cone(diameter: float, height: float, other_diameter: float, other_height: float) -> Manifold:
    """The frustum between two circles about the z axis."""
    (bottom, lower), (top, upper) = sorted([(height, diameter), (other_height, other_diameter)])
    cone = Manifold.cylinder(top - bottom, lower / 2, upper / 2, _CIRCLE_SIDES)
    return cone.translate((0, 0, bottom))


_MODELS = {
    "round_peg": _round_peg,
    "rectangular_peg": _rectangular_peg,
    "d_shaft": _d_shaft,
    "two_pin_plug": _two_pin_plug,
    "ring_on_shaft": _ring_on_shaft,
    "gear_set": _gear_set,
    "bayonet": _bayonet,
    "nut_and_bolt": _nut_and_bolt,
}
