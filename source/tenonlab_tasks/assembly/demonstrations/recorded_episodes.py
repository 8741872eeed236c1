"""Recorded assembly episodes as demonstrations. Reversed, a successful one is a way out."""

from pathlib import Path

import h5py
import numpy as np
from scipy.spatial.transform import Rotation

from tenonlab.base.errors import FileError
from tenonlab.base.files import check_version
from tenonlab.base.inputs import note_input
from tenonlab.recorder.dataset import FORMAT_VERSION, VERSION_KEY
from tenonlab_tasks.assembly.cell.assembly import Assembly

MOST_EPISODES = 1000  # that are read. More would only slow the reward's search.
_PARTS = "component/parts"
_ARRIVED = 3e-4  # m from where the episode ends
_TURNED_HOME = 0.02  # rad
_CURE = "Record this part with `tenonlab play checkpoint=RUN record=FILE.hdf5`."

WayOut = tuple[np.ndarray, np.ndarray]
"""The fingertips' positions, (points, 3) m, and the plug's rotations, (points, 4) xyzw."""


def is_recording(path: Path) -> bool:
    return bool(h5py.is_hdf5(path))


def read_ways_out(path: Path, assembly: Assembly) -> list[WayOut]:
    """Those of the file's episodes that are of this assembly, and ended seated."""
    note_input(path)
    ways_out = []
    others = set()
    try:
        with h5py.File(path, "r") as file:
            version = file.attrs.get(VERSION_KEY)
            check_version(path, np.asarray(version).tolist(), FORMAT_VERSION)
            for episode in file["data"].values():
                name = episode.attrs.get("assembly")
                if name != assembly.name:
                    others.add(name or "another task")
                elif episode.attrs.get("success"):
                    ways_out.append(_way_out(episode, assembly.route is not None))
                if len(ways_out) == MOST_EPISODES:
                    break
    except FileError:
        raise
    except (OSError, KeyError, ValueError) as error:
        raise FileError(f"{path} is not a whole recording: {error}. {_CURE}") from None
    if not ways_out:
        also = f" It has episodes of {', '.join(sorted(others)[:5])}." if others else ""
        raise FileError(f"{path} has no seated episode of {assembly.name}.{also} {_CURE}")
    return ways_out


def _way_out(episode: h5py.Group, turns: bool) -> WayOut:
    points, quats = (
        np.concatenate([episode[f"{when}/{_PARTS}/{key}"] for when in ("initial_state", "states")])
        for key in ("tool_pos", "plug_quat")
    )
    rotations = Rotation.from_quat(np.roll(quats, -1, axis=1))
    has_arrived = np.linalg.norm(points - points[-1], axis=1) < _ARRIVED
    if turns:
        has_arrived &= (rotations * rotations[-1].inv()).magnitude() < _TURNED_HOME
    # The jitter of a plug that is pressed into its seat would count as length of path.
    backwards = [-1, *reversed(range(max(int(has_arrived.argmax()), 1)))]
    return points[backwards].astype(float), rotations.as_quat()[backwards]
