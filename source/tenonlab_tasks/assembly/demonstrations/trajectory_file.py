"""Isaac Lab's `disassemble_traj.json`: a list of paths, in metres, quaternions xyzw, index 0 assembled."""

import json
from pathlib import Path

import numpy as np

from tenonlab.base.errors import FileError
from tenonlab.base.files import read_text, write_text

NAME = "disassemble_traj.json"
TIP = "fingertip_centered_pos"


def write(path: Path, paths: dict[str, np.ndarray]) -> None:
    """`paths` holds arrays (K, T, size) under the file's own keys, with quaternions wxyz."""
    stored = {
        key: np.roll(value, -1, axis=-1) if key.endswith("quat") else value
        for key, value in paths.items()
    }
    starts = {
        "plug_grasp_pos": TIP,
        "plug_grasp_quat": "fingertip_centered_quat",
        "init_plug_pos": "plug_pos",
        "init_plug_quat": "plug_quat",
    }
    stored |= {key: stored[source][:, 0] for key, source in starts.items()}
    entries = [
        {key: value[k].astype(float).round(7).tolist() for key, value in stored.items()}
        for k in range(len(paths[TIP]))
    ]
    write_text(path, json.dumps(entries))


def read_tips(path: Path) -> list[np.ndarray]:
    """The fingertips' positions along each path, (T, 3). The paths may differ in length."""
    cure = "Record it again with run_disassembly_w_id.py, or remove it."
    try:
        entries = json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise FileError(f"{path} is not whole JSON: {error}. {cure}") from None
    if not isinstance(entries, list) or not entries:
        raise FileError(f"{path} must hold a list of one or more paths. {cure}")
    tips = []
    for index, entry in enumerate(entries):
        try:
            points = np.array(entry[TIP], dtype=float)
        except (KeyError, TypeError, ValueError):
            points = np.empty(0)
        if (
            points.ndim != 2
            or points.shape[1] != 3
            or len(points) < 2
            or not np.isfinite(points).all()
        ):
            raise FileError(
                f"{path}: path {index} needs '{TIP}', two or more finite points [x, y, z]. {cure}"
            )
        tips.append(points)
    return tips
