"""`evaluation_<id>.h5`: every evaluated episode, in the meshes' own frames, so that anyone can audit it."""

from collections import defaultdict
from pathlib import Path

import h5py
import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor

from tenonlab.base.files import atomic_path
from tenonlab.env import ManagerBasedRLEnv
from tenonlab.math.rotation import quat_apply, quat_apply_inverse, quat_inv, quat_mul
from tenonlab_tasks.assembly.cell.parts import Parts
from tenonlab_tasks.assembly.mdp.success import engaged, seated

FORMAT_VERSION = 1
_TO_XYZW = [0, 1, 2, 4, 5, 6, 3]


def mesh_pose(parts: Parts, pos: Tensor, quat: Tensor) -> Tensor:
    """The world pose (N, 7) of a mesh file's frame, given that of its part's body."""
    frames = np.stack([np.linalg.inv(assembly.file_from_working) for assembly in parts.assemblies])
    in_body = np.hstack(
        [frames[:, :3, 3], Rotation.from_matrix(frames[:, :3, :3]).as_quat()[:, [3, 0, 1, 2]]]
    )
    offset = torch.tensor(in_body, device=pos.device)[parts.assembly_of_env]
    # In float64, because a file's origin may be metres from its part.
    quat = torch.nn.functional.normalize(quat.double(), dim=1)
    return torch.cat([pos + quat_apply(quat, offset[:, :3]), quat_mul(quat, offset[:, 3:])], dim=1)


def start_of_episodes(parts: Parts) -> dict[str, Tensor]:
    """Where the plug is and how far the told goal is off, in the socket's frame."""
    goal_error = quat_apply_inverse(parts.socket_quat, parts.goal_pos - parts.socket_pos)
    return {"start_offset": parts.offset, "goal_error": goal_error}


class EvaluationLog:
    """A watcher of an evaluation."""

    def __init__(self) -> None:
        self._rounds: dict[str, list[Tensor]] = defaultdict(list)

    def begin(self, env: ManagerBasedRLEnv) -> None:
        parts = env.scene["parts"]
        self._names = [source.name for source in parts.sources]
        self._about = {
            "protocol": env.config["task"].get("protocol", ""),
            "step_seconds": env.step_dt,
        }
        self._path: list[Tensor] = []
        self._success = torch.zeros(env.num_envs, dtype=torch.bool, device=env.device)
        held, fixed = _poses(parts)
        self._keep(held_asset_pose=held[:, _TO_XYZW], fixed_asset_pose=fixed[:, _TO_XYZW])
        self._keep(assembly=parts.assembly_of_env, **start_of_episodes(parts))

    def step(self, env: ManagerBasedRLEnv) -> None:
        held, fixed = _poses(env.scene["parts"])
        to_socket = quat_inv(fixed[:, 3:])
        self._path.append(
            torch.cat(
                [
                    quat_apply(to_socket, held[:, :3] - fixed[:, :3]),
                    quat_mul(to_socket, held[:, 3:]),
                ],
                1,
            )
        )
        self._success |= engaged(env)

    def end(self, env: ManagerBasedRLEnv) -> None:
        self._keep(held_asset_path=torch.stack(self._path, dim=1))
        self._keep(success=self._success.unsqueeze(1), seated=seated(env).unsqueeze(1))

    def episodes(self) -> dict[str, dict[str, np.ndarray]]:
        """The datasets of each assembly, by its id."""
        data = {key: torch.cat(rounds).numpy() for key, rounds in self._rounds.items()}
        assembly = data.pop("assembly")
        return {
            name: {key: value[assembly == i] for key, value in data.items()}
            for i, name in enumerate(self._names)
        }

    def write(self, folder: Path) -> list[Path]:
        paths = []
        for name, datasets in self.episodes().items():
            paths.append(folder / f"evaluation_{name}.h5")
            with atomic_path(paths[-1]) as partial, h5py.File(partial, "w") as file:
                file.attrs.update(
                    self._about | {"format_version": FORMAT_VERSION, "assembly_id": name}
                )
                for key, value in datasets.items():
                    dataset = file.create_dataset(key, data=value)
                    if value.shape[-1] == 7:
                        dataset.attrs["quaternion"] = "wxyz" if key == "held_asset_path" else "xyzw"
        return paths

    def _keep(self, **values: Tensor) -> None:
        for key, value in values.items():
            self._rounds[key].append(value.to("cpu", torch.float32, copy=True))


def _poses(parts: Parts) -> tuple[Tensor, Tensor]:
    return mesh_pose(parts, parts.plug_pos, parts.plug_quat), mesh_pose(
        parts, parts.socket_pos, parts.socket_quat
    )
