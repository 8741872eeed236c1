"""The trained policy that a student imitates, as far as the student's run needs it."""

import re
from pathlib import Path
from typing import Self

from torch import Tensor

from tenonlab.base.errors import BadKeyError
from tenonlab.base.notices import warn_once
from tenonlab.base.origin import Origin
from tenonlab.base.schema import ConfigData
from tenonlab.base.trust import refuse_untrusted_names
from tenonlab.config.references import literal
from tenonlab.config.tree import Config
from tenonlab_rl.agent_cfg import cnn_per_group
from tenonlab_rl.checkpoint import Checkpoint, SavedTeacher

KEY = "distillation.teacher"
_GROUP_PREFIX = "teacher_"


class Teacher:
    """Each checkpoint of the student holds it whole, so its own run may be moved or go on.

    Args:
        saved: Its network, weights and observation groups.
        path: The checkpoint that they come from.
        student: The student's config, which says whether that file is trusted.
    """

    def __init__(self, saved: SavedTeacher, path: Path, student: Config) -> None:
        origin = Origin(stored_in=path, trust=student.origin.trust)
        names = {"agent": {"actor": saved["model"]}, "observations": saved["observations"]}
        refuse_untrusted_names(names, origin)
        self.saved = saved
        self.path = path

    @classmethod
    def from_run(cls, name: str, student: Config) -> Self:
        """The policy of a checkpoint, or of a run folder's newest."""
        checkpoint = Checkpoint(name, KEY)
        config = checkpoint.config.with_trust(student.origin.trust).resolved
        _require_same_actions(config["task"], student.resolved["task"], checkpoint.path)
        observations = {}
        for group in config["agent"]["obs_groups"]["actor"]:
            # Noise would only blur its labels.
            clean = config["task"]["observations"][group] | {"enable_corruption": False}
            observations[_GROUP_PREFIX + group] = clean
        # A CNN's encoders go by the names of their groups.
        model = config["agent"]["actor"]
        if encoders := cnn_per_group(model.get("cnn_cfg") or {}):
            renamed = {_GROUP_PREFIX + group: own for group, own in encoders.items()}
            model = model | {"cnn_cfg": renamed}
        weights = {
            re.sub(r"^cnns\.", f"cnns.{_GROUP_PREFIX}", key): value
            for key, value in checkpoint.contents["actor_state_dict"].items()
        }
        saved = SavedTeacher(model=model, observations=observations, weights=weights)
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
        """The student's config, with the groups that the teacher saw in its own training."""
        task = student.source["task"]
        for group in self.obs_groups:
            if task["observations"].get(group):
                problem = "a distillation needs this name for its teacher. Rename the group."
                raise BadKeyError(f"task.observations.{group}", problem)
        groups = task["observations"] | literal(self.saved["observations"])
        return student.with_source(student.source | {"task": task | {"observations": groups}})


def _require_same_actions(teacher: ConfigData, student: ConfigData, path: Path) -> None:
    rates = [1 / (task["decimation"] * task["physics"]["timestep"]) for task in (teacher, student)]
    own_terms = _action_terms(teacher)
    terms = _action_terms(student)
    if [term["func"] for term in own_terms.values()] != [term["func"] for term in terms.values()]:
        raise BadKeyError(
            KEY,
            f"{path} is a policy of task={teacher['name']}, whose action terms are not this "
            "task's. Name a run that has the same task.actions.",
        )
    differences = [f"task.actions.{name}" for name in terms if terms[name] != own_terms.get(name)]
    if f"{rates[0]:.4g}" != f"{rates[1]:.4g}":
        differences.append(f"control rate, {rates[0]:.4g} Hz")
    if differences:
        warn_once(
            f"The teacher in {path} was trained with another {' and '.join(differences)}. Its "
            "actions may mean something else here."
        )


def _action_terms(task: ConfigData) -> dict[str, ConfigData]:
    return {name: term for name, term in task["actions"].items() if term}
