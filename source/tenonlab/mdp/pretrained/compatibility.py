"""The check that a policy's inputs and outputs mean what they meant in its training.

It compares two manifests: `trained`, from the policy's file, and `built`, of the inner loop.
"""

import math
import re
import warnings
from collections.abc import Iterator
from dataclasses import asdict
from typing import NamedTuple

from tenonlab.base.errors import ConfigError
from tenonlab.base.manifest import ActionInfo, JointInfo, Manifest, ObservationInfo
from tenonlab.base.schema import ConfigData, ConfigValue
from tenonlab.mdp.pretrained.layout import is_stock, short_name

_ERRORS = re.compile("noise|bias|drift|delay|time_constant")  # Those of a sensor's keys may differ.


class _Joint(NamedTuple):
    name: str
    trained: JointInfo
    built: JointInfo


def require_match(trained: Manifest, built: Manifest) -> None:
    """Refuse other inputs or outputs, and warn of other servos. Noise and delay may differ."""
    problem = next(_differences(trained, built), None)
    if problem:
        raise ConfigError(problem)
    for joint in _used_joints(trained, built):
        then = _servo(joint.trained)
        now = _servo(joint.built)
        changed = [key for key in then if not _is_same(then[key], now[key])]
        if changed:
            had, has = (", ".join(f"{key}={each[key]}" for key in changed) for each in (then, now))
            warnings.warn(
                f"The low-level policy was trained with other servos: {joint.name} had {had}, and "
                f"has {has}. Choose the robot of its training, with robot=NAME.",
                stacklevel=2,
            )
            return


def _differences(trained: Manifest, built: Manifest) -> Iterator[str]:
    cure = "Use the robot that it was trained on, and set {} to null or as in training."
    for problem in _output_differences(trained.actions, built.actions):
        yield f"{problem} {cure.format('low_level_actions')}"
    for problem in _input_differences(trained.observations, built.observations):
        yield f"{problem} {cure.format('low_level_observations')}"
    yield from _sensor_differences(trained, built)
    for joint in _used_joints(trained, built):
        old = joint.trained.default_pos
        new = joint.built.default_pos
        if not _is_same(old, new):
            yield (
                f"the default position of {joint.name} was {old:g} in training, and is {new:g}. "
                "Give the robot the `joint_pos` that it was trained with."
            )


def _sensor_differences(trained: Manifest, built: Manifest) -> Iterator[str]:
    for name, new in built.sensors.items():
        old = trained.sensors.get(name)
        if old is None or short_name(old.func) != short_name(new.func):
            continue  # Another kind of sensor may stand in, as an estimator may for a term.
        for key, value in old.params.items():
            if not _ERRORS.search(key) and not _is_same(value, new.params.get(key, value)):
                yield (
                    f"the sensor '{name}' had {key} {value} in training, and has "
                    f"{new.params[key]}. Remove it from the scene, and the policy brings its own."
                )


def _input_differences(
    trained: list[ObservationInfo], built: list[ObservationInfo]
) -> Iterator[str]:
    if len(trained) != len(built) or not all(map(_is_same_term, trained, built)):
        yield (
            f"the policy observes {_listed(trained)}, in that order, and is given {_listed(built)}."
        )
        return
    for old_term, new_term in zip(trained, built, strict=True):
        for key, old, new in _comparable_settings(old_term, new_term):
            if not _is_same(old, new):
                yield (
                    f"the observation '{new_term.name}' had {key} {old} in training, and has {new}."
                )


def _is_same_term(old: ObservationInfo, new: ObservationInfo) -> bool:
    """A term may be renamed, or keep its name and be the user's own code, such as an estimator."""
    if short_name(old.func) == short_name(new.func):
        return True
    return old.name == new.name and not is_stock(new.func)


def _comparable_settings(
    old: ObservationInfo, new: ObservationInfo
) -> Iterator[tuple[str, ConfigValue, ConfigValue]]:
    """The name, old value and new value of each setting that must not have changed."""
    for key in ("size", "history_length", "scale", "clip"):
        yield key, getattr(old, key), getattr(new, key)
    if short_name(old.func) != short_name(new.func):
        return
    yield "the joints", old.joint_names, new.joint_names
    for key, value in old.params.items():
        # Selections have been compared above, by the joints that they give.
        if key in new.params and not key.endswith("_cfg"):
            yield key, value, new.params[key]


def _output_differences(trained: list[ActionInfo], built: list[ActionInfo]) -> Iterator[str]:
    old_outputs = _outputs(trained)
    new_outputs = _outputs(built)
    if len(old_outputs) != len(new_outputs):
        yield (
            f"the policy gives {len(old_outputs)} actions, "
            f"and its action terms take {len(new_outputs)}."
        )
        return
    for index, (old_output, new_output) in enumerate(zip(old_outputs, new_outputs, strict=True)):
        for key in old_output | new_output:
            old = old_output.get(key)
            new = new_output.get(key)
            if not _is_same(old, new):
                yield f"action {index} had {key} {old} in training, and has {new}."


def _outputs(terms: list[ActionInfo]) -> list[ConfigData]:
    """What each output does, whichever way the outputs are divided among terms."""
    outputs: list[ConfigData] = []
    for term in terms:
        outputs.extend(_output(term, index) for index in range(term.size))
    return outputs


def _output(term: ActionInfo, index: int) -> ConfigData:
    mapping = term.mapping or {"func": term.func}
    output = {}
    for key, value in mapping.items():
        name = "joint" if key == "joint_names" else key
        is_per_output = isinstance(value, list) and len(value) == term.size
        output[name] = value[index] if is_per_output else value
    return output


def _used_joints(trained: Manifest, built: Manifest) -> Iterator[_Joint]:
    """The joints that the policy observes or drives, and that both manifests describe."""
    used: set[str] = set()
    for observation in built.observations:
        used.update(observation.joint_names or ())
    for action in built.actions:
        used.update(action.mapping.get("joint_names", ()))
    for entity, built_joints in built.joints.items():
        for name, trained_joint in trained.joints.get(entity, {}).items():
            if name in used and name in built_joints:
                yield _Joint(name, trained_joint, built_joints[name])


def _servo(joint: JointInfo) -> ConfigData:
    return {key: value for key, value in asdict(joint).items() if key != "default_pos"}


def _listed(terms: list[ObservationInfo]) -> str:
    names = ", ".join(f"{term.name} ({short_name(term.func)})" for term in terms)
    return f"[{names}]"


def _is_same(old: ConfigValue, new: ConfigValue) -> bool:
    """Equal, up to the rounding of float32."""
    if isinstance(old, dict) and isinstance(new, dict):
        return old.keys() == new.keys() and all(_is_same(old[key], new[key]) for key in old)
    if isinstance(old, list) and isinstance(new, list):
        return len(old) == len(new) and all(map(_is_same, old, new))
    if isinstance(old, int | float) and isinstance(new, int | float):
        return math.isclose(old, new, rel_tol=1e-6, abs_tol=1e-7)
    return old == new
