"""`summary.json`: the run that a policy came from, and its scores. Nothing here imports torch."""

import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import NotRequired, TypedDict, cast

from tenonlab.base.files import write_text
from tenonlab_rl import outputs

FORMAT_VERSION = 1
RESERVED_KEYS = (
    "task",
    "seed",
    "iterations",
    "env_steps",
    "train_seconds",
    "episodes",
    "faults",
    "mean_reward",
    "run_dir",
)
"""No metric may have one of these names, because each metric becomes a key of the summary."""
NEWLY_RESERVED_KEYS = (
    "evaluation_faults",
    "faulted_episodes",
    "checkpoint",
    "format_version",
    "stop_at",
    "stop_at_reached",
    "stop_at_seconds",
)
"""Nor one of these, though a stored run's may."""

SummaryValue = str | int | float | bool | None
Summary = dict[str, SummaryValue]
"""A `TrainingSummary`, then the evaluation's results under the names of the task's metrics."""


class TrainingSummary(TypedDict):
    """The keys that describe the training. docs/formats.md describes each."""

    task: str
    seed: int
    iterations: int
    env_steps: int
    train_seconds: float
    faults: NotRequired[int]
    stop_at: NotRequired[float]
    stop_at_reached: NotRequired[bool]
    stop_at_seconds: NotRequired[float | None]


def write_summary(
    folder: Path, training: TrainingSummary, results: Mapping[str, SummaryValue]
) -> Summary:
    """Write `summary.json` into a run's folder, and return what it holds."""
    summary = cast(Summary, {**training, **results})
    summary["train_seconds"] = round(training["train_seconds"], 3)
    summary["run_dir"] = str(folder)
    summary["format_version"] = FORMAT_VERSION
    for key, value in summary.items():
        if isinstance(value, float) and not math.isfinite(value):
            summary[key] = None  # JSON has no NaN or infinity.
    outputs.require_replaceable(folder, outputs.SUMMARY)
    write_text(folder / outputs.SUMMARY, json.dumps(summary, indent=2, allow_nan=False) + "\n")
    return summary
