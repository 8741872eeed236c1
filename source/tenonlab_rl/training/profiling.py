"""`profile=true`: where the time of a training run goes."""

import logging
from collections.abc import Callable
from pathlib import Path

from tenonlab.base.files import write_text
from tenonlab.profiler import Profiler
from tenonlab_rl.learner import Learner


class TrainingProfile:
    """Runs iterations under the profiler. The first is warm-up, and counts only while it is alone.

    Args:
        learner: What is timed, with its env.
        path: The file that `report` writes.
    """

    def __init__(self, learner: Learner, path: Path) -> None:
        self._learner = learner
        self._path = path
        self._iterations = 0

    def run(self, iterate: Callable[[], None]) -> None:
        """Time one iteration."""
        if self._iterations < 2:  # The second starts afresh, which drops the warm-up.
            self._profiler = Profiler(self._learner.env)
        self._iterations += 1
        with self._profiler as profiler, profiler.span("logging"):
            profiler.wrap(self._learner, "learner/collect", "collect")
            profiler.wrap(self._learner.algorithm, "learner/act", "act")
            profiler.wrap(self._learner, "learner/update", "update")
            iterate()

    def report(self) -> None:
        """Show the table so far, and keep it in the run's folder."""
        if not self._iterations:
            return
        counted = max(1, self._iterations - 1)
        text = f"Where the time of {counted} iteration(s) went:\n{self._profiler.table()}"
        write_text(self._path, text + "\n")
        logging.getLogger("tenonlab").info(text)
