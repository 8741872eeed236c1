"""The poses of the mesh files' own frames, which are the ones that logs and demonstrations give.

Each is (num_envs, 7) in the world frame: a position in m and a quaternion wxyz. They are float64,
because a file's origin may be metres from its part.
"""

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor

from tenonlab.math.rotation import quat_apply, quat_mul
from tenonlab_tasks.assembly.cell.parts import Parts


def plug_mesh_pose(parts: Parts) -> Tensor:
    return _mesh_pose(parts, parts.plug_pos, parts.plug_quat)


def socket_mesh_pose(parts: Parts) -> Tensor:
    return _mesh_pose(parts, parts.socket_pos, parts.socket_quat)


def _mesh_pose(parts: Parts, body_pos: Tensor, body_quat: Tensor) -> Tensor:
    frames = np.linalg.inv([assembly.file_from_working for assembly in parts.assemblies])
    xyzw = Rotation.from_matrix(frames[:, :3, :3]).as_quat()
    poses = np.hstack([frames[:, :3, 3], np.roll(xyzw, 1, axis=1)])
    file_in_body = torch.tensor(poses, device=body_pos.device)[parts.assembly_of_env]

    body_quat = torch.nn.functional.normalize(body_quat.double(), dim=1)
    pos = body_pos + quat_apply(body_quat, file_in_body[:, :3])
    quat = quat_mul(body_quat, file_in_body[:, 3:])
    return torch.cat([pos, quat], dim=1)
