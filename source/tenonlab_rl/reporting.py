"""Where an iteration's statistics go: the terminal, and TensorBoard or another of rsl_rl's log writers."""

import importlib.util
import sys
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, nullcontext
from datetime import timedelta
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress
from rsl_rl.utils import LogWriter, resolve_class
from torch.utils.tensorboard import SummaryWriter

from tenonlab.base.errors import MissingExtraError
from tenonlab_rl.cfg import AgentCfg

Totals = dict[str, tuple[float, float]]
"""A sum and a count for each log key."""

_SECONDS_BETWEEN_LINES = 15.0


def pooled(totals: Iterable[Totals]) -> Totals:
    result: Totals = {}
    for table in totals:
        for key, (total, count) in table.items():
            before = result.get(key, (0.0, 0.0))
            result[key] = before[0] + total, before[1] + count
    return result


def means(totals: Totals) -> dict[str, float]:
    return {key: total / count for key, (total, count) in totals.items()}


class Display:
    """A bar on a terminal. Anywhere else, a plain line now and then."""

    def __init__(self, name: str, done: int, total: int) -> None:
        self._name, self._first, self._total = name, done, total
        console = Console(stderr=True)
        columns = ("{task.description}", BarColumn(None), "{task.fields[status]}")
        self._bar = Progress(
            *columns, console=console, disable=not console.is_terminal, refresh_per_second=2
        )
        self._task = self._bar.add_task(name, total=total, completed=done, status="")
        self._started, self._next_line, self._unsaid = time.monotonic(), 0.0, ""

    def __enter__(self) -> "Display":
        if not self._bar.disable:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar.disable:
            self._say()
        else:
            self._bar.stop()

    def show(self, done: int, steps_per_second: float, figures: Mapping[str, float | None]) -> None:
        now = time.monotonic()
        left = timedelta(
            seconds=round((now - self._started) / (done - self._first) * (self._total - done))
        )
        named = [
            f"{name} {'-' if value is None else format(value, '#.3g').rstrip('.')}"
            for name, value in figures.items()
        ]
        status = "  ".join(
            [f"{done}/{self._total}", f"{steps_per_second:,.0f} steps/s", *named, f"{left} left"]
        )
        self._bar.update(self._task, completed=done, status=status)
        self._unsaid = f"{self._name}  {status}"
        if self._bar.disable and now >= self._next_line:
            self._say()

    def _say(self) -> None:
        if self._unsaid:
            print(self._unsaid, file=sys.stderr, flush=True)
        self._next_line, self._unsaid = time.monotonic() + _SECONDS_BETWEEN_LINES, ""


def require_writer(cfg: AgentCfg) -> None:
    """Refuse a logger whose package is missing, before the run has a folder."""
    name = cfg.logger if isinstance(cfg.logger, str) else cfg.logger["class_name"]
    package = {"wandb": "wandb", "WandbLogWriter": "wandb", "NeptuneLogWriter": "neptune"}.get(name)
    if package and package not in sys.modules and importlib.util.find_spec(package) is None:
        raise MissingExtraError(
            f"agent.logger: this logger needs the package {package}. Run: pip install {package}"
        )


@contextmanager
def open_writer(cfg: AgentCfg, folder: Path, config: Mapping[str, Any], done: int) -> Iterator[Any]:
    """The writer that `agent.logger` names. `done` iterations have been logged before."""
    writer: Any
    if cfg.logger == "tensorboard":
        # A run that was killed has logged past its last checkpoint, and those iterations are about to be repeated.
        writer = SummaryWriter(str(folder), flush_secs=10, purge_step=done + 1 if done else None)
    else:
        wandb = {"class_name": "WandbLogWriter", "project_name": "tenonlab"}
        kind, options = resolve_class(wandb if cfg.logger == "wandb" else cfg.logger)
        writer = kind(log_dir=str(folder), **options)
    hosted = isinstance(writer, LogWriter)
    if hosted:
        writer.store_config(
            {key: value for key, value in config.items() if key != "agent"}, config["agent"]
        )
    with (
        _quiet_writer_thread(),
        closing(writer) if isinstance(writer, SummaryWriter) else nullcontext(),
    ):
        try:
            yield writer
        except BaseException:
            if hosted:
                writer.abort()
            raise
        if hosted:
            writer.stop()


@contextmanager
def _quiet_writer_thread() -> Iterator[None]:
    """On a full disk TensorBoard's thread would print a traceback, for an error that the next write raises too."""
    usual = threading.excepthook

    def hook(failure: Any) -> None:
        if not (
            isinstance(failure.exc_value, OSError)
            and type(failure.thread).__module__.startswith("tensorboard")
        ):
            usual(failure)

    threading.excepthook = hook
    try:
        yield
    finally:
        threading.excepthook = usual
