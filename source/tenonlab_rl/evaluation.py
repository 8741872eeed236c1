"""Evaluating a policy: whole episodes on seeds that training never uses, by the task's metrics."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Protocol, Self

import torch
from torch import Tensor

from tenonlab.base.errors import BadKeyError, ConfigError
from tenonlab.base.names import suggest
from tenonlab.base.progress import progress_bar
from tenonlab.base.schema import CallCfg
from tenonlab.config.build import make
from tenonlab.config.check import check
from tenonlab.config.compose import compose_from
from tenonlab.config.tree import Config
from tenonlab.env import EnvCfg, ManagerBasedRLEnv
from tenonlab.managers.cfg import TaskCfg
from tenonlab.managers.term import Term
from tenonlab.observer import Observer
from tenonlab_rl import run_folder
from tenonlab_rl.scoring import MEAN_REWARD, Tally
from tenonlab_rl.seeds import derive_seed

_MIN_ROUND_SIZE = 256  # envs. However few a run trains on, smaller rounds would only be slower.
_METHODS = {"watchers": ("begin", "step", "end"), "reports": ("observer",)}  # besides `write`

Policy = Callable[[ManagerBasedRLEnv], Tensor]
"""Gives every env's action, shape (num_envs, action_dim). It may have `reset(mask)`."""
Scores = dict[str, float | None]
"""Means over episodes, by the metric's name. A metric with nothing to average is None."""


class Watcher(Protocol):
    """What `watchers` may hold: an `Observer`, or any object with these three of its hooks.

    It is attached for each round of the policy. An episode counts from `begin` to the first step
    at which its env is done.
    """

    def begin(self, env: ManagerBasedRLEnv) -> None:
        """After a round's reset."""

    def step(self, env: ManagerBasedRLEnv) -> None:
        """After each step, before any reset."""

    def end(self, env: ManagerBasedRLEnv) -> None:
        """After the round's last step."""


class Report(Protocol):
    """What `task.evaluation.reports` may name. It follows the policy and each baseline."""

    def observer(self, baseline: str | None) -> Watcher:
        """One for the episodes of this baseline, or for None the policy's."""

    def write(self, env: ManagerBasedRLEnv, folder: Path, scores: Scores) -> None:
        """After all have played."""


def evaluate(
    config: Config,
    policy_factory: Callable[[ManagerBasedRLEnv], Policy],
    episodes: int | None = None,
    seed: int = 0,
    watchers: Sequence[Watcher] = (),
    *,
    overrides: Sequence[str] = (),
    dump_dir: Path | None = None,
    folder: Path | None = None,
) -> Scores:
    """Score a policy, and the task's baselines on the same episodes.

    Args:
        config: The config that the policy was trained under.
        policy_factory: Builds the policy, given the evaluation's env.
        episodes: The least number of episodes. None takes `task.evaluation.episodes`.
        seed: The episodes' seeds are derived from it, so a run's own seed is safe to give.
        watchers: Observers of the policy's episodes.
        overrides: Applied after those of `task.evaluation.overrides`.
        dump_dir: Where the dumps of faults go.
        folder: If given, the task's own observers and reports follow too, and write there.

    Returns:
        The mean of each metric, `mean_reward`, `<baseline>_<metric>` for what the baselines
        report, and the counts `episodes`, `evaluation_faults` and `faulted_episodes`. Then
        the `summary_entries()` of each scene component that has that method, and those of the
        observers that a component's `summary_observers()` makes to follow the policy.

    Raises:
        RunError: More than a tenth of the episodes met a bad value.
    """
    with Evaluator(config, episodes, derive_seed(seed, "evaluation"), overrides) as evaluator:
        env = evaluator.env
        if dump_dir:
            env.guard.dump_dir = dump_dir
        with env.building():
            policy = policy_factory(env)
            task_observers = _build_all(env, "watchers") if folder else []
            reports = _build_all(env, "reports") if folder else []

        components = env.scene.components.values()
        meters = [each for own in components for each in getattr(own, "summary_observers", list)()]

        results: Scores = {"episodes": evaluator.rounds * env.num_envs}
        recorders = [report.observer(None) for report in reports]
        observers = [*watchers, *task_observers, *meters, *recorders]
        tally = evaluator.play(policy, "the policy", observers)
        means = tally.means()
        tally.warn("the policy", list(means))
        results |= means
        for meter in meters:
            results |= meter.summary_entries()
        if folder:
            with run_folder.writing(folder):
                for observer in task_observers:
                    observer.write(env, folder)
        results |= evaluator.score_baselines(reports)
        results["evaluation_faults"] = env.guard.faults
        results["faulted_episodes"] = tally.faulted_episodes
        for component in components:
            # Settings that change what a score means.
            results |= getattr(component, "summary_entries", dict)()
        if folder:
            with run_folder.writing(folder):
                for report in reports:
                    report.write(env, folder, results)
        return results


def _build_all(env: ManagerBasedRLEnv, section: str) -> list[Any]:
    """The objects that this section of `task.evaluation` names."""
    cfgs: dict[str, CallCfg] = getattr(env.cfg.task.evaluation, section)
    key = f"task.evaluation.{section}"
    return [Term(env, cfg, f"{key}.{name}").instance for name, cfg in cfgs.items()]


def require_enough_episodes(cfg: EnvCfg, trained: ManagerBasedRLEnv, ranks: int = 1) -> None:
    """Refuse an evaluation whose rounds would have fewer envs than the scene needs.

    Args:
        cfg: As `evaluation_config` gives it.
        trained: The env that is to train, whose scene may need an env for each of its parts.
        ranks: How many processes share the episodes.
    """
    components = cfg.task.scene.components
    if any(components.get(name) != own for name, own in trained.cfg.task.scene.components.items()):
        return  # The evaluation has a scene of its own, perhaps with other parts.
    fewest_envs = trained.scene.blueprint.fewest_envs
    episodes = cfg.task.evaluation.episodes
    rounds, num_envs = _rounds_and_envs(math.ceil(episodes / ranks), cfg.num_envs)
    if num_envs < fewest_envs:
        raise BadKeyError(
            "task.evaluation.episodes",
            f"{episodes} makes rounds of {num_envs}, and each of the task's {fewest_envs} parts "
            f"needs an env. Raise it to {ranks * rounds * fewest_envs}.",
        )


def _rounds_and_envs(episodes: int, most_envs: int) -> tuple[int, int]:
    rounds = math.ceil(episodes / most_envs)
    return rounds, math.ceil(episodes / rounds)


def evaluation_config(config: Config, overrides: Sequence[str] = ()) -> tuple[Config, EnvCfg]:
    """The config of the env that evaluates a policy trained under `config`.

    Args:
        config: The training config.
        overrides: Applied after those of `task.evaluation.overrides`.

    Returns:
        The config, which has no curriculum, and its checked form.
    """
    try:
        num_envs = max(config.resolved["num_envs"], _MIN_ROUND_SIZE)
        section = config.resolved["task"].get("evaluation") or {}
        task_overrides = section.get("overrides") or []
        changed = config.merge({"task.curriculum": None, "num_envs": num_envs})
        changed = compose_from(changed.override(*task_overrides), overrides)
        cfg = check(changed)
    except (ConfigError, TypeError) as error:
        # If the config passes without the task's own overrides, the mistake is in those.
        check(compose_from(config, overrides))
        raise BadKeyError("task.evaluation.overrides", str(error)) from None
    _check_metric_names(cfg.task)
    _check_task_observers(cfg.task)
    if cfg.task.skill_exporter:
        cfg.task.skill_exporter.bind("task.skill_exporter")
    return changed, cfg


class Evaluator:
    """An env for scoring policies, which plays in rounds.

    Each env gives its first episode of a round and no other. Counting episodes as they end would
    favour short ones.
    """

    def __init__(
        self, config: Config, episodes: int | None, seed: int, overrides: Sequence[str] = ()
    ) -> None:
        config, cfg = evaluation_config(config, overrides)
        if episodes is None:
            episodes = cfg.task.evaluation.episodes
        if episodes < 1:
            raise BadKeyError("episodes", f"must be above 0, and is {episodes}.")
        self._seed = seed
        self.rounds, num_envs = _rounds_and_envs(episodes, cfg.num_envs)
        self.env = make(config.merge({"seed": seed, "num_envs": num_envs}), auto_reset=False)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.env.close()

    def play(self, policy: Policy, who: str, watchers: Sequence[Watcher] = ()) -> Tally:
        """Play every round, and raise if many episodes fault. `who` is for messages."""
        tally = Tally(self.env)
        steps = self.rounds * self.env.max_episode_length
        with progress_bar(f"Evaluating {who}", steps) as advance:
            for index in range(self.rounds):
                tally.merge(self.play_round(policy, index, watchers, advance))
        tally.require_few_faults(who)
        return tally

    def score_baselines(self, reports: Sequence[Report] = ()) -> Scores:
        """What the task's baselines report, as `<baseline>_<metric>`."""
        results: Scores = {}
        for name, cfg in self.env.cfg.task.evaluation.baselines.items():
            if not cfg.report:
                continue
            with self.env.building():
                baseline = _TermPolicy(Term(self.env, cfg, f"task.evaluation.baselines.{name}"))
            who = f"the {name} baseline"
            tally = self.play(baseline, who, [report.observer(name) for report in reports])
            tally.warn(who, cfg.report)
            scores = tally.means()
            for metric in cfg.report:
                results[f"{name}_{metric}"] = scores[metric]
        return results

    def play_round(
        self,
        policy: Policy,
        index: int,
        watchers: Sequence[Watcher] = (),
        advance: Callable[[float], object] = lambda steps: None,
    ) -> Tally:
        """Play one episode in each env.

        Args:
            policy: What acts.
            index: The round's number. Its episodes depend on that alone, not on earlier rounds.
            watchers: Observers of the episodes.
            advance: Is told how many steps have been made, for a progress bar.

        Returns:
            The episodes' metrics and rewards.
        """
        env = self.env
        seed = derive_seed(self._seed, index)
        observers = [_as_observer(watcher) for watcher in watchers]
        gpus = [env.device] if env.device.type == "cuda" else []
        # A user's term or policy may draw from Torch's generator, which is also the learner's.
        with torch.inference_mode(), torch.random.fork_rng(gpus):
            torch.manual_seed(seed)
            env.reset(seed=seed)
            _reset_policy(policy, torch.ones(env.num_envs, dtype=torch.bool, device=env.device))
            with env.observed_by(*observers):
                tally = self._play_first_episodes(policy, advance)
            env.poll_finite_validation()
        return tally

    def _play_first_episodes(self, policy: Policy, advance: Callable[[float], object]) -> Tally:
        env = self.env
        tally = Tally(env)
        running = torch.ones(env.num_envs, dtype=torch.bool, device=env.device)
        returns = torch.zeros(1, env.num_envs, device=env.device)
        for steps_left in reversed(range(env.max_episode_length)):
            _, reward, terminated, truncated, _ = env.step(policy(env))
            returns += reward
            advance(1)
            # A task without a time-out has its episodes cut at their nominal length.
            ended = (terminated | truncated) if steps_left else running
            if not ended.any():
                continue
            tally.add(ended & running, returns)
            running = running & ~ended
            if not running.any():
                advance(steps_left)
                break
            # Left alone, a fallen or broken env would go on being stepped as it is.
            env.reset(mask=ended)
            _reset_policy(policy, ended)
        return tally


class _TermPolicy:
    """A term as a policy: a term is called without its env, and a policy with it."""

    def __init__(self, term: Term) -> None:
        self._term = term

    def __call__(self, env: ManagerBasedRLEnv) -> Tensor:
        return self._term()

    def reset(self, mask: Tensor) -> None:
        self._term.reset(mask)


class _WatcherObserver(Observer):
    """Passes on the three hooks that a plain watcher has."""

    def __init__(self, watcher: Watcher) -> None:
        self._watcher = watcher

    def begin(self, env: ManagerBasedRLEnv) -> None:
        self._watcher.begin(env)

    def step(self, env: ManagerBasedRLEnv) -> None:
        self._watcher.step(env)

    def end(self, env: ManagerBasedRLEnv) -> None:
        self._watcher.end(env)


def _as_observer(watcher: Watcher) -> Observer:
    return watcher if isinstance(watcher, Observer) else _WatcherObserver(watcher)


def _reset_policy(policy: Policy, mask: Tensor) -> None:
    if hasattr(policy, "reset"):
        policy.reset(mask)


def _check_metric_names(task: TaskCfg) -> None:
    known = [*task.metrics, MEAN_REWARD]

    def require(metric: str, key: str) -> None:
        if metric not in known:
            raise BadKeyError(key, f"there is no metric '{metric}'. {suggest(metric, known)}")

    for name, baseline in task.evaluation.baselines.items():
        for metric in baseline.report:
            require(metric, f"task.evaluation.baselines.{name}.report")
    if task.evaluation.headline is not None:
        require(task.evaluation.headline, "task.evaluation.headline")


def _check_task_observers(task: TaskCfg) -> None:
    for section, methods in _METHODS.items():
        for name, cfg in getattr(task.evaluation, section).items():
            key = f"task.evaluation.{section}.{name}"
            kind, _ = cfg.bind(key)
            if not all(hasattr(kind, method) for method in (*methods, "write")):
                needed = f"{', '.join(methods)} and write"
                raise BadKeyError(key, f"{cfg.func} must be a class with {needed}.")
