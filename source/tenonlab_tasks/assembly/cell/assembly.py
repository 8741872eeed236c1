"""An assembly that is ready for the task: two solids, their mate, and a grasp of the plug."""

import logging
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

import numpy as np
import trimesh

from tenonlab.base.errors import ConfigError
from tenonlab.base.notices import warn_once
from tenonlab_tasks.assembly.cell.grasp import Grasp, choose_grasp
from tenonlab_tasks.assembly.cell.gripper import FRANKA_HAND, Gripper
from tenonlab_tasks.assembly.cell.mate import Mate, WorkingFrame
from tenonlab_tasks.assembly.cell.seat import Seat
from tenonlab_tasks.assembly.cell.turning_mates import mate_of, swept
from tenonlab_tasks.assembly.parts.catalogue import Source
from tenonlab_tasks.assembly.parts.fit import check_assembled, looks_swapped
from tenonlab_tasks.assembly.parts.pair import Provenance
from tenonlab_tasks.assembly.parts.polygons import Mesh, digest_of
from tenonlab_tasks.assembly.parts.reading import read_pair
from tenonlab_tasks.assembly.parts.repair import Surface
from tenonlab_tasks.assembly.parts.route import Route
from tenonlab_tasks.assembly.parts.settings import (
    PLUG_DENSITY,
    PartSettings,
    blaming_the_file,
    plug_mass,
    read_settings,
    settle,
)
from tenonlab_tasks.assembly.parts.solids import Solids, make_solids, warn_of_holes
from tenonlab_tasks.assembly.parts.symmetry import CONTINUOUS, Symmetry, cached_symmetry

__all__ = ["PLUG_DENSITY", "Assembly", "Grasp", "load", "load_once"]

_ORDER_BY_NAME = {"none": 1, "continuous": CONTINUOUS}
_BLIND_HOLE_SLACK = 2e-3  # m. A plug that could sink further is in a through hole.
_ORIGIN_REACH = 0.02  # m. An origin this close to the parts' bounds belongs to them.

_log = logging.getLogger("tenonlab")


class _Default(str):
    """A default that can be told from the same text given by a caller."""


_DEFAULT_AXIS = _Default("+z")


@dataclass(frozen=True, eq=False)
class Assembly:
    """A plug and a socket in the assembled pose, in metres, in the working frame.

    The mate chooses that frame. The plug leaves along +z, and z = 0 at its lowest point. With a
    straight mate, x = y = 0 at the centre of its bounds, and otherwise on the axis of its turn.

    Attributes:
        name: The assembly's id, fit for a file name.
        plug: The repaired mesh of the part that the robot holds.
        socket: The repaired mesh of the fixed part.
        file_from_working: (4, 4) the transform to the files' own frame, scaled to metres.
        origin: (3,) the point that `engaged` and the logs follow. It is the files' origin, unless
            that is far from the parts.
        disassembly_distance: The rise after which the plug can move sideways freely.
        drop: How far the plug could go on down; inf if nothing stops it.
        through: Whether that is more than a blind hole's slack.
        obstruction: The width of what the plug grazes on its way out; 0 if nothing.
        mass: The plug's, in kg.
        digest: A hash of the meshes and the grasp, whatever files they came from.
        grasp: Where the gripper holds the plug.
        repairs: For "plug" and "socket", the defects found and what was done about each.
        mate: How the plug comes out.
        gripper: The gripper that the grasp is for.
        settings: Those in force, from the part's `assembly.yaml` and the caller.
        volume: The plug's, in m³.
        provenance: The files' own units, the solids' names, and how finely STEP was tessellated.
        route: How the plug turns on its way in. None for a straight push.
    """

    name: str
    plug: trimesh.Trimesh
    socket: trimesh.Trimesh
    file_from_working: np.ndarray
    origin: np.ndarray
    disassembly_distance: float
    drop: float
    through: bool
    obstruction: float
    mass: float
    digest: str
    grasp: Grasp
    repairs: dict[str, tuple[str, ...]]
    mate: Mate
    gripper: Gripper
    settings: PartSettings = field(default_factory=PartSettings)
    volume: float = field(kw_only=True)
    provenance: Provenance = field(default_factory=Provenance)
    route: Route | None = None

    @property
    def lift(self) -> float:
        """Another name for `disassembly_distance`."""
        return self.disassembly_distance

    @property
    def density(self) -> float:
        """The plug's, in kg/m³."""
        if self.settings.mass is not None:
            return self.mass / self.volume
        return self.settings.density or PLUG_DENSITY

    @cached_property
    def found_symmetry(self) -> Symmetry:
        """The symmetry of the fit, as the meshes show it."""
        if self.route is not None and self.route.is_thread:
            return Symmetry(CONTINUOUS, (0.0, 0.0))  # Its height alone tells how far it is on.
        if self.route is not None:
            return Symmetry(self.route.entries, (0.0, 0.0))
        return cached_symmetry(self.plug, self.socket)

    @property
    def symmetry(self) -> Symmetry:
        """The symmetry in force: the one found, unless the settings overrule its order."""
        given = self.settings.symmetry
        if given is None or given == "auto":
            return self.found_symmetry
        order = given if isinstance(given, int) else _ORDER_BY_NAME[given]
        return replace(self.found_symmetry, order=order)

    @cached_property
    def seat(self) -> Seat:
        """The poses in which the plug counts as seated."""
        seat = Seat.of(self.origin, self.symmetry, self.settings.tolerances, self.route)
        held_below = self.disassembly_distance if self.route is None else self.route.held_below
        if self.settings.tolerances.depth is not None and seat.above > held_below:
            warn_once(
                f"{self.name}: the tolerance of depth reaches {seat.above * 1e3:g} mm above the "
                f"seat, and from {held_below * 1e3:.2g} mm the socket does not hold the plug. So a "
                f"loose one counts as seated. Give a depth of under {held_below:.2g}, in metres."
            )
        return seat

    @cached_property
    def from_other_side(self) -> "Assembly":
        """The same grasp with the hand turned half round, which a parallel gripper cannot tell."""
        yaw = self.grasp.yaw - np.copysign(np.pi, self.grasp.yaw)
        return replace(self, grasp=replace(self.grasp, yaw=float(yaw)))

    def with_grasp(self, grasp: Grasp) -> "Assembly":
        return replace(self, grasp=grasp, digest=_digest(self.plug, self.socket, grasp))

    def with_settings(self, settings: PartSettings) -> "Assembly":
        """The same parts, with the weight, the symmetry and the tolerances of `settings`."""
        self.provenance.warn_if_overruled(settings.units)
        settings = replace(settings, units=self.settings.units, axis=self.settings.axis)
        if settings == self.settings:
            return self
        mass = plug_mass(self.name, settings, self.volume)
        return replace(self, settings=settings, mass=mass)


def load(
    source: Source,
    units: str = "m",
    axis: str = _DEFAULT_AXIS,
    *,
    gripper: Gripper = FRANKA_HAND,
    mate: Mate | None = None,
) -> Assembly:
    """Read, repair and measure an assembly, and find a grasp of its plug.

    Built-in parts are modelled in metres along +z, whatever the units and the axis say. Nor do
    those count for a part whose `assembly.yaml` states its own.

    Args:
        source: One of the sources that `catalogue.find` returns.
        units: The unit of length of the files that state none: "m", "cm", "mm" or "in".
        axis: The way out, for the part's own mate or else a straight one.
        gripper: The gripper to find a grasp for.
        mate: How the plug comes out of the socket. It has an axis of its own.

    Returns:
        The assembly, in metres, in the mate's working frame.

    Raises:
        FileError: If a file holds no solid.
        ConfigError: If the settings do not suit the files, or both `axis` and `mate` are given.
    """
    if mate is None:
        mate = mate_of(source, axis)
    elif axis is not _DEFAULT_AXIS:
        raise ConfigError(
            f"Both axis='{axis}' and mate={mate} are given. Set the axis in the mate alone."
        )
    if source.is_built_in:
        mate = replace(mate, axis="+z")
    given = PartSettings(
        units=None if units == "m" else units, axis=None if mate.axis == "+z" else mate.axis
    )
    settings = settle(source, given)
    with blaming_the_file(source):
        if settings.axis is not None:
            mate = replace(mate, axis=settings.axis)
        units = units if settings.units is None else settings.units
        return _prepare(source, units, mate, gripper, settings)


def _prepare(
    source: Source, units: str, mate: Mate, gripper: Gripper, settings: PartSettings
) -> Assembly:
    plug, socket, provenance = read_pair(source, units, mate.axis)
    provenance.warn_if_overruled(settings.units)
    frame = mate.working_frame(plug.triangles, socket.triangles)
    plug = Mesh(frame.from_file(plug.vertices), plug.faces)
    socket = Mesh(frame.from_file(socket.vertices), socket.faces)

    solids = make_solids(source, plug, socket, mate.measure)
    check_assembled(source.name, solids.plug.triangles, solids.socket.triangles)
    mate.check(source.name, solids.plug.triangles, solids.socket.triangles, solids.fit)
    warn_of_holes(source, solids)

    route = solids.fit.route
    obstacle = obstacle_of(solids.socket.triangles, route)
    grasp = choose_grasp(solids.plug.triangles, obstacle, gripper, turns=route is not None)
    if not grasp.clear:
        swapped = route is None and looks_swapped(solids.plug.triangles, solids.socket.triangles)
        _log.warning(
            "%s: the fingers cannot hold the plug and stay clear of the socket, so the hand "
            "carries it from just above. A real %s would need another tool. "
            "`tenonlab inspect` shows the grasp.%s",
            source.name,
            gripper.name,
            " The plug is the wider part: are the two files swapped?" if swapped else "",
        )

    return Assembly(
        name=source.name,
        plug=trimesh.Trimesh(solids.plug.vertices, solids.plug.faces, process=False),
        socket=trimesh.Trimesh(solids.socket.vertices, solids.socket.faces, process=False),
        file_from_working=frame.file_from_working(),
        origin=_followed_point(solids, frame) if route is None else np.zeros(3),
        disassembly_distance=solids.fit.disassembly_distance,
        drop=solids.fit.drop,
        through=solids.fit.drop > _BLIND_HOLE_SLACK,
        obstruction=solids.fit.obstruction,
        mass=plug_mass(source.name, settings, solids.plug.volume),
        digest=_digest(solids.plug, solids.socket, grasp),
        grasp=grasp,
        repairs={"plug": solids.plug.notes, "socket": solids.socket.notes},
        mate=mate,
        gripper=gripper,
        settings=replace(settings, units=units, axis=mate.axis),
        volume=solids.plug.volume,
        provenance=provenance,
        route=route,
    )


def obstacle_of(triangles: np.ndarray, route: Route | None) -> np.ndarray:
    """What the hand must clear of fixed triangles (F, 3, 3). One that turns does so at any yaw."""
    return triangles if route is None else swept(triangles, route)


def load_once(source: Source, units: str, mate: Mate, gripper: Gripper) -> Assembly:
    """As `load`, but remembered until a file changes.

    A run builds several envs of one assembly, and should read it, and warn about it, once.
    """
    files = [path.stat() for path in source.files]
    file_versions = tuple((file.st_mtime_ns, file.st_size) for file in files)
    # The same two files may be named by their folder or one by one.
    source = replace(source, folder=None)
    return _load_cached(source, units, mate, gripper, file_versions, read_settings(source))


@lru_cache(maxsize=128)
def _load_cached(
    source: Source,
    units: str,
    mate: Mate,
    gripper: Gripper,
    file_versions: tuple[tuple[int, int], ...],  # Only a part of the cache's key.
    own_settings: PartSettings,  # Likewise.
) -> Assembly:
    return load(source, units, gripper=gripper, mate=mate)


def _followed_point(solids: Solids, frame: WorkingFrame) -> np.ndarray:
    """The files' origin, or the working frame's where a slight tilt would move that one far."""
    file_origin = 0.0 - frame.shift  # Negating would give -0.0.
    points = np.vstack([solids.plug.vertices, solids.socket.vertices])
    low = points.min(axis=0) - _ORIGIN_REACH
    high = points.max(axis=0) + _ORIGIN_REACH
    if (low <= file_origin).all() and (file_origin <= high).all():
        return file_origin
    return np.zeros(3)


def _digest(
    plug: Surface | trimesh.Trimesh, socket: Surface | trimesh.Trimesh, grasp: Grasp
) -> str:
    boxes = grasp.boxes.round(5) + 0.0  # Adding zero turns -0.0 into 0.0.
    return digest_of(plug.vertices, plug.faces, socket.vertices, socket.faces, boxes)
