"""The plug and the socket rebuilt of convex blocks, and checked against their meshes.

The blocks hold all of each part, so they never have a clearance or a chamfer that it lacks.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import trimesh
from manifold3d import CrossSection

from tenonlab.base.errors import ConfigError
from tenonlab_tasks.assembly.cell import seat
from tenonlab_tasks.assembly.cell.assembly import Assembly
from tenonlab_tasks.assembly.parts import sections
from tenonlab_tasks.assembly.parts.polygons import Mesh
from tenonlab_tasks.assembly.rehearsal.blocks import coarsened, gap, is_inside, pieces
from tenonlab_tasks.assembly.rehearsal.terraces import Terrace, terraces

CLEARANCE_KEPT = 0.8  # the least share of the meshes' clearance that the blocks must leave
LEAST_CLEARANCE = 0.04e-3  # m. In a tighter fit the contact's softness would matter.
MAX_BLOCKS = 2000

_MM = 1e-3
_SHORT_OF_SEAT = 1e-3  # m: the fit is measured here, since a shoulder may touch at the seat
_OVERTRAVEL = seat.BELOW_TOLERANCE + 2e-3  # m past the seat. What meets only later is left out.
_SKIN = 0.05  # of the clearance
_STRAIGHTEN = 0.07  # of the clearance: how far a side may cut across a hollow curve
_THICKEST_SKIN = 0.025e-3  # m
_CURE = "Try the skill in the training simulation, with `tenonlab play`."


class Block(NamedTuple):
    """An upright prism, in metres, in the assembly's working frame."""

    corners: np.ndarray
    """(N, 2) its convex outline, anticlockwise."""
    bottom: float
    top: float
    is_box: bool


@dataclass(frozen=True, eq=False)
class StandIn:
    """What the rehearsal collides in place of an assembly's meshes.

    Attributes:
        assembly: What it stands in for.
        plug: The plug's blocks.
        socket: The socket's blocks.
        skin: The distance in m at which two blocks begin to push each other.
        clearance: The least radial gap in m that the blocks and their skin leave.
        true_clearance: That of the meshes.
        has_steps: Whether a chamfer or a slope has been filled out to a step.
    """

    assembly: Assembly
    plug: list[Block]
    socket: list[Block]
    skin: float
    clearance: float
    true_clearance: float
    has_steps: bool

    def describe(self) -> str:
        """What is rehearsed, and how it differs from the part."""
        text = (
            f"{self.assembly.name} is rehearsed as {len(self.plug) + len(self.socket)} blocks, "
            f"with {self.clearance / _MM:.3f} mm of its {self.true_clearance / _MM:.3f} mm "
            "of clearance."
        )
        if self.has_steps:
            text += (
                " Its chamfers and slopes are filled out to steps, so this stand-in may be "
                "harder to seat than the part."
            )
        return text


def stand_in(assembly: Assembly) -> StandIn:
    """Rebuild an assembly of blocks.

    Raises:
        ConfigError: If blocks cannot keep its fit, with the cause.
    """
    refusal = f"{assembly.name} cannot be rehearsed:"
    raised = assembly.plug.copy().apply_translation([0, 0, _SHORT_OF_SEAT])
    true_clearance = sections.clearance(raised, assembly.socket).distance
    if not np.isfinite(true_clearance):
        raise ConfigError(f"{refusal} the plug enters its socket by less than 1 mm. {_CURE}")
    if true_clearance < LEAST_CLEARANCE or assembly.obstruction:
        raise ConfigError(
            f"{refusal} somewhere on its way in it has less than {LEAST_CLEARANCE / _MM} mm of "
            f"clearance, which MuJoCo's soft contact cannot keep. {_CURE}"
        )

    skin = min(_SKIN * true_clearance, _THICKEST_SKIN)
    tolerance = _STRAIGHTEN * true_clearance
    plug = _terraces(assembly.plug, +1, assembly.disassembly_distance + _OVERTRAVEL, tolerance)
    socket = _terraces(assembly.socket, -1, _OVERTRAVEL, tolerance)
    clearance = _clearance(plug, socket) - skin
    if clearance < CLEARANCE_KEPT * true_clearance:
        raise ConfigError(
            f"{refusal} it mates on a taper or a curve along its axis, where upright blocks would "
            f"leave {max(clearance, 0) / _MM:.2f} mm of its {true_clearance / _MM:.2f} mm of "
            f"clearance. {_CURE}"
        )

    plug_blocks = _blocks(plug, +1, assembly.plug.bounds[1, 2])
    socket_blocks = _blocks(socket, -1, assembly.socket.bounds[0, 2])
    count = len(plug_blocks) + len(socket_blocks)
    if count > MAX_BLOCKS:
        raise ConfigError(
            f"{refusal} its shape takes {count} blocks, and the most is {MAX_BLOCKS}. {_CURE}"
        )
    has_steps = not all(terrace.is_exact for terrace in plug + socket)
    return StandIn(assembly, plug_blocks, socket_blocks, skin, clearance, true_clearance, has_steps)


def _terraces(mesh: trimesh.Trimesh, up: int, reach: float, tolerance: float) -> list[Terrace]:
    """Those that begin below `reach`, in mm. A socket is mirrored by `up` = -1, to face down."""
    found = terraces(Mesh(mesh.vertices * (1, 1, up) / _MM, mesh.faces), reach / _MM)
    return [
        terrace._replace(outline=coarsened(terrace.outline, tolerance / _MM)) for terrace in found
    ]


def _clearance(plug: list[Terrace], socket: list[Terrace]) -> float:
    """The least gap in m between terraces that come level with each other on the way in."""
    gaps = [
        gap(inner.outline, outer.outline)
        for inner in plug
        for outer in socket
        if inner.height + _SHORT_OF_SEAT / _MM < -outer.height
    ]
    return min(gaps, default=np.inf) * _MM


def _blocks(stack: list[Terrace], up: int, far_end: float) -> list[Block]:
    blocks = []
    covered = CrossSection()  # by the terraces before, which run on to the far end too
    for terrace in stack:
        bottom, top = sorted((up * terrace.height * _MM, float(far_end)))
        for piece in pieces(terrace.outline):
            if not is_inside([piece.corners], covered):
                blocks.append(Block(piece.corners * _MM, bottom, top, piece.is_box))
        covered = terrace.outline
    return blocks
