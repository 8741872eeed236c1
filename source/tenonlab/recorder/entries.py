"""What every recording holds, under Isaac Lab's names. Each tensor has a row for each env."""

import torch
from torch import Tensor

from tenonlab.env import ManagerBasedRLEnv
from tenonlab.sim.entity import Entity

Entries = dict[str, Tensor]
"""By their paths in an episode's group."""


def before_step(env: ManagerBasedRLEnv, action: Tensor) -> Entries:
    groups = env.get_observations()
    obs = groups.get("policy", next(iter(groups.values())))
    images = {
        f"images/{name}": value
        for name, value in groups.items()
        if value.ndim == 4 and value is not obs
    }
    return {"obs": obs, "actions": action, **images}


def after_step(env: ManagerBasedRLEnv) -> Entries:
    manager = env.action_manager
    processed = [
        manager.get_term(name).processed_actions_of(manager.action[:, columns])
        for name, columns in manager.columns.items()
    ]
    return {"processed_actions": torch.cat(processed, dim=1), **scene_state(env, "states")}


def scene_state(env: ManagerBasedRLEnv, group: str) -> Entries:
    """The entities' states, and the `recorded_states()` of each component that has that method."""
    states = {}
    for name, entity in env.scene.entities.items():
        kind = "articulation" if entity.joint_names else "rigid_object"
        states[f"{kind}/{name}"] = _entity_state(env, entity)
    for name, component in env.scene.components.items():
        states[f"component/{name}"] = getattr(component, "recorded_states", dict)()
    return {
        f"{group}/{owner}/{key}": value
        for owner, state in states.items()
        for key, value in state.items()
    }


def labels(env: ManagerBasedRLEnv, index: int) -> dict[str, str]:
    """What the components' `episode_labels(index)` say of an env's episode."""
    found: dict[str, str] = {}
    for component in env.scene.components.values():
        if hasattr(component, "episode_labels"):
            found |= component.episode_labels(index)
    return found


def _entity_state(env: ManagerBasedRLEnv, entity: Entity) -> Entries:
    data = entity.data
    state = {
        "root_pose": torch.cat([data.root_pos_w - env.scene.env_origins, data.root_quat_w], dim=1),
        "root_velocity": torch.cat([data.root_lin_vel_w, data.root_ang_vel_w], dim=1),
    }
    if entity.joint_names:
        state |= {"joint_position": data.joint_pos, "joint_velocity": data.joint_vel}
    return state
