"""`evaluation_<id>.h5`: every evaluated episode in the meshes' own frames, for anyone to audit.

docs/formats.md gives the format.
"""

from collections import defaultdict
from pathlib import Path

import h5py
import numpy as np
import torch
from torch import Tensor

from tenonlab.base.files import atomic_path
from tenonlab.base.outputs import refuse_foreign
from tenonlab.env import ManagerBasedRLEnv
from tenonlab.math.rotation import quat_apply, quat_apply_inverse, quat_inv, quat_mul
from tenonlab.observer import Observer
from tenonlab_tasks.assembly.cell.mesh_frames import plug_mesh_pose, socket_mesh_pose
from tenonlab_tasks.assembly.cell.parts import Parts
from tenonlab_tasks.assembly.mdp.sensor_model import SensorModel
from tenonlab_tasks.assembly.mdp.success import engaged, seated

FORMAT_VERSION = 1
POSE_TO_XYZW = [0, 1, 2, 4, 5, 6, 3]
QUATERNION_ORDERS = {
    "held_asset_pose": "xyzw",
    "fixed_asset_pose": "xyzw",
    "held_asset_path": "wxyz",
}


def goal_error(env: ManagerBasedRLEnv) -> Tensor:
    """(num_envs, 3) m from the socket to the goal as told, in the socket's frame."""
    parts = env.scene.get("parts", Parts)
    goal = env.scene.get("sensor_model", SensorModel).goal
    return quat_apply_inverse(parts.socket_quat, goal.pos - parts.socket_pos)


def log_path(folder: Path, name: str) -> Path:
    """Where the log of an assembly goes. Another program's file there is refused."""
    path = folder / f"evaluation_{name}.h5"
    refuse_foreign(path, _is_log, "--run_dir")
    return path


def _is_log(path: Path) -> bool:
    with h5py.File(path) as file:  # Isaac Lab's has the same name, and no attributes.
        return "format_version" in file.attrs and "assembly_id" in file.attrs


class EvaluationLog(Observer):
    """Keeps each episode of an evaluation, until `write` saves them."""

    def __init__(self) -> None:
        self._rounds: dict[str, list[Tensor]] = defaultdict(list)

    def begin(self, env: ManagerBasedRLEnv) -> None:
        parts = env.scene.get("parts", Parts)
        self._names = [source.name for source in parts.sources]
        self._protocol = env.config["task"].get("protocol", "")
        self._step_seconds = env.step_dt
        self._path: list[Tensor] = []
        self._engaged = torch.zeros(env.num_envs, dtype=torch.bool, device=env.device)
        self._keep(
            held_asset_pose=plug_mesh_pose(parts)[:, POSE_TO_XYZW],
            fixed_asset_pose=socket_mesh_pose(parts)[:, POSE_TO_XYZW],
            assembly=parts.assembly_of_env,
            start_offset=parts.offset,
            goal_error=goal_error(env),
        )

    def step(self, env: ManagerBasedRLEnv) -> None:
        parts = env.scene.get("parts", Parts)
        plug = plug_mesh_pose(parts)
        socket = socket_mesh_pose(parts)
        to_socket = quat_inv(socket[:, 3:])
        pos = quat_apply(to_socket, plug[:, :3] - socket[:, :3])
        quat = quat_mul(to_socket, plug[:, 3:])
        self._path.append(torch.cat([pos, quat], dim=1))
        self._engaged |= engaged(env)

    def end(self, env: ManagerBasedRLEnv) -> None:
        self._keep(
            held_asset_path=torch.stack(self._path, dim=1),
            success=self._engaged.unsqueeze(1),
            seated=seated(env).unsqueeze(1),
        )

    def episodes(self) -> dict[str, dict[str, np.ndarray]]:
        """The datasets of each assembly, by its id."""
        datasets = {key: torch.cat(rounds).numpy() for key, rounds in self._rounds.items()}
        assembly_of_episode = datasets.pop("assembly")
        by_name = {}
        for index, name in enumerate(self._names):
            own = assembly_of_episode == index
            by_name[name] = {key: values[own] for key, values in datasets.items()}
        return by_name

    def write(self, folder: Path) -> list[Path]:
        """Write one file for each assembly, and return their paths."""
        paths = []
        for name, datasets in self.episodes().items():
            path = log_path(folder, name)
            with atomic_path(path) as partial, h5py.File(partial, "w") as file:
                file.attrs["format_version"] = FORMAT_VERSION
                file.attrs["assembly_id"] = name
                file.attrs["protocol"] = self._protocol
                file.attrs["step_seconds"] = self._step_seconds
                for key, values in datasets.items():
                    file.create_dataset(key, data=values)
                for key, order in QUATERNION_ORDERS.items():
                    file[key].attrs["quaternion"] = order
            paths.append(path)
        return paths

    def _keep(self, **values: Tensor) -> None:
        for key, value in values.items():
            self._rounds[key].append(value.to("cpu", torch.float32, copy=True))
