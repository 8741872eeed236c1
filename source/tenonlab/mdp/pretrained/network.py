"""Finding, loading and running a TorchScript policy."""

import warnings
import zipfile
import zlib
from operator import attrgetter
from pathlib import Path

import torch
from torch import Tensor

from tenonlab.base.errors import ConfigError, FileError
from tenonlab.base.files import locate
from tenonlab.base.manifest import TORCHSCRIPT_NAME
from tenonlab.base.state import State

_STATE_BUFFERS = ("hidden_state", "cell_state")
"""Where the recurrent exports of Tenon Lab, Isaac Lab and rsl_rl keep their state, as (layers, batch, size)."""


def find_policy(name: str) -> Path:
    """The intact TorchScript file that `name` means: itself, or the export in a run folder."""
    path = locate(name)
    if path.is_dir():
        # Isaac Lab's runs keep theirs in `exported`.
        found = [
            file
            for file in (path / TORCHSCRIPT_NAME, path / "exported" / TORCHSCRIPT_NAME)
            if file.is_file()
        ]
        if not found:
            raise FileError(f"{path} holds no {TORCHSCRIPT_NAME}. {_cure(path / TORCHSCRIPT_NAME)}")
        path = found[0]
    if not path.is_file():
        raise FileError(
            f"There is no policy at {path}. Name a run folder or its {TORCHSCRIPT_NAME}."
        )
    if path.suffix.lower() == ".onnx":
        raise FileError(f"{path} is an ONNX file, and this needs TorchScript. {_cure(path)}")
    records = _intact_records(path)
    if "constants.pkl" not in records:
        kind = (
            "a training checkpoint or other saved weights"
            if "data.pkl" in records
            else "some other archive"
        )
        raise FileError(f"{path} is {kind}, not an exported policy. {_cure(path)}")
    return path


def _intact_records(path: Path) -> list[str]:
    """The names in the archive. Torch skips the checksums, and would run damaged weights."""
    try:
        with zipfile.ZipFile(path) as archive:
            for record in archive.infolist():
                if record.CRC:  # Torch can be told to write none.
                    archive.read(record)
            return [name.partition("/")[2] for name in archive.namelist()]
    except (OSError, EOFError, ValueError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise FileError(
            f"{path} is damaged, or is not TorchScript ({error}). Copy or export it again."
        ) from None


def _cure(path: Path) -> str:
    """How to get the export of the run that `path` belongs to."""
    for folder in list(path.parents)[:2]:
        for export in (folder / TORCHSCRIPT_NAME, folder / "exported" / TORCHSCRIPT_NAME):
            if export != path and export.is_file():
                return f"Set this key to {export}"
        if (folder / "checkpoints").is_dir():
            return f"A run exports when it ends: run `tenonlab train resume={folder}`, then set this key to {folder}"
    return (
        f"Name the {TORCHSCRIPT_NAME} that a run leaves in its folder, or another TorchScript file."
    )


class Network:
    """A TorchScript policy for all envs at once. Its recurrent state is the env's, so it is reset and checkpointed."""

    def __init__(self, path: Path, state: State) -> None:
        self.path = path
        try:
            with (
                path.open("rb") as file,
                warnings.catch_warnings(action="ignore", category=DeprecationWarning),
            ):
                self._module = torch.jit.load(file, map_location=state.device).eval()
        except (RuntimeError, ValueError) as error:
            raise FileError(
                f"Torch cannot load {path} ({_gist(error)}). Export the policy again."
            ) from None
        self._states: dict[str, Tensor] = {}
        for name, buffer in self._module.named_buffers():
            if name.rpartition(".")[2] in _STATE_BUFFERS and buffer.ndim == 3:
                per_env = buffer.new_zeros(buffer.shape[0], state.num_envs, buffer.shape[2])
                self._states[name] = state.register(name, per_env.transpose(0, 1)).transpose(
                    0, 1
                )  # Envs first.

    @torch.no_grad()
    def __call__(self, obs: Tensor) -> Tensor:
        for name, state in self._states.items():
            owner, _, attribute = name.rpartition(".")
            setattr(attrgetter(owner)(self._module) if owner else self._module, attribute, state)
        # The optimiser would swap kernels after a few calls, and a resumed run would round differently.
        with torch.jit.optimized_execution(False):
            actions = self._module(obs)
        for name, state in self._states.items():
            state.copy_(attrgetter(name)(self._module))
        return actions

    def reset(self, mask: Tensor) -> None:
        for state in self._states.values():
            state.masked_fill_(mask.view(1, -1, 1), 0.0)

    def check(self, inputs: dict[str, int], outputs: dict[str, int], like: Tensor) -> None:
        """Run once on a batch `like` the observations. `inputs` and `outputs` are the terms' sizes."""
        constants = {
            name: value.clone()
            for name, value in self._module.named_buffers()
            if name not in self._states
        }
        try:
            actions = self(torch.ones_like(like))
        except (RuntimeError, AttributeError, torch.jit.Error) as error:
            raise ConfigError(
                f"{self.path} cannot take {len(like)} rows of {_total(inputs)} observations: {_gist(error)}. "
                "Give low_level_observations as in its training."
            ) from None
        if not isinstance(actions, Tensor) or actions.shape != (len(like), sum(outputs.values())):
            got = (
                f"shape {tuple(actions.shape)}"
                if isinstance(actions, Tensor)
                else f"a {type(actions).__name__}"
            )
            raise ConfigError(
                f"{self.path} returns {got}, and {len(like)} envs need {_total(outputs)} actions each. "
                "Give low_level_actions as in its training."
            )
        if not all(value.isfinite().all() for value in (actions, *self._module.parameters())):
            raise FileError(
                f"{self.path} gives NaN or infinity. Export it from a run that did not diverge."
            )
        for name, value in self._module.named_buffers():
            if name in constants and not torch.equal(value, constants[name]):
                raise FileError(
                    f"{self.path} keeps state in '{name}', which cannot be reset for single envs. "
                    f"Export it with its state in {' and '.join(_STATE_BUFFERS)}, of shape (layers, batch, size)."
                )
        self.reset(torch.ones_like(like[:, 0], dtype=torch.bool))


def _total(sizes: dict[str, int]) -> str:
    return f"{sum(sizes.values())} ({', '.join(f'{name} {size}' for name, size in sizes.items())})"


def _gist(error: Exception) -> str:
    """The last line, which follows TorchScript's traceback."""
    return str(error).strip().rpartition("\n")[2].removeprefix("RuntimeError: ").rstrip(".")
