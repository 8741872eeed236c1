"""What each event of `events.py` writes, and the ways in which it can have no effect."""

import torch

from tenonlab.base.errors import ConfigError
from tenonlab.base.notices import warn_once
from tenonlab.base.origin import refuse_unless_stored
from tenonlab.base.schema import Range
from tenonlab.env import ManagerBasedRLEnv
from tenonlab.managers.declarations import Write
from tenonlab.sim.entity import Entity
from tenonlab.sim.selection import SceneEntityCfg
from tenonlab.sim.touching import can_move


def whole_scene(env: ManagerBasedRLEnv) -> list[Write]:
    model = env.sim.model
    writes = [Write("joint state", range(model.njnt), replaces=True)]
    for field in ("root pose", "root velocity", "wrench"):
        writes.append(Write(field, range(model.nbody), replaces=True))
    return writes


def root_state(env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg, **_: object) -> list[Write]:
    root = env.scene.get(asset_cfg.name, Entity).ids["body"][:1]
    return [Write("root pose", root, replaces=True), Write("root velocity", root, replaces=True)]


def push(env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg, **_: object) -> list[Write]:
    root = env.scene.get(asset_cfg.name, Entity).ids["body"][:1]
    return [Write("root velocity", root, replaces=False)]


def joints(env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg, **_: object) -> list[Write]:
    asset = env.scene.get(asset_cfg.name, Entity)
    if not asset.joint_names:
        error = ConfigError(
            f"it has no effect, because '{asset.name}' has no hinge or slide. "
            "To move a floating root, use reset_root_state_uniform."
        )
        refuse_unless_stored(error)
    ids = torch.tensor(asset.ids["joint"], dtype=torch.long, device=env.device)
    return [Write("joint state", ids[asset_cfg.joint_ids].tolist(), replaces=True)]


def scaled_joints(
    env: ManagerBasedRLEnv, position_range: Range, velocity_range: Range, asset_cfg: SceneEntityCfg
) -> list[Write]:
    writes = joints(env, asset_cfg)
    if any(velocity_range):
        error = ConfigError(
            "velocity_range has no effect, because it scales a default velocity of 0. "
            "Remove it, or use reset_joints_by_offset."
        )
        refuse_unless_stored(error)
    default = env.scene.get(asset_cfg.name, Entity).data.default_joint_pos[0, asset_cfg.joint_ids]
    if position_range != (1.0, 1.0) and len(default) and not default.any():
        # Not refused: a stock task names this event for any robot, whatever its default pose.
        warn_once(
            "The position_range of reset_joints_by_scale has no effect, because the default "
            f"position of every selected joint of '{asset_cfg.name}' is 0. "
            "Use reset_joints_by_offset, or give the robot a `joint_pos`."
        )
    return writes


def wrench(
    env: ManagerBasedRLEnv, force_range: Range, torque_range: Range, asset_cfg: SceneEntityCfg
) -> list[Write]:
    if any(force_range) or any(torque_range):
        return [Write("wrench", moving_bodies(env, asset_cfg), replaces=True)]
    return [Write("wrench", selected_bodies(env, asset_cfg), replaces=True)]


def selected_bodies(env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg) -> list[int]:
    """The model's ids of the selected bodies, and of those that carry selected geoms and sites."""
    asset = env.scene.get(asset_cfg.name, Entity)
    ids = torch.tensor(asset.ids["body"], dtype=torch.long, device=env.device)
    return ids[asset_cfg.body_ids].tolist()


def moving_bodies(env: ManagerBasedRLEnv, asset_cfg: SceneEntityCfg) -> list[int]:
    """`selected_bodies`, of which at least one must be able to move."""
    bodies = selected_bodies(env, asset_cfg)
    if not can_move(env.sim.model)[bodies].any():
        error = ConfigError(
            "it has no effect, because the selected bodies are fixed in place. Select bodies that "
            f"a joint moves, or set `floating: true` in the robot file of '{asset_cfg.name}'."
        )
        refuse_unless_stored(error)
    return bodies
