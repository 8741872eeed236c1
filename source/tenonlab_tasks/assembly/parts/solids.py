"""A plug and a socket repaired together, since the right repair of one can depend on the other."""

import logging
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tenonlab.base.errors import FileError
from tenonlab_tasks.assembly.parts.catalogue import Source
from tenonlab_tasks.assembly.parts.fit import Fit
from tenonlab_tasks.assembly.parts.polygons import Mesh
from tenonlab_tasks.assembly.parts.repair import Surface, repair

_MIN_VOLUME = 1e-10  # m³
_MAX_OPEN_SHARE = 0.1  # of a surface's area

_log = logging.getLogger("tenonlab")


@dataclass(frozen=True, eq=False)
class Solids:
    """Two repaired parts in the assembled pose, and how they fit."""

    plug: Surface
    socket: Surface
    fit: Fit


def make_solids(
    source: Source, plug: Mesh, socket: Mesh, measure: Callable[[np.ndarray, np.ndarray], Fit]
) -> Solids:
    """Repair both parts. Small holes are filled, unless that would shut the plug in.

    Args:
        source: Where the parts came from, for messages.
        plug: The plug as it was read, in metres, in the frame that `measure` expects.
        socket: Likewise.
        measure: Gives the fit along the way out, from the triangles (F, 3, 3) of both.

    Returns:
        The repaired parts, in the same frame.

    Raises:
        FileError: If a part encloses no solid.
    """

    def repaired(fill: bool) -> Solids:
        plug_surface = _solid(_where(source, "plug"), plug, fill)
        socket_surface = _solid(_where(source, "socket"), socket, fill)
        fit = measure(plug_surface.triangles, socket_surface.triangles)
        return Solids(plug_surface, socket_surface, fit)

    filled = repaired(fill=True)
    if filled.fit.obstruction:
        # What looked like a small hole may be the mouth of a bore whose wall is missing.
        unfilled = repaired(fill=False)
        if unfilled.fit.obstruction < filled.fit.obstruction / 2:
            return unfilled
    return filled


def warn_of_holes(source: Source, solids: Solids) -> None:
    """Warn of each file from which some of the surface was missing."""
    for role, surface in (("plug", solids.plug), ("socket", solids.socket)):
        if surface.had_holes:
            _log.warning(
                "%s has holes in its surface. `tenonlab inspect` shows what was made of them.",
                _where(source, role),
            )


def _where(source: Source, role: str) -> str:
    """A part's file, as the subject of a message."""
    if source.is_one_file:
        return f"The {role} in {source.plug}"
    if role == "socket" and source.more_sockets:
        return f"The socket of {', '.join(map(str, source.sockets))}"
    return str(source.plug if role == "plug" else source.socket)


def _solid(where: str, mesh: Mesh, fill: bool) -> Surface:
    surface = repair(mesh.vertices, mesh.faces, fill)
    if surface.open_share > _MAX_OPEN_SHARE or surface.volume < _MIN_VOLUME:
        raise FileError(
            f"{where} encloses no solid: it is flat, or much of its surface is missing, as when a "
            "file is cut short. Export it again as a closed body."
        )
    return surface
