"""How finely exact surfaces are tessellated: to a twentieth of the clearance.

Chords cut across a bore, and narrow it by up to their deviation. The clearance is known only from
the triangles, so they are made finer until it is. Coarse ones come first, since they cost least.
"""

import logging
from collections.abc import Callable

import numpy as np
import trimesh

from tenonlab_tasks.assembly.parts import sections
from tenonlab_tasks.assembly.parts.formats.common import MAX_FACES, TooManyFacesError
from tenonlab_tasks.assembly.parts.pair import Pair
from tenonlab_tasks.assembly.parts.polygons import Mesh
from tenonlab_tasks.assembly.parts.repair import repair

DEVIATIONS = (50e-6, 20e-6, 10e-6, 5e-6, 2e-6, 1e-6)  # m
_SHARE_OF_CLEARANCE = 1 / 20

_log = logging.getLogger("tenonlab")


def fine_enough(name: str, read: Callable[[float], Pair], axis: str) -> Pair:
    """The pair at the coarsest of `DEVIATIONS` that suits its clearance.

    Args:
        name: The assembly's, for messages.
        read: Gives the pair at a deviation, in m.
        axis: The direction in which the plug leaves, such as "+z".
    """
    deviation = DEVIATIONS[0]
    pair = read(deviation)
    while deviation > DEVIATIONS[-1]:
        # The most that the true clearance, or interference, can be.
        wanted = _SHARE_OF_CLEARANCE * (abs(_clearance(pair, axis)) + deviation)
        if deviation <= wanted:
            break
        finer = next((step for step in DEVIATIONS if step <= wanted), DEVIATIONS[-1])
        try:
            pair = read(finer)
        except TooManyFacesError:
            _log.warning(
                "%s: its clearance needs triangles within %g mm of the surfaces, and there would "
                "be over %s. Leave out the parts and the details that the plug cannot touch.",
                name,
                finer * 1e3,
                f"{MAX_FACES:,}",
            )
            break
        deviation = finer
    _log.info("%s: STEP is tessellated to within %g mm.", name, deviation * 1e3)
    return pair


def _clearance(pair: Pair, axis: str) -> float:
    """In m. It is inf if there is none to measure, which later checks refuse by its cause."""
    origin = pair.plug.triangles[0, 0]
    plug = _upright(pair.plug, origin, axis)
    socket = _upright(pair.socket, origin, axis)
    if plug.is_empty or socket.is_empty:
        return np.inf
    return sections.clearance(plug, socket).distance


def _upright(mesh: Mesh, origin: np.ndarray, axis: str) -> trimesh.Trimesh:
    """Repaired, and turned so that the axis is +z."""
    vertices = np.roll(mesh.vertices - origin, 2 - "xyz".index(axis[1]), axis=1)
    if axis[0] == "-":
        vertices = vertices * (1, -1, -1)
    surface = repair(vertices, mesh.faces)
    return trimesh.Trimesh(surface.vertices, surface.faces, process=False)
