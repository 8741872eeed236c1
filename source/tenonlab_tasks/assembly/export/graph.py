"""One step of the skill as a pure function: the inputs and outputs of `skill.onnx`.

Poses are (4, 4) in the robot's base frame. They are float64, because a file's origin may be metres
from its part. Between those two ends all is float32, as in training.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from tenonlab.env import ManagerBasedRLEnv
from tenonlab.math.rotation import matrix_from_quat, quat_from_matrix
from tenonlab_tasks.assembly.cell.parts import Parts
from tenonlab_tasks.assembly.export.robot_env import RobotEnv
from tenonlab_tasks.assembly.mdp.turning_state import TurnTracker, turns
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


class Outputs(NamedTuple):
    target: Tensor
    """(4, 4): the tool's."""
    seated: Tensor
    """(1,) boolean: the verdict."""
    hand_open: Tensor | None = None
    """(1,) boolean, if any plug turns: whether the fingers are to be off it."""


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
        self.output_names = Outputs._fields if turns(trained) else Outputs._fields[:-1]
        self._network = network
        self._obs_groups = obs_groups
        assemblies = trained.scene.get("parts", Parts).assemblies
        frames = np.array([assembly.file_from_working for assembly in assemblies])
        self._file_from_working = torch.tensor(frames, dtype=torch.float64)

    def __call__(self, begins: Tensor, *tensors: Tensor) -> tuple[Tensor, ...]:
        """One step. The env is built anew, so all that it writes to is traced.

        Args:
            begins: (1,) true at the start of an episode.
            tensors: The `Inputs`, and then the last step's state, tensor by tensor.

        Returns:
            The `Outputs`, and then the state.
        """
        inputs = Inputs(*tensors[: len(Inputs._fields)])
        env = self.build(inputs.part)
        for kept, last in zip(env.state.tensors.values(), tensors[len(inputs) :], strict=True):
            kept.copy_(torch.where(begins[0], kept, last))
        outputs = self.step(env, inputs, begins)[: len(self.output_names)]
        return (*(output for output in outputs if output is not None), *env.state.tensors.values())

    def build(self, part: Tensor) -> RobotEnv:
        """An env whose state includes the network's."""
        env = RobotEnv(self._trained, self._obs_groups, part)
        _, *hidden = self._network.get_dummy_inputs()  # type: ignore[operator]
        env.hidden = [env.state.register(f"actor/{i}", each) for i, each in enumerate(hidden)]
        return env

    def step(self, env: RobotEnv, inputs: Inputs, begins: Tensor) -> Outputs:
        """Step an env in place."""
        obs = env.observe(self._readings(inputs), begins)
        if env.hidden:
            action, *hidden = self._network(obs, *env.hidden)
            for kept, new in zip(env.hidden, hidden, strict=True):
                kept.copy_(new)
        else:
            action = self._network(obs)
        target = _as_matrix(env.act(action))
        seated = env.scene.verdict.seated.clone()
        if not turns(self._trained):
            return Outputs(target, seated)
        return Outputs(target, seated, env.scene.get("turning", TurnTracker).state.is_open)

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


def _as_matrix(target: Target) -> Tensor:
    quat = target.quat[0].double()
    axes = matrix_from_quat(quat / quat.square().sum().sqrt())
    upper = torch.cat([axes, target.pos.double().T], dim=1)
    return torch.cat([upper, torch.eye(4, dtype=torch.float64)[3:]])
