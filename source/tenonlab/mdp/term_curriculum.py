"""A curriculum that changes one setting of another term.

What is in force follows from the env's step count alone, so a resumed run needs nothing saved. It
sets numbers and never text, so a stored config cannot use it to name code or files.
"""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import asdict
from typing import Any

from torch import Tensor

from tenonlab.base.errors import ConfigError
from tenonlab.base.names import suggest
from tenonlab.base.schema import CallCfg, ConfigValue, parse
from tenonlab.env import ManagerBasedRLEnv
from tenonlab.managers.term import Manager

_EXAMPLE = "commands.base_velocity.params.ranges.lin_vel_x"


class modify_term_cfg:
    """Give a setting of a term a new value in all envs, once `num_steps` steps have been taken.

    Of several on one setting, the one with the most `num_steps` that is due holds.

    Args:
        address: The setting's key below `task`, in a command, an event, a reward or a termination,
            such as `commands.base_velocity.params.ranges.lin_vel_x`. Or an observation's `noise`.
        value: A number, true or false, or a list or a table of those. It replaces the old one.
        num_steps: Control steps since the env was built. A step of the whole batch counts once.
    """

    def __init__(
        self, env: ManagerBasedRLEnv, address: str, value: ConfigValue, num_steps: int
    ) -> None:
        if num_steps < 0:
            raise ConfigError(f"num_steps must be 0 or more, and is {num_steps}.")
        if not _is_numeric(value):
            raise ConfigError(
                f"value is {value!r}. Give a number, true or false, or a list or a table of those."
            )
        self._env = env
        self._value = value
        self._num_steps = num_steps
        self._is_in_force = False
        self._manager, self._name, self._path = _locate(env, address)
        is_for_training = self._name in env.cfg.task.training_terminations
        # Outside training, a term of `task.training_terminations` is not there to be changed.
        self._is_idle = is_for_training and self._name not in self._manager.terms
        if not self._is_idle:
            self._original = self._manager.get_term_cfg(self._name)
            self._try_out()

    def __call__(self, env: ManagerBasedRLEnv, mask: Tensor) -> float:
        """1 once the value has been set, and else 0. It is logged."""
        return float(self._is_in_force)

    def follow_step_count(self) -> None:
        if self._is_in_force == self._is_due:
            return
        stages = self._stages()
        # After an earlier state has been loaded, what came later has to be undone.
        goes_back = any(stage._is_in_force and not stage._is_due for stage in stages)
        cfg = self._original if goes_back else self._manager.get_term_cfg(self._name)
        for stage in stages:
            stage._is_in_force = stage._is_due
            if stage._is_due:
                cfg = stage._changed(cfg)
        with self._env.building():
            self._manager.set_term_cfg(self._name, cfg)

    @property
    def _is_due(self) -> bool:
        return not self._is_idle and self._env.common_step_counter >= self._num_steps

    def _stages(self) -> list["modify_term_cfg"]:
        """All that change the same term, in the order in which they fall due."""
        stages = []
        for term in self._env.curriculum_manager.terms.values():
            other = term.instance
            is_alike = isinstance(other, modify_term_cfg)
            if is_alike and other._manager is self._manager and other._name == self._name:
                stages.append(other)
        return sorted(stages, key=lambda stage: stage._num_steps)

    def _changed(self, cfg: CallCfg) -> CallCfg:
        data = asdict(cfg)
        table = data
        for key in self._path[:-1]:
            if table.get(key) is None:
                table[key] = {}
            table = table[key]
            if not isinstance(table, dict):
                raise ConfigError(f"'{key}' holds no keys. End the address there.")
        table[self._path[-1]] = deepcopy(self._value)
        return parse(type(cfg), data, f"{self._manager.key}.{self._name}")

    def _try_out(self) -> None:
        """Set the value and take it back, so that a mistake shows now and not hours into a run."""
        if getattr(self._original, "mode", None) == "startup":
            raise ConfigError(
                f"it has no effect, because the event '{self._name}' runs at start-up alone. "
                "Give that event `mode: reset`."
            )
        layout = self._state_layout()
        try:
            self._manager.set_term_cfg(self._name, self._changed(self._original))
            term = self._manager.terms[self._name]
            if self._manager is self._env.event_manager:
                term.probe_with_empty_mask()
            elif self._manager in (self._env.reward_manager, self._env.termination_manager):
                term.probe(ndim=1)
        except ConfigError as error:
            raise ConfigError(f"its address or its value does not fit. {error}") from None
        if self._state_layout() != layout:
            raise ConfigError(
                f"the value changes what '{self._name}' keeps between steps, so no checkpoint "
                "would load. Set it in the term's own config."
            )
        self._manager.set_term_cfg(self._name, self._original)

    def _state_layout(self) -> dict[str, tuple[int, ...]]:
        return {name: tuple(tensor.shape) for name, tensor in self._env.state.tensors.items()}


def _locate(env: ManagerBasedRLEnv, address: str) -> tuple[Manager[Any], str, list[str]]:
    """The manager, the name of its term, and the keys that lead to the setting within that."""
    section, *keys = address.removeprefix("task.").split(".")
    if section == "observations":
        return _locate_noise(env, keys)
    managers: dict[str, Manager[Any]] = {
        "commands": env.command_manager,
        "events": env.event_manager,
        "rewards": env.reward_manager,
        "terminations": env.termination_manager,
        "training_terminations": env.termination_manager,
    }
    if section not in managers or len(keys) < 2:
        raise ConfigError(
            f"address must lead to a setting under {', '.join(managers)} or observations, "
            f"as {_EXAMPLE} does. It is '{address}'."
        )
    return managers[section], keys[0], keys[1:]


def _locate_noise(env: ManagerBasedRLEnv, keys: list[str]) -> tuple[Manager[Any], str, list[str]]:
    if len(keys) < 4 or keys[1] != "terms" or keys[3] != "noise":
        raise ConfigError(
            "of an observation only the noise may change, since an export would miss the rest. "
            "Give an address that begins with observations.GROUP.terms.NAME.noise."
        )
    groups = env.observation_manager.groups
    if keys[0] not in groups:
        raise ConfigError(f"there is no observation group '{keys[0]}'. {suggest(keys[0], groups)}")
    if not groups[keys[0]].cfg.enable_corruption:
        raise ConfigError(
            f"it has no effect, because the group '{keys[0]}' adds no noise. "
            "Give the group `enable_corruption: true`."
        )
    return groups[keys[0]], keys[2], keys[3:]


def _is_numeric(value: ConfigValue) -> bool:
    if isinstance(value, Mapping):
        return all(map(_is_numeric, value.values()))
    if isinstance(value, list | tuple):
        return all(map(_is_numeric, value))
    return isinstance(value, int | float)
