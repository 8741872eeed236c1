"""Isaac Lab's `disassemble_traj.json`: a list of paths that start assembled, in m and xyzw."""

import json
from pathlib import Path

import numpy as np

from tenonlab.base.errors import FileError
from tenonlab.base.files import read_text, write_text
from tenonlab.base.inputs import note_input
from tenonlab.base.schema import ConfigValue

NAME = "disassemble_traj.json"
TOOL_POS = "fingertip_centered_pos"
TOOL_QUAT = "fingertip_centered_quat"
FIRST_POINT_OF = {
    "plug_grasp_pos": TOOL_POS,
    "plug_grasp_quat": TOOL_QUAT,
    "init_plug_pos": "plug_pos",
    "init_plug_quat": "plug_quat",
}
CURE = "Record it again with run_disassembly_w_id.py, or remove it."

Trajectories = dict[str, np.ndarray]
"""Arrays (paths, points, size) under the file's own keys, with quaternions wxyz."""


def write(path: Path, trajectories: Trajectories) -> None:
    stored = {}
    for key, values in trajectories.items():
        stored[key] = np.roll(values, -1, axis=-1) if key.endswith("quat") else values
    for key, whole_path in FIRST_POINT_OF.items():
        stored[key] = stored[whole_path][:, 0]

    entries = []
    for index in range(len(stored[TOOL_POS])):
        entry = {
            key: values[index].astype(float).round(7).tolist() for key, values in stored.items()
        }
        entries.append(entry)
    write_text(path, json.dumps(entries))


def read_tool_paths(path: Path) -> list[np.ndarray]:
    """The fingertips' positions along each path, (points, 3) m. The paths may differ in length."""
    note_input(path)
    try:
        entries = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise FileError(f"{path} is not whole JSON: {error}. {CURE}") from None
    if not isinstance(entries, list) or not entries:
        raise FileError(f"{path} must hold a list of one or more paths. {CURE}")

    tool_paths = []
    for index, entry in enumerate(entries):
        points = _points(entry)
        if points is None:
            wanted = f"'{TOOL_POS}', two or more finite points [x, y, z]"
            raise FileError(f"{path}: path {index} needs {wanted}. {CURE}")
        tool_paths.append(points)
    return tool_paths


def _points(entry: ConfigValue) -> np.ndarray | None:
    try:
        points = np.array(entry[TOOL_POS], dtype=float)
    except (KeyError, TypeError, ValueError):
        return None
    is_path = points.ndim == 2 and points.shape[1] == 3 and len(points) >= 2
    return points if is_path and np.isfinite(points).all() else None
