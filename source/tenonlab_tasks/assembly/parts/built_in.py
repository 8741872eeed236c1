"""The built-in assemblies, modelled in millimetres in the assembled pose. No edge has a chamfer to guide the plug."""

import numpy as np
from manifold3d import CrossSection, JoinType, Manifold

from tenonlab_tasks.assembly.parts.polygons import Mesh

_GAP = 0.4
_SIDES = 64


def build(name: str) -> tuple[Mesh, Mesh]:
    """The plug and the socket of a built-in assembly, in metres."""
    plug, socket = _MODELS[name]()
    return _in_metres(plug), _in_metres(socket)


def _in_metres(solid: Manifold) -> Mesh:
    mesh = solid.to_mesh64()
    return Mesh(np.array(mesh.vert_properties)[:, :3] / 1000, np.array(mesh.tri_verts, np.int64))


def _round_peg() -> tuple[Manifold, Manifold]:
    return _peg_in_block(_circle(8), _circle(30))


def _rectangular_peg() -> tuple[Manifold, Manifold]:
    return _peg_in_block(_rectangle(12, 8), _rectangle(34, 30))


def _d_shaft() -> tuple[Manifold, Manifold]:
    return _peg_in_block(_circle(10) - _rectangle(10, 10).translate((0, 8.5)), _circle(32))


def _two_pin_plug() -> tuple[Manifold, Manifold]:
    pins = _circle(5).translate((-7, 0)) + _circle(5).translate((7, 0))
    plug = _prism(pins, 6, 21) + _prism(_rectangle(26, 12), 20, 42)
    return plug, _prism(_rectangle(42, 28), 0, 20) - _prism(_widened(pins), 4, 21)


def _ring_on_shaft() -> tuple[Manifold, Manifold]:
    shaft = _circle(10)
    return _prism(_circle(22) - _widened(shaft), 6, 24), _prism(_circle(32), 0, 6) + _prism(
        shaft, 5, 24
    )


def _peg_in_block(peg: CrossSection, block: CrossSection) -> tuple[Manifold, Manifold]:
    """A peg 45 mm long, standing on the floor of a hole 15 mm deep."""
    return _prism(peg, 5, 50), _prism(block, 0, 20) - _prism(_widened(peg), 5, 21)


def _circle(diameter: float) -> CrossSection:
    return CrossSection.circle(diameter / 2, _SIDES)


def _rectangle(x: float, y: float) -> CrossSection:
    return CrossSection.square((x, y), center=True)


def _widened(outline: CrossSection) -> CrossSection:
    return outline.offset(_GAP, JoinType.Miter)


def _prism(outline: CrossSection, bottom: float, top: float) -> Manifold:
    return outline.extrude(top - bottom).translate((0, 0, bottom))


_MODELS = {
    "round_peg": _round_peg,
    "rectangular_peg": _rectangular_peg,
    "d_shaft": _d_shaft,
    "two_pin_plug": _two_pin_plug,
    "ring_on_shaft": _ring_on_shaft,
}
