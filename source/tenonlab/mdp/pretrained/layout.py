"""From a manifest to the inner loop's config, and the check that a built inner loop is the one that was trained."""

import math
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

from tenonlab import mdp
from tenonlab.base.errors import ConfigError
from tenonlab.base.manifest import ActionInfo, Manifest, ObservationInfo

_TERM_KEYS = ("func", "params", "noise", "clip", "scale", "delay", "history_length")


def observations_cfg(manifest: Manifest, trusted_modules: Sequence[str]) -> dict[str, Any]:
    """The config of one group that joins all the groups that the policy read."""
    terms: dict[str, Any] = {}
    for term in manifest.observations:
        name = f"{term.group}_{term.name}" if term.name in terms else term.name
        terms[name] = {key: getattr(term, key) for key in _TERM_KEYS}
    _require_trusted(terms, trusted_modules)
    return {"terms": terms, "enable_corruption": True}


def actions_cfg(manifest: Manifest, trusted_modules: Sequence[str]) -> dict[str, Any]:
    terms = {term.name: {"func": term.func, "params": term.params} for term in manifest.actions}
    _require_trusted(terms, trusted_modules)
    return terms


def _require_trusted(node: Any, trusted_modules: Sequence[str]) -> None:
    """A file may choose among the stock terms. Only the user's config can have anything else imported or called."""
    if isinstance(node, dict) and isinstance(func := node.get("func"), str):
        module = func.replace(":", ".").rpartition(".")[0]
        if _short(func) == "PreTrainedPolicyAction":
            raise ConfigError(
                "the policy drives another, whose file it may not choose. Give low_level_actions."
            )
        if not _is_stock(func) and module not in trusted_modules:
            raise ConfigError(
                f"the policy's manifest names {func}, which is not a stock term. "
                f"If you trust that code, set trusted_modules=[{module}]."
            )
    for child in (
        node.values() if isinstance(node, dict) else node if isinstance(node, list) else ()
    ):
        _require_trusted(child, trusted_modules)


def _is_stock(func: str) -> bool:
    return func.replace(":", ".").startswith("tenonlab.mdp.") and _short(func) in mdp.__all__


def _short(func: str) -> str:
    return func.replace(":", ".").rpartition(".")[2]


def require_match(trained: Manifest, built: Manifest) -> None:
    """Refuse inputs or outputs that would mean something else than in training. Noise and delay may differ."""
    if problem := next(_differences(trained, built), None):
        raise ConfigError(problem)
    for name, was, now in _used_joints(trained, built):
        if not _same(*({**asdict(joint), "default_pos": 0} for joint in (was, now))):
            warnings.warn(
                f"The low-level policy was trained with other servos: {name} had {was}, and has {now}.",
                stacklevel=2,
            )
            return


def _differences(trained: Manifest, built: Manifest) -> Iterator[str]:
    cure = "Use the robot that it was trained on, and set {} to null or as in training."
    for problem in _output_differences(trained.actions, built.actions):
        yield f"{problem} {cure.format('low_level_actions')}"
    for problem in _input_differences(trained.observations, built.observations):
        yield f"{problem} {cure.format('low_level_observations')}"
    for name, was, now in _used_joints(trained, built):
        if not _same(was.default_pos, now.default_pos):
            yield (
                f"the default position of {name} was {was.default_pos:g} in training, and is {now.default_pos:g}. "
                "Give the robot the `joint_pos` that it was trained with."
            )


def _input_differences(
    trained: list[ObservationInfo], built: list[ObservationInfo]
) -> Iterator[str]:
    # A term may be renamed, or keep its name and be computed by the user's own function, such as an estimator.
    if len(trained) != len(built) or not all(
        _short(was.func) == _short(now.func) or (was.name == now.name and not _is_stock(now.func))
        for was, now in zip(trained, built, strict=True)
    ):
        yield f"the policy observes {_listed(trained)}, in that order, and is given {_listed(built)}."
    for was, now in zip(trained, built, strict=True):
        settings = [
            (key, getattr(was, key), getattr(now, key))
            for key in ("size", "history_length", "scale", "clip")
        ]
        if _short(was.func) == _short(now.func):
            settings.append(("the joints", was.joint_names, now.joint_names))
            # Selections are compared by the joints that they give.
            shared = [key for key in was.params if key in now.params and not key.endswith("_cfg")]
            settings += [(key, was.params[key], now.params[key]) for key in shared]
        for key, old, new in settings:
            if not _same(old, new):
                yield f"the observation '{now.name}' had {key} {old} in training, and has {new}."


def _output_differences(trained: list[ActionInfo], built: list[ActionInfo]) -> Iterator[str]:
    was, now = _columns(trained), _columns(built)
    if len(was) != len(now):
        yield f"the policy gives {len(was)} actions, and its action terms take {len(now)}."
    for index, (old, new) in enumerate(zip(was, now, strict=True)):
        for key in old | new:
            if not _same(old.get(key), new.get(key)):
                yield f"action {index} had {key} {old.get(key)} in training, and has {new.get(key)}."


def _columns(terms: list[ActionInfo]) -> list[dict[str, Any]]:
    """What each output does, whichever way the outputs are divided among terms."""
    return [
        {
            "joint" if key == "joint_names" else key: (
                value[index] if isinstance(value, list) and len(value) == term.size else value
            )
            for key, value in (term.mapping or {"func": term.func}).items()
        }
        for term in terms
        for index in range(term.size)
    ]


def _used_joints(trained: Manifest, built: Manifest) -> Iterator[tuple[str, Any, Any]]:
    """The name, and the record then and now, of each joint that the policy observes or drives."""
    used = {name for term in built.observations for name in term.joint_names or ()}
    used |= {name for term in built.actions for name in term.mapping.get("joint_names", ())}
    for entity, joints in built.joints.items():
        for name, was in trained.joints.get(entity, {}).items():
            if name in used and name in joints:
                yield name, was, joints[name]


def _listed(terms: list[ObservationInfo]) -> str:
    return "[" + ", ".join(f"{term.name} ({_short(term.func)})" for term in terms) + "]"


def _same(old: Any, new: Any) -> bool:
    """Equal, up to the rounding of float32."""
    if isinstance(old, dict) and isinstance(new, dict):
        return old.keys() == new.keys() and all(_same(old[key], new[key]) for key in old)
    if isinstance(old, list) and isinstance(new, list):
        return len(old) == len(new) and all(map(_same, old, new))
    if isinstance(old, int | float) and isinstance(new, int | float):
        return math.isclose(old, new, rel_tol=1e-6, abs_tol=1e-7)
    return old == new
