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
        # A setting such as a tolerance of 0.0015 has few digits, and three decimals would lose one.
        is_short = value == round(value, 6)
        if abs(value) < 0.01 and is_short and value != round(value, 3):
            return f"{value:g}"
        return f"{value:.3g}" if 0 < abs(value) < 0.001 else f"{value:.3f}"
    return str(value)
