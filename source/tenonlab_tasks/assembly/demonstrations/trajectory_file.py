"""Isaac Lab's `disassemble_traj.json`: a list of paths that start assembled, in m and xyzw."""

import json
from pathlib import Path

import numpy as np

from tenonlab.base.errors import FileError
from tenonlab.base.files import read_text, write_text
from tenonlab.base.inputs import note_input
from tenonlab.base.origin import refuse_unless_stored
from tenonlab.base.schema import ConfigValue

NAME = "disassemble_traj.json"
TOOL_POS = "fingertip_centered_pos"
TOOL_QUAT = "fingertip_centered_quat"
PLUG_QUAT = "plug_quat"
FIRST_POINT_OF = {
    "plug_grasp_pos": TOOL_POS,
    "plug_grasp_quat": TOOL_QUAT,
    "init_plug_pos": "plug_pos",
    "init_plug_quat": PLUG_QUAT,
}
CURE = (
    "Record it again with `tenonlab run_disassembly_w_id`, and set task.demonstrations to the new "
    "file. To have them simulated, remove the file and leave task.demonstrations unset."
)
MAX_BYTES = 100_000_000  # Isaac Lab's files have about an eighth of this.
MAX_PATHS = 10_000
DECIMALS = 7  # of the numbers that are written

Trajectories = dict[str, np.ndarray]
"""Arrays (paths, points, size) under the file's own keys, with quaternions wxyz."""


def name_for(assembly: str) -> str:
    """That of one assembly's file, in a folder that may hold several."""
    return f"{assembly}_{NAME}"


def write(path: Path, trajectories: Trajectories) -> None:
    stored = {}
    for key, values in trajectories.items():
        stored[key] = np.roll(values, -1, axis=-1) if key.endswith("quat") else values
    for key, whole_path in FIRST_POINT_OF.items():
        stored[key] = stored[whole_path][:, 0]

    entries = []
    for index in range(len(stored[TOOL_POS])):
        entry = {
            key: values[index].astype(float).round(DECIMALS).tolist()
            for key, values in stored.items()
        }
        entries.append(entry)
    write_text(path, json.dumps(entries))


def read_tool_paths(path: Path) -> list[np.ndarray]:
    """The fingertips' positions along each path, (points, 3) m. The paths may differ in length."""
    return _tool_paths(path, _read_entries(path))


def read_turning_paths(path: Path) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Those positions, and the rotations (points, 4), xyzw, of the plug or else of the hand."""
    entries = _read_entries(path)
    tool_paths = _tool_paths(path, entries)
    rotations = []
    for index, (entry, points) in enumerate(zip(entries, tool_paths, strict=True)):
        key = PLUG_QUAT if PLUG_QUAT in entry else TOOL_QUAT
        quats = _points(entry, key, size=4)
        if quats is None or len(quats) != len(points) or not _are_unit(quats):
            wanted = f"'{key}', a unit quaternion [x, y, z, w] for each point"
            raise FileError(f"{path}: the plug turns, so path {index} needs {wanted}. {CURE}")
        rotations.append(quats)
    return tool_paths, rotations


def _read_entries(path: Path) -> list[ConfigValue]:
    if path.is_file() and path.stat().st_size > MAX_BYTES:
        refuse_unless_stored(
            FileError(f"{path} is over the limit of {MAX_BYTES // 10**6} MB. Keep fewer paths.")
        )
    note_input(path)
    text = read_text(path)
    try:
        entries = json.loads(text, parse_int=float)
    except json.JSONDecodeError as error:
        raise FileError(f"{path} is not whole JSON: {error}. {CURE}") from None
    except RecursionError:
        raise FileError(f"{path} is nested too deeply to be a list of paths. {CURE}") from None
    if isinstance(entries, dict) and TOOL_POS in entries:
        entries = [entries]
    if not isinstance(entries, list) or not entries:
        raise FileError(f"{path} must hold a list of one or more paths. {CURE}")
    if len(entries) > MAX_PATHS:
        problem = f"holds {len(entries):,} paths, over the limit of {MAX_PATHS:,}"
        refuse_unless_stored(FileError(f"{path} {problem}. Keep fewer paths."))
    return entries


def _tool_paths(path: Path, entries: list[ConfigValue]) -> list[np.ndarray]:
    tool_paths = []
    for index, entry in enumerate(entries):
        points = _points(entry, TOOL_POS, size=3)
        if points is None:
            wanted = f"'{TOOL_POS}', two or more points [x, y, z]"
            raise FileError(f"{path}: path {index} needs {wanted}. {CURE}")
        is_finite = np.isfinite(points).all(axis=1)
        if not is_finite.all():
            place = f"point {is_finite.argmin()} of path {index}"
            raise FileError(f"{path}: {place} holds NaN, null or infinity. {CURE}")
        tool_paths.append(points)
    return tool_paths


def _are_unit(quats: np.ndarray) -> bool:
    return bool((np.abs(quats) <= 1.1).all() and (np.linalg.norm(quats, axis=1) > 0.9).all())


def _points(entry: ConfigValue, key: str, size: int) -> np.ndarray | None:
    try:
        points = np.array(entry[key], dtype=float)
    except (KeyError, TypeError, ValueError):
        return None
    is_path = points.ndim == 2 and points.shape[1] == size and len(points) >= 2
    return points if is_path else None
