"""Describing the inputs and outputs of a policy in an env, as a manifest."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterator, Mapping
from pathlib import PurePosixPath, PureWindowsPath
from typing import TYPE_CHECKING, Any

import torch

from tenonlab.base.manifest import ActionInfo, CommandInfo, JointInfo, Manifest, ObservationInfo
from tenonlab.managers.observation import ObservationGroup
from tenonlab.managers.term import Term
from tenonlab.sim.actuators import SERVO_SUFFIX
from tenonlab.sim.entity import Entity
from tenonlab.sim.selection import SceneEntityCfg

if TYPE_CHECKING:
    from tenonlab.env import ManagerBasedRLEnv

_LARGEST = torch.finfo(torch.float32).max


def describe_policy(env: ManagerBasedRLEnv, groups: Mapping[str, ObservationGroup]) -> Manifest:
    """The manifest of a policy that reads these groups, joined in this order, and gives the env's actions."""
    commands = env.command_manager
    return Manifest(
        task=env.cfg.task.name,
        control_rate=round(1 / env.step_dt, 9),
        observations=[
            info for name, group in groups.items() for info in _observations(env, name, group)
        ],
        actions=[
            ActionInfo(
                name=name,
                size=term.instance.action_dim,
                func=term.cfg.func,
                params=_params(term),
                mapping=_plain(term.instance.describe()),
            )
            for name, term in env.action_manager.terms.items()
        ],
        commands=[
            CommandInfo(
                name=name,
                size=commands.get_command(name).shape[1],
                ranges=_plain(commands.get_term(name).describe().get("ranges")),
            )
            for name in commands.active_terms
        ],
        joints={
            name: _joints(env, entity)
            for name, entity in env.scene.entities.items()
            if entity.joint_names
        },
    )


def _observations(
    env: ManagerBasedRLEnv, group_name: str, group: ObservationGroup
) -> Iterator[ObservationInfo]:
    for name, term in group.terms.items():
        yield ObservationInfo(
            name=name,
            group=group_name,
            size=group.sizes[name],
            history_length=group.history[name],
            joint_names=_observed_joints(env, term, group.sizes[name]),
            func=term.cfg.func,
            params=_params(term),
            noise=_plain(term.cfg.noise) if group.cfg.enable_corruption else None,
            clip=_plain(term.cfg.clip),
            scale=term.cfg.scale,
            delay=list(term.cfg.delay),
        )


def _observed_joints(env: ManagerBasedRLEnv, term: Term, size: int) -> list[str] | None:
    for value in term.cfg.bind(term.key)[1].values():
        if (
            isinstance(value, SceneEntityCfg)
            and (entity := env.scene.entities.get(value.name))
            and entity.joint_names
        ):
            ids = entity.find("joint", value.joint_names or ".*", value.preserve_order)
            if len(ids) == size:
                return [entity.joint_names[index] for index in ids]
    return None


def _joints(env: ManagerBasedRLEnv, entity: Entity) -> dict[str, JointInfo]:
    joints = {}
    for index, name in enumerate(entity.joint_names):
        joints[name] = joint = JointInfo(default_pos=entity.data.default_joint_pos[0, index].item())
        if index in entity.servo_joints:
            servo = env.sim.model.actuator(f"{entity.name}/{name}{SERVO_SUFFIX}")
            joint.stiffness, joint.damping = (
                abs(float(servo.biasprm[1])),
                abs(float(servo.biasprm[2])),
            )
            joint.effort_limit = (
                _plain(float(servo.forcerange[1])) if servo.forcelimited[0] else None
            )
    return joints


def _params(term: Term) -> dict[str, Any]:
    """All parameters that a config can give, defaults included, so that a later change of default changes nothing."""
    params = {}
    for name, value in term.cfg.bind(term.key)[1].items():
        try:
            params[name] = _plain(value, name)
        except TypeError:
            continue
    return params


def _plain(value: Any, name: str = "") -> Any:
    """`value` as strict JSON, which has no infinity, and with a file's name in place of its path on this machine."""
    if dataclasses.is_dataclass(value):
        value = {
            field.name: getattr(value, field.name)
            for field in dataclasses.fields(value)
            if field.init
        }
    if isinstance(value, Mapping):
        return {str(key): _plain(item, str(key)) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item, name) for item in value]
    if hasattr(value, "tolist"):
        return _plain(value.tolist())
    if isinstance(value, float):
        return math.copysign(_LARGEST, value) if math.isinf(value) else value
    if isinstance(value, str):
        absolute = PurePosixPath(value).is_absolute() or PureWindowsPath(value).is_absolute()
        local = absolute or (
            name.endswith(("path", "dir", "file")) and not value.startswith("package://")
        )
        return PureWindowsPath(value).name if local else value
    if value is None or isinstance(value, int):
        return value
    raise TypeError(f"a {type(value).__name__} is not plain data")
