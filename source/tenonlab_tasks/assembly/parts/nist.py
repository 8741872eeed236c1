"""The pegs, gears and nuts of NIST's task board, as Factory and IndustReal model them.

There each part is a file of its own, and a nut lies at its bolt's head. Here they become pairs in
the assembled pose, in metres.
"""

import logging
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import trimesh

from tenonlab_tasks.assembly.parts import datasets, formats
from tenonlab_tasks.assembly.parts.datasets import Dataset
from tenonlab_tasks.assembly.parts.polygons import triangulate

COMMIT = datasets.COMMIT
CREDIT = (
    'The pegs, nuts and bolts are by Narang et al., "Factory: Fast Contact for Robotic Assembly" '
    '(RSS 2022), and the gears by Tang et al., "IndustReal" (RSS 2023), after those of NIST\'s '
    "task board. They are published under BSD-3-Clause in isaac-sim/IsaacGymEnvs. Tenon Lab only "
    "moves them into their assembled poses and saves them as PLY. Please cite the authors when you "
    "use them."
)
PITCHES = {4: 0.0007, 8: 0.00125, 12: 0.00175, 16: 0.002, 20: 0.0025}  # m, by the size in mm

_PEGS = "assets/factory/mesh/factory_insertion/factory"
_FASTENERS = "assets/factory/mesh/factory_nut_bolt/factory"
_GEARS = "assets/industreal/mesh/industreal_gears/industreal_gear"
_LICENCES = ("LICENSE*", "assets/licenses/factory*", "assets/licenses/industreal*")
_ENDINGS = (".obj", "_subdiv_3x.obj")  # The second has finer triangles, and serves as a fallback.
_PEG_SIZES = (4, 8, 12, 16)  # mm
_GEAR_SIZES = ("small", "medium", "large")
_NUT_ENGAGEMENT = 1.5  # pitches, as in Factory's task

_log = logging.getLogger("tenonlab")


@dataclass(frozen=True)
class _Pair:
    """The files of an assembly, as paths in the repository without their ending.

    Attributes:
        plug: The part that is held.
        socket: The parts that are fixed.
        engagement: The m from the socket's top down to the plug's lower end. None: the plug stays
            as it lies in its file.
        is_through: The plug's lower end is flush with the socket's.
    """

    plug: str
    socket: tuple[str, ...]
    engagement: float | None = None
    is_through: bool = False


def dataset() -> Dataset:
    stems = sorted({stem for pair in _pairs().values() for stem in (pair.plug, *pair.socket)})
    meshes = [stem + ending for stem in stems for ending in _ENDINGS]
    place = "assets/factory/mesh or assets/industreal/mesh"
    return Dataset("nist", COMMIT, CREDIT, place, (*meshes, *_LICENCES), _stage)


def _pairs() -> dict[str, _Pair]:
    pairs = {}
    for name, shape in (("round", "round"), ("rect", "rectangular")):
        for size in _PEG_SIZES:
            peg = f"{_PEGS}_{shape}_peg_{size}mm"
            hole = (f"{_PEGS}_{shape}_hole_{size}mm",)
            pairs[f"{name}_{size}"] = _Pair(f"{peg}_tight", hole, is_through=True)
            pairs[f"{name}_{size}_loose"] = _Pair(f"{peg}_loose", hole, is_through=True)
    for size_name in _GEAR_SIZES:
        others = [f"{_GEARS}_{other}" for other in _GEAR_SIZES if other != size_name]
        pairs[f"gear_{size_name}"] = _Pair(f"{_GEARS}_{size_name}", (f"{_GEARS}_base", *others))
    for size, pitch in PITCHES.items():
        for fit in ("loose", "tight"):
            nut = f"{_FASTENERS}_nut_m{size}_{fit}"
            bolt = f"{_FASTENERS}_bolt_m{size}_{fit}"
            pairs[f"nut_m{size}_{fit}"] = _Pair(nut, (bolt,), _NUT_ENGAGEMENT * pitch)
    return pairs


def _stage(clone: Path, staged: Path) -> None:
    read = cache(partial(_read, clone))
    missing = []
    for name, pair in _pairs().items():
        plug = read(pair.plug)
        fixed = [mesh for mesh in map(read, pair.socket) if mesh is not None]
        if plug is None or len(fixed) < len(pair.socket):
            missing.append(name)
            continue
        socket = trimesh.util.concatenate(fixed)
        rise = _rise(pair, plug, socket)
        (staged / name).mkdir()
        plug.copy().apply_translation((0, 0, rise)).export(staged / name / "plug.ply")
        socket.export(staged / name / "socket.ply")
        if pair.engagement is not None:
            pitch = pair.engagement / _NUT_ENGAGEMENT
            settings = f"format_version: 1\nmate: {{type: thread, pitch: {pitch:g}}}\n"
            (staged / name / "assembly.yaml").write_text(settings, encoding="utf-8")

    if missing and any(staged.iterdir()):
        _log.warning("This copy of the repository lacks the meshes of %s.", ", ".join(missing))
    for pattern in _LICENCES:
        for path in filter(Path.is_file, clone.glob(pattern)):
            datasets.move(path, staged / path.name)


def _read(clone: Path, stem: str) -> trimesh.Trimesh | None:
    for ending in _ENDINGS:
        path = clone / (stem + ending)
        if path.is_file():
            polygons = formats.read(path)
            faces = triangulate(polygons.vertices, polygons.corners, polygons.sizes)
            mesh = trimesh.Trimesh(polygons.vertices, faces, process=False)
            mesh.remove_unreferenced_vertices()
            return mesh
    return None


def _rise(pair: _Pair, plug: trimesh.Trimesh, socket: trimesh.Trimesh) -> float:
    """The m by which the plug must move along z. All the files have their axes in place."""
    bottom, top = socket.bounds[:, 2]
    if pair.is_through:
        return float(bottom - plug.bounds[0, 2])
    if pair.engagement is not None:
        return float(top - pair.engagement - plug.bounds[0, 2])
    return 0.0
