"""Exporting a trained actor as TorchScript and ONNX, and as its task's skill if it has one."""

import io
import logging
import warnings
import zipfile
from pathlib import Path
from typing import Any

import onnx
import torch
from rsl_rl.models import CNNModel, MLPModel
from torch import Tensor, nn

from tenonlab.base.errors import RunError, TenonError
from tenonlab.base.files import atomic_path
from tenonlab.base.manifest import MANIFEST_NAME, ONNX_NAME, TORCHSCRIPT_NAME, RecurrentInfo
from tenonlab.env import ManagerBasedRLEnv
from tenonlab.managers.cfg import TaskCfg
from tenonlab.managers.describe import describe_policy
from tenonlab_rl import outputs
from tenonlab_rl.policy import first_not_finite

_ONNX_OPSET = 18

_log = logging.getLogger("tenonlab")


def export_policy(
    actor: MLPModel, env: ManagerBasedRLEnv, obs_groups: list[str], folder: Path
) -> None:
    """Write `policy.pt` and `policy.onnx`, and `skill.onnx` if the task has a `skill_exporter`.

    The first two map raw observations, (batch, size), to the deterministic action,
    (batch, actions). Each group of images is a further input, (batch, channels, height, width).

    Args:
        actor: An rsl_rl `MLPModel`, `RNNModel` or `CNNModel`. It is left as it is.
        env: The env that it acts in, which the manifest describes.
        obs_groups: The observation groups that it reads, in order.
        folder: Where the files go. An earlier export there is replaced.

    Raises:
        RunError: The actor's weights, or its actions, are not finite. Nothing is written.
        FileError: The folder has a file of such a name that is no export of Tenon Lab's.
    """
    outputs.require_replaceable(folder, TORCHSCRIPT_NAME, ONNX_NAME, *skill_files(env.cfg.task))
    if bad := first_not_finite(actor.state_dict()):
        raise _broken(f"has NaN or infinite weights in '{bad}'")
    groups = {name: env.observation_manager.groups[name] for name in obs_groups}
    manifest = describe_policy(env, groups)
    # Torch calls TorchScript deprecated, but it is what Isaac Lab and robots' runtimes load.
    with warnings.catch_warnings(action="ignore"), torch.inference_mode(False), torch.no_grad():
        # rsl_rl's copy for export, which takes any recurrent state as inputs and returns it.
        network = actor.as_onnx().cpu().eval().requires_grad_(False)
        if actor.is_recurrent:
            manifest.recurrent = RecurrentInfo(
                type=network.rnn_type, layers=network.num_layers, size=network.hidden_size
            )
        text = manifest.to_json()
        inputs = network.get_dummy_inputs()
        result = network(*inputs)
        actions = result[0] if actor.is_recurrent else result
        if not actions.isfinite().all():
            raise _broken("answers an observation of zeros with NaN or infinite actions")
        # All are made before any is written, so a failure leaves an earlier export whole.
        files = {
            TORCHSCRIPT_NAME: _torchscript(network, inputs, actor.is_recurrent, text),
            ONNX_NAME: _onnx(network, inputs, actor.is_recurrent, text),
        }
    skill = make_skill(actor, env, obs_groups)
    for name, content in files.items():
        with atomic_path(folder / name) as partial:
            partial.write_bytes(content)
    write_skill(skill, folder)


def skill_files(task: TaskCfg) -> list[str]:
    """The name of the skill's file, if the task writes one."""
    return [outputs.SKILL] if task.skill_exporter else []


def make_skill(actor: MLPModel, env: ManagerBasedRLEnv, obs_groups: list[str]) -> bytes | None:
    """The content of `skill.onnx`. None if the task has no skill, or with a warning if it fails."""
    cfg = env.cfg.task.skill_exporter
    if cfg is None:
        return None
    with env.building():
        network = actor.as_onnx().cpu().eval().requires_grad_(False)
        try:
            if isinstance(actor, CNNModel):
                raise RunError("it reads images, and a skill is given none.")
            kind, params = cfg.bind("task.skill_exporter")
            return kind(env, **params)(network, obs_groups)
        except Exception as error:  # Whatever a user's term does, the training is worth keeping.
            cause = error if isinstance(error, TenonError) else repr(error)
            _log.warning(
                "There is no %s, since this policy cannot run on a robot: %s "
                "To do without one, set task.skill_exporter=null.",
                outputs.SKILL,
                cause,
            )
            return None


def write_skill(content: bytes | None, folder: Path) -> None:
    """Write what `make_skill` gave. With None, remove the skill of an earlier policy."""
    if content is not None:
        with atomic_path(folder / outputs.SKILL) as partial:
            partial.write_bytes(content)
    elif outputs.holds_ours(folder, outputs.SKILL):
        (folder / outputs.SKILL).unlink()


def _broken(symptom: str) -> RunError:
    return RunError(f"The actor {symptom}, so it is not exported. Use an earlier checkpoint.")


class _FeedForward(nn.Module):
    def __init__(self, network: nn.Module, obs: Tensor) -> None:
        super().__init__()
        self.network = torch.jit.trace(network, obs, check_trace=False)

    def forward(self, obs: Tensor) -> Tensor:
        return self.network(obs)

    @torch.jit.export
    def reset(self, mask: Tensor | None = None) -> None:
        pass


class _Seeing(nn.Module):
    """Takes its images as a list, as rsl_rl's own export does."""

    def __init__(self, network: nn.Module, obs: Tensor, *images: Tensor) -> None:
        super().__init__()
        listed = _ListedImages(network)
        self.network = torch.jit.trace(listed, (obs, list(images)), check_trace=False)

    def forward(self, obs: Tensor, images: list[Tensor]) -> Tensor:
        return self.network(obs, images)

    @torch.jit.export
    def reset(self, mask: Tensor | None = None) -> None:
        pass


class _ListedImages(nn.Module):
    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, obs: Tensor, images: list[Tensor]) -> Tensor:
        return self.network(obs, *images)


class _Recurrent(nn.Module):
    """Keeps a state of shape (layers, batch, size).

    The state is replaced and never written in place, so calls may mix grad modes.
    """

    def __init__(self, network: nn.Module, obs: Tensor, *states: Tensor) -> None:
        super().__init__()
        self.hidden_state: Tensor
        self.register_buffer("hidden_state", torch.cat(states))
        joined = _JoinedState(network, len(states))
        self.step = torch.jit.trace(joined, (obs, self.hidden_state), check_trace=False)

    def forward(self, obs: Tensor) -> Tensor:
        state = self.hidden_state
        if state.size(1) != obs.size(0):
            state = state.new_zeros(state.size(0), obs.size(0), state.size(2))
        actions, state = self.step(obs, state)
        self.hidden_state = state.detach()
        return actions

    @torch.jit.export
    def reset(self, mask: Tensor | None = None) -> None:
        # With a mask of another size, the next call has a new batch, which starts afresh anyway.
        if mask is None or mask.numel() != self.hidden_state.size(1):
            self.hidden_state = torch.zeros_like(self.hidden_state)
        else:
            self.hidden_state = self.hidden_state.masked_fill(mask.reshape(1, -1, 1) != 0, 0.0)


class _JoinedState(nn.Module):
    """An LSTM's two states as one tensor, so that it looks like a GRU."""

    def __init__(self, network: nn.Module, num_states: int) -> None:
        super().__init__()
        self.network = network
        self.num_states = num_states

    def forward(self, obs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        actions, *states = self.network(obs, *state.chunk(self.num_states))
        return actions, torch.cat(states)


def _torchscript(
    network: nn.Module, inputs: tuple[Tensor, ...], is_recurrent: bool, manifest: str
) -> bytes:
    stateless = _FeedForward if len(inputs) == 1 else _Seeing
    wrapper = _Recurrent if is_recurrent else stateless
    module = torch.jit.script(wrapper(network, *inputs))
    saved = io.BytesIO()
    torch.jit.save(module, saved, {MANIFEST_NAME: manifest})
    return _without_debug_records(saved)


def _without_debug_records(archive: io.BytesIO) -> bytes:
    """They quote the source files of this machine, with their paths."""
    stripped = io.BytesIO()
    with zipfile.ZipFile(archive) as source, zipfile.ZipFile(stripped, "w") as target:
        for name in source.namelist():
            if not name.endswith(".debug_pkl"):
                target.writestr(zipfile.ZipInfo(name), source.read(name))
    return stripped.getvalue()


def _onnx(network: Any, inputs: tuple[Tensor, ...], is_recurrent: bool, manifest: str) -> bytes:
    input_names: list[str] = network.input_names
    output_names: list[str] = network.output_names
    dynamic_axes = {}
    for name in input_names + output_names:
        is_state = is_recurrent and name not in ("obs", "actions")  # (layers, batch, size)
        dynamic_axes[name] = {1 if is_state else 0: "batch"}
    saved = io.BytesIO()
    torch.onnx.export(
        network,
        inputs,
        saved,  # type: ignore[arg-type]
        input_names=input_names,
        output_names=output_names,
        dynamic_axes=dynamic_axes,
        opset_version=_ONNX_OPSET,
        dynamo=False,  # The newer exporter takes seconds to start, and records stack traces.
    )
    model = onnx.load_from_string(saved.getvalue())
    onnx.helper.set_model_props(model, {MANIFEST_NAME: manifest})
    return model.SerializeToString()
