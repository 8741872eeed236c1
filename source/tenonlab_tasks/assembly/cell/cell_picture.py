"""The cell as `tenonlab inspect` draws it: the arm at its start, the parts and the fixtures."""

from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from tenonlab.base.pictures import new_figure, save_figure
from tenonlab.sim.view.solids import Solid, solids_of
from tenonlab_tasks.assembly.cell import bodies
from tenonlab_tasks.assembly.cell.layout import Layout
from tenonlab_tasks.assembly.cell.placement import Placement
from tenonlab_tasks.assembly.cell.stance import Stance, tool_paths
from tenonlab_tasks.assembly.cell.visuals import FIXTURE_COLOUR
from tenonlab_tasks.assembly.parts import heights

if TYPE_CHECKING:
    from matplotlib.axes import Axes

PICTURE_SIZE = (15, 5.5)  # in

_PIXELS = 450
_MARGIN = 0.06  # of a view's width
_ROUND_SEAT = 0.03  # m of the socket that the close view holds
_LIGHT = np.array([-0.35, 0.5, 0.79])  # in a view's axes
_AMBIENT = 0.45
_OUTLINE = 0.02  # of a view's width: a jump in depth that is drawn as a line
_SLANTED = Rotation.from_euler("zx", [-50, -70], degrees=True).as_matrix()


class _View(NamedTuple):
    title: str
    axes: np.ndarray  # (3, 3) as rows: to the right, upwards, and towards the reader
    labels: tuple[str, str]
    shown: np.ndarray  # (N, 3) points that it must hold


def draw_cell(layout: Layout, placement: Placement, stance: Stance, path: Path) -> None:
    """Save the cell from the side, from above and close up. The socket is amid its draws."""
    assembly = stance.assembly
    reach = layout.reach
    start = tool_paths(stance, placement)[0, 0]
    posture = reach.home if stance.posture is None else stance.posture
    qpos = reach.solve(posture, start)
    for finger, side in zip(layout.fingers, (0.5, -0.5), strict=True):
        reach.model.body(finger).pos[1] = side * assembly.grasp.width

    yaw = np.mean(placement.socket_yaw_degrees)
    axes = (placement.mount * Rotation.from_euler("z", yaw, degrees=True)).as_matrix()
    turned = Rotation.from_euler("z", stance.turn.start_yaw).as_matrix()
    start_offset = (0.0, 0.0, assembly.disassembly_distance + placement.start_heights[1])
    in_socket = [
        (assembly.plug.triangles @ turned.T + start_offset, bodies.PLUG_COLOUR),
        (assembly.socket.triangles, bodies.SOCKET_COLOUR),
        *((mesh.triangles, FIXTURE_COLOUR) for mesh in layout.fixtures.whole(assembly).values()),
    ]
    parts = [(own @ axes.T + placement.socket_pos, np.array(rgba[:3])) for own, rgba in in_socket]
    arm = solids_of(reach.model, qpos, layout.site)

    everything = np.concatenate([own for own, _ in arm + parts[:2]]).reshape(-1, 3)
    hand = start[:3] + np.outer([-0.3, 1.0], axes[:, 2]) * assembly.gripper.height
    mouth = assembly.socket.vertices.clip(-_ROUND_SEAT, _ROUND_SEAT) @ axes.T + placement.socket_pos
    near = np.vstack([hand, parts[0][0].reshape(-1, 3), placement.socket_pos, mouth])
    views = [
        _View("From the side", np.eye(3)[[0, 2, 1]] * [[1], [1], [-1]], ("x", "z"), everything),
        _View("From above", np.eye(3), ("x", "y"), everything),
        _View("The hand", _SLANTED @ axes.T, ("", ""), near),
    ]
    figure = new_figure(*PICTURE_SIZE)
    for panel, view in zip(figure.subplots(1, len(views)), views, strict=True):
        _draw(panel, arm + parts, view)
    figure.suptitle(assembly.name + (": this cell does not work" if stance.problem else ""))
    save_figure(figure, path)


def _draw(panel: "Axes", solids: list[Solid], view: _View) -> None:
    """Each solid's depth at each pixel says which is in front, and its slope gives the shade."""
    shown = view.shown @ view.axes[:2].T
    width = np.ptp(shown, axis=0).max() * (1 + 2 * _MARGIN)
    corner = (shown.min(axis=0) + shown.max(axis=0) - width) / 2
    grid = heights.Grid(corner, width / _PIXELS, (_PIXELS, _PIXELS))
    depths = np.array([heights.top(own @ view.axes.T, grid) for own, _ in solids])
    is_covered = np.isfinite(depths).any(axis=0)
    depth = np.where(is_covered, depths.max(axis=0), depths[np.isfinite(depths)].min() - width)

    slopes = np.dstack(np.gradient(depth, grid.cell))
    normals = np.dstack([-slopes, np.ones_like(depth)])
    lit = (normals @ _LIGHT / np.linalg.norm(normals, axis=2)).clip(0.0, 1.0)
    shade = _AMBIENT + (1 - _AMBIENT) * lit
    image = np.array([colour for _, colour in solids])[depths.argmax(axis=0)] * shade[..., None]
    image[~is_covered] = 1.0
    image[np.linalg.norm(slopes, axis=2) * grid.cell > _OUTLINE * width] *= 0.5

    extent = (corner[0], corner[0] + width, corner[1], corner[1] + width)
    panel.imshow(image.swapaxes(0, 1), origin="lower", extent=extent)
    panel.set_title(view.title)
    if all(view.labels):
        panel.set(xlabel=f"{view.labels[0]} (m)", ylabel=f"{view.labels[1]} (m)")
    else:
        panel.set(xticks=[], yticks=[])
