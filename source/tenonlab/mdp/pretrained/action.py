"""The action term, and its inner loop: observe, run the policy, act."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, cast

import torch
from torch import Tensor

from tenonlab.base.errors import BadKeyError, ConfigError, FileError
from tenonlab.base.manifest import CommandInfo, Manifest, read_manifest
from tenonlab.base.names import suggest
from tenonlab.base.schema import CallCfg, convert
from tenonlab.env import ManagerBasedRLEnv
from tenonlab.managers import ActionTerm
from tenonlab.managers.action import ActionManager
from tenonlab.managers.describe import describe_policy
from tenonlab.managers.observation import ObservationGroup
from tenonlab.managers.observation_cfg import ObservationGroupCfg
from tenonlab.mdp.pretrained import layout
from tenonlab.mdp.pretrained.inner_env import InnerEnv
from tenonlab.mdp.pretrained.network import Network, find_policy

Ranges = dict[str, list[tuple[float, float]]]
_ISAAC_LAB_COMMANDS: Ranges = {"base_velocity": [(-1.0, 1.0)] * 3}


class PreTrainedPolicyAction(ActionTerm):
    """The action is the command of a trained policy, which runs every `low_level_decimation` substeps.

    An export of ours fills in every key that is null, and the others are checked against it. A plain TorchScript
    file needs the decimation, the actions (one term, or several by name) and the observations (a group).
    `low_level_commands` gives the range of each value of each command, and actions are clipped to it.
    """

    def __init__(
        self,
        env: ManagerBasedRLEnv,
        policy_path: str,
        low_level_decimation: int | None = None,
        low_level_actions: dict[str, Any] | None = None,
        low_level_observations: dict[str, Any] | None = None,
        low_level_commands: Ranges | None = None,
        trusted_modules: Sequence[str] = (),
    ) -> None:
        key = f"{env.state.key}.params.low_level"
        try:
            path = find_policy(policy_path)
            self.manifest = manifest = read_manifest(path)
        except (
            FileError
        ) as error:  # With its key, the error names whichever setting the path came from.
            raise BadKeyError(f"{env.state.key}.params.policy_path", str(error)) from None
        if manifest is not None:
            low_level_actions = low_level_actions or layout.actions_cfg(manifest, trusted_modules)
            low_level_observations = low_level_observations or layout.observations_cfg(
                manifest, trusted_modules
            )
        if (
            not low_level_actions
            or not low_level_observations
            or (manifest is None and low_level_decimation is None)
        ):
            raise ConfigError(
                f"{path} has no manifest, so its layout must come from the config. "
                "Give low_level_decimation, low_level_actions and low_level_observations."
            )
        self.decimation = _decimation(env, manifest, low_level_decimation, f"{key}_decimation")
        self._inner = InnerEnv(
            env, self.decimation, _commands(manifest, low_level_commands, f"{key}_commands")
        )
        inner = cast(ManagerBasedRLEnv, self._inner)

        actions = _action_terms(low_level_actions, f"{key}_actions")
        self.actions = self._inner.action_manager = ActionManager(
            inner, actions, f"{key}_actions", self.decimation
        )
        group = convert(low_level_observations, ObservationGroupCfg, f"{key}_observations")
        self.observations = ObservationGroup(inner, group, f"{key}_observations")
        if manifest is not None:
            layout.require_match(manifest, describe_policy(inner, {"policy": self.observations}))

        commands = self._inner.command_manager
        self._commands = {name: commands.get_term(name) for name in commands.active_terms}
        if not self._commands:
            raise ConfigError(
                f"{path} observes no command, so no action could steer it. Use a policy that does."
            )
        self._ranges = [pair for command in self._commands.values() for pair in command.ranges]
        low, high = torch.tensor(self._ranges, device="cpu").T
        self.action_dim, self.bounds = len(self._ranges), (low, high)
        self.apply_every, self._substep = self.actions.substeps_per_apply, 0
        self._inner_steps = 0

        self._network = Network(path, env.state)
        inputs = {
            name: size * self.observations.history[name]
            for name, size in self.observations.sizes.items()
        }
        outputs = {name: term.instance.action_dim for name, term in self.actions.terms.items()}
        self._network.check(inputs, outputs, self.observations.value)

    @property
    def processed_actions(self) -> Tensor:
        """The commands as the policy sees them, after clipping."""
        return torch.cat([command.command for command in self._commands.values()], dim=1)

    @torch.no_grad()
    def process_actions(self, actions: Tensor) -> None:
        parts = actions.split([len(command.ranges) for command in self._commands.values()], dim=1)
        for command, values in zip(self._commands.values(), parts, strict=True):
            command.set(values)
        self._substep = 0
        self._inner_steps = 0

    @torch.no_grad()
    def apply_actions(self) -> None:
        if self._substep == 0:
            if self._inner_steps:  # The env moves its random streams once a step of its own.
                self._inner.rng.tick()
            self._inner_steps += 1
            self.observations.advance()
            self.actions.process(self._network(self.observations.value))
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

    def describe(self) -> dict[str, Any]:
        names = [name for name, command in self._commands.items() for _ in command.ranges]
        return {"target": "command", "command_names": names, "clip": self._ranges}


def _decimation(
    env: ManagerBasedRLEnv, manifest: Manifest | None, given: int | None, key: str
) -> int:
    decimation = given or 0
    if manifest is not None:
        rate, substeps = manifest.control_rate, 1 / (manifest.control_rate * env.physics_dt)
        decimation = round(substeps)
        if not math.isclose(decimation, substeps, rel_tol=1e-6):
            problem = f"the low-level policy runs at {rate:g} Hz. Use a timestep that divides its {1 / rate:g} s."
            raise BadKeyError("task.physics.timestep", problem)
        if given not in (None, decimation):
            raise BadKeyError(
                key, f"the policy was trained at {rate:g} Hz. Set this to {decimation}, or to null."
            )
    if decimation < 1:
        raise BadKeyError(key, f"must be above 0, and is {decimation}.")
    if round(env.step_dt / env.physics_dt) % decimation:
        raise BadKeyError(
            "task.decimation",
            f"must be a multiple of {decimation}, the low-level policy's decimation.",
        )
    return decimation


def _commands(manifest: Manifest | None, given: Ranges | None, key: str) -> list[CommandInfo]:
    """The trained commands, with any narrower ranges that the config gives."""
    commands = {info.name: info for info in manifest.commands} if manifest else {}
    for name, ranges in (given or ({} if manifest else _ISAAC_LAB_COMMANDS)).items():
        if not ranges or any(low > high for low, high in ranges):
            raise BadKeyError(
                f"{key}.{name}", "expected a pair [low, high] for each value, with low <= high."
            )
        if manifest and name not in commands:
            raise BadKeyError(
                f"{key}.{name}", f"the policy has no such command. {suggest(name, commands)}"
            )
        trained = commands.get(name) or CommandInfo(name=name, size=len(ranges), ranges=None)
        limits = trained.ranges or [(-math.inf, math.inf)] * trained.size
        if len(ranges) != trained.size or any(
            low < least - 1e-6 or high > most + 1e-6
            for (low, high), (least, most) in zip(ranges, limits, strict=True)
        ):
            raise BadKeyError(
                f"{key}.{name}", f"give {trained.size} ranges within the trained ones, {limits}."
            )
        commands[name] = replace(trained, ranges=ranges)
    return list(commands.values())


def _action_terms(cfg: dict[str, Any], key: str) -> dict[str, CallCfg]:
    """One term, as in Isaac Lab, or several by name."""
    return (
        {"action": convert(cfg, CallCfg, key)}
        if "func" in cfg
        else convert(cfg, dict[str, CallCfg], key)
    )
