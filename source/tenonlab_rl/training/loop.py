"""The training loop. All ranks run it in step, and the main rank alone writes."""

import logging
import math
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

from tenonlab.base.errors import RunError
from tenonlab.config.tree import Config
from tenonlab.env import ManagerBasedRLEnv
from tenonlab.managers.metrics import METRIC_PREFIX
from tenonlab_rl import outputs
from tenonlab_rl.cfg import RunCfg
from tenonlab_rl.learner import Learner
from tenonlab_rl.policy import ActorPolicy
from tenonlab_rl.run_folder import FAULTS, find_checkpoint, writing
from tenonlab_rl.scoring import not_finite
from tenonlab_rl.signals import Interrupted, deferred_signals
from tenonlab_rl.training.dagger import DAgger
from tenonlab_rl.training.goal import Goal
from tenonlab_rl.training.log_writer import open_writer
from tenonlab_rl.training.profiling import TrainingProfile
from tenonlab_rl.training.progress import Progress
from tenonlab_rl.training.ranks import Ranks
from tenonlab_rl.training.reporting import Display, Reporter
from tenonlab_rl.training.saving import Saver
from tenonlab_rl.training.statistics import EPISODE_LENGTH, REWARD, Totals, pooled

DEFAULT_INIT_STD = 1.0  # rsl_rl's

_log = logging.getLogger("tenonlab")


class Loop:
    """Iterates until `max_iterations` or `mastery`, the goal of `stop_at`, or a signal.

    Args:
        learner: In its first state.
        progress: How far the run has come. It is updated in place.
        saver: Writes the checkpoints of that learner and progress.
        own_config: This rank's config, with its own seed and device.
        cfg: The run's typed keys.
        ranks: The processes that train together.
    """

    def __init__(
        self,
        learner: Learner,
        progress: Progress,
        saver: Saver,
        own_config: Config,
        cfg: RunCfg,
        ranks: Ranks,
    ) -> None:
        self._learner = learner
        self._progress = progress
        self._saver = saver
        self._folder = saver.folder
        self._cfg = cfg
        self._ranks = ranks
        self._steps_per_iteration = cfg.agent.num_steps_per_env * cfg.num_envs * ranks.size
        self._headline = _headline_key(learner.env)
        self._reporter: Reporter | None = None
        self._keys_not_finite: set[str] = set()

        dump_dir = self._folder / FAULTS
        if not ranks.is_main:
            dump_dir /= f"rank_{ranks.rank}"
        learner.env.guard.dump_dir = dump_dir

        self._goal: Goal | None = None
        if cfg.stop_at is not None:
            evaluation = learner.env.cfg.task.evaluation
            self._goal = Goal(cfg.stop_at, evaluation, own_config, ranks, dump_dir, saver)

        self._profile: TrainingProfile | None = None
        if cfg.profile and ranks.is_main:
            self._profile = TrainingProfile(learner, self._folder / outputs.PROFILE)

    def run(self, is_unchanged: bool = False) -> None:
        """Train. `is_unchanged`: the run is resumed with the config and files that it had."""
        with ExitStack() as stack:
            signals = stack.enter_context(deferred_signals())
            if self._ranks.is_main:
                self._prepare_folder(keep_results=is_unchanged and self._is_finished)
            self._saver.take_snapshot()
            self._save()
            if self._goal:
                stack.callback(self._goal.close)
            if self._ranks.is_main:
                self._reporter = stack.enter_context(self._open_reporter())

            while not self._is_finished:
                started = time.perf_counter()
                if self._profile:
                    self._profile.run(self._iterate)
                else:
                    self._iterate()
                self._check_goal()
                self._progress.train_seconds += time.perf_counter() - started

                self._saver.take_snapshot()
                is_due = self._progress.iterations % self._cfg.agent.save_interval == 0
                if is_due or self._is_finished:
                    self._save()
                self._stop_if_signalled(signals)
            self._stop_if_signalled(signals)  # A finished run has had no iteration to notice one.
        if self._has_mastered:
            _log.info(
                "The task is mastered after %d iterations. For a longer run, set max_iterations.",
                self._progress.iterations,
            )

    @property
    def _is_finished(self) -> bool:
        is_at_limit = self._progress.iterations >= self._cfg.most_iterations
        return is_at_limit or self._progress.goal_reached or self._has_mastered

    @property
    def _has_mastered(self) -> bool:
        mastery = self._cfg.mastery
        if mastery is None or not self._cfg.ends_on_mastery:
            return False
        lower_is_better = self._learner.env.cfg.task.evaluation.lower_is_better
        return self._progress.shows_mastery(self._headline, mastery, lower_is_better)

    @property
    def _is_in_warm_start(self) -> bool:
        return self._progress.iterations < self._cfg.warm_start.iterations

    def _prepare_folder(self, keep_results: bool) -> None:
        with writing(self._folder):
            if not keep_results:  # Now, since a run that is killed cannot do it later.
                outputs.remove_results(self._folder)
            self._saver.config.save(self._folder / outputs.CONFIG)
            (self._folder / FAULTS).mkdir(exist_ok=True)

    def _iterate(self) -> None:
        started = time.perf_counter()
        dagger = self._learner.dagger if self._is_in_warm_start else None
        self._anneal_noise()
        self._learner.begin_iteration(self._progress.iterations / self._cfg.most_iterations)
        totals = self._collect(dagger)
        collected = time.perf_counter()
        statistics = self._update(dagger)
        updated = time.perf_counter()

        self._count_iteration(totals)
        if self._learner.dagger and not self._is_in_warm_start:
            self._learner.dagger.dataset.clear()  # Or every later checkpoint would carry it.

        own_statistics = {key: (value, 1.0) for key, value in statistics.items()}
        totals |= pooled(self._ranks.gather(own_statistics))
        if self._reporter:
            collection_time = collected - started
            with writing(self._folder):
                self._reporter.report(self._progress, totals, collection_time, updated - collected)

    def _anneal_noise(self) -> None:
        anneal = self._cfg.anneal
        if anneal.iterations > 0:
            init_std = self._cfg.agent.actor["distribution_cfg"].get("init_std", DEFAULT_INIT_STD)
            fraction = min(self._progress.iterations / anneal.iterations, 1.0)
            self._learner.set_noise(init_std + (anneal.final_std - init_std) * fraction)

    def _collect(self, dagger: DAgger | None) -> Totals:
        """The statistics of all ranks' rollouts. If one rank's guard or term raises, all stop."""
        log = self._saver.saving_on_error(partial(self._learner.collect, dagger), is_rollout=True)
        self._progress.faults = sum(self._ranks.gather(self._learner.env.guard.faults))
        totals = pooled(self._ranks.gather(log.totals()))
        for key, (total, _) in totals.items():
            if not math.isfinite(total) and key not in self._keys_not_finite:
                self._keys_not_finite.add(key)
                if self._ranks.is_main:
                    where = f"an episode of iteration {self._progress.iterations + 1}"
                    _log.warning("%s", not_finite(key, where))
        return totals

    def _update(self, dagger: DAgger | None) -> dict[str, float]:
        try:
            return self._learner.update(dagger)
        except RunError as error:
            last_good = find_checkpoint(self._folder)
            raise RunError(f"{error} The last good checkpoint is {last_good}") from None

    def _count_iteration(self, totals: Totals) -> None:
        progress = self._progress
        progress.iterations += 1
        progress.env_steps += self._steps_per_iteration
        for key in dict.fromkeys([REWARD, EPISODE_LENGTH, self._headline]):
            if key in totals:
                total, count = totals[key]
                progress.curves.setdefault(key, []).append((progress.env_steps, total, count))

    def _check_goal(self) -> None:
        progress = self._progress
        if self._goal is None or progress.env_steps < progress.next_check:
            return
        if not self._goal.is_plausible(progress.recent_mean(self._headline)):
            return
        weights = self._learner.policy_weights()
        make_policy = partial(ActorPolicy, cfg=self._cfg.agent, weights=weights)
        verdict = self._goal.check(make_policy, progress.iterations)
        progress.goal_reached = verdict.reached
        progress.next_check = progress.env_steps + verdict.steps_until_next_check

    def _stop_if_signalled(self, own_signals: list[int]) -> None:
        """A signal to any rank stops them all."""
        for signals in self._ranks.gather(list(own_signals)):
            if signals:
                self._save()
                raise Interrupted(self._saver.stopped_message, signals[0])

    def _save(self) -> None:
        self._saver.save()
        if self._profile:
            with writing(self._folder):
                self._profile.report()

    @contextmanager
    def _open_reporter(self) -> Iterator[Reporter]:
        cfg = self._cfg
        done = self._progress.iterations
        user_named_the_folder = cfg.run_dir or cfg.resume
        name = self._folder.name if user_named_the_folder else self._learner.env.cfg.task.name
        resumed_at = done if cfg.resume else None
        with (
            open_writer(cfg.agent, self._folder, self._saver.config.resolved, resumed_at) as writer,
            Display(name, done, cfg.most_iterations) as display,
        ):
            yield Reporter(writer, display, self._headline, self._steps_per_iteration)


def _headline_key(env: ManagerBasedRLEnv) -> str:
    """The log key of the task's headline metric, or of the reward if it has none."""
    headline = env.cfg.task.evaluation.headline
    if headline and headline in env.metrics_manager.terms:
        return METRIC_PREFIX + headline
    return REWARD
