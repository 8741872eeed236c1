"""The exporter that an assembly task names as its `skill_exporter`."""

import traceback
from collections.abc import Iterator, Sequence

import numpy as np
import onnx
import onnxruntime
import torch
from torch import nn
from trimesh.transformations import rotation_matrix

from tenonlab.base.errors import ConfigError
from tenonlab.env import ManagerBasedRLEnv
from tenonlab.managers.term import Term
from tenonlab_tasks.assembly.cell.parts import Parts
from tenonlab_tasks.assembly.export.branches import branched
from tenonlab_tasks.assembly.export.description import METADATA_KEY, Limits, describe, tool_at_seat
from tenonlab_tasks.assembly.export.graph import Inputs, SkillGraph

TRIAL_STEPS = 8
TRIAL_TOLERANCE = 1e-4  # m, and the same for a rotation matrix's entries


class SkillExporter:
    """Makes the content of `skill.onnx` from a trained env and its actor.

    Args:
        limits: What makes the skill fail on a robot. None: the defaults.
    """

    def __init__(self, env: ManagerBasedRLEnv, limits: Limits | None = None) -> None:
        self._env = env
        self._limits = limits or Limits()

    def __call__(self, network: nn.Module, obs_groups: Sequence[str]) -> bytes:
        """Trace the skill, and check the graph against the code that it came from.

        Args:
            network: rsl_rl's copy of the actor for export, on the CPU.
            obs_groups: The observation groups that it reads, in order.

        Raises:
            ConfigError: A term or a stage cannot run on a robot. The message names it.
        """
        graph = SkillGraph(self._env, network, obs_groups)
        trial = list(self._trial())
        # This comes first, so that whatever a term caches is made outside the trace.
        env = graph.build(trial[0].part)
        expected = [
            graph.step(env, inputs, begins=torch.tensor([index == 0])).target.numpy()
            for index, inputs in enumerate(trial)
        ]

        is_specialist = len(self._env.scene.get("parts", Parts).assemblies) == 1
        state = list(graph.build(trial[0].part).state.tensors.values())
        try:
            model = branched(graph, trial[0], state, is_specialist)
        except RuntimeError as error:
            raise _untraceable(error) from None
        onnx.helper.set_model_props(model, {METADATA_KEY: describe(self._env, self._limits)})
        content = model.SerializeToString()

        found = _replay(content, trial)
        if not np.isfinite(expected).all():
            raise ConfigError("its targets are not finite for ordinary readings.")
        if not np.allclose(found, expected, rtol=0, atol=TRIAL_TOLERANCE):
            suspects = ", ".join(env.foreign_keys()) or "a term"
            raise ConfigError(
                f"the graph's targets differ from the code's. See that {suspects} keeps all that "
                "it remembers in `env.state`, and writes it in place."
            )
        return content

    def _trial(self) -> Iterator[Inputs]:
        """Readings of the last part, which wobbles down to the rim and presses on it."""
        parts = self._env.scene.get("parts", Parts)
        index = len(parts.assemblies) - 1
        assembly = parts.assemblies[index]
        entry = rotation_matrix(parts.turns[index].start_yaw, (0, 0, 1))
        random = np.random.default_rng(0)
        for step in range(TRIAL_STEPS):
            tool = entry @ tool_at_seat(parts, index)
            tool[:3, 3] += random.normal(0.0, [1e-3, 1e-3, 5e-5])
            tool[2, 3] += assembly.disassembly_distance + 0.003 * max(2 - step, 0)
            wrench = random.normal([0, 0, 5 * (step > 1), 0, 0, 0], [1, 1, 1, 0.02, 0.02, 0.02])
            arrays = ([index], np.linalg.inv(assembly.file_from_working), tool, wrench)
            yield Inputs(*(torch.tensor(np.array(array)) for array in arrays))


def _replay(content: bytes, trial: Sequence[Inputs]) -> list[np.ndarray]:
    """The targets that ONNX Runtime gives."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4  # Errors are raised anyway.
    session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
    state = np.zeros(session.get_inputs()[-1].shape)
    targets = []
    for inputs in trial:
        feed = {name: tensor.numpy() for name, tensor in inputs._asdict().items()}
        target, *_, state = session.run(None, feed | {"state": state})
        targets.append(target)
    return targets


def _untraceable(error: RuntimeError) -> ConfigError:
    """Torch's error knows no config key, but the term that was running is in its traceback."""
    owners = [frame.f_locals.get("self") for frame, _ in traceback.walk_tb(error.__traceback__)]
    keys = [owner.key for owner in owners if isinstance(owner, Term)]
    cause = str(error).partition("\n")[0][:200]
    return ConfigError(
        f"{keys[-1] if keys else 'a stage or an action'} cannot be traced ({cause}). "
        "It must stay in torch, and choose with `torch.where`, not with `if` on a tensor's value."
    )
