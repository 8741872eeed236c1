"""The results of a sweep over assemblies: as CSV, as Markdown and as a chart."""

import csv
import io
import logging
import math
from collections.abc import Sequence
from pathlib import Path
from statistics import mean
from typing import Any

from tenonlab.base.errors import MissingExtraError
from tenonlab.base.files import write_text
from tenonlab.base.pictures import new_figure, save_figure

Row = dict[str, Any]
_RATES = ("seated", "engaged", "scripted_seated")
_COLUMNS = (
    *("id", "jammed", *_RATES, "seconds_to_seat", "peak_force"),
    *("episodes", "env_steps", "train_seconds", "stop_at_seconds", "error"),
)


def write_csv(rows: Sequence[Row], path: Path) -> None:
    writer = csv.DictWriter(
        text := io.StringIO(), _COLUMNS, extrasaction="ignore", lineterminator="\n"
    )
    writer.writeheader()
    writer.writerows(
        {key: round(v, 4) if isinstance(v, float) else v for key, v in row.items()} for row in rows
    )
    write_text(path, text.getvalue())


def as_markdown(rows: Sequence[Row]) -> str:
    """The mean leaves out the pairs that jam, and counts a failed run as 0."""
    rates = [rate for rate in _RATES if any(rate in row for row in rows)] or _RATES[:1]
    lines = [
        f"| Assembly | {' | '.join(f'`{rate}`' for rate in rates)} |",
        "| --- |" + " ---: |" * len(rates),
    ]
    table = {
        row["id"] + " (jammed)" * row.get("jammed", 0) + " (failed)" * ("error" in row): row
        for row in rows
    }
    if free := [row for row in rows if not row.get("jammed")]:
        label = f"Mean of the {len(free)} not jammed" if len(free) < len(rows) else "Mean"
        table[label] = {rate: mean(row.get(rate, 0) for row in free) for rate in rates}
    for name, row in table.items():
        lines.append(f"| {name} | {' | '.join(f'{row.get(rate, 0):.3f}' for rate in rates)} |")
    return "\n".join(lines)


def draw(rows: Sequence[Row], path: Path) -> None:
    try:
        figure = new_figure(max(5, 0.16 * len(rows) + 2), 3.6)
    except MissingExtraError as error:
        logging.getLogger("tenonlab").info("No chart. %s", error)
        return
    ranked, axes = sorted(rows, key=lambda row: -row.get("seated", 0)), figure.subplots()
    names = [row["id"] + "*" * row.get("jammed", 0) for row in ranked]
    axes.bar(names, [row.get("seated", 0) for row in ranked], label="policy")
    spiral = [row.get("scripted_seated", math.nan) for row in ranked]
    axes.plot(names, spiral, "_k", markeredgewidth=2, label="spiral search")
    label = "assembly (*: the meshes jam)" if any(row.get("jammed") for row in rows) else "assembly"
    axes.set(ylabel="seated", ylim=(0, 1.02), xlim=(-0.7, len(rows) - 0.3), xlabel=label)
    axes.tick_params("x", labelrotation=90, labelsize="x-small")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper right", ncols=2, frameon=False)
    save_figure(figure, path)
