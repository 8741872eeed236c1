"""A stage in a browser, through mjviser. The page and all that it loads come from this process."""

from __future__ import annotations

import contextlib
import io
import logging
import math
import socket
from typing import TYPE_CHECKING

import mujoco
import numpy as np

from tenonlab.base.errors import BadKeyError
from tenonlab.base.names import import_extra
from tenonlab.sim.view.stage import FIELD_OF_VIEW, Stage

if TYPE_CHECKING:
    from mjviser import ViserMujocoScene
    from viser import LineSegmentsHandle, MeshHandle

_MIN_SPEED = 0.1  # of real time
_MAX_SPEED = 2.0  # of real time
_CAMERA_DISTANCE = 1.2  # of a video's
_VISIBLE_GROUPS = 3  # As in MuJoCo's viewer, the geom groups below this are shown.


class WebPage:
    """A web server with one page, which shows a stage.

    Args:
        host: The address of this machine on which to listen.
        port: The port, or the next that is free. 0 is any.

    Attributes:
        url: The address to open in a browser.
    """

    def __init__(self, host: str, port: int) -> None:
        self._mjviser = import_extra("mjviser", "view")
        viser = import_extra("viser", "view")
        _check_address(host, port)
        logging.getLogger("websockets.server").addFilter(_is_worth_logging)
        with contextlib.redirect_stdout(io.StringIO()):  # Its banner cannot be turned off.
            self._server = viser.ViserServer(host, port, label="Tenon Lab", verbose=False)
        url_host = f"[{host}]" if _is_ipv6(host) else host
        self.url = f"http://{url_host}:{self._server.get_port()}"

        gui = self._server.gui
        # Sharing would open a tunnel through an outside host.
        gui.configure_theme(show_share_button=False, show_logo=False, control_width="small")
        self._caption = gui.add_markdown("")
        self._pause = gui.add_checkbox("Pause", False)
        self._speed = gui.add_slider("Speed", _MIN_SPEED, _MAX_SPEED, step=0.1, initial_value=1.0)

        self._scene: ViserMujocoScene | None = None
        self._translucent: list[tuple[int, MeshHandle]] = []  # Each with the id of its body.
        self._lines: list[LineSegmentsHandle] = []

    @property
    def speed(self) -> float:
        """The pace that the page asks for, relative to real time. It is 0 in a pause."""
        if self._pause.value:
            return 0.0
        return max(_MIN_SPEED, self._speed.value)

    def tell(self, markdown: str) -> None:
        """Set the caption."""
        self._caption.content = markdown

    def show(self, stage: Stage) -> None:
        """Draw the stage's present frame. Every stage that a page is given must be of one env."""
        if self._scene is None:
            self._scene = self._build_scene(stage)

        # The world moves, so that the focus stays at the point about which the user orbits.
        pos = stage.frame.pos - stage.focus
        mat = stage.frame.mat
        quat = _quaternions(mat)
        is_mocap = stage.model.body_mocapid >= 0
        with self._server.atomic():
            self._scene.update_from_arrays(
                pos[None], mat[None], pos[None, is_mocap], quat[None, is_mocap]
            )
            self._scene.fixed_bodies_frame.position = -stage.focus
            for body, mesh in self._translucent:
                mesh.position = pos[body]
                mesh.wxyz = quat[body]
            self._draw_markers(stage)

    def close(self) -> None:
        """Stop the server."""
        with contextlib.redirect_stdout(io.StringIO()):
            self._server.stop()

    def _build_scene(self, stage: Stage) -> ViserMujocoScene:
        self._take_translucent_geoms(stage.model)
        scene = self._mjviser.ViserMujocoScene(self._server, stage.model, 1)
        camera = self._server.initial_camera
        camera.look_at = (0.0, 0.0, 0.0)
        camera.position = -_CAMERA_DISTANCE * stage.distance * stage.direction
        camera.fov = math.radians(FIELD_OF_VIEW)
        camera.near = stage.size / 10
        return scene

    def _take_translucent_geoms(self, model: mujoco.MjModel) -> None:
        """mjviser draws everything opaque. So these geoms are drawn here, and hidden from it."""
        opacity = model.geom_rgba[:, 3]
        is_translucent = (opacity > 0) & (opacity < 1) & (model.geom_group < _VISIBLE_GROUPS)
        for geom in np.flatnonzero(is_translucent):
            shape = self._mjviser.conversions.merge_geoms(model, [geom])
            mesh = self._server.scene.add_mesh_simple(
                f"/translucent/{geom}",
                shape.vertices,
                shape.faces,
                color=tuple(int(255 * channel) for channel in model.geom_rgba[geom, :3]),
                opacity=float(opacity[geom]),
                flat_shading=True,
            )
            self._translucent.append((model.geom_bodyid[geom], mesh))
            model.geom_rgba[geom, 3] = 0

    def _draw_markers(self, stage: Stage) -> None:
        markers = [marker for marker in stage.frame.markers if len(marker.segments)]
        for index, marker in enumerate(markers):
            points = (marker.segments - stage.focus).astype(np.float32)
            color = (255 * np.array(marker.color)).astype(np.uint8)
            if index == len(self._lines):
                new_line = self._server.scene.add_line_segments(
                    f"/markers/{index}", points, color, thickness=2 * stage.line_radius
                )
                self._lines.append(new_line)
            self._lines[index].points = points
            self._lines[index].colors = color
        for index, line in enumerate(self._lines):
            line.visible = index < len(markers)


def _quaternions(matrices: np.ndarray) -> np.ndarray:
    quaternions = np.empty((len(matrices), 4))
    for quaternion, matrix in zip(quaternions, matrices, strict=True):
        mujoco.mju_mat2Quat(quaternion, matrix.ravel())
    return quaternions


def _is_worth_logging(record: logging.LogRecord) -> bool:
    """Browsers open spare connections and drop them, which the server logs with a traceback."""
    if not record.exc_info:
        return True
    return type(record.exc_info[1]).__name__ != "InvalidMessage"


def _is_ipv6(host: str) -> bool:
    return ":" in host


def _check_address(host: str, port: int) -> None:
    """Viser would wait for ever on an address that is not this machine's."""
    if not 0 <= port < 2**16:
        raise BadKeyError("port", f"must be from 0 to 65535, and is {port}.")
    family = socket.AF_INET6 if _is_ipv6(host) else socket.AF_INET
    try:
        socket.create_server((host, 0), family=family).close()
    except (OSError, TypeError):
        raise BadKeyError(
            "host", f"'{host}' is no address of this machine. Use 127.0.0.1."
        ) from None
