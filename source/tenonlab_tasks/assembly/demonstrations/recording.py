"""Recording disassemblies in simulation. Played backwards, they show the way in."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import interpolate, normalize

from tenonlab.base.errors import ConfigError, FileError
from tenonlab.config.build import make
from tenonlab.config.tree import Config
from tenonlab.env import ManagerBasedRLEnv
from tenonlab.managers.term import Term
from tenonlab.sim.entity import Entity
from tenonlab_tasks.assembly.cell.mesh_frames import plug_mesh_pose
from tenonlab_tasks.assembly.cell.parts import Parts
from tenonlab_tasks.assembly.demonstrations import trajectory_file
from tenonlab_tasks.assembly.demonstrations.trajectory_file import Trajectories
from tenonlab_tasks.assembly.mdp.skill_state import PoseEstimator
from tenonlab_tasks.assembly.mdp.success import extracted
from tenonlab_tasks.assembly.mdp.turning_state import turns

PATHS = 100
WAYPOINTS = 128
AT_REST = 1e-4  # m per step
JAMMED_BELOW = 0.2  # the share of pulls that come out, below which no more are tried


class Recording(NamedTuple):
    trajectories: Trajectories
    came_out: bool
    """False: the plug mostly jams, and some of the paths end where it did."""


def write_disassembly(config: Config, folder: Path) -> Path:
    """Record 100 disassemblies with `task=disassembly`, and write them in Isaac Lab's format."""
    with make(config, auto_reset=False) as env:
        sources = env.scene.get("parts", Parts).sources
        if len(sources) > 1:
            raise ConfigError("Disassemblies are recorded for one assembly at a time. Give one id.")
        recording = record(env)
    name = sources[0].name
    if not recording.came_out:
        raise ConfigError(
            f"{name}: the plug jams on its way out. "
            "Widen the gap, which `tenonlab inspect` draws at its tightest. "
            "Training needs no file: it simulates paths that stop where the plug jams."
        )
    path = folder / trajectory_file.name_for(name)
    try:
        trajectory_file.write(path, recording.trajectories)
    except OSError as error:
        raise FileError(f"Cannot write {path}: {error.strerror}. Name another folder.") from None
    return path


def record(env: ManagerBasedRLEnv, count: int = PATHS) -> Recording:
    """`count` paths of the task's scripted policy, those on which the plug came out first."""
    cfg = env.cfg.task.evaluation.baselines["scripted"]
    pull = Term(env, cfg, "task.evaluation.baselines.scripted")
    rounds: list[Trajectories] = []
    came_out = np.empty(0, dtype=bool)
    while came_out.sum() < count:
        if len(came_out) >= count and came_out.mean() <= JAMMED_BELOW:
            break
        rounds.append(_pull_once(env, pull))
        came_out = np.append(came_out, extracted(env).cpu().numpy())

    kept = np.argsort(~came_out, kind="stable")[:count]
    trajectories = {}
    for key in rounds[0]:
        trajectories[key] = np.concatenate([played[key] for played in rounds])[kept]
    return Recording(trajectories, bool(came_out[kept].all()))


def _pull_once(env: ManagerBasedRLEnv, pull: Term) -> Trajectories:
    estimate = env.scene.get("pose_estimator", PoseEstimator).estimate
    env.reset()
    pull.reset(torch.ones(env.num_envs, dtype=torch.bool, device=env.device))
    frames = [_frame(env)]
    for _ in range(env.max_episode_length):
        env.step(pull())
        frames.append(_frame(env))
        # A plug that is being turned out may stand still for a regrip.
        is_turning = turns(env) and not extracted(env).all()
        if estimate.shift[:, :3].abs().max() < AT_REST and not is_turning:
            break

    trajectories = {}
    for key in frames[0]:
        samples = torch.stack([frame[key] for frame in frames], dim=2)
        waypoints = interpolate(samples, WAYPOINTS, mode="linear", align_corners=True).mT
        if key.endswith("quat"):
            waypoints = normalize(waypoints, dim=2)
        trajectories[key] = waypoints.cpu().numpy()
    return trajectories


def _frame(env: ManagerBasedRLEnv) -> dict[str, Tensor]:
    parts = env.scene.get("parts", Parts)
    plug = plug_mesh_pose(parts)
    return {
        trajectory_file.TOOL_POS: parts.tool_pos.clone(),
        trajectory_file.TOOL_QUAT: parts.hand_quat.clone(),
        "arm_dof_pos": env.scene.get(parts.robot, Entity).data.joint_pos.clone(),
        "plug_pos": plug[:, :3],
        trajectory_file.PLUG_QUAT: plug[:, 3:],
    }
