"""Exporting a trained actor as TorchScript and ONNX, each with its normaliser and its manifest inside."""

import io
import warnings
import zipfile
from pathlib import Path
from typing import Any

import onnx
import torch
from torch import Tensor, nn

from tenonlab.base.files import atomic_path
from tenonlab.base.manifest import MANIFEST_NAME, ONNX_NAME, TORCHSCRIPT_NAME, RecurrentInfo
from tenonlab.env import ManagerBasedRLEnv
from tenonlab.managers.describe import describe_policy

_ONNX_OPSET = 18


def export_policy(actor: Any, env: ManagerBasedRLEnv, obs_groups: list[str], folder: Path) -> None:
    """Write `policy.pt` and `policy.onnx` for an rsl_rl `MLPModel` or `RNNModel` that reads `obs_groups` of `env`.

    Both give the deterministic action for any batch size. The actor is left as it is.
    """
    manifest = describe_policy(
        env, {name: env.observation_manager.groups[name] for name in obs_groups}
    )
    # Torch calls TorchScript deprecated, but it is what Isaac Lab and robots' runtimes load.
    with warnings.catch_warnings(action="ignore"), torch.inference_mode(False), torch.no_grad():
        network = actor.as_onnx().cpu().eval().requires_grad_(False)
        if actor.is_recurrent:
            manifest.recurrent = RecurrentInfo(
                type=network.rnn_type, layers=network.num_layers, size=network.hidden_size
            )
        text = manifest.to_json()
        files = {TORCHSCRIPT_NAME: _torchscript(network, text), ONNX_NAME: _onnx(network, text)}
    for name, content in files.items():
        with atomic_path(folder / name) as partial:
            partial.write_bytes(content)


class _FeedForward(nn.Module):
    def __init__(self, network: nn.Module, obs: Tensor) -> None:
        super().__init__()
        self.network = torch.jit.trace(network, obs, check_trace=False)

    def forward(self, obs: Tensor) -> Tensor:
        return self.network(obs)

    @torch.jit.export
    def reset(self, mask: Tensor | None = None) -> None:
        pass


class _Recurrent(nn.Module):
    """Keeps a state per row of the batch. It is replaced, never written, so calls may mix grad modes."""

    def __init__(self, network: nn.Module, obs: Tensor, *states: Tensor) -> None:
        super().__init__()
        self.hidden_state: Tensor
        self.register_buffer("hidden_state", torch.cat(states))
        self.step = torch.jit.trace(
            _JoinedState(network, len(states)), (obs, self.hidden_state), check_trace=False
        )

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

    def __init__(self, network: nn.Module, parts: int) -> None:
        super().__init__()
        self.network, self.parts = network, parts

    def forward(self, obs: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        actions, *states = self.network(obs, *state.chunk(self.parts))
        return actions, torch.cat(states)


def _torchscript(network: Any, manifest: str) -> bytes:
    wrapper = _Recurrent if network.is_recurrent else _FeedForward
    saved, stripped = io.BytesIO(), io.BytesIO()
    torch.jit.save(
        torch.jit.script(wrapper(network, *network.get_dummy_inputs())),
        saved,
        {MANIFEST_NAME: manifest},
    )
    # The debug records quote the source files of this machine, with their paths.
    with zipfile.ZipFile(saved) as source, zipfile.ZipFile(stripped, "w") as target:
        for name in source.namelist():
            if not name.endswith(".debug_pkl"):
                target.writestr(zipfile.ZipInfo(name), source.read(name))
    return stripped.getvalue()


def _onnx(network: Any, manifest: str) -> bytes:
    inputs, outputs = network.input_names, network.output_names
    saved: Any = io.BytesIO()
    torch.onnx.export(
        network,
        network.get_dummy_inputs(),
        saved,
        input_names=inputs,
        output_names=outputs,
        dynamic_axes={
            name: {0 if name in ("obs", "actions") else 1: "batch"} for name in inputs + outputs
        },
        opset_version=_ONNX_OPSET,
        dynamo=False,  # The newer exporter takes seconds to start, and records stack traces.
    )
    model = onnx.load_from_string(saved.getvalue())
    onnx.helper.set_model_props(model, {MANIFEST_NAME: manifest})
    return model.SerializeToString()
