"""Plane cuts through an assembly: the gap between its parts, and a picture."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from tenonlab.base.names import import_extra
from tenonlab.base.pictures import new_figure, save_figure
from tenonlab_tasks.assembly.cell.assembly import Assembly
from tenonlab_tasks.assembly.parts.ragged import spread

_LEVELS = 100
_SPACING = 0.05e-3
_PIXELS = 900
_COLOURS = {"socket": "#7d8fa3", "plug": "#e8912d", "hand": "#2a7f62"}


def gap(assembly: Assembly) -> tuple[float, float]:
    """The least sideways distance between the seated parts, and the height at which it is found."""
    low = max(assembly.plug.bounds[0, 2], assembly.socket.bounds[0, 2])
    high = min(assembly.plug.bounds[1, 2], assembly.socket.bounds[1, 2])
    least, level = np.inf, (low + high) / 2
    for z in low + (high - low) * (np.arange(_LEVELS) + 0.5) / _LEVELS:
        plug, socket = (
            _dotted(_cut(part.triangles, z)) for part in (assembly.plug, assembly.socket)
        )
        if len(plug) and len(socket):
            distance = KDTree(socket).query(plug, distance_upper_bound=least)[0].min()
            least, level = min((least, level), (distance, z))
    return float(least), float(level)


def draw(assembly: Assembly, path: Path, level: float) -> None:
    """Save three cuts through the seated parts: two upright ones with the hand, and a level one at height `level`."""
    figure = new_figure(13, 5.5)
    grasp = assembly.grasp
    cos, sin = np.cos(grasp.yaw), np.sin(grasp.yaw)
    across, closing, up = np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])
    views: list[tuple[str, np.ndarray, Any, str, str]] = [
        (
            "Through the grasp",
            grasp.pos @ across * across,
            [closing, up, across],
            "along the fingers' travel",
            "z",
        ),
        ("Through the plug's axis", np.zeros(3), [across, up, -closing], "across the fingers", "z"),
        (f"Level, at z = {level * 1e3:.1f} mm", level * up, np.eye(3), "x", "y"),
    ]
    panels = figure.subplots(1, 3)
    for panel, (title, point, frame, right, upwards) in zip(panels, views, strict=True):
        for role in ("socket", "plug"):
            _paint(
                panel,
                _cut((getattr(assembly, role).triangles - point) @ np.transpose(frame)) * 1e3,
                role,
            )
        panel.set(title=title, xlabel=f"{right} (mm)", ylabel=f"{upwards} (mm)", aspect="equal")
        panel.use_sticky_edges = False
        panel.autoscale()
    for box in grasp.boxes[:2] * 1e3:
        x = box[:3] @ closing + box[8] * np.array([-1, 1, 1, -1])
        z = box[2] + box[9] * np.array([-1, -1, 1, 1])
        panels[0].fill(x, z, color=_COLOURS["hand"], alpha=0.3, hatch=None if grasp.clear else "//")
    patch = import_extra("matplotlib.patches", "view").Patch
    keys = [patch(color=colour, label=name) for name, colour in _COLOURS.items()]
    figure.legend(handles=keys, loc="outside lower center", ncols=len(keys), frameon=False)
    figure.suptitle(assembly.name)
    save_figure(figure, path)


def _cut(triangles: np.ndarray, z: float = 0.0) -> np.ndarray:
    """Segments (N, 2, 2) where the triangles cross the height z, each with the material on its left."""
    triangles = triangles[(triangles[..., 2] > z).sum(axis=1) % 3 > 0]
    above = triangles[..., 2] > z
    following = np.roll(triangles, -1, axis=1)
    ends = []
    for crossing in (above & ~np.roll(above, -1, axis=1), ~above & np.roll(above, -1, axis=1)):
        a, b = triangles[crossing], following[crossing]
        ends.append((a + (b - a) * ((a[:, 2] - z) / (a[:, 2] - b[:, 2]))[:, None])[:, :2])
    return np.stack(ends, axis=1)


def _dotted(segments: np.ndarray) -> np.ndarray:
    spans = segments[:, 1] - segments[:, 0]
    counts = (np.linalg.norm(spans, axis=1) / _SPACING).astype(int) + 1
    segment, step = spread(counts)
    return segments[segment, 0] + spans[segment] * (step / counts[segment])[:, None]


def _paint(panel: Any, segments: np.ndarray, role: str) -> None:
    """Draw an outline, and fill it by counting crossings along rows of pixels, which needs no closed loops."""
    if not len(segments):
        return
    low, high = segments.min(axis=(0, 1)) - 0.01, segments.max(axis=(0, 1)) + 0.01
    start, end = ((segments - low) / (high - low) * _PIXELS - 0.5).transpose(1, 0, 2)
    first, last = np.sort(np.ceil([start[:, 1], end[:, 1]]).astype(int), axis=0)
    segment, step = spread(last - first)
    rows, start, span = first[segment] + step, start[segment], (end - start)[segment]
    columns = np.ceil(start[:, 0] + span[:, 0] * (rows - start[:, 1]) / span[:, 1]).astype(int)
    crossings = np.zeros((_PIXELS, _PIXELS + 1))
    np.add.at(crossings, (rows, columns), -np.sign(span[:, 1]))
    pixels = np.zeros((_PIXELS, _PIXELS, 4), np.uint8)
    pixels[crossings.cumsum(axis=1)[:, :-1] > 0] = (*bytes.fromhex(_COLOURS[role][1:]), 220)
    panel.imshow(
        pixels, origin="lower", extent=(low[0], high[0], low[1], high[1]), interpolation="nearest"
    )
    lines = import_extra("matplotlib.collections", "view").LineCollection(
        segments, colors="black", linewidths=0.4
    )
    panel.add_collection(lines)
