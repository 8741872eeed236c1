"""`stop_at`: ending a run as soon as its policy is good enough."""

import logging
import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from tenonlab.config.tree import Config
from tenonlab.env import ManagerBasedRLEnv
from tenonlab.managers.cfg import EvaluationCfg
from tenonlab_rl.evaluation import Evaluator, Policy
from tenonlab_rl.scoring import has_many_faults
from tenonlab_rl.seeds import derive_seed
from tenonlab_rl.training.ranks import Ranks
from tenonlab_rl.training.saving import Saver
from tenonlab_rl.training.statistics import Totals, means, pooled

TRAINING_MARGIN = 0.25  # Of the target. Exploration noise makes a policy look worse than it is.
TRAINING_STEPS_PER_CHECKED_STEP = 3  # So that checks take a quarter of all steps at most.
_FAULTED = "faulted_episodes"

_log = logging.getLogger("tenonlab")


class Verdict(NamedTuple):
    reached: bool
    steps_until_next_check: int


class Goal:
    """A value of the headline metric, confirmed on episodes that the final evaluation never sees.

    Each rank plays its share of a check's episodes, and all come to the same verdict.

    Args:
        target: The value of `stop_at`.
        cfg: The task's evaluation, which names the metric and the number of episodes.
        config: This rank's config.
        ranks: The processes that check together.
        dump_dir: Where the guard dumps a fault of the checks.
        saver: Saves the run if a term raises in a check.
    """

    def __init__(
        self,
        target: float,
        cfg: EvaluationCfg,
        config: Config,
        ranks: Ranks,
        dump_dir: Path,
        saver: Saver,
    ) -> None:
        self._target = target
        self._cfg = cfg
        self._config = config
        self._ranks = ranks
        self._dump_dir = dump_dir
        self._saver = saver
        self._evaluator: Evaluator | None = None  # Built at the first check, which may never come.

    def is_plausible(self, value_in_training: float | None) -> bool:
        """Whether the training episodes are near enough to the target to be worth a check."""
        return self._is_met_by(value_in_training, TRAINING_MARGIN * abs(self._target))

    def check(self, make_policy: Callable[[ManagerBasedRLEnv], Policy], iteration: int) -> Verdict:
        """Play fresh episodes, and give up at the first round that leaves the mean short."""
        if self._evaluator is None:
            self._evaluator = self._saver.saving_on_error(self._build_evaluator)
        env = self._evaluator.env
        policy = self._saver.saving_on_error(partial(make_policy, env))
        steps_before = env.common_step_counter

        totals: Totals = {}
        first_round = iteration * self._evaluator.rounds
        for index in range(first_round, first_round + self._evaluator.rounds):
            play = partial(self._evaluator.play_round, policy, index)
            tally = self._saver.saving_on_error(play)
            own_totals = tally.totals() | {_FAULTED: (tally.faulted_episodes, tally.episodes)}
            totals = pooled([totals, *self._ranks.gather(own_totals)])
            is_measured = not has_many_faults(*totals[_FAULTED])
            value = means(totals).get(str(self._cfg.headline)) if is_measured else None
            if not self._is_met_by(value):
                break
        shown = "not measured" if value is None else f"{value:.3f}"
        faulted, episodes = totals[_FAULTED]
        if faulted:
            shown += f", with a fault in {faulted:.0f} of {episodes:.0f},"
        _log.info("Iteration %d: %s is %s on fresh episodes.", iteration, self._cfg.headline, shown)

        own_steps = (env.common_step_counter - steps_before) * env.num_envs
        checked_steps = sum(self._ranks.gather(own_steps))
        return Verdict(self._is_met_by(value), TRAINING_STEPS_PER_CHECKED_STEP * checked_steps)

    def close(self) -> None:
        if self._evaluator is not None:
            self._evaluator.env.close()

    def _build_evaluator(self) -> Evaluator:
        episodes = math.ceil(self._cfg.episodes / self._ranks.size)
        seed = derive_seed(self._config.resolved["seed"], "stop_at")
        evaluator = Evaluator(self._config, episodes, seed)
        evaluator.env.guard.dump_dir = self._dump_dir
        return evaluator

    def _is_met_by(self, value: float | None, margin: float = 0.0) -> bool:
        if value is None:
            return False
        if self._cfg.lower_is_better:
            return value <= self._target + margin
        return value >= self._target - margin
