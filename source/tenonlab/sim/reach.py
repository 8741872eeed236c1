"""What an arm can reach: asked of its model before any simulation, with the resets' own solver."""

from typing import NamedTuple

import mujoco
import numpy as np

from tenonlab.base.kernels import wp
from tenonlab.sim.default_state import DEFAULT_STATE
from tenonlab.sim.inverse_kinematics import Request, Solver

LIMIT_MARGIN = 0.05  # rad or m that a joint keeps from its limits
_REACHED = 1e-4  # m or rad
_AT_LIMIT = LIMIT_MARGIN + _REACHED
_SINGULAR = 0.015  # m/rad: the least singular value of a Jacobian that is still of use
_LEVER = 0.3  # m by which a turn counts in it
_FOLDED = np.pi / 2  # rad
_GUESSES = 64
_ALIKE = 0.7  # rad. Postures that differ by less in every joint count as one.
# A posture's cost, in m of the joints' mean height.
_COST_OF_TRAVEL = 0.03  # m/rad from `home`, summed over the joints
_WORTH_OF_ROOM = 0.2  # m/rad to the nearest limit


class Miss(NamedTuple):
    """Where an arm failed to follow some paths."""

    count_unreached: int
    """Of the paths that have a pose out of reach."""
    count_singular: int
    """Of those that come near a singularity."""
    path: int
    """The worst of them."""
    point: int
    """The first pose of that path that it missed."""
    reason: str


class Copies:
    """Copies of an arm on the host, one for each row of `qpos`, (N, nq)."""

    def __init__(self, model: mujoco.MjModel, site: str, qpos: np.ndarray) -> None:
        count = len(qpos)
        self._request = Request(
            qpos=wp.array(qpos, dtype=float, device="cpu"),
            pos=wp.zeros((count, 3), dtype=float, device="cpu"),
            quat=wp.zeros((count, 4), dtype=float, device="cpu"),
            mask=wp.ones(count, dtype=wp.bool, device="cpu"),
        )
        self.solver = Solver(model, site, self._request, "cpu", LIMIT_MARGIN)

    @property
    def qpos(self) -> np.ndarray:
        return np.array(self._request.qpos.numpy(), dtype=float)

    def move(self, poses: np.ndarray) -> np.ndarray:
        """Bring the site to `poses`, (N, 7), and return the (N, 6) m and rad that are left."""
        self._request.pos.numpy()[:] = poses[:, :3]
        self._request.quat.numpy()[:] = poses[:, 3:]
        self.solver.launch()
        return np.array(self.solver.error.numpy())


class Reach:
    """The arm that carries one site of a compiled scene.

    Attributes:
        model: That scene.
        joint_names: The arm's, from the base on, as its own file has them.
        addresses: The columns of `qpos` that hold its joints.
        home: (joints,) their default positions.
    """

    def __init__(self, model: mujoco.MjModel, site: str) -> None:
        self.model = model
        self._site = site
        self._qpos = np.array(model.key(DEFAULT_STATE).qpos)
        self._joints = Copies(model, site, self._qpos[None]).solver.joints
        self.joint_names = [model.joint(joint).name.partition("/")[2] for joint in self._joints]
        self.addresses = model.jnt_qposadr[self._joints]
        self.home = self._qpos[self.addresses]
        is_limited = model.jnt_limited[self._joints, None]
        self._ranges = np.where(is_limited, model.jnt_range[self._joints], [-np.inf, np.inf])

    def postures(self, pose: np.ndarray) -> list[np.ndarray]:
        """Distinct joint positions that put the site at a pose (7,), or else nearest to it.

        The best is first: high above the floor, far from its limits, and near `home`.
        """
        low, high = self._ranges.clip(self.home[:, None] - np.pi, self.home[:, None] + np.pi).T
        guesses = np.random.default_rng(0).uniform(low, high, (_GUESSES, len(low)))
        arms = self._copies(np.vstack([self.home, guesses]))
        errors = np.linalg.norm(arms.move(np.tile(pose, (_GUESSES + 1, 1))), axis=1)
        found = arms.qpos[errors <= errors.min() + _REACHED][:, self.addresses]

        distinct: list[np.ndarray] = []
        for posture in sorted(found, key=self._cost):
            if all(np.abs(posture - other).max() > _ALIKE for other in distinct):
                distinct.append(posture)
        return distinct

    def follow(self, posture: np.ndarray, paths: np.ndarray) -> Miss | None:
        """Take the site from a posture along each path, one pose after another.

        Args:
            posture: (joints,) from which every path begins.
            paths: (paths, points, 7) positions in m and quaternions wxyz, in the world frame.

        Returns:
            None if every pose is reached, within the joints' limits and off any singularity.
        """
        arms = self._copies(np.tile(posture, (len(paths), 1)))
        unreached = np.zeros(len(paths), dtype=bool)
        singular = np.zeros(len(paths), dtype=bool)
        worst = None
        for point in range(paths.shape[1]):
            left = arms.move(paths[:, point])
            errors = np.linalg.norm(left, axis=1)
            scaled = arms.solver.jacobian.numpy() * np.repeat([1.0, _LEVER], 3)
            freedom = np.linalg.svd(scaled, compute_uv=False)[:, : len(self._joints)].min(axis=1)
            is_first_unreached = errors.max() > _REACHED and not unreached.any()
            if is_first_unreached or (worst is None and freedom.min() < _SINGULAR):
                path = int(errors.argmax() if is_first_unreached else freedom.argmin())
                joints = arms.qpos[path, self.addresses]
                worst = (path, point, self._reason(joints, left[path]))
            unreached |= errors > _REACHED
            singular |= freedom < _SINGULAR
        return None if worst is None else Miss(int(unreached.sum()), int(singular.sum()), *worst)

    def keeps_shape(self, pose: np.ndarray) -> bool:
        """Whether the arm comes from `home` to a pose (7,) without folding over on the way."""
        moved = np.abs(self.solve(self.home, pose)[self.addresses] - self.home)
        return bool(moved[:-1].max(initial=0.0) < _FOLDED)  # The last joint only spins the tool.

    def solve(self, posture: np.ndarray, pose: np.ndarray) -> np.ndarray:
        """The scene's whole `qpos`, with the site moved from a posture to a pose (7,)."""
        arms = self._copies(posture[None])
        arms.move(pose[None])
        return np.array(arms.qpos[0])

    def _copies(self, postures: np.ndarray) -> Copies:
        return Copies(self.model, self._site, self._full(postures))

    def _full(self, postures: np.ndarray) -> np.ndarray:
        qpos = np.tile(self._qpos, (len(postures), 1))
        qpos[:, self.addresses] = postures
        return qpos

    def _cost(self, posture: np.ndarray) -> float:
        data = mujoco.MjData(self.model)
        data.qpos = self._full(posture[None])[0]
        mujoco.mj_kinematics(self.model, data)
        height = data.xanchor[self._joints, 2].mean()
        room = np.abs(self._ranges - posture[:, None]).min(initial=1.0)
        travel = np.abs(posture - self.home).sum()
        return float(_COST_OF_TRAVEL * travel - height - _WORTH_OF_ROOM * room)

    def _reason(self, posture: np.ndarray, error: np.ndarray) -> str:
        if np.linalg.norm(error) <= _REACHED:
            return "the arm is near a singularity, and cannot move the tool every way"
        metres, radians = np.linalg.norm(error.reshape(2, 3), axis=1)
        reason = f"the tool stays {metres * 1e3:.0f} mm and {np.degrees(radians):.0f} deg short"
        room = np.abs(self._ranges - posture[:, None]).min(axis=1)
        names = [self.joint_names[index] for index in np.flatnonzero(room < _AT_LIMIT)]
        return f"{reason}, with {', '.join(names)} at a limit" if names else reason
