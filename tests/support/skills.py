"""Running an exported skill beside the env that it came from."""

from typing import NamedTuple

import numpy as np
import torch
from scipy.spatial.transform import Rotation

from tenonlab_deploy.skill_file import SkillFile


class Frame(NamedTuple):
    """One step of every env: its readings, and the target that its action made of them."""

    tool: np.ndarray
    wrench: np.ndarray
    target: np.ndarray


def poses(pos, axes):
    matrices = np.tile(np.eye(4), (len(pos), 1, 1))
    matrices[:, :3, :3] = axes
    matrices[:, :3, 3] = pos
    return matrices


def told_sockets(env):
    """The pose of each env's socket file, as the robot is told it."""
    parts = env.scene["parts"]
    goal = env.scene["sensor_model"].goal
    frames = [parts.assemblies[index].file_from_working for index in parts.assembly_of_env]
    return poses(goal.pos, goal.axes) @ np.linalg.inv(frames)


def read(env):
    readings = env.scene["sensor_model"].read()
    return poses(readings.tool_pos, readings.tool_axes), readings.wrench.double().numpy()


@torch.no_grad()
def record(env, actor, steps=None):
    """Play an episode in every env, and give the sockets and a `Frame` for each step."""
    env.auto_reset = False
    obs, _ = env.reset(seed=1)
    actor.reset(torch.ones(env.num_envs, dtype=torch.bool))
    frames = []
    for _ in range(steps or env.max_episode_length):
        readings = read(env)
        obs, *_ = env.step(actor(obs))
        pos, quat = env.scene["robot"].impedance_target()
        axes = Rotation.from_quat(np.roll(quat.numpy(), -1, axis=1)).as_matrix()
        frames.append(Frame(*readings, poses(pos, axes)))
    return told_sockets(env), frames


def worst_errors(path, sockets, frames):
    """The most that the graph's targets differ from the env's: in m, and in a rotation's entry."""
    file = SkillFile(path)
    errors = []
    for index, socket in enumerate(sockets):
        part = file.parts[index % len(file.parts)]
        state = np.zeros(file.state_size)
        for tool, wrench, wanted in frames:
            target, *_, state = file.run(part, socket, tool[index], wrench[index], state)
            errors.append(target - wanted[index])
    errors = np.array(errors)
    return np.linalg.norm(errors[:, :3, 3], axis=1).max(), np.abs(errors[:, :3, :3]).max()
