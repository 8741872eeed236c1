"""Reporting each iteration: every statistic to the log writer, and a few to the terminal."""

import sys
import time
from collections import deque
from collections.abc import Mapping
from datetime import timedelta
from typing import Self

import rich.console
import rich.progress

from tenonlab.managers.metrics import METRIC_PREFIX
from tenonlab_rl.signals import terminal_may_be_gone
from tenonlab_rl.training.log_writer import ScalarWriter
from tenonlab_rl.training.progress import Progress
from tenonlab_rl.training.statistics import REWARD, Totals, means

LINE_INTERVAL = 15.0  # s between plain lines, where there is no terminal
SPEED_WINDOW = 10  # Iterations that the displayed speed is averaged over.


class Display:
    """A progress bar on a terminal. Anywhere else, a plain line now and then."""

    def __init__(self, name: str, iterations_done: int, max_iterations: int) -> None:
        self._name = name
        self._first_iteration = iterations_done
        self._max_iterations = max_iterations
        # The names of runs and metrics are the user's, and may look like rich's markup.
        console = rich.console.Console(stderr=True, markup=False, emoji=False)
        self._is_terminal = console.is_terminal
        self._bar = rich.progress.Progress(
            "{task.description}",
            rich.progress.BarColumn(None),
            "{task.fields[status]}",
            console=console,
            disable=not self._is_terminal,
            refresh_per_second=2,
        )
        self._task = self._bar.add_task(
            name, total=max_iterations, completed=iterations_done, status=""
        )
        self._started = time.monotonic()
        self._pending_line = ""
        self._next_line_time = 0.0

    def __enter__(self) -> Self:
        if self._is_terminal:
            with terminal_may_be_gone():
                self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._is_terminal:
            with terminal_may_be_gone():
                self._bar.stop()
        else:
            self._print_pending_line()

    def show(self, done: int, steps_per_second: float, figures: Mapping[str, float | None]) -> None:
        """Show that `done` iterations are over, with a few figures by name."""
        now = time.monotonic()
        seconds_each = (now - self._started) / (done - self._first_iteration)
        time_left = timedelta(seconds=round(seconds_each * (self._max_iterations - done)))
        parts = [f"{done}/{self._max_iterations}", f"{steps_per_second:,.0f} steps/s"]
        parts += [f"{name} {_three_digits(value)}" for name, value in figures.items()]
        parts.append(f"{time_left} left")
        status = "  ".join(parts)

        self._bar.update(self._task, completed=done, status=status)
        self._pending_line = f"{self._name}  {status}"
        if not self._is_terminal and now >= self._next_line_time:
            self._print_pending_line()

    def _print_pending_line(self) -> None:
        if self._pending_line:
            with terminal_may_be_gone():
                print(self._pending_line, file=sys.stderr, flush=True)
        self._pending_line = ""
        self._next_line_time = time.monotonic() + LINE_INTERVAL


class Reporter:
    """Reports for all ranks.

    Args:
        writer: Takes every statistic.
        display: Takes the speed, the headline metric and the reward.
        headline: The log key of the task's headline metric, or else of the reward.
        steps_per_iteration: Env steps, over all ranks.
    """

    def __init__(
        self, writer: ScalarWriter, display: Display, headline: str, steps_per_iteration: int
    ) -> None:
        self._writer = writer
        self._display = display
        self._steps = steps_per_iteration
        self._recent_durations: deque[float] = deque(maxlen=SPEED_WINDOW)
        self._shown_keys: dict[str, str] = {}
        if headline != REWARD:
            self._shown_keys[headline.removeprefix(METRIC_PREFIX)] = headline
        self._shown_keys["reward"] = REWARD

    def report(
        self, progress: Progress, totals: Totals, collection_time: float, learning_time: float
    ) -> None:
        """Report the iteration that has just ended. Its two times are in seconds."""
        duration = collection_time + learning_time
        performance = {
            "Performance/steps_per_second": self._steps / duration,
            "Performance/collection_time": collection_time,
            "Performance/learning_time": learning_time,
        }
        for key, value in (means(totals) | performance).items():
            self._writer.add_scalar(key, value, progress.iterations)

        self._recent_durations.append(duration)
        speed = self._steps * len(self._recent_durations) / sum(self._recent_durations)
        figures = {name: progress.recent_mean(key) for name, key in self._shown_keys.items()}
        self._display.show(progress.iterations, speed, figures)


def _three_digits(value: float | None) -> str:
    return "-" if value is None else f"{value:#.3g}".rstrip(".")
