"""The mirror images of an env's observations and actions, for symmetry augmentation.

A robot that is symmetric about a plane would, from the mirror image of a state, do the mirror image
of what it did, for the same reward. So each step of experience stands for a second one.
"""

from collections.abc import Callable, Iterator
from typing import cast

import numpy as np
import torch
from scipy.linalg import block_diag
from scipy.spatial.distance import cdist

from tenonlab.env import ManagerBasedRLEnv
from tenonlab.managers.observation import ObservationGroup
from tenonlab.managers.term import Term
from tenonlab.math.masks import Index
from tenonlab.mdp import observations
from tenonlab.mdp.actions import JointEffortAction, JointPositionAction, JointVelocityAction
from tenonlab.mdp.commands import NormalVelocityCommand, UniformVelocityCommand
from tenonlab.mdp.joint_limits import joint_pos_limit_normalized, joint_pos_out_of_manual_limit
from tenonlab.mdp.position_actions import (
    EMAJointPositionToLimitsAction,
    JointPositionToLimitsAction,
    RelativeJointPositionAction,
)
from tenonlab.mdp.sensor_observations import (
    height_scan,
    imu_ang_vel,
    imu_lin_acc,
    imu_projected_gravity,
)
from tenonlab.sim.entity import Entity
from tenonlab.sim.mirror import NotSymmetricError, Plane, Reflection
from tenonlab.sim.selection import SceneEntityCfg
from tenonlab.sim.sensors import ContactSensor, HeightScanner, Imu

ROBOT = "robot"
_SAME_POINT = 1e-4  # m
_JOINT_ACTIONS = (
    JointPositionAction,
    JointVelocityAction,
    JointEffortAction,
    RelativeJointPositionAction,
    JointPositionToLimitsAction,
    EMAJointPositionToLimitsAction,
)


class Mirror:
    """The maps that take an env's values to their images in a plane: `image = values @ map`.

    Raises:
        NotSymmetricError: The robot, or a term, has no known image. So may any method.
    """

    def __init__(self, env: ManagerBasedRLEnv, plane: Plane) -> None:
        if ROBOT not in env.scene.entities:
            raise NotSymmetricError(f"the scene has no '{ROBOT}'")
        self._env = env
        self._robot = env.scene.get(ROBOT, Entity)
        self._reflection = Reflection(env.sim.model, self._robot, plane)
        for term in judging_terms(env):
            self._require_both_sides(term)
            if term.target is joint_pos_out_of_manual_limit:
                self._require_even_bounds(term)

    def actions(self, name: str | None = None) -> np.ndarray:
        """The map of one action term's part of the action, or of all."""
        terms = self._env.action_manager.terms
        chosen = [terms[name]] if name else terms.values()
        return block_diag(*map(self._action, chosen))

    def observations(self, group_name: str) -> np.ndarray:
        """The map of a group, with its history."""
        group = self._env.observation_manager.groups[group_name]
        blocks = []
        for name in group.terms:
            blocks += [self._observation(group, name)] * group.history[name]
        return block_diag(*blocks)

    def _action(self, term: Term) -> np.ndarray:
        if term.target not in _JOINT_ACTIONS or term.params.get("asset_name", ROBOT) != ROBOT:
            raise _unknown(term)
        action = term.instance.describe()
        ids = [self._robot.joint_names.index(name) for name in action["joint_names"]]
        targets = self._joints(term, torch.tensor(ids))
        offset = np.array(action["offset"])
        if not np.allclose(offset @ targets, offset, atol=0.02):
            raise _one_sided(term, "offset")
        if action["clip"] is not None:
            _require_even_clip(term, targets, np.transpose(action["clip"]))
        if "alpha" in action and not np.allclose(action["alpha"] @ abs(targets), action["alpha"]):
            raise _one_sided(term, "alpha")
        return _scaled(term, targets, action["scale"])

    def _observation(self, group: ObservationGroup, name: str) -> np.ndarray:
        term = group.terms[name]
        rules: dict[object, Callable[[], np.ndarray]] = {
            observations.base_pos_z: lambda: np.eye(1),
            observations.base_lin_vel: lambda: self._reflection.vector,
            observations.base_ang_vel: lambda: self._reflection.rotation,
            observations.projected_gravity: lambda: self._reflection.vector,
            observations.joint_pos: lambda: self._joints(term, selection.joint_ids),
            observations.joint_pos_rel: lambda: self._joints(term, selection.joint_ids),
            observations.joint_vel: lambda: self._joints(term, selection.joint_ids),
            observations.joint_vel_rel: lambda: self._joints(term, selection.joint_ids),
            observations.joint_effort: lambda: self._joints(term, selection.joint_ids),
            joint_pos_limit_normalized: lambda: self._joints(term, selection.joint_ids),
            observations.current_time_s: lambda: np.eye(1),
            observations.remaining_time_s: lambda: np.eye(1),
            observations.last_action: lambda: self.actions(term.params.get("action_name")),
            observations.generated_commands: lambda: self._command(term),
            # The image of a trot, or of a biped's walk, is the same gait half a stride later.
            observations.gait_clock: lambda: -np.eye(2),
            height_scan: lambda: self._scan(term),
            imu_ang_vel: lambda: self._reflection.rotation,
            imu_lin_acc: lambda: self._reflection.vector,
            imu_projected_gravity: lambda: self._reflection.vector,
        }
        selection = term.params.get("asset_cfg", SceneEntityCfg(ROBOT))
        source = self._env.scene[selection.name]
        is_even_imu = isinstance(source, Imu) and self._reflection.keeps_frame(source.mount)
        if term.target not in rules or not (source is self._robot or is_even_imu):
            raise _unknown(term)
        raw = rules[term.target]()
        if term.cfg.clip is not None:
            _require_even_clip(term, raw, np.outer(term.cfg.clip, np.ones(len(raw))))
        return _scaled(term, raw, term.cfg.scale)

    def _scan(self, term: Term) -> np.ndarray:
        sensor = self._env.scene[term.params["sensor_cfg"].name]
        if not isinstance(sensor, HeightScanner) or sensor.asset_name != ROBOT or sensor.body_name:
            raise _unknown(term)
        points = sensor.data.points.cpu().numpy()
        swaps = cdist(points @ self._reflection.vector, points) < _SAME_POINT
        if not swaps.any(axis=1).all():
            raise _one_sided(term, "grid")
        return swaps.astype(float)

    def _command(self, term: Term) -> np.ndarray:
        command = self._env.command_manager.terms[term.params["command_name"]]
        if command.target not in (UniformVelocityCommand, NormalVelocityCommand):
            raise _unknown(command)
        return block_diag(self._reflection.vector[:2, :2], self._reflection.rotation[2:, 2:])

    def _joints(self, term: Term, ids: Index) -> np.ndarray:
        chosen = _picked(ids, len(self._robot.joint_names))
        among_chosen = self._reflection.joints[np.ix_(chosen, chosen)]
        if not among_chosen.any(axis=1).all():
            raise _one_sided(term, "selection")
        return among_chosen

    def _require_even_bounds(self, term: Term) -> None:
        selection = term.params["asset_cfg"]
        if selection.name == ROBOT:
            raw = self._joints(term, selection.joint_ids)
            bounds = np.outer(term.params["bounds"], np.ones(len(raw)))
            _require_even_clip(term, raw, bounds, "range of `bounds`")

    def _require_both_sides(self, term: Term) -> None:
        for selection in term.params.values():
            if not isinstance(selection, SceneEntityCfg):
                continue
            owner = self._env.scene[selection.name]
            elements: list[tuple[str, str]] = []
            if owner is self._robot:
                self._joints(term, selection.joint_ids)
                if selection.body_names is not None:
                    elements = [("body", name) for name in owner.body_names]
            elif isinstance(owner, ContactSensor) and owner.asset_name == ROBOT:
                elements = list(zip(owner.kinds, owner.body_names, strict=True))
            chosen = [elements[index] for index in _picked(selection.body_ids, len(elements))]
            if not self._reflection.is_own_image(chosen):
                raise _one_sided(term, "selection")


def judging_terms(env: ManagerBasedRLEnv) -> Iterator[Term]:
    """The terms that must treat a state and its image alike."""
    yield from env.reward_manager.terms.values()
    yield from env.termination_manager.terms.values()


def _picked(ids: Index, count: int) -> list[int]:
    return cast(list[int], list(range(count))[ids] if isinstance(ids, slice) else ids.tolist())


def _scaled(term: Term, raw: np.ndarray, scale: float | list[float]) -> np.ndarray:
    """The map of values that differ from the raw ones by a factor for each column."""
    factors = np.broadcast_to(scale, len(raw))
    if not np.allclose(np.abs(factors) @ np.abs(raw), np.abs(factors)):
        raise _one_sided(term, "scale")
    return raw * np.outer(np.sign(factors), np.sign(factors))


def _require_even_clip(
    term: Term, raw: np.ndarray, limits: np.ndarray, setting: str = "clip"
) -> None:
    """`limits` is (2, columns), and may be infinite."""
    finite = np.nan_to_num(limits.astype(np.float32)).astype(float)
    if not np.allclose(np.sort(finite @ raw, axis=0), finite):
        raise _one_sided(term, setting)


def _unknown(term: Term) -> NotSymmetricError:
    return NotSymmetricError(f"the mirror image of {term.key} is not known")


def _one_sided(term: Term, setting: str) -> NotSymmetricError:
    return NotSymmetricError(f"the {setting} of {term.key} differs between the two sides")
