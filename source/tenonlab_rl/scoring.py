"""From an evaluation's episodes to its figures, which a fault must never improve.

A faulted episode was cut short, and its last step was repaired. As it stands it neither fell nor
strayed, and to leave it out would drop the very episodes that went worst. So it counts as the worst
outcome, wherever it is known which way is worse.
"""

import logging
import math

import torch
from torch import Tensor

from tenonlab.base.errors import RunError
from tenonlab.env import ManagerBasedRLEnv
from tenonlab.guard import Fault
from tenonlab.managers.cfg import TaskCfg
from tenonlab.managers.log import Log
from tenonlab.managers.metrics import METRIC_PREFIX

MEAN_REWARD = "mean_reward"
MOST_FAULTED = 0.1  # The share of the episodes above which their figures say nothing.

_log = logging.getLogger("tenonlab")


class Tally:
    """The episodes that an evaluation counts.

    Attributes:
        faults: What the guard reported meanwhile.
    """

    def __init__(self, env: ManagerBasedRLEnv) -> None:
        self._env = env
        self._names = [*env.metrics_manager.terms, MEAN_REWARD]
        self._sound = Log()
        # For each step at which episodes ended: (names, episodes) twice, and (episodes,).
        self._values: list[Tensor] = []
        self._counted: list[Tensor] = []
        self._faulted: list[Tensor] = []
        self.faults: list[Fault] = []

    @property
    def episodes(self) -> int:
        return sum(len(faulted) for faulted in self._faulted)

    @property
    def faulted_episodes(self) -> int:
        return sum(int(faulted.sum()) for faulted in self._faulted)

    def add(self, ended: Tensor, returns: Tensor) -> None:
        """Take the episodes of a mask, (num_envs,), before their reset.

        `returns` has each env's total reward, shape (1, num_envs).
        """
        metrics = self._env.metrics_manager
        faulted = self._env.guard.faulted
        sound = ended & ~faulted
        metrics.report(self._sound, sound)
        self._sound.add([METRIC_PREFIX + MEAN_REWARD], returns, sound)

        values = [metrics.get_term(name) for name in metrics.terms]
        counted = [metrics.counted(name, sound) for name in metrics.terms]
        self._values.append(torch.stack([*values, returns[0]])[:, ended].cpu())
        self._counted.append(torch.stack([*counted, sound])[:, ended].cpu())
        self._faulted.append(faulted[ended].cpu())
        if self._faulted[-1].any():
            self.faults += self._env.guard.drain()

    def merge(self, other: "Tally") -> None:
        self._sound.merge(other._sound)
        self._values += other._values
        self._counted += other._counted
        self._faulted += other._faulted
        self.faults += other.faults

    def totals(self) -> dict[str, tuple[float, float]]:
        """The sum and the count behind each figure that has an episode, by its name."""
        sound_totals = self._sound.totals()
        faulted = torch.cat(self._faulted)
        totals = {}
        for name in self._names:
            if METRIC_PREFIX + name not in sound_totals:
                continue
            total, count = sound_totals[METRIC_PREFIX + name]
            lower = is_lower_better(self._env.cfg.task, name)
            if lower is not None and faulted.any():
                values, counted = self._column(name)
                stand_ins = _at_worst(values[faulted], values[counted], lower)
                total += float(stand_ins.sum())
                count += len(stand_ins)
            totals[name] = (total, count)
        return totals

    def means(self) -> dict[str, float | None]:
        totals = self.totals()
        means = {name: total / count for name, (total, count) in totals.items()}
        return {name: means.get(name) for name in self._names}

    def require_few_faults(self, who: str) -> None:
        """Raise if many episodes have faulted. `who` played them, such as "the policy"."""
        if not has_many_faults(self.faulted_episodes, self.episodes):
            return
        cause = f"The first: {self.faults[0]}." if self.faults else "The guard has named the cause."
        raise RunError(
            f"The evaluation has failed: {self.faulted_episodes} of {self.episodes} episodes of "
            f"{who} met a bad value, and {MOST_FAULTED:.0%} may. {cause} "
            f"Mend that source; its dumps are in {self._env.guard.dump_dir}"
        )

    def warn(self, who: str, names: list[str]) -> None:
        """Say what faults, and values that are not finite, have done to these figures."""
        task = self._env.cfg.task
        if self.faulted_episodes:
            message = (
                f"{self.faulted_episodes} of {self.episodes} episodes of {who} met a bad value, "
                "and count as the worst outcome."
            )
            unknown = [name for name in names if is_lower_better(task, name) is None]
            if unknown:
                message += (
                    f" They are left out of {', '.join(unknown)}, for want of knowing which way is "
                    f"worse: set task.metrics.{unknown[0]}.lower_is_better to true or false."
                )
            _log.warning("%s", message)
        for name in names:
            values, counted = self._column(name)
            bad = int((~values[counted].isfinite()).sum())
            if bad:
                _log.warning("%s", not_finite(name, f"{bad} of {self.episodes} episodes of {who}"))

    def _column(self, name: str) -> tuple[Tensor, Tensor]:
        """Each episode's value, and whether it is sound and counts towards the figure."""
        row = self._names.index(name)
        values = torch.cat([step[row] for step in self._values])
        return values.double(), torch.cat([step[row] for step in self._counted])


def has_many_faults(faulted: float, episodes: float) -> bool:
    """One alone is never many, unless it is all."""
    return faulted == episodes or faulted > max(1, MOST_FAULTED * episodes)


def is_lower_better(task: TaskCfg, name: str) -> bool | None:
    """Which way a figure improves, or None if the task does not say."""
    if name == MEAN_REWARD:
        return False
    metric = task.metrics[name]
    if metric.lower_is_better is not None:
        return metric.lower_is_better
    if name == task.evaluation.headline:
        return task.evaluation.lower_is_better
    if metric.func == "tenonlab.mdp.is_terminated":  # Stored runs have it, as `fall_rate`.
        return True
    return None


def not_finite(name: str, where: str) -> str:
    """The warning for a figure that is NaN or infinite."""
    return f"{name} is NaN or infinite in {where}, so it has no mean. Mend its term."


def _at_worst(faulted: Tensor, sound: Tensor, lower_is_better: bool) -> Tensor:
    """The faulted episodes' values, each made at least as bad as the worst sound one."""
    if ((sound == 0) | (sound == 1)).all():  # A rate has a worst outcome, even if none had it.
        sound = torch.tensor([0.0, 1.0])
    worst = float(sound.max() if lower_is_better else sound.min())
    if not math.isfinite(worst):
        return torch.full_like(faulted, worst)
    own = faulted.nan_to_num(worst, worst, worst)
    return own.clamp(min=worst) if lower_is_better else own.clamp(max=worst)
