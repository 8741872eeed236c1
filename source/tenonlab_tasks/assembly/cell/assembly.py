"""A plug and a socket, read, repaired, measured and put in the frame that the task works in."""

import hashlib
import logging
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import trimesh

from tenonlab.base.errors import ConfigError, FileError
from tenonlab_tasks.assembly.cell import grasp
from tenonlab_tasks.assembly.cell.grasp import Grasp
from tenonlab_tasks.assembly.parts import built_in, fit, formats
from tenonlab_tasks.assembly.parts.catalogue import Source
from tenonlab_tasks.assembly.parts.polygons import triangulate, vector_areas
from tenonlab_tasks.assembly.parts.repair import DECIMALS, Surface, is_cut_short, repair

__all__ = ["Assembly", "Grasp", "load", "load_once"]

_UNITS = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254}
_AXES = {  # The rotation from the files' frame that turns each axis into +z.
    "+z": ((1, 0, 0), (0, 1, 0), (0, 0, 1)),
    "-z": ((1, 0, 0), (0, -1, 0), (0, 0, -1)),
    "+y": ((1, 0, 0), (0, 0, -1), (0, 1, 0)),
    "-y": ((1, 0, 0), (0, 0, 1), (0, -1, 0)),
    "+x": ((0, 0, -1), (0, 1, 0), (1, 0, 0)),
    "-x": ((0, 0, 1), (0, 1, 0), (-1, 0, 0)),
}
_SIZES = {"plug": (2e-3, 0.3), "socket": (2e-3, 1.0)}  # of the longest side
_DENSITY = 1200.0
_LEAST_VOLUME = 1e-10
_MOST_OPENING = 0.1
_MOST_AREA = 200  # times the longest side squared. A cube has 6, and a dense heat sink about 60.
_GRAZE = 2.5e-3  # An obstruction no wider than this is a flaw of the fit, not a wrong axis.
_THROUGH = 2e-3
_NEAR = 0.02  # An origin this close to the parts' bounds belongs to them.

_log = logging.getLogger("tenonlab")


@dataclass(frozen=True, eq=False)
class Assembly:
    """Two parts in the assembled pose, in metres, in the working frame.

    In that frame the plug leaves along +z, x = y = 0 at the centre of its bounds, and z = 0 at its lowest point.
    """

    name: str
    plug: trimesh.Trimesh
    socket: trimesh.Trimesh
    file_from_working: np.ndarray  # (4, 4) to the files' own frame, in metres
    origin: (
        np.ndarray
    )  # (3,) the point that `seated` and the logs follow: the files' origin, unless it is far away
    lift: float  # the rise after which the plug can move sideways freely
    drop: float  # how far the plug could go on down; inf if nothing stops it
    through: bool  # whether that is more than a blind hole's slack
    obstruction: float  # the width of what the plug grazes on its way out; 0 if nothing
    mass: float  # of the plug
    digest: str  # of the meshes and the grasp, whatever files they came from
    grasp: Grasp
    repairs: dict[
        str, tuple[str, ...]
    ]  # the defects of "plug" and "socket", and what was done about each


def load(source: Source, units: str = "m", axis: str = "+z") -> Assembly:
    """Read an assembly whose files are in `units` and whose plug leaves along `axis`. Built-in parts ignore both."""
    units, axis = (
        _choice(units, _UNITS, "units"),
        _choice(f"+{axis}" if len(str(axis)) == 1 else axis, _AXES, "axis"),
    )
    if source.plug is None or source.socket is None:
        meshes, axis = built_in.build(source.name), "+z"
    else:
        meshes = [_read(source, role, units) for role in _SIZES]

    rotation = np.array(_AXES[axis], float)
    plug_points = meshes[0][0][meshes[0][1].ravel()] @ rotation.T
    low, high = plug_points.min(axis=0), plug_points.max(axis=0)
    shift = np.append((low + high)[:2] / 2, low[2]).round(DECIMALS)
    meshes = [(vertices @ rotation.T - shift, faces) for vertices, faces in meshes]
    plug, socket, measured = _repaired(source, meshes, fill=True)
    if (
        measured.obstruction
    ):  # What looked like a small hole may be the mouth of a bore whose wall is missing.
        unfilled = _repaired(source, meshes, fill=False)
        if unfilled[2].obstruction < measured.obstruction / 2:
            plug, socket, measured = unfilled
    triangles = plug.triangles, socket.triangles
    _check_fit(source.name, *triangles, axis, measured.obstruction)
    for path in (
        path for path, surface in ((source.plug, plug), (source.socket, socket)) if surface.holed
    ):
        _log.warning(
            "%s has holes in its surface. `tenonlab inspect` shows what was made of them.", path
        )
    held = grasp.choose(*triangles)
    if not held.clear:
        _log.warning(
            "%s: the fingers cannot hold the plug and stay clear of the socket, so the hand carries it from just "
            "above. A real Franka would need another tool. `tenonlab inspect` shows the grasp.",
            source.name,
        )

    file_from_working = np.eye(4)
    file_from_working[:3] = np.column_stack([rotation.T, rotation.T @ shift])
    points = np.vstack([plug.vertices, socket.vertices])
    near = ((points.min(axis=0) - _NEAR <= -shift) & (-shift <= points.max(axis=0) + _NEAR)).all()
    content = hashlib.sha256()
    for array in (
        plug.vertices,
        plug.faces,
        socket.vertices,
        socket.faces,
        held.boxes.round(5) + 0.0,
    ):
        content.update(str(array.shape).encode() + array.astype("<f8").tobytes())
    return Assembly(
        name=source.name,
        plug=trimesh.Trimesh(plug.vertices, plug.faces, process=False),
        socket=trimesh.Trimesh(socket.vertices, socket.faces, process=False),
        file_from_working=file_from_working,
        origin=0.0 - shift if near else np.zeros(3),
        lift=measured.lift,
        drop=measured.drop,
        through=measured.drop > _THROUGH,
        obstruction=measured.obstruction,
        mass=_DENSITY * _volume(plug.triangles),
        digest=content.hexdigest()[:16],
        grasp=held,
        repairs={"plug": plug.notes, "socket": socket.notes},
    )


def load_once(source: Source, units: str, axis: str) -> Assembly:
    """A run builds several envs of one assembly, and should read it, and warn about it, once."""
    files = [path.stat() for path in (source.plug, source.socket) if path]
    # The same two files may be named by their folder or one by one.
    return _load(
        replace(source, folder=None),
        units,
        axis,
        tuple((file.st_mtime_ns, file.st_size) for file in files),
    )


@lru_cache(maxsize=128)
def _load(source: Source, units: str, axis: str, version: object) -> Assembly:
    return load(source, units, axis)


def _choice(value: object, choices: dict, name: str) -> str:
    choice = str(value).strip().lower()
    if choice not in choices:
        raise ConfigError(f"task.{name} cannot be '{value}'. Choose from: {', '.join(choices)}.")
    return choice


def _read(source: Source, role: str, units: str) -> tuple[np.ndarray, np.ndarray]:
    """A part's vertices in metres, and its triangles."""
    path = getattr(source, role)
    mesh = formats.read(path)
    with np.errstate(over="ignore"):
        size = float(np.ptp(mesh.vertices[mesh.corners], axis=0).max())
    least, most = _SIZES[role]
    if not least <= size * _UNITS[units] <= most:
        fitting = [
            other for other in ("mm", "m", "in", "cm") if least <= size * _UNITS[other] <= most
        ]
        readings = " or ".join(
            f"task.units={other} ({size * _UNITS[other] * 1e3:.3g} mm)" for other in fitting
        )
        cause = "It looks like millimetres" if fitting[:1] == ["mm"] else "Its units look different"
        raise ConfigError(
            f"{path} is {size * _UNITS[units]:.3g} m across with task.units={units}, and a {role} must be "
            f"{least * 1e3:g} to {most * 1e3:g} mm. "
            + (f"{cause}: set {readings}." if fitting else "Check its scale.")
        )
    vertices = mesh.vertices * _UNITS[units]
    faces = triangulate(vertices, mesh.corners, mesh.sizes)
    if (
        np.linalg.norm(vector_areas(vertices[faces]), axis=1).sum()
        > _MOST_AREA * (size * _UNITS[units]) ** 2
    ):
        raise FileError(
            f"{path} is a tangle of crossing faces, not the surface of a part. Export it again."
        )
    if mesh.abrupt and is_cut_short(vertices - vertices[faces[0, 0]], faces):
        raise FileError(
            f"{path} is not a whole mesh: it ends early, with its surface open. Export or copy it again."
        )
    return vertices, faces


def _repaired(
    source: Source, meshes: list[tuple[np.ndarray, np.ndarray]], fill: bool
) -> tuple[Surface, Surface, fit.Fit]:
    plug, socket = (repair(vertices, faces, fill) for vertices, faces in meshes)
    for path, surface in ((source.plug, plug), (source.socket, socket)):
        if surface.opening > _MOST_OPENING or _volume(surface.triangles) < _LEAST_VOLUME:
            raise FileError(
                f"{path} encloses no solid: it is flat, or much of its surface is missing, as when a file is cut "
                "short. Export it again as a closed body."
            )
    return plug, socket, fit.measure(plug.triangles, socket.triangles)


def _check_fit(
    name: str, plug: np.ndarray, socket: np.ndarray, axis: str, obstruction: float
) -> None:
    """Refuse parts that are not assembled, or do not come apart along z. The error names the axes that would do."""
    pose = "Export both in the assembled pose, about one origin"
    if any(
        (a.min(axis=(0, 1)) >= b.max(axis=(0, 1))).any()
        for a, b in ((plug, socket), (socket, plug))
    ):
        raise ConfigError(f"{name}: the plug is not in the socket. {pose}.")
    graze = min(_GRAZE, np.ptp(plug, axis=(0, 1)).min() / 2)
    if obstruction > graze:
        turns = {
            other: np.array(_AXES[axis]) @ np.array(rotation).T for other, rotation in _AXES.items()
        }
        free = [
            other
            for other, turn in turns.items()
            if fit.measure(plug @ turn, socket @ turn).obstruction <= graze
        ]
        cure = f"No axis frees it. {pose}, with the plug's way out along x, y or z."
        raise ConfigError(
            f"{name}: the plug does not come out along task.axis={axis}, for the socket is in its way. "
            + (f"Set {' or '.join(f'task.axis={other}' for other in free)}." if free else cure)
        )
    if obstruction:
        _log.warning(
            "%s: the plug grazes the socket by about %.2f mm on its way out, so it may jam. "
            "Check task.axis, or widen the gap.",
            name,
            obstruction * 1e3,
        )


def _volume(triangles: np.ndarray) -> float:
    """By the divergence theorem, about the surface's own centre, which keeps the error from any holes small."""
    if not len(triangles):
        return 0.0
    areas = vector_areas(triangles)
    centres = triangles.mean(axis=1)
    centre = np.average(centres, axis=0, weights=np.linalg.norm(areas, axis=1) + 1e-30)
    return float(np.einsum("ij,ij->", centres - centre, areas) / 3)
