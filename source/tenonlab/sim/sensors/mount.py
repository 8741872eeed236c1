"""Where a sensor sits: on a body or a site, with an offset."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import mujoco
import numpy as np
from torch import Tensor

from tenonlab.base.errors import BadKeyError, ConfigError
from tenonlab.base.kernels import wp
from tenonlab.base.schema import require_finite
from tenonlab.math.masks import as_index
from tenonlab.math.rotation import quat_apply, quat_mul
from tenonlab.sim.backend import Backend
from tenonlab.sim.default_state import root_body
from tenonlab.sim.elements import find_elements


@dataclass(kw_only=True)
class OffsetCfg:
    """A pose in the frame of a body or a site."""

    pos: tuple[float, float, float] = (0.0, 0.0, 0.0)
    """The position, m."""
    rot: tuple[float, float, float, float] = (1.0, 0.0, 0.0, 0.0)
    """The orientation, as a wxyz quaternion."""

    def __post_init__(self) -> None:
        require_finite(self, "pos", "rot")
        if not math.isclose(math.hypot(*self.rot), 1.0, abs_tol=0.01):
            raise BadKeyError("rot", f"must be a unit quaternion, wxyz, and is {list(self.rot)}.")


class Mount(NamedTuple):
    """A frame that is fixed to a body."""

    name: str
    body: int
    """The model's id."""
    pos: np.ndarray
    """(3,) m, in the body's frame."""
    quat: np.ndarray
    """(4,) wxyz."""

    def moved_by(self, offset: OffsetCfg | None) -> "Mount":
        offset = offset or OffsetCfg()
        pos = np.empty(3)
        quat = np.empty(4)
        turn = np.divide(offset.rot, math.hypot(*offset.rot))
        mujoco.mju_mulPose(pos, quat, self.pos, self.quat, np.array(offset.pos), turn)
        return self._replace(pos=pos, quat=quat)

    @property
    def transform(self) -> wp.transform:
        w, x, y, z = self.quat
        return wp.transform(wp.vec3(*self.pos), wp.quat(x, y, z, w))


def find_mounts(model: mujoco.MjModel, asset_name: str, pattern: str | None) -> list[Mount]:
    """The bodies of an entity that match, or else its geoms, or else its sites. None: its root."""
    prefix = f"{asset_name}/"
    counts = {"body": model.nbody, "geom": model.ngeom, "site": model.nsite}
    elements = {}
    for kind, count in counts.items():
        every = map(getattr(model, kind), range(count))
        elements[kind] = [each for each in every if each.name.startswith(prefix)]
    names = {kind: [each.name[len(prefix) :] for each in elements[kind]] for kind in counts}
    if not names["body"]:
        raise ConfigError(f"the scene has no entity '{asset_name}'. Name one of its entities.")
    if pattern is None:
        bodies = [body.id for body in elements["body"]]
        found = [("body", bodies.index(root_body(model, bodies)))]
    else:
        found = [*find_elements({"body": pattern}, names, f"{{}} of '{asset_name}'")]

    mounts = []
    for kind, index in found:
        element = elements[kind][index]
        if kind == "body":
            place = (element.id, np.zeros(3), np.array([1.0, 0.0, 0.0, 0.0]))
        else:
            place = (int(element.bodyid[0]), element.pos.copy(), element.quat.copy())
        mounts.append(Mount(names[kind][index], *place))
    return mounts


def find_mount(model: mujoco.MjModel, asset_name: str, pattern: str | None) -> Mount:
    """`find_mounts`, where one is needed."""
    first, *others = find_mounts(model, asset_name, pattern)
    if others:
        raise ConfigError(f"'{pattern}' matches {first.name} and {others[0].name}. Name one.")
    return first


class MountPoses:
    """Follows some mounts through the world."""

    def __init__(self, sim: Backend, mounts: Sequence[Mount]) -> None:
        self._sim = sim
        self._bodies = as_index([mount.body for mount in mounts], sim.device)
        self._pos = sim.xpos.new_tensor(np.array([mount.pos for mount in mounts]))
        self._quat = sim.xpos.new_tensor(np.array([mount.quat for mount in mounts]))

    def __call__(self) -> tuple[Tensor, Tensor]:
        """The positions, (N, mounts, 3) in m, and the wxyz quaternions, in the world frame."""
        quat = self._sim.xquat[:, self._bodies]
        pos = self._sim.xpos[:, self._bodies] + quat_apply(quat, self._pos[None])
        return pos, quat_mul(quat, self._quat[None])
