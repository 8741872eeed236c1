"""Describing the inputs and outputs of a policy in an env, as a manifest."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Mapping
from pathlib import PurePosixPath, PureWindowsPath
from typing import TYPE_CHECKING

import torch

from tenonlab.base.manifest import (
    ActionInfo,
    CommandInfo,
    JointInfo,
    Manifest,
    ObservationInfo,
    SensorInfo,
)
from tenonlab.base.schema import CallCfg, ConfigData, ConfigValue
from tenonlab.managers.declarations import SELECTORS
from tenonlab.managers.observation import ObservationGroup
from tenonlab.managers.term import Term
from tenonlab.sim.actuators import dc_motor, servo_gains
from tenonlab.sim.effort import effort_range
from tenonlab.sim.entity import Entity
from tenonlab.sim.selection import SceneEntityCfg
from tenonlab.sim.sensors import Sensor

if TYPE_CHECKING:
    from tenonlab.env import ManagerBasedRLEnv

_LARGEST_FLOAT = torch.finfo(torch.float32).max


def describe_policy(env: ManagerBasedRLEnv, groups: Mapping[str, ObservationGroup]) -> Manifest:
    """The manifest of a policy that gives an env's actions.

    Args:
        env: The env that the policy acts in.
        groups: The observation groups that it reads, in the order in which they are joined.
    """
    observations = []
    for name, group in groups.items():
        observations += _observations(env, name, group)
    entities = env.scene.entities.items()
    return Manifest(
        task=env.cfg.task.name,
        control_rate=round(1 / env.step_dt, 9),
        observations=observations,
        actions=[_action(name, term) for name, term in env.action_manager.terms.items()],
        commands=[_command(env, name) for name in env.command_manager.active_terms],
        joints={name: _joints(env, entity) for name, entity in entities if entity.joint_names},
        sensors=_sensors(env, groups),
    )


def scene_names_in(params: Mapping[str, object]) -> list[str]:
    """The entities and the components that a term's checked parameters name."""
    names = [value.name for value in params.values() if isinstance(value, SceneEntityCfg)]
    sensor_name = params.get("sensor_name")
    return [*names, sensor_name] if isinstance(sensor_name, str) else names


def _sensors(
    env: ManagerBasedRLEnv, groups: Mapping[str, ObservationGroup]
) -> dict[str, SensorInfo]:
    """The sensors that the observations name."""
    sensors = {}
    for group in groups.values():
        for term in group.terms.values():
            for name in scene_names_in(term.params):
                if name in env.scene.cfg.components and isinstance(env.scene[name], Sensor):
                    cfg = env.scene.cfg.components[name]
                    params = _params(cfg, f"task.scene.components.{name}")
                    sensors[name] = SensorInfo(func=cfg.func, params=params)
    return sensors


def _observations(
    env: ManagerBasedRLEnv, group_name: str, group: ObservationGroup
) -> list[ObservationInfo]:
    return [
        ObservationInfo(
            name=name,
            group=group_name,
            size=group.sizes[name],
            history_length=group.history[name],
            joint_names=_observed_joints(env, term, group.sizes[name]),
            func=term.cfg.func,
            params=_params(term.cfg, term.key),
            noise=_plain(term.cfg.noise) if group.cfg.enable_corruption else None,
            clip=_plain(term.cfg.clip),
            scale=term.cfg.scale,
            delay=list(term.cfg.delay),
            shape=list(group.shapes[name]) if len(group.shape) > 1 else None,
        )
        for name, term in group.terms.items()
    ]


def _action(name: str, term: Term) -> ActionInfo:
    return ActionInfo(
        name=name,
        size=term.instance.action_dim,
        func=term.cfg.func,
        params=_params(term.cfg, term.key),
        mapping=_plain(term.instance.describe()),
    )


def _command(env: ManagerBasedRLEnv, name: str) -> CommandInfo:
    term = env.command_manager.get_term(name)
    ranges = term.describe().get("ranges")
    return CommandInfo(name=name, size=term.command.shape[1], ranges=_plain(ranges))


def _observed_joints(env: ManagerBasedRLEnv, term: Term, size: int) -> list[str] | None:
    """The joints that a term selects, if there is one for each of its values."""
    if "joint" not in SELECTORS.get(term.target, ("joint",)):
        return None
    _, params = term.cfg.bind(term.key)
    for selection in params.values():
        if not isinstance(selection, SceneEntityCfg):
            continue
        entity = env.scene.entities.get(selection.name)
        if entity is None or not entity.joint_names:
            continue
        ids = entity.find("joint", selection.joint_names or ".*", selection.preserve_order)
        if len(ids) == size:
            return [entity.joint_names[index] for index in ids]
    return None


def _joints(env: ManagerBasedRLEnv, entity: Entity) -> dict[str, JointInfo]:
    joints = {}
    for index, name in enumerate(entity.joint_names):
        joint = JointInfo(default_pos=entity.data.default_joint_pos[0, index].item())
        if index in entity.servo_joints:
            joint.stiffness, joint.damping = servo_gains(env.sim.model, f"{entity.name}/{name}")
        if motor := dc_motor(env.sim.model, f"{entity.name}/{name}"):
            joint.saturation_effort, joint.velocity_limit = motor
        low, high = effort_range(env.sim.model, entity.ids["joint"][index])
        if math.isfinite(low) or math.isfinite(high):
            joint.effort_limit = _plain(max(abs(low), abs(high)))
            if low != -high:
                joint.effort_range = (_plain(low), _plain(high))
        joints[name] = joint
    return joints


def _params(cfg: CallCfg, key: str) -> ConfigData:
    """Every parameter that a config can give. Defaults are included, since they may change."""
    _, params = cfg.bind(key)
    plain = {}
    for name, value in params.items():
        try:
            plain[name] = _plain(value, name)
        except TypeError:  # A default that no config could hold, such as a function.
            continue
    return plain


def _plain(value: object, name: str = "") -> ConfigValue:
    """`value`, found under the key `name`, as strict JSON, which has no infinity."""
    if dataclasses.is_dataclass(value):
        given = [field.name for field in dataclasses.fields(value) if field.init]
        return {key: _plain(getattr(value, key), key) for key in given}
    if isinstance(value, Mapping):
        return {str(key): _plain(item, str(key)) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item, name) for item in value]
    if hasattr(value, "tolist"):
        return _plain(value.tolist())
    if isinstance(value, float):
        return math.copysign(_LARGEST_FLOAT, value) if math.isinf(value) else value
    if isinstance(value, str):
        return _without_local_folder(value, name)
    if value is None or isinstance(value, int):
        return value
    raise TypeError(f"a {type(value).__name__} is not plain data")


def _without_local_folder(text: str, name: str) -> str:
    """A file's name in place of its path on this machine. Any other text stays as it is."""
    is_absolute = PurePosixPath(text).is_absolute() or PureWindowsPath(text).is_absolute()
    is_named_as_path = name.endswith(("path", "dir", "file"))
    if is_absolute or (is_named_as_path and not text.startswith("package://")):
        return PureWindowsPath(text).name  # It splits at either kind of slash.
    return text
