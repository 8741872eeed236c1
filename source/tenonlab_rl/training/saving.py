"""Saving a run: when it is due, and when a term has raised in the middle of a step."""

import logging
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, TypeVar

from tenonlab.base.errors import RunError, TenonError
from tenonlab.base.inputs import Inputs
from tenonlab.config.tree import Config
from tenonlab.guard import CapacityError, FaultError, FaultRateError
from tenonlab_rl import run_folder
from tenonlab_rl.checkpoint import RankState, SavedProgress, SharedState, write_checkpoint
from tenonlab_rl.learner import Learner
from tenonlab_rl.training.progress import Progress
from tenonlab_rl.training.ranks import Ranks

T = TypeVar("T")
_GUARD_ERRORS = (CapacityError, FaultError, FaultRateError)

_log = logging.getLogger("tenonlab")


class _Snapshot(NamedTuple):
    shared: SharedState
    own: RankState
    progress: SavedProgress


class Saver:
    """Keeps a copy of the run as it was between two iterations, and writes it as a checkpoint.

    An exception leaves the env and the rollout half-stepped, and no run could go on from there. The
    copy is what an uninterrupted run had, so the resumed one gives the same bits.

    Every rank must make the same calls. The main rank alone writes.
    """

    def __init__(
        self,
        learner: Learner,
        progress: Progress,
        folder: Path,
        config: Config,
        inputs: Inputs,
        ranks: Ranks,
    ) -> None:
        self.folder = folder
        self.config = config
        """The config that is stored with the run."""
        self._learner = learner
        self._progress = progress
        self._inputs = inputs
        self._ranks = ranks

    @property
    def stopped_message(self) -> str:
        return (
            f"Stopped and saved at iteration {self._snapshot.progress['iterations']}. "
            f"Continue with {run_folder.override('resume', self.folder)}"
        )

    def take_snapshot(self) -> None:
        """Call this between iterations only."""
        learner = self._learner
        self._snapshot = _Snapshot(
            learner.shared_state(), learner.rank_state(), self._progress.saved()
        )

    def save(self) -> None:
        """Write the last snapshot."""
        shared, own, progress = self._snapshot
        rank_states = self._ranks.gather(own)
        if self._ranks.is_main:
            path = run_folder.checkpoint_path(self.folder, progress["iterations"])
            with run_folder.writing(self.folder):
                write_checkpoint(path, self.config, shared, progress, rank_states, self._inputs)

    def saving_on_error(self, work: Callable[[], T], is_rollout: bool = False) -> T:
        """Do `work`, in which the ranks must not talk. If it raises in any, all save and raise."""
        error: BaseException | None = None
        try:
            result = work()
        except (Exception, SystemExit) as raised:
            error = raised
        # Only our own errors are sure to survive pickling.
        told = error if isinstance(error, TenonError | None) else self._failure_of_rank(error)
        errors = [found for (found,) in self._ranks.gather((told,)) if found is not None]
        if not errors:
            return result

        if is_rollout and all(isinstance(found, _GUARD_ERRORS) for found in errors):
            # The guard raises between steps. To go back would only repeat its faults.
            self._progress.faults = sum(self._ranks.gather(self._learner.env.guard.faults))
            self.take_snapshot()
        error = errors[0] if error is None else error
        self._save_despite(error)
        raise error

    def _save_despite(self, error: BaseException) -> None:
        try:
            self.save()
        except RunError as failure:  # It must not bury the error that stopped the run.
            _log.warning("%s", failure)
            return
        if isinstance(error, TenonError | SystemExit):
            _log.warning("%s", self.stopped_message)
        else:
            error.add_note(self.stopped_message)  # Printed below the traceback.

    def _failure_of_rank(self, error: BaseException) -> RunError:
        return RunError(f"Rank {self._ranks.rank} has raised {error!r}. See its traceback.")
