"""How far a run has come."""

from dataclasses import dataclass, field

from tenonlab_rl.cfg import MasteryCfg, RunCfg
from tenonlab_rl.checkpoint import CurvePoint, SavedProgress
from tenonlab_rl.summary import TrainingSummary

RECENT_EPISODES = 100


@dataclass
class Progress:
    """Counts over all ranks and resumptions. Checkpoints carry it."""

    iterations: int = 0
    env_steps: int = 0
    train_seconds: float = 0.0
    faults: int = 0
    goal_reached: bool = False
    next_check: int = 0
    """The env step before which the goal of `stop_at` is not checked again."""
    curves: dict[str, list[CurvePoint]] = field(default_factory=dict)
    """For a few log keys, a point for each iteration in which episodes ended."""

    def recent_mean(self, key: str) -> float | None:
        """A curve's mean over the last hundred episodes or so, or None before any has ended."""
        total, episodes = self._recent(key, RECENT_EPISODES)
        return total / episodes if episodes else None

    def shows_mastery(self, key: str, cfg: MasteryCfg, lower_is_better: bool) -> bool:
        """Whether the last episodes of a curve are many enough, and good enough."""
        total, episodes = self._recent(key, cfg.episodes)
        if episodes < cfg.episodes:
            return False
        mean = total / episodes
        return mean <= cfg.level if lower_is_better else mean >= cfg.level

    def saved(self) -> SavedProgress:
        return SavedProgress(
            iterations=self.iterations,
            env_steps=self.env_steps,
            train_seconds=self.train_seconds,
            faults=self.faults,
            goal_reached=self.goal_reached,
            next_check=self.next_check,
            curves={key: list(points) for key, points in self.curves.items()},
        )

    def summary(self, task: str, cfg: RunCfg) -> TrainingSummary:
        summary = TrainingSummary(
            task=task,
            seed=cfg.seed,
            iterations=self.iterations,
            env_steps=self.env_steps,
            train_seconds=self.train_seconds,
            faults=self.faults,
        )
        if cfg.stop_at is not None:
            summary["stop_at"] = cfg.stop_at
            summary["stop_at_reached"] = self.goal_reached
            summary["stop_at_seconds"] = round(self.train_seconds, 3) if self.goal_reached else None
        return summary

    def _recent(self, key: str, wanted: int) -> tuple[float, float]:
        """The sum and the count over as few of the last iterations as hold so many episodes."""
        total = 0.0
        episodes = 0.0
        for _, point_total, point_episodes in reversed(self.curves.get(key, [])):
            total += point_total
            episodes += point_episodes
            if episodes >= wanted:
                break
        return total, episodes
