"""Demonstrations: disassemblies in simulation, which show the way in when they are played backwards."""

import logging
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from tenonlab.base.errors import ConfigError, FileError
from tenonlab.base.files import cached, locate
from tenonlab.config.build import make
from tenonlab.config.compose import compose
from tenonlab.config.tree import Config
from tenonlab.env import ManagerBasedRLEnv
from tenonlab.managers.term import Term
from tenonlab_tasks.assembly.cell.parts import Parts
from tenonlab_tasks.assembly.demonstrations import trajectory_file
from tenonlab_tasks.assembly.evaluation.log import mesh_pose
from tenonlab_tasks.assembly.mdp.success import extracted
from tenonlab_tasks.assembly.parts.catalogue import Source

PATHS, WAYPOINTS = 100, 128
_REWARD_POINTS = 100
_CACHE_VERSION = 1
_AT_REST = 1e-4  # m per step

_log = logging.getLogger("tenonlab")


def write_disassembly(config: Config, folder: Path) -> Path:
    """Record 100 disassemblies with `task=disassembly`, and write them in Isaac Lab's format."""
    with make(config, auto_reset=False) as env:
        parts = env.scene["parts"]
        if len(parts.sources) > 1:
            raise ConfigError("Disassemblies are recorded for one assembly at a time. Give one id.")
        paths, came_out = _record(env)
    name = parts.sources[0].name
    if not came_out:
        raise ConfigError(
            f"{name}: the plug jams on its way out. `tenonlab inspect` shows where; widen the gap there."
        )
    path = folder / f"{name}_{trajectory_file.NAME}"
    try:
        trajectory_file.write(path, paths)
    except OSError as error:
        raise FileError(f"Cannot write {path}: {error.strerror}. Name another folder.") from None
    return path


def insertion_paths(parts: Parts, given: str | None, threads: int) -> Tensor:
    """(assemblies, paths, points, 3): evenly spaced positions relative to the seated one, at which they end.

    They come from `given`, else from a `disassemble_traj.json` beside the meshes, else from the cache, which is filled.
    """
    groups = []
    for source, assembly in zip(parts.sources, parts.assemblies, strict=True):
        if (path := _users_file(source, given)) is not None:
            groups.append(_reversed(trajectory_file.read_tips(path)))
        else:
            name = f"demonstrations/{assembly.digest}-v{_CACHE_VERSION}.npz"
            groups.append(cached(name, partial(_make, parts, source, threads), _read_cached))
    most = max(len(group) for group in groups)
    return torch.tensor(
        np.stack([group[np.arange(most) % len(group)] for group in groups]), dtype=torch.float32
    )


def _users_file(source: Source, given: str | None) -> Path | None:
    if given is not None and locate(given).is_file():
        return locate(given)
    folder = source.folder if given is None else locate(given)
    names = [f"{source.name}_{trajectory_file.NAME}", trajectory_file.NAME]
    found = next((folder / name for name in names if folder and (folder / name).is_file()), None)
    if found is None and given is not None:
        raise FileError(
            f"{given} is no file, and holds no {' or '.join(names)}. Correct task.demonstrations."
        )
    return found


def _make(parts: Parts, source: Source, threads: int, path: Path) -> None:
    files = (
        source.name
        if source.plug is None
        else [{"plug": str(source.plug), "socket": str(source.socket)}]
    )
    settings = {
        "task.assembly_id": files,
        "task.units": parts.units,
        "task.axis": parts.axis,
        "sim.threads": threads,
    }
    with make(compose(["task=disassembly"]).merge(settings), PATHS, auto_reset=False) as env:
        paths, came_out = _record(env)
    if not came_out:
        _log.warning(
            "%s: the plug jams on its way out, so the demonstrations stop there.", source.name
        )
    with path.open("wb") as file:
        np.savez(file, paths=_reversed(list(paths[trajectory_file.TIP])))


def _read_cached(path: Path) -> np.ndarray:
    with path.open("rb") as file, np.load(file) as stored:
        return stored["paths"].reshape(-1, _REWARD_POINTS, 3)


def _record(env: ManagerBasedRLEnv) -> tuple[dict[str, np.ndarray], bool]:
    """100 paths on which the plug came out; or, if it mostly does not, 100 on which it went as far as it could."""
    pull = Term(
        env, env.cfg.task.evaluation.baselines["scripted"], "task.evaluation.baselines.scripted"
    )
    rounds: list[dict[str, np.ndarray]] = []
    out = np.empty(0, dtype=bool)
    while out.sum() < PATHS and (len(out) < PATHS or out.mean() > 0.2):
        rounds.append(_pull_once(env, pull))
        out = np.append(out, extracted(env).cpu().numpy())
    kept = np.argsort(~out, kind="stable")[:PATHS]
    return {key: np.concatenate([paths[key] for paths in rounds])[kept] for key in rounds[0]}, bool(
        out[kept].all()
    )


def _pull_once(env: ManagerBasedRLEnv, pull: Term) -> dict[str, np.ndarray]:
    parts = env.scene["parts"]
    env.reset()
    pull.reset(torch.ones(env.num_envs, dtype=torch.bool, device=env.device))
    frames = [_frame(env)]
    for _ in range(env.max_episode_length):
        env.step(pull())
        frames.append(_frame(env))
        if parts.seen_shift[:, :3].abs().max() < _AT_REST:
            break
    paths = {}
    for key in frames[0]:
        samples = torch.stack([frame[key] for frame in frames], dim=2)
        waypoints = torch.nn.functional.interpolate(
            samples, WAYPOINTS, mode="linear", align_corners=True
        ).mT
        paths[key] = (
            (torch.nn.functional.normalize(waypoints, dim=2) if "quat" in key else waypoints)
            .cpu()
            .numpy()
        )
    return paths


def _frame(env: ManagerBasedRLEnv) -> dict[str, Tensor]:
    parts = env.scene["parts"]
    plug = mesh_pose(parts, parts.plug_pos, parts.plug_quat)
    return {
        trajectory_file.TIP: parts.tip_pos.clone(),
        "fingertip_centered_quat": parts.hand_quat.clone(),
        "arm_dof_pos": env.scene[parts.robot].data.joint_pos.clone(),
        "plug_pos": plug[:, :3],
        "plug_quat": plug[:, 3:],
    }


def _reversed(tips: list[np.ndarray]) -> np.ndarray:
    paths = []
    for tip in tips:
        inwards = (tip - tip[0])[::-1]
        way = np.append(0.0, np.linalg.norm(np.diff(inwards, axis=0), axis=1).cumsum())
        evenly = np.linspace(0.0, way[-1], _REWARD_POINTS)
        paths.append(np.stack([np.interp(evenly, way, axis) for axis in inwards.T], axis=1))
    return np.stack(paths).astype(np.float32)
