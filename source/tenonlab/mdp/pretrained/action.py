"""The action term, and its inner loop: observe, run the policy, act."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import torch
from torch import Tensor

from tenonlab.base.errors import BadKeyError, ConfigError, FileError
from tenonlab.base.inputs import note_input
from tenonlab.base.manifest import Manifest, read_manifest
from tenonlab.base.origin import current_origin
from tenonlab.base.schema import ConfigData, convert
from tenonlab.env import ManagerBasedRLEnv
from tenonlab.managers import ActionTerm
from tenonlab.managers.action import ActionManager
from tenonlab.managers.describe import describe_policy
from tenonlab.managers.observation import ObservationGroup
from tenonlab.managers.observation_cfg import ObservationGroupCfg
from tenonlab.mdp.pretrained import layout
from tenonlab.mdp.pretrained.compatibility import require_match
from tenonlab.mdp.pretrained.inner_env import InnerEnv
from tenonlab.mdp.pretrained.network import Network
from tenonlab.mdp.pretrained.policy_file import find_policy
from tenonlab.sim.cfg import ComponentCfg


class PreTrainedPolicyAction(ActionTerm):
    """The action is the command of a trained low-level policy, which runs inside each step.

    The action joins the commands that this policy observes, in their own units and frames.

    The manifest of a Tenon Lab export fills in every `low_level_*` key that is null, and the others
    are checked against it. A plain TorchScript file needs the decimation, actions and observations.

    Args:
        policy_path: A run folder, a TorchScript file, or `package://NAME/PATH`.
        low_level_decimation: Physics substeps per call of the policy.
        low_level_actions: The action term that takes the policy's output, or several by name.
        low_level_observations: The observation group that is the policy's input.
        low_level_commands: For each command, the [low, high] that each value is clipped to.
        trusted_modules: Modules whose terms the manifest may name, besides the stock ones.
    """

    def __init__(
        self,
        env: ManagerBasedRLEnv,
        policy_path: str,
        low_level_decimation: int | None = None,
        low_level_actions: ConfigData | None = None,
        low_level_observations: ConfigData | None = None,
        low_level_commands: layout.CommandRanges | None = None,
        trusted_modules: Sequence[str] = (),
    ) -> None:
        params_key = f"{env.state.key}.params"
        path, manifest = _open(policy_path, params_key)
        self.manifest = manifest
        note_input(path)

        origin = current_origin()
        if manifest is not None and not low_level_actions and not low_level_observations:
            # These terms are a stored run's, and may be older than some of today's checks.
            origin = replace(origin, stored_in=origin.stored_in or path)
        if manifest is not None and not low_level_actions:
            low_level_actions = layout.actions_cfg(manifest, trusted_modules)
        if manifest is not None and not low_level_observations:
            low_level_observations = layout.observations_cfg(manifest, trusted_modules)
        rate_is_known = manifest is not None or low_level_decimation is not None
        if not (rate_is_known and low_level_actions and low_level_observations):
            raise ConfigError(
                f"{path} has no manifest, so its layout must come from the config. "
                "Give low_level_decimation, low_level_actions and low_level_observations."
            )

        key = f"{params_key}.low_level"
        self.decimation = layout.decimation(
            env, manifest, low_level_decimation, f"{key}_decimation"
        )
        commands = layout.commands(manifest, low_level_commands, f"{key}_commands")
        self._inner = InnerEnv(env, self.decimation, commands)
        with origin.in_force():
            self._build_inner_terms(low_level_actions, low_level_observations, key)

        self._commands = self._inner.command_manager.observed
        if not self._commands:
            raise ConfigError(
                f"{path} observes no command, so no action could steer it. Use a policy that does."
            )
        self._ranges: list[tuple[float, float]] = []
        for command in self._commands.values():
            self._ranges += command.ranges
        low, high = torch.tensor(self._ranges, device="cpu").T
        self.bounds = (low, high)
        self.action_dim = len(self._ranges)
        self.apply_every = self.actions.substeps_per_apply
        self.control_every = self.actions.substeps_per_control
        self._substep = 0  # Within the inner step.

        self._network = Network(path, env.state)
        self._check_network()

    @classmethod
    def needed_components(cls, key: str, params: Mapping[str, Any]) -> dict[str, ComponentCfg]:
        """The sensors that the policy read in its training, as its manifest gives them."""
        if params.get("low_level_observations") or "policy_path" not in params:
            return {}
        _, manifest = _open(params["policy_path"], f"{key}.params")
        if manifest is None:
            return {}
        return layout.sensors_cfg(manifest, params.get("trusted_modules", ()), key)

    @property
    def processed_actions(self) -> Tensor:
        """The commands as the policy sees them, after clipping. Shape (num_envs, action_dim)."""
        return torch.cat([command.command for command in self._commands.values()], dim=1)

    @torch.no_grad()
    def process_actions(self, actions: Tensor) -> None:
        commands = self._commands.values()
        sizes = [len(command.ranges) for command in commands]
        for command, values in zip(commands, actions.split(sizes, dim=1), strict=True):
            command.set(values)
        self._substep = 0

    @torch.no_grad()
    def apply_actions(self) -> None:
        if self._substep == 0:
            self._run_policy()
        self.actions.apply(self._substep)
        self._substep = (self._substep + self.actions.substeps_per_apply) % self.decimation
        if self._substep == 0:
            self._inner.episode_length_buf += 1

    @torch.no_grad()
    def reset(self, mask: Tensor) -> None:
        for command in self._commands.values():
            command.resample(mask)
        self.actions.reset(mask)
        self.observations.reset(mask)
        self._network.reset(mask)
        self._inner.episode_length_buf.masked_fill_(mask, 0)

    def describe(self) -> ConfigData:
        name_of_each_value = []
        for name, command in self._commands.items():
            name_of_each_value += [name] * len(command.ranges)
        return {"target": "command", "command_names": name_of_each_value, "clip": self._ranges}

    def _build_inner_terms(self, actions: ConfigData, observations: ConfigData, key: str) -> None:
        inner = cast(ManagerBasedRLEnv, self._inner)
        action_terms = layout.action_terms(actions, f"{key}_actions")
        self.actions = ActionManager(inner, action_terms, f"{key}_actions", self.decimation)
        self._inner.action_manager = self.actions
        group = convert(observations, ObservationGroupCfg, f"{key}_observations")
        self.observations = ObservationGroup(inner, group, f"{key}_observations")
        if self.manifest is not None:
            require_match(self.manifest, describe_policy(inner, {"policy": self.observations}))

    def _check_network(self) -> None:
        group = self.observations
        input_sizes = {name: size * group.history[name] for name, size in group.sizes.items()}
        output_sizes = {name: term.instance.action_dim for name, term in self.actions.terms.items()}
        self._network.check(input_sizes, output_sizes, group.value)

    def _run_policy(self) -> None:
        self.observations.advance()
        self.actions.process(self._network(self.observations.value))


def _open(policy_path: str, params_key: str) -> tuple[Path, Manifest | None]:
    try:
        path = find_policy(policy_path)
        manifest = read_manifest(path)
        if manifest is not None and any(term.shape for term in manifest.observations):
            raise FileError(f"{path} reads images, which an inner policy cannot. Name another.")
        return path, manifest
    except FileError as error:
        # With its key, the error names whichever setting the path came from.
        raise BadKeyError(f"{params_key}.policy_path", str(error)) from None
