"""The trained policy that a student imitates, as far as the student's run needs it."""

import re
from pathlib import Path
from typing import Self

from torch import Tensor

from tenonlab.base.errors import BadKeyError
from tenonlab.base.notices import warn_once
from tenonlab.base.origin import Origin
from tenonlab.base.schema import CallCfg, ConfigData
from tenonlab.base.trust import refuse_untrusted_names
from tenonlab.config.references import literal, value_at
from tenonlab.config.tree import Config
from tenonlab.managers.describe import scene_names_in
from tenonlab_rl.agent_cfg import cnn_per_group, without_null_cnn
from tenonlab_rl.checkpoint import Checkpoint, SavedTeacher

KEY = "distillation.teacher"
_GROUP_PREFIX = "teacher_"


class Teacher:
    """Each checkpoint of the student holds it whole, so its own run may be moved or go on.

    Args:
        saved: Its network and weights, and the observation groups and sensors that it reads.
        path: The checkpoint that they come from.
        student: The student's config, which says whether that file is trusted.
    """

    def __init__(self, saved: SavedTeacher, path: Path, student: Config) -> None:
        task = {"observations": saved["observations"], "sensors": saved["sensors"]}
        _require_trusted({"agent": {"actor": saved["model"]}, "task": task}, path, student)
        self.saved = saved
        self.path = path

    @classmethod
    def from_run(cls, name: str, student: Config) -> Self:
        """The policy of a checkpoint, or of a run folder's newest."""
        checkpoint = Checkpoint(name, KEY)
        config = checkpoint.config.with_trust(student.origin.trust).resolved
        task = config["task"]
        groups = {
            name: task["observations"][name] for name in config["agent"]["obs_groups"]["actor"]
        }
        _require_trusted({"task": {"observations": groups}}, checkpoint.path, student)
        with Origin(stored_in=checkpoint.path).in_force():
            sensors, commands = _inputs_of(groups, task)
        _require_same_actions(task, student.resolved["task"], checkpoint.path)
        _warn_of_differences(task, student.resolved["task"], sensors, commands, checkpoint.path)

        # Noise would only blur its labels.
        clean = {name: group | {"enable_corruption": False} for name, group in groups.items()}
        # A CNN's encoders go by the names of their groups.
        model = without_null_cnn(config["agent"]["actor"])
        if encoders := cnn_per_group(model.get("cnn_cfg") or {}):
            model = model | {"cnn_cfg": _renamed(encoders)}
        weights = {
            re.sub(r"^cnns\.", f"cnns.{_GROUP_PREFIX}", key): value
            for key, value in checkpoint.contents["actor_state_dict"].items()
        }
        saved = SavedTeacher(
            model=model, weights=weights, observations=_renamed(clean), sensors=sensors
        )
        return cls(saved, checkpoint.path, student)

    @property
    def model(self) -> ConfigData:
        """Its `agent.actor`."""
        return self.saved["model"]

    @property
    def weights(self) -> dict[str, Tensor]:
        return self.saved["weights"]

    @property
    def obs_groups(self) -> list[str]:
        """Their names in the student's env."""
        return list(self.saved["observations"])

    def with_observations(self, student: Config) -> Config:
        """The student's config, with the teacher's groups and the sensors that they need."""
        task = student.resolved["task"]
        for group in self.obs_groups:
            if task["observations"].get(group):
                problem = "a distillation needs this name for its teacher. Rename the group."
                raise BadKeyError(f"task.observations.{group}", problem)
        sensors = {
            name: sensor
            for name, sensor in self.saved["sensors"].items()
            if not value_at(task, ["scene", "components", name])
        }
        added = {"task.observations": self.saved["observations"]}
        if sensors:
            added["task.scene.components"] = sensors
        return student.merge(literal(added))


def _require_trusted(data: ConfigData, path: Path, student: Config) -> None:
    refuse_untrusted_names(data, Origin(stored_in=path, trust=student.origin.trust))


def _renamed(by_group: ConfigData) -> ConfigData:
    return {_GROUP_PREFIX + group: value for group, value in by_group.items()}


def _inputs_of(groups: ConfigData, task: ConfigData) -> tuple[ConfigData, list[str]]:
    """The configs of the sensors that some groups name, and the names of their commands."""
    components = _present(task["scene"].get("components"))
    sensors: ConfigData = {}
    commands = []
    for group_name, group in groups.items():
        for name, term in _present(group["terms"]).items():
            call = CallCfg(func=term["func"], params=term.get("params") or {})
            _, params = call.bind(f"{KEY}: task.observations.{group_name}.terms.{name}")
            sensors |= {key: components[key] for key in scene_names_in(params) if key in components}
            if "command_name" in params:
                commands.append(params["command_name"])
    return sensors, commands


def _require_same_actions(teacher: ConfigData, student: ConfigData, path: Path) -> None:
    own, wanted = (
        ", ".join(f"{name} ({term['func']})" for name, term in _present(task["actions"]).items())
        for task in (teacher, student)
    )
    if own != wanted:
        raise BadKeyError(
            KEY,
            f"{path} acts through {own}, and this task through {wanted}. Name a run that has the "
            "same task.actions, in the same order.",
        )


def _warn_of_differences(
    teacher: ConfigData, student: ConfigData, sensors: ConfigData, commands: list[str], path: Path
) -> None:
    keys = [f"actions.{name}" for name in _present(student["actions"])]
    keys += [f"commands.{name}.params" for name in dict.fromkeys(commands)]
    keys += ["decimation", "physics.timestep"]
    changed = [key for key in keys if _at(teacher, key) != _at(student, key)]
    if changed:
        warn_once(
            f"The teacher in {path} was trained with another task.{', task.'.join(changed)}. "
            "Its actions may be wrong here."
        )
    for name, sensor in sensors.items():
        if _at(student, f"scene.components.{name}") not in (None, sensor):
            warn_once(
                f"The teacher in {path} reads task.scene.components.{name}, and was trained with "
                "another. To leave it its own, give the student's sensor a new name."
            )


def _at(task: ConfigData, key: str) -> object:
    return value_at(task, key.split("."))


def _present(table: ConfigData | None) -> ConfigData:
    return {name: entry for name, entry in (table or {}).items() if entry}
