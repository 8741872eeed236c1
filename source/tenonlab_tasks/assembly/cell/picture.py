"""The picture that `tenonlab inspect` saves: cuts through the seated parts, with the fingers."""

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tenonlab.base.names import import_extra
from tenonlab.base.pictures import new_figure, save_figure
from tenonlab_tasks.assembly.cell.assembly import Assembly
from tenonlab_tasks.assembly.cell.grasp import Grasp, hand_axes
from tenonlab_tasks.assembly.parts import sections

if TYPE_CHECKING:
    from matplotlib.axes import Axes

PICTURE_SIZE = (13, 5.5)  # in

_COLOURS = {"socket": "#7d8fa3", "plug": "#e8912d", "hand": "#2a7f62"}
_MM_PER_METRE = 1e3


class _View(NamedTuple):
    title: str
    origin: np.ndarray  # (3,) a point of the plane
    axes: np.ndarray  # (3, 3) as rows: to the right, upwards, and towards the reader
    x_label: str
    y_label: str


def draw_sections(assembly: Assembly, path: Path, height: float) -> None:
    """Save three cuts through the seated parts: two upright ones and a level one.

    Args:
        assembly: What to draw.
        path: The file to write. Its suffix chooses the format.
        height: The z of the level cut in the working frame, in metres.
    """
    figure = new_figure(*PICTURE_SIZE)
    views = _views(assembly.grasp, height)
    panels = figure.subplots(1, len(views))
    for panel, view in zip(panels, views, strict=True):
        for role, mesh in (("socket", assembly.socket), ("plug", assembly.plug)):
            outline = sections.cut(mesh, view.origin, view.axes)
            _draw_part(panel, outline * _MM_PER_METRE, _COLOURS[role])
        panel.set(
            title=view.title,
            xlabel=f"{view.x_label} (mm)",
            ylabel=f"{view.y_label} (mm)",
            aspect="equal",
        )
    _draw_fingers(panels[0], assembly.grasp)

    patches = import_extra("matplotlib.patches", "view")
    keys = [patches.Patch(color=colour, label=name) for name, colour in _COLOURS.items()]
    figure.legend(handles=keys, loc="outside lower center", ncols=len(keys), frameon=False)
    figure.suptitle(assembly.name)
    save_figure(figure, path)


def _views(grasp: Grasp, height: float) -> list[_View]:
    across, closing, up = hand_axes(grasp.yaw)
    return [
        _View(
            title="Through the grasp",
            origin=(grasp.pos @ across) * across,
            axes=np.array([closing, up, across]),
            x_label="along the fingers' travel",
            y_label="z",
        ),
        _View(
            title="Through the plug's axis",
            origin=np.zeros(3),
            axes=np.array([across, up, -closing]),
            x_label="across the fingers",
            y_label="z",
        ),
        _View(
            title=f"Level, at z = {height * _MM_PER_METRE:.1f} mm",
            origin=height * up,
            axes=np.eye(3),
            x_label="x",
            y_label="y",
        ),
    ]


def _draw_part(panel: "Axes", segments: np.ndarray, colour: str) -> None:
    """Draw and fill an outline (N, 2, 2), whose segments need not join into closed loops."""
    if not len(segments):
        return
    # Each segment bounds a strip that runs to the right edge. Matplotlib fills by winding number,
    # so the strips of the material's left and right sides cancel beyond it.
    at_right_edge = segments.copy()
    at_right_edge[..., 0] = segments[..., 0].max()
    strips = np.hstack([at_right_edge[:, :1], segments, at_right_edge[:, 1:]])
    x, y = strips.reshape(-1, 2).T
    panel.fill(x, y, facecolor=colour, alpha=0.86, linewidth=0, snap=False)

    collections = import_extra("matplotlib.collections", "view")
    panel.add_collection(collections.LineCollection(segments, colors="black", linewidths=0.4))


def _draw_fingers(panel: "Axes", grasp: Grasp) -> None:
    _, closing, _ = hand_axes(grasp.yaw)
    hatch = None if grasp.clear else "//"
    for box in grasp.boxes[:2]:
        centre = box[:3] * _MM_PER_METRE
        _, half_thickness, half_height = box[7:] * _MM_PER_METRE
        x = centre @ closing + half_thickness * np.array([-1, 1, 1, -1])
        z = centre[2] + half_height * np.array([-1, -1, 1, 1])
        panel.fill(x, z, color=_COLOURS["hand"], alpha=0.3, hatch=hatch)
