"""One step of the skill as a pure function: the inputs and outputs of `skill.onnx`.

Poses are (4, 4) in the robot's base frame. They are float64, because a file's origin may be metres
from its part. Between those two ends all is float32, as in training.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from tenonlab.env import ManagerBasedRLEnv
from tenonlab.math.rotation import matrix_from_quat, quat_from_matrix
from tenonlab_tasks.assembly.cell.parts import Parts
from tenonlab_tasks.assembly.export.robot_env import RobotEnv
from tenonlab_tasks.assembly.skill.action import Target
from tenonlab_tasks.assembly.skill.readings import Goal, Readings


class Inputs(NamedTuple):
    part: Tensor
    """(1,) int64: the index of the part."""
    socket_pose: Tensor
    """(4, 4): the frame of the socket's file, as the robot is told it."""
    tool_pose: Tensor
    """(4, 4)."""
    wrench: Tensor
    """(6,) N and Nm on the tool, about its origin, in the base's axes."""
    state: Tensor
    """(size,): zeros at the start of an episode, and after that the last `next_state`."""


class Outputs(NamedTuple):
    target: Tensor
    """(4, 4): the tool's."""
    seated: Tensor
    """(1,) boolean: the verdict."""
    next_state: Tensor


class SkillGraph:
    """The skill of a trained env and its actor.

    Args:
        trained: The env, which is only read.
        network: rsl_rl's copy of the actor for export, with its normaliser.
        obs_groups: The observation groups that it reads, in order.
    """

    def __init__(
        self, trained: ManagerBasedRLEnv, network: nn.Module, obs_groups: Sequence[str]
    ) -> None:
        self._trained = trained
        self._network = network
        self._obs_groups = obs_groups
        assemblies = trained.scene.get("parts", Parts).assemblies
        frames = np.array([assembly.file_from_working for assembly in assemblies])
        self._file_from_working = torch.tensor(frames, dtype=torch.float64)

    def __call__(self, *tensors: Tensor) -> Outputs:
        """One step from `Inputs`. The env is built anew, so all that it writes to is traced."""
        inputs = Inputs(*tensors)
        env = self.build(inputs.part)
        begins = inputs.state[:1] == 0
        _unpack(torch.where(begins, packed_state(env), inputs.state), env)
        return self.step(env, inputs, begins)

    def build(self, part: Tensor) -> RobotEnv:
        """An env whose state includes the network's."""
        env = RobotEnv(self._trained, self._obs_groups, part)
        _, *hidden = self._network.get_dummy_inputs()  # type: ignore[operator]
        env.hidden = [env.state.register(f"actor/{i}", each) for i, each in enumerate(hidden)]
        return env

    def step(self, env: RobotEnv, inputs: Inputs, begins: Tensor) -> Outputs:
        """Step an env in place. `inputs.state` is not read."""
        obs = env.observe(self._readings(inputs), begins)
        if env.hidden:
            action, *hidden = self._network(obs, *env.hidden)
            for kept, new in zip(env.hidden, hidden, strict=True):
                kept.copy_(new)
        else:
            action = self._network(obs)
        target = _as_matrix(env.act(action))
        return Outputs(target, env.scene.seat_detector.state.seated.clone(), packed_state(env))

    def _readings(self, inputs: Inputs) -> Readings:
        goal = inputs.socket_pose @ self._file_from_working.index_select(0, inputs.part)
        goal_axes = goal[:, :3, :3]
        tool = inputs.tool_pose.unsqueeze(0).float()
        return Readings(
            tool_pos=tool[:, :3, 3],
            tool_axes=tool[:, :3, :3],
            wrench=inputs.wrench.unsqueeze(0).float(),
            goal=Goal(
                goal[:, :3, 3].float(), quat_from_matrix(goal_axes).float(), goal_axes.float()
            ),
        )


def packed_state(env: RobotEnv) -> Tensor:
    """(size,) a 1, which says that the episode has begun, and then every registered tensor."""
    pieces = [torch.ones(1, dtype=torch.float64)]
    for tensors in _alike(env):
        pieces.append(torch.cat(tensors, dim=-1).flatten().double())
    return torch.cat(pieces)


def _unpack(state: Tensor, env: RobotEnv) -> None:
    groups = _alike(env)
    sizes = [sum(tensor.numel() for tensor in tensors) for tensors in groups]
    for tensors, values in zip(groups, state.split([1, *sizes])[1:], strict=True):
        joined = values.to(tensors[0].dtype).view(*tensors[0].shape[:-1], -1)
        widths = [tensor.shape[-1] for tensor in tensors]
        for tensor, piece in zip(tensors, joined.split(widths, dim=-1), strict=True):
            tensor.copy_(piece)


def _alike(env: RobotEnv) -> list[list[Tensor]]:
    """The registered tensors, in groups that one node of the graph can join, cast or split."""
    groups = defaultdict(list)
    for registered in env.state.tensors.values():
        tensor = registered if registered.ndim else registered.view(1)
        groups[tensor.dtype, tensor.shape[:-1]].append(tensor)
    return list(groups.values())


def _as_matrix(target: Target) -> Tensor:
    quat = target.quat[0].double()
    axes = matrix_from_quat(quat / quat.square().sum().sqrt())
    upper = torch.cat([axes, target.pos.double().T], dim=1)
    return torch.cat([upper, torch.eye(4, dtype=torch.float64)[3:]])
