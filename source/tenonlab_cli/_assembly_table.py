"""The results of a sweep over assemblies: as CSV, as Markdown and as a chart."""

import csv
import io
import math
from collections.abc import Sequence
from pathlib import Path
from statistics import mean

from tenonlab.base.errors import MissingExtraError
from tenonlab.base.files import write_text
from tenonlab.base.outputs import picture_of_size, refuse_foreign
from tenonlab.base.pictures import new_figure, save_figure
from tenonlab.base.schema import ConfigData
from tenonlab_cli._notices import log

TABLE = "results.csv"
CHART = "results.png"

# A row is an assembly's `id` and `folder` with either an `error`, or `jammed` and the run's
# `summary.json`, whose keys are the metrics that its config names.
_RATES = ("seated", "engaged", "scripted_seated")
_COLUMNS = (
    "id",
    "jammed",
    *_RATES,
    "seconds_to_seat",
    "peak_force",
    "episodes",
    "env_steps",
    "train_seconds",
    "stop_at_seconds",
    "error",
    "folder",
)
_STARTS_OF_FORMULAS = ("=", "+", "-", "@")
_CSV_DECIMALS = 4
_CHART_HEIGHT = 3.6  # in
_CHART_MIN_WIDTH = 5  # in
_CHART_MARGINS = 2  # in
_BAR_WIDTH = 0.16  # in


def refuse_foreign_results(out: Path) -> None:
    refuse_foreign(out / TABLE, _is_our_table, "--out")
    refuse_foreign(out / CHART, picture_of_size(None, _CHART_HEIGHT), "--out")


def _is_our_table(path: Path) -> bool:
    """One to which the user has added a column is theirs. The first release had no `folder`."""
    header = path.read_text(encoding="utf-8").partition("\n")[0]
    return tuple(header.split(",")) in (_COLUMNS, _COLUMNS[:-1])


def write_csv(rows: Sequence[ConfigData], path: Path) -> None:
    text = io.StringIO()
    writer = csv.DictWriter(text, _COLUMNS, extrasaction="ignore", lineterminator="\n")
    writer.writeheader()
    for row in rows:
        writer.writerow({key: _cell(value) for key, value in row.items()})
    write_text(path, text.getvalue())


def as_markdown(rows: Sequence[ConfigData]) -> str:
    """The success rates. Their mean leaves out the pairs that jam, and counts a failed run as 0."""
    rates = [rate for rate in _RATES if any(rate in row for row in rows)] or ["seated"]
    headings = " | ".join(f"`{rate}`" for rate in rates)
    lines = [f"| Assembly | {headings} |", "| --- |" + " ---: |" * len(rates)]
    for row in rows:
        lines.append(_markdown_row(_label(row), [row.get(rate) or 0 for rate in rates]))

    counted = [row for row in rows if not row.get("jammed")]
    if counted:
        label = "Mean" if len(counted) == len(rows) else f"Mean of the {len(counted)} not jammed"
        lines.append(_markdown_row(label, [_mean_rate(counted, rate) for rate in rates]))
    return "\n".join(lines)


def draw_chart(rows: Sequence[ConfigData], path: Path) -> None:
    """A bar for each assembly's `seated`, best first, with a mark for the spiral search's."""
    width = max(_CHART_MIN_WIDTH, _BAR_WIDTH * len(rows) + _CHART_MARGINS)
    try:
        figure = new_figure(width, _CHART_HEIGHT)
    except MissingExtraError as error:
        log.info("No chart. %s", error)
        return

    ranked = sorted(rows, key=lambda row: row.get("seated", 0), reverse=True)
    names = [f"{row['id']}*" if row.get("jammed") else row["id"] for row in ranked]
    policy = [row.get("seated", 0) for row in ranked]
    spiral_search = [row.get("scripted_seated", math.nan) for row in ranked]
    any_jammed = any(row.get("jammed") for row in rows)

    axes = figure.subplots()
    axes.bar(names, policy, label="policy")
    axes.plot(names, spiral_search, "_k", markeredgewidth=2, label="spiral search")
    axes.set_xlabel("assembly (*: the meshes jam)" if any_jammed else "assembly")
    axes.set(ylabel="seated", ylim=(0, 1.02), xlim=(-0.7, len(rows) - 0.3))
    axes.tick_params("x", labelrotation=90, labelsize="x-small")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper right", ncols=2, frameon=False)
    save_figure(figure, path)


def _cell(value: object) -> object:
    if isinstance(value, str):
        text = " ".join(value.splitlines())
        # A spreadsheet shows what follows an apostrophe as text.
        return f"'{text}" if text.lstrip().startswith(_STARTS_OF_FORMULAS) else text
    return round(value, _CSV_DECIMALS) if isinstance(value, float) else value


def _label(row: ConfigData) -> str:
    if "error" in row:
        return f"{row['id']} (failed)"
    if row.get("jammed"):
        return f"{row['id']} (jammed)"
    return row["id"]


def _mean_rate(rows: Sequence[ConfigData], rate: str) -> float:
    return mean(row.get(rate) or 0 for row in rows)


def _markdown_row(label: str, rates: Sequence[float]) -> str:
    cells = " | ".join(f"{rate:.3f}" for rate in rates)
    return f"| {label} | {cells} |"
