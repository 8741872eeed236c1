"""The built-in assemblies, modelled in millimetres in the assembled pose.

No edge has a chamfer to guide the plug.
"""

import numpy as np
from manifold3d import CrossSection, JoinType, Manifold

from tenonlab_tasks.assembly.parts.polygons import Mesh

_CLEARANCE = 0.4  # mm, radial
_CIRCLE_SIDES = 64


def build(name: str) -> tuple[Mesh, Mesh]:
    """The plug and the socket of a built-in assembly, in metres."""
    plug, socket = _MODELS[name]()
    return _in_metres(plug), _in_metres(socket)


def _in_metres(solid: Manifold) -> Mesh:
    mesh = solid.to_mesh64()
    return Mesh(np.array(mesh.vert_properties)[:, :3] / 1000, np.array(mesh.tri_verts, np.int64))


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


_MODELS = {
    "round_peg": _round_peg,
    "rectangular_peg": _rectangular_peg,
    "d_shaft": _d_shaft,
    "two_pin_plug": _two_pin_plug,
    "ring_on_shaft": _ring_on_shaft,
}
