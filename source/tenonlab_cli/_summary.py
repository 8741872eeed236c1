"""Printing a run's summary."""

from collections.abc import Mapping


def print_summary(summary: Mapping[str, object]) -> None:
    """Print the keys and values of a `summary.json` in two columns."""
    keys = [key for key in summary if key != "format_version"]
    width = max(map(len, keys), default=0) + 2
    for key in keys:
        print(f"{key:<{width}}{_as_text(summary[key])}", flush=True)


def _as_text(value: object) -> str:
    if value is None:
        return "-"
    if isinstance(value, float):
        is_small_setting = abs(value) < 0.01 and round(value, 3) != value == round(value, 6)
        if is_small_setting:
            return f"{value:g}"
        return f"{value:.3g}" if 0 < abs(value) < 0.001 else f"{value:.3f}"
    return str(value)
