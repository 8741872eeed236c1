"""The ways into the socket that the imitation reward follows: a user's, or our recordings."""

import hashlib
import json
import logging
from collections.abc import Iterable
from dataclasses import asdict, astuple
from functools import partial
from pathlib import Path
from weakref import WeakKeyDictionary

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor

from tenonlab.base.errors import FileError
from tenonlab.base.files import cached, locate
from tenonlab.base.inputs import recording_inputs
from tenonlab.base.origin import refuse_unless_stored
from tenonlab.base.schema import ConfigData
from tenonlab.config.build import make
from tenonlab.config.compose import compose
from tenonlab.config.references import literal
from tenonlab.sim.contact import ContactCfg
from tenonlab_tasks.assembly.cell.assembly import PLUG_DENSITY, Assembly
from tenonlab_tasks.assembly.cell.parts import Parts
from tenonlab_tasks.assembly.cell.placement import RESET_KEY
from tenonlab_tasks.assembly.cell.staging import PARTS_KEY
from tenonlab_tasks.assembly.cell.turning_mates import settings_of
from tenonlab_tasks.assembly.demonstrations import poses, recorded_episodes, trajectory_file
from tenonlab_tasks.assembly.demonstrations.recording import PATHS, record
from tenonlab_tasks.assembly.demonstrations.way_out import fault_of
from tenonlab_tasks.assembly.parts.catalogue import Source
from tenonlab_tasks.assembly.parts.route import Route

POINTS = 100
TURNING_PATHS = 16  # Each takes long to simulate, and they differ only above the socket.
MAX_TURNING_PATHS = 64  # of a user's that are used, since every point of them is tried
CACHE_VERSION = 1

_UPRIGHT = Rotation.identity()

_log = logging.getLogger("tenonlab")
# A scene's files are judged once, as it is built. Its plot then shows what its reward followed.
_read_for: WeakKeyDictionary[Parts, dict[tuple[Path, str], np.ndarray]] = WeakKeyDictionary()


def insertion_paths(parts: Parts, given: str | None, threads: int) -> Tensor:
    """The demonstrations of each assembly in the scene.

    Args:
        parts: The scene's parts.
        given: A recording, or a file or folder in Isaac Lab's format. Without it, a
            `disassemble_traj.json` beside the meshes is read, or else the cache, which is filled
            by simulation.
        threads: How many that simulation may use.

    Returns:
        (assemblies, paths, points, 3) m: evenly spaced offsets from the seat, at which they end.
        If any plug turns, a point is a pose of six numbers, as in `poses.py`.
    """
    groups = []
    read = _read_for.setdefault(parts, {})
    for source, assembly in zip(parts.sources, parts.assemblies, strict=True):
        users_file = _users_file(source, given)
        if users_file is not None:
            key = (users_file, source.name)
            if key not in read:
                read[key] = _read_users(users_file, assembly, _mount(parts))
            groups.append(read[key])
        else:
            entry = _cache_entry(assembly, _contact_of(parts, source), _cell_key(parts))
            groups.append(cached(entry, partial(_simulate, parts, source, threads), _read_cached))
    size = max(group.shape[2] for group in groups)
    groups = [np.pad(group, [(0, 0), (0, 0), (0, size - group.shape[2])]) for group in groups]
    most = max(len(group) for group in groups)
    repeated_to_fill = [group[np.arange(most) % len(group)] for group in groups]
    return torch.tensor(np.stack(repeated_to_fill), dtype=torch.float32)


def _users_file(source: Source, given: str | None) -> Path | None:
    place = source.folder if given is None else locate(given)
    if place is None or place.is_file():
        return place
    names = [trajectory_file.name_for(source.name), trajectory_file.NAME]
    for name in names:
        if (place / name).is_file():
            return place / name
    if given is not None:
        raise FileError(
            f"{given} is no file, and holds no {' or '.join(names)}. Correct task.demonstrations."
        )
    return None


def _read_users(path: Path, assembly: Assembly, mount: Rotation) -> np.ndarray:
    if assembly.route is not None:
        return _read_users_turning(path, assembly, assembly.route, mount)
    if recorded_episodes.is_recording(path):
        tool_paths, _ = _read_recorded(path, assembly, mount)
    else:
        tool_paths = trajectory_file.read_tool_paths(path)
    tool_paths = _upright(tool_paths, _as_recorded(tool_paths, assembly, mount))
    fault = fault_of(tool_paths, assembly.disassembly_distance, may_jam=assembly.obstruction > 0)
    if fault is not None:
        refuse_unless_stored(FileError(f"{path} does not suit {assembly.name}: {fault}"))
    return _leading_inwards([path - path[0] for path in tool_paths])


def _read_users_turning(
    path: Path, assembly: Assembly, route: Route, mount: Rotation
) -> np.ndarray:
    if recorded_episodes.is_recording(path):
        tool_paths, rotations = _read_recorded(path, assembly, mount)
    else:
        tool_paths, rotations = trajectory_file.read_turning_paths(path)
    mount = _as_recorded(tool_paths, assembly, mount)
    tool_paths = _upright(tool_paths, mount)
    rotations = _upright_quats(rotations, mount)
    fault = fault_of(tool_paths, assembly.disassembly_distance, may_jam=False)
    if fault is None:
        pairs = zip(tool_paths, rotations, strict=True)
        outwards = [poses.outward_poses(points, quats, assembly) for points, quats in pairs]
        fault = poses.fault_of_turns(outwards, route)
    if fault is not None:
        raise FileError(f"{path} does not suit {assembly.name}: {fault}")
    if len(outwards) > MAX_TURNING_PATHS:
        _log.info("%s: the first %d paths are used.", path, MAX_TURNING_PATHS)
    return _leading_inwards(outwards[:MAX_TURNING_PATHS])


def _read_recorded(
    path: Path, assembly: Assembly, mount: Rotation
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Without the episodes that strayed. If all did, they are left for the caller to refuse."""
    ways_out = recorded_episodes.read_ways_out(path, assembly)
    mount = _as_recorded([points for points, _ in ways_out], assembly, mount)
    direct = [
        (points, quats)
        for points, quats in ways_out
        if not fault_of(_upright([points], mount), assembly.disassembly_distance, may_jam=False)
    ]
    tool_paths, rotations = zip(*(direct or ways_out), strict=True)
    return list(tool_paths), list(rotations)


def _mount(parts: Parts) -> Rotation:
    """The socket's tilt in the world. Its yaw does not matter, since paths go along its axis."""
    placement = parts.layout.placement
    if placement is None or not any(placement.socket_rpy_degrees[:2]):
        return _UPRIGHT
    return placement.mount


def _as_recorded(tool_paths: list[np.ndarray], assembly: Assembly, mount: Rotation) -> Rotation:
    """A file may be of this cell, or of the same part standing upright: it leads out of one."""
    if mount is _UPRIGHT:
        return mount
    beginnings = []
    for points in tool_paths:
        is_out = np.linalg.norm(points - points[0], axis=1) > assembly.disassembly_distance / 2
        beginnings.append(points[is_out.argmax()] - points[0])
    way_out = np.sum(beginnings, axis=0)
    return mount if mount.inv().apply(way_out)[2] > way_out[2] else _UPRIGHT


def _upright(paths: Iterable[np.ndarray], mount: Rotation) -> list[np.ndarray]:
    return [points if mount is _UPRIGHT else points @ mount.as_matrix() for points in paths]


def _upright_quats(paths: Iterable[np.ndarray], mount: Rotation) -> list[np.ndarray]:
    if mount is _UPRIGHT:
        return list(paths)
    return [(mount.inv() * Rotation.from_quat(quats)).as_quat() for quats in paths]


def _cell_settings(parts: Parts) -> ConfigData:
    """The keys that give `task=disassembly` this scene's arm, socket pose, fixtures and grasp."""
    layout = parts.layout
    settings = {
        "robot": asdict(layout.robot_cfg),
        "task.fixtures": {name: asdict(cfg) for name, cfg in layout.fixtures.cfgs.items()},
        "task.grasp": layout.grasp and asdict(layout.grasp),
        f"{PARTS_KEY}.site": parts.site.partition("/")[2],
        f"{PARTS_KEY}.fingers": [finger.partition("/")[2] for finger in parts.fingers],
    }
    if layout.placement is not None:
        placed = asdict(layout.placement).items()
        settings |= {f"{RESET_KEY}.{key}": value for key, value in placed if "socket" in key}
    return literal(json.loads(json.dumps(settings)))  # A config holds lists, and no tuples.


def _cell_key(parts: Parts) -> str:
    """What tells the cell in a cache entry's name, the content of its files included."""
    layout = parts.layout
    model = layout.reach.model
    content = hashlib.sha256(json.dumps(_cell_settings(parts), sort_keys=True).encode())
    for array in (model.body_pos, model.body_quat, model.body_mass, model.jnt_range):
        content.update(array.tobytes())
    for mesh in layout.fixtures.meshes.values():
        content.update(mesh.triangles.tobytes())
    return content.hexdigest()[:12]


def _contact_of(parts: Parts, source: Source) -> ContactCfg:
    return parts.contact.cfg_of(parts.sources.index(source))


def _cache_entry(assembly: Assembly, contact: ContactCfg, cell: str) -> str:
    key = f"{assembly.digest}-{cell}"
    if contact != ContactCfg():
        values = np.array(astuple(contact), "<f8")
        key += "-" + hashlib.sha256(values.tobytes()).hexdigest()[:16]
    if assembly.density != PLUG_DENSITY:
        key += f"-{assembly.density:g}"
    return f"demonstrations/{key}-v{CACHE_VERSION}.npz"


def _simulate(parts: Parts, source: Source, threads: int, path: Path) -> None:
    assembly = parts.assemblies[parts.sources.index(source)]
    settings = {
        "task.assembly_id": literal([source.id]),
        "task.units": assembly.settings.units,
        "task.axis": assembly.settings.axis,
        "task.density": assembly.settings.density,
        "task.mass": assembly.settings.mass,
        "task.mate": asdict(settings_of(assembly.mate)),
        f"{PARTS_KEY}.contact": asdict(_contact_of(parts, source)),
        "sim.threads": threads,
    }
    config = compose(["task=disassembly"])
    config = config.with_source(config.source | {"robot": {}}).merge(
        settings | _cell_settings(parts)
    )
    # What this env reads is no input of the run, which may well find the cache filled.
    count = PATHS if assembly.route is None else TURNING_PATHS
    with recording_inputs(), make(config, count, auto_reset=False) as env:
        recording = record(env, count)
    if not recording.came_out:
        said = "%s: the plug jams on its way out, so the demonstrations stop there."
        _log.warning(said, source.name)
    tool_paths = _upright(recording.trajectories[trajectory_file.TOOL_POS], _mount(parts))
    if assembly.route is None:
        outwards = [points - points[0] for points in tool_paths]
    else:
        rotations = np.roll(recording.trajectories[trajectory_file.PLUG_QUAT], -1, axis=2)
        pairs = zip(tool_paths, _upright_quats(rotations, _mount(parts)), strict=True)
        outwards = [poses.outward_poses(points, quats, assembly) for points, quats in pairs]
    paths = _leading_inwards(outwards)
    with path.open("wb") as file:
        np.savez(file, paths=paths)


def _read_cached(path: Path) -> np.ndarray:
    with path.open("rb") as file, np.load(file) as stored:
        paths = stored["paths"]
    return paths.reshape(-1, POINTS, 6 if paths.shape[-1] == 6 else 3)


def _leading_inwards(from_seat: list[np.ndarray]) -> np.ndarray:
    """Disassemblies played backwards, at even distances. A point is an offset or a pose."""
    paths = []
    for outwards in from_seat:
        inwards = outwards[::-1]
        in_metres = np.array(poses.IN_METRES[: inwards.shape[1]], inwards.dtype)
        strides = np.linalg.norm(np.diff(inwards, axis=0) * in_metres, axis=1)
        travelled = np.append(0.0, strides.cumsum())
        evenly = np.linspace(0.0, travelled[-1], POINTS)
        paths.append(np.stack([np.interp(evenly, travelled, axis) for axis in inwards.T], axis=1))
    return np.stack(paths).astype(np.float32)
