"""The training loop. All ranks run it in step, and rank 0 alone writes."""

import logging
import time
from collections import deque
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from tenonlab.base.errors import RunError, TenonError
from tenonlab.config.tree import Config
from tenonlab.managers.metrics import METRIC_PREFIX
from tenonlab_rl.cfg import RunCfg
from tenonlab_rl.checkpoint import write_checkpoint
from tenonlab_rl.goal import Goal
from tenonlab_rl.learner import EPISODE_LENGTH, REWARD, Learner
from tenonlab_rl.policy import ActorPolicy
from tenonlab_rl.profiling import TrainingProfile
from tenonlab_rl.ranks import Ranks
from tenonlab_rl.reporting import Display, Totals, means, open_writer, pooled
from tenonlab_rl.run_folder import FAULTS, checkpoint_path, find_checkpoint
from tenonlab_rl.signals import Interrupted, deferred_signals
from tenonlab_rl.warm_start import Tutor

_log = logging.getLogger("tenonlab")
_RECENT_EPISODES = 100


@dataclass
class Progress:
    """How far a run has come. Checkpoints carry it."""

    iterations: int = 0
    env_steps: int = 0
    train_seconds: float = 0.0
    faults: int = 0
    goal_reached: bool = False
    next_check: int = 0
    """The env step before which the goal is not checked again."""
    curves: dict[str, list[tuple[int, float, float]]] = field(default_factory=dict)
    """For a few log keys, the env step, the sum and the count of each iteration in which episodes ended."""

    def recent(self, key: str) -> float | None:
        """A curve's mean over the last hundred episodes or so."""
        total = count = 0.0
        for _, more, episodes in reversed(self.curves.get(key, [])):
            total, count = total + more, count + episodes
            if count >= _RECENT_EPISODES:
                break
        return total / count if count else None

    def summary(self, stop_at: float | None) -> dict[str, Any]:
        summary = {
            key: getattr(self, key)
            for key in ("iterations", "env_steps", "train_seconds", "faults")
        }
        if stop_at is not None:
            when = round(self.train_seconds, 3) if self.goal_reached else None
            summary |= {
                "stop_at": stop_at,
                "stop_at_reached": self.goal_reached,
                "stop_at_seconds": when,
            }
        return summary


class Loop:
    def __init__(
        self,
        learner: Learner,
        progress: Progress,
        folder: Path,
        config: Config,
        own: Config,
        cfg: RunCfg,
        ranks: Ranks,
    ) -> None:
        self._learner, self._progress, self._folder = learner, progress, folder
        self._config, self._cfg, self._ranks = config, cfg, ranks
        self._steps = cfg.agent.num_steps_per_env * cfg.num_envs * ranks.size
        evaluation = learner.env.cfg.task.evaluation
        dumps = learner.env.guard.dump_dir = (
            folder / FAULTS / ("" if ranks.leads else f"rank_{ranks.rank}")
        )
        self._goal = (
            None if cfg.stop_at is None else Goal(cfg.stop_at, evaluation, own, ranks, dumps)
        )
        self._headline = METRIC_PREFIX + evaluation.headline if evaluation.headline else REWARD
        if evaluation.headline not in learner.env.metrics_manager.terms:
            self._headline = REWARD
        self._shown = (
            {self._headline.removeprefix(METRIC_PREFIX): self._headline}
            if self._headline != REWARD
            else {}
        )
        self._shown["reward"] = REWARD
        self._curves = [REWARD, EPISODE_LENGTH, self._headline]
        self._speeds: deque[float] = deque(maxlen=10)
        self._profile = (
            TrainingProfile(learner, folder / "profile.txt")
            if cfg.profile and ranks.leads
            else None
        )

    def run(self) -> None:
        progress, cfg = self._progress, self._cfg
        with ExitStack() as stack:
            signals = stack.enter_context(deferred_signals())
            if self._ranks.leads:
                self._config.save(self._folder / "config.yaml")
                (self._folder / FAULTS).mkdir(exist_ok=True)
            self._save()
            if self._goal:
                stack.enter_context(closing(self._goal))
            if self._ranks.leads:
                writer = open_writer(
                    cfg.agent, self._folder, self._config.resolved, progress.iterations
                )
                self._writer = stack.enter_context(writer)
                name = (
                    self._folder.name
                    if cfg.run_dir or cfg.resume
                    else self._learner.env.cfg.task.name
                )
                self._display = stack.enter_context(
                    Display(name, progress.iterations, cfg.max_iterations)
                )
            while not self._finished:
                started = time.perf_counter()
                if self._profile:
                    self._profile.run(self._iterate)
                else:
                    self._iterate()
                self._check_goal()
                progress.train_seconds += time.perf_counter() - started
                received = [
                    number for numbers in self._ranks.gather(list(signals)) for number in numbers
                ]
                if received or self._finished or progress.iterations % cfg.agent.save_interval == 0:
                    self._save()
                if received:
                    said = f"Stopped and saved at iteration {progress.iterations}. {self._how_to_continue}"
                    raise Interrupted(said, received[0])

    @property
    def _finished(self) -> bool:
        return self._progress.goal_reached or self._progress.iterations >= self._cfg.max_iterations

    @property
    def _how_to_continue(self) -> str:
        return f"Continue with resume={self._folder}"

    def _iterate(self) -> None:
        started, done, anneal = time.perf_counter(), self._progress.iterations, self._cfg.anneal
        tutor = self._learner.tutor if done < self._cfg.warm_start.iterations else None
        if anneal.iterations > 0:
            first = self._cfg.agent.actor["distribution_cfg"].get("init_std", 1.0)
            self._learner.set_noise(
                first + (anneal.final_std - first) * min(done / anneal.iterations, 1.0)
            )
        totals = self._collect(tutor)
        collected = time.perf_counter()
        try:
            statistics = self._learner.update(tutor)
        except RunError as error:
            raise RunError(
                f"{error} The last good checkpoint is {find_checkpoint(self._folder)}"
            ) from None
        learnt = time.perf_counter()
        self._progress.iterations += 1
        self._progress.env_steps += self._steps
        if self._learner.tutor and self._progress.iterations >= self._cfg.warm_start.iterations:
            self._learner.tutor.lessons.clear()  # Or every later checkpoint would carry them.
        for key in dict.fromkeys(self._curves):
            if key in totals:
                self._progress.curves.setdefault(key, []).append(
                    (self._progress.env_steps, *totals[key])
                )
        totals |= pooled(
            self._ranks.gather({key: (value, 1.0) for key, value in statistics.items()})
        )
        if self._ranks.leads:
            self._report(totals, collected - started, learnt - collected)

    def _collect(self, tutor: Tutor | None) -> Totals:
        """The statistics of all ranks' rollouts. If any rank's guard stops the run, nothing is learnt from them."""
        try:
            own: Any = self._learner.collect(tutor).totals()
        except TenonError as error:
            own = error
        self._progress.faults = sum(self._ranks.gather(self._learner.env.guard.faults))
        try:
            return pooled(self._ranks.gather(own))
        except TenonError as error:
            self._save()
            _log.warning(
                "Stopped and saved at iteration %d. %s",
                self._progress.iterations,
                self._how_to_continue,
            )
            raise error from None

    def _report(self, totals: Totals, collecting: float, learning: float) -> None:
        self._speeds.append(collecting + learning)
        performance = {
            "Performance/steps_per_second": self._steps / (collecting + learning),
            "Performance/collection_time": collecting,
            "Performance/learning_time": learning,
        }
        for key, value in (means(totals) | performance).items():
            self._writer.add_scalar(key, value, self._progress.iterations)
        figures = {name: self._progress.recent(key) for name, key in self._shown.items()}
        self._display.show(
            self._progress.iterations, self._steps * len(self._speeds) / sum(self._speeds), figures
        )

    def _check_goal(self) -> None:
        progress, goal = self._progress, self._goal
        if (
            goal
            and progress.env_steps >= progress.next_check
            and goal.is_plausible(progress.recent(self._headline))
        ):
            policy = partial(
                ActorPolicy, cfg=self._cfg.agent, weights=self._learner.actor.state_dict()
            )
            progress.goal_reached, wait = goal.check(policy, progress.iterations)
            progress.next_check = progress.env_steps + wait

    def _save(self) -> None:
        if self._profile:
            self._profile.report()
        states = self._ranks.gather(self._learner.rank_state())
        if self._ranks.leads:
            contents = self._learner.ppo.save() | {
                "progress": vars(self._progress),
                "ranks": states,
            }
            write_checkpoint(
                checkpoint_path(self._folder, self._progress.iterations), self._config, contents
            )
