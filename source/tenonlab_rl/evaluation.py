"""Judging a policy: whole episodes on seeds that training never uses, by the task's metrics, beside its baselines."""

import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Protocol

import torch
from torch import Tensor

from tenonlab.base.errors import BadKeyError, ConfigError
from tenonlab.base.names import suggest
from tenonlab.base.progress import progress_bar
from tenonlab.config.build import check, make
from tenonlab.config.compose import compose_from
from tenonlab.config.tree import Config
from tenonlab.env import EnvCfg, ManagerBasedRLEnv
from tenonlab.managers.log import Log
from tenonlab.managers.metrics import METRIC_PREFIX
from tenonlab.managers.term import Term
from tenonlab_rl.seeds import derive_seed

_REWARD = "mean_reward"
_BATCH = 256  # However few envs a run trains on, rounds smaller than this would only be slower.

Policy = Callable[[ManagerBasedRLEnv], Tensor]
"""Gives every env's action. It may have `reset(mask)`."""


class Watcher(Protocol):
    """Sees the policy's rounds. An episode counts from `begin` to the first step at which its env is done."""

    def begin(self, env: ManagerBasedRLEnv) -> None:
        """After a round's reset."""

    def step(self, env: ManagerBasedRLEnv) -> None:
        """After each step, before any reset."""

    def end(self, env: ManagerBasedRLEnv) -> None:
        """After the round's last step."""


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
) -> dict[str, Any]:
    """The means of the task's metrics over at least `episodes` episodes, and those that its baselines report.

    `policy_factory(env)` builds the policy. The episodes' seeds are derived from `seed`, so a run's own is safe to
    give. A metric with nothing to average is None. `overrides` come after those of `task.evaluation.overrides`.
    With a `folder`, the task's own watchers look on too, and write there.
    """
    with Evaluator(config, episodes, derive_seed(seed, "evaluation"), overrides) as evaluator:
        env = evaluator.env
        env.guard.dump_dir = dump_dir or env.guard.dump_dir
        with env.building():
            policy = policy_factory(env)
            named = env.cfg.task.evaluation.watchers if folder else {}
            own = [
                Term(env, cfg, f"task.evaluation.watchers.{name}").instance
                for name, cfg in named.items()
            ]
        results: dict[str, Any] = {"episodes": evaluator.rounds * env.num_envs}
        results |= evaluator.score(policy, "Evaluating", [*watchers, *own])
        for watcher in own:
            watcher.write(env, folder)
        for name, cfg in env.cfg.task.evaluation.baselines.items():
            if not cfg.report:
                continue
            with env.building():
                baseline = _Baseline(env, cfg, f"task.evaluation.baselines.{name}")
            scores = evaluator.score(baseline, f"Evaluating the {name} baseline")
            results |= {f"{name}_{metric}": scores[metric] for metric in cfg.report}
        return results | {"evaluation_faults": env.guard.faults}


def evaluation_config(config: Config, overrides: Sequence[str] = ()) -> tuple[Config, EnvCfg]:
    """The config of the env that judges a policy trained under `config`, and its typed form, which is checked."""
    try:
        changes = {"task.curriculum": None, "num_envs": max(config.resolved["num_envs"], _BATCH)}
        tasks_own = (config.resolved["task"].get("evaluation") or {}).get("overrides") or []
        judging = compose_from(config.merge(changes).override(*tasks_own), overrides)
        cfg = check(judging)
    except (ConfigError, TypeError) as error:
        check(
            compose_from(config, overrides)
        )  # If this passes, the fault lies with the task's own overrides.
        raise BadKeyError("task.evaluation.overrides", str(error)) from None
    task = cfg.task
    named = {
        f"baselines.{name}.report": baseline.report
        for name, baseline in task.evaluation.baselines.items()
    }
    for key, metrics in (named | {"headline": [task.evaluation.headline]}).items():
        for metric in metrics:
            if metric is not None and metric not in (known := [*task.metrics, _REWARD]):
                raise BadKeyError(
                    f"task.evaluation.{key}",
                    f"there is no metric '{metric}'. {suggest(metric, known)}",
                )
    for name, watcher in task.evaluation.watchers.items():
        target, _ = watcher.bind(key := f"task.evaluation.watchers.{name}")
        if not all(hasattr(target, method) for method in ("begin", "step", "end", "write")):
            raise BadKeyError(
                key, f"{watcher.func} must be a class with begin, step, end and write."
            )
    return judging, cfg


class Evaluator:
    """An env for judging policies, which plays in rounds.

    Each env gives its first episode of a round and no other. Counting episodes as they end would favour short ones.
    """

    def __init__(
        self, config: Config, episodes: int | None, seed: int, overrides: Sequence[str] = ()
    ) -> None:
        config, cfg = evaluation_config(config, overrides)
        episodes = cfg.task.evaluation.episodes if episodes is None else episodes
        if episodes < 1:
            raise BadKeyError("episodes", f"must be above 0, and is {episodes}.")
        self.rounds, self._seed = math.ceil(episodes / cfg.num_envs), seed
        self.env = make(
            config.merge({"seed": seed, "num_envs": math.ceil(episodes / self.rounds)}),
            auto_reset=False,
        )

    def __enter__(self) -> "Evaluator":
        return self

    def __exit__(self, *_: object) -> None:
        self.env.close()

    def score(
        self, policy: Policy, description: str, watchers: Sequence[Watcher] = ()
    ) -> dict[str, float | None]:
        log = Log()
        with progress_bar(description, self.rounds * self.env.max_episode_length) as advance:
            for index in range(self.rounds):
                log.merge(self.play_round(policy, index, watchers, advance))
        return {
            name: log.get(METRIC_PREFIX + name)
            for name in [*self.env.metrics_manager.terms, _REWARD]
        }

    def play_round(
        self,
        policy: Policy,
        index: int,
        watchers: Sequence[Watcher] = (),
        advance: Callable[[float], object] = float,
    ) -> Log:
        """One episode per env. A round's episodes depend on its `index` alone, whatever was played before."""
        seed, device = derive_seed(self._seed, index), self.env.device
        # A user's term or policy may draw from Torch's generator, which is also the learner's.
        with (
            torch.inference_mode(),
            torch.random.fork_rng([device] if device.type == "cuda" else []),
        ):
            torch.manual_seed(seed)
            return self._play(policy, seed, watchers, advance)

    def _play(
        self,
        policy: Policy,
        seed: int,
        watchers: Sequence[Watcher],
        advance: Callable[[float], object],
    ) -> Log:
        env, log = self.env, Log()
        reset_policy = getattr(policy, "reset", lambda mask: None)
        running = torch.ones(env.num_envs, dtype=torch.bool, device=env.device)
        rewards = torch.zeros(1, env.num_envs, device=env.device)
        env.reset(seed=seed)
        reset_policy(running.clone())
        for watcher in watchers:
            watcher.begin(env)
        for steps_left in reversed(range(env.max_episode_length)):
            _, reward, terminated, truncated, _ = env.step(policy(env))
            rewards += reward
            for watcher in watchers:
                watcher.step(env)
            advance(1)
            # A task without a time-out has its episodes cut at their nominal length.
            if not (ended := terminated | truncated if steps_left else running).any():
                continue
            env.metrics_manager.report(log, ended & running)
            log.add([METRIC_PREFIX + _REWARD], rewards, ended & running)
            if not (running := running & ~ended).any():
                advance(steps_left)
                break
            env.reset(
                mask=ended
            )  # Left alone, a fallen or broken env would go on being stepped as it is.
            reset_policy(ended)
        for watcher in watchers:
            watcher.end(env)
        env.poll_finite_validation()
        return log


class _Baseline(Term):
    """A term is called without its env, and a policy with it."""

    def __call__(self, *_: Any) -> Any:
        return super().__call__()
