"""`stop_at`: ending a run as soon as its policy is good enough."""

import logging
import math
from collections.abc import Callable
from pathlib import Path

from tenonlab.config.tree import Config
from tenonlab.env import ManagerBasedRLEnv
from tenonlab.managers.cfg import EvaluationCfg
from tenonlab.managers.metrics import METRIC_PREFIX
from tenonlab_rl.evaluation import Evaluator, Policy
from tenonlab_rl.ranks import Ranks
from tenonlab_rl.reporting import Totals, means, pooled
from tenonlab_rl.seeds import derive_seed

_log = logging.getLogger("tenonlab")
_MARGIN = 0.25  # Exploration noise makes a policy look worse in training than it is.
_STEPS_PER_CHECKED_STEP = (
    3  # Training after a failed check, so that checks take a quarter of the steps at most.
)


class Goal:
    """A value of the headline metric, confirmed on episodes that the final evaluation will not see.

    Each rank plays its share of a check's episodes, and all come to the same verdict.
    """

    def __init__(
        self, target: float, cfg: EvaluationCfg, config: Config, ranks: Ranks, dump_dir: Path
    ) -> None:
        self._dump_dir = dump_dir
        self._target, self._cfg, self._config, self._ranks = target, cfg, config, ranks
        self._evaluator: Evaluator | None = None

    def is_plausible(self, in_training: float | None) -> bool:
        return self._meets(in_training, _MARGIN * abs(self._target))

    def check(
        self, policy_factory: Callable[[ManagerBasedRLEnv], Policy], iteration: int
    ) -> tuple[bool, int]:
        """Whether the policy meets the goal, and if not, how many env steps to train before the next check."""
        if self._evaluator is None:
            seed = derive_seed(self._config.resolved["seed"], "stop_at")
            self._evaluator = Evaluator(
                self._config, math.ceil(self._cfg.episodes / self._ranks.size), seed
            )
            self._evaluator.env.guard.dump_dir = self._dump_dir
        env, rounds = self._evaluator.env, self._evaluator.rounds
        policy, steps_before = policy_factory(env), env.common_step_counter
        totals: Totals = {}
        for index in range(iteration * rounds, (iteration + 1) * rounds):
            totals = pooled(
                [totals, *self._ranks.gather(self._evaluator.play_round(policy, index).totals())]
            )
            if not (
                met := self._meets(
                    value := means(totals).get(f"{METRIC_PREFIX}{self._cfg.headline}")
                )
            ):
                break
        shown = "not measured" if value is None else f"{value:.3f}"
        _log.info("Iteration %d: %s is %s on fresh episodes.", iteration, self._cfg.headline, shown)
        steps = sum(self._ranks.gather((env.common_step_counter - steps_before) * env.num_envs))
        return met, _STEPS_PER_CHECKED_STEP * steps

    def close(self) -> None:
        if self._evaluator is not None:
            self._evaluator.env.close()

    def _meets(self, value: float | None, margin: float = 0.0) -> bool:
        if value is None:
            return False
        return (
            value <= self._target + margin
            if self._cfg.lower_is_better
            else value >= self._target - margin
        )
