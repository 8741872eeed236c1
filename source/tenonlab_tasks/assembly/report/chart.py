"""A chart as inline SVG, so that a report needs no plotting library and no script."""

import math
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import ArrayLike

from tenonlab_tasks.assembly.report.markup import tag

WIDTH = 460  # px, as are the edges of the plotted area
HEIGHT = 280
LEFT = 56
RIGHT = 446
TOP = 12
BOTTOM = 234
MOST_INTERVALS = 6


def ticks(greatest: float) -> np.ndarray:
    """Round numbers from 0 to `greatest`, or to the first beyond it."""
    greatest = greatest or 1.0
    decade = 10.0 ** math.floor(math.log10(greatest / MOST_INTERVALS))
    steps = (decade * factor for factor in (1, 2, 5, 10))
    step = next(step for step in steps if step * MOST_INTERVALS >= greatest)
    return step * np.arange(math.ceil(greatest / step - 1e-9) + 1)


class Chart:
    """Two axes from zero. What is drawn has a CSS class, `style`, which gives its colour."""

    def __init__(self, x_label: str, x_most: float, y_label: str, y_most: float) -> None:
        x_ticks = ticks(x_most)
        y_ticks = ticks(y_most)
        self._x_end = x_ticks[-1]
        self._y_end = y_ticks[-1]
        title = f"{y_label} against {x_label}"
        self.svg = tag("svg", viewBox=f"0 0 {WIDTH} {HEIGHT}", role="img", aria_label=title)
        for value in x_ticks:
            self.line([value, value], [0, self._y_end], "grid")
            self._text(f"{value:g}", self._x(value), BOTTOM + 17, "middle")
        for value in y_ticks:
            self.line([0, self._x_end], [value, value], "grid")
            self._text(f"{value:g}", LEFT - 7, self._y(value) + 4, "end")
        self._text(x_label, (LEFT + RIGHT) / 2, HEIGHT - 8, "middle")
        self._text(y_label, -(TOP + BOTTOM) / 2, 15, "middle").set("transform", "rotate(-90)")

    def line(self, x: ArrayLike, y: ArrayLike, style: str) -> None:
        self.svg.append(tag("polyline", points=self._points(x, y), class_=style))

    def band(self, x: np.ndarray, low: np.ndarray, high: np.ndarray, style: str) -> None:
        outline = self._points([*x, *x[::-1]], [*low, *high[::-1]])
        self.svg.append(tag("polygon", points=outline, class_=style))

    def dot(self, x: float, y: float, tooltip: str, style: str) -> None:
        place = {"cx": f"{self._x(x):.1f}", "cy": f"{self._y(y):.1f}"}
        self.svg.append(tag("circle", tag("title", tooltip), r=4, class_=style, **place))

    def _text(self, text: str, x: float, y: float, anchor: str) -> Element:
        self.svg.append(tag("text", text, x=f"{x:.1f}", y=f"{y:.1f}", text_anchor=anchor))
        return self.svg[-1]

    def _points(self, x: ArrayLike, y: ArrayLike) -> str:
        pairs = np.column_stack([x, y])
        return " ".join(f"{self._x(x):.1f},{self._y(y):.1f}" for x, y in pairs)

    def _x(self, value: float) -> float:
        return LEFT + (RIGHT - LEFT) * value / self._x_end

    def _y(self, value: float) -> float:
        return BOTTOM + (TOP - BOTTOM) * value / self._y_end
