"""The inner loop's config, from the policy's manifest and the term's `low_level_*` parameters."""

import math
from collections.abc import Sequence
from dataclasses import asdict, replace

from tenonlab import mdp
from tenonlab.base.errors import BadKeyError, ConfigError
from tenonlab.base.manifest import CommandInfo, Manifest
from tenonlab.base.names import suggest
from tenonlab.base.origin import current_origin
from tenonlab.base.schema import CallCfg, ConfigData, ConfigValue, Range, convert
from tenonlab.base.trust import refuse_untrusted_names
from tenonlab.env import ManagerBasedRLEnv
from tenonlab.sim import sensors
from tenonlab.sim.cfg import ComponentCfg

CommandRanges = dict[str, list[Range]]
"""For each command, the [low, high] of each of its values."""

_ISAAC_LAB_COMMANDS: CommandRanges = {"base_velocity": [(-1.0, 1.0)] * 3}
_OBSERVATION_KEYS = ("func", "params", "noise", "clip", "scale", "delay", "history_length")
_RANGE_TOLERANCE = 1e-6  # In the command's unit.


def observations_cfg(manifest: Manifest, trusted_modules: Sequence[str]) -> ConfigData:
    """The config of one group that joins all the groups that the policy read."""
    terms: ConfigData = {}
    for term in manifest.observations:
        name = f"{term.group}_{term.name}" if term.name in terms else term.name
        terms[name] = {key: getattr(term, key) for key in _OBSERVATION_KEYS}
    _require_trusted(terms, trusted_modules)
    return {"terms": terms, "enable_corruption": True}


def actions_cfg(manifest: Manifest, trusted_modules: Sequence[str]) -> ConfigData:
    """The config of the action terms that the policy drove, by name."""
    terms = {term.name: {"func": term.func, "params": term.params} for term in manifest.actions}
    _require_trusted(terms, trusted_modules)
    return terms


def sensors_cfg(
    manifest: Manifest, trusted_modules: Sequence[str], key: str
) -> dict[str, ComponentCfg]:
    """The config of the sensors that the policy read, by name."""
    terms = {name: asdict(sensor) for name, sensor in manifest.sensors.items()}
    _require_trusted(terms, trusted_modules)
    return convert(terms, dict[str, ComponentCfg], f"{key}.sensors")


def action_terms(cfg: ConfigData, key: str) -> dict[str, CallCfg]:
    """`low_level_actions` is one term, as in Isaac Lab, or several by name."""
    if "func" in cfg:
        return {"action": convert(cfg, CallCfg, key)}
    return convert(cfg, dict[str, CallCfg], key)


def decimation(
    env: ManagerBasedRLEnv, manifest: Manifest | None, given: int | None, key: str
) -> int:
    """Physics substeps per call of the policy: as in training, or else as `given` at `key`."""
    if manifest is None:
        substeps = given or 0
    else:
        substeps = _substeps_at(manifest.control_rate, env.physics_dt)
        if given not in (None, substeps):
            raise BadKeyError(
                key,
                f"the policy was trained at {manifest.control_rate:g} Hz. "
                f"Set this to {substeps}, or to null.",
            )
    if substeps < 1:
        raise BadKeyError(key, f"must be above 0, and is {substeps}.")
    outer_substeps = round(env.step_dt / env.physics_dt)
    if outer_substeps % substeps:
        raise BadKeyError(
            "task.decimation",
            f"must be a multiple of {substeps}, the low-level policy's decimation.",
        )
    return substeps


def commands(manifest: Manifest | None, given: CommandRanges | None, key: str) -> list[CommandInfo]:
    """The commands of the policy's training, with any narrower ranges `given` at `key`."""
    infos: dict[str, CommandInfo] = {}
    if manifest is not None:
        infos = {info.name: info for info in manifest.commands}
    elif not given:
        given = _ISAAC_LAB_COMMANDS

    for name, ranges in (given or {}).items():
        command_key = f"{key}.{name}"
        if not ranges or any(low > high for low, high in ranges):
            raise BadKeyError(
                command_key, "expected a pair [low, high] for each value, with low <= high."
            )
        if manifest is None:
            infos[name] = CommandInfo(name=name, size=len(ranges), ranges=ranges)
        elif name in infos:
            infos[name] = _narrowed(infos[name], ranges, command_key)
        else:
            raise BadKeyError(
                command_key, f"the policy has no such command. {suggest(name, infos)}"
            )
    return list(infos.values())


def is_stock(func: str) -> bool:
    """Whether a dotted name is that of a stock term or sensor."""
    return any(
        func.replace(":", ".").startswith(f"{home.__name__}.") and short_name(func) in home.__all__
        for home in (mdp, sensors)
    )


def short_name(func: str) -> str:
    """A dotted name without its module."""
    return func.replace(":", ".").rpartition(".")[2]


def _substeps_at(rate: float, physics_dt: float) -> int:
    exact = 1 / (rate * physics_dt)
    if not math.isclose(round(exact), exact, rel_tol=1e-6):
        raise BadKeyError(
            "task.physics.timestep",
            f"the low-level policy runs at {rate:g} Hz. "
            f"Use a timestep that divides its {1 / rate:g} s.",
        )
    return round(exact)


def _narrowed(trained: CommandInfo, ranges: list[tuple[float, float]], key: str) -> CommandInfo:
    limits = trained.ranges or [(-math.inf, math.inf)] * trained.size
    if len(ranges) != trained.size or not all(map(_is_within, ranges, limits)):
        raise BadKeyError(key, f"give {trained.size} ranges within the trained ones, {limits}.")
    return replace(trained, ranges=ranges)


def _is_within(inner: tuple[float, float], outer: tuple[float, float]) -> bool:
    return outer[0] - _RANGE_TOLERANCE <= inner[0] and inner[1] <= outer[1] + _RANGE_TOLERANCE


def _require_trusted(node: ConfigValue, trusted_modules: Sequence[str]) -> None:
    """A file may choose among the stock terms. Only the user's config can name any other code."""
    if isinstance(node, dict):
        if isinstance(node.get("func"), str):
            _require_trusted_func(node["func"], trusted_modules)
        for child in node.values():
            _require_trusted(child, trusted_modules)
    elif isinstance(node, list):
        for child in node:
            _require_trusted(child, trusted_modules)


def _require_trusted_func(func: str, trusted_modules: Sequence[str]) -> None:
    if short_name(func) == "PreTrainedPolicyAction":
        raise ConfigError(
            "the policy drives another, whose file it may not choose. Give low_level_actions."
        )
    module = func.replace(":", ".").rpartition(".")[0]
    if not is_stock(func) and module not in trusted_modules:
        raise ConfigError(
            f"the policy's manifest names {func}, which is not a stock term. "
            f"If you trust that code, set trusted_modules=[{module}]."
        )
    # In a stored config, `trusted_modules` is the file's word and not the user's.
    refuse_untrusted_names({"low_level": {"func": func}}, current_origin())
